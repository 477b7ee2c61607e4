"""From snapshots to the rows of the table: runs and arrays fold, and open to their jobs and tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from msgspec import Struct

from hpctui.model.batches import grouped_by
from hpctui.model.job import BAD, LIVE, JobStatus, State, tally, task_count
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.state.outside_dags import jobs_by_node
from hpctui.state.usage import usage_warnings
from hpctui.ui.queue.query import matching, matching_jobs
from hpctui.ui.queue.rows import QueueRow, RowKey

MAX_OPEN_JOBS = 20
"""A run with more jobs starts folded."""
MAX_TASK_ROWS = 2000
"""A longer range of like tasks stays one row."""
_RUN_RANKS = {state: 0 if state in LIVE else 2 << 40 for state in State}
_RANKS = _RUN_RANKS | dict.fromkeys(LIVE - {State.RUNNING}, 1 << 40)


class QueueView(Struct, frozen=True):
    """What the user chose to see: the filter, the cluster and the folds."""

    query: str = ""
    cluster: str | None = None
    opened: dict[RowKey, bool] = {}
    """What the user opened or folded. A run is noted when first seen, so that it doesn't fold by itself."""


class _Outside(Struct, frozen=True):
    """A cluster's outside jobs, grouped. Neither a filter nor a fold changes this."""

    jobs: Sequence[JobStatus]
    plain: list[QueueRow]
    """The rows of the jobs that are in no array and no DAG."""
    arrays: Iterable[list[JobStatus]]
    dags: list[tuple[JobStatus, list[JobStatus]]]
    """Each DAGMan, with its nodes."""


class RowTree(Struct, frozen=True):
    """The top-level rows, the rows inside the open ones, and the number of tasks in each state."""

    tops: list[QueueRow] = []
    """The top-level rows, in the default order."""
    inside: dict[int, list[QueueRow]] = {}
    """The rows below each open one of them, by its `id()`."""
    counts: dict[State, int] = {}
    outside: dict[str, _Outside] = {}
    """For each cluster; the next tree uses it again if the jobs are the same."""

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


def build(snapshots: Mapping[str, Snapshot], view: QueueView, last: RowTree) -> RowTree:
    """Return the rows of the snapshots, filtered and folded as the view says."""
    tops: list[QueueRow] = []
    outside: dict[str, _Outside] = {}
    runs: dict[tuple[str, str], RunStatus] = {}
    for name, snapshot in snapshots.items():
        if view.cluster in (None, name):
            for run_id, run in snapshot.runs.items():
                if jobs := matching_jobs(view.query, name, run.rows, run.run.labels):
                    runs[name, run_id] = run
                    tops.append(_placed(_with_figures(_run_row(name, run, jobs, view), snapshot)))
            known = last.outside.get(name)
            outside[name] = known if known and known.jobs == snapshot.outside else _grouped(name, snapshot.outside)
            tops += _outside_rows(name, outside[name], view)
    tops.sort(key=attrgetter("place"))

    counts = Counter([row.job.state for row in tops if not row.counts])
    inside = {}
    for row in [row for row in tops if row.counts]:
        counts.update(row.counts)
        if row.open:
            rows = _inside(row, runs.get((row.cluster, row.job.run)), view)
            inside[id(row)] = [_with_figures(each, snapshots[row.cluster]) for each in rows]
    return RowTree(tops, inside, {state: counts[state] for state in State if counts[state]}, outside)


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


def _placed(row: QueueRow) -> QueueRow:
    """Give a row its place: live runs and running jobs, then other live jobs, then ended ones; each newest first."""
    job = row.job
    rank = (_RUN_RANKS if row.is_run else _RANKS)[row.state if row.counts else job.state]
    row.place = rank - (job.submitted or 1 << 39)
    return row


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


def _grouped(cluster: str, jobs: Sequence[JobStatus]) -> _Outside:
    dagmen = {job.id: job for job in jobs if job.nodes_of_dag}
    dags = [(dagman, [*chain(*jobs_by_node(dagman, jobs).values())]) for dagman in dagmen.values()]
    others = [job for job in jobs if job.id not in dagmen and job.dag not in dagmen] if dagmen else jobs
    arrays = grouped_by((job for job in others if job.tasks is not None), attrgetter("id"))
    plain = [_placed(QueueRow(cluster, job)) for job in others if job.tasks is None]
    return _Outside(jobs, plain, arrays.values(), dags)


def _outside_rows(cluster: str, outside: _Outside, view: QueueView) -> list[QueueRow]:
    rows = [_placed(row) for dagman, nodes in outside.dags if (row := _dag_row(cluster, dagman, nodes, view))]
    rows += matching(view.query, outside.plain)
    for tasks in outside.arrays:
        if found := matching_jobs(view.query, cluster, tasks):
            rows.append(_placed(_job_row(cluster, sorted(found, key=lambda job: job.indices.first), tasks, view)))
    return rows


def _dag_row(cluster: str, dagman: JobStatus, nodes: Sequence[JobStatus], view: QueueView) -> QueueRow | None:
    """Return the row of an outside DAG. Its jobs are its DAGMan and its nodes, and it counts the nodes."""
    found = nodes if matching_jobs(view.query, cluster, [dagman]) else matching_jobs(view.query, cluster, nodes)
    if not found:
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
    by_name = grouped_by((job for job in parent.jobs if not (is_dag and job is parent.job)), attrgetter("name"))
    for name, jobs in by_name.items():
        yield (row := _job_row(parent.cluster, jobs, run.jobs[name] if run else jobs, view, 1))
        if row.open:
            yield from _inside(row, run, view)
