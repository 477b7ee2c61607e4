"""Things worth telling the user: a job has failed, or a run has ended."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from hpctui.model.batches import grouped_by
from hpctui.model.job import GOOD, JobStatus, State, counts_line, tally
from hpctui.model.snapshot import Snapshot
from hpctui.state.diagnosis import reason_for
from hpctui.state.grouping import merged


class Event(Struct, frozen=True):
    """A job's failure or a run's end, with its message and the jobs concerned."""

    kind: Literal["job_failed", "run_ended"]
    cluster: str
    message: str
    jobs: Sequence[JobStatus]

    @property
    def bad(self) -> bool:
        """Whether any of the event's jobs did not end well."""
        return any(job.state not in GOOD for job in self.jobs)


def events_between(before: Snapshot, after: Snapshot) -> list[Event]:
    """Return the events that happened between two polls.

    Failures from before the first poll, and those that were loaded with the history, are left out.
    """
    if before.taken is None:
        return []
    found: list[Event] = []
    for run, status in after.runs.items():
        if (old := before.runs.get(run)) and old is not status:
            found += _failure_events(after, old.rows, status.rows)
            if old.live and not status.live:
                found.append(
                    Event("run_ended", after.cluster, f"{run} ended: {counts_line(tally(status.rows))}", status.rows)
                )
    if after.taken != before.taken and after.outside != before.outside:
        recent = [job for job in after.outside if _failed(job) and (job.ended or before.taken) >= before.taken - 60]
        found += _failure_events(after, before.outside, recent) if recent else ()
    return found


def _failed(job: JobStatus) -> bool:
    return job.state is State.FAILED or (job.state is State.HELD and job.faulty)


def _failure_events(snapshot: Snapshot, before: Sequence[JobStatus], after: Sequence[JobStatus]) -> Iterator[Event]:
    """Return an event for the user's newly failed tasks, one for each job and cause."""
    known = {(job.attempt_key, job.tasks) for job in before if _failed(job)}
    new = (job for job in after if _failed(job) and snapshot.owns(job) and (job.attempt_key, job.tasks) not in known)
    groups = grouped_by(new, lambda job: (job.key, reason_for(job)))
    return (failure_event(snapshot, jobs) for jobs in groups.values())


def failure_event(snapshot: Snapshot, jobs: Sequence[JobStatus]) -> Event:
    """Return the event for tasks of one job that have failed for one cause."""
    row = merged(jobs)
    tasks = "" if row.tasks is None else f"[{row.tasks}]"
    name = f"{row.run}/{snapshot.task_name(row)}" if row.run else f"{row.id} ({row.name}){tasks}"
    return Event("job_failed", snapshot.cluster, f"{name} {row.state}: {reason_for(row)}", jobs)
