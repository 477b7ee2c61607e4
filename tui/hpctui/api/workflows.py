"""Reading, rendering, converting and drawing workflows. None of it submits anything."""

import asyncio
import datetime
import numbers
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.api.submitting import checked_problems
from hpctui.files.schema import json_schema
from hpctui.files.sites import load_site
from hpctui.files.workflow import WorkflowFile, dump_workflow, read_workflow
from hpctui.files.yaml.problems import BadFile, Source
from hpctui.model.conflicts import OnConflict, decide
from hpctui.model.errors import BadInput, Inconclusive, Problem, Refused
from hpctui.model.run import Plan
from hpctui.model.settings import ClusterSettings
from hpctui.model.site import Site
from hpctui.model.spelling import spelling_advice
from hpctui.model.text import printable
from hpctui.operations.render import rendering_conflicts, save_rendering
from hpctui.operations.transfer.choosing import ChosenFiles, choose_files
from hpctui.operations.transfer.describing import upload_facts
from hpctui.planning import importing, opening
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.globs import expand_globs
from hpctui.planning.plans import first_plan, new_run_id
from hpctui.planning.render import render_files
from hpctui.planning.sharing import overlap_problems
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from hpctui.tracking.destination import destination

WorkflowSource = str | os.PathLike[str] | Mapping[Any, Any]
"""The path of a workflow file or a job script, or a mapping with a workflow file's keys."""
GraphFormat = Literal["text", "dot"]


class Rendering(Struct, frozen=True):
    """Every file that a submission would put on the cluster."""

    plan: Plan
    files: dict[str, str]
    """The text of each file, by its path in the plan's folder."""
    warnings: list[str]
    upload_facts: list[tuple[str, str]] = []
    """Lines on what would be uploaded and what would be left out, each with its label."""

    def save(self, folder: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the files, with a submit.sh that submits them once without hpctui.

        Raises Refused if other files are in the way, unless `replace`, which keeps them beside the new ones.
        """
        save_rendering(self.plan, self.files, Path(folder), replace=replace)


async def save_or_ask(rendering: Rendering, folder: Path, on_conflict: OnConflict) -> None:
    """Save a rendering, once it is decided that any files in its way are to be replaced."""
    if question := rendering_conflicts(rendering.plan, rendering.files, folder):
        await decide(question, on_conflict)
    rendering.save(folder, replace=bool(question))


def load_workflow(source: WorkflowSource, arguments: Sequence[object] = ()) -> WorkflowFile:
    """Read and check a workflow, or a job script with its arguments.

    A mapping is read as if it were the file workflow.yaml in the current folder.
    """
    if not isinstance(source, Mapping):
        return opening.open_workflow(Path(source), [str(word) for word in arguments])
    if arguments:
        raise BadInput("only a job script takes arguments; in a workflow, give the job `args`")
    import yaml  # takes a while, and many commands read no file

    try:
        text = yaml.safe_dump(_as_yaml(source, ()), sort_keys=False, width=2**30)
        workflow = read_workflow(text, Path("workflow.yaml"), NATIVE_OPTIONS).workflow
        return WorkflowFile(replace(workflow, file=""), _MappingSource(""))
    except RecursionError:
        raise BadInput("this workflow is inside itself, so it would never end") from None
    except BadFile as error:
        raise BadInput(_MappingSource("").explain(error.problems)) from None


class _MappingSource(Source, frozen=True):
    """Explains problems by their keys alone, as a mapping has no lines."""

    def explain(self, problems: Iterable[Problem]) -> str:
        return "\n".join(printable("warning: " * problem.warning + str(problem)) for problem in problems)


def _as_yaml(value: object, path: tuple[str, ...]) -> object:
    """Return a Python value in the types that a file has. YAML 1.1 loaders turn the key `on` into True."""
    match value:
        case None | bool():
            return value
        case Mapping():
            keys = {key: "on" if key is True else "off" if key is False else str(key) for key in value}
            return {keys[key]: _as_yaml(each, (*path, keys[key])) for key, each in value.items()}
        case list() | tuple() | range():
            return [_as_yaml(each, path) for each in value]
        case str() | numbers.Real() | datetime.date():
            return str(value)
        case os.PathLike():
            return os.fsdecode(value)
    raise BadInput(str(Problem(path, f"takes text, a number, a list or a dict, not a {type(value).__name__}")))


async def render_workflow(
    client: Client, source: WorkflowFile, scheduler: str | None = None, site: str | None = None
) -> Rendering:
    """Render a workflow for its cluster or, with no connection, for a scheduler or a site."""
    if scheduler or site:
        return render_offline(client, source, scheduler, site)
    session = client.session(client.cluster_to_submit_to(source.workflow.cluster))
    try:
        to = await destination(session, arrays=True)
        with source.explaining():
            workflow = source.workflow
            if any(job.globs for job in (workflow.defaults, *workflow.jobs.values())):
                uploaded = (await asyncio.to_thread(choose_files, workflow)).files
                workflow = await session.drive(expand_globs(workflow, session.settings.workdir_of(workflow), uploaded))
        return _rendering(replace(source, workflow=workflow), to)
    except Inconclusive as error:
        if not (known := session.known_scheduler):
            raise
        rendering = _rendering(source, Destination(known, session.site, session.settings))
        warning = f"warning: these files are made without {session.name}'s limits and version: {error}"
        return replace(rendering, warnings=[*rendering.warnings, warning])


def render_offline(client: Client, source: WorkflowFile, scheduler: str | None, site: str | None) -> Rendering:
    """Render a workflow for a scheduler or a site, with the settings of its cluster if it names one."""
    named = client.chosen or source.workflow.cluster
    cluster = client.cluster_settings(named) if named else ClusterSettings()
    profile = load_site(chosen, NATIVE_OPTIONS) if (chosen := site or cluster.site) else Site()
    if scheduler and not site and profile.scheduler not in (None, scheduler):
        profile = Site()
    if not (scheduler := scheduler or profile.scheduler or cluster.scheduler):
        raise BadInput(f"the site {site} names no scheduler; add --scheduler" if site else "name a scheduler or a site")
    if scheduler not in SCHEDULERS:
        raise BadInput(f'there is no scheduler "{scheduler}"; {spelling_advice(scheduler, SCHEDULERS)}')
    return _rendering(source, Destination(SCHEDULERS[scheduler](), profile, replace(cluster, scheduler=scheduler)))


def _rendering(source: WorkflowFile, to: Destination) -> Rendering:
    workflow = opening.workflow_for_cluster(source, to.cluster)
    with source.explaining():
        plan = first_plan(workflow, to, new_run_id(workflow.name), time.time())
    problems, workdir = plan_problems(plan, to.scheduler), to.cluster.workdir_of(workflow)
    problems += (
        Problem(("jobs", name, "sweep"), "only a cluster can match a glob, so it stands as one value", warning=True)
        for name, job in plan.workflow.jobs.items()
        if any(job.sweep[key] == (pattern,) for key, pattern in job.globs.items())
    )
    try:
        chosen = choose_files(workflow)
    except (BadInput, Refused) as error:  # the scripts can be read before the files exist
        chosen = ChosenFiles(0)
        problems.append(Problem(("upload",), str(error).removeprefix("upload: "), warning=True))
    warnings = checked_problems(source, [*problems, *overlap_problems(plan, chosen.files)])
    facts = [("Snapshot", printable(plan.workdir_in(workdir)))] * plan.own_folder + upload_facts(chosen)
    return Rendering(plan, render_files(plan, to.scheduler, workdir), warnings, facts)


def render(
    workflow: WorkflowSource, *arguments: object, scheduler: str | None = None, site: str | None = None
) -> Rendering:
    """Return every file that would be submitted to a scheduler or a site, without a connection."""
    return render_offline(Client(), load_workflow(workflow, arguments), scheduler, site)


def graph(workflow: WorkflowSource, format: GraphFormat = "text") -> str:
    """Return the DAG of a workflow, as a drawing or in Graphviz's language."""
    from hpctui.drawing.export import workflow_as  # needs Rich, which the other commands should not wait for

    return workflow_as(format, load_workflow(workflow).workflow)


def import_script(path: str | os.PathLike[str], *arguments: object) -> str:
    """Return a native job script, with its arguments, as the text of a workflow file."""
    return dump_workflow(importing.import_script(Path(path), [str(word) for word in arguments]))


def schema(kind: Literal["workflow", "settings", "site"] = "workflow") -> dict[str, Any]:
    """Return the JSON Schema of a kind of file."""
    return json_schema(kind, NATIVE_OPTIONS)
