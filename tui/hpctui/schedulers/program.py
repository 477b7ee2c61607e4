"""The last lines of a job script, which start the user's program."""

import re
import shlex
from collections.abc import Iterator

from hpctui.launchers.launch import launch, program_words
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote, quote_except, words
from hpctui.model.spec import JobSpec
from hpctui.schedulers.environments import IN_CONTAINER

_BASH = "bash -e -o pipefail -c --"


def program_lines(plan: Plan, attempt: Attempt, spec: JobSpec) -> Iterator[str]:
    """Yield the lines that start the job's `each`, `script`, `run`, `command` or `steps`."""
    inside = f"{IN_CONTAINER} " * bool(spec.image)
    if spec.each:
        run = f"{inside}{_BASH}" if inside else "eval --"
        yield "case $HPCTUI_INDEX in"
        # Quoted, or a quote left open in one line would swallow the next task's.
        yield from (f"{index}) {run} {quote(spec.each[index - 1].strip())} ;;" for index in attempt.indices)
        yield "esac"
    elif spec.script:
        program = words(interpreter(plan.workflow.scripts[spec.script]))
        arguments = (quote_except(word, spec.variable_names) for word in program_words((), spec.args))
        yield " ".join([f'exec {inside}{program} "$hpctui_plan/scripts/{attempt.token}.own"', *arguments])
    elif spec.run is not None:
        yield f"exec {inside}{_BASH} {shlex.quote(spec.run)}" if inside else spec.run.rstrip("\n")
    else:
        yield from launch(spec, plan.site, inside)


def interpreter(script: str) -> list[str]:
    """Return the program that a script's `#!` line names, with its argument, or else bash.

    The kernel passes the rest of that line as one argument.
    """
    shebang = re.match(r"#![ \t]*(\S+)[ \t]*(.*?)[ \t]*$", script, re.MULTILINE)
    return list(filter(None, shebang.groups())) if shebang else ["bash"]
