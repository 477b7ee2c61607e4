"""Cancel, hold, release and change jobs."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LIVE, QUEUED, Action, Job, State
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import JobSpec
from hpctui.runfolder.writing import note_cancelled
from hpctui.state.diagnosis import why
from hpctui.tracking.dispatch import remove_strays
from hpctui.tracking.poll import poll
from hpctui.tracking.session import Connection

APPLIES = {"cancel": LIVE | {State.UNKNOWN}, "hold": {State.PENDING}, "release": {State.HELD}}
_DONE = {"cancel": "cancelled", "hold": "held", "release": "released"}
_CHECKS = (0, 0.3, 0.7, 1, 2)
"""Seconds between the polls that check an action."""


class Outcome(Struct, frozen=True):
    job: Job
    ok: bool
    text: str


def objection(snapshot: Snapshot, action: Action, job: Job) -> Outcome | None:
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


def current(snapshot: Snapshot, jobs: Sequence[Job]) -> list[Job]:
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


def _identity(job: Job) -> tuple[str, ...]:
    return (job.run, job.token) if job.run else (job.id, job.user, job.name, job.workdir)


async def control(connection: Connection, action: Action, jobs: Sequence[Job]) -> list[Outcome]:
    """Acts on the tasks as they were listed to the user, and checks the result."""
    if reason := connection.scheduler.cannot.get(action):
        raise Refused(reason)
    runs = {job.run for job in jobs}
    outcomes = [found for job in merged(jobs) if (found := objection(connection.snapshot, action, job))]
    listed = [job for job in jobs if not objection(connection.snapshot, action, job)]
    now = current(await poll(connection, runs), listed) if listed else []
    outcomes += (found for job in now if (found := objection(connection.snapshot, action, job)))
    acting = [job for job in now if not objection(connection.snapshot, action, job)]
    outcomes += await _act(connection, action, acting) if acting else []
    if action == "cancel":
        for run in runs & connection.snapshot.runs.keys():
            await remove_strays(connection, connection.snapshot.runs[run])
    return outcomes


async def _act(connection: Connection, action: Action, jobs: Sequence[Job]) -> list[Outcome]:
    if action == "cancel":
        await _note_cancelled(connection, jobs)
    told: set[tuple[str, ...]] = set()
    objections: dict[tuple[str, ...], str] = {}
    for pause in _CHECKS:
        # Children go first, so that none starts because its parent has ended. One that was on its way into the
        # queue is told in a later round.
        listed = [job for job in reversed(jobs) if _reachable(job) and job.state in APPLIES[action]]
        queued = [*_carriers(connection, action, jobs), *listed]
        if queued := [job for job in queued if (*_identity(job), job.id) not in told]:
            said = await connection.drive(connection.scheduler.control(action, list(map(connection.native, queued))))
            told.update((*_identity(job), job.id) for job in queued)
            objections |= {_identity(job): text for job, text in zip(queued, said, strict=True) if text}
        await asyncio.sleep(pause)
        jobs = current(await poll(connection, {job.run for job in jobs}), jobs)
        if objections or not any(job.state in APPLIES[action] for job in jobs):
            break
    connection.nudged.set()
    return [_outcome(action, job, objections.get(_identity(job), "")) for job in merged(jobs)]


def _reachable(job: Job) -> bool:
    """The id of a job that is long gone may be another's by now; one in a state that we don't know is still there."""
    return bool(job.id) and (job.state in QUEUED or (bool(job.native_state) and not job.last_seen))


def _outcome(action: Action, job: Job, objected: str) -> Outcome:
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


def merged(jobs: Sequence[Job]) -> list[Job]:
    """One entry for all tasks of an array that are in the same state, for the same reason."""
    groups: dict[tuple[str, ...], list[Job]] = defaultdict(list)
    for job in jobs:
        groups[(*_identity(job), job.state, why(job))].append(job)
    return [first.only(IndexSet.union(job.indices for job in (first, *rest))) for first, *rest in groups.values()]


async def _note_cancelled(connection: Connection, jobs: Sequence[Job]) -> None:
    for run_id in {job.run for job in jobs if job.run}:
        own = [job for job in jobs if job.run == run_id]
        reply = await connection.drive(note_cancelled(connection.snapshot.runs[run_id].run, merged(own)))
        if reply.code and not any(job.id for job in own):  # else the scheduler can still stop them
            raise Refused(f"{run_id} cannot be cancelled, because its folder cannot be written: {reply.complaint}")


def _carriers(connection: Connection, action: Action, acting: Sequence[Job]) -> list[Job]:
    """A carrier is acted on together with all that it carries."""
    carriers = []
    for view in connection.snapshot.runs.values():
        for carrier in view.carriers:
            tokens = {(view.run.id, each.token) for each in view.run.attempts.values() if each.claim == carrier.token}
            affected = sum(job.size for job in view.rows if _identity(job) in tokens and job.state in APPLIES[action])
            if 0 < affected == sum(job.size for job in acting if _identity(job) in tokens):
                carriers.append(carrier)
    return carriers


async def alter(connection: Connection, jobs: Sequence[Job], changes: JobSpec) -> list[Outcome]:
    """Changes the time, memory or queue of jobs that have not started."""
    if reason := connection.scheduler.cannot.get("alter"):
        raise Refused(reason)
    outcomes = []
    for job in current(await poll(connection), jobs):
        try:
            if not connection.snapshot.owns(job) or job.state not in (State.PENDING, State.HELD) or not job.id:
                raise Refused("only your own pending jobs can be changed")
            await connection.drive(connection.scheduler.alter(connection.native(job), changes))
            outcomes.append(Outcome(job, True, "changed"))
        except Refused as error:
            outcomes.append(Outcome(job, False, str(error)))
    connection.nudged.set()
    return outcomes
