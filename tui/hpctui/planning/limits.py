"""Checks a job's request against itself, its launcher and the site's limits, before it is submitted."""

from collections.abc import Iterator

from hpctui.launchers import jsrun
from hpctui.launchers.launch import program_words
from hpctui.launchers.layout import MPI_LAUNCHERS, launcher_of, step_nodes, tasks_per_node, with_task_layout
from hpctui.model.errors import Problem
from hpctui.model.launcher import Launcher
from hpctui.model.site import NodeShape, Site
from hpctui.model.spec import JobSpec

_LAUNCHERS_BY_KEY = dict.fromkeys(jsrun.JSRUN_KEYS, ("jsrun",)) | dict.fromkeys(
    ("tasks_per_node_flag", "cpus_flag"), MPI_LAUNCHERS
)


def limit_problems(spec: JobSpec, site: Site) -> list[Problem]:
    """Return the problems with a job's request at a site.

    A request that cannot work is an error. One past a queue's limit is only a warning, because the site's profile may
    be out of date.
    """
    spec = with_task_layout(spec, site)
    launcher = launcher_of(spec, site)
    return [
        *(list(_count_problems(spec, site)) or _node_problems(launcher, spec, site)),
        *_launcher_problems(launcher, spec, site),
        *_no_launcher_warnings(launcher, spec, site),
        *_step_warnings(launcher, spec, site),
        *_queue_warnings(spec, site),
        *_site_warnings(spec, site),
    ]


def _warning(key: str, message: str) -> Problem:
    return Problem((key,), message, warning=True)


def _count_problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Report numbers of tasks, nodes and steps that contradict each other."""
    tasks, nodes, per_node = spec.tasks, spec.nodes, spec.tasks_per_node
    if not tasks:
        return
    stepped = sum(step.tasks for step in spec.steps)
    whole = step_nodes(spec, site)
    if stepped > tasks:
        yield Problem(("tasks",), f"the steps add up to {stepped} tasks, but the job has {tasks}; leave tasks out")
    elif nodes and sum(whole) > nodes:
        each = " + ".join(map(str, whole))
        yield Problem(("nodes",), f"steps do not share nodes here, so they need {each}, but the job has {nodes}")
    elif nodes and nodes > tasks:
        yield Problem(("nodes",), f"{nodes} nodes need at least {nodes} tasks, but the job has {tasks}")
    elif nodes and per_node and tasks > nodes * per_node:
        message = f"{nodes} nodes at {per_node} tasks per node hold {nodes * per_node} tasks, not {tasks}"
        yield Problem(("tasks",), message)


def _node_problems(launcher: Launcher, spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Report requests that do not fit on one node."""
    node, queue = site.node_of(spec), site.queue_of(spec)
    # A queue that the profile does not list may well have other nodes.
    unsure = bool(queue and site.queues and queue not in site.queues)
    for key, message in _requests_over_node_size(launcher, spec, node):
        yield Problem((key,), message, warning=unsure)


def _requests_over_node_size(launcher: Launcher, spec: JobSpec, node: NodeShape) -> Iterator[tuple[str, str]]:
    """Yield a job key and a message for each resource of which a node has too little."""
    gpus = spec.gpus.number if spec.gpus else 0
    if node.gpus is not None and gpus > node.gpus:
        yield "gpus", f"{gpus} GPUs per node are asked for, but a node has {node.gpus or 'none'}"
    if node.memory and spec.memory and spec.memory > node.memory:
        yield "memory", f"{spec.memory} per node is asked for, but a node has {node.memory}"
    if launcher.name == "jsrun":
        sets, each = jsrun.sets_on_fullest_node(launcher, spec)
        for what, need, has in (
            ("cores", each.cores, node.cores),
            ("GPUs", each.gpus, gpus or node.gpus),
            ("MiB", each.memory, spec.memory or node.memory),
        ):
            if need and has is not None and sets * need > has:
                message = f"{sets} resource sets per node × {need:d} {what} make {sets * need}, but a node has {has:d}"
                yield "launcher", message
        return
    tasks, cpus = min(tasks_per_node(spec) or 1, spec.tasks or 1), spec.cpus or 1
    if node.cpus and cpus > node.cpus:
        yield "cpus", f"a task cannot span nodes: it asks for {cpus} CPUs, but a node has {node.cpus}"
    elif node.cpus and tasks * cpus > node.cpus:
        message = f"{tasks} tasks per node × {cpus} CPUs make {tasks * cpus}, but a node has {node.cpus}"
        yield "tasks_per_node" if spec.tasks_per_node else "nodes", f"{message}; spread them over more nodes"


def _launcher_problems(launcher: Launcher, spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Report launcher keys and program arguments that this launcher cannot take."""
    named = spec.launcher or launcher
    for key in named.given:
        if named.name not in _LAUNCHERS_BY_KEY.get(key, (named.name,)):
            yield Problem(("launcher", key), f"is for {' or '.join(_LAUNCHERS_BY_KEY[key])}, not for {named.name}")
    if launcher.name == "jsrun":
        yield from (problem.under("launcher") for problem in jsrun.problems(launcher, spec))
    programs = [program_words(step.command, spec.args, step.args) for step in spec.steps]
    if launcher.name not in ("none", "jsrun") and any(
        ":" in words for words in programs or [program_words(spec.command, spec.args)]
    ):
        message = f'{launcher.name} takes a lone ":" for the start of another program, and will not pass it on'
        yield _warning("steps" if spec.steps else "command", message)


def _no_launcher_warnings(launcher: Launcher, spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Warn about work that seems to need a launcher, but runs without one."""
    if launcher.name != "none":
        return
    written = [text for text in (spec.run, *spec.each) if text is not None]
    key = "each" if spec.each else "run"
    if (written or spec.script) and spec.launcher and spec.launcher.name != "none":
        key = "script" if spec.script else key
        yield _warning("launcher", f"has no effect on {key}; use command, or call {spec.launcher.name} yourself")
    if site.launcher and site.has_launch_nodes:
        name = site.launcher.name
        if any(name not in text for text in written):
            message = f"never calls {name}, so it runs on a launch node and the compute nodes idle; use command"
            yield _warning(key, message)
    if not written and not spec.script and not spec.launcher:
        tasks = max((step.tasks for step in spec.steps), default=spec.tasks or 1)
        if tasks > 1:
            yield _warning("tasks", f"without a launcher the program runs once, not as {tasks} tasks; set launcher")
        elif (spec.nodes or 1) > 1:
            yield _warning("nodes", "the program runs on the first node only; set tasks and launcher")


def _step_warnings(launcher: Launcher, spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Warn about steps that will not run side by side as intended."""
    if len(spec.steps) < 2:
        return
    nodes = spec.nodes or 1
    if launcher.name in MPI_LAUNCHERS and nodes > 1 and not site.list_hosts:
        yield _warning("steps", f"{launcher.name} would begin each on the first node; set list_hosts in the site")
    gpus = nodes * spec.gpus.number if spec.gpus else 0
    if launcher.name in ("srun", "jsrun") and 0 < gpus < len(spec.steps):
        yield _warning("gpus", f"{len(spec.steps)} steps cannot share {gpus} GPUs, so they will take turns")


def _queue_warnings(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Warn about requests outside the limits of the job's queue."""
    limits, queue = site.limits(spec), site.queue_of(spec)
    where = f"{queue} on {site.name}" if site.name else queue
    nodes = spec.nodes or (None if spec.tasks or spec.script else 1)
    if nodes and limits.max_nodes and nodes > limits.max_nodes:
        yield _warning("nodes", f"{nodes} is past the limit of {limits.max_nodes} nodes for {where}")
    if nodes and limits.min_nodes and nodes < limits.min_nodes:
        yield _warning("nodes", f"{nodes} is below the minimum of {limits.min_nodes} nodes for {where}")
    if spec.time and limits.max_time and spec.time > limits.max_time:
        size = " at this size" if limits.tiers else ""
        yield _warning("time", f"{spec.time} is past the limit of {limits.max_time}{size} for {where}")
    if spec.time and limits.min_time and spec.time < limits.min_time:
        yield _warning("time", f"{spec.time} is below the minimum of {limits.min_time} for {where}")
    if spec.indices and not spec.pack and limits.max_jobs and len(spec.indices) > limits.max_jobs:
        key = next(key for key in ("array", "sweep", "replicates", "each", "table") if getattr(spec, key))
        yield _warning(key, f"{len(spec.indices)} tasks are past the limit of {limits.max_jobs} jobs for {where}")
    if site.queue_key == "qos" and spec.queue in site.queues:
        yield _warning("queue", f"{spec.queue} is a QOS here; write qos: {spec.queue}")


def _site_warnings(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Warn about keys that the site requires or ignores, and about a retired site."""
    name = site.name or "this site"
    if not spec.script:
        for key in site.requires:
            if getattr(spec, key) is None:
                # The environment or a raw directive may yet supply it.
                yield _warning(key, f"{name} refuses a job without it")
    if spec.account and site.account_flag == "none":
        yield _warning("account", f"{name} takes no account, so it is left out")
    if site.retired:
        yield Problem((), f"{name} is retired; its profile is kept as a pattern for others", warning=True)
