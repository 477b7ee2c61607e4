"""Keeps a watcher on each cluster, and asks the user where the settings don't say enough."""

import asyncio
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.worker import Worker

from hpctui.api.client import HERE, Workspace
from hpctui.api.notify import run_notify
from hpctui.files.settings import config_path
from hpctui.model.errors import Error, LoginFailed
from hpctui.model.snapshot import Snapshot
from hpctui.schedulers.registry import EMBEDDED
from hpctui.state.events import Event, events_between
from hpctui.tracking.poll import load_stored_runs
from hpctui.tracking.session import ClusterSession, NoScheduler
from hpctui.tracking.watch import watch
from hpctui.transport.hosts import configured_hosts
from hpctui.ui.dialogs.choose import Choose

if TYPE_CHECKING:
    from hpctui.ui.app import Dashboard

TOAST_DELAY = 1.5
"""Seconds over which events are gathered into one toast."""


class Clusters:
    def __init__(self, app: "Dashboard", workspace: Workspace, changed: Callable[[dict[str, Snapshot]], None]) -> None:
        self.app, self.workspace, self.changed = app, workspace, changed
        self.snapshots: dict[str, Snapshot] = {}
        self._watchers: dict[str, Worker[None]] = {}
        self._events: list[Event] = []
        self._advancing = True
        self._unsaved: set[str] = set()
        self._initial = workspace.names()
        for name in self._initial:  # a bad site profile is reported before the screen opens
            workspace.connection(name)

    def start(self, *, advancing: bool) -> None:
        self._advancing = advancing
        for name in self._initial:
            self.follow(name)

    def follow(self, name: str) -> None:
        if name not in self._watchers or self._watchers[name].is_finished:
            connection = self.workspace.connection(name)
            connection.on_snapshot = partial(self._deliver, copy_context())
            self._received(connection.snapshot)
            self._watchers[name] = self.app.run_worker(self._watch(connection))

    def refresh(self) -> None:
        for name in list(self.snapshots):
            connection = self.workspace.connection(name)
            connection.link.allow_login()
            connection.nudged.set()
            self.follow(name)

    async def _watch(self, connection: ClusterSession) -> None:
        try:
            await load_stored_runs(connection)
            async for snapshot in watch(connection, advancing=self._advancing):
                if connection.name in self._unsaved and snapshot.user:
                    self._unsaved.remove(connection.name)
                    self.app.attempt(self._save(connection))
        except NoScheduler as error:
            await self._choose(connection, error)
        except Error as error:
            again = "log in" if isinstance(error, LoginFailed) else "try again"
            connection.publish(replace(connection.snapshot, error=f"{error} (ctrl+r to {again})"))

    async def _save(self, connection: ClusterSession) -> None:
        await asyncio.to_thread(self.workspace.save, connection)
        self.app.tell(f"Saved {connection.name} in {config_path(self.workspace.config)}")

    async def _choose(self, connection: ClusterSession, error: NoScheduler) -> None:
        """A scheduler is never picked silently: this may be a login node whose scheduler is behind a module."""
        if error.found:
            title = f"{connection.settings.host or 'This machine'} has several schedulers"
            if scheduler := await self.app.push_screen_wait(Choose(title, {name: name for name in error.found})):
                connection.use(scheduler)
                self._unsaved.add(connection.name)
                await self._watch(connection)
        elif connection.name == HERE:
            if len(self.snapshots) > 1:
                return self._drop(HERE)
            options = {host: f"{host}, over SSH" for host in await asyncio.to_thread(configured_hosts)}
            options[EMBEDDED] = f"{EMBEDDED}: run jobs on this machine, without a cluster"
            if name := await self.app.push_screen_wait(Choose("No scheduler here. Where do your jobs run?", options)):
                self._drop(HERE)
                self._unsaved.add(name)
                self.workspace.chosen = name
                self.follow(name)
        return None

    def _drop(self, name: str) -> None:
        self.snapshots = {cluster: each for cluster, each in self.snapshots.items() if cluster != name}
        self.changed(self.snapshots)

    def _deliver(self, context: Context, snapshot: Snapshot) -> None:
        """A poll may come from a task that is older than the app, or that outlives it."""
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
        self.app.tell("\n".join(lines), "error" if any(event.bad for event in burst) else "information")
        self.app.bell()
        if self.workspace.settings.notify:
            self.app.attempt(run_notify(self.workspace, burst))
