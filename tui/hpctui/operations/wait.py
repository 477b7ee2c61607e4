"""Following targets to their end."""

import asyncio
from collections.abc import Callable, Sequence

from hpctui.api.targets import Target, by_cluster
from hpctui.model.job import LIVE, Job
from hpctui.operations.control import control
from hpctui.state.dependency_state import stuck_jobs
from hpctui.tracking.session import Connection
from hpctui.tracking.watch import watch


async def wait(targets: Sequence[Target], progress: Callable[[], object], *, fail_fast: bool = False) -> None:
    """Returns when nothing can go on by itself. It carries waiting jobs in, and sits out a lost link."""

    def must_stop() -> bool:
        return fail_fast and any(job.faulty for target in targets for job in target.jobs())

    async def follow(connection: Connection) -> None:
        runs = {target.run for target in targets if target.connection is connection}
        async for snapshot in watch(connection, runs, halt=must_stop):
            progress()
            if not snapshot.error and (
                must_stop() or not _can_go_on(connection, dict(by_cluster(targets))[connection])
            ):
                return

    followers = {asyncio.create_task(follow(connection)) for connection, _ in by_cluster(targets)}
    try:
        for follower in asyncio.as_completed(followers):
            await follower
            if must_stop():
                for connection, jobs in by_cluster(targets):
                    await control(connection, "cancel", [job for job in jobs if job.state in LIVE])
                return await wait(targets, progress)
    finally:
        for task in followers:
            task.cancel()


def _can_go_on(connection: Connection, jobs: Sequence[Job]) -> bool:
    stuck = {run: stuck_jobs(connection.snapshot.runs[run]) for run in {job.run for job in jobs if job.run}}
    return any(job.state in LIVE and not job.faulty and job.name not in stuck.get(job.run, ()) for job in jobs)
