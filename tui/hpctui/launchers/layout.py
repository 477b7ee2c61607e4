"""How a job's tasks spread over nodes."""

import math
from bisect import bisect_left

from msgspec import structs

from hpctui.launchers import jsrun
from hpctui.model.launcher import Launcher
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec

NO_LAUNCHER = Launcher("none")
MPI_LAUNCHERS = ("mpirun", "mpiexec", "mpiexec.hydra")


def with_task_layout(spec: JobSpec, site: Site) -> JobSpec:
    """Return the job with `tasks` and `nodes` filled in where they follow from its other keys and the site."""
    if spec.script:
        return spec  # its own directives may hold counts that we do not see
    spec = structs.replace(spec, tasks=spec.tasks or _tasks(spec, site))
    return structs.replace(spec, nodes=spec.nodes or _nodes(spec, site))


def launcher_of(spec: JobSpec, site: Site) -> Launcher:
    """Return the launcher that starts the job's `command` or `steps`."""
    if not (spec.command or spec.steps):
        return NO_LAUNCHER
    if spec.launcher:
        return spec.launcher.over(site.launcher)
    if site.launcher and ((spec.tasks or 1) > 1 or site.has_launch_nodes):
        return site.launcher
    return NO_LAUNCHER


def tasks_per_node(spec: JobSpec) -> int | None:
    """Return the most tasks on one node, or None if the job's keys do not determine it."""
    return spec.tasks_per_node or (math.ceil(spec.tasks / spec.nodes) if spec.tasks and spec.nodes else None)


def step_nodes(spec: JobSpec, site: Site) -> list[int]:
    """Return the number of nodes that each step has to itself, or an empty list if steps share nodes."""
    name = launcher_of(spec, site).name
    # aprun never shares a node, ibrun knows only offsets, and jsrun places steps itself.
    if not spec.steps or name in ("none", "ibrun", "jsrun") or not (site.whole_node_steps or name == "aprun"):
        return []

    def at(per_node: int) -> list[int]:
        return [math.ceil(step.tasks / per_node) for step in spec.steps]

    room = _task_capacity(spec, site) or max(step.tasks for step in spec.steps)
    if (nodes := spec.nodes) and not spec.tasks_per_node:
        # Spread as thinly as the job's nodes allow.
        room = 1 + bisect_left(range(1, room), True, key=lambda per_node: sum(at(per_node)) <= nodes)
    return at(room)


def _tasks(spec: JobSpec, site: Site) -> int | None:
    if spec.steps:
        return sum(step.tasks for step in spec.steps)
    if spec.tasks_per_node:
        return spec.tasks_per_node * (spec.nodes or 1)
    launcher = launcher_of(spec, site)
    return jsrun.tasks(launcher, spec.nodes) if launcher.name == "jsrun" else None


def _nodes(spec: JobSpec, site: Site) -> int | None:
    if not spec.tasks:
        return None
    if whole := step_nodes(spec, site):
        return sum(whole)
    launcher = launcher_of(spec, site)
    if launcher.name == "jsrun" and jsrun.has_layout_keys(launcher) and not spec.tasks_per_node:
        return jsrun.nodes(launcher, spec, site.node_of(spec))
    room = _task_capacity(spec, site)
    return math.ceil(spec.tasks / room) if room else None


def _task_capacity(spec: JobSpec, site: Site) -> int | None:
    """How many of the job's tasks fit on a node. Unless the job says so, no two get the same core."""
    node = site.node_of(spec)
    if spec.tasks_per_node or not (node.cores and node.cpus):
        return spec.tasks_per_node
    return max(1, min(node.cores, node.cpus // (spec.cpus or 1)))
