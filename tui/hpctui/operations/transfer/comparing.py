"""Compares an upload with a folder on the cluster that may hold files already."""

import asyncio
import os
import posixpath
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from hpctui.model.paths import folders_above
from hpctui.model.run import PlannedRun
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.choosing import ChosenFiles, path_patterns
from hpctui.operations.transfer.local_files import local_digests, record_entry
from hpctui.planning.upload_conflicts import GONE, NO_FOLDER, Occupant, UploadStep, step_for
from hpctui.runfolder import file_stamps, uploads
from hpctui.runfolder.uploads import UploadRecord
from hpctui.tracking.session import ClusterSession


class Comparison(Struct):
    """What an upload would do to a workdir."""

    earlier: UploadRecord
    """What all earlier uploads found or put there."""
    stamps: dict[str, Stamp]
    unchanged: UploadRecord = {}
    to_send: list[str] = []
    """The files that are new there, or may be replaced without a question."""
    conflicts: dict[str, str] = {}
    """The reason for each conflict, by path."""
    in_use: dict[str, str] = {}
    """The live run that was submitted with a conflicting file, by path."""


async def compare_upload(session: ClusterSession, run: PlannedRun, chosen: ChosenFiles) -> Comparison:
    """Compare the chosen files with those in the run's workdir. Nothing is written."""
    ledger = run.path(uploads.ledger_path(session.snapshot.user))
    reading = uploads.read_uploads(run) if run.plans[0].own_folder else uploads.read_record(ledger)
    earlier = await session.drive(reading, slow=True)
    gone = await asyncio.to_thread(lambda: list(_gone(run, chosen, earlier)))
    folders = {
        parent for name in (*chosen.files, *(f"{each}/" for each in chosen.folders)) for parent in folders_above(name)
    }
    looked_at = session.earliest_now_ns()
    names = [*chosen.files, *gone, *folders, *(f"{folder}/." for folder in folders)]
    stamps = await session.drive(file_stamps.read_stamps(run.workdir, names), slow=True)
    found = Comparison(earlier, stamps)
    if not session.settings.host and Path(run.workdir) == Path(run.workflow.folder).resolve():
        digests = await asyncio.to_thread(local_digests, chosen, chosen.files, earlier)  # they are the very same files
        for name, digest in digests.items():
            proof = stamps[name].as_proof(looked_at) if name in stamps else None
            found.unchanged[name] = record_entry(chosen, name, digest, proof, "")
        return found

    occupants = await _occupants(session, run, chosen, found)
    digests = await asyncio.to_thread(local_digests, chosen, _of_equal_size(chosen, occupants), earlier)
    blocked = {folder for folder in folders if folder in stamps and f"{folder}/." not in stamps}
    found.conflicts = dict.fromkeys(sorted(blocked), NO_FOLDER)
    replaced = []
    for name, file in chosen.files.items():
        if not (there := occupants.get(name)):
            found.to_send.append(name)
        elif isinstance(step := step_for(there, digests.get(name, ""), file.mode), str):
            found.conflicts[name] = step
        elif step is UploadStep.LEAVE:
            source = run.workflow.folder if there.is_ours else ""
            found.unchanged[name] = record_entry(chosen, name, there.digest, there.stamp.as_proof(looked_at), source)
        else:
            found.to_send.append(name)
            replaced += [name] * (step is UploadStep.REPLACE)
    found.conflicts |= {name: GONE for name in gone if name in stamps and not stat.S_ISDIR(stamps[name].mode)}
    await _note_live_runs(session, run, found, [*replaced, *found.conflicts])
    found.to_send = [name for name in found.to_send if name not in found.conflicts]
    return found


def _gone(run: PlannedRun, chosen: ChosenFiles, earlier: UploadRecord) -> Iterator[str]:
    """Yield the uploaded files that this upload would hold if they still existed. Other projects have their own `.`."""
    workflow, paths = run.workflow, set(map(posixpath.normpath, run.workflow.upload_paths))
    named = path_patterns(paths - {"."})
    for name in sorted(earlier.keys() - chosen.files.keys()):
        source = earlier[name].source
        covered = run.plans[0].own_folder or ("." in paths and source == workflow.folder) or named.match_file(name)
        if source and covered and not os.path.lexists(f"{workflow.folder}/{name}"):
            yield name


async def _occupants(
    session: ClusterSession, run: PlannedRun, chosen: ChosenFiles, found: Comparison
) -> dict[str, Occupant]:
    """Return what is in each file's place. Only a file whose stamp and size leave a doubt is read."""
    stamps = {name: found.stamps[name] for name in chosen.files if name in found.stamps}
    digests, doubtful = {}, []
    for name, stamp in stamps.items():
        if (old := found.earlier.get(name)) and old.there == stamp:
            digests[name] = old.digest
        elif stat.S_ISREG(stamp.mode) and stamp.size in (chosen.files[name].state.st_size, old and old.size):
            doubtful.append(name)
    digests |= await session.drive(file_stamps.read_digests(run.workdir, doubtful), slow=True)
    return {name: Occupant(stamp, digests.get(name, ""), found.earlier.get(name)) for name, stamp in stamps.items()}


def _of_equal_size(chosen: ChosenFiles, occupants: dict[str, Occupant]) -> list[str]:
    return [
        name
        for name, there in occupants.items()
        if there.digest and there.stamp.size == chosen.files[name].state.st_size
    ]


async def _note_live_runs(session: ClusterSession, run: PlannedRun, found: Comparison, names: Collection[str]) -> None:
    """Make a conflict of each of these files that another run in the workdir was submitted with, and may still read."""
    for other in session.snapshot.runs.values() if names else ():
        if other.run.id == run.id or other.run.workdir != run.workdir or not other.may_still_run:
            continue
        if record := await session.drive(uploads.read_uploads(other.run), slow=True):
            its_own = record.keys() | {parent for name in record for parent in folders_above(name)}
        else:  # a run of format 1 has no record
            paths = (path if posixpath.normpath(path) != "." else "*" for path in other.run.workflow.upload_paths)
            its_own = set(map(str, path_patterns(paths).match_files(names)))
        for name in filter(its_own.__contains__, names):
            if other.live:
                found.in_use[name], found.conflicts[name] = other.run.id, f"{other.run.id} is live, and uses it"
            else:
                found.conflicts.setdefault(name, f"{other.run.id} uses it, and is not known to have ended")
