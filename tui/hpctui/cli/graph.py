"""The command that prints a DAG."""

from pathlib import Path

import click

from hpctui.api.client import Workspace
from hpctui.api.targets import resolve
from hpctui.cli.options import with_workspace
from hpctui.model.errors import BadInput, Refused
from hpctui.planning.opening import WORKFLOW_SUFFIXES, open_workflow


@click.command()
@click.argument("target", metavar="TARGET|FILE")
@click.option("--format", "form", type=click.Choice(["text", "dot"]), default="text", help="`dot` is for Graphviz.")
@with_workspace
async def graph(workspace: Workspace, target: str, form: str) -> None:
    """Print the DAG of a workflow file, of a run, or around a job that was submitted in another way.

    Example: hpctui graph align.yaml --format dot | dot -Tsvg > align.svg
    """
    # Drawing needs Rich, which the other commands should not wait for.
    from hpctui.drawing.export import pipeline_as, workflow_as
    from hpctui.drawing.pipelines import pipeline_of

    if not target:
        raise BadInput("name a workflow file, a run or a job")
    path = Path(target)
    if path.suffix.lower() in WORKFLOW_SUFFIXES or (path.exists() and not path.is_dir()):
        click.echo(workflow_as(form, open_workflow(path).workflow), nl=False)
        return
    found, *_ = await resolve(workspace, [target])
    connection = found.connection
    if not (pipeline := pipeline_of(connection.snapshot, found.run, found.id)):
        raise Refused(f"there is no run or job {target} on {connection.name}")
    click.echo(pipeline_as(form, pipeline, connection.now()), nl=False)


COMMANDS = (graph,)
