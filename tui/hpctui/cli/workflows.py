"""Commands that take a file."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import click
from msgspec.structs import replace

from hpctui.api.client import Workspace
from hpctui.api.report import json_jobs
from hpctui.api.targets import Target
from hpctui.cli.options import CommonOptions, cluster_options, file_argument, with_workspace
from hpctui.cli.output import print_json, say
from hpctui.cli.progress import follow, settled_in
from hpctui.files.schema import json_schema
from hpctui.files.sites import load_site
from hpctui.files.workflow import WorkflowFile, dump_workflow
from hpctui.model.errors import BadInput, Inconclusive, Problem
from hpctui.model.settings import ClusterSettings
from hpctui.model.site import Site
from hpctui.operations import submit as submission
from hpctui.operations.render import save_rendering
from hpctui.planning.checks import plan_problems
from hpctui.planning.opening import for_cluster, import_script, open_workflow
from hpctui.planning.plans import Destination, first_plan, new_run_id
from hpctui.planning.render import render_files
from hpctui.schedulers.registry import NATIVES, SCHEDULERS
from hpctui.tracking.dispatch import destination
from hpctui.tracking.poll import poll


def _check(source: WorkflowFile, found: list[Problem]) -> None:
    if errors := [problem for problem in found if not problem.warning]:
        raise BadInput(source.explain(errors))
    alike: dict[str, list[Problem]] = {}
    for problem in found:
        alike.setdefault(problem.message, []).append(problem)
    for first, *others in alike.values():
        say(source.explain([first]) + (f" (and {len(others):,} more like it)" if others else ""))


@click.command()
@file_argument
@click.option("--scheduler", type=click.Choice(list(SCHEDULERS), case_sensitive=False), help="Needs no connection.")
@click.option("--site", metavar="NAME|FILE", help="A site profile; needs no connection.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Save the files, with their submit.sh.")
@with_workspace
async def render(workspace: Workspace, file: Path, scheduler: str | None, site: str | None, out: Path | None) -> None:
    """Print every file that would be submitted.

    Example: hpctui render align.yaml --scheduler slurm
    """
    source = open_workflow(file)
    to = await _render_for(workspace, source.workflow.cluster, scheduler, site)
    workflow = for_cluster(source, to.cluster)
    plan = first_plan(workflow, to, new_run_id(workflow.name), time.time())
    _check(source, plan_problems(plan, to.scheduler))
    files = render_files(plan, to.scheduler, workflow.workdir or to.cluster.workdir or ".")
    if out:
        save_rendering(plan, files, out)
        say(f"saved in {out}; on the cluster, {out / 'submit.sh'} submits {plan.run}")
    else:
        click.echo("\n".join(f"==> {path} <==\n{text}" for path, text in files.items()), nl=False, color=True)


async def _render_for(workspace: Workspace, named: str | None, scheduler: str | None, site: str | None) -> Destination:
    if not scheduler and not site:
        connection = workspace.connection(workspace.destination(named))
        if known := connection.known_scheduler:
            return Destination(known, connection.site, connection.settings)
        return await destination(connection, arrays=True)
    cluster = workspace.cluster(name) if (name := workspace.chosen or named) else ClusterSettings()
    profile = load_site(chosen, NATIVES) if (chosen := site or cluster.site) else Site()
    if scheduler and not site and profile.scheduler not in (None, scheduler):
        profile = Site()
    if not (scheduler := scheduler or profile.scheduler or cluster.scheduler):
        raise BadInput(f"the site {site} names no scheduler; add --scheduler")
    return Destination(SCHEDULERS[scheduler](), profile, replace(cluster, scheduler=scheduler))


@click.command()
@file_argument
@click.option("--wait", is_flag=True, help="Follow the run to its end.")
@click.option("--json", "as_json", is_flag=True, help="Print the run and its jobs as JSON.")
@with_workspace
async def submit(workspace: Workspace, file: Path, wait: bool, as_json: bool) -> int:
    """Submit a workflow or a native job script, and print the run's id.

    Example: hpctui submit align.yaml -c my-cluster --wait
    """
    source = open_workflow(file)
    connection = workspace.connection(workspace.destination(source.workflow.cluster))
    proposal = await submission.propose(connection, for_cluster(source, connection.settings))
    _check(source, proposal.problems)
    for twin in proposal.live_namesakes:
        say(f"warning: {twin}, an earlier run of {source.workflow.name}, is still live")
    target = Target(connection, proposal.plan.run)

    def announce() -> None:
        if as_json:
            print_json({"run": target.run, "jobs": json_jobs([(connection, target.jobs())])})
        else:
            click.echo(target.run)

    try:
        view = await submission.submit(connection, proposal, say)
    except submission.Interrupted:
        announce()
        raise
    for remark in submission.scheduler_remarks(connection, view):
        say(remark)
    if as_json and not wait:
        with suppress(Inconclusive):  # the receipts give ids, but only the queue tells who is held or runs already
            await poll(connection, [target.run])
    code = settled_in(target)
    if not as_json:
        announce()
    try:
        return await follow(workspace, [target], new=True) if wait else code
    finally:
        if as_json:
            announce()


@click.command("import")
@file_argument
@cluster_options
def import_(options: CommonOptions, file: Path) -> None:
    """Print a native job script as a workflow.

    Example: hpctui import job.sbatch > job.yaml
    """
    click.echo(dump_workflow(import_script(file)), nl=False)


@click.command()
@click.argument("kind", type=click.Choice(["workflow", "settings", "site"]), default="workflow")
@cluster_options
def schema(options: CommonOptions, kind: Literal["workflow", "settings", "site"]) -> None:
    """Print the JSON Schema of a kind of file, for an editor's completion.

    Example: hpctui schema workflow > hpctui.schema.json
    """
    print_json(json_schema(kind, NATIVES))


COMMANDS = (render, submit, import_, schema)
