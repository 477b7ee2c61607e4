"""Following selections to their end."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from hpctui.model.job import LIVE, JobStatus, State
from hpctui.model.selection import Selection, by_cluster
from hpctui.model.snapshot import Snapshot
from hpctui.operations.control import control
from hpctui.state.attempt_state import MISSING_REASON
from hpctui.state.stuck import stuck_jobs
from hpctui.tracking.session import ClusterSession
from hpctui.tracking.watch import watch


async def wait(
    sessions: Mapping[str, ClusterSession],
    selections: Sequence[Selection],
    progress: Callable[[], object],
    *,
    fail_fast: bool = False,
) -> None:
    """Return when nothing can go on by itself. Meanwhile, send the jobs that wait, and sit out a lost link."""

    def latest() -> dict[str, list[JobStatus]]:
        return by_cluster(each.latest(sessions[each.cluster].snapshot) for each in selections)

    def must_stop() -> bool:
        return fail_fast and any(job.faulty for jobs in latest().values() for job in jobs)

    async def follow(name: str) -> None:
        runs = {each.run for each in selections if each.cluster == name}
        async for snapshot in watch(sessions[name], runs, halt=must_stop):
            progress()
            if not snapshot.error and (must_stop() or not _can_go_on(snapshot, latest()[name])):
                return

    followers = {asyncio.create_task(follow(name)) for name in latest()}
    try:
        for follower in asyncio.as_completed(followers):
            await follower
            if must_stop():
                for name, jobs in latest().items():
                    await control(sessions[name], "cancel", [job for job in jobs if job.state in LIVE])
                return await wait(sessions, selections, progress)
    finally:
        for task in followers:
            task.cancel()


def _can_go_on(snapshot: Snapshot, jobs: Sequence[JobStatus]) -> bool:
    """Whether any of these jobs is live and can get further without the user, or may yet get a record of its end."""
    if any(job.state is State.UNKNOWN and job.reason == MISSING_REASON for job in jobs):
        return True
    stuck = {run: stuck_jobs(snapshot.runs[run], snapshot.clock()) for run in {job.run for job in jobs if job.run}}
    return any(job.state in LIVE and not job.faulty and job.name not in stuck.get(job.run, ()) for job in jobs)
