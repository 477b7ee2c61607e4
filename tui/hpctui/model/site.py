"""A site profile: what one computing centre has, requires and forbids."""

from typing import Literal

from msgspec import Struct, structs

from hpctui.model.launcher import Launcher
from hpctui.model.spec import Count, JobSpec, SingleLine
from hpctui.model.units import Duration, Memory


class NodeShape(Struct, frozen=True, omit_defaults=True):
    """The resources of one node that jobs can use."""

    cores: Count | None = None
    memory: Memory | None = None
    gpus: int | None = None
    threads_per_core: Count | None = None
    """Set only at sites where a job's `cpus` counts hardware threads."""

    @property
    def cpus(self) -> int | None:
        """The node's size in the unit of a job's `cpus`: cores or hardware threads."""
        return self.cores and self.cores * (self.threads_per_core or 1)


class TimeTier(Struct, frozen=True):
    """A shorter time limit for jobs up to a size."""

    max_nodes: Count
    max_time: Duration


class QueueLimits(Struct, frozen=True, omit_defaults=True):
    """The limits that one queue puts on a job."""

    min_nodes: Count | None = None
    max_nodes: Count | None = None
    min_time: Duration | None = None
    max_time: Duration | None = None
    tiers: tuple[TimeTier, ...] = ()
    max_jobs: Count | None = None
    node: NodeShape | None = None
    """The shape of this queue's nodes, if it differs from the site's."""


class Site(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The profile of one computing centre. `Site()` stands for a cluster about which nothing is known."""

    name: SingleLine = ""
    scheduler: str | None = None
    retired: bool = False
    shell: SingleLine = "#!/bin/bash"
    preamble: tuple[str, ...] = ()
    """Shell lines that run before each job's own `setup`."""
    account_flag: SingleLine | None = None
    """The directive flag that takes the account, or `none`; by default the scheduler's own."""
    launcher: Launcher | None = None
    whole_node_steps: bool = False
    """True if two of a job's `steps` may not share a node."""
    list_hosts: SingleLine | None = None
    """A shell command that prints the running job's nodes, one a line. It lets mpirun's steps go to different ones."""
    node: NodeShape = NodeShape()
    gpu_node: NodeShape | None = None
    """The shape of the nodes for jobs that ask for GPUs, unless the queue gives one."""
    queues: dict[str, QueueLimits] = {}
    queue_key: Literal["queue", "qos"] = "queue"
    """The job key that picks one of `queues`."""
    default_queue: SingleLine | None = None
    """The queue that the scheduler uses for a job that names none."""
    defaults: JobSpec = JobSpec()
    """Defaults for every job, including the directives that the site requires and its native settings."""
    requires: tuple[Literal["account", "queue", "qos", "time", "memory", "nodes", "tasks"], ...] = ()
    """Job keys without which a job is refused here."""
    rejects: tuple[SingleLine, ...] = ()
    """Directive flags that get a job refused here."""
    min_poll: Duration | None = None
    max_array: Count | None = None
    """The most tasks in one array, where the scheduler cannot be asked."""

    @property
    def has_launch_nodes(self) -> bool:
        """Whether job scripts run on a service node, so that only the launcher reaches the compute nodes."""
        return self.launcher is not None and self.launcher.name in ("jsrun", "aprun")

    def queue_of(self, spec: JobSpec) -> str | None:
        """Return the name under which `queues` would list the job's queue or QOS."""
        return (spec.qos if self.queue_key == "qos" else spec.queue) or self.default_queue

    def limits(self, spec: JobSpec) -> QueueLimits:
        """Return the limits of the job's queue, with `max_time` for a job of its size. An unlisted queue has none."""
        limits = self.queues.get(self.queue_of(spec) or "", QueueLimits())
        times = [tier.max_time for tier in limits.tiers if (spec.nodes or 1) <= tier.max_nodes]
        return structs.replace(limits, max_time=min(times, default=limits.max_time))

    def node_of(self, spec: JobSpec) -> NodeShape:
        """Return the shape of the nodes that the job will run on."""
        wants_gpus = spec.gpus is not None and spec.gpus.number > 0
        return self.limits(spec).node or (self.gpu_node if wants_gpus else None) or self.node
