"""Holds what a task uses against what it asked for."""

from hpctui.model.job import JobStatus, State
from hpctui.model.units import Duration
from hpctui.model.usage import Sample

SETTLING_SECONDS = 30
"""A task that is younger, or a GPU that has been idle for less, is not yet called wasteful."""


def covered_cpus(task: JobStatus, sample: Sample) -> int:
    """Return how many CPUs the task has on the nodes that the sample covers."""
    return max(1, (task.cpus or 1) // ((task.nodes or 1) if sample.host else 1))


def covered_memory(task: JobStatus, sample: Sample) -> int | None:
    """Return how many bytes the task has on the nodes that the sample covers."""
    return (task.memory << 20) * (1 if sample.host else task.nodes or 1) if task.memory else None


def coverage(task: JobStatus, sample: Sample) -> str:
    """Return in words which nodes the sample covers."""
    if not sample.host:
        return "all its nodes, as the scheduler tells it"
    return sample.host + (f", the first of its {task.nodes} nodes" if (task.nodes or 1) > 1 else "")


def usage_warnings(task: JobStatus, sample: Sample) -> list[str]:
    """Return a few words on each limit that the task is near, and on each thing that it wastes."""
    found, running = [], task.state is State.RUNNING
    memory, limit = sample.memory if running else sample.peak_memory, covered_memory(task, sample)
    if memory and limit and memory >= 0.9 * limit:
        found.append(f"{memory / limit:.0%} of memory")
    if sample.gpu_idle_since and (idle := sample.time - sample.gpu_idle_since) >= SETTLING_SECONDS:
        found.append(f"GPU idle for {Duration(idle).parts[0]}")
    cpus, mean = covered_cpus(task, sample), sample.mean_cpu_percent
    if mean is not None and cpus > 1 and sample.time - sample.since >= SETTLING_SECONDS:
        busy = max(mean, (sample.cpu_percent or 0) * running) / 100
        found += [f"{round(busy)} of {cpus} CPUs busy"] * (busy < 0.4 * cpus)
    return found
