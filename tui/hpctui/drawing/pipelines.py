"""What there is to draw on a cluster: its runs, and outside jobs that depend on each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hpctui.drawing.dag import Dag, DagNode, dag_of, mended
from hpctui.model.job import LIVE, JobStatus
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.workflow import Workflow


@dataclass(frozen=True, eq=False)
class Pipeline:
    cluster: str
    run: str
    """Empty if it was submitted outside hpctui."""
    title: str
    shape: Workflow | dict[str, DagNode]
    """Equal for as long as only states change."""
    jobs: Mapping[str, Sequence[JobStatus]]
    """By the node's key: a job's name in a run, and its id outside."""
    created: int

    @cached_property
    def dag(self) -> Dag:
        return dag_of(self.shape) if isinstance(self.shape, Workflow) else mended(self.shape)

    @property
    def live(self) -> bool:
        return not self.jobs or any(job.state in LIVE for jobs in self.jobs.values() for job in jobs)

    def key_of(self, job: JobStatus) -> str:
        return job.name if self.run else job.id

    def jobs_of(self, keys: Iterable[str]) -> list[JobStatus]:
        return [job for key in keys for job in self.jobs.get(key, ())]

    def continues(self, earlier: "Pipeline") -> bool:
        """An outside pipeline has no name of its own: it grows, and may merge with another."""
        same_place = (self.cluster, self.run) == (earlier.cluster, earlier.run)
        return same_place and (bool(self.run) or not self.jobs.keys().isdisjoint(earlier.jobs))


def pipelines(snapshot: Snapshot) -> list[Pipeline]:
    """The user's own."""
    outside = _Outside(snapshot)
    found = [_of_run(snapshot, view) for view in snapshot.runs.values()]
    seen: set[str] = set()
    for job_id in snapshot.edges:
        if job_id not in seen and any(map(snapshot.owns, outside.jobs.get(job_id, ()))):
            found.append(outside.around(job_id))
            seen.update(found[-1].jobs)
    return found


def pipeline_of(snapshot: Snapshot, run: str, job_id: str) -> Pipeline | None:
    """A run or else the pipeline of an outside job, which may be that job alone."""
    if run:
        return _of_run(snapshot, snapshot.runs[run]) if run in snapshot.runs else None
    outside = _Outside(snapshot, job_id)
    return outside.around(job_id) if job_id in outside.jobs else None


def _of_run(snapshot: Snapshot, view: RunStatus) -> Pipeline:
    run = view.run
    return Pipeline(snapshot.cluster, run.id, run.id, run.workflow, view.jobs, run.plans[-1].created)


class _Outside:
    def __init__(self, snapshot: Snapshot, *also: str) -> None:
        self.snapshot = snapshot
        self.neighbours: dict[str, list[str]] = defaultdict(list, {job_id: [] for job_id in also})
        for child, links in snapshot.edges.items():
            for _, parent in links:
                self.neighbours[child].append(parent)
                self.neighbours[parent].append(child)
        # An outside job may wait for a job of one of our runs.
        self.jobs: dict[str, list[JobStatus]] = {}
        for job in snapshot.all_jobs() if self.neighbours else ():
            if job.id in self.neighbours:
                self.jobs.setdefault(job.id, []).append(job)

    def around(self, job_id: str) -> Pipeline:
        found, frontier = {job_id}, [job_id]
        while frontier:
            new = set(self.neighbours[frontier.pop()]) - found
            found |= new
            frontier += new
        ids = sorted(found, key=lambda each: (len(each), each))
        jobs = {each: self.jobs[each] for each in ids if each in self.jobs}
        nodes = {each: self._node(each) for each in ids}
        created = max(job.submitted or 0 for rows in jobs.values() for job in rows)
        return Pipeline(self.snapshot.cluster, "", nodes[next(iter(jobs))].name, nodes, jobs, created)

    def _node(self, job_id: str) -> DagNode:
        jobs = self.jobs.get(job_id, [])
        name = f"{jobs[0].name} {job_id}" if jobs else job_id
        array = any(job.tasks is not None for job in jobs)
        return DagNode(name, self.snapshot.edges.get(job_id, ()), 0 if array else None)
