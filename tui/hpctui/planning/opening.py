"""Opening what a user hands us: a workflow file, or a native job script."""

import itertools
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from hpctui.files.disk import folder_of, read_text
from hpctui.files.document import get_value
from hpctui.files.workflow import WorkflowFile, read_workflow
from hpctui.files.yaml.problems import BadFile, Source
from hpctui.files.yaml.tree import tidy
from hpctui.model.errors import BadInput
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import words
from hpctui.model.spec import WORK_KEYS, JobSpec
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.schedulers.base import ImportedScript, Scheduler
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from hpctui.schedulers.script import interpreter

WORKFLOW_SUFFIXES = (".yaml", ".yml", ".json")
SHELL_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".pbs", ".lsf", ".job")

_BASH = re.compile(r"(?:\S*/env +|\S*/)?bash(?: +(-[eux]+))?")
_CHANGES_PARSING = re.compile(r"\bshopt\b.*\b(extglob|expand_aliases)\b")
"""`run` is parsed whole before its first line runs, so these would come too late."""


def open_workflow(path: Path) -> WorkflowFile:
    """A script becomes a workflow of one job, which runs it as it is."""
    text = read_text(path)
    if not is_script(text, path):
        return read_workflow(text, path, NATIVE_OPTIONS)
    _, native = _read(text, path)
    workflow = Workflow(
        name=_name(native.name or path.stem),
        jobs={_name(native.name or path.name): JobSpec(script=path.name)},
        folder=folder_of(path),
        scripts={path.name: text},
    )
    return WorkflowFile(workflow, Source(str(path)), is_script=True)


def for_cluster(source: WorkflowFile, cluster: ClusterSettings) -> Workflow:
    """On this machine a script starts in the current folder, as the scheduler's own command would start it."""
    return replace(source.workflow, workdir=".") if source.is_script and not cluster.host else source.workflow


def is_script(text: str, path: Path) -> bool:
    if path.suffix.lower() in WORKFLOW_SUFFIXES:
        return False
    if text.startswith("#!") or path.suffix.lower() in SHELL_SUFFIXES:
        return True
    with suppress(BadFile):
        if any(get_value(text, [key]) for key in ("jobs", *WORK_KEYS)):
            return False
    return any(adapter().read(text) for adapter in SCHEDULERS.values())


def import_script(path: Path) -> Workflow:
    text = read_text(path)
    if not is_script(text, path):
        raise BadInput(printable(f"{path}: this is no job script: it has no #! line, and no scheduler's directives"))
    return script_as_workflow(text, path)


def script_as_workflow(text: str, path: Path) -> Workflow:
    """A workflow that makes the same request and does the same work, without the script's file."""
    text = tidy(text)  # as any workflow's text is
    scheduler, native = _read(text, path)
    spec, workdir = native.spec, None
    if spec.run is not None:
        spec = replace(spec, run=_as_run(text, _comments(text, native.header) + spec.run))
    if scheduler and spec.cwd and scheduler.keeps_own_logs(spec):  # its logs' paths are relative to that folder too
        spec, workdir = replace(spec, cwd=None), spec.cwd
    name = _name(native.name or path.stem)
    jobs = {name: replace(spec, setup=(*_own_index(scheduler, spec), *spec.setup))}
    return Workflow(name=name, workdir=workdir, jobs=jobs, folder=folder_of(path))


def _read(text: str, path: Path) -> tuple[Scheduler | None, ImportedScript]:
    if "\0" in text:
        raise BadInput(printable(f"{path}: this is a program, not a script; run it with `command:` in a workflow"))
    for adapter in SCHEDULERS.values():
        if native := (scheduler := adapter()).read(text):
            return scheduler, native
    lines = text.split("\n")
    if not (body := "\n".join(lines[len(_top(text)) :]).strip("\n")):
        raise BadInput(printable(f"{path}: this script has nothing to run"))
    return None, ImportedScript(None, JobSpec(run=body + "\n"))


def _name(text: str) -> str:
    return printable(text).replace("/", "_").strip() or "job"


def _top(text: str) -> list[str]:
    """The lines above the first command."""
    return list(itertools.takewhile(lambda line: line.strip()[:1] in ("", "#"), text.split("\n")))


def _comments(text: str, header: tuple[str, ...]) -> str:
    """What is said above the first command, and beside the directives."""
    kept = []
    for line in map(str.rstrip, _top(text)[text.startswith("#!") :]):
        if line not in header:
            kept.append(line.lstrip())
        elif remark := re.fullmatch(r"\S+\s+(.*?)\s+#+\s*(.+)", line):
            kept.append(f"# {remark[1]}: {remark[2]}")
    return "".join(f"{line}\n" for line in kept if line)


def _as_run(script: str, body: str) -> str:
    """`run` is bash that stops at the first failure, which a script is only if it says so."""
    program = interpreter(script)
    if (bash := _BASH.fullmatch(" ".join(program))) and not _CHANGES_PARSING.search(body):
        options = f"set {bash[1]}\n" if bash[1] else ""
        return f"set +e +o pipefail  # as in the script, a failed command does not end the job\n{options}{body}"
    end = next(word for n in itertools.count() if (word := f"SCRIPT{n or ''}") not in body.split("\n"))
    return f"exec {words(program)} /dev/fd/9 9<<'{end}'\n{body}{end}\n"


def _own_index(scheduler: Scheduler | None, spec: JobSpec) -> tuple[str, ...]:
    """The script reads its scheduler's variable, which is unset elsewhere, and differs once an array is renumbered."""
    variable = re.fullmatch(r"\$\{?(\w+)\}?", scheduler.dialect.slot) if scheduler and spec.array else None
    line = f"export {variable[1]}=$HPCTUI_INDEX" if variable and variable[1].isidentifier() else None
    return (line,) if line and line not in spec.setup else ()
