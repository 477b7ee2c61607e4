"""What a cluster can give: its nodes, its ceilings, and its forecast for a job."""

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


class Ceiling(Struct, frozen=True, omit_defaults=True):
    """The most that a queue gives: seconds and MiB a node to one job, and queued jobs to one user. 0 is no limit."""

    time: int = 0
    memory: int = 0
    jobs: int = 0
    kills_shell: bool = False
    """Whether a job that uses too much memory loses its script too, and not only its work."""


class CeilingRule(Struct, frozen=True):
    """A ceiling with the jobs that it is for. An empty name is that of a job which gives none, and None is any."""

    ceiling: Ceiling
    queues: tuple[str, ...] | None = None
    qos: tuple[str, ...] | None = None
    accounts: tuple[str, ...] | None = None
