"""Converting a native job script to a workflow."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from hpctui.files.disk import folder_of, read_text
from hpctui.model.errors import BadInput
from hpctui.model.shell import words
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.planning.opening import (
    NO_ARGUMENTS,
    ScriptSource,
    is_script,
    leading_lines,
    open_workflow,
    parse_script,
    safe_name,
    verbatim_jobs,
)
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.program import interpreter
from hpctui.schedulers.registry import working_adapters

_BASH = re.compile(r"(?:\S*/env +|\S*/)?bash(?: +(-[eux]+))?")
_CHANGES_PARSING = re.compile(r"\bshopt\b.*\b(extglob|expand_aliases)\b")
"""Shell options that change parsing. They come too late in `run`, which is parsed whole before its first line runs."""
_USES_OWN_FILE = re.compile(
    r"(?m)^(?!.*(?:awk|basename|[Uu]sage))[^#\n]*\$\{?0\b|BASH_SOURCE|__file__|multiprocessing|\bCommand\b=|squeue.*%o"
)


def import_script(path: Path, arguments: Sequence[str] = ()) -> Workflow:
    """Read a job script and convert it to a workflow, or raise if the file is no job script.

    A script that uses its own file stays in that file, which the workflow names.
    """
    text = read_text(path)
    if not is_script(text, path):
        raise BadInput(printable(f"{path}: this is no job script: it has no #! line, and no scheduler's directives"))
    if verbatim_jobs(text, path):
        return script_as_workflow(text, path, arguments)
    _require_trackable(text, path)
    if _USES_OWN_FILE.search(text):
        workflow = open_workflow(path, arguments).workflow
        jobs = {name: replace(job, script=str(path)) for name, job in workflow.jobs.items()}
        return replace(workflow, jobs=jobs, folder=str(Path.cwd()), file="", scripts={str(path): text})
    return script_as_workflow(text, path, arguments)


def _require_trackable(text: str, path: Path) -> None:
    """Raise if the script has a directive for which its own scheduler's adapter would refuse the workflow."""
    scheduler, imported = parse_script(text, path)
    if scheduler:
        problems = scheduler.problems(scheduler.as_by_hand(imported.spec), Site())
        if errors := [each for each in problems if not each.warning and each.path[-1:] == ("directives",)]:
            raise BadInput(ScriptSource(str(path), text=text, header=imported.header).explain(errors))


def script_as_workflow(text: str, path: Path, arguments: Sequence[str] = ()) -> Workflow:
    """Return a workflow that makes the script's request and does its work, without needing the script's file."""
    for adapter in working_adapters():
        if faults := adapter().unconvertible_lines(text):
            lines = [printable(f"{path}:{number}: {why}") for number, why in faults]
            raise BadInput(
                "\n".join([*lines, "no workflow does just the same; `hpctui submit` takes the file as it is"])
            )
    scheduler, imported = parse_script(text, path)
    spec = imported.spec
    if spec.run is not None:
        body = spec.run[: spec.run.find("\n", len(spec.run.rstrip())) + 1] or spec.run  # no blank lines at its end
        spec = replace(spec, run=_as_run_value(text, _leading_comments(text, imported.header) + body, arguments))
    if arguments and scheduler and not scheduler.dialect.prefix:
        raise BadInput(printable(f"{path}: {NO_ARGUMENTS}"))
    for each in [scheduler] if scheduler else [kind() for kind in working_adapters() if kind.name in text.lower()]:
        spec = each.as_by_hand(spec)
    spec = replace(spec, setup=(*_export_scheduler_index(scheduler, spec), *spec.setup))
    jobs = {safe_name(imported.name or path.name): spec}
    return Workflow(name=safe_name(imported.name or path.stem), jobs=jobs, folder=folder_of(path))


def _leading_comments(text: str, header: tuple[str, ...]) -> str:
    """Return the comments above the first command, with those at the ends of directive lines."""
    kept = []
    for line in map(str.rstrip, leading_lines(text)[text.startswith("#!") :]):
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
