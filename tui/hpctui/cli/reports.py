"""Commands that report on jobs and their cost: status, wait, logs, graph, report and account."""

import asyncio
import shutil
import sys
from pathlib import Path
from typing import Literal

import click

from hpctui.api import workflows
from hpctui.api.client import Client
from hpctui.api.job_fields import json_jobs
from hpctui.api.reading import graph_around, log_bytes
from hpctui.api.reporting import report_rows, report_text
from hpctui.api.targets import resolve
from hpctui.cli.options import parsed, targets_argument, with_client
from hpctui.cli.output import print_jobs, print_json, say
from hpctui.cli.progress import follow
from hpctui.model.errors import BadInput, Inconclusive
from hpctui.model.job import JobStatus, State, counts_line, tally
from hpctui.model.selection import by_cluster
from hpctui.model.settings import STATUS_HISTORY_DAYS
from hpctui.model.text import printable
from hpctui.model.units import Duration
from hpctui.planning.opening import WORKFLOW_SUFFIXES


@click.command()
@click.argument("targets", metavar="[TARGET...]", nargs=-1)
@click.option("--summary", is_flag=True, help="Only count the tasks in each state.")
@click.option("--history", is_flag=True, help=f"Also list what ended in the last {STATUS_HISTORY_DAYS} days.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with one entry per array task.")
@with_client
async def status(client: Client, targets: tuple[str, ...], summary: bool, history: bool, as_json: bool) -> int:
    """List your live jobs and runs, or the targets whether live or ended.

    Example: hpctui status align-7f3k --json
    """
    if targets:
        answers: dict[str, list[JobStatus] | None] = {**by_cluster(await resolve(client, targets))}
    else:
        names = await client.clusters_with_schedulers(client.cluster_names())
        answers = dict(zip(names, await asyncio.gather(*(_own_jobs(client, n, history) for n in names)), strict=True))
    if not (found := [(client.monitor(name), jobs) for name, jobs in answers.items() if jobs is not None]):
        return 3
    for cluster, _ in found:
        for notice in cluster.snapshot.notices:
            say(f"{cluster.name}: {notice}")
    counts = tally(job for _, jobs in found for job in jobs)
    if as_json:
        print_json(counts if summary else [task for cluster, jobs in found for task in json_jobs(cluster, jobs)])
    elif not counts:
        where = " or ".join(cluster.name for cluster, _ in found)
        say(f"no jobs on {where}" if history else f"no live jobs on {where}; --history lists those that have ended")
    elif summary:
        click.echo(counts_line(counts))
    else:
        print_jobs(found, earlier=history)
    return 0 if len(found) == len(answers) else 3


async def _own_jobs(client: Client, name: str, history: bool) -> list[JobStatus] | None:
    """Return the user's jobs on a cluster; None if it gave no answer."""
    try:
        return await client.monitor(name).own_jobs(history=history, warn=say)
    except Inconclusive as error:
        say(f"{name}: {error}")
        return None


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
@with_client
async def wait(client: Client, targets: tuple[str, ...], fail_fast: bool, timeout: int | None, quiet: bool) -> int:
    """Show progress until the targets have ended. Exits with 0 only if all ended well.

    Example: hpctui wait align-7f3k --timeout 2h
    """
    return await follow(client, await resolve(client, targets), fail_fast=fail_fast, timeout=timeout, quiet=quiet)


@click.command()
@click.argument("target")
@click.option("--stderr", is_flag=True, help="Print stderr instead of stdout.")
@click.option("-f", "--follow", "following", is_flag=True, help="Go on printing until the job ends.")
@click.option("--tail", type=click.IntRange(0), metavar="N", help="Begin with the last N lines.")
@click.option("--try", "attempt", type=click.IntRange(1), metavar="N", help="Print the log of try N, counted from 1.")
@with_client
async def logs(
    client: Client, target: str, stderr: bool, following: bool, tail: int | None, attempt: int | None
) -> None:
    """Print a job's log. For several tasks, each log comes under a heading.

    Example: hpctui logs 'align-7f3k/simulate[3]' --stderr
    """
    [selection] = await resolve(client, [target], needs_queue=False)
    is_blank = True
    async for piece in log_bytes(
        client, selection, stderr=stderr, tail=tail, follow=following, warn=say, attempt=attempt
    ):
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
        is_blank = is_blank and not piece.strip()
    if is_blank and not stderr and tail != 0 and any(job.state is State.FAILED for job in selection.jobs):
        say("it failed, and its stdout is empty; --stderr may say why")


@click.command()
@click.argument("target", metavar="TARGET|FILE")
@click.option("--format", "form", type=click.Choice(["text", "dot"]), default="text", help="`dot` is for Graphviz.")
@with_client
async def graph(client: Client, target: str, form: workflows.GraphFormat) -> None:
    """Print the DAG of a workflow file, of a run, or around a job that was submitted in another way.

    Example: hpctui graph align.yaml --format dot | dot -Tsvg > align.svg
    """
    if not target:
        raise BadInput("name a workflow file, a run or a job")
    path = Path(target)
    if path.suffix.lower() in WORKFLOW_SUFFIXES or (path.exists() and not path.is_dir()):
        click.echo(workflows.graph(path, form), nl=False)
    else:
        [selection] = await resolve(client, [target])
        click.echo(graph_around(client, selection, form), nl=False)


@click.command()
@click.argument("run")
@click.option("--format", "form", type=click.Choice(["table", "csv", "md", "json"]), default="table")
@click.option("--sort", metavar="KEY", help="Sort by a column, such as a metric; --sort=-KEY sorts downwards.")
@with_client
async def report(client: Client, run: str, form: Literal["table", "csv", "md", "json"], sort: str | None) -> None:
    """Print a row for each task of a run, with its parameters, state, time, peak memory and last metrics.

    Example: hpctui report tune-7f3k --sort loss
    """
    [selection] = await resolve(client, [run])
    rows = await report_rows(client, selection, sort)
    print_json(rows) if form == "json" else click.echo(report_text(rows, form), nl=False)


@click.command()
@click.option("--since", metavar="T", default="30d", callback=parsed(Duration), help="How far back to count hours.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_client
async def account(client: Client, since: Duration, as_json: bool) -> None:
    """Print your limits with their use, your fair share, and your CPU and GPU hours by account and run.

    Example: hpctui account --since 7d
    """
    from hpctui.drawing.account import account_lines  # it needs Rich, which the other commands should not wait for

    found = await client.monitor(client.only_cluster("with -c")).account(-(-since // 86400))
    if as_json:
        print_json(found)
    else:
        for spans in account_lines(found, shutil.get_terminal_size().columns):
            click.echo(printable("".join(text for text, _ in spans)).rstrip())


COMMANDS = (status, wait, logs, graph, report, account)
