"""Finds out whether a run's uploaded files are still on the cluster as they were sent."""

import stat

from hpctui.model.errors import Refused
from hpctui.model.run import PlannedRun
from hpctui.model.shell import Command, quote
from hpctui.runfolder import file_stamps, uploads
from hpctui.runfolder.uploads import UploadRecord
from hpctui.tracking.session import ClusterSession


async def unchanged_uploads(session: ClusterSession, run: PlannedRun) -> list[str]:
    """Return the paths of the files in a run's own folder that are as they were uploaded. The rest are results.

    One whose stamp differs is not among them, as a job may have written the very same bytes as its result.
    """
    record = await session.drive(uploads.read_uploads(run), slow=True) if run.plans[0].own_folder else {}
    return [run.path(name) for name in await _as_sent(session, run, record, rewritten_too=False)]


async def drifted_uploads(session: ClusterSession, run: PlannedRun) -> list[str]:
    """Return the run's uploaded files that are gone, or hold something else. Raise if they were cleaned."""
    if await uploads_were_cleaned(session, run):
        raise Refused(f"the uploaded files of {run.id} were cleaned; --update sends them again, as they are now")
    record = {
        name: file for name, file in (await session.drive(uploads.read_uploads(run), slow=True)).items() if file.digest
    }
    return sorted(record.keys() - await _as_sent(session, run, record, rewritten_too=True))


async def uploads_were_cleaned(session: ClusterSession, run: PlannedRun) -> bool:
    """Whether `clean` has removed uploaded files from the run's own folder."""
    test = Command(f"[[ ! -e {quote(run.path(uploads.cleaned_path(run)))} ]]")
    return run.plans[0].own_folder and bool((await session.run(test)).code)


async def _as_sent(session: ClusterSession, run: PlannedRun, record: UploadRecord, *, rewritten_too: bool) -> list[str]:
    """Return the names in a record that hold what was sent. Only a file whose stamp proves nothing is read."""
    stamps = await session.drive(file_stamps.read_stamps(run.workdir, record), slow=True) if record else {}
    found = {name: record[name] for name in record if name in stamps and stat.S_ISREG(stamps[name].mode)}
    same = {name for name, file in found.items() if file.digest and file.there == stamps[name]}
    doubtful = [
        name
        for name, file in found.items()
        if name not in same and file.size == stamps[name].size and (rewritten_too or not file.there)
    ]
    digests = await session.drive(file_stamps.read_digests(run.workdir, doubtful), slow=True)
    return [name for name in record if name in same or digests.get(name) == record[name].digest]
