"""Changing the time, memory or queue of jobs that have not started."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus, State
from hpctui.model.results import Outcome
from hpctui.model.selection import same_attempts
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.operations.control import note_for_reruns, require_whole_allocations
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


def can_alter(snapshot: Snapshot, job: JobStatus) -> bool:
    """Whether the job is the user's own, and has not started."""
    return snapshot.owns(job) and job.state in (State.PENDING, State.HELD)


async def alter(session: ClusterSession, jobs: Sequence[JobStatus], changes: JobSpec) -> list[Outcome]:
    """Change the time, memory or queue of jobs that have not started, and return the outcome for each."""
    if reason := session.scheduler.unsupported_operations.get("alter"):
        raise Refused(reason)
    outcomes = []
    require_whole_allocations(session, jobs := same_attempts(await poll(session), jobs))
    for job in jobs:
        try:
            if not can_alter(session.snapshot, job) or not job.id:
                raise Refused("only your own pending jobs can be changed")
            await session.drive(
                session.scheduler.alter(session.with_slots(job), _for_allocation(session, job, changes))
            )
            outcomes.append(Outcome(job, True, "changed"))
        except Refused as error:
            outcomes.append(Outcome(job, False, str(error)))
    session.poll_requested.set()
    return await note_for_reruns(session, outcomes, changes)


def _for_allocation(session: ClusterSession, job: JobStatus, changes: JobSpec) -> JobSpec:
    """Return the changes for the scheduler. A packed task's own time limit is in its script, which cannot change."""
    run = session.run_of(job)
    if not run:
        return changes
    changes = replace(changes, nodes=run.spec_of(job.token).nodes)
    if not (attempt := run.attempts[job.token]).pack_size:
        return replace(changes, time=changes.time and Duration(changes.time + run.plan(attempt).time_margin(attempt)))
    if changes.time:
        raise Refused("the time of a packed task cannot be changed; cancel it, and rerun it with --time")
    return replace(changes, memory=changes.memory and Memory(changes.memory * run.plan(attempt).lanes(attempt)))
