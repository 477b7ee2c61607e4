"""jsrun's resource sets: bundles of cores, GPUs and memory, each within one node."""

import math

from msgspec import structs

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
KEYS = (*_FLAGS, "immediate", "env")


def flags(launcher: Launcher) -> list[str]:
    given = launcher.given
    words = []
    for key, flag in _FLAGS.items():
        if key in given:
            words += [flag, given[key] if isinstance(given[key], str) else str(int(given[key]))]
    for name, value in launcher.env.items():
        words += ["-E", f"{name}={value}"]
    return [*words, "-i"] if launcher.immediate else words


def shapes_sets(launcher: Launcher) -> bool:
    return bool(launcher.given.keys() & _LAYOUT)


def tasks(launcher: Launcher, nodes: int | None) -> int | None:
    """How many tasks the launcher's own keys ask for."""
    if launcher.total_tasks:
        return launcher.total_tasks
    sets = launcher.resource_sets or (launcher.sets_per_node and launcher.sets_per_node * (nodes or 1))
    if not (sets or launcher.tasks_per_set):
        return None
    return (sets or nodes or 1) * (launcher.tasks_per_set or 1)


def nodes(launcher: Launcher, spec: JobSpec, node: NodeShape) -> int | None:
    """The fewest nodes that hold the sets."""
    sets = completed(launcher, spec)
    gpus = spec.gpus.number if spec.gpus else node.gpus
    needs = ((node.cores, sets.cpus_per_set), (gpus, sets.gpus_per_set), (node.memory, sets.memory_per_set))
    room = launcher.sets_per_node or min((max(1, has // need) for has, need in needs if has and need), default=None)
    return math.ceil((sets.resource_sets or 1) / room) if room else None


def completed(launcher: Launcher, spec: JobSpec) -> Launcher:
    """With the layout that was left out taken from the job: the smallest equal sets that use all of its GPUs."""
    nodes = spec.nodes or 1
    count = spec.tasks or nodes
    gpus = spec.gpus.number if spec.gpus else 0
    sets = launcher.resource_sets or _sets(launcher, spec, count, gpus)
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
    """Sets of the same shape as the whole job's, as many as `count` tasks need. jsrun finds them a place."""
    whole = completed(launcher, spec)
    per_set = whole.tasks_per_set or math.ceil((spec.tasks or count) / (whole.resource_sets or 1))
    even = count % per_set == 0
    return structs.replace(
        whole,
        resource_sets=math.ceil(count / per_set),
        sets_per_node=None,
        tasks_per_set=per_set if even else None,
        total_tasks=None if even else count,
    )


def _sets(launcher: Launcher, spec: JobSpec, count: int, gpus: int) -> int:
    if launcher.tasks_per_set:
        return math.ceil(count / launcher.tasks_per_set)
    if not spec.nodes:
        return count
    if launcher.sets_per_node:
        return min(count, launcher.sets_per_node * spec.nodes)
    on_node = spec.tasks_per_node or math.ceil(count / spec.nodes)
    shares = gpus // (launcher.gpus_per_set or 1)
    return math.ceil(count / (on_node // math.gcd(on_node, shares)))
