"""Listing the user's jobs on a cluster."""

from collections.abc import Callable

from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.job import ENDED, JobStatus
from hpctui.model.settings import STATUS_HISTORY_DAYS
from hpctui.tracking.history import load_history
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


async def own_jobs(session: ClusterSession, history: bool, warn: Callable[[str], object] | None) -> list[JobStatus]:
    """Return the live runs and jobs or, with `history`, also those that ended lately.

    If the scheduler keeps no history, `warn` is told; with no `warn`, that is an error.
    """
    snapshot = await poll(session)
    if not history:
        runs = (job for status in snapshot.runs.values() if status.live for job in status.rows)
        live_ids = {job.id for job in snapshot.outside if job.state not in ENDED}
        return [*runs, *(job for job in snapshot.outside if job.id in live_ids)]
    try:
        await load_history(session, STATUS_HISTORY_DAYS)
    except Inconclusive as error:
        if not warn or isinstance(error, Unreachable):
            raise
        warn(f"{session.name}: no job history: {error}")
    runs = (job for status in session.snapshot.runs.values() for job in status.rows)
    return [*runs, *sorted(session.snapshot.outside, key=lambda job: job.submitted or 0)]
