"""Joining and splitting the rows of arrays, for lists and messages."""

from collections.abc import Iterable, Iterator, Sequence

from hpctui.model.batches import grouped_by
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus
from hpctui.state.diagnosis import reason_for


def alike_groups(jobs: Iterable[JobStatus]) -> list[list[JobStatus]]:
    """Group the rows of an array's tasks that are in the same state, for the same reason."""
    return list(grouped_by(jobs, lambda job: (job.attempt_key, job.state, reason_for(job))).values())


def merged(group: Sequence[JobStatus]) -> JobStatus:
    """Return the group's first row, with the tasks of all its rows."""
    return group[0].only(IndexSet.union(job.indices for job in group))


def merge_alike(jobs: Iterable[JobStatus]) -> list[JobStatus]:
    """Return one row for each of the `alike_groups`."""
    return list(map(merged, alike_groups(jobs)))


def split_into_tasks(jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
    """Yield a row for each task, with those of an array in the order of their indices."""
    for rows in grouped_by(jobs, lambda job: job.key).values():
        yield from sorted((task for row in rows for task in row.each_task()), key=lambda task: task.indices.first)
