"""A site profile: what one computing centre has, requires and forbids."""

from msgspec import Struct

from hpctui.model.launcher import Launcher
from hpctui.model.spec import Count, JobSpec, Line
from hpctui.model.units import Duration, Memory


class NodeShape(Struct, frozen=True, omit_defaults=True):
    """What jobs can use of one node."""

    cores: Count | None = None
    memory: Memory | None = None
    gpus: int | None = None


class QueueLimits(Struct, frozen=True, omit_defaults=True):
    min_nodes: Count | None = None
    max_nodes: Count | None = None
    min_time: Duration | None = None
    max_time: Duration | None = None
    max_jobs: Count | None = None
    node: NodeShape | None = None
    """Where this queue's nodes differ from the site's."""


class Site(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """`Site()` is a cluster that we know nothing about."""

    name: Line = ""
    scheduler: str | None = None
    retired: bool = False
    shell: Line = "#!/bin/bash"
    preamble: tuple[str, ...] = ()
    """Shell lines that run before each job's own `setup`."""
    account_flag: Line | None = None
    """The directive flag that takes the account, or `none`; by default the scheduler's own."""
    launcher: Launcher | None = None
    node: NodeShape = NodeShape()
    queues: dict[str, QueueLimits] = {}
    defaults: JobSpec = JobSpec()
    """Also holds the directives that the site requires, and its native settings."""
    rejects: tuple[Line, ...] = ()
    """Directive flags that get a job refused here."""
    min_poll: Duration | None = None
    max_array: Count | None = None
    """The most tasks in one array, where the scheduler cannot be asked."""
