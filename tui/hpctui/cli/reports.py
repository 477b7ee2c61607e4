"""Commands that only look."""

import asyncio

import click

from hpctui.api.client import Workspace
from hpctui.api.report import json_jobs
from hpctui.api.targets import by_cluster, resolve, with_schedulers
from hpctui.cli.logs import logs
from hpctui.cli.options import targets_argument, with_workspace
from hpctui.cli.output import print_jobs, print_json, say
from hpctui.cli.progress import follow
from hpctui.model.errors import Inconclusive
from hpctui.model.job import ENDED, JobStatus, counts_line, tally
from hpctui.model.units import Duration
from hpctui.tracking.history import load_history
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

HISTORY_DAYS = 7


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
        found = by_cluster(await resolve(workspace, targets))
        connections = [connection for connection, _ in found]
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
        where = " or ".join(connection.name for connection, _ in found)
        say(f"no jobs on {where}" if history else f"no live jobs on {where}; --history lists those that have ended")
    elif summary:
        click.echo(counts_line(counts))
    else:
        print_jobs(found)
    return 0 if len(found) == len(connections) else 3


async def _own_jobs(connection: ClusterSession, history: bool) -> list[JobStatus] | None:
    """None if the cluster gave no answer."""
    try:
        await poll(connection)
    except Inconclusive as error:
        say(f"{connection.name}: {error}")
        return None
    if history:
        try:
            await load_history(connection, HISTORY_DAYS)
        except Inconclusive as error:
            say(f"{connection.name}: no job history: {error}")
        runs = (job for view in connection.snapshot.runs.values() for job in view.rows)
        return [*runs, *sorted(connection.snapshot.outside, key=lambda job: job.submitted or 0)]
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
    resolved = await resolve(workspace, targets)
    return await follow(workspace, resolved, fail_fast=fail_fast, timeout=timeout, quiet=quiet)


COMMANDS = (status, wait, logs)
