"""Jobs that have left the queue, on request."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.errors import Unreachable, Unsettled
from hpctui.model.job import Job
from hpctui.state.reconcile import CLOCK_SLACK, may_be_husk, vanished, without_husks
from hpctui.tracking.poll import recall
from hpctui.tracking.session import Connection


async def load_history(connection: Connection, days: int) -> None:
    await recall(connection, time.time() - days * 86400)
    await connection.connect()
    await _add_ended(connection, await connection.drive(connection.scheduler.recent(days), slow=True))


async def load_outside(connection: Connection, job_id: str) -> None:
    """Adds the job's tasks that have left the queue."""
    listed = [job for job in connection.snapshot.outside if job.id == job_id]
    if listed and listed[0].tasks is None and not may_be_husk(listed[0]):
        return
    try:
        past = await connection.drive(connection.scheduler.history([job_id]))
    except Unsettled as error:
        if isinstance(error, Unreachable) or not listed:
            raise
        return
    since = min((job.submitted or 0 for job in listed), default=0) - CLOCK_SLACK  # before that, the id was another's
    await _add_ended(connection, [job for job in past if job.id == job_id and (job.ended or since) >= since])


async def _add_ended(connection: Connection, past: Sequence[Job]) -> None:
    """Adds outside jobs from the scheduler's history, as far as the snapshot lacks them."""
    async with connection.lock:
        snapshot = connection.snapshot
        own = {job.id for view in snapshot.runs.values() for job in view.rows}
        unique = {(job.id, job.tasks): job for job in past if job.id not in own}
        known = without_husks(snapshot.outside, past)
        connection.publish(replace(snapshot, outside=[*known, *vanished(list(unique.values()), known)]))
