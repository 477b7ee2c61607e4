"""Loading jobs that have left the queue into the snapshot, on request."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.job import JobStatus
from hpctui.model.script_path import parse_script_path
from hpctui.model.selection import newest_of_each_id
from hpctui.state.identity import MAX_CLOCK_SLACK, unmarked_rows_of_runs
from hpctui.state.outside_jobs import (
    awaiting_record,
    is_empty_array_record,
    vanished_tasks,
    without_empty_array_records,
)
from hpctui.tracking.known_runs import add_from_folders, add_from_store, load_stored_runs
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


async def load_history(session: ClusterSession, days: int) -> None:
    """Add the runs and outside jobs that ended in the last `days` days to the snapshot."""
    polled = session.snapshot.runs.keys()
    await load_stored_runs(session, time.time() - days * 86400)
    await session.connect()
    try:
        past = await session.drive(session.scheduler.recent(days), slow=True)
        paths = [(job, path) for job in past if (path := parse_script_path(job.script))]
        workdirs = {run: workdir or job.workdir for job, (workdir, run, _) in paths}
        await add_from_store(session, workdirs)
        await add_from_folders(session, workdirs)
    finally:
        if session.snapshot.runs.keys() - polled:
            await poll(session)
    runs = session.snapshot.runs
    in_runs = {id(job) for job, (_, run, _) in paths if run in runs}
    in_runs.update(id(job) for _, job in unmarked_rows_of_runs(runs.values(), session.records, past))
    await _add_ended(session, [job for job in past if id(job) not in in_runs])


async def load_outside(session: ClusterSession, job_id: str) -> None:
    """Add an outside job's tasks that have left the queue to the snapshot."""
    listed = [job for job in session.snapshot.outside if job.id == job_id]
    if listed and listed[0].tasks is None and not is_empty_array_record(listed[0]):
        return
    known = await session.drive(session.scheduler.known_tasks(job_id))
    try:
        past = await session.drive(session.scheduler.history([job_id]))
    except Inconclusive as error:
        if isinstance(error, Unreachable) or not (listed or known):
            raise
        past = []
    # Before it was submitted, the id was another's.
    since = min((job.submitted or 0 for job in listed or known), default=0) - MAX_CLOCK_SLACK
    own = (job for job in newest_of_each_id(past) if job_id in (job.id, job.dag))
    await _add_ended(session, [job for job in own if (job.ended or since) >= since])
    await _add_ended(session, [awaiting_record(job, session.now()) for job in known])


async def _add_ended(session: ClusterSession, past: Sequence[JobStatus]) -> None:
    """Add those of these ended outside jobs that the snapshot lacks."""
    async with session.lock:
        snapshot = session.snapshot
        unique = {(job.id, job.tasks): job for job in past}
        known = without_empty_array_records(snapshot.outside, past)
        session.publish(replace(snapshot, outside=[*known, *vanished_tasks(list(unique.values()), known)]))
