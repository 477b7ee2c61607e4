"""Uploads into a workdir that may hold files already: a shared one, or a run's own for a second time."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator

from hpctui.model.conflicts import Conflict, ConflictQuestion, OnConflict, Resolution, decide
from hpctui.model.errors import Refused
from hpctui.model.paths import folders_above
from hpctui.model.run import RUNS, PlannedRun
from hpctui.model.shell import quote
from hpctui.model.text import first_few, plural, printable
from hpctui.model.uploads import UploadedFile
from hpctui.operations.transfer.choosing import ChosenFiles
from hpctui.operations.transfer.comparing import Comparison, compare_upload
from hpctui.operations.transfer.local_files import record_entry
from hpctui.operations.transfer.sending import UNPACK, send_chosen
from hpctui.operations.transfer.staging import REMOVE_STALE_STAGES, folder_lines, in_batches, run_step, stage_in
from hpctui.runfolder import file_stamps, uploads
from hpctui.runfolder.uploads import UploadRecord
from hpctui.tracking.session import ClusterSession

MAX_ROUNDS = 3
"""How often an upload starts over, because files on the cluster changed while it was asking or sending."""


class _Overtaken(Refused):
    """A file that was to be replaced has changed on the cluster since it was compared."""


async def update_workdir(
    session: ClusterSession, run: PlannedRun, chosen: ChosenFiles, on_conflict: OnConflict
) -> tuple[list[str], int, str]:
    """Bring the files in the run's workdir up to date.

    Returns the conflicts that were kept, the number of all conflicts, and a line on it all.
    """
    for rounds_left in reversed(range(MAX_ROUNDS)):
        found = await compare_upload(session, run, chosen)
        answer = await _resolve(run, found, on_conflict) if found.conflicts else None
        aside, kept = (list(found.conflicts) if answer == each else [] for each in ("replace", "keep"))
        names = [*found.to_send, *(name for name in aside if name in chosen.files)]
        names = [name for name in names if not _lies_in(name, found.conflicts)] if kept else names
        try:
            sent = await _send(session, run, chosen, found, names, aside)
            break
        except _Overtaken:
            if not rounds_left:
                raise
    await _record(session, run, found, sent, aside, kept)
    line = f"uploaded {plural(len(sent), 'file')}; {len(found.unchanged):,} unchanged"
    line += f"; kept the cluster's {first_few(kept)}" * bool(kept)
    line += f"; moved the cluster's {first_few(aside)} to {run.path(_replaced_folder(run))}" * bool(aside)
    return kept, len(found.conflicts), printable(line)


async def _resolve(run: PlannedRun, found: Comparison, on_conflict: OnConflict) -> Resolution:
    choices: dict[Resolution, str] = {
        "replace": "moves the cluster's versions into the run's folder",
        "keep": "leaves them, and the jobs use them as they are",
    }
    stopped = "nothing was submitted"
    if found.in_use:
        del choices["replace"]
        stopped += ", as a live run's files are never replaced: wait for it, or write `snapshot: true`"
    conflicts = [Conflict(name, why) for name, why in found.conflicts.items()]
    title = printable(f"The upload conflicts with {plural(len(conflicts), 'file')} in {run.workdir}")
    return await decide(ConflictQuestion(title, conflicts, choices, stopped), on_conflict)


async def _send(
    session: ClusterSession, run: PlannedRun, chosen: ChosenFiles, found: Comparison, names: list[str], aside: list[str]
) -> UploadRecord:
    """Send files, move the `aside` ones away once all have arrived, and return the entries of those sent."""
    new = [name for name in chosen.folders if name not in found.stamps or name in aside]
    folders = [name for name in new if aside or not _lies_in(name, found.conflicts)]
    if not (names or aside or folders):
        return {}
    async with stage_in(session, run.workdir) as stage:
        digests = await send_chosen(session, chosen, names, stage)
        now = await session.drive(file_stamps.read_stamps(run.workdir, [*names, *aside]), slow=True)
        if changed := [name for name in (*names, *aside) if now.get(name) != found.stamps.get(name)]:
            raise _Overtaken(printable(f"nothing was submitted, as {run.path(changed[0])} keeps changing"))
        lines = [
            UNPACK,
            f"mkdir -p {quote(stage)} && cd {quote(stage)} || exit",
            *folder_lines(chosen, folders),
            f"cd {quote(run.workdir)} || exit",
            REMOVE_STALE_STAGES,
            *_move_aside(aside, _replaced_folder(run)),
            f"""parts=({quote(stage)}); trap 'rm -rf -- "${{parts[@]}}"' EXIT; shopt -s nullglob dotglob""",
            f"merge {quote(stage)} . && rm -f {uploads.cleaned_path(run)}",
        ]
        await run_step(session, lines, run.workdir)
    stamps = await session.drive(file_stamps.read_stamps(run.workdir, names), slow=True)
    proofs = {name: stamp.as_proof() for name, stamp in stamps.items()}
    return {name: record_entry(chosen, name, digests[name], proofs.get(name), run.workflow.folder) for name in names}


def _move_aside(names: Collection[str], to: str) -> Iterator[str]:
    """The lines that move files to the same paths in a private folder. Nothing there is overwritten."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[posixpath.join(to, posixpath.dirname(name))].append(name)
    if names:
        yield f"mkdir -p {posixpath.dirname(to)} && mkdir -p -m 700 {to} || exit"
        yield f'if [[ $(ls -A {to}) ]]; then mv {to} "$(mktemp -d {to}.XXXX)" && mkdir -m 700 {to} || exit; fi'
    for folder, held in by_folder.items():
        yield f"mkdir -p -- {quote(folder)} || exit"
        yield from in_batches("mv --", held, quote(folder))


async def _record(
    session: ClusterSession, run: PlannedRun, found: Comparison, sent: UploadRecord, aside: list[str], kept: list[str]
) -> None:
    """Write the plan's record, and add it to a shared workdir's. A kept file has no checksum, so it matches nothing."""
    ours = found.unchanged | sent
    theirs = {name: UploadedFile("", 0, 0, None, found.stamps[name]) for name in kept}
    records = {uploads.record_path(run.plans[-1]): ours | theirs}
    if not run.plans[0].own_folder:
        ledger = {name: found.earlier[name] for name in found.earlier.keys() - aside} | ours
        records[uploads.ledger_path(session.snapshot.user)] = ledger
    for path, record in records.items():
        data = await asyncio.to_thread(uploads.encode_record, record)
        await session.drive(uploads.write_record(run.path(path), data), slow=True)


def _replaced_folder(run: PlannedRun) -> str:
    return f"{RUNS}/{run.id}/replaced/try{len(run.plans)}"


def _lies_in(name: str, paths: Collection[str]) -> bool:
    return any(parent in paths for parent in folders_above(name))
