"""The user's settings. These structs are also the schema of config.yaml."""

from typing import Literal

from msgspec import Struct

from hpctui.model.spec import Count, JobSpec, SingleLine
from hpctui.model.units import Duration
from hpctui.model.workflow import Workflow

HERE = "here"
"""The name of this machine's scheduler when the settings give it none."""
STATUS_HISTORY_DAYS = 7
"""How far back `status --history` looks."""


class ClusterSettings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The settings of one cluster: how to reach it, and the defaults for jobs there."""

    host: SingleLine | None = None
    ssh_config: SingleLine | None = None
    transport: Literal["asyncssh", "openssh"] | None = None
    scheduler: str | None = None
    site: SingleLine | None = None
    workdir: SingleLine | None = None
    setup: tuple[str, ...] = ()
    poll: Duration = Duration(30)
    max_jobs: Count | None = None
    defaults: JobSpec = JobSpec()

    def workdir_of(self, workflow: Workflow) -> str:
        """Return the workflow's workdir, or else the cluster's, or else "."."""
        return workflow.workdir or self.workdir or "."


class Settings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The whole of config.yaml."""

    clusters: dict[str, ClusterSettings] = {}
    notify: tuple[str, ...] = ()
    """A command, as words, that gets each event as JSON on stdin."""
    theme: str | None = None
    columns: tuple[str, ...] = ()
    keys: dict[str, str] = {}
    """Key bindings by action name. They replace the action's default keys."""
