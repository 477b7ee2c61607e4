"""Whole logs as a stream of bytes: of several tasks, from their last lines on, or followed to the job's end."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from hpctui.model.errors import BadInput, Refused
from hpctui.model.job import LIVE, JobStatus, task_count
from hpctui.model.results import LogPiece
from hpctui.model.run import Stream
from hpctui.model.selection import Selection
from hpctui.model.text import byte_size, plural, printable
from hpctui.operations.logs import read_log
from hpctui.state.grouping import split_into_tasks
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.session import ClusterSession
from hpctui.tracking.watch import watch

READ_BYTES = 1 << 20
LONG_LINE = 1 << 16
"""The bytes that a tail may take for each of its lines."""


async def stream_logs(
    session: ClusterSession, jobs: Sequence[JobStatus], stream: Stream, tail: int | None, warn: Callable[[str], object]
) -> AsyncIterator[bytes]:
    """Yield each task's log, or its last `tail` lines. The logs of several tasks each come under a heading."""
    several = task_count(jobs) > 1
    tasks = list(split_into_tasks(job for job in jobs if job.started or job.reused or job.earlier_tries or not several))
    lacking: list[JobStatus] = []
    is_empty = True
    for at, task in enumerate(tasks):
        found = False
        async for piece in _pieces(session, task, stream, await _tail_start(session, task, stream, tail, warn)):
            if several and not found:
                yield ("\n" * (at > len(lacking)) + printable(f"==> {session.label(task)} <==") + "\n").encode()
            found, is_empty = True, is_empty and not piece.size
            yield piece.data
        if not found:
            lacking.append(task)
    if len(lacking) == len(tasks):
        raise Refused(_why_no_log(session, (lacking or jobs)[0], stream))
    if is_empty and stream == "out" and any(job.faulty for job in jobs):
        warn("it failed, and printed nothing on stdout; --stderr shows its errors")
    if lacking:
        others = f" (and {plural(len(lacking) - 1, 'other')})" if lacking[1:] else ""
        warn(_why_no_log(session, lacking[0], stream) + others)


async def follow_log(
    session: ClusterSession, selection: Selection, stream: Stream, tail: int | None, warn: Callable[[str], object]
) -> AsyncIterator[bytes]:
    """Yield one task's log as it grows, until the task has ended."""
    if task_count(selection.jobs) > 1:
        raise BadInput(f"-f follows one task, such as {session.label(next(selection.jobs[0].each_task()))}")

    async def keep_polling() -> None:
        async for _ in watch(session, [selection.run], advancing=False):
            pass

    polling, at = asyncio.create_task(keep_polling()), None
    try:
        while not polling.done():
            job = selection.latest(session.snapshot).jobs[0]
            start = await _tail_start(session, job, stream, tail, warn) if at is None else at
            async for piece in _pieces(session, job, stream, start):
                at = 0 if piece.size < piece.start else piece.end
                yield piece.data
            if job.state not in LIVE:
                if at is None:
                    raise Refused(_why_no_log(session, job, stream))
                return
            await asyncio.sleep(1)
        polling.result()
    finally:
        polling.cancel()


async def _pieces(session: ClusterSession, job: JobStatus, stream: Stream, at: int) -> AsyncIterator[LogPiece]:
    """Yield the log from `at` to its end: at least one piece, unless there is no log."""
    while piece := await read_log(session, job, stream, at, READ_BYTES):
        yield piece
        at = 0 if piece.size < at else piece.end  # the log was truncated, so read it from the start
        if at >= piece.size or (at and not piece.data):
            return


async def _tail_start(
    session: ClusterSession, job: JobStatus, stream: Stream, lines: int | None, warn: Callable[[str], object]
) -> int:
    """Return the offset at which the last `lines` lines begin; 0 for None. Very long lines are cut at the front."""
    if lines is None:
        return 0
    piece = await read_log(session, job, stream, None, READ_BYTES // 16)
    if not piece or not lines:
        return piece.size if piece else 0
    data, most = piece.data.removesuffix(b"\n"), max(READ_BYTES, lines * LONG_LINE)
    earliest = max(0, piece.size - most)
    while len(parts := data.rsplit(b"\n", lines)) <= lines:
        lines -= len(parts) - 1
        if earliest and piece.start <= earliest:
            warn(f"the last lines of {session.label(job)} are very long, so only their last {byte_size(most)} follow")
            return earliest
        start = max(earliest, piece.start - READ_BYTES)
        if not piece.start or not (piece := await read_log(session, job, stream, start, piece.start - start)):
            return 0
        data = piece.data
    return piece.start + len(parts[0]) + 1


def _why_no_log(session: ClusterSession, job: JobStatus, stream: Stream) -> str:
    """Return the message that says why a job has no log."""
    name, path = session.label(job), log_path(session, job, stream)
    if not path:
        return f"{name} has no log: it keeps none, or the scheduler does not say where"
    if job.state in LIVE:
        return f"{name} is {job.state}, and has no log yet"
    return f"{name} has no log: " + (
        f"{path} is not there" if job.started or job.reused else f"it is {job.state}, and never ran"
    )
