"""The base of the panes that show each cluster's answer to one question."""

import asyncio
from collections.abc import Mapping
from typing import Generic, TypeVar

from hpctui.api.monitor import ClusterMonitor
from hpctui.model.errors import Error
from hpctui.model.snapshot import Snapshot
from hpctui.ui.host import Host
from hpctui.ui.pane import Pane

Answer = TypeVar("Answer")


class AskingPane(Pane, Generic[Answer]):
    """A pane that asks every cluster again and again, but only while it is visible."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.answers: dict[str, Answer | str] = {}
        """The answer of each, or why it is not known."""
        self._asking: set[str] = set()

    async def ask(self, monitor: ClusterMonitor) -> Answer:
        """Return one cluster's answer."""
        raise NotImplementedError

    def pause(self, monitor: ClusterMonitor) -> float:
        """Return the seconds between two questions."""
        return monitor.poll_interval

    def draw(self) -> None:
        """Show the answers."""
        raise NotImplementedError

    def leave(self) -> None:
        self.workers.cancel_node(self)
        self._asking.clear()

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        self.answers = {name: self.answers.get(name, "asking…") for name in snapshots}
        self.start_asking()

    def start_asking(self) -> None:
        """Ask the clusters that are not being asked yet."""
        for name in self.answers.keys() - self._asking:
            self._asking.add(name)
            self.run_worker(self._keep_asking(self.client.monitor(name)))
        self.draw()

    async def _keep_asking(self, monitor: ClusterMonitor) -> None:
        while True:
            try:
                self.answers[monitor.name] = await self.ask(monitor)
            except Error as error:
                self.answers[monitor.name] = str(error)
            self.draw()
            await asyncio.sleep(self.pause(monitor))

    def on_resize(self) -> None:
        self.call_after_refresh(self.draw)
