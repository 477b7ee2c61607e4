"""Cancelling, holding and releasing jobs."""

import asyncio
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LIVE, QUEUED, ControlAction, JobStatus, State, task_count
from hpctui.model.results import Outcome
from hpctui.model.selection import same_attempts
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import JobSpec
from hpctui.runfolder.alterations import note_alterations
from hpctui.runfolder.notes import note_cancelled
from hpctui.state.grouping import merge_alike
from hpctui.tracking.advancing import remove_obsolete_jobs, resend_stranded, take_back_children
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

APPLICABLE_STATES = {"cancel": LIVE | {State.UNKNOWN}, "hold": {State.PENDING}, "release": {State.HELD}}
_PAST_TENSE = {"cancel": "cancelled", "hold": "held", "release": "released"}
_CHECK_DELAYS = (0, 0.3, 0.7, 1, 2)
"""Seconds between the polls that check an action."""


def why_not_applicable(snapshot: Snapshot, action: ControlAction, job: JobStatus) -> Outcome | None:
    """Return why the action has nothing to do for this job, or None if it applies.

    A job that is already in the wanted state counts as a success.
    """
    if not snapshot.owns(job):
        return Outcome(job, False, f"belongs to {job.user}")
    if job.state in APPLICABLE_STATES[action]:
        return None
    if job.state in ENDED:
        return Outcome(job, action == "cancel", f"already ended ({job.state})")
    if action == "hold":
        return Outcome(job, job.state is State.HELD, "already held" if job.state is State.HELD else f"is {job.state}")
    return Outcome(job, True, f"is {job.state}, not held")


async def control(session: ClusterSession, action: ControlAction, jobs: Sequence[JobStatus]) -> list[Outcome]:
    """Cancel, hold or release the tasks that were listed to the user, and return the checked outcome for each."""
    if reason := session.scheduler.unsupported_operations.get(action):
        raise Refused(reason)
    runs = {job.run for job in jobs}
    outcomes = [found for job in merge_alike(jobs) if (found := why_not_applicable(session.snapshot, action, job))]
    listed = [job for job in jobs if not why_not_applicable(session.snapshot, action, job)]
    current = same_attempts(await poll(session, runs), listed) if listed else []
    outcomes += (found for job in current if (found := why_not_applicable(session.snapshot, action, job)))
    acting = [job for job in current if not why_not_applicable(session.snapshot, action, job)]
    done = await _act_and_verify(session, action, acting) if acting else []
    if action == "release":
        done = await note_for_reruns(session, done, JobSpec(hold=False))
    if action == "cancel":
        for run in runs & session.snapshot.runs.keys():
            await remove_obsolete_jobs(session, session.snapshot.runs[run])
            await resend_stranded(session, run)
    return outcomes + done


async def _act_and_verify(session: ClusterSession, action: ControlAction, jobs: Sequence[JobStatus]) -> list[Outcome]:
    """Send the action to the scheduler, and poll until it has taken effect, is refused, or the checks run out."""
    if action == "cancel":
        _require_removable(session, jobs)
        await _note_cancelled(session, jobs)  # which is all that stops a packed task
        for run in {job.run for job in jobs if job.run} if session.scheduler.cancel_leaves_children_held else ():
            await take_back_children(session, (await poll(session, [run], ask_queue=False)).runs[run], jobs)
    else:
        require_whole_allocations(session, jobs)
    asked = jobs
    told: set[tuple[str, ...]] = set()
    objections: dict[tuple[str, ...], str] = {}
    for pause in _CHECK_DELAYS:
        # Children go first, so that none starts because its parent has ended. A job that was still on its way
        # into the queue gets the command in a later round.
        listed = [
            job for job in reversed(jobs) if _scheduler_has_job(session, job) and job.state in APPLICABLE_STATES[action]
        ]
        queued = [*_affected_carriers(session, action, jobs), *_in_whole_allocations(session, listed, asked)]
        if queued := [job for job in queued if (*job.attempt_key, job.id) not in told]:
            replies = await session.drive(session.scheduler.control(action, list(map(session.with_slots, queued))))
            told.update((*job.attempt_key, job.id) for job in queued)
            objections |= {job.attempt_key: text for job, text in zip(queued, replies, strict=True) if text}
        await asyncio.sleep(pause)
        jobs = same_attempts(await poll(session, {job.run for job in jobs}), jobs)
        if objections or not any(job.state in APPLICABLE_STATES[action] for job in jobs):
            break
    session.poll_requested.set()
    return [_outcome(action, job, objections.get(job.attempt_key, "")) for job in merge_alike(jobs)]


def _require_removable(session: ClusterSession, jobs: Sequence[JobStatus]) -> None:
    """Raise for a node that the user's own DAG has yet to submit, unless that DAG is cancelled too."""
    ending = {carrier.run for carrier in _affected_carriers(session, "cancel", jobs)}
    for job in jobs:
        status = session.snapshot.runs.get(job.run)
        if status and status.run.workflow.verbatim_for and status.carriers and not job.id and job.run not in ending:
            raise Refused(f"{session.label(job)} is not submitted yet, so only all of {job.run} can be cancelled")


def _in_whole_allocations(
    session: ClusterSession, jobs: Sequence[JobStatus], asked: Sequence[JobStatus]
) -> Iterator[JobStatus]:
    """Yield the jobs for the scheduler to act on: of packed ones only those whose packs hold no other live task."""
    whole: dict[tuple[str, ...], IndexSet] = {}
    for job in jobs:
        run = session.run_of(job)
        if not (run and run.attempts[job.token].pack_size):
            yield job
            continue
        if job.attempt_key not in whole:
            attempt, rows = run.attempts[job.token], session.snapshot.runs[job.run].jobs[job.name]
            live = IndexSet.union(each.indices for each in rows if each.token == job.token and each.state in LIVE)
            spared = live - IndexSet.union(each.indices for each in asked if each.attempt_key == job.attempt_key)
            whole[job.attempt_key] = attempt.in_whole_slots(attempt.indices - spared)
        if tasks := job.indices & whole[job.attempt_key]:
            yield job.only(tasks)


def require_whole_allocations(session: ClusterSession, jobs: Sequence[JobStatus]) -> None:
    """Raise if holding, releasing or changing these tasks would also reach others, which are in the same packs."""
    if task_count(_in_whole_allocations(session, jobs, jobs)) < task_count(jobs):
        raise Refused("packed tasks share an allocation, which is held, released and changed as a whole; name the job")


def _scheduler_has_job(session: ClusterSession, job: JobStatus) -> bool:
    """Whether the job's id still means this job in the scheduler.

    The id of a job that is long gone may be another's by now. A job in an unrecognised state is still there.
    """
    if job.last_seen and any(other.id == job.id and other.submitted != job.submitted for other in session.queue):
        return False
    return bool(job.id) and (job.state in QUEUED or (bool(job.native_state) and not job.last_seen))


def _outcome(action: ControlAction, job: JobStatus, objection: str) -> Outcome:
    """Return the action's outcome for a job, from its state afterwards and the scheduler's objection, if any."""
    if action == "cancel" and job.state in (State.DONE, State.FAILED):
        return Outcome(job, True, f"ended first ({job.state})")
    if action == "hold" and job.state not in (State.HELD, State.PENDING):
        return Outcome(job, False, f"is {job.state} already")
    if job.state not in APPLICABLE_STATES[action]:
        return Outcome(job, True, _PAST_TENSE[action])
    if action == "cancel" and job.state in QUEUED and not objection:
        return Outcome(job, True, "is being cancelled")
    return Outcome(
        job, False, objection or (f"is still {job.state}" if job.id else "is not in the scheduler's queue yet")
    )


async def _note_cancelled(session: ClusterSession, jobs: Sequence[JobStatus]) -> None:
    """Write a cancel note for these tasks into their runs' folders."""
    for run_id in {job.run for job in jobs if job.run}:
        own = [job for job in jobs if job.run == run_id]
        reply = await session.drive(note_cancelled(session.snapshot.runs[run_id].run, merge_alike(own)))
        if reply.code and not any(job.id for job in own):  # with ids, the scheduler can still stop them
            raise Refused(f"{run_id} cannot be cancelled, because its folder cannot be written: {reply.error_message}")


def _affected_carriers(session: ClusterSession, action: ControlAction, acting: Sequence[JobStatus]) -> list[JobStatus]:
    """Return the carriers to act on too: those for which the action takes in every carried task that it applies to."""
    carriers = []
    for status in session.snapshot.runs.values():
        for carrier in status.carriers:
            tokens = {
                (status.run.id, each.job, each.token)
                for each in status.run.attempts.values()
                if each.claim == carrier.token
            }
            affected = sum(
                job.size for job in status.rows if job.attempt_key in tokens and job.state in APPLICABLE_STATES[action]
            )
            if 0 < affected == task_count(job for job in acting if job.attempt_key in tokens):
                carriers.append(carrier)
    return carriers


async def note_for_reruns(session: ClusterSession, outcomes: Sequence[Outcome], changes: JobSpec) -> list[Outcome]:
    """Note in their runs' folders which tasks were changed, and return the outcomes, which say if that failed."""
    jobs, lost = [each.job for each in outcomes if each.ok and each.job.run], {}
    for run_id in {job.run for job in jobs}:
        own = merge_alike(job for job in jobs if job.run == run_id)
        if (reply := await session.drive(note_alterations(session.snapshot.runs[run_id].run, own, changes))).code:
            lost[run_id] = f", but a rerun will not know of it: {reply.error_message}"
    return [replace(each, text=each.text + lost.get(each.job.run, "") * each.ok) for each in outcomes]
