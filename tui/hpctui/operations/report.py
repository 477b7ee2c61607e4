"""A table of a run's tasks, with their parameters, outcomes and metrics."""

import math
from collections.abc import Sequence
from contextlib import suppress

from hpctui.model.errors import BadInput
from hpctui.model.job import JobStatus
from hpctui.model.metrics import TaskMetrics
from hpctui.model.run import PlannedRun
from hpctui.model.spelling import spelling_advice
from hpctui.operations.usage import peak_memory
from hpctui.state.grouping import split_into_tasks
from hpctui.tracking.metrics import read_metrics
from hpctui.tracking.session import ClusterSession

Value = str | int | float | None
Row = dict[str, Value]
"""One task, by column. Every row of a report has the same keys."""
_OWN_COLUMNS = ("job", "label", "state", "seconds", "peak_memory_bytes")


async def task_report(session: ClusterSession, run_id: str, jobs: Sequence[JobStatus]) -> list[Row]:
    """Return a row for each of these tasks of a run."""
    status = session.snapshot.runs[run_id]
    run, tasks, metrics = status.run, list(split_into_tasks(jobs)), await read_metrics(session, status)
    started = [job for job in tasks if job.started]
    memory = dict(zip(map(id, started), await peak_memory(session, [(run, job) for job in started]), strict=True))
    specs = [run.workflow.jobs[name] for name in dict.fromkeys(job.name for job in tasks)]
    measured = dict.fromkeys(name for spec in specs for name in spec.metrics)
    parameters = dict.fromkeys(name for spec in specs for name in spec.parameter_names)
    headings = {
        "parameters": {
            name: f"parameters.{name}" if name in (*_OWN_COLUMNS, *measured) else name for name in parameters
        },
        "metrics": {name: f"metrics.{name}" if name in _OWN_COLUMNS else name for name in measured},
    }
    return [_row(run, task, session.now(), memory.get(id(task)), metrics, headings) for task in tasks]


def _row(
    run: PlannedRun,
    task: JobStatus,
    now: float,
    peak: int | None,
    metrics: TaskMetrics,
    headings: dict[str, dict[str, str]],
) -> Row:
    index = task.indices.first
    values, series = run.workflow.jobs[task.name].parameters(index), metrics.get((task.token, index), {})
    return {
        "job": task.name,
        "label": run.labels[task.name].by_index.get(index, None if task.tasks is None else str(index)),
        **{heading: values.get(name) for name, heading in headings["parameters"].items()},
        "state": task.state.value,
        "seconds": task.elapsed(now),
        "peak_memory_bytes": peak and peak << 20,
        **{heading: series[name].last if name in series else None for name, heading in headings["metrics"].items()},
    }


def sorted_rows(rows: list[Row], key: str) -> list[Row]:
    """Sort rows by a column, or with `-KEY` downwards. Numbers compare as such, and rows with no value come last."""
    name, descending = key.removeprefix("-"), key.startswith("-")
    name = {"time": "seconds", "memory": "peak_memory_bytes"}.get(name, name) if name not in rows[0] else name
    if name not in rows[0]:
        raise BadInput(f'there is no column "{name}"; {spelling_advice(name, rows[0])}')

    def order(row: Row) -> tuple[bool, float, str]:
        with suppress(ValueError):
            return False, float(str(row[name])), ""
        return True, 0, str(row[name])

    valued = [row[name] is not None and not math.isnan(order(row)[1]) for row in rows]
    first = sorted((row for row, has in zip(rows, valued, strict=True) if has), key=order, reverse=descending)
    return first + [row for row, has in zip(rows, valued, strict=True) if not has]
