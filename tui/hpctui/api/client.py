"""The client: the user's settings and store, and a session with each cluster that is asked for."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from hpctui.api.monitor import ClusterMonitor
from hpctui.files.settings import add_cluster, load_settings, set_scheduler, state_folder
from hpctui.files.sites import load_site
from hpctui.model.errors import BadInput, NoScheduler
from hpctui.model.prompts import Prompter
from hpctui.model.selection import Selection
from hpctui.model.settings import HERE, ClusterSettings
from hpctui.model.site import Site
from hpctui.model.transfer import TransferProgress
from hpctui.schedulers.registry import BUILT_IN_SCHEDULER, NATIVE_OPTIONS
from hpctui.store.index import Store, StoreError
from hpctui.tracking.known_runs import RECENT_SECONDS
from hpctui.tracking.session import ClusterSession
from hpctui.transport.hosts import configured_hosts

if TYPE_CHECKING:  # the first screen should not wait for it
    from hpctui.operations.inside.forward import Forward


class Client:
    """Holds what one process shares between clusters. `chosen` is the cluster that `-c` names."""

    def __init__(self, config: Path | None = None, chosen: str | None = None, prompter: Prompter | None = None) -> None:
        self.config, self.chosen, self.prompter = config, chosen, prompter
        self.settings = load_settings(config, NATIVE_OPTIONS)
        self.store = Store(state_folder() / "store.db")
        self.sessions: dict[str, ClusterSession] = {}
        self.on_transfer: Callable[[TransferProgress], object] = lambda _: None
        """Told how far each upload or fetch has come."""
        self.forwards: list[Forward] = []
        self._monitors: dict[str, ClusterMonitor] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """End the forwards, and log out of every cluster."""
        await asyncio.gather(*(each.close() for each in self.open_forwards))
        await asyncio.gather(*(session.link.close() for session in self.sessions.values()))

    @property
    def open_forwards(self) -> "list[Forward]":
        """The forwards that have not ended."""
        return [each for each in self.forwards if each.is_open]

    def cluster_settings(self, name: str) -> ClusterSettings:
        """Return the settings of a cluster. A name that the settings lack is an SSH host."""
        built_in = {BUILT_IN_SCHEDULER: ClusterSettings(scheduler=BUILT_IN_SCHEDULER), HERE: ClusterSettings()}
        cluster = self.settings.clusters.get(name) or built_in.get(name) or ClusterSettings(host=name)
        if cluster.host and cluster.scheduler == BUILT_IN_SCHEDULER:
            raise BadInput(
                f"cluster {name}: `{BUILT_IN_SCHEDULER}` runs jobs on this machine, so it cannot have a host"
            )
        return cluster

    def session(self, name: str) -> ClusterSession:
        """Return the one session with a cluster. It logs in when it first runs a command."""
        if name not in self.sessions:
            cluster = self.cluster_settings(name)
            site = load_site(cluster.site, NATIVE_OPTIONS) if cluster.site else Site()
            self.sessions[name] = ClusterSession(name, cluster, site, self.store, self.prompter)
            self.sessions[name].on_transfer = lambda progress: self.on_transfer(progress)
        return self.sessions[name]

    def monitor(self, name: str) -> ClusterMonitor:
        """Return the one monitor of a cluster."""
        if name not in self._monitors:
            self._monitors[name] = ClusterMonitor(self.session(name))
        return self._monitors[name]

    def latest(self, selections: Iterable[Selection]) -> list[Selection]:
        """Return the selections as their clusters' last polls saw them."""
        return [each.latest(self.session(each.cluster).snapshot) for each in selections]

    def cluster_names(self) -> list[str]:
        """Return the clusters to show: the chosen one, or all configured and `local` while it has recent runs."""
        if self.chosen:
            return [self.chosen]
        names = list(self.settings.clusters) or [HERE]
        with suppress(StoreError):  # each poll reports it
            if BUILT_IN_SCHEDULER not in names and self.store.run_ids(BUILT_IN_SCHEDULER, time.time() - RECENT_SECONDS):
                names.append(BUILT_IN_SCHEDULER)
        return names

    async def clusters_with_schedulers(self, names: list[str]) -> list[str]:
        """Return these cluster names, leaving out this machine if it has no scheduler and there are others to ask."""
        usable = []
        for session in map(self.session, names):
            try:
                if not session.settings.host:
                    await session.connect()
                usable.append(session.name)
            except NoScheduler as error:
                if len(names) == 1 or error.found:
                    raise
        return usable

    def only_cluster(self, how: str) -> str:
        """Return the name of the chosen cluster, or else of the only one. `how` tells the user how to choose."""
        names = list(self.settings.clusters) or [HERE]
        if not self.chosen and len(names) > 1:
            raise BadInput(f"choose a cluster {how}: {', '.join(names)}")
        return self.chosen or names[0]

    def cluster_to_submit_to(self, named: str | None = None) -> str:
        """Return the name of the cluster for a workflow whose `cluster` key is `named`."""
        return self.chosen or named or self.only_cluster("with -c, or with `cluster:` in the file")

    def ssh_hosts(self) -> list[str]:
        """Return the hosts of the user's ssh_config, any of which can be chosen as a cluster."""
        return list(configured_hosts())

    def choose(self, name: str) -> None:
        """Use only this cluster from now on, as `-c` does."""
        self.chosen = name

    def save_cluster(self, name: str) -> None:
        """Write a cluster that was chosen or detected into the settings, with its scheduler."""
        session = self.session(name)
        if name in self.settings.clusters:
            set_scheduler(self.config, name, session.scheduler.name)
        else:
            add_cluster(self.config, name, replace(session.settings, scheduler=session.scheduler.name))
        self.settings = load_settings(self.config, NATIVE_OPTIONS)
