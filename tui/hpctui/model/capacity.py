"""A cluster's nodes, and its forecast for a job."""

from msgspec import Struct


class ComputeNode(Struct, frozen=True, kw_only=True):
    """One node's total and free resources. Memory is in MiB. A node that takes no jobs has nothing free."""

    name: str
    queues: tuple[str, ...] = ()
    state: str = ""
    cpus: int = 0
    free_cpus: int = 0
    memory: int = 0
    free_memory: int = 0
    gpus: int = 0
    free_gpus: int = 0


class Forecast(Struct, frozen=True):
    """The scheduler's answer to a dry run of a submission."""

    start: int | None = None
    remark: str = ""
    refused: bool = False
    """True only if a real submission is certain to fail."""
    inherited: tuple[str, ...] = ()
    """Variables of the login environment that add to the request, as NAME=value."""
