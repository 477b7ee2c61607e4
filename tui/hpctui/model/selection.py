"""The jobs that a user has picked, with a target or with the cursor."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus
from hpctui.model.snapshot import Snapshot


class Selection(Struct, frozen=True):
    """Some tasks of one run, or of one outside job, as they were when they were selected."""

    cluster: str
    title: str
    jobs: Sequence[JobStatus]
    whole: bool = False
    """Whether it stands for all of the run or outside job, also for tasks that show up later. `title` is its id."""

    @classmethod
    def of_run(cls, snapshot: Snapshot, run: str) -> "Selection":
        """Select all of a run, which the snapshot need not have yet."""
        return cls(snapshot.cluster, run, (), whole=True).latest(snapshot)

    @property
    def run(self) -> str:
        """The id of the run; empty for an outside job."""
        return self.jobs[0].run if self.jobs else self.title if self.whole else ""

    def among(self, jobs: Iterable[JobStatus]) -> list[JobStatus]:
        """Return the selected part of these jobs, whichever attempt they belong to."""
        if self.whole:
            return [job for job in jobs if (job.run or job.id) == self.title]
        return _same_tasks(jobs, self.jobs, attrgetter("key"))

    def latest(self, snapshot: Snapshot) -> "Selection":
        """Return the same tasks as the snapshot has them, each in its latest attempt."""
        if not self.run:
            return replace(self, jobs=self.among(snapshot.outside))
        status = snapshot.runs.get(self.run)
        return replace(self, jobs=self.among(status.rows) if status else [])


def by_cluster(selections: Iterable[Selection]) -> dict[str, list[JobStatus]]:
    """Group the selected jobs by cluster, in the order of the selections. A task that several hold comes once."""
    found: dict[str, list[JobStatus]] = {}
    seen: dict[Hashable, IndexSet] = defaultdict(IndexSet)
    for selection in selections:
        jobs = found.setdefault(selection.cluster, [])
        for job in selection.jobs:
            if tasks := job.indices - seen[key := (selection.cluster, job.attempt_key)]:
                seen[key] |= tasks
                jobs.append(job.only(tasks))
    return found


def same_attempts(snapshot: Snapshot, jobs: Sequence[JobStatus]) -> list[JobStatus]:
    """Return exactly these tasks as they are now: neither a later attempt, nor another job that got the same id."""
    return _same_tasks(snapshot.all_jobs(), jobs, attrgetter("attempt_key"))


def newest_of_each_id(jobs: Sequence[JobStatus]) -> list[JobStatus]:
    """Return only the rows of the last job that got each id."""
    newest = {job.id: job for job in sorted(jobs, key=lambda job: job.submitted or 0)}
    origin = attrgetter("user", "workdir", "script")
    return [job for job in jobs if job.submitted == newest[job.id].submitted or origin(job) == origin(newest[job.id])]


def _same_tasks(
    jobs: Iterable[JobStatus], wanted: Iterable[JobStatus], key: Callable[[JobStatus], Hashable]
) -> list[JobStatus]:
    sets = defaultdict(list)
    for job in wanted:
        sets[key(job)].append(job.indices)
    tasks = {each: IndexSet.union(indices) for each, indices in sets.items()}
    return [job.only(found) for job in jobs if key(job) in tasks and (found := job.indices & tasks[key(job)])]
