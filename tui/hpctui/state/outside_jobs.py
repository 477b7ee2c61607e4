"""Decides the states of outside jobs, from the queue, the history and the last snapshot."""

from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.state.attempt_state import MISSING_REASON, Clock, allow_for_requeue, mark_missing
from hpctui.state.identity import MAX_CLOCK_SLACK

MAX_ENDED = 20_000
"""The most outside jobs to keep after they have left the queue."""


def is_empty_array_record(job: JobStatus) -> bool:
    """Whether the row may be the leftover record of an array.

    An array whose pending tasks were cancelled by their indices may remain as a cancelled job with no tasks.
    """
    return job.state is State.CANCELLED and job.tasks is None and job.started is None


def without_empty_array_records(jobs: list[JobStatus], others: Iterable[JobStatus]) -> list[JobStatus]:
    """Return `jobs` without leftover array records. A row in `jobs` or `others` must show that the id is an array's."""
    if not (ids := {job.id for job in jobs if is_empty_array_record(job)}):
        return jobs
    arrays = {(job.id, job.submitted) for job in chain(jobs, others) if job.id in ids and job.tasks}
    return [job for job in jobs if not (is_empty_array_record(job) and (job.id, job.submitted) in arrays)]


def vanished_tasks(last: Sequence[JobStatus], queue: Sequence[JobStatus]) -> list[JobStatus]:
    """Return the rows of `last`, cut down to the tasks that the queue no longer lists."""
    same = set(map(id, queue))
    changed = [job for job in last if id(job) not in same]
    ids = {job.id for job in changed}
    listed = grouped_by((job for job in queue if job.id in ids), lambda job: job.id) if ids else {}
    covered = {job_id: IndexSet.union(job.indices for job in jobs) for job_id, jobs in listed.items()}
    return [job.only(tasks) for job in changed if (tasks := job.indices - covered.get(job.id, IndexSet()))]


def awaiting_record(job: JobStatus, now: float) -> JobStatus:
    """Return the row of a job that had left the queue before it was first seen, and that the history lacks so far."""
    return replace(job, state=State.UNKNOWN, native_state="", reason=MISSING_REASON, last_seen=int(now))


def _is_same_job(record: JobStatus, seen: JobStatus) -> bool:
    """Whether a row of the history is the job that was seen in the queue with that id.

    Ids are reused. A requeue gives a job a later time of submission, but the same name and folder.
    """
    if not record.submitted or not seen.submitted or abs(record.submitted - seen.submitted) <= 1:
        return True
    alike = record.name == seen.name and record.workdir in ("", seen.workdir)
    return alike and record.submitted >= seen.submitted - MAX_CLOCK_SLACK


_ONLY_IN_QUEUE = ("script", "stdout", "stderr", "title")
"""What a scheduler's history may lack."""


def reconcile_outside(
    queue: Sequence[JobStatus], gone: Sequence[JobStatus], history: Sequence[JobStatus], clock: Clock
) -> list[JobStatus]:
    """Return the rows of the jobs that belong to no run, after a poll.

    Jobs that left the queue (`gone`) stay, with their outcome if the history has it.
    """
    past = grouped_by(history, lambda job: job.id)
    rows = []
    for job in gone:
        if job.state in ENDED:
            rows.append(job)
            continue
        left = job.indices
        for record in sorted(past[job.id], key=lambda record: (record.size, record.submitted != job.submitted)):
            if _is_same_job(record, job) and (tasks := record.indices & left):
                kept = {key: getattr(record, key) or getattr(job, key) for key in _ONLY_IN_QUEUE}
                rows.append(allow_for_requeue(replace(record.only(tasks), **kept), clock.now))
                left -= tasks
        if left:
            rows.append(mark_missing(job.only(left), clock))
    return [*(allow_for_requeue(job, clock.now) if job.cause else job for job in queue), *rows[:MAX_ENDED]]
