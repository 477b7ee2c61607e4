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
from hpctui.model.shell import words
from hpctui.model.site import Site
from hpctui.model.spec import WORK_KEYS, JobSpec
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.program import interpreter
from hpctui.schedulers.registry import NATIVE_OPTIONS, working_adapters
from hpctui.schedulers.writer import ImportedScript

WORKFLOW_SUFFIXES = (".yaml", ".yml", ".json")
SHELL_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".pbs", ".lsf", ".job", ".sge", ".qsub")

_NO_ARGUMENTS = "a submit file takes no arguments from outside; write them in its `arguments`"
_BASH = re.compile(r"(?:\S*/env +|\S*/)?bash(?: +(-[eux]+))?")
_CHANGES_PARSING = re.compile(r"\bshopt\b.*\b(extglob|expand_aliases)\b")
"""Shell options that change parsing. They come too late in `run`, which is parsed whole before its first line runs."""
_USES_OWN_FILE = re.compile(
    r"(?m)^(?!.*(?:awk|basename|[Uu]sage))[^#\n]*\$\{?0\b|BASH_SOURCE|__file__|multiprocessing|\bCommand\b=|squeue.*%o"
)


def open_workflow(path: Path, arguments: Sequence[str] = ()) -> WorkflowFile:
    """Read a workflow file or a job script. A script becomes one job, which runs it unchanged with the arguments."""
    text = read_text(path)
    if not is_script(text, path):
        if arguments:
            raise BadInput(printable(f'{path} is a workflow and takes no arguments, but got "{arguments[0]}"'))
        return read_workflow(text, path, NATIVE_OPTIONS)
    name, header = None, tuple[str, ...]()
    if not (jobs := _verbatim_jobs(text, path)):
        _, imported = _parse_script(text, path)
        name, header = imported.name, imported.header
        jobs = {_safe_name(name or path.name): JobSpec(script=path.name, args=tuple(arguments) or {})}
    elif arguments:
        raise BadInput(printable(f"{path}: {_NO_ARGUMENTS}"))
    workflow = Workflow(
        name=_safe_name(name or path.stem), jobs=jobs, folder=folder_of(path), file=path.name, scripts={path.name: text}
    )
    try:
        workflow.order()
    except CycleError as error:
        raise BadInput(printable(f"{path}: these wait for each other: {', '.join(error.args[1][1:])}")) from None
    return WorkflowFile(workflow, _ScriptSource(str(path), text=text, header=header), is_script=True)


class _ScriptSource(Source, frozen=True):
    """Explains a problem by the line of the directive that it names."""

    text: str = ""
    header: tuple[str, ...] = ()

    def explain(self, problems: Iterable[Problem]) -> str:
        return "\n".join(Source(self.name, {(): self._line_of(each)}).explain([each]) for each in problems)

    def _line_of(self, problem: Problem) -> int:
        flag = re.search(r"(?<![\w-])--?[A-Za-z][\w-]*", problem.message)
        named = (line for line in self.header if flag and re.search(rf"\s{flag[0]}(?![A-Za-z_-])", line))
        return self.text.count("\n", 0, max(0, self.text.find(next(named, "")))) + 1


def _verbatim_jobs(text: str, path: Path) -> dict[str, JobSpec] | None:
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
    return bool(_verbatim_jobs(text, path)) or any(adapter().read(text) for adapter in working_adapters())


def import_script(path: Path, arguments: Sequence[str] = ()) -> Workflow:
    """Read a job script and convert it to a workflow, or raise if the file is no job script.

    A script that uses its own file stays in that file, which the workflow names.
    """
    text = read_text(path)
    if not is_script(text, path):
        raise BadInput(printable(f"{path}: this is no job script: it has no #! line, and no scheduler's directives"))
    _require_trackable(text, path)
    if _USES_OWN_FILE.search(text) and not _verbatim_jobs(text, path):
        workflow = open_workflow(path, arguments).workflow
        jobs = {name: replace(job, script=str(path)) for name, job in workflow.jobs.items()}
        return replace(workflow, jobs=jobs, folder=str(Path.cwd()), file="", scripts={str(path): text})
    return script_as_workflow(text, path, arguments)


def _require_trackable(text: str, path: Path) -> None:
    """Raise if the script has a directive for which its own scheduler's adapter would refuse the workflow."""
    scheduler, imported = (None, None) if _verbatim_jobs(text, path) else _parse_script(text, path)
    if scheduler and imported:
        problems = scheduler.problems(scheduler.as_by_hand(imported.spec), Site())
        if errors := [each for each in problems if not each.warning and each.path[-1:] == ("directives",)]:
            raise BadInput(_ScriptSource(str(path), text=text, header=imported.header).explain(errors))


def script_as_workflow(text: str, path: Path, arguments: Sequence[str] = ()) -> Workflow:
    """Return a workflow that makes the script's request and does its work, without needing the script's file."""
    for adapter in working_adapters():
        if faults := adapter().unconvertible_lines(text):
            lines = [printable(f"{path}:{number}: {why}") for number, why in faults]
            raise BadInput(
                "\n".join([*lines, "no workflow does just the same; `hpctui submit` takes the file as it is"])
            )
    scheduler, imported = _parse_script(text, path)
    spec = imported.spec
    if spec.run is not None:
        body = spec.run[: spec.run.find("\n", len(spec.run.rstrip())) + 1] or spec.run  # no blank lines at its end
        spec = replace(spec, run=_as_run_value(text, _leading_comments(text, imported.header) + body, arguments))
    if arguments and scheduler and not scheduler.dialect.prefix:
        raise BadInput(printable(f"{path}: {_NO_ARGUMENTS}"))
    for each in [scheduler] if scheduler else [kind() for kind in working_adapters() if kind.name in text.lower()]:
        spec = each.as_by_hand(spec)
    spec = replace(spec, setup=(*_export_scheduler_index(scheduler, spec), *spec.setup))
    jobs = {_safe_name(imported.name or path.name): spec}
    return Workflow(name=_safe_name(imported.name or path.stem), jobs=jobs, folder=folder_of(path))


def _parse_script(text: str, path: Path) -> tuple[Scheduler | None, ImportedScript]:
    """Return the scheduler whose directives the script has, if any, and the script's request and work."""
    if "\0" in text:
        raise BadInput(printable(f"{path}: this is a program, not a script; run it with `command:` in a workflow"))
    for adapter in working_adapters():
        if imported := (scheduler := adapter()).read(text):
            return scheduler, imported
    lines = text.split("\n")
    if not (body := "\n".join(lines[len(_leading_lines(text)) :]).strip("\n")):
        raise BadInput(printable(f"{path}: this script has nothing to run"))
    return None, ImportedScript(None, JobSpec(run=body + "\n"))


def _safe_name(text: str) -> str:
    return printable(text).replace("/", "_").strip() or "job"


def _leading_lines(text: str) -> list[str]:
    """Return the lines above the first command."""
    return list(itertools.takewhile(lambda line: line.strip()[:1] in ("", "#"), text.split("\n")))


def _leading_comments(text: str, header: tuple[str, ...]) -> str:
    """Return the comments above the first command, with those at the ends of directive lines."""
    kept = []
    for line in map(str.rstrip, _leading_lines(text)[text.startswith("#!") :]):
        if line not in header:
            kept.append(line.lstrip())
        elif remark := re.fullmatch(r"\S+\s+(.*?)\s+#+\s*(.+)", line):
            kept.append(f"# {remark[1]}: {remark[2]}")
    return "".join(f"{line}\n" for line in kept if line)


def _as_run_value(script: str, body: str, arguments: Sequence[str]) -> str:
    """Return a `run` value that behaves as the script does.

    `run` is bash that stops at the first failure. A script may have another interpreter, and stops only if it says so.
    """
    program = interpreter(script)
    if (bash := _BASH.fullmatch(" ".join(program))) and not _CHANGES_PARSING.search(body):
        options = f"set {bash[1]}\n" if bash[1] else ""
        options += f"set -- {words(arguments)}\n" if arguments else ""
        return f"set +e +o pipefail  # as in the script, a failed command does not end the job\n{options}{body}"
    end = next(word for n in itertools.count() if (word := f"SCRIPT{n or ''}") not in body.split("\n"))
    return f"exec {words([*program, '/dev/fd/9', *arguments])} 9<<'{end}'\n{body}{end}\n"


def _export_scheduler_index(scheduler: Scheduler | None, spec: JobSpec) -> tuple[str, ...]:
    """Return the `setup` line, if one is needed, that sets the scheduler's index variable to the task's index.

    The script reads that variable, which is unset on other schedulers, and differs once an array is renumbered.
    """
    variable = re.fullmatch(r"\$\{?(\w+)\}?", scheduler.dialect.slot) if scheduler and spec.array else None
    line = f"export {variable[1]}=$HPCTUI_INDEX" if variable and variable[1].isidentifier() else None
    return (line,) if line and line not in spec.setup else ()
