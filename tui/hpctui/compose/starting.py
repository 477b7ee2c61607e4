"""Where a draft starts: a file, an example, a template, an earlier draft, or a job on a cluster."""

import os
from contextlib import suppress
from importlib import resources
from pathlib import Path

from msgspec.structs import replace

from hpctui.compose.clusters import KnownClusters
from hpctui.compose.draft import Draft, kept_drafts
from hpctui.files.disk import read_text
from hpctui.files.document import get_value, set_value
from hpctui.files.settings import config_path
from hpctui.files.sheets import read_sheet
from hpctui.files.workflow import dump_workflow
from hpctui.files.yaml.writer import Plain
from hpctui.launchers.launch import program_words
from hpctui.model.errors import BadInput
from hpctui.model.run import PlannedRun
from hpctui.model.selection import Selection
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import slug
from hpctui.model.units import Duration
from hpctui.model.workflow import Workflow, layered
from hpctui.planning.importing import script_as_workflow
from hpctui.planning.opening import SHELL_SUFFIXES, WORKFLOW_SUFFIXES, is_script


def last_draft() -> Draft | None:
    """Return the draft that was being written when a dashboard last closed, if any."""
    return next((Draft.resume(copy, kept) for copy, kept in kept_drafts().items() if not kept.aside), None)


def from_file(path: Path) -> Draft:
    """Return a draft of a file, with any unsaved changes that were made to this very text.

    A script is converted to a workflow, and its file is left alone.
    """
    text = read_text(path) if os.path.lexists(path) else ""
    if text and is_script(text, path):
        return _draft_of(script_as_workflow(text, path))
    for copy, kept in kept_drafts().items():
        if (kept.file, kept.saved) == (str(path.absolute()), text):
            return Draft.resume(copy, kept)
    return Draft(text, path)


def from_template(path: Path) -> Draft:
    """Return a draft with a template's text, and with no file of its own. A table beside it is written into it."""
    text = read_text(path)
    with suppress(BadInput):
        if isinstance(name := get_value(text, ["defaults", "table"]), str) and (path.parent / name).is_file():
            columns = read_sheet(path.parent / name, name).columns
            rows: Plain = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
            text = set_value(text, ["defaults", "table"], rows)
    return Draft(text)


def description_of(path: Path) -> str:
    """Return the first sentence of the comment at the top of a file, or ""."""
    with suppress(BadInput):
        if (line := read_text(path).partition("\n")[0]).startswith("#"):
            return line.lstrip("# ").partition(". ")[0].rstrip(".")
    return ""


def examples() -> list[Path]:
    """Return the example workflows that ship with hpctui."""
    return sorted(Path(str(resources.files("hpctui") / "presets" / "examples")).glob("*.yaml"))


def template_folder(config: Path | None) -> Path:
    """Return the folder of the user's templates, beside the settings."""
    return config_path(config).parent / "templates"


def templates(config: Path | None) -> list[Path]:
    """Return the user's templates, sorted by name."""
    return sorted(template_folder(config).glob("*.yaml"))


def files_like(typed: str) -> list[str]:
    """Return the folders, workflows and scripts whose paths start with what was typed."""
    folder, start = typed[: typed.rfind("/") + 1], typed.rpartition("/")[2]
    suffixes, found = (*WORKFLOW_SUFFIXES, ".sub", ".dag", *SHELL_SUFFIXES), []
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder or ".")) as entries:  # noqa: PTH111
        for each in entries:
            wanted = each.name.startswith(start) and (start or not each.name.startswith("."))
            if wanted and (each.is_dir() or each.name.endswith(suffixes)):
                found.append(folder + each.name + "/" * each.is_dir())
    return sorted(found, key=lambda path: (path.endswith("/"), path))


async def from_selection(clusters: KnownClusters, selection: Selection) -> Draft:
    """Return a draft like the selected jobs: some jobs of a run, or a job that was submitted without hpctui."""
    session, jobs = clusters.session(selection.cluster), selection.jobs
    job = jobs[0]
    if run := session.run_of(job):
        names = {run.attempts[each.token].job for each in jobs}
        return _draft_of(replace(_workflow_of_jobs(run, names, session.settings.defaults), cluster=session.name))
    workflow = script_as_workflow(await session.drive(session.scheduler.stored_script(job)), Path(slug(job.name)))
    # Options on the submit command's line beat the script's, and only the scheduler's record has them.
    time = Duration(job.time_limit) if job.time_limit else None
    asked = JobSpec(queue=job.queue or None, account=job.account or None, time=time)
    specs = {name: layered(spec, asked) for name, spec in workflow.jobs.items()}
    return _draft_of(replace(workflow, jobs=specs, cluster=session.name, workdir=job.workdir or workflow.workdir))


def _workflow_of_jobs(run: PlannedRun, names: set[str], defaults: JobSpec) -> Workflow:
    """Return a workflow of a run's named jobs, without the defaults that the site and the cluster will add again."""
    workflow, jobs = run.workflow, {}
    base = layered(run.plans[-1].site.defaults, defaults)
    for name in filter(names.__contains__, workflow.jobs):
        job = workflow.jobs[name]
        if job.script:  # which refuses one that went in as it is
            (own,) = script_as_workflow(
                workflow.scripts[job.script], Path(job.script), program_words((), job.args)
            ).jobs.values()
            job = replace(job, script=None, args={}, run=own.run, command=own.command, cwd=job.cwd)
        setup = job.setup[len(base.setup) :] if job.setup[: len(base.setup)] == base.setup else job.setup
        parents = {kind.value: tuple(filter(names.__contains__, getattr(job, kind))) for kind in DependencyKind}
        job = job.without(base)
        native = {
            name: kept for name, keys in job.native.items() if (kept := {k: v for k, v in keys.items() if v != []})
        }
        jobs[name] = replace(job, setup=setup, native=native, **parents)
    snapshot = run.plans[0].own_folder or workflow.snapshot  # naming the workdir would change the default
    return replace(workflow, jobs=jobs, workdir=workflow.workdir or run.shared_workdir, snapshot=snapshot)


def _draft_of(workflow: Workflow) -> Draft:
    return Draft(dump_workflow(workflow), folder=Path(workflow.folder) if workflow.folder else None)
