"""Things worth telling the user: a job has failed, or a run has ended."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from hpctui.model.indices import IndexSet
from hpctui.model.job import GOOD, JobStatus, State, counts_line, tally
from hpctui.model.snapshot import Snapshot
from hpctui.state.diagnosis import reason_for


class Event(Struct, frozen=True):
    kind: Literal["job_failed", "run_ended"]
    cluster: str
    message: str
    jobs: Sequence[JobStatus]

    @property
    def bad(self) -> bool:
        return any(job.state not in GOOD for job in self.jobs)


def events_between(before: Snapshot, after: Snapshot) -> list[Event]:
    """Only what happened between two polls: not what had failed before we looked, or came with the history."""
    if before.taken is None:
        return []
    found: list[Event] = []
    for run, view in after.runs.items():
        if (old := before.runs.get(run)) and old is not view:
            found += _failures(after, old.rows, view.rows)
            if old.live and not view.live:
                found.append(
                    Event("run_ended", after.cluster, f"{run} ended: {counts_line(tally(view.rows))}", view.rows)
                )
    if after.taken != before.taken and after.outside != before.outside:
        recent = [job for job in after.outside if _failed(job) and (job.ended or before.taken) >= before.taken - 60]
        found += _failures(after, before.outside, recent) if recent else ()
    return found


def _failed(job: JobStatus) -> bool:
    return job.state is State.FAILED or (job.state is State.HELD and job.faulty)


def _failures(snapshot: Snapshot, before: Sequence[JobStatus], after: Sequence[JobStatus]) -> Iterator[Event]:
    known = {(job.attempt_key, job.tasks) for job in before if _failed(job)}
    groups: dict[tuple[str, str], list[JobStatus]] = {}
    for job in after:
        if _failed(job) and snapshot.owns(job) and (job.attempt_key, job.tasks) not in known:
            name = f"{job.run}/{job.name}" if job.run else f"{job.id} ({job.name})"
            groups.setdefault((name, reason_for(job)), []).append(job)
    for (name, cause), jobs in groups.items():
        tasks = "" if jobs[0].tasks is None else f"[{IndexSet.union(job.indices for job in jobs)}]"
        yield Event("job_failed", snapshot.cluster, f"{name}{tasks} {jobs[0].state}: {cause}", jobs)
