"""Commands that take a file."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

import click

from hpctui.api import workflows
from hpctui.api.client import Client
from hpctui.api.job_fields import json_jobs
from hpctui.api.submitting import PlannedTasks, prepare_submission
from hpctui.cli.conflicts import on_conflict
from hpctui.cli.options import CommonOptions, cluster_options, file_argument, with_client
from hpctui.cli.output import print_json, say
from hpctui.cli.progress import follow, report_submission
from hpctui.cli.terminal import require_agreement
from hpctui.model.errors import Inconclusive, Interrupted
from hpctui.model.text import aligned, plural
from hpctui.schedulers.registry import SCHEDULERS

_script_arguments = click.argument("arguments", metavar="[ARGUMENT]...", nargs=-1)


def _say_facts(facts: list[tuple[str, str]]) -> None:
    for label, fact in facts:
        say(f"{label.lower()}: {fact}")


@click.command()
@file_argument
@_script_arguments
@click.option("--scheduler", type=click.Choice(list(SCHEDULERS), case_sensitive=False), help="Needs no connection.")
@click.option("--site", metavar="NAME|FILE", help="A site profile; needs no connection.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Save the files, with their submit.sh.")
@click.option("--replace", is_flag=True, help="With --out, replace files that are in the way, and keep them beside.")
@click.option("--all", "everything", is_flag=True, help="On a terminal too, print hpctui's own tracking files.")
@with_client
async def render(
    client: Client,
    file: Path,
    arguments: tuple[str, ...],
    scheduler: str | None,
    site: str | None,
    out: Path | None,
    replace: bool,
    everything: bool,
) -> None:
    """Print every file that would be submitted. A terminal gets only the jobs' own scripts.

    Example: hpctui render align.yaml --scheduler slurm
    """
    rendering = await workflows.render_workflow(client, workflows.load_workflow(file, arguments), scheduler, site)
    for warning in rendering.warnings:
        say(warning)
    _say_facts(rendering.upload_facts)
    if out:
        await workflows.save_or_ask(rendering, out, on_conflict(replace=replace))
        say(f"saved in {out}; on the cluster, {out / 'submit.sh'} submits {rendering.plan.run}")
        return
    left_out = [] if everything or not sys.stdout.isatty() else [each for each in rendering.files if "/" not in each]
    shown = (f"==> {path} <==\n{text}" for path, text in rendering.files.items() if path not in left_out)
    click.echo("\n".join(shown), nl=False, color=True)
    if left_out:
        say(f"\n--all also prints hpctui's own {', '.join(left_out)}")


@click.command()
@file_argument
@_script_arguments
@click.option("--wait", is_flag=True, help="Follow the run to its end.")
@click.option("--json", "as_json", is_flag=True, help="Print the run and its jobs as JSON.")
@click.option("--replace", is_flag=True, help="Move the cluster's conflicting files into the run's folder.")
@click.option("--keep", is_flag=True, help="Leave the cluster's conflicting files in place.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask about a very large snapshot.")
@click.option("--dry-run", is_flag=True, help="Only say what would run, and why.")
@click.option("--force", is_flag=True, help="Also run the tasks that are up to date.")
@click.option("--reuse", is_flag=True, help="Take results as up to date although scripts or uploads have changed.")
@with_client
async def submit(
    client: Client,
    file: Path,
    arguments: tuple[str, ...],
    wait: bool,
    as_json: bool,
    replace: bool,
    keep: bool,
    yes: bool,
    dry_run: bool,
    force: bool,
    reuse: bool,
) -> int:
    """Submit a workflow or a native job script, and print the run's id.

    A script gets the ARGUMENTs. Put -- before them if one begins with a dash.

    Example: hpctui submit align.yaml -c my-cluster --wait
    """
    source, conflicts = workflows.load_workflow(file, arguments), on_conflict(replace=replace, keep=keep)
    cluster = client.monitor(client.cluster_to_submit_to(source.workflow.cluster))
    submission = await prepare_submission(client, cluster.name, source, force=force, reuse=reuse)
    for warning in submission.checked():
        say(warning)
    _say_facts(submission.upload_facts())
    if dry_run:
        past = await cluster.past_usage(source.workflow.name)
        for name in filter(past.__contains__, source.workflow.jobs):
            say(str(past[name].beside(submission.proposal.plan.workflow.jobs[name])))
        _print_planned(await submission.what_would_run(), as_json=as_json)
        return 0
    if too_large := submission.size_warning():
        require_agreement([too_large], "Upload all that?", yes=yes)

    def announce() -> None:
        if as_json:
            print_json({"run": submission.run_id, "jobs": json_jobs(cluster, submission.selection().jobs)})
        else:
            click.echo(submission.run_id)

    try:
        remarks = await submission.send(say, conflicts)
    except Interrupted:
        announce()
        raise
    for remark in remarks:
        say(remark)
    if as_json and not wait:
        with suppress(Inconclusive):  # the receipts give ids, but only the queue tells who is held or runs already
            await cluster.poll()
    code = report_submission(client, submission.selection())
    if not as_json:
        announce()
    try:
        return await follow(client, [submission.selection()], just_submitted=True) if wait else code
    finally:
        if as_json:
            announce()


def _print_planned(planned: list[PlannedTasks], *, as_json: bool) -> None:
    if as_json:
        return print_json(planned)
    rows = [(each.job, f"{each.count:,}", "run" if each.runs else "reuse", each.reason, each.tasks) for each in planned]
    click.echo("\n".join(aligned([("JOB", "TASKS", "WOULD", "WHY", "WHICH"), *rows])))
    running = sum(each.count for each in planned if each.runs)
    return say(f"{running:,} of {plural(sum(each.count for each in planned), 'task')} would run; nothing was submitted")


@click.command("import")
@file_argument
@_script_arguments
@cluster_options
def import_(options: CommonOptions, file: Path, arguments: tuple[str, ...]) -> None:
    """Print a native job script as a workflow.

    Example: hpctui import job.sbatch > job.yaml
    """
    click.echo(workflows.import_script(file, *arguments), nl=False)


@click.command()
@click.argument("kind", type=click.Choice(["workflow", "settings", "site"]), default="workflow")
@cluster_options
def schema(options: CommonOptions, kind: Literal["workflow", "settings", "site"]) -> None:
    """Print the JSON Schema of a kind of file, for an editor's completion.

    Example: hpctui schema workflow > hpctui.schema.json
    """
    print_json(workflows.schema(kind))


COMMANDS = (render, submit, import_, schema)
