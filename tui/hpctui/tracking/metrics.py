"""Reading the metrics of runs from their logs, each time from where the last reading ended."""

import asyncio
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.errors import Error
from hpctui.model.job import ENDED, LATE_LOG_GRACE, JobStatus
from hpctui.model.metrics import Reading, TaskMetrics
from hpctui.model.run import STREAMS
from hpctui.model.shell import quote, script_via_stdin
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.file_stamps import read_stamps
from hpctui.store.index import StoreError
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.session import ClusterSession

BYTES_PER_COMMAND = 8 << 20
METRICS_INTERVAL = 3
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class _Log(Struct, frozen=True):
    task: JobStatus
    patterns: Mapping[str, str]
    name: str
    """What the store knows its reading by. Other patterns begin anew."""


async def follow_metrics(session: ClusterSession) -> None:
    """Keep the snapshot's metrics current, without end. A run that has ended is read until its logs are complete."""
    complete: dict[str, RunStatus] = {}
    while True:
        for run, status in session.snapshot.runs.items() if not session.snapshot.error else ():
            if complete.get(run) is not status and session.link.connected and has_metrics(status):
                with suppress(Error):
                    found = await read_metrics(session, status)
                    if found != session.snapshot.metrics.get(run):
                        async with session.lock:
                            session.publish(replace(session.snapshot, metrics=session.snapshot.metrics | {run: found}))
                    if not status.live and session.now() - max(job.ended or 0 for job in status.rows) > LATE_LOG_GRACE:
                        complete[run] = status
        await asyncio.sleep(METRICS_INTERVAL)


def has_metrics(status: RunStatus) -> bool:
    """Whether any job of the run has metrics."""
    return any(job.metrics for job in status.run.workflow.jobs.values())


async def read_metrics(session: ClusterSession, status: RunStatus) -> TaskMetrics:
    """Read what is new in the logs of a run's latest tries, and return their metrics. Stdout wins over stderr."""
    logs = await asyncio.to_thread(lambda: dict(_logs(session, status)))
    if not logs:
        return {}
    before: dict[str, Reading] = {}
    with suppress(StoreError):
        before = await asyncio.to_thread(session.store.readings, session.name, status.run.id)
    stamps = await session.drive(read_stamps("/", (path[1:] for path in logs)), slow=True, quiet=True)
    readings, sizes = {path: before.get(log.name, Reading()) for path, log in logs.items()}, {}
    for path, reading in readings.items():
        if stamp := stamps.get(path[1:]):
            if stamp.inode != reading.inode or stamp.size < reading.end:
                readings[path] = Reading(stamp.inode)
            if stamp.size > readings[path].end:
                sizes[path] = stamp.size
    while sizes:
        await _read_on(session, logs, readings, sizes)
    if (after := {logs[path].name: each for path, each in readings.items() if each.end}) != before:
        with suppress(StoreError):
            await asyncio.to_thread(session.store.save_readings, session.name, status.run.id, after)
    found: TaskMetrics = {}
    for path, log in logs.items():
        key = log.task.token, log.task.indices.first
        if own := readings[path].found | found.get(key, {}):
            found[key] = own
    return found


def _logs(session: ClusterSession, status: RunStatus) -> Iterator[tuple[str, _Log]]:
    for job in status.rows:
        patterns = status.run.spec_of(job.token).metrics
        for task in job.each_task() if patterns and (job.started or job.reused) else ():
            for path in dict.fromkeys(log_path(session, task, stream, status.run) for stream in STREAMS):
                if path:
                    yield path, _Log(task, patterns, f"{path} {patterns}")


async def _read_on(
    session: ClusterSession, logs: Mapping[str, _Log], readings: dict[str, Reading], sizes: dict[str, int]
) -> None:
    """Read the next bytes of some of the logs in `sizes`, and take out those that have been read to that size."""
    wanted, room = dict[str, int](), BYTES_PER_COMMAND
    for path, size in sizes.items():
        if wanted and size - readings[path].end > room:
            break
        wanted[path] = min(size - readings[path].end, room)
        room -= wanted[path]
    end = secrets.token_hex(8)
    lines = (
        f"tail -c +{readings[path].end + 1} {quote(path)} | head -c {count}; printf '{end}'"
        for path, count in wanted.items()
    )
    reply = await session.run(script_via_stdin(lines, "read metrics", 600), slow=True, quiet=True)

    def take() -> None:
        pieces = reply.checked().stdout.split(end.encode())
        for (path, count), data in zip(wanted.items(), pieces, strict=False):
            at_end = len(data) != count or readings[path].end + count >= sizes[path]
            whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if (at_end and logs[path].task.state in ENDED) or not (whole or at_end):
                whole = len(data)  # nothing more will come, or the line is too long to wait for
            text = _COLOURS.sub("", data[:whole].decode(errors="replace")).replace("\r", "\n")
            readings[path] = readings[path].after(text, whole, logs[path].patterns)
            if at_end:
                del sizes[path]

    await asyncio.to_thread(take)
