"""Following targets to their end."""

import asyncio
from collections.abc import Callable, Sequence

from hpctui.model.job import LIVE, Job
from hpctui.operations.connection import Connection
from hpctui.operations.control import control
from hpctui.operations.targets import Target
from hpctui.operations.watch import watch


async def wait(targets: Sequence[Target], progress: Callable[[], object], *, fail_fast: bool = False) -> None:
    """Returns when nothing can go on by itself. It carries waiting jobs in, and sits out a lost link."""

    def jobs(connection: Connection) -> list[Job]:
        return [job for target in targets if target.connection is connection for job in target.jobs()]

    async def follow(connection: Connection) -> None:
        runs = {target.run for target in targets if target.connection is connection}
        async for snapshot in watch(connection, runs):
            progress()
            failed = any(job.faulty for job in jobs(connection))
            if not snapshot.error and (not _can_go_on(connection, jobs(connection)) or (fail_fast and failed)):
                return

    connections = list({target.connection: None for target in targets})
    followers = {asyncio.create_task(follow(connection)) for connection in connections}
    try:
        for follower in asyncio.as_completed(followers):
            await follower
            if fail_fast and any(job.faulty for connection in connections for job in jobs(connection)):
                for connection in connections:
                    await control(connection, "cancel", [job for job in jobs(connection) if job.state in LIVE])
                return await wait(targets, progress)
    finally:
        for task in followers:
            task.cancel()


def _can_go_on(connection: Connection, jobs: Sequence[Job]) -> bool:
    """A job that is held for a fault will not, and neither will what comes after it."""
    stuck: set[tuple[str, str]] = set()
    for run in {job.run for job in jobs if job.run}:
        view = connection.snapshot.runs[run]
        for name, rows in view.jobs.items():
            behind = any((run, parent) in stuck for _, parent in view.run.workflow.jobs[name].parents)
            live = [job for job in rows if job.state in LIVE]
            if live and all(job.faulty or (behind and job.started is None) for job in live):
                stuck.add((run, name))
    return any(job.state in LIVE and not job.faulty and (job.run, job.name) not in stuck for job in jobs)
