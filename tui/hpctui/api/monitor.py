"""Looking at one cluster, and watching it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from msgspec.structs import replace

from hpctui.model.account import Account
from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import BadInput, Error, LoginFailed, NoScheduler, Refused
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.results import ExecutedCommand, LogPiece
from hpctui.model.run import PlannedRun, Stream
from hpctui.model.snapshot import Snapshot
from hpctui.model.usage import Sample
from hpctui.operations.account import account
from hpctui.operations.logs import read_log, script_of
from hpctui.operations.sizing import PastUsage, past_usage
from hpctui.operations.status import own_jobs
from hpctui.operations.usage import continued, task_samples
from hpctui.state.diagnosis import lacks_cause
from hpctui.tracking.causes import with_causes
from hpctui.tracking.history import load_history
from hpctui.tracking.known_runs import load_stored_runs
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.metrics import follow_metrics
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession
from hpctui.tracking.usage import follow_usage

__all__ = ["ClusterMonitor", "PastUsage"]


class ClusterMonitor:
    """Gives the commands and the dashboard a cluster's snapshot, and the details of its jobs."""

    def __init__(self, session: ClusterSession) -> None:
        self._session, self.name = session, session.name

    # What is known without asking the cluster

    @property
    def snapshot(self) -> Snapshot:
        """What the last poll saw."""
        return self._session.snapshot

    @property
    def executed(self) -> Sequence[ExecutedCommand]:
        """The last commands that were run on the cluster."""
        return self._session.executed

    @property
    def poll_interval(self) -> int:
        """The seconds between two polls of an idle cluster."""
        return self._session.poll_interval

    @property
    def scheduler_title(self) -> str:
        """The scheduler's name as people write it."""
        return self._session.scheduler.title

    def why_unsupported(self, action: str) -> str:
        """Return why the scheduler cannot `hold`, `release` or `alter`; empty if it can, or is not known yet."""
        scheduler = self._session.known_scheduler
        return scheduler.unsupported_operations.get(action, "") if scheduler else ""

    def now(self) -> float:
        """Return the time by the cluster's clock."""
        return self._session.now()

    def run_of(self, job: JobStatus) -> PlannedRun | None:
        """Return the run that a job belongs to."""
        return self._session.run_of(job)

    def tries_of(self, job: JobStatus) -> list[JobStatus]:
        """Return a row for each try of the job's first task, oldest first."""
        status = self.snapshot.runs.get(job.run)
        return status.tries_of(job) if status else [job]

    def address(self, job: JobStatus) -> str:
        """Return the id by which the scheduler's users know a job."""
        return self._session.address(job)

    def label(self, job: JobStatus) -> str:
        """Return what to call a job in a message."""
        return self._session.label(job)

    def task_name(self, job: JobStatus) -> str:
        """Return a job's name with its tasks, without its run."""
        return self.snapshot.task_name(job)

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        """Return the path of a job's log; empty if it has none, or its place is not known."""
        return log_path(self._session, job, stream)

    # Watching

    async def poll(self) -> Snapshot:
        """Poll the cluster once, and return the new snapshot."""
        return await poll(self._session)

    async def watch(self, *, advancing: bool) -> AsyncIterator[Snapshot]:
        """Yield a snapshot after every poll, until an error needs the user. `advancing` also sends waiting jobs."""
        from hpctui.tracking.watch import watch  # with all that submits, which the first screen should not wait for

        session = self._session
        readers = [asyncio.create_task(follow(session)) for follow in (follow_metrics, follow_usage)]
        try:
            await load_stored_runs(session)
            async for snapshot in watch(session, advancing=advancing):
                yield snapshot
        except NoScheduler:
            raise
        except Error as error:
            again = "log in" if isinstance(error, LoginFailed) else "try again"
            session.publish(replace(session.snapshot, error=f"{error} (ctrl+r to {again})"))
        finally:
            for reader in readers:
                reader.cancel()

    def subscribe(self, receive: Callable[[Snapshot], object]) -> None:
        """Call `receive` with every new snapshot. It replaces any earlier subscriber."""
        self._session.on_snapshot = receive

    def poll_soon(self) -> None:
        """End the pause of `watch`, and let it log in again if it has to."""
        self._session.link.allow_login()
        self._session.poll_requested.set()

    def show_everyone(self, everyone: bool) -> None:
        """Set whether the next polls list other users' jobs too."""
        self._session.everyone = everyone
        self._session.poll_requested.set()

    def use_scheduler(self, name: str) -> None:
        """Choose among the schedulers that the cluster has."""
        self._session.use_scheduler(name)

    async def load_history(self, days: int) -> None:
        """Add the jobs that ended in the last days to the snapshot."""
        await load_history(self._session, days)

    async def own_jobs(self, *, history: bool, warn: Callable[[str], object] | None = None) -> list[JobStatus]:
        """Return the user's live runs and jobs or, with `history`, also those that ended lately."""
        return await own_jobs(self._session, history, warn)

    async def nodes(self) -> list[ComputeNode]:
        """Return the cluster's nodes, with what is free on each."""
        await self._session.connect()
        if reason := self.why_unsupported("nodes"):
            raise Refused(reason)
        return await self._session.drive(self._session.scheduler.nodes(), slow=True)

    async def account(self, days: int) -> Account:
        """Return the user's limits and fair share, and their hours in the last days."""
        if not 1 <= days <= 3660:
            raise BadInput("hours are counted for 1 day to 10 years")
        return await account(self._session, days)

    async def past_usage(self, workflow: str) -> dict[str, PastUsage]:
        """Return what each job used in the last runs of the workflow with this name."""
        return await past_usage(self._session, workflow)

    # The details of one job

    async def samples(self, task: JobStatus, known: Sequence[Sample] = ()) -> list[Sample]:
        """Return what a task has used over time. `known` is what the last call returned."""
        return continued(known, (await task_samples(self._session, [task], whole=True))[0])

    async def why_pending(self, job: JobStatus) -> dict[str, str]:
        """Return the limit that holds a pending job, and its priority's parts, by title."""
        session = self._session
        if job.state is not State.PENDING or not (job.id and session.known_scheduler):
            return {}
        return await session.drive(session.scheduler.why_pending(session.with_slots(job)), slow=True)

    async def read_log(self, job: JobStatus, stream: Stream, start: int | None, limit: int) -> LogPiece | None:
        """Return at most `limit` bytes of a log from `start`, or else its last ones; None if it is not there."""
        return await read_log(self._session, job, stream, start, limit)

    async def script(self, job: JobStatus) -> str:
        """Return the script that a job was submitted with."""
        return await script_of(self._session, job)

    async def can_rerun_outside(self, job: JobStatus) -> bool:
        """Whether a failed job that belongs to no run can be submitted again."""
        from hpctui.operations.rerun_outside import can_rerun_outside  # it brings all of submitting along

        return await can_rerun_outside(self._session, job)

    async def with_cause(self, job: JobStatus) -> JobStatus:
        """Return a failed job with the cause that its stderr tells, if the scheduler gave none."""
        return (await with_causes(self._session, [job]))[0] if lacks_cause(job) else job

    async def with_usage(self, job: JobStatus) -> JobStatus:
        """Return a job with the details, such as its usage, that are too costly to ask for in every poll.

        Without accounting, the job is returned unchanged.
        """
        session = self._session
        if not job.id or not session.known_scheduler or session.is_packed(job):
            return job
        try:
            more = await session.drive(session.scheduler.inspect(session.with_slots(job)), slow=True)
        except Error:
            return job
        state = {} if job.state not in ENDED else {"state": job.state, "cause": job.cause or more.cause}
        return replace(more, tasks=job.tasks, **state)
