"""Writing and reading a request for nodes, cores, memory and GPUs, as `select`, `nodes` or `mpp` resources."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from hpctui.launchers.launch import crowding_warnings
from hpctui.launchers.layout import step_nodes
from hpctui.model.errors import Problem
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec, NativeOptions
from hpctui.model.units import Gpus, Memory
from hpctui.schedulers.pbs.amounts import chunks, mebibytes, size

SIZE_RESOURCES = frozenset("select nodes procs ncpus mem pmem mppwidth mppnppn mppdepth mppmem".split())
"""The resources that say how large a job is. PBS refuses most of them side by side."""
SIZE_KEYS = ("nodes", "tasks", "tasks_per_node", "cpus", "gpus", "memory")
_WORD = r"^[A-Za-z0-9_.-]+\Z"


class ProOptions(NativeOptions, frozen=True, omit_defaults=True):
    """The keys under `pbs` in a job."""

    resources: Literal["select", "nodes", "mpp"] = "select"
    chunk: dict[str, Annotated[str, Meta(pattern=_WORD)]] = {}
    """Further resources of each `select` chunk."""
    scatter: bool = True
    """Whether each chunk must be on a node of its own."""


class TorqueOptions(NativeOptions, frozen=True, omit_defaults=True):
    """The keys under `torque` in a job."""

    resources: Literal["nodes", "mpp"] = "nodes"


PbsOptions = ProOptions | TorqueOptions


def request(spec: JobSpec, site: Site, options: PbsOptions) -> dict[str, str]:
    """Return the `-l` values that ask for the job's size, by name."""
    if options.resources == "mpp":
        values = _mpp(spec, site)
    elif isinstance(options, ProOptions) and options.resources == "select":
        values = _select(spec, site, options)
    else:
        values = _nodes(spec, site, options)
    return {name: str(value) for name, value in values.items() if value}


def _layout(spec: JobSpec, site: Site) -> tuple[int, int | None]:
    """The nodes, and the tasks on the fullest of them."""
    nodes = spec.nodes or (math.ceil(spec.tasks / spec.tasks_per_node) if spec.tasks and spec.tasks_per_node else 1)
    if whole := step_nodes(spec, site):
        return nodes, max(math.ceil(step.tasks / count) for step, count in zip(spec.steps, whole, strict=True))
    return nodes, spec.tasks_per_node or (spec.tasks and math.ceil(spec.tasks / nodes))


def _anywhere(spec: JobSpec) -> bool:
    """Whether the scheduler may place each task where it likes, because the job says nothing of nodes."""
    return (spec.tasks or 1) > 1 and not (spec.nodes or spec.tasks_per_node or spec.memory or _gpus(spec) or spec.steps)


def _gpus(spec: JobSpec) -> int:
    return spec.gpus.number if spec.gpus else 0


def _chunk(spec: JobSpec, tasks: int | None) -> dict[str, Any]:
    chunk = {
        "ncpus": (tasks or spec.cpus) and (tasks or 1) * (spec.cpus or 1),
        "mpiprocs": tasks,
        "ompthreads": tasks and spec.cpus,  # or each task would get a thread for every core of the chunk
        "mem": spec.memory and size(spec.memory),
        "ngpus": _gpus(spec),
    }
    return {name: value for name, value in chunk.items() if value}


def _select(spec: JobSpec, site: Site, options: ProOptions) -> dict[str, Any]:
    count, tasks = (spec.tasks or 1, 1) if _anywhere(spec) else _layout(spec, site)
    chunk = _chunk(spec, tasks) | options.chunk
    select = ":".join([str(count), *(f"{name}={value}" for name, value in chunk.items())])
    apart = count > 1 and options.scatter and not _anywhere(spec)
    return {"select": (chunk or spec.nodes) and select, "place": apart and "scatter"}


def _nodes(spec: JobSpec, site: Site, options: PbsOptions) -> dict[str, Any]:
    torque = isinstance(options, TorqueOptions)
    if torque and _anywhere(spec) and not spec.cpus:
        return {"procs": spec.tasks}
    nodes, tasks = _layout(spec, site)
    cores = (tasks or 1) * (spec.cpus or 1)
    each = f":ppn={cores}" * bool(tasks or spec.cpus) + f":gpus={_gpus(spec)}" * bool(_gpus(spec))
    values: dict[str, Any] = {"nodes": (each or spec.nodes) and f"{nodes}{each}"}
    # Torque enforces `mem` on one node only. `pmem` is reserved for each CPU, but is also the limit of each process.
    if spec.memory and torque and nodes > 1 and (spec.cpus or 1) == 1:
        return values | {"pmem": size(math.ceil(spec.memory / cores))}
    return values | {"mem": spec.memory and size(spec.memory * nodes)}


def _mpp(spec: JobSpec, site: Site) -> dict[str, Any]:
    nodes, tasks = _layout(spec, site)
    if not (spec.nodes or spec.tasks_per_node or spec.memory or spec.steps):
        return {"mppwidth": spec.tasks, "mppdepth": spec.cpus}
    tasks = tasks or 1
    covers = spec.tasks and not spec.steps and math.ceil(spec.tasks / tasks) == nodes
    return {
        "mppwidth": spec.tasks if covers else nodes * tasks,
        "mppnppn": tasks,
        "mppdepth": spec.cpus,
        "mppmem": spec.memory and size(math.ceil(spec.memory / tasks)),
    }


def problems(spec: JobSpec, site: Site, options: PbsOptions, scheduler: str) -> Iterator[Problem]:
    """Yield the errors and warnings of the job's request for nodes, memory and GPUs."""
    pro = isinstance(options, ProOptions)
    chunk = options.chunk if isinstance(options, ProOptions) else {}
    if _gpus(spec) and options.resources != ("select" if pro else "nodes"):
        yield Problem(("gpus",), f"`resources: {options.resources}` cannot ask for GPUs; use the default form")
    elif spec.gpus and spec.gpus.model and spec.gpus.model not in chunk.values():
        place = "`pbs: {chunk: {RESOURCE: MODEL}}`" if pro else "a `-l feature=` directive or a queue"
        message = f"each site names GPU models its own way, so only the number is asked for; choose one with {place}"
        yield Problem(("gpus",), message, warning=True)
    if options.resources == "nodes" and _layout(spec, site)[0] > 1:
        yield from crowding_warnings(spec, site)
    if spec.memory == 0:
        yield Problem(("memory",), "0 does not mean a whole node's memory here; it gets the default", warning=True)
    if chunk:
        if options.resources != "select":
            yield Problem((scheduler, "chunk"), "this needs `resources: select`")
        for name in (name for name in chunk if not re.match(_WORD, name)):
            yield Problem((scheduler, "chunk", name), "is no resource's name; use letters, digits, _, . and -")
        ours = _chunk(spec, _layout(spec, site)[1])
        for name in sorted(chunk.keys() & ours.keys() - (set() if spec.cpus else {"ncpus"})):
            yield Problem((scheduler, "chunk", name), f"this replaces the job's own {name}={ours[name]}", warning=True)


def read(given: Mapping[str, str], *, torque: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the job keys and native keys that ask for exactly these `-l` values, or raise ValueError."""
    names = given.keys() & SIZE_RESOURCES
    if names == {"select"} and not torque:
        return _read_select(given["select"], placed="place" in given)
    if names <= {"nodes", "mem"}:
        return _read_nodes(given, torque=torque)
    if names == {"procs"} and torque:
        return {"tasks": _count(given["procs"])}, {}
    if "mppwidth" in names and names <= {"mppwidth", "mppnppn", "mppdepth"}:
        keys = {"mppwidth": "tasks", "mppnppn": "tasks_per_node", "mppdepth": "cpus"}
        return {keys[name]: _count(given[name]) for name in names}, {"resources": "mpp"}
    raise ValueError(names)


def _read_select(text: str, *, placed: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    [(count, chunk)] = chunks(text)
    keys: dict[str, Any] = {"nodes": _count(str(count))}
    if "mem" in chunk:
        keys["memory"] = _memory(chunk.pop("mem"))
    if "ngpus" in chunk:
        keys["gpus"] = Gpus.parse(str(_count(chunk.pop("ngpus"))))
    if "mpiprocs" not in chunk and "ncpus" in chunk:
        keys["cpus"] = _count(chunk.pop("ncpus"))
    elif "mpiprocs" in chunk:
        tasks = keys["tasks_per_node"] = _count(chunk.pop("mpiprocs"))
        if _count(chunk.get("ncpus", "")) == tasks * _count(chunk.get("ompthreads", "1")):
            del chunk["ncpus"]
            keys |= {"cpus": int(chunk.pop("ompthreads"))} if "ompthreads" in chunk else {}
    if not all(re.match(_WORD, word) for pair in chunk.items() for word in pair):
        raise ValueError(chunk)
    native = ({"chunk": chunk} if chunk else {}) | ({"scatter": False} if count > 1 and not placed else {})
    return keys, native


def _read_nodes(given: Mapping[str, str], *, torque: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    [(count, each)] = chunks(given.get("nodes", "1"))
    keys: dict[str, Any] = {"nodes": _count(str(count))} if "nodes" in given else {}
    if "ppn" in each:
        keys["tasks_per_node"] = _count(each.pop("ppn"))
    if torque and "gpus" in each:
        keys["gpus"] = Gpus.parse(str(_count(each.pop("gpus"))))
    if "mem" in given:
        total = _memory(given["mem"])
        if total % count or (torque and count > 1):
            raise ValueError(total)
        keys["memory"] = Memory(total // count)
    if each:
        raise ValueError(each)
    return keys, {"resources": "nodes"} if keys and not torque else {}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(text)
    return int(text)


def _memory(text: str) -> Memory:
    if not mebibytes(text):
        raise ValueError(text)
    return Memory(mebibytes(text))
