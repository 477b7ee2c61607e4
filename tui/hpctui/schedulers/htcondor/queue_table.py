"""Writing independent jobs into one submit file.

A file may have only one `queue` statement, so that reads a table with a row for each task.
"""

import re
from collections.abc import Sequence

from hpctui.model.run import Attempt, Plan
from hpctui.schedulers.htcondor import request
from hpctui.schedulers.htcondor.options import command

_PER_PROCESS = re.compile(
    r"\+\w+|batch_name|executable|output|error|log|priority|hold|request_\w+|require_gpus|requirements|periodic_remove"
)
"""Commands that can differ between the processes of a cluster without one's value affecting another."""


def submit_file(plan: Plan) -> str | None:
    """Return one submit file for the plan's jobs, or None if they differ more than a cluster's processes can."""
    if len(plan.attempts) == 1:
        return "\n".join([*request.with_queue_statement(plan, plan.attempts[0]), ""])
    described = [request.commands(plan, attempt, plan.spec(attempt)) for attempt in plan.attempts]
    everywhere = set(described[0]).intersection(*described)
    shared = [line for line in described[0] if line in everywhere]
    jobs = []
    for attempt, lines in zip(plan.attempts, described, strict=True):
        own = _own_commands(lines, everywhere)
        if own is None or [line for line in lines if line in everywhere] != shared:
            return None
        jobs.append((attempt, own))
    jobs.sort(key=lambda job: len(_requested(job[1])))
    return _file_text(shared, jobs) if all(_may_follow(jobs[0][1], own) for _, own in jobs) else None


def _own_commands(lines: Sequence[str], shared: set[str]) -> dict[str, str] | None:
    """The values of the lines that are not shared, by name, or None if one cannot be moved into a macro."""
    names = [found[0] for found in map(command, lines) if found]
    own = {}
    for line in lines:
        if line not in shared and (found := command(line)):
            name, value = found
            if not _PER_PROCESS.fullmatch(name) or names.count(name) > 1 or f"$({name}" in value.lower():
                return None
            own[line.partition("=")[0].strip()] = value
    return own


def _requested(own: dict[str, str]) -> set[str]:
    return {name for name in own if not name.startswith("+Hpctui")}


def _may_follow(first: dict[str, str], own: dict[str, str]) -> bool:
    """Whether a job can come after the first in one cluster.

    A process inherits from the first what it leaves empty, but an empty attribute would hide the pool's default.
    """
    return _requested(first) <= _requested(own) and not any(
        name.startswith("+") for name in _requested(own) - _requested(first)
    )


def _file_text(shared: Sequence[str], jobs: Sequence[tuple[Attempt, dict[str, str]]]) -> str:
    def macro(job: object, name: str) -> str:
        return f"hpctui_{job}_{name.replace('+', 'my_')}"

    lines = []
    for number, (_, own) in enumerate(jobs):
        lines += [*(f"{macro(number, name)} = {value}" for name, value in own.items()), ""]
    varying = dict.fromkeys(name for _, own in jobs for name in own)
    lines += [*shared, *(f"{name} = $({macro('$(hpctui_job)', name)})" for name in varying)]
    text = "\n".join(lines)
    columns = [name for name in ("job", "slot", "index") if f"(hpctui_{name}" in text]  # an unused one draws a warning
    row = " ".join(f"{{{name}}}" for name in columns)
    rows = (
        row.format(job=number, slot=slot, index=index)
        for number, (attempt, _) in enumerate(jobs)
        for slot, index in enumerate(attempt.leaders())
    )
    return "\n".join([text, f"queue {', '.join(f'hpctui_{name}' for name in columns)} from (", *rows, ")", ""])
