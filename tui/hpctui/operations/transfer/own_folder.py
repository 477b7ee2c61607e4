"""Makes a run's own folder: from what earlier runs have on the cluster, and from this machine."""

import asyncio
import posixpath
from collections.abc import Collection, Iterator, Mapping

from hpctui.model.errors import Refused
from hpctui.model.run import OWN_FOLDER_MARK, RUNS, PlannedRun
from hpctui.model.shell import Command, quote
from hpctui.model.text import plural, printable
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.choosing import ChosenFiles
from hpctui.operations.transfer.local_files import local_digests, record_entry
from hpctui.operations.transfer.sending import send_chosen
from hpctui.operations.transfer.staging import REMOVE_STALE_STAGES, folder_lines, run_step, stage_in
from hpctui.runfolder import file_stamps, uploads
from hpctui.runfolder.file_stamps import FILE_TIMEOUT, STAMPS_FUNCTION, parse_stamps, path_list
from hpctui.runfolder.links import link_lines, shared_paths
from hpctui.runfolder.uploads import UploadRecord
from hpctui.tracking.session import ClusterSession

MAX_EARLIER_RUNS = 4
WORTH_A_LOOK = 1 << 20
"""The bytes that must be left to send, for a further earlier run to be looked at."""

_COPY = f"""{STAMPS_FUNCTION}
names=$stage/{RUNS}/names
cat >"$names" && cd "$earlier" || exit
xargs -0 cp -P --parents --preserve=mode,timestamps --reflink=auto -t "$stage" -- <"$names" || exit
stamps <"$names" && printf '\\0' && cd "$stage" && stamps <"$names"
"""
"""Copies files, and prints their stamps in both folders. It takes GNU's cp; where it fails, the files are sent."""


async def fill_own_folder(session: ClusterSession, run: PlannedRun, chosen: ChosenFiles) -> str:
    """Make the run's own folder, which takes its name only once it is whole. Return a line on what was done."""
    source, record = run.workflow.folder, UploadRecord()
    async with stage_in(session, run.shared_workdir) as stage:
        for earlier in await _begin(session, run, stage):
            if record and sum(f.state.st_size for n, f in chosen.files.items() if n not in record) < WORTH_A_LOOK:
                break
            record |= await _copy_unchanged(session, chosen, earlier, stage, source, have=record)
        copied = len(record)
        digests = await send_chosen(session, chosen, [name for name in chosen.files if name not in record], stage)
        stamps = await session.drive(file_stamps.read_stamps(stage, digests), slow=True) if digests else {}
        if missing := digests.keys() - stamps.keys():
            raise Refused(
                printable(
                    f"nothing was submitted, as the upload to {run.workdir} failed: {min(missing)} did not arrive"
                )
            )
        record |= {name: record_entry(chosen, name, digests[name], stamps[name].as_proof(), source) for name in digests}
        data = await asyncio.to_thread(uploads.encode_record, record)
        await session.drive(uploads.write_record(f"{stage}/{uploads.record_path(run.plans[-1])}", data), slow=True)
        await run_step(session, _finish(run, chosen, stage), run.workdir)
    from_earlier = f"; {copied:,} copied from earlier runs" * bool(copied)
    if not chosen.files:
        return f"made the folder {run.workdir}"
    return f"uploaded {plural(len(digests), 'file')} to {run.workdir}{from_earlier}"


async def _begin(session: ClusterSession, run: PlannedRun, stage: str) -> list[str]:
    """Make the stage, and return the records of earlier runs' own folders: this workflow's first, then the newest."""
    stem, records = run.id.rpartition("-")[0], f"{RUNS}/*/{uploads.UPLOADS_FOLDER}/try*"
    newest = f"| grep -E '^([A-Za-z0-9_-]+)/{RUNS}/\\1/' | head -n {MAX_EARLIER_RUNS}"
    lines = [
        f"cd {quote(run.shared_workdir)} || exit",
        REMOVE_STALE_STAGES,
        f"mkdir {quote(stage)} {quote(f'{stage}/{RUNS}')} && : >{quote(f'{stage}/{OWN_FOLDER_MARK}')} || exit",
        *(f"ls -td -- {runs}-????/{records} 2>/dev/null {newest}" for runs in (stem, "*")),
        "true",
    ]
    found = (await run_step(session, lines, run.workdir)).decode().split()
    return [f"{run.shared_workdir}/{path}" for path in dict.fromkeys(found)][:MAX_EARLIER_RUNS]


async def _copy_unchanged(
    session: ClusterSession, chosen: ChosenFiles, record_path: str, stage: str, source: str, have: Collection[str]
) -> UploadRecord:
    """Copy to the stage what an earlier run has, unchanged on both sides. Return the entries of those files."""
    record = await session.drive(uploads.read_record(record_path), slow=True)
    wanted = [
        name
        for name, file in chosen.files.items()
        if (old := record.get(name)) and (old.size, old.mode) == (file.state.st_size, file.mode) and name not in have
    ]
    if not wanted:
        return {}
    earlier = record_path.rpartition(f"/{RUNS}/")[0]
    stamps = await session.drive(file_stamps.read_stamps(earlier, wanted), slow=True)
    intact = [
        name for name in wanted if _is_intact(name, stamps, record) and stamps[name].mode & 0o7777 == record[name].mode
    ]
    digests = await asyncio.to_thread(local_digests, chosen, intact, record)
    if not (names := [name for name in intact if digests[name] == record[name].digest]):
        return {}
    folders = sorted({posixpath.dirname(name) for name in names} - {""})
    if folders:  # or cp would give them the earlier run's permissions
        await run_step(session, [f"cd {quote(stage)} || exit", *folder_lines(chosen, folders)], stage)
    script = f"earlier={quote(earlier)} stage={quote(stage)}\n{_COPY}"
    label = f"copy {plural(len(names), 'file')} from {earlier}"
    reply = await session.run(Command(script, FILE_TIMEOUT, path_list(names), label), slow=True)
    if reply.code:
        return {}

    def entries() -> UploadRecord:
        after, copies = map(parse_stamps, reply.stdout.split(b"\0"))
        whole = (name for name in names if _is_intact(name, after, record) and name in copies)  # its jobs may run
        return {name: record_entry(chosen, name, digests[name], copies[name].as_proof(), source) for name in whole}

    return await asyncio.to_thread(entries)


def _is_intact(name: str, stamps: Mapping[str, Stamp], record: UploadRecord) -> bool:
    return name in stamps and stamps[name] == record[name].there


def _finish(run: PlannedRun, chosen: ChosenFiles, stage: str) -> Iterator[str]:
    """The lines that add the empty folders and the links to the stage, and give it its name."""
    below_shared = tuple(f"{path}/" for path in shared_paths(run.workflow))
    yield f"cd {quote(stage)} && rm -f {RUNS}/names || exit"
    yield from folder_lines(chosen, (name for name in chosen.folders if not f"{name}/".startswith(below_shared)))
    yield from link_lines(run.workflow)
    yield f"[[ ! -e {quote(run.workdir)} ]] || {{ echo 'that folder exists already' >&2; exit 1; }}"
    yield f"cd .. && mv -- {quote(stage)} {quote(run.workdir)}"
