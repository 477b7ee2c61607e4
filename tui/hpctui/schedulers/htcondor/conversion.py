"""What in a user's submit file no workflow can express. Such a file goes to HTCondor as it is."""

import re
from collections.abc import Iterator, Mapping

from hpctui.schedulers.htcondor import dag_file, submit_file
from hpctui.schedulers.htcondor.checks import UNIVERSES, UNTRACKABLE
from hpctui.schedulers.htcondor.options import command, options_of
from hpctui.schedulers.htcondor.submit_file import QUEUE

_OF_THE_PROCESS = {"process", "procid"}
_OF_THE_CLUSTER = {"cluster", "clusterid", "jobid"}
_OF_THE_QUEUE = {"step", "row", "itemindex", "node", "submit_file"}
"""The macros that a DAG's node, or a job of a rerun, would give other values."""


def faults(text: str) -> list[tuple[int, str]]:
    """Return the number of each such line, with the reason. Other text than HTCondor's has none."""
    if dag_file.is_dag(text):
        return [(min(submit_file.statements(text)), "this is a DAG, whose nodes, scripts and rules are DAGMan's")]
    lines = submit_file.statements(text)
    queues = [number for number, line in lines.items() if QUEUE.fullmatch(line)]
    first = next(iter(lines.values()), "")
    if not (queues and (submit_file.read(text) or (command(first) and not text.startswith("#!")))):
        return []
    return sorted({*_queue_faults(text, lines, queues), *_command_faults(text, lines, queues[0])})


def becomes_a_dag(text: str) -> bool:
    """Whether a workflow of this submit file would have a cluster for each task, where the file has one for all."""
    found = submit_file.read(text)
    return bool(found and found.spec.array and options_of(found.spec).transfers)


def _queue_faults(text: str, lines: Mapping[int, str], queues: list[int]) -> Iterator[tuple[int, str]]:
    found = submit_file.read(text)
    yield from ((number, "this is a second `queue` statement") for number in queues[1:])
    if not queues[1:] and found and any(map(QUEUE.fullmatch, options_of(found.spec).directives)):
        yield (
            queues[0],
            f"`{lines[queues[0]]}` is none of `queue`, `queue N` and `queue NAME in (...)` as the last line",
        )
    name = re.match(r"(?i)queue\s+(?:1\s+)?(\w+)\s+in\b", lines[queues[0]])
    if name and name[1].lower() in _OF_THE_PROCESS | _OF_THE_CLUSTER | _OF_THE_QUEUE:
        yield queues[0], f"this gives values of its own to HTCondor's macro {name[1]}"
    if found and not queues[1:] and "executable" in options_of(found.spec).commands:
        named = (number for number, line in lines.items() if (command(line) or ("",))[0] == "executable")
        yield next(named, queues[0]), "its `executable` is not one fixed path"


def _command_faults(text: str, lines: Mapping[int, str], queue: int) -> Iterator[tuple[int, str]]:
    unstable = _OF_THE_QUEUE | (_OF_THE_CLUSTER if becomes_a_dag(text) else set())
    for number, line in lines.items():
        name, value = command(line) or ("", "")
        used = {each.lower() for each in re.findall(r"\$\w*\((\w+)", line)}
        if number >= queue:
            break
        if not name:
            yield number, f"`{line}` is no `name = value` command"
        elif name in UNTRACKABLE.keys() - {"executable"} or name in _OF_THE_PROCESS:
            yield number, f"a workflow has nothing like `{name}`"
        elif name == "universe" and value.lower() not in UNIVERSES:
            yield number, f"a workflow's jobs cannot run in the {value} universe"
        elif found := sorted(used & unstable) or re.findall(r"(?i)\bProcId\b(?<!\(ProcId)", value):
            yield number, f"{found[0]} would have other values in a workflow"
