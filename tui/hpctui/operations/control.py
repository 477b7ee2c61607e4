"""Cancel, hold, release and change jobs."""

import asyncio
from collections.abc import Sequence

from hpctui.model.errors import Refused
from hpctui.model.job import ENDED, LIVE, QUEUED, ControlAction, JobStatus, State
from hpctui.model.results import Outcome
from hpctui.model.selection import same_attempts
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import JobSpec
from hpctui.runfolder.writing import note_cancelled
from hpctui.state.grouping import merge_alike
from hpctui.tracking.dispatch import remove_obsolete_jobs
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

APPLIES = {"cancel": LIVE | {State.UNKNOWN}, "hold": {State.PENDING}, "release": {State.HELD}}
_DONE = {"cancel": "cancelled", "hold": "held", "release": "released"}
_CHECKS = (0, 0.3, 0.7, 1, 2)
"""Seconds between the polls that check an action."""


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


async def control(session: ClusterSession, action: ControlAction, jobs: Sequence[JobStatus]) -> list[Outcome]:
    """Acts on the tasks as they were listed to the user, and checks the result."""
    if reason := session.scheduler.unsupported_operations.get(action):
        raise Refused(reason)
    runs = {job.run for job in jobs}
    outcomes = [found for job in merge_alike(jobs) if (found := why_not_applicable(session.snapshot, action, job))]
    listed = [job for job in jobs if not why_not_applicable(session.snapshot, action, job)]
    now = same_attempts(await poll(session, runs), listed) if listed else []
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
        if queued := [job for job in queued if (*job.attempt_key, job.id) not in told]:
            said = await session.drive(session.scheduler.control(action, list(map(session.native, queued))))
            told.update((*job.attempt_key, job.id) for job in queued)
            objections |= {job.attempt_key: text for job, text in zip(queued, said, strict=True) if text}
        await asyncio.sleep(pause)
        jobs = same_attempts(await poll(session, {job.run for job in jobs}), jobs)
        if objections or not any(job.state in APPLIES[action] for job in jobs):
            break
    session.nudged.set()
    return [_outcome(action, job, objections.get(job.attempt_key, "")) for job in merge_alike(jobs)]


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


async def _note_cancelled(session: ClusterSession, jobs: Sequence[JobStatus]) -> None:
    for run_id in {job.run for job in jobs if job.run}:
        own = [job for job in jobs if job.run == run_id]
        reply = await session.drive(note_cancelled(session.snapshot.runs[run_id].run, merge_alike(own)))
        if reply.code and not any(job.id for job in own):  # else the scheduler can still stop them
            raise Refused(f"{run_id} cannot be cancelled, because its folder cannot be written: {reply.error_message}")


def _carriers(session: ClusterSession, action: ControlAction, acting: Sequence[JobStatus]) -> list[JobStatus]:
    """A carrier is acted on together with all that it carries."""
    carriers = []
    for view in session.snapshot.runs.values():
        for carrier in view.carriers:
            tokens = {
                (view.run.id, each.job, each.token)
                for each in view.run.attempts.values()
                if each.claim == carrier.token
            }
            affected = sum(job.size for job in view.rows if job.attempt_key in tokens and job.state in APPLIES[action])
            if 0 < affected == sum(job.size for job in acting if job.attempt_key in tokens):
                carriers.append(carrier)
    return carriers


def can_alter(snapshot: Snapshot, job: JobStatus) -> bool:
    """Whether the job is the user's own, and has not started."""
    return snapshot.owns(job) and job.state in (State.PENDING, State.HELD)


async def alter(session: ClusterSession, jobs: Sequence[JobStatus], changes: JobSpec) -> list[Outcome]:
    """Changes the time, memory or queue of jobs that have not started."""
    if reason := session.scheduler.unsupported_operations.get("alter"):
        raise Refused(reason)
    outcomes = []
    for job in same_attempts(await poll(session), jobs):
        try:
            if not can_alter(session.snapshot, job) or not job.id:
                raise Refused("only your own pending jobs can be changed")
            await session.drive(session.scheduler.alter(session.native(job), changes))
            outcomes.append(Outcome(job, True, "changed"))
        except Refused as error:
            outcomes.append(Outcome(job, False, str(error)))
    session.nudged.set()
    return outcomes
