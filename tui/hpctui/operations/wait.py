"""Following targets to their end."""

import asyncio
from collections.abc import Callable, Sequence

from hpctui.api.targets import Target, by_cluster
from hpctui.model.job import LIVE, JobStatus
from hpctui.operations.control import control
from hpctui.state.dependency_state import stuck_jobs
from hpctui.tracking.session import ClusterSession
from hpctui.tracking.watch import watch


async def wait(targets: Sequence[Target], progress: Callable[[], object], *, fail_fast: bool = False) -> None:
    """Returns when nothing can go on by itself. It carries waiting jobs in, and sits out a lost link."""

    def must_stop() -> bool:
        return fail_fast and any(job.faulty for target in targets for job in target.jobs())

    async def follow(session: ClusterSession) -> None:
        runs = {target.run for target in targets if target.connection is session}
        async for snapshot in watch(session, runs, halt=must_stop):
            progress()
            if not snapshot.error and (must_stop() or not _can_go_on(session, dict(by_cluster(targets))[session])):
                return

    followers = {asyncio.create_task(follow(session)) for session, _ in by_cluster(targets)}
    try:
        for follower in asyncio.as_completed(followers):
            await follower
            if must_stop():
                for session, jobs in by_cluster(targets):
                    await control(session, "cancel", [job for job in jobs if job.state in LIVE])
                return await wait(targets, progress)
    finally:
        for task in followers:
            task.cancel()


def _can_go_on(session: ClusterSession, jobs: Sequence[JobStatus]) -> bool:
    stuck = {run: stuck_jobs(session.snapshot.runs[run]) for run in {job.run for job in jobs if job.run}}
    return any(job.state in LIVE and not job.faulty and job.name not in stuck.get(job.run, ()) for job in jobs)
