"""From snapshots to the rows of the table: runs and arrays fold, and open to their jobs and tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from hpctui.model.job import BAD, LIVE, JobStatus, State, tally, task_count
from hpctui.model.metrics import Series
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.usage import Sample
from hpctui.state.outside_dags import jobs_by_node
from hpctui.state.usage import usage_warnings
from hpctui.ui.queue.query import matching

RowKey = tuple[object, ...]
MAX_OPEN_JOBS = 20
"""A run with more jobs starts folded."""
MAX_TASK_ROWS = 2000
"""A longer range of like tasks stays one row."""
_RUN_RANKS = {state: 0 if state in LIVE else 2 << 40 for state in State}
_RANKS = _RUN_RANKS | dict.fromkeys(LIVE - {State.RUNNING}, 1 << 40)


class QueueRow(Struct, gc=False, eq=False):
    """One row of the job table: a run, a job, an array or some of its tasks.

    There may be 100,000, so a plain job's row is little more than the job.
    """

    cluster: str
    job: JobStatus
    """The first of its jobs."""
    group: Sequence[JobStatus] = ()
    counts: dict[State, int] | None = None
    """Set for a row that stands for several tasks."""
    depth: int = 0
    is_run: bool = False
    is_task: bool = False
    open: bool | None = None
    """None for a row that cannot be opened."""
    whole: int = 0
    """The number of all its tasks, where a filter may have left some out."""
    label: str = ""
    """The label of a single task that has one."""
    metrics: Mapping[str, Series] = MappingProxyType({})
    usage: Sample | None = None
    """The last sample of a single running task."""
    warning: str = ""
    """What its running tasks waste, or are about to run out of."""

    @property
    def jobs(self) -> Sequence[JobStatus]:
        """All the jobs that the row stands for."""
        return self.group or (self.job,)

    @property
    def state(self) -> State:
        """The job's state, or the first of the counted states in a row of several. A DAG has its DAGMan's."""
        return next(iter(self.counts)) if self.counts and not self.job.nodes_of_dag else self.job.state

    @property
    def name(self) -> str:
        """The run's id, the task's label or index, or the job's name."""
        job = self.job
        return job.run if self.is_run else self.label or f"[{job.tasks}]" if self.is_task else job.title or job.name

    @property
    def key(self) -> RowKey:
        """The row's identity, which is the same in every snapshot, even after a rerun."""
        job = self.job
        whose = (job.run, "") if self.is_run else job.key
        return (self.cluster, *whose, *([job.indices.first if job.size == 1 else "rest"] * self.is_task))


class QueueView(Struct, frozen=True):
    """What the user chose to see: the filter, the cluster and the folds."""

    query: str = ""
    cluster: str | None = None
    opened: dict[RowKey, bool] = {}
    """What the user opened or folded. A run is noted when first seen, so that it doesn't fold by itself."""


class RowTree(Struct, frozen=True):
    """The top-level rows, the rows inside the open ones, and the number of tasks in each state."""

    tops: list[QueueRow] = []
    """The top-level rows, in the default order."""
    inside: dict[int, list[QueueRow]] = {}
    """The rows below each open one of them, by its `id()`."""
    counts: dict[State, int] = {}

    def rows(
        self,
        order: Callable[[QueueRow], Any] | None,
        descending: bool,
        valued: Callable[[QueueRow], bool] | None = None,
    ) -> list[QueueRow]:
        """Return all visible rows. The top-level ones are sorted, and each keeps its own rows below it.

        With `valued`, the tasks of each job are sorted too, and rows for which that is false come last.
        """

        def arranged(rows: Iterable[QueueRow]) -> list[QueueRow]:
            ordered = sorted(rows, key=order, reverse=descending) if order else list(rows)
            return sorted(ordered, key=valued, reverse=True) if valued else ordered

        tops = arranged(self.tops) if order else self.tops
        if not self.inside:
            return tops
        rows = []
        for row in tops:
            rows.append(row)
            if row.open and valued:
                for are_tasks, inside in groupby(self.inside[id(row)], attrgetter("is_task")):
                    rows += (arranged if are_tasks else list)(inside)
            elif row.open:
                rows += self.inside[id(row)]
        return rows


def build(snapshots: Mapping[str, Snapshot], view: QueueView) -> RowTree:
    """Return the rows of the snapshots, filtered and folded as the view says."""
    tops: list[QueueRow] = []
    runs: dict[tuple[str, str], RunStatus] = {}
    for name, snapshot in snapshots.items():
        if view.cluster in (None, name):
            for run_id, run in snapshot.runs.items():
                if jobs := matching(view.query, name, run.rows, run.run.labels):
                    runs[name, run_id] = run
                    tops.append(_with_figures(_run_row(name, run, jobs, view), snapshot))
            tops += _outside_rows(name, snapshot.outside, view)
    tops.sort(key=_usual_order)

    counts = Counter([row.job.state for row in tops if not row.counts])
    inside = {}
    for row in [row for row in tops if row.counts]:
        counts.update(row.counts)
        if row.open:
            rows = _inside(row, runs.get((row.cluster, row.job.run)), view)
            inside[id(row)] = [_with_figures(each, snapshots[row.cluster]) for each in rows]
    return RowTree(tops, inside, {state: counts[state] for state in State if counts[state]})


def _with_figures(row: QueueRow, snapshot: Snapshot) -> QueueRow:
    if not row.counts and (found := snapshot.metrics.get(row.job.run)):
        row.metrics = found.get((row.job.token, row.job.indices.first), row.metrics)
    running = (job for job in row.jobs if job.state is State.RUNNING) if snapshot.usage else ()
    sampled = [(job, each) for job in running if (each := snapshot.usage.get((job.run, job.token, job.indices.first)))]
    warned = [words for job, sample in sampled if (words := usage_warnings(job, sample))]
    if not row.counts and sampled:
        row.usage, row.warning = sampled[0][1], "; ".join(warned[0]) if warned else ""
    elif warned and not row.open:
        row.warning = warned[0][0] + f" (and {len(warned) - 1} more)" * (len(warned) > 1)
    return row


def _usual_order(row: QueueRow) -> int:
    """Return a sort key: live runs and running jobs, then other live jobs, then ended ones; each newest first."""
    job = row.job
    rank = (_RUN_RANKS if row.is_run else _RANKS)[row.state if row.counts else job.state]
    return rank - (job.submitted or 1 << 39)


def _run_row(cluster: str, run: RunStatus, jobs: Sequence[JobStatus], view: QueueView) -> QueueRow:
    if len(run.jobs) == 1:
        row = _job_row(cluster, jobs, run.rows, view)
        row.is_run = True
        row.open = None if row.open is None else view.opened.get(row.key, False)
        return row
    row = QueueRow(cluster, jobs[0], jobs, tally(jobs), is_run=True, whole=_whole(run.rows, view))
    eventful = any(job.state in LIVE or job.state in BAD for job in run.rows)
    row.open = view.opened.setdefault(row.key, eventful and len(run.jobs) <= MAX_OPEN_JOBS) or bool(view.query)
    return row


def _whole(jobs: Sequence[JobStatus], view: QueueView) -> int:
    return task_count(jobs) if view.query else 0


def _job_row(
    cluster: str, jobs: Sequence[JobStatus], unfiltered: Sequence[JobStatus], view: QueueView, depth: int = 0
) -> QueueRow:
    if jobs[0].tasks is None:
        return QueueRow(cluster, jobs[0], depth=depth)
    row = QueueRow(cluster, jobs[0], jobs, tally(jobs), depth, whole=_whole(unfiltered, view))
    row.open = view.opened.get(row.key, False)
    return row


def _outside_rows(cluster: str, jobs: Sequence[JobStatus], view: QueueView) -> list[QueueRow]:
    rows: list[QueueRow] = []
    grouping = [job for job in jobs if job.nodes_of_dag or job.tasks is not None]
    if dagmen := {job.id: job for job in grouping if job.nodes_of_dag}:
        rows += filter(None, (_dag_row(cluster, dagman, jobs, view) for dagman in dagmen.values()))
        jobs = [job for job in jobs if job.id not in dagmen and job.dag not in dagmen]
    arrays: dict[str, list[JobStatus]] = {}
    for job in jobs if dagmen else grouping:
        if job.tasks is not None:
            arrays.setdefault(job.id, []).append(job)
    rows += [QueueRow(cluster, job) for job in matching(view.query, cluster, jobs) if job.tasks is None]
    for tasks in arrays.values():
        if found := matching(view.query, cluster, tasks):
            rows.append(_job_row(cluster, sorted(found, key=lambda job: job.indices.first), tasks, view))
    return rows


def _dag_row(cluster: str, dagman: JobStatus, jobs: Sequence[JobStatus], view: QueueView) -> QueueRow | None:
    """Return the row of an outside DAG. Its jobs are its DAGMan and its nodes, and it counts the nodes."""
    nodes = [job for own in jobs_by_node(dagman, jobs).values() for job in own]
    if not (found := nodes if matching(view.query, cluster, [dagman]) else matching(view.query, cluster, nodes)):
        return None
    group = [*[dagman] * (len(found) == len(nodes)), *found]
    row = QueueRow(cluster, dagman, group, tally(found), whole=_whole(nodes, view))
    row.open = view.opened.get(row.key, False) or len(found) < len(nodes)
    return row


def _inside(parent: QueueRow, run: RunStatus | None, view: QueueView) -> Iterator[QueueRow]:
    is_dag = bool(parent.job.nodes_of_dag) and not parent.depth
    if not is_dag and not (parent.is_run and run and len(run.jobs) > 1):
        tasks = (task for job in parent.jobs for task in (job.each_task() if job.size <= MAX_TASK_ROWS else [job]))
        labels = run.run.labels[parent.job.name].by_index if run else {}
        for task in sorted(tasks, key=lambda task: task.indices.first):
            counts = tally([task]) if task.size > 1 else None
            label = "" if counts else labels.get(task.indices.first, "")
            yield QueueRow(parent.cluster, task, counts=counts, depth=parent.depth + 1, is_task=True, label=label)
        return
    by_name: dict[str, list[JobStatus]] = {}
    for job in (job for job in parent.jobs if not (is_dag and job is parent.job)):
        by_name.setdefault(job.name, []).append(job)
    for name, jobs in by_name.items():
        yield (row := _job_row(parent.cluster, jobs, run.jobs[name] if run else jobs, view, 1))
        if row.open:
            yield from _inside(row, run, view)
