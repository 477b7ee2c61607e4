"""The `logs` command."""

import asyncio
import sys

import click

from hpctui.api.client import Workspace
from hpctui.api.report import tasks_of
from hpctui.api.targets import Target, label, resolve
from hpctui.cli.options import with_workspace
from hpctui.cli.output import say
from hpctui.model.errors import BadInput, Refused
from hpctui.model.job import LIVE, JobStatus
from hpctui.model.run import Stream
from hpctui.model.text import plural, printable
from hpctui.operations.logs import read_log
from hpctui.tracking.session import ClusterSession
from hpctui.tracking.watch import watch

PIECE = 1 << 20


@click.command()
@click.argument("target")
@click.option("--stderr", is_flag=True, help="Print stderr instead of stdout.")
@click.option("-f", "--follow", "following", is_flag=True, help="Go on printing until the job ends.")
@click.option("--tail", type=click.IntRange(0), metavar="N", help="Begin with the last N lines.")
@with_workspace
async def logs(workspace: Workspace, target: str, stderr: bool, following: bool, tail: int | None) -> None:
    """Print a job's log. For several tasks, each log comes under a heading.

    Example: hpctui logs 'align-7f3k/simulate[3]' --stderr
    """
    resolved = await resolve(workspace, [target])
    connection = resolved[0].connection
    stream: Stream = "err" if stderr else "out"
    jobs = [job for each in resolved for job in each.jobs()]
    several = sum(job.size for job in jobs) > 1
    if following:
        if several:
            raise BadInput(f"-f follows one task, such as {label(connection, next(jobs[0].each_task()))}")
        return await _follow_log(resolved[0], stream, tail)
    tasks = list(tasks_of(job for job in jobs if job.started or not several))
    lacking: list[JobStatus] = []
    for at, task in enumerate(tasks):
        heading = "\n" * (at > len(lacking)) + printable(f"==> {label(connection, task)} <==") if several else ""
        if await _print_log(connection, task, stream, None, tail, heading) is None:
            lacking.append(task)
    if len(lacking) == len(tasks):
        raise Refused(_no_log(connection, (lacking or jobs)[0], stream))
    if lacking:
        others = f" (and {plural(len(lacking) - 1, 'other')})" if lacking[1:] else ""
        say(_no_log(connection, lacking[0], stream) + others)
    return None


def _no_log(connection: ClusterSession, job: JobStatus, stream: Stream) -> str:
    name, path = label(connection, job), connection.log_path(job, stream)
    if not path:
        return f"{name} has no log: it keeps none, or the scheduler does not say where"
    if job.state in LIVE:
        return f"{name} is {job.state}, and has no log yet"
    return f"{name} has no log: " + (f"{path} is not there" if job.started else f"it is {job.state}, and never ran")


async def _follow_log(target: Target, stream: Stream, tail: int | None) -> None:
    connection, at = target.connection, None

    async def keep_polling() -> None:
        async for _ in watch(connection, [target.run], advancing=False):
            pass

    polling = asyncio.create_task(keep_polling())
    try:
        while not polling.done():
            job = target.jobs()[0]
            at = await _print_log(connection, job, stream, at, tail)
            if job.state not in LIVE:
                if at is None:
                    raise Refused(_no_log(connection, job, stream))
                return
            await asyncio.sleep(1)
        polling.result()
    finally:
        polling.cancel()


async def _print_log(
    connection: ClusterSession, job: JobStatus, stream: Stream, at: int | None, tail: int | None, heading: str = ""
) -> int | None:
    """Prints from `at` to the end, and returns where that is; None if there is no log."""
    if at is None:
        at = 0 if tail is None else await _tail_start(connection, job, stream, tail)
    while piece := await read_log(connection, job, stream, at, PIECE):
        if heading:
            click.echo(heading)
            heading = ""
        sys.stdout.buffer.write(piece.data)
        sys.stdout.buffer.flush()
        at = 0 if piece.size < at else piece.end  # it was cut short, and begins anew
        if at >= piece.size or (at and not piece.data):
            return at
    return None


async def _tail_start(connection: ClusterSession, job: JobStatus, stream: Stream, lines: int) -> int:
    piece = await read_log(connection, job, stream, None, PIECE // 16)
    if not piece or not lines:
        return piece.size if piece else 0
    data = piece.data.removesuffix(b"\n")
    while len(parts := data.rsplit(b"\n", lines)) <= lines:
        lines -= len(parts) - 1
        start = max(0, piece.start - PIECE)
        if not piece.start or not (piece := await read_log(connection, job, stream, start, piece.start - start)):
            return 0
        data = piece.data
    return piece.start + len(parts[0]) + 1
