"""Opening a user's file as a workflow, whether it is a workflow file or a native job script."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError
from pathlib import Path

from msgspec.structs import replace

from hpctui.files.disk import folder_of, read_text
from hpctui.files.document import get_value
from hpctui.files.workflow import WorkflowFile, read_workflow
from hpctui.files.yaml.problems import BadFile, Source
from hpctui.model.errors import BadInput, Problem
from hpctui.model.settings import ClusterSettings
from hpctui.model.spec import WORK_KEYS, JobSpec
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.registry import NATIVE_OPTIONS, working_adapters
from hpctui.schedulers.writer import ImportedScript

WORKFLOW_SUFFIXES = (".yaml", ".yml", ".json")
SHELL_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".pbs", ".lsf", ".job", ".sge", ".qsub")

NO_ARGUMENTS = "a submit file takes no arguments from outside; write them in its `arguments`"


def open_workflow(path: Path, arguments: Sequence[str] = ()) -> WorkflowFile:
    """Read a workflow file or a job script. A script becomes one job, which runs it unchanged with the arguments."""
    text = read_text(path)
    if not is_script(text, path):
        if arguments:
            raise BadInput(printable(f'{path} is a workflow and takes no arguments, but got "{arguments[0]}"'))
        return read_workflow(text, path, NATIVE_OPTIONS)
    name, header = None, tuple[str, ...]()
    if not (jobs := verbatim_jobs(text, path)):
        _, imported = parse_script(text, path)
        name, header = imported.name, imported.header
        jobs = {safe_name(name or path.name): JobSpec(script=path.name, args=tuple(arguments) or {})}
    elif arguments:
        raise BadInput(printable(f"{path}: {NO_ARGUMENTS}"))
    workflow = Workflow(
        name=safe_name(name or path.stem), jobs=jobs, folder=folder_of(path), file=path.name, scripts={path.name: text}
    )
    try:
        workflow.order()
    except CycleError as error:
        raise BadInput(printable(f"{path}: these wait for each other: {', '.join(error.args[1][1:])}")) from None
    return WorkflowFile(workflow, ScriptSource(str(path), text=text, header=header), is_script=True)


class ScriptSource(Source, frozen=True):
    """Explains a problem by the line of the directive that it names."""

    text: str = ""
    header: tuple[str, ...] = ()

    def explain(self, problems: Iterable[Problem]) -> str:
        return "\n".join(Source(self.name, {(): self._line_of(each)}).explain([each]) for each in problems)

    def _line_of(self, problem: Problem) -> int:
        flag = re.search(r"(?<![\w-])--?[A-Za-z][\w-]*", problem.message)
        named = (line for line in self.header if flag and re.search(rf"\s{flag[0]}(?![A-Za-z_-])", line))
        return self.text.count("\n", 0, max(0, self.text.find(next(named, "")))) + 1


def verbatim_jobs(text: str, path: Path) -> dict[str, JobSpec] | None:
    """Return the jobs of a file that its scheduler must get as it is, or None for any other."""
    if "\0" in text:
        return None
    return next(filter(None, (each().verbatim_jobs(text, path.name) for each in working_adapters())), None)


def reopen_workflow(submitted: Workflow, cluster: ClusterSettings) -> Workflow:
    """Read the file of a submitted workflow again. A job script keeps its arguments, and its job's name."""
    name, job = next(iter(submitted.jobs.items()))
    if submitted.verbatim_for:
        return replace(submitted, scripts={submitted.file: read_text(Path(submitted.folder, submitted.file))})
    is_own_script = job.script == submitted.file and isinstance(job.args, tuple)
    source = open_workflow(Path(submitted.folder, submitted.file), tuple(job.args) if is_own_script else ())
    workflow = workflow_for_cluster(source, cluster)
    if source.is_script:
        return replace(workflow, name=submitted.name, jobs=dict.fromkeys([name], *workflow.jobs.values()))
    return workflow


def workflow_for_cluster(source: WorkflowFile, cluster: ClusterSettings) -> Workflow:
    """Return the workflow to submit to this cluster.

    On this machine a script starts in the current folder, as the scheduler's own command would start it.
    """
    workflow = source.workflow
    if cluster.host or not workflow.scripts:
        return workflow

    def located(job: JobSpec) -> JobSpec:
        path = job.script and os.path.normpath(Path(workflow.folder, job.script).absolute())
        return replace(job, script_on_cluster=path)

    jobs = {name: located(job) for name, job in workflow.jobs.items()}
    workdir = "." if source.is_script else workflow.workdir
    return replace(workflow, workdir=workdir, defaults=located(workflow.defaults), jobs=jobs)


def is_script(text: str, path: Path) -> bool:
    """Whether a file is a job script rather than a workflow, judged by its suffix and its text."""
    if path.suffix.lower() in WORKFLOW_SUFFIXES:
        return False
    if text.startswith("#!") or path.suffix.lower() in SHELL_SUFFIXES:
        return True
    with suppress(BadFile):
        if any(get_value(text, [key]) for key in ("jobs", *WORK_KEYS)):
            return False
    return bool(verbatim_jobs(text, path)) or any(adapter().read(text) for adapter in working_adapters())


def parse_script(text: str, path: Path) -> tuple[Scheduler | None, ImportedScript]:
    """Return the scheduler whose directives the script has, if any, and the script's request and work."""
    if "\0" in text:
        raise BadInput(printable(f"{path}: this is a program, not a script; run it with `command:` in a workflow"))
    for adapter in working_adapters():
        if imported := (scheduler := adapter()).read(text):
            return scheduler, imported
    lines = text.split("\n")
    if not (body := "\n".join(lines[len(leading_lines(text)) :]).strip("\n")):
        raise BadInput(printable(f"{path}: this script has nothing to run"))
    return None, ImportedScript(None, JobSpec(run=body + "\n"))


def safe_name(text: str) -> str:
    """Return a script's name or title as the name of a job or a workflow."""
    return printable(text).replace("/", "_").strip() or "job"


def leading_lines(text: str) -> list[str]:
    """Return the lines above the first command."""
    return list(itertools.takewhile(lambda line: line.strip()[:1] in ("", "#"), text.split("\n")))
