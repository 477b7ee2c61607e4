"""The last lines of a job script, which start the user's program."""

import re
from collections.abc import Iterator

from hpctui.launchers.launch import launch, program_words
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote, quote_except, words
from hpctui.model.spec import JobSpec


def program_lines(plan: Plan, attempt: Attempt, spec: JobSpec) -> Iterator[str]:
    """Yield the lines that start the job's `each`, `script`, `run`, `command` or `steps`."""
    if spec.each:
        yield "case $HPCTUI_INDEX in"
        # Quoted, or a quote left open in one line would swallow the next task's.
        yield from (f"{index}) eval -- {quote(spec.each[index - 1].strip())} ;;" for index in attempt.indices)
        yield "esac"
    elif spec.script:
        program = words(interpreter(plan.workflow.scripts[spec.script]))
        arguments = (quote_except(word, spec.variable_names) for word in program_words((), spec.args))
        yield " ".join([f'exec {program} "$hpctui_plan/scripts/{attempt.token}.own"', *arguments])
    elif spec.run is not None:
        yield spec.run.rstrip("\n")
    else:
        yield from launch(spec, plan.site)


def interpreter(script: str) -> list[str]:
    """Return the program that a script's `#!` line names, with its argument, or else bash.

    The kernel passes the rest of that line as one argument.
    """
    shebang = re.match(r"#![ \t]*(\S+)[ \t]*(.*?)[ \t]*$", script, re.MULTILINE)
    return list(filter(None, shebang.groups())) if shebang else ["bash"]
