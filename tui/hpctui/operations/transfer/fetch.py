"""Bringing a run's results to this machine."""

import asyncio
import stat
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from hpctui.model.conflicts import Conflict, ConflictQuestion, OnConflict, decide
from hpctui.model.errors import BadInput, Refused
from hpctui.model.run import PlannedRun
from hpctui.model.text import first_few, plural, printable
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.arriving import FetchFolder, what_is
from hpctui.operations.transfer.authors import Authors, Doubt
from hpctui.operations.transfer.digests import names_matching_digests
from hpctui.operations.transfer.listing import MatchedFiles, list_files
from hpctui.operations.transfer.receiving import receive_files
from hpctui.runfolder.file_stamps import read_digests
from hpctui.runfolder.uploads import read_uploads
from hpctui.tracking.session import ClusterSession


class FetchReport(Struct):
    """What a fetch did."""

    folder: Path
    fetched: list[str] = []
    """The names of the files that came, in that folder."""
    unchanged: int = 0
    notes: list[str] = []
    missing: list[str] = []
    """Messages about files that may be results, and did not come."""

    @property
    def summary(self) -> str:
        """How many files came, and where they are."""
        return f"fetched {plural(len(self.fetched), 'file')} into {self.folder}; {self.unchanged:,} unchanged"


def default_folder(run: PlannedRun) -> Path:
    """Return the folder of the run's workflow file or, for another machine's run, the current one."""
    return Path(run.workflow.folder).absolute() if Path(run.workflow.folder).is_dir() else Path.cwd()


async def fetch(
    session: ClusterSession, run: PlannedRun, paths: Sequence[str], folder: Path, on_conflict: OnConflict
) -> FetchReport:
    """Bring the run's results among these paths, or else among its `download` files, into a folder."""
    if wrong := [path for path in paths if not path or path.startswith("/") or ".." in PurePosixPath(path).parts]:
        raise BadInput(f'"{wrong[0]}" is not a path inside {run.workdir}; write it relative to that folder')
    if not (paths or run.workflow.download):
        raise Refused(f"{run.id} has no `download` key, so name the paths to fetch; its files are in {run.workdir}")
    report = FetchReport(folder)
    results = await _results(session, run, paths, report)
    try:
        fetch_folder = await asyncio.to_thread(FetchFolder, folder, run.folder, session.store.path.parent / "fetched")
        wanted, conflicts = await _compare(session, run, results, fetch_folder)
        if conflicts:
            title = f"The results of {run.id} would replace {plural(len(conflicts), 'file')} in {folder}"
            choice = "fetches them, and keeps each of yours beside the new one, as NAME.~1~"
            await decide(ConflictQuestion(title, conflicts, {"replace": choice}, "nothing was fetched"), on_conflict)
        report.unchanged = len(results) - len(wanted)
        if wanted:
            await _bring(session, run, wanted, fetch_folder, {each.path for each in conflicts}, report)
    except OSError as error:
        raise Refused(f"cannot fetch into {folder}: {error.strerror}" + _culprit(error)) from error
    return report


async def _results(
    session: ClusterSession, run: PlannedRun, paths: Sequence[str], report: FetchReport
) -> dict[str, Stamp]:
    """Return those of the matching files that are this run's, and report the others. Raise if there are none."""
    listing, uploads = await asyncio.gather(
        session.drive(list_files(run, paths or run.workflow.download), slow=True), session.drive(read_uploads(run))
    )
    if listing.unmatched:
        nothing = f"nothing in {run.workdir} matches {', '.join(listing.unmatched)}"
        if not listing.files:
            raise Refused(nothing)
        (report.missing if paths else report.notes).append(nothing if paths else f"warning: {nothing}")
    authors = await asyncio.to_thread(Authors, run.id, session.snapshot.runs, listing.records, uploads)
    results, doubted = await asyncio.to_thread(_sort_out, listing, authors)
    for doubt, names in doubted.items():
        if paths and not doubt.certain:
            results |= {name: listing.files[name] for name in names}
            report.notes.append(f"warning: {_named(names)} may not be from {run.id}: {doubt.reason}")
        else:
            advice = "" if doubt.certain else f". `hpctui fetch {run.id} PATH...` takes what you name all the same"
            message = f"left out {_named(names)}: {doubt.reason}{advice}"
            (report.missing if doubt.hides_result else report.notes).append(message)
    if authors.bystanders:
        report.notes.append(f"warning: {', '.join(sorted(authors.bystanders))} ran in the same folder at the same time")
    if not results:
        raise Refused(
            "\n".join([*report.notes, *report.missing, f"nothing was fetched: {run.id} has no results there"])
        )
    return results


def _sort_out(listing: MatchedFiles, authors: Authors) -> tuple[dict[str, Stamp], dict[Doubt, list[str]]]:
    results, doubted = {}, defaultdict(list)
    not_a_file = Doubt("a link to something other than a file", certain=True, hides_result=False)
    for name, stamp in listing.files.items():
        if doubt := authors.doubt(name, stamp) if stat.S_ISREG(stamp.mode) else not_a_file:
            doubted[doubt].append(name)
        else:
            results[name] = stamp
    return results, doubted


async def _compare(
    session: ClusterSession, run: PlannedRun, results: Mapping[str, Stamp], fetch_folder: FetchFolder
) -> tuple[dict[str, Stamp], list[Conflict]]:
    """Return the results that are not here yet, and the conflicts among them. Few files need to be read for that."""
    same, differing = set(), {}
    for name, here in (await asyncio.to_thread(fetch_folder.look_at, results)).items():
        earlier = fetch_folder.brought(name)
        if here == results[name] or (earlier and (earlier.here, earlier.there) == (here, results[name])):
            same.add(name)
        elif not earlier or earlier.here != here:
            differing[name] = here
    alike = [name for name, here in differing.items() if stat.S_ISREG(here.mode) and here.size == results[name].size]
    digests = await session.drive(read_digests(run.workdir, alike), slow=True)
    same |= await asyncio.to_thread(
        names_matching_digests, fetch_folder.folder, {name: digests.get(name, "") for name in alike}
    )
    conflicts = [
        Conflict(name, "changed here since it was fetched" if fetch_folder.brought(name) else _unfetched(here))
        for name, here in sorted(differing.items())
        if name not in same
    ]
    return {name: stamp for name, stamp in results.items() if name not in same}, conflicts


async def _bring(
    session: ClusterSession,
    run: PlannedRun,
    files: Mapping[str, Stamp],
    fetch_folder: FetchFolder,
    conflicts: set[str],
    report: FetchReport,
) -> None:
    now = session.earliest_now_ns()
    with fetch_folder.part() as part:
        faults = await receive_files(session, run.workdir, files, part)
        proofs = {name: stamp.as_proof(now) for name, stamp in files.items() if name not in faults}
        placing = asyncio.create_task(asyncio.to_thread(fetch_folder.place, part, proofs, conflicts))
        try:
            placed, kept = await asyncio.shield(placing)
        finally:
            await asyncio.wait([placing])
    faults |= dict.fromkeys(proofs.keys() - set(placed), "changed here meanwhile")
    report.fetched = sorted(placed)
    if kept:
        report.notes.append(f"kept yours as {_named([str(path.relative_to(report.folder)) for path in kept.values()])}")
    for fault in dict.fromkeys(faults.values()):
        report.missing.append(f"left out {_named([name for name in faults if faults[name] == fault])}: {fault}")


def _unfetched(here: Stamp) -> str:
    return f"you have {what_is(here.mode)} that was not fetched from this run"


def _culprit(error: OSError) -> str:
    return f" ({error.filename2 or error.filename})" if error.filename else ""


def _named(names: Sequence[str]) -> str:
    return printable(first_few(sorted(names)))
