"""Finds the attempts that a scheduler has dropped, or holds for ever, although they are still wanted.

PBS does both to a job whose parent leaves the queue at the wrong moment, or without having run.
"""

from collections.abc import Collection, Iterable

from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, Cause, JobStatus, State
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.records import Records
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.state.dependency_state import unrunnable_tasks

DROPPED_AT_ONCE = 120
"""Seconds after its submission in which a job that was never seen in the queue has been dropped, and not deleted."""


def stranded_attempts(status: RunStatus, records: Records, now: float) -> set[str]:
    """Return the tokens of the unstarted attempts that the scheduler will never start, with those behind them."""
    run, found = status.run, set()
    for job in status.rows:
        if not (job.token in records.unstarted and job.id and _is_lost(job, now)):
            continue
        unrunnable = unrunnable_tasks(run.workflow.jobs[job.name], run.pairings[job.name], status.jobs)
        if _lost_a_parent(status, job) and (not unrunnable or job.indices - unrunnable.tasks):
            found.add(job.token)
    return found | attempts_behind(status, records, found) if found else found


def _is_lost(job: JobStatus, now: float) -> bool:
    if job.last_seen:
        return not job.native_state and now - (job.submitted or 0) < DROPPED_AT_ONCE
    return job.state is State.BLOCKED or (job.state is State.HELD and job.cause is Cause.NEVER)


def _lost_a_parent(status: RunStatus, job: JobStatus) -> bool:
    """Whether a parent has ended for which the job was told to wait. One that had ended before its plan was not."""
    attempt = status.run.attempts[job.token]
    created = status.run.plan(attempt).created
    for _, parent in native_dependencies(status.run, attempt):
        rows = [row for row in status.jobs[parent.job] if row.token == parent.token]
        was_live = parent.number == attempt.number or job.native_state or any((r.ended or 0) > created for r in rows)
        if was_live and all(row.state in ENDED for row in rows):
            return True
    return False


def deleted_whole(status: RunStatus, records: Records, jobs: Iterable[JobStatus]) -> set[str]:
    """Return the tokens of the unstarted attempts of which nothing is left in the queue once these jobs are deleted."""
    going: dict[str, IndexSet] = {}
    for job in jobs:
        if job.run == status.run.id and job.token in records.unstarted:
            going[job.token] = going.get(job.token, IndexSet()) | job.indices
    staying = (job for job in status.rows if job.state in QUEUED and job.indices - going.get(job.token, job.indices))
    return going.keys() - {job.token for job in staying}


def attempts_behind(status: RunStatus, records: Records, tokens: Collection[str]) -> set[str]:
    """Return the tokens of the submitted attempts that wait for these, however indirectly, and are still wanted."""
    run, behind = status.run, set(tokens)
    for attempt in (attempt for pieces in run.latest.values() for attempt, _ in pieces):
        if attempt.token in records.unstarted and any(p.token in behind for _, p in native_dependencies(run, attempt)):
            behind.add(attempt.token)
    sent = (job for job in status.rows if job.id and job.state not in (State.CANCELLED, State.UNKNOWN))
    wanted = {job.token for job in sent if job.indices - records.cancelled.get(job.token, IndexSet())}
    return (behind & wanted) - set(tokens)


def has_exiting_parent(status: RunStatus, records: Records) -> bool:
    """Whether a queued job waits for one whose script has ended, but which is still in the queue."""
    waiting = {job.name for job in status.rows if job.state in (State.PENDING, State.HELD)}
    parents = {parent for name in waiting for _, parent in status.run.workflow.jobs[name].parents}

    def has_ended(job: JobStatus) -> bool:
        own = records.tasks.get(job.token, {})
        return all(index in own and own[index].ended for index in job.indices)

    queued = ([job for job in status.jobs[name] if job.state in QUEUED] for name in parents)
    return any(rows and all(map(has_ended, rows)) for rows in queued)
