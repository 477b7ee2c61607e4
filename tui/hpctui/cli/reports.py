"""Commands that only look."""

import asyncio
import sys

import click

from hpctui.cli.options import targets_argument, with_workspace
from hpctui.cli.output import print_jobs, print_json, say
from hpctui.cli.progress import follow
from hpctui.model.errors import BadInput, HpctuiError, Refused, Unsettled
from hpctui.model.job import ENDED, LIVE, Job, tally
from hpctui.model.run import Stream
from hpctui.model.units import Duration
from hpctui.operations.connection import Connection
from hpctui.operations.history import load_history
from hpctui.operations.logs import read_log
from hpctui.operations.poll import poll
from hpctui.operations.report import Found, counts_line, json_jobs
from hpctui.operations.targets import Target, label, resolve, with_schedulers
from hpctui.operations.watch import watch
from hpctui.operations.workspace import Workspace

HISTORY_DAYS = 7
PIECE = 1 << 20


@click.command()
@click.argument("targets", metavar="[TARGET...]", nargs=-1)
@click.option("--summary", is_flag=True, help="Only count the tasks in each state.")
@click.option("--history", is_flag=True, help=f"Also list what ended in the last {HISTORY_DAYS} days.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with one entry per array task.")
@with_workspace
async def status(workspace: Workspace, targets: tuple[str, ...], summary: bool, history: bool, as_json: bool) -> int:
    """List your live jobs and runs, or the targets whether live or ended.

    Example: hpctui status align-7f3k --json
    """
    if targets:
        resolved = await resolve(workspace, targets)
        connections = list({target.connection: None for target in resolved})
        found: list[Found] = [
            (connection, [job for target in resolved if target.connection is connection for job in target.jobs()])
            for connection in connections
        ]
    else:
        connections = await with_schedulers([workspace.connection(name) for name in workspace.names()])
        answers = await asyncio.gather(*(_own_jobs(connection, history) for connection in connections))
        found = [(connection, jobs) for connection, jobs in zip(connections, answers, strict=True) if jobs is not None]
        if not found:
            return 3
    for connection, _ in found:
        for notice in connection.snapshot.notices:
            say(f"{connection.name}: {notice}")
    counts = tally(job for _, jobs in found for job in jobs)
    if as_json:
        print_json(counts if summary else json_jobs(found))
    elif not counts:
        say("no jobs" if history else "no live jobs; --history lists those that have ended")
    elif summary:
        click.echo(counts_line(counts))
    else:
        print_jobs(found)
    return 0 if len(found) == len(connections) else 3


async def _own_jobs(connection: Connection, history: bool) -> list[Job] | None:
    """None if the cluster gave no answer."""
    try:
        await poll(connection)
    except Unsettled as error:
        say(f"{connection.name}: {error}")
        return None
    if history:
        try:
            await load_history(connection, HISTORY_DAYS)
        except Unsettled as error:
            say(f"{connection.name}: no job history: {error}")
        return list(connection.snapshot.all_jobs())
    snapshot = connection.snapshot
    runs = (job for view in snapshot.runs.values() if view.live for job in view.rows)
    live_ids = {job.id for job in snapshot.outside if job.state not in ENDED}
    return [*runs, *(job for job in snapshot.outside if job.id in live_ids)]


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else int(text) if text.isdecimal() else Duration.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@targets_argument
@click.option("--fail-fast", is_flag=True, help="Cancel the rest at the first failure.")
@click.option("--timeout", metavar="T", callback=_seconds, help="Give up after this time, such as 2h, or seconds.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@with_workspace
async def wait(
    workspace: Workspace, targets: tuple[str, ...], fail_fast: bool, timeout: int | None, quiet: bool
) -> int:
    """Show progress until the targets have ended. Exits with 0 only if all ended well.

    Example: hpctui wait align-7f3k --timeout 2h
    """
    return await follow(await resolve(workspace, targets), fail_fast=fail_fast, timeout=timeout, quiet=quiet)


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
    found = False
    for task in (task for job in jobs if job.started or not several for task in job.each_task()):
        if several:
            click.echo(f"==> {label(connection, task)} <==")
        found |= await _print_log(connection, task, stream, None, tail) is not None
    if not found:
        raise _no_log(connection, jobs[0], stream)
    return None


def _no_log(connection: Connection, job: Job, stream: Stream) -> HpctuiError:
    path = connection.log_path(job, stream)
    if path and job.state in LIVE:
        return Refused(f"{label(connection, job)} is {job.state}, and has no log yet")
    return Refused(f"{label(connection, job)} has no log" + (f": {path} is not there" if path else ""))


async def _follow_log(target: Target, stream: Stream, tail: int | None) -> None:
    connection, at = target.connection, None

    async def keep_polling() -> None:
        async for _ in watch(connection, [target.run], tending=False):
            pass

    polling = asyncio.create_task(keep_polling())
    try:
        while not polling.done():
            job = target.jobs()[0]
            at = await _print_log(connection, job, stream, at, tail)
            if job.state not in LIVE:
                if at is None:
                    raise _no_log(connection, job, stream)
                return
            await asyncio.sleep(1)
        polling.result()
    finally:
        polling.cancel()


async def _print_log(connection: Connection, job: Job, stream: Stream, at: int | None, tail: int | None) -> int | None:
    """Prints from `at` to the end, and returns where that is; None if there is no log."""
    if at is None:
        at = 0 if tail is None else await _tail_start(connection, job, stream, tail)
    while piece := await read_log(connection, job, stream, at, PIECE):
        sys.stdout.buffer.write(piece.data)
        sys.stdout.buffer.flush()
        at = 0 if piece.size < at else piece.end  # it was cut short, and begins anew
        if at >= piece.size or (at and not piece.data):
            return at
    return None


async def _tail_start(connection: Connection, job: Job, stream: Stream, lines: int) -> int:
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


COMMANDS = (status, wait, logs)
