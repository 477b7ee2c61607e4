"""What is known of one cluster at one moment."""

from collections.abc import Iterator

from msgspec import Struct

from hpctui.model.job import ENDED, LIVE, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.spec import DependencyKind


class RunStatus(Struct, frozen=True):
    run: PlannedRun
    jobs: dict[str, tuple[JobStatus, ...]] = {}
    """The latest attempt of every task, by the job's name, parents first."""
    carriers: tuple[JobStatus, ...] = ()
    """Live jobs that submit the run's other jobs, as DAGMan does."""
    obsolete_jobs: tuple[JobStatus, ...] = ()
    """Queued in the scheduler, although they will never do any work."""

    @property
    def rows(self) -> list[JobStatus]:
        return [job for rows in self.jobs.values() for job in rows]

    @property
    def live(self) -> bool:
        return not self.jobs or any(job.state in LIVE for job in self.rows)

    @property
    def needlessly_held_carriers(self) -> list[JobStatus]:
        """Carriers that were held for tasks which have since been cancelled or blocked."""
        claims = {self.run.attempts[job.token].claim for job in self.rows if job.state is State.HELD}
        return [job for job in self.carriers if job.state is State.HELD and not job.cause and job.token not in claims]

    @property
    def finished(self) -> bool:
        return (
            bool(self.jobs)
            and not (self.obsolete_jobs or self.needlessly_held_carriers)
            and all(job.state in ENDED for job in self.rows)
        )


class Snapshot(Struct, frozen=True, kw_only=True):
    cluster: str
    user: str = ""
    taken: float | None = None
    """By the cluster's clock; None until it has answered."""
    skew: float = 0
    """How far the cluster's clock is ahead of ours."""
    runs: dict[str, RunStatus] = {}
    outside: list[JobStatus] = []
    """Jobs that are not part of a run."""
    edges: dict[str, tuple[tuple[DependencyKind, str], ...]] = {}
    """The parents of outside jobs, by id. They are kept, as schedulers drop a dependency once it holds."""
    error: str = ""
    """Why the last poll failed, which makes all of this stale."""
    notices: tuple[str, ...] = ()

    def all_jobs(self) -> Iterator[JobStatus]:
        for view in self.runs.values():
            yield from view.rows
        yield from self.outside

    def owns(self, job: JobStatus) -> bool:
        return not job.user or job.user == self.user
