"""What a draft's jobs used in earlier runs."""

from collections.abc import Callable
from contextlib import suppress

from textual.widget import Widget

from hpctui.api.client import Client
from hpctui.api.monitor import PastUsage
from hpctui.model.errors import Error


class PastUsageLoader:
    """Asks a cluster once for each workflow, in a worker of `pane`, and calls `on_loaded` when `jobs` is filled."""

    def __init__(self, pane: Widget, client: Client, on_loaded: Callable[[], object]) -> None:
        self.jobs: dict[str, PastUsage] = {}
        self._pane, self._client, self._on_loaded = pane, client, on_loaded
        self._asked: tuple[str, str] | None = None

    def follow(self, cluster: str, workflow: str) -> None:
        """Load this workflow's usage on this cluster, unless that was the last to be asked for. It causes no login."""

        async def load() -> None:
            with suppress(Error):
                self.jobs = await self._client.monitor(cluster).past_usage(workflow)
                self._on_loaded()

        if self._asked != (cluster, workflow):
            self.jobs, self._asked = {}, None
            self._pane.workers.cancel_group(self._pane, "past")
            if cluster in self._client.sessions and self._client.monitor(cluster).snapshot.user:
                self._asked = (cluster, workflow)
                self._pane.run_worker(load, group="past")  # type: ignore[arg-type]

    def expire(self) -> None:
        """Have the next `follow` ask again."""
        self._asked = None
