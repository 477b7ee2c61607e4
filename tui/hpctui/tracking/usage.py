"""Keeping the snapshot's figures of what running tasks use current. It reads files, and asks the scheduler nothing."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import Error
from hpctui.model.job import State
from hpctui.runfolder.usage import read_samples
from hpctui.tracking.session import ClusterSession

USAGE_INTERVAL = 4
FILES_PER_SECOND = 30
"""With many running tasks, their samples are read less often."""


async def follow_usage(session: ClusterSession) -> None:
    """Read the last sample of every running task of a run, again and again."""
    while True:
        running = ((status.run, job) for status in session.snapshot.runs.values() for job in status.rows)
        tasks = [(run, task) for run, job in running if job.state is State.RUNNING for task in job.each_task()]
        if session.link.connected and not session.snapshot.error:
            with suppress(Error):
                samples = await session.drive(read_samples(tasks, whole=False), slow=True, quiet=True)
                keys = ((task.run, task.token, task.indices.first) for _, task in tasks)
                found = {key: own[-1] for key, own in zip(keys, samples, strict=True) if own}
                if found != session.snapshot.usage:
                    async with session.lock:
                        session.publish(replace(session.snapshot, usage=found))
        await asyncio.sleep(max(USAGE_INTERVAL, len(tasks) / FILES_PER_SECOND))
