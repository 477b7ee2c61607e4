"""jsrun's resource sets: bundles of cores, GPUs and memory, each within one node."""

import math
import re
from collections.abc import Iterator

from msgspec import structs

from hpctui.model.errors import Problem
from hpctui.model.launcher import Launcher
from hpctui.model.site import NodeShape
from hpctui.model.spec import JobSpec

_LAYOUT = {
    "resource_sets": "-n",
    "sets_per_node": "-r",
    "tasks_per_set": "-a",
    "total_tasks": "-p",
    "cpus_per_set": "-c",
    "gpus_per_set": "-g",
    "memory_per_set": "-m",
}
_FLAGS = _LAYOUT | {
    "bind": "-b",
    "distribution": "-d",
    "latency_priority": "-l",
    "stdio_mode": "-e",
    "stdin": "-t",
    "stdout": "-o",
    "stderr": "-k",
    "app_file": "-f",
    "chdir": "-h",
    "debug": "-u",
    "exit_on_error": "-X",
}
JSRUN_KEYS = (*_FLAGS, "immediate", "env")
# Releases of jsrun differ, so another value is only worth a warning.
_KNOWN_VALUES = {
    "bind": (r"none|rs|(proportional-)?packed(:smt)?:\d+", "none, rs or packed:N"),
    "distribution": (r"packed|cyclic|plane:\d+", "packed, cyclic or plane:N"),
    "latency_priority": (r"(?i)((cpu|gpu|mem)-(cpu|gpu|mem)(,|\Z))+", "a list such as gpu-cpu,cpu-mem"),
    "stdio_mode": (r"collected|individual|prepended(_with_host)?", "collected, individual or prepended"),
}


def flags(launcher: Launcher) -> list[str]:
    """Return the jsrun flags for the launcher's keys."""
    given = launcher.given
    words = []
    for key, flag in _FLAGS.items():
        if key in given:
            words += [flag, given[key] if isinstance(given[key], str) else str(int(given[key]))]
    for name, value in launcher.env.items():
        words += ["-E", f"{name}={value}"]
    return [*words, "-i"] if launcher.immediate else words


def has_layout_keys(launcher: Launcher) -> bool:
    """Whether the launcher has any key for the number or size of resource sets."""
    return bool(launcher.given.keys() & _LAYOUT)


def tasks(launcher: Launcher, nodes: int | None) -> int | None:
    """Return the number of tasks that the launcher's own keys ask for, if they give one."""
    if launcher.total_tasks:
        return launcher.total_tasks
    sets = launcher.resource_sets or (launcher.sets_per_node and launcher.sets_per_node * (nodes or 1))
    if not (sets or launcher.tasks_per_set):
        return None
    return (sets or nodes or 1) * (launcher.tasks_per_set or 1)


def nodes(launcher: Launcher, spec: JobSpec, node: NodeShape) -> int | None:
    """Return the fewest nodes that hold the resource sets, or None if it is not known how many fit on one."""
    sets = completed(launcher, structs.replace(spec, gpus=None))
    gpus = spec.gpus.number if spec.gpus else node.gpus
    needs = (
        (node.cores, sets.cpus_per_set),
        (gpus, sets.gpus_per_set),
        (node.memory, sets.memory_per_set),
    )
    room = launcher.sets_per_node or min((max(1, has // need) for has, need in needs if has and need), default=None)
    return math.ceil((sets.resource_sets or 1) / room) if room else None


def completed(launcher: Launcher, spec: JobSpec) -> Launcher:
    """Return the launcher with its missing layout keys derived from the job.

    The default is the smallest equal sets that use all of the job's GPUs.
    """
    nodes = spec.nodes or 1
    count = spec.tasks or nodes
    gpus = spec.gpus.number if spec.gpus else 0
    sets = launcher.resource_sets or _set_count(launcher, spec, count, gpus)
    per_set = launcher.tasks_per_set or math.ceil(count / sets)
    even = sets * per_set == count and not launcher.total_tasks
    per_node = launcher.sets_per_node or math.ceil(sets / nodes)
    derived = Launcher(
        "jsrun",
        resource_sets=sets,
        sets_per_node=per_node if spec.nodes and per_node * nodes == sets else None,
        tasks_per_set=per_set if even else None,
        total_tasks=None if even or launcher.tasks_per_set else count,
        cpus_per_set=per_set * (spec.cpus or 1),
        gpus_per_set=gpus // per_node if gpus else None,
        # jsrun would bind each task, with all its threads, to a single core.
        bind=f"packed:{spec.cpus}" if (spec.cpus or 1) > 1 else None,
    )
    return launcher.over(derived)


def for_step(launcher: Launcher, spec: JobSpec, count: int) -> Launcher:
    """Return the launcher for a step: as many of the whole job's sets as `count` tasks need.

    jsrun chooses their nodes.
    """
    job = completed(launcher, spec)
    per_set = job.tasks_per_set or math.ceil((spec.tasks or count) / (job.resource_sets or 1))
    even = count % per_set == 0
    return structs.replace(
        job,
        resource_sets=math.ceil(count / per_set),
        sets_per_node=None,
        tasks_per_set=per_set if even else None,
        total_tasks=None if even else count,
    )


def problems(launcher: Launcher, spec: JobSpec) -> Iterator[Problem]:
    """Yield the problems of jsrun keys that contradict each other or the job. Their paths start at the launcher."""
    given = launcher.given
    for key, (pattern, usual) in _KNOWN_VALUES.items():
        if key in given and not re.fullmatch(pattern, given[key]):
            yield Problem((key,), f'jsrun may not know "{given[key]}"; it usually takes {usual}', warning=True)
    if spec.steps:
        for key in sorted(given.keys() & {"resource_sets", "total_tasks", "immediate"}):
            yield Problem((key,), "does not go with steps, which each have their own tasks and are waited for")
    elif launcher.immediate:
        yield Problem(("immediate",), "jsrun will not report the program's failure, so it may go unseen", warning=True)
    if spec.gpus and spec.gpus.number and completed(launcher, spec).gpus_per_set == 0 and "gpus_per_set" not in given:
        yield Problem((), f"a node has more sets than the job's {spec.gpus.number} GPUs, and sets cannot share one")
    if launcher.total_tasks and launcher.tasks_per_set:
        yield Problem(("total_tasks",), "give either this or tasks_per_set")
    elif spec.tasks and not spec.steps:
        yield from _count_problems(completed(launcher, spec), spec)


def sets_on_fullest_node(launcher: Launcher, spec: JobSpec) -> tuple[int, NodeShape]:
    """Return the number of sets on the fullest node, and the resources of one set."""
    sets = completed(launcher, spec)
    on_node = sets.sets_per_node or (math.ceil((sets.resource_sets or 1) / spec.nodes) if spec.nodes else 1)
    return on_node, NodeShape(sets.cpus_per_set, sets.memory_per_set, sets.gpus_per_set)


def _count_problems(sets: Launcher, spec: JobSpec) -> Iterator[Problem]:
    count, per_node, cores = sets.resource_sets or 1, sets.sets_per_node, sets.cpus_per_set or 1
    started = sets.total_tasks or count * (sets.tasks_per_set or 1)
    if started != spec.tasks:
        yield Problem((), f"this layout starts {started} tasks, but the job has {spec.tasks}")
    if per_node and count % per_node:
        yield Problem(("sets_per_node",), f"{count} sets do not divide into nodes of {per_node}")
    elif per_node and spec.nodes and count > per_node * spec.nodes:
        message = f"{count} sets at {per_node} per node need {count // per_node} nodes, but the job has {spec.nodes}"
        yield Problem(("sets_per_node",), message)
    per_set = math.ceil(started / count)
    if (packed := re.fullmatch(r"packed:(\d{1,9})", sets.bind or "")) and per_set * int(packed[1]) > cores:
        message = f"{per_set} tasks of {packed[1]} cores need {per_set * int(packed[1])} in a set, which has {cores}"
        yield Problem(("cpus_per_set",), message)


def _set_count(launcher: Launcher, spec: JobSpec, count: int, gpus: int) -> int:
    if launcher.tasks_per_set:
        return math.ceil(count / launcher.tasks_per_set)
    if launcher.sets_per_node:
        return min(count, launcher.sets_per_node * spec.nodes) if spec.nodes else count
    on_node = spec.tasks_per_node or math.ceil(count / (spec.nodes or 1))
    shares = gpus // (launcher.gpus_per_set or 1)
    return math.ceil(count / (on_node // math.gcd(on_node, shares)))
