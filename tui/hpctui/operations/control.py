"""Cancel, hold, release and change jobs."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LIVE, QUEUED, ControlAction, JobStatus, State
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import JobSpec
from hpctui.runfolder.writing import note_cancelled
from hpctui.state.diagnosis import reason_for
from hpctui.tracking.dispatch import remove_obsolete_jobs
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

APPLIES = {"cancel": LIVE | {State.UNKNOWN}, "hold": {State.PENDING}, "release": {State.HELD}}
_DONE = {"cancel": "cancelled", "hold": "held", "release": "released"}
_CHECKS = (0, 0.3, 0.7, 1, 2)
"""Seconds between the polls that check an action."""


class Outcome(Struct, frozen=True):
    job: JobStatus
    ok: bool
    text: str


def why_not_applicable(snapshot: Snapshot, action: ControlAction, job: JobStatus) -> Outcome | None:
    """Why the action has nothing to do for this job. That it is already so is no failure."""
    if not snapshot.owns(job):
        return Outcome(job, False, f"belongs to {job.user}")
    if job.state in APPLIES[action]:
        return None
    if job.state in ENDED:
        return Outcome(job, action == "cancel", f"already ended ({job.state})")
    if action == "hold":
        return Outcome(job, job.state is State.HELD, "already held" if job.state is State.HELD else f"is {job.state}")
    return Outcome(job, True, f"is {job.state}, not held")


def current(snapshot: Snapshot, jobs: Sequence[JobStatus]) -> list[JobStatus]:
    """Exactly these tasks as they are now: neither a later attempt, nor another job that got the same id."""
    wanted: dict[tuple[str, ...], list[IndexSet]] = defaultdict(list)
    for job in jobs:
        wanted[_identity(job)].append(job.indices)
    tasks = {identity: IndexSet.union(sets) for identity, sets in wanted.items()}
    return [
        job.only(found)
        for job in snapshot.all_jobs()
        if (identity := _identity(job)) in tasks and (found := job.indices & tasks[identity])
    ]


def _identity(job: JobStatus) -> tuple[str, ...]:
    return (job.run, job.token) if job.run else (job.id, job.user, job.name, job.workdir)


async def control(session: ClusterSession, action: ControlAction, jobs: Sequence[JobStatus]) -> list[Outcome]:
    """Acts on the tasks as they were listed to the user, and checks the result."""
    if reason := session.scheduler.cannot.get(action):
        raise Refused(reason)
    runs = {job.run for job in jobs}
    outcomes = [found for job in merged(jobs) if (found := why_not_applicable(session.snapshot, action, job))]
    listed = [job for job in jobs if not why_not_applicable(session.snapshot, action, job)]
    now = current(await poll(session, runs), listed) if listed else []
    outcomes += (found for job in now if (found := why_not_applicable(session.snapshot, action, job)))
    acting = [job for job in now if not why_not_applicable(session.snapshot, action, job)]
    outcomes += await _act(session, action, acting) if acting else []
    if action == "cancel":
        for run in runs & session.snapshot.runs.keys():
            await remove_obsolete_jobs(session, session.snapshot.runs[run])
    return outcomes


async def _act(session: ClusterSession, action: ControlAction, jobs: Sequence[JobStatus]) -> list[Outcome]:
    if action == "cancel":
        await _note_cancelled(session, jobs)
    told: set[tuple[str, ...]] = set()
    objections: dict[tuple[str, ...], str] = {}
    for pause in _CHECKS:
        # Children go first, so that none starts because its parent has ended. One that was on its way into the
        # queue is told in a later round.
        listed = [job for job in reversed(jobs) if _reachable(job) and job.state in APPLIES[action]]
        queued = [*_carriers(session, action, jobs), *listed]
        if queued := [job for job in queued if (*_identity(job), job.id) not in told]:
            said = await session.drive(session.scheduler.control(action, list(map(session.native, queued))))
            told.update((*_identity(job), job.id) for job in queued)
            objections |= {_identity(job): text for job, text in zip(queued, said, strict=True) if text}
        await asyncio.sleep(pause)
        jobs = current(await poll(session, {job.run for job in jobs}), jobs)
        if objections or not any(job.state in APPLIES[action] for job in jobs):
            break
    session.nudged.set()
    return [_outcome(action, job, objections.get(_identity(job), "")) for job in merged(jobs)]


def _reachable(job: JobStatus) -> bool:
    """The id of a job that is long gone may be another's by now; one in a state that we don't know is still there."""
    return bool(job.id) and (job.state in QUEUED or (bool(job.native_state) and not job.last_seen))


def _outcome(action: ControlAction, job: JobStatus, objected: str) -> Outcome:
    if action == "cancel" and job.state in (State.DONE, State.FAILED):
        return Outcome(job, True, f"ended first ({job.state})")
    if action == "hold" and job.state not in (State.HELD, State.PENDING):
        return Outcome(job, False, f"is {job.state} already")
    if job.state not in APPLIES[action]:
        return Outcome(job, True, _DONE[action])
    if action == "cancel" and job.state in QUEUED and not objected:
        return Outcome(job, True, "is being cancelled")
    return Outcome(
        job, False, objected or (f"is still {job.state}" if job.id else "is not in the scheduler's queue yet")
    )


def merged(jobs: Sequence[JobStatus]) -> list[JobStatus]:
    """One entry for all tasks of an array that are in the same state, for the same reason."""
    groups: dict[tuple[str, ...], list[JobStatus]] = defaultdict(list)
    for job in jobs:
        groups[(*_identity(job), job.state, reason_for(job))].append(job)
    return [first.only(IndexSet.union(job.indices for job in (first, *rest))) for first, *rest in groups.values()]


async def _note_cancelled(session: ClusterSession, jobs: Sequence[JobStatus]) -> None:
    for run_id in {job.run for job in jobs if job.run}:
        own = [job for job in jobs if job.run == run_id]
        reply = await session.drive(note_cancelled(session.snapshot.runs[run_id].run, merged(own)))
        if reply.code and not any(job.id for job in own):  # else the scheduler can still stop them
            raise Refused(f"{run_id} cannot be cancelled, because its folder cannot be written: {reply.complaint}")


def _carriers(session: ClusterSession, action: ControlAction, acting: Sequence[JobStatus]) -> list[JobStatus]:
    """A carrier is acted on together with all that it carries."""
    carriers = []
    for view in session.snapshot.runs.values():
        for carrier in view.carriers:
            tokens = {(view.run.id, each.token) for each in view.run.attempts.values() if each.claim == carrier.token}
            affected = sum(job.size for job in view.rows if _identity(job) in tokens and job.state in APPLIES[action])
            if 0 < affected == sum(job.size for job in acting if _identity(job) in tokens):
                carriers.append(carrier)
    return carriers


async def alter(session: ClusterSession, jobs: Sequence[JobStatus], changes: JobSpec) -> list[Outcome]:
    """Changes the time, memory or queue of jobs that have not started."""
    if reason := session.scheduler.cannot.get("alter"):
        raise Refused(reason)
    outcomes = []
    for job in current(await poll(session), jobs):
        try:
            if not session.snapshot.owns(job) or job.state not in (State.PENDING, State.HELD) or not job.id:
                raise Refused("only your own pending jobs can be changed")
            await session.drive(session.scheduler.alter(session.native(job), changes))
            outcomes.append(Outcome(job, True, "changed"))
        except Refused as error:
            outcomes.append(Outcome(job, False, str(error)))
    session.nudged.set()
    return outcomes
