"""Finding what has changed on this machine since a run was submitted, for a rerun to take along."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hpctui.files.disk import read_text
from hpctui.model.errors import BadInput, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import LIVE, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.task_files import checksum
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer.choosing import ChosenFiles, choose_files
from hpctui.operations.transfer.local_files import changed_files
from hpctui.operations.transfer.verifying import uploads_were_cleaned
from hpctui.planning.edits import Edits, find_edits
from hpctui.planning.opening import reopen_workflow
from hpctui.planning.plans import resolved_workflow
from hpctui.runfolder.uploads import read_uploads
from hpctui.tracking.destination import destination
from hpctui.tracking.session import ClusterSession


class Update(Struct, frozen=True):
    """What differs between a run and the workflow and files on this machine."""

    edits: Edits
    files: ChosenFiles
    changed_files: list[str] = []
    onlookers: list[JobStatus] = []
    """The run's tasks that may still run, and so would see the changed files."""

    @property
    def edited_files(self) -> list[str]:
        """Words for the workflow's file and its table, if either has changed."""
        workflow = self.edits.workflow
        name = workflow.file + " or its table" * any(job.sheet for job in workflow.jobs.values())
        return [name] * bool(workflow.file and (self.edits.diff or self.edits.not_taken))

    @property
    def takes_something(self) -> bool:
        """Whether a rerun with it would differ from one without."""
        return bool(self.edits.diff or self.changed_files)


async def find_update(session: ClusterSession, status: RunStatus, again: Mapping[str, IndexSet]) -> Update:
    """Read a run's workflow and files again, for a rerun of these tasks. Nothing is written.

    What keeps them from being read is among the obstacles, since a rerun can do without them.
    """
    run = status.run
    try:
        edits = await _edits(session, run, again)
        files = await asyncio.to_thread(choose_files, edits.workflow)
        record = {}
        if run.plans[0].uploaded and not await uploads_were_cleaned(session, run):
            record = await session.drive(read_uploads(run), slow=True)
        changed = await asyncio.to_thread(changed_files, files, record)
    except (BadInput, Refused) as error:
        return Update(Edits(run.workflow, obstacles=[str(error)]), ChosenFiles(0))
    onlookers = [job for job in status.rows if changed and (job.state in LIVE or job.state is State.UNKNOWN)]
    return Update(edits, files, changed, onlookers)


async def _edits(session: ClusterSession, run: PlannedRun, again: Mapping[str, IndexSet]) -> Edits:
    workflow = run.workflow
    if not workflow.folder:
        raise Refused(f"{run.id} was not submitted from a file on this machine")
    if not Path(workflow.folder).is_dir():
        raise Refused(f"{run.id} was submitted from {workflow.folder}, which is gone")
    if not workflow.file or _file_is_outdated(run):
        unsaved = f"{run.id} was not submitted from a saved file, so to change its jobs, submit them anew"
        if not workflow.upload_paths:
            raise Refused(unsaved)
        return Edits(workflow, not_taken=[unsaved])
    to = await destination(session, arrays=False)

    def read() -> Workflow:
        now = reopen_workflow(replace(workflow, jobs=run.as_written), session.settings)
        jobs = {name: _with_old_matches(job, now.defaults, run.as_written.get(name)) for name, job in now.jobs.items()}
        return resolved_workflow(replace(now, jobs=jobs), to)

    return await asyncio.to_thread(lambda: find_edits(run, read(), again))


def _file_is_outdated(run: PlannedRun) -> bool:
    """Whether the run came from edits that are still not saved, so that an update would take them back."""
    workflow = run.workflow
    if not workflow.outdated_file or any(plan.edited for plan in run.plans):
        return False
    return workflow.outdated_file == checksum(read_text(Path(workflow.folder, workflow.file)))


def _with_old_matches(job: JobSpec, defaults: JobSpec, was: JobSpec | None) -> JobSpec:
    """Give a job's globs the matches that they had at its submission, as its tasks stay the same."""
    globs = {name: each for name, each in defaults.globs.items() if name not in job.sweep} | job.globs
    matches = {name: was.sweep[name] for name in globs if name in was.sweep} if was else {}
    return replace(job, sweep=job.sweep | matches, globs=globs) if matches else job
