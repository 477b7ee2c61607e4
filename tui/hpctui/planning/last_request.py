"""A job's request as it last was, which a rerun repeats."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from hpctui.model.job import JobStatus
from hpctui.model.run import PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration
from hpctui.runfolder.alterations import Alteration
from hpctui.schedulers.base import Scheduler


def last_request(
    run: PlannedRun, rows: Sequence[JobStatus], notes: Sequence[Alteration], scheduler: Scheduler
) -> JobSpec:
    """Return the spec of the job that these rows are of, with what was altered or released since its submission.

    Where its tasks differ, it gets the most time and memory, and keeps its queue and its hold.
    """
    spec = run.workflow.jobs[rows[0].name]

    def values(key: str) -> set[Any]:
        found = (value for row in rows for value in _last_values(key, row, _seen_changes(run, row, scheduler), notes))
        return {getattr(spec, key) if value is None else value for value in found}

    largest = {key: None if None in (found := values(key)) else max(found) for key in ("time", "memory")}
    shared = {key: found.pop() for key in ("queue", "hold") if len(found := values(key)) == 1}
    changed = {key: value for key, value in (largest | shared).items() if value != getattr(spec, key)}
    return replace(scheduler.without_rivals(spec, changed.keys()), **changed)


def _last_values(key: str, row: JobStatus, seen: JobSpec, notes: Sequence[Alteration]) -> Iterator[Any]:
    """Yield the values that the row's tasks were last given for a key, and None for those that kept theirs."""
    left = row.indices
    for note in reversed(notes) if getattr(seen, key) is None else ():
        if note.token == row.token and getattr(note.changes, key) is not None and left & note.tasks:
            left -= note.tasks
            yield getattr(note.changes, key)
    if left:
        yield getattr(seen, key)


def _seen_changes(run: PlannedRun, row: JobStatus, scheduler: Scheduler) -> JobSpec:
    """Return the changes that the scheduler's record shows, as after `scontrol update`.

    A value that the job did not ask for is the site's choice, and stays so. Schedulers round a time up to a minute.
    """
    attempt = run.attempts[row.token]
    asked = run.plan(attempt).task_spec(attempt)
    moved = (
        asked.queue
        and row.queue
        and not scheduler.routes_jobs
        and not set(row.queue.split(",")) <= set(asked.queue.replace(",", " ").split())
    )
    retimed = row.time_limit if asked.time and row.time_limit and not 0 <= row.time_limit - asked.time < 60 else None
    return JobSpec(
        queue=row.queue if moved and row.queue != asked.queue else None,
        time=Duration(retimed) if retimed else None,
        hold=False if asked.hold and row.started else None,
    )
