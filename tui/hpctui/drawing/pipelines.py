"""Finds the graphs to draw for a cluster: its runs, and groups of outside jobs that depend on each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hpctui.drawing.dag import Dag, DagNode, dag_of, drawable_dag
from hpctui.model.job import LIVE, JobStatus
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.spec import DependencyKind
from hpctui.model.workflow import Workflow
from hpctui.state.outside_dags import jobs_by_node


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A run, or a connected group of outside jobs, with the jobs' current rows."""

    cluster: str
    run: str
    """The run's id, or "" if the jobs were submitted outside hpctui."""
    title: str
    shape: Workflow | dict[str, DagNode]
    """What the graph is built from. It stays equal as long as only states change."""
    jobs: Mapping[str, Sequence[JobStatus]]
    """The rows by node key. The key is the job's name in a run or a DAG, and its id otherwise."""
    created: int
    dagman: str = ""
    """The id of the job that submits the others, if they are the nodes of an outside DAG."""

    @cached_property
    def dag(self) -> Dag:
        """The pipeline's graph."""
        return dag_of(self.shape) if isinstance(self.shape, Workflow) else drawable_dag(self.shape)

    @property
    def live(self) -> bool:
        """Whether any job is live, or no job has been seen yet."""
        return not self.jobs or any(job.state in LIVE for jobs in self.jobs.values() for job in jobs)

    def key_of(self, job: JobStatus) -> str:
        """Return the key of the job's node."""
        return job.name if self.run or self.dagman else job.id

    def jobs_of(self, keys: Iterable[str]) -> list[JobStatus]:
        """Return the rows of the nodes with these keys."""
        return [job for key in keys for job in self.jobs.get(key, ())]

    def continues(self, earlier: "Pipeline") -> bool:
        """Whether this is a later view of the pipeline `earlier`.

        An outside pipeline has no id, can grow and can merge with another, so one shared job is enough.
        """
        same_place = (self.cluster, self.run, self.dagman) == (earlier.cluster, earlier.run, earlier.dagman)
        return same_place and (bool(self.run) or not self.jobs.keys().isdisjoint(earlier.jobs))


def pipelines(snapshot: Snapshot) -> list[Pipeline]:
    """Return the user's own pipelines: the runs, and then the groups of outside jobs."""
    outside = _OutsideGraph(snapshot)
    found = [_of_run(snapshot, view) for view in snapshot.runs.values()]
    found += (_of_dag(snapshot, job) for job in snapshot.outside if job.nodes_of_dag and snapshot.owns(job))
    seen: set[str] = set()
    for job_id in snapshot.edges:
        if job_id not in seen and any(map(snapshot.owns, outside.jobs.get(job_id, ()))):
            found.append(outside.pipeline_around(job_id))
            seen.update(found[-1].jobs)
    return found


def pipeline_of(snapshot: Snapshot, run: str, job_id: str) -> Pipeline | None:
    """Return the pipeline of a run or, if `run` is empty, of an outside job. That may be the job alone."""
    if run:
        return _of_run(snapshot, snapshot.runs[run]) if run in snapshot.runs else None
    ids = {job_id, *(job.dag for job in snapshot.outside if job.id == job_id)}
    if dagmen := [job for job in snapshot.outside if job.nodes_of_dag and job.id in ids]:
        return _of_dag(snapshot, max(dagmen, key=lambda job: job.id == job_id))
    outside = _OutsideGraph(snapshot, job_id)
    return outside.pipeline_around(job_id) if job_id in outside.jobs else None


def _of_run(snapshot: Snapshot, view: RunStatus) -> Pipeline:
    run = view.run
    return Pipeline(snapshot.cluster, run.id, run.id, run.workflow, view.jobs, run.plans[-1].created)


def _of_dag(snapshot: Snapshot, dagman: JobStatus) -> Pipeline:
    jobs, parents = jobs_by_node(dagman, snapshot.outside), dict(dagman.nodes_of_dag)
    nodes = {
        name: DagNode(
            f"{name} {rows[0].id}".rstrip(),
            tuple((DependencyKind.OK, each) for each in parents.get(name, ())),
            0 if rows[0].tasks else None,
        )
        for name, rows in jobs.items()
    }
    return Pipeline(snapshot.cluster, "", f"{dagman.name} {dagman.id}", nodes, jobs, dagman.submitted or 0, dagman.id)


class _OutsideGraph:
    """The dependencies between outside jobs, without their direction, for finding connected groups."""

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

    def pipeline_around(self, job_id: str) -> Pipeline:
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
