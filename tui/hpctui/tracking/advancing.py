"""Advancing runs: replaces lost submissions, plans retries, and cancels jobs that can never run."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

from hpctui.model.job import LIVE, QUEUED, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.runfolder.alterations import note_alterations, read_alterations
from hpctui.runfolder.notes import revoke
from hpctui.runfolder.writing import PlanConflict
from hpctui.state.stranded import attempts_behind, deleted_whole, has_exiting_parent, stranded_attempts
from hpctui.tracking.destination import destination
from hpctui.tracking.dispatch import needs_new_plan, restore_lost_records, send_waiting, write_plan
from hpctui.tracking.poll import poll
from hpctui.tracking.replanning import plan_for_waiting
from hpctui.tracking.session import ClusterSession

SUBMIT_TIMEOUT = 45
"""Seconds after which a submission that has not shown up is revoked and sent again."""
OWN_PLAN_SECONDS = 10
"""Seconds for which a new plan is left to the process that made it."""
EXIT_TIMEOUT = 30
"""Seconds for which a submission waits for a parent whose script has ended to leave the queue."""


async def advance_run(session: ClusterSession, status: RunStatus) -> bool:
    """Take the next step for a freshly polled run, and return whether there was one."""
    run, records, now = status.run, session.records.get(status.run.id), session.now()
    if not records:
        return False
    await remove_obsolete_jobs(session, status)
    await restore_lost_records(session, status)
    unconfirmed = (job for job in status.rows if job.state is State.UNCONFIRMED and job.token in records.unstarted)
    lost = {job.token for job in unconfirmed if now - (job.submitted or now) > SUBMIT_TIMEOUT}
    if lost:
        await session.drive(revoke(run, lost))
    elif stranded := _stranded(session, status):
        await take_back(session, status, stranded)
    elif due := [job for job in status.rows if job.retry_due]:
        await _plan_anew(session, status, due)
    elif any(needs_new_plan(run, records, job.token) for job in status.rows if job.state is State.WAITING):
        await _replan_waiting(session, status)
    elif now - run.plans[-1].created < OWN_PLAN_SECONDS:
        return False
    else:
        return await send_waiting(session, run.id)
    await poll(session, [run.id], ask_queue=False)
    await send_waiting(session, run.id)
    return session.records[run.id].revoked != records.revoked or session.snapshot.runs[run.id].run != run


def _stranded(session: ClusterSession, status: RunStatus) -> set[str]:
    if not session.scheduler.cancel_leaves_children_held:
        return set()
    return stranded_attempts(status, session.records[status.run.id], session.now())


async def take_back(session: ClusterSession, status: RunStatus, tokens: Collection[str]) -> None:
    """Revoke attempts that the scheduler has accepted, so that they are sent anew. One that is held goes in held."""
    rows = [job for job in status.rows if job.token in tokens and job.native_state and not job.cause]
    for state in (State.HELD, State.PENDING):
        hold = state is State.HELD
        if other := [job for job in rows if job.state is state and bool(status.run.spec_of(job.token).hold) != hold]:
            (await session.drive(note_alterations(status.run, other, JobSpec(hold=hold)))).checked()
    await session.drive(revoke(status.run, tokens, even_accepted=True))


async def resend_stranded(session: ClusterSession, run_id: str) -> None:
    """Send anew the jobs that have just lost their parents, on a scheduler that would never start them.

    A parent that is leaving the queue is waited for, as only then does it show what becomes of its children.
    """
    jobs = session.snapshot.runs[run_id].run.workflow.jobs.values()
    if not (session.scheduler.cancel_leaves_children_held and any(any(job.parents) for job in jobs)):
        return
    deadline = session.now() + EXIT_TIMEOUT
    while True:
        status, records = (await poll(session, [run_id])).runs[run_id], session.records[run_id]
        if _stranded(session, status) or any(job.token in records.revoked for job in status.rows if job.state in LIVE):
            if not await advance_run(session, status):
                return
        elif has_exiting_parent(status, records) and session.now() < deadline:
            await asyncio.sleep(1)
        else:
            return


async def remove_obsolete_jobs(session: ClusterSession, status: RunStatus) -> None:
    """Cancel the run's queued jobs that are no longer wanted, and release carriers that are held needlessly."""
    spared = (
        _needed_ancestors(status) if status.obsolete_jobs and session.scheduler.cancel_leaves_children_held else set()
    )
    # Cancelling an awaited job would leave its children held. It starts in its turn instead, and ends at its gate.
    obsolete_jobs = [
        job
        for job in status.obsolete_jobs
        if job.name not in spared or job.state is State.HELD or job.cause or not job.token
    ]
    await take_back_children(session, status, obsolete_jobs)
    if obsolete_jobs:
        await session.drive(session.scheduler.control("cancel", [session.with_slots(job) for job in obsolete_jobs]))
    if status.needlessly_held_carriers:  # cancelling a carrier would also cancel its running tasks
        await session.drive(session.scheduler.control("release", status.needlessly_held_carriers))


async def take_back_children(session: ClusterSession, status: RunStatus, doomed: Sequence[JobStatus]) -> None:
    """Take back the jobs that the scheduler would never start once it has deleted these."""
    if doomed and session.scheduler.cancel_leaves_children_held:
        records = session.records[status.run.id]
        if children := attempts_behind(status, records, deleted_whole(status, records, doomed)):
            await take_back(session, status, children)


def _needed_ancestors(status: RunStatus) -> set[str]:
    """Return the names of the ancestors of the jobs that are queued and still wanted."""
    found: set[str] = set()
    for name, rows in reversed(status.jobs.items()):
        if name in found or any(job.state in QUEUED for job in rows):
            found.update(parent for _, parent in status.run.workflow.jobs[name].parents)
    return found


async def _replan_waiting(session: ClusterSession, status: RunStatus) -> None:
    """Write a new plan for the waiting tasks.

    Revoked attempts need new tokens, and so do the unsent ones, whose gates name the revoked tokens.
    """
    waiting = [job for job in status.rows if job.state is State.WAITING]
    # Another process may be sending the unsent ones right now; only what we revoke can be replaced.
    tokens = {job.token for job in waiting}
    await session.drive(revoke(status.run, tokens))
    fresh = (await poll(session, [status.run.id], ask_queue=False)).runs[status.run.id]
    if fresh.run == status.run and tokens <= session.records[status.run.id].revoked:
        await _plan_anew(session, status, waiting)


async def _plan_anew(session: ClusterSession, status: RunStatus, waiting: Sequence[JobStatus]) -> None:
    """Write a new plan for these waiting tasks, unless another process has just written one."""
    run, notes = status.run, await session.drive(read_alterations(status.run))
    to = await destination(session, arrays=any(job.tasks for job in status.rows))
    plan = plan_for_waiting(run, waiting, notes, to, session.now())
    with suppress(PlanConflict):
        await write_plan(session, PlannedRun(run.workdir, (*run.plans, plan)))
