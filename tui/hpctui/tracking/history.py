"""Loading jobs that have left the queue into the snapshot, on request."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.job import JobStatus
from hpctui.model.selection import newest_of_each_id
from hpctui.state.reconcile import CLOCK_SLACK, is_empty_array_record, vanished_tasks, without_empty_array_records
from hpctui.tracking.poll import load_stored_runs
from hpctui.tracking.session import ClusterSession


async def load_history(session: ClusterSession, days: int) -> None:
    """Add the runs and outside jobs that ended in the last `days` days to the snapshot."""
    await load_stored_runs(session, time.time() - days * 86400)
    await session.connect()
    await _add_ended(session, await session.drive(session.scheduler.recent(days), slow=True))


async def load_outside(session: ClusterSession, job_id: str) -> None:
    """Add an outside job's tasks that have left the queue to the snapshot."""
    listed = [job for job in session.snapshot.outside if job.id == job_id]
    if listed and listed[0].tasks is None and not is_empty_array_record(listed[0]):
        return
    try:
        past = await session.drive(session.scheduler.history([job_id]))
    except Inconclusive as error:
        if isinstance(error, Unreachable) or not listed:
            raise
        return
    since = min((job.submitted or 0 for job in listed), default=0) - CLOCK_SLACK  # before that, the id was another's
    await _add_ended(
        session, [job for job in newest_of_each_id(past) if job.id == job_id and (job.ended or since) >= since]
    )


async def _add_ended(session: ClusterSession, past: Sequence[JobStatus]) -> None:
    """Add the outside jobs of the scheduler's history that the snapshot lacks."""
    async with session.lock:
        snapshot = session.snapshot
        run_job_ids = {job.id for status in snapshot.runs.values() for job in status.rows}
        unique = {(job.id, job.tasks): job for job in past if job.id not in run_job_ids}
        known = without_empty_array_records(snapshot.outside, past)
        session.publish(replace(snapshot, outside=[*known, *vanished_tasks(list(unique.values()), known)]))
