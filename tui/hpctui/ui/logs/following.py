"""What the inspector's views ask the cluster about one job, and how often."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpctui.api.monitor import ClusterMonitor
from hpctui.model.errors import Error
from hpctui.model.job import JobStatus, State
from hpctui.model.run import Stream
from hpctui.model.usage import FIRST_SAMPLE_DUE, Sample
from hpctui.ui.logs.details import JobDetails
from hpctui.ui.logs.text import LogText


async def first_stream(monitor: ClusterMonitor, job: JobStatus) -> Stream:
    """Return the log to open: a failed job's stderr, unless that is empty."""
    errors = job.state is State.FAILED and await monitor.read_log(job, "err", None, 1)
    return "err" if errors and errors.size else "out"


async def follow_details(monitor: ClusterMonitor, known: JobDetails) -> AsyncIterator[JobDetails]:
    """Yield what is known of a job at once, and again whenever the cluster has told more."""
    yield known
    if known.job.state is State.FAILED and (piece := await monitor.read_log(known.job, "err", None, 4096)):
        text = LogText(piece)
        errors = [text.line(at) for at in range(max(0, len(text) - 3), len(text))]
        yield (known := replace(known, job=await monitor.with_cause(known.job), last_errors=errors))
    yield (known := replace(known, job=await monitor.with_usage(known.job)))
    with suppress(Error):
        yield (known := replace(known, more=known.more | await monitor.why_pending(known.job)))
        if known.job.run or known.job.state is State.RUNNING:
            async for samples in follow_samples(monitor, known.job):
                yield replace(known, samples=samples)


async def follow_samples(monitor: ClusterMonitor, job: JobStatus) -> AsyncIterator[list[Sample]]:
    """Yield what a job has used over time, again and again while it runs."""
    yield (samples := await monitor.samples(job))
    while job.state is State.RUNNING:
        await asyncio.sleep(_usage_interval(monitor, job, samples))
        yield (samples := await monitor.samples(job, samples))


def _usage_interval(monitor: ClusterMonitor, job: JobStatus, samples: Sequence[Sample]) -> float:
    """The seconds between two readings. The scheduler is asked no more often than for the queue."""
    is_young = job.run and monitor.now() - (job.started or 0) < FIRST_SAMPLE_DUE
    return 3 if is_young or (samples and samples[-1].host) else monitor.poll_interval
