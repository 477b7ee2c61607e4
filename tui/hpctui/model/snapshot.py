"""What is known of one cluster at one moment."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LIVE, JobStatus, State
from hpctui.model.metrics import TaskMetrics
from hpctui.model.run import PlannedRun
from hpctui.model.spec import DependencyKind
from hpctui.model.usage import TaskUsage


class RunStatus(Struct, frozen=True, dict=True):
    """A run, with the state of each of its tasks."""

    run: PlannedRun
    jobs: dict[str, tuple[JobStatus, ...]] = {}
    """The latest attempt of every task, by the job's name, parents first."""
    carriers: tuple[JobStatus, ...] = ()
    """Live jobs that submit the run's other jobs, as DAGMan does."""
    feeders: tuple[JobStatus, ...] = ()
    """Live jobs that submit the run's waiting jobs as room comes free."""
    obsolete_jobs: tuple[JobStatus, ...] = ()
    """Jobs that are queued in the scheduler, although they will never do any work."""
    earlier: tuple[JobStatus, ...] = ()
    """The attempts that reruns have replaced, oldest first."""
    hint: str = ""
    """The text of the folder's file `changed`, when this status was made."""

    @property
    def rows(self) -> list[JobStatus]:
        """The rows of all its jobs, parents first."""
        return [job for rows in self.jobs.values() for job in rows]

    def tries_of(self, task: JobStatus) -> list[JobStatus]:
        """Return a row for each try of the row's first task, oldest first, up to the row's own."""
        one = IndexSet.of([task.indices.first])
        number = self.run.attempts[task.token].number
        same = self._earlier_by_task.get((task.name, task.indices.first), ())
        attempts = [*(job for job in same if self.run.attempts[job.token].number < number), task]
        return [each for job in attempts for each in job.only(one).each_try()]

    @cached_property
    def _earlier_by_task(self) -> dict[tuple[str, int], list[JobStatus]]:
        found = defaultdict(list)
        for job in self.earlier:
            for index in job.indices:
                found[job.name, index].append(job)
        return found

    @property
    def live(self) -> bool:
        """Whether a task is live, or the run has not been looked at yet."""
        return not self.jobs or any(job.state in LIVE for job in self.rows)

    @property
    def may_still_run(self) -> bool:
        """Whether it is live, or it is not known that all its tasks have ended."""
        return not self.jobs or any(job.state not in ENDED for job in self.rows)

    @property
    def needlessly_held_carriers(self) -> list[JobStatus]:
        """Carriers that were held for tasks which have since been cancelled or blocked."""
        claims = {self.run.attempts[job.token].claim for job in self.rows if job.state is State.HELD}
        return [job for job in self.carriers if job.state is State.HELD and not job.cause and job.token not in claims]

    @property
    def finished(self) -> bool:
        """Whether every task has ended, and nothing is left to tidy in the scheduler."""
        return (
            bool(self.jobs)
            and not (self.obsolete_jobs or self.needlessly_held_carriers)
            and all(job.state in ENDED for job in self.rows)
        )


class Snapshot(Struct, frozen=True, kw_only=True):
    """The runs and jobs of one cluster, as one poll saw them."""

    cluster: str
    user: str = ""
    taken: float | None = None
    """When the poll was made, by the cluster's clock; None until it has answered."""
    skew: float = 0
    """How far the cluster's clock is ahead of ours."""
    runs: dict[str, RunStatus] = {}
    elsewhere: dict[str, str] = {}
    """Runs of another queue that shares this one's file system, each with words that say where it was submitted."""
    outside: list[JobStatus] = []
    """Jobs that are not part of a run."""
    edges: dict[str, tuple[tuple[DependencyKind, str], ...]] = {}
    """The parents of outside jobs, by id. They are kept, as schedulers drop a dependency once it holds."""
    metrics: dict[str, TaskMetrics] = {}
    """What has been read from the logs of runs, by the run's id. Only the dashboard keeps it current."""
    usage: TaskUsage = {}
    """What the running tasks of runs use. Only the dashboard keeps it current."""
    error: str = ""
    """Why the last poll failed, which makes all of this stale."""
    notices: tuple[str, ...] = ()

    @property
    def stale(self) -> bool:
        """Whether the states are as they were last seen, since the cluster has not answered, or not yet."""
        return bool(self.error) or self.taken is None

    def age(self) -> int:
        """Return the seconds since the poll was made; 0 before the first."""
        return 0 if self.taken is None else max(0, int(time.time() + self.skew - self.taken))

    def clock(self) -> float:
        """Return the cluster's time, which stands still once it has stopped answering."""
        return self.taken if self.error and self.taken else time.time() + self.skew

    def all_jobs(self) -> Iterator[JobStatus]:
        """Yield the rows of all runs, and then the outside jobs."""
        for view in self.runs.values():
            yield from view.rows
        yield from self.outside

    def task_name(self, job: JobStatus) -> str:
        """Return a job's name with its tasks, by their labels if they are few: `align[S07]`."""
        if status := self.runs.get(job.run):
            return status.run.task_name(job.name, job.tasks)
        return (job.title or job.name) + ("" if job.tasks is None else f"[{job.tasks}]")

    def owns(self, job: JobStatus) -> bool:
        """Whether the job is the user's own. Until a login has told the user's name, their stored runs' jobs are."""
        return not job.user or (job.user == self.user if self.user else bool(job.run))
