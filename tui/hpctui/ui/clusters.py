"""Keeps a watcher on each cluster, and asks the user where the settings don't say enough."""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial

from textual.worker import Worker

from hpctui.api.monitor import ClusterMonitor
from hpctui.api.notify import run_notify
from hpctui.files.settings import config_path
from hpctui.model.errors import NoScheduler
from hpctui.model.settings import HERE
from hpctui.model.snapshot import Snapshot
from hpctui.schedulers.registry import BUILT_IN_SCHEDULER
from hpctui.state.events import Event, events_between
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.host import Host

TOAST_DELAY = 1.5
"""Seconds over which events are gathered into one toast."""


class ClusterWatchers:
    """The workers that watch the clusters. They pass on snapshots, and announce events in toasts."""

    def __init__(self, host: Host, changed: Callable[[dict[str, Snapshot]], None]) -> None:
        self.host, self.app, self.client, self.changed = host, host.app, host.client, changed
        self.snapshots: dict[str, Snapshot] = {}
        self._watchers: dict[str, Worker[None]] = {}
        self._events: list[Event] = []
        self._advancing = True
        self._unsaved: set[str] = set()
        self._initial = self.client.cluster_names()
        for name in self._initial:  # a bad site profile is reported before the screen opens
            self.client.monitor(name)

    def start(self, *, advancing: bool) -> None:
        """Watch the clusters that the client starts with. With `advancing`, also submit their runs' waiting jobs."""
        self._advancing = advancing
        for name in self._initial:
            self.follow(name)

    def follow(self, name: str) -> None:
        """Watch this cluster, unless it is being watched already."""
        if name not in self._watchers or self._watchers[name].is_finished:
            monitor = self.client.monitor(name)
            monitor.subscribe(partial(self._deliver, copy_context()))
            self._received(monitor.snapshot)
            self._watchers[name] = self.app.run_worker(self._watch(monitor))

    def refresh(self) -> None:
        """Poll every cluster soon, and restart the watchers that have stopped."""
        for name in list(self.snapshots):
            self.client.monitor(name).poll_soon()
            self.follow(name)

    async def _watch(self, monitor: ClusterMonitor) -> None:
        try:
            async for snapshot in monitor.watch(advancing=self._advancing):
                if monitor.name in self._unsaved and snapshot.user:
                    self._unsaved.remove(monitor.name)
                    self.host.run_in_background(self._save(monitor))
        except NoScheduler as error:
            await self._choose(monitor, error)

    async def _save(self, monitor: ClusterMonitor) -> None:
        await asyncio.to_thread(self.client.save_cluster, monitor.name)
        self.host.tell(f"Saved {monitor.name} in {config_path(self.client.config)}")

    async def _choose(self, monitor: ClusterMonitor, error: NoScheduler) -> None:
        """Ask which scheduler or host to use.

        None is picked silently: this may be a login node whose scheduler is behind a module.
        """
        if error.found:
            title = f"{self.client.cluster_settings(monitor.name).host or 'This machine'} has several schedulers"
            if scheduler := await self.app.push_screen_wait(Choose(title, {name: name for name in error.found})):
                monitor.use_scheduler(scheduler)
                self._unsaved.add(monitor.name)
                await self._watch(monitor)
        elif monitor.name == HERE:
            if len(self.snapshots) > 1:
                return self._drop(HERE)
            options = {host: f"{host}, over SSH" for host in await asyncio.to_thread(self.client.ssh_hosts)}
            options[BUILT_IN_SCHEDULER] = f"{BUILT_IN_SCHEDULER}: run jobs on this machine, without a cluster"
            if name := await self.app.push_screen_wait(Choose("No scheduler here. Where do your jobs run?", options)):
                self._drop(HERE)
                self._unsaved.add(name)
                self.client.choose(name)
                self.follow(name)
        return None

    def _drop(self, name: str) -> None:
        self.snapshots = {cluster: each for cluster, each in self.snapshots.items() if cluster != name}
        self.changed(self.snapshots)

    def _deliver(self, context: Context, snapshot: Snapshot) -> None:
        """Take a snapshot in the app's context.

        A poll may come from a task that is older than the app, or outlives it.
        """
        if self.app.is_running:
            context.copy().run(self._received, snapshot)

    def _received(self, snapshot: Snapshot) -> None:
        before = self.snapshots.get(snapshot.cluster)
        self.snapshots = self.snapshots | {snapshot.cluster: snapshot}
        self.changed(self.snapshots)
        if before and (new := events_between(before, snapshot)):
            if not self._events:
                self.app.set_timer(TOAST_DELAY, self._announce)
            self._events += new

    def _announce(self) -> None:
        burst, self._events = self._events, []
        lines = [event.message for event in burst]
        if len(lines) > 4:
            lines[3:] = [f"and {len(lines) - 3} more"]
        self.host.tell("\n".join(lines), "error" if any(event.bad for event in burst) else "information")
        self.app.bell()
        if self.client.settings.notify:
            self.host.run_in_background(run_notify(self.client, burst))
