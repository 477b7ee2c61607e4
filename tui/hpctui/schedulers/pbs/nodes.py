"""The nodes that pbsnodes lists."""

import re
from collections.abc import Mapping
from typing import Any

from hpctui.model.capacity import ComputeNode
from hpctui.model.indices import IndexSet
from hpctui.schedulers.pbs.amounts import mebibytes
from hpctui.schedulers.pbs.formats import Attributes

_OPEN = ("free", "job-sharing")


def pro_node(name: str, node: Mapping[str, Any]) -> ComputeNode:
    """Parse one node of PBS's `pbsnodes -F json`."""
    has, given = node.get("resources_available", {}), node.get("resources_assigned", {})
    usable = node.get("state") in _OPEN

    def amounts(resource: str) -> tuple[int, int]:
        total, used = (_resource_amount(resource, str(each.get(resource, 0))) for each in (has, given))
        return total, max(0, total - used) * usable

    (cpus, free_cpus), (memory, free_memory), (gpus, free_gpus) = map(amounts, ("ncpus", "mem", "ngpus"))
    queues = str(node.get("queue") or has.get("Qlist") or "")
    return ComputeNode(
        name=name, queues=tuple(filter(None, queues.split(","))), state=node.get("state", ""), cpus=cpus,
        free_cpus=free_cpus, memory=memory, free_memory=free_memory, gpus=gpus, free_gpus=free_gpus,
    )  # fmt: skip


def _resource_amount(resource: str, text: str) -> int:
    """A resource's amount, or 0 if it points to another node's as `@name`, since it is counted there."""
    return 0 if not text[:1].isdecimal() else mebibytes(text) if resource == "mem" else int(text)


def torque_node(node: Attributes) -> ComputeNode:
    """Parse one node of Torque's `pbsnodes -x`.

    Free memory is what is not in use, as Torque does not say what was promised to jobs.
    """
    usable = node.get("state") in _OPEN
    cpus, gpus = int(node.get("np", 0)), int(node.get("gpus", 0))
    taken = IndexSet.parse(",".join(re.findall(r"(?:^|,) *([0-9][0-9,-]*)/", node.get("jobs", ""))))
    status = dict(re.findall(r"\b(physmem|totmem|availmem)=([0-9]+kb)", node.get("status", "")))
    memory, with_swap, available = (mebibytes(status.get(name, "0")) for name in ("physmem", "totmem", "availmem"))
    busy_gpus = len(re.findall(r"gpu_state=(?:Exclusive|Shared)", node.get("gpu_status", "")))
    return ComputeNode(
        name=node["name"], state=node.get("state", ""), cpus=cpus, free_cpus=max(0, cpus - len(taken)) * usable,
        memory=memory, free_memory=max(0, memory - (with_swap - available)) * usable,
        gpus=gpus, free_gpus=max(0, gpus - busy_gpus) * usable,
    )  # fmt: skip
