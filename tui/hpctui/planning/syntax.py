"""Checks users' shell text with the cluster's bash, so that a typo shows before the job has waited in the queue."""

import re
from collections.abc import Iterator
from itertools import islice

from hpctui.model.errors import Problem
from hpctui.model.shell import Exchange, quote, script_via_stdin
from hpctui.model.workflow import Workflow

MAX_TEXTS = 200
"""The most texts to check. Each one costs a process on the login node."""
_PUNCTUATION = re.compile(r"""['"`(){};&|<>\n]""")


def syntax_warnings(workflow: Workflow) -> Exchange[list[Problem]]:
    """Return a warning for each `run`, `setup` or `each` text that bash cannot parse."""
    places: dict[str, tuple[str, ...]] = {}
    for text, place in _shell_texts(workflow):
        if _PUNCTUATION.search(text):
            places.setdefault(text, place)
    if not places:
        return []
    lines = (
        f"LC_ALL=C bash -n -O extglob -c -- {quote(text)} 2>&1; printf '\\0'" for text in islice(places, MAX_TEXTS)
    )
    answers = (yield script_via_stdin(lines, "check the jobs' shell syntax")).text.split("\0")
    return [
        Problem(place, f"bash cannot read this, so the job will fail: {fault[1]}", warning=True)
        for place, answer in zip(places.values(), answers, strict=False)
        if (fault := re.search(r"(?m)^bash: (?:-c: )?(line [0-9]+: .*)", answer))
    ]


def _shell_texts(workflow: Workflow) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each shell text of the workflow, with the path of its key."""
    for name, spec in workflow.jobs.items():
        yield spec.run or "", ("jobs", name, "run")
        yield "\n".join(spec.setup), ("jobs", name, "setup")
    for name, spec in workflow.jobs.items():
        yield from ((line, ("jobs", name, "each", str(at))) for at, line in enumerate(spec.each or ()))
