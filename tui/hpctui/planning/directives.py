"""Finds directives in a job's text that would have no effect, or another than by hand."""

import re
from collections.abc import Iterator

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.spec import JobSpec
from hpctui.planning.opening import NO_ARGUMENTS
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.registry import working_adapters

_SYSTEMS = {
    "#SBATCH": "Slurm", "#PBS": "PBS", "#BSUB": "LSF", "#$": "Grid Engine", "#MSUB": "Moab", "#COBALT": "Cobalt",
    "#OAR": "OAR", "#PJM": "PJM", "#FLUX:": "Flux",
}  # fmt: skip
_DIRECTIVE = re.compile(rf"^[ \t]*({'|'.join(map(re.escape, _SYSTEMS))})[ \t]*(--?[A-Za-z].*?)[ \t]*$", re.MULTILINE)
_ARRAY = re.compile(r"(?:^|\s)(-[taJ] *[0-9]+[-,][0-9]|--array|-J\s*\S*\[)")
_SUBMITS_ITSELF = re.compile(r"(?m)^[^#\n]*\b(sbatch|qsub|bsub)\b[^\n;|&]*[\s<\"]\$\{?(0|BASH_SOURCE)\b")


def directive_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Yield the errors and warnings about directives in the job's script or shell text."""
    spec = plan.spec(attempt)
    if spec.script:
        yield from _script_problems(plan.workflow.scripts[spec.script], spec, scheduler)
    for key, text in (("run", spec.run or ""), ("setup", "\n".join(spec.setup)), ("each", "\n".join(spec.each))):
        yield from _shell_text_problems(key, text)


def renumbering_problems(plan: Plan, scheduler: Scheduler) -> Iterator[Problem]:
    """Yield an error for each job whose directives name files by the index, where the scheduler gets other indices."""
    pattern = scheduler.file_by_index
    for name in dict.fromkeys(attempt.job for attempt in plan.attempts if attempt.renumbered and pattern):
        lines = plan.workflow.jobs[name].native.get(scheduler.name, {}).get("directives", ())
        if line := next((line for line in lines if re.search(pattern, line)), None):
            yield Problem(
                ("jobs", name, scheduler.name, "directives"),
                f"{scheduler.title} does not take these indices as they are, so `{line}` would name other tasks' "
                "files; redirect in the script itself, or take one range of tasks at a time",
            )


def _script_problems(text: str, spec: JobSpec, scheduler: Scheduler) -> Iterator[Problem]:
    """Report a script's directives for another scheduler, and arguments that it cannot take."""
    own = scheduler.read(text)
    for number, why in scheduler.unconvertible_lines(text):
        yield Problem(("script",), f"line {number}: {why}; such a file can only be submitted by itself")
    if own and spec.args and not scheduler.dialect.prefix:
        yield Problem(("args",), NO_ARGUMENTS)
    # A script may serve several schedulers, and one with no directives of its own is a place to try any script.
    harmless = bool(own) or not scheduler.takes_requests
    foreign = [
        found for found in _DIRECTIVE.finditer(_before_here_documents(text)) if found[1] != scheduler.dialect.prefix
    ]
    if array := next((found for found in foreign if _ARRAY.search(found[2]) and not spec.indices), None):
        yield Problem(("script",), f"{_no_effect(array)}; write the job's `array` key, like array: 1-3")
    elif foreign:
        remedy = "write its request as job keys, such as `time` and `memory`, and remove the line"
        if foreign[0][1] in (each.dialect.prefix for each in working_adapters()):
            remedy = "`hpctui import` converts the script"
        yield Problem(("script",), f"{_no_effect(foreign[0])}; {remedy}", warning=harmless)
    elif not own and (other := next((each for each in working_adapters() if each().read(text)), None)):
        yield Problem(("script",), f"this is for {other.title}, and cannot run here; `hpctui import` converts it")


def _no_effect(directive: re.Match[str]) -> str:
    return f"`{directive[0].strip()}` is for {_SYSTEMS[directive[1]]}, and has no effect here"


def _shell_text_problems(key: str, text: str) -> Iterator[Problem]:
    """Report a directive among a job's shell lines, and a line that would submit hpctui's own script again."""
    if found := _DIRECTIVE.search(_before_here_documents(text)):
        name = next((each.name for each in working_adapters() if each.dialect.prefix == found[1]), None)
        native = f", or put `{found[2]}` in {name}.directives" if name else ""
        # Below a command it does nothing in a script either, so an imported one may have it.
        below_command = bool(re.search(r"(?m)^\s*[^#\s]", text[: found.start()]))
        message = f"`{found[0].strip()}` is only a comment here; write a job key for it{native}"
        yield Problem((key,), message, warning=below_command)
    if _SUBMITS_ITSELF.search(_before_here_documents(text)):
        message = "$0 is hpctui's own script here; put a script that submits itself in a file, and name it in `script`"
        yield Problem((key,), message)


def _before_here_documents(text: str) -> str:
    """The text up to its first here-document, whose lines may be meant for another job."""
    return re.split(r"(?m)^[^#\n]*<<", text, maxsplit=1)[0]
