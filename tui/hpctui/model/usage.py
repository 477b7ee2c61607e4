"""What a task uses of its CPUs, memory and GPUs."""

from msgspec import Struct

FIRST_SAMPLE_DUE = 20
"""Seconds after which a task of a run that has no sample is taken to keep none."""


class Sample(Struct, frozen=True, gc=False):
    """A task's use at one moment. Memory is in bytes, 100% is one core, and a figure that is not known is None."""

    time: int
    since: int
    """When the task began."""
    cpu_seconds: float | None = None
    cpu_percent: int | None = None
    """Since the sample before."""
    memory: int | None = None
    peak_memory: int | None = None
    gpu_percent: int | None = None
    """The mean of the task's GPUs."""
    gpu_memory: int | None = None
    gpu_idle_since: int | None = None
    host: str = ""
    """The one node that it covers; empty if the scheduler gave it, for all of the task's nodes."""

    @property
    def mean_cpu_percent(self) -> int | None:
        """The use of CPUs since the task began."""
        if self.cpu_seconds is None:
            return self.cpu_percent
        return round(100 * self.cpu_seconds / max(1, self.time - self.since))


TaskUsage = dict[tuple[str, str, int], Sample]
"""The last sample of some tasks, by their runs, tokens and indices."""
