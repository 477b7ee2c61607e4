"""The user's settings and store, and a connection to each cluster that is asked for."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from hpctui.files.settings import add_cluster, load_settings, set_scheduler, state_folder
from hpctui.files.sites import load_site
from hpctui.model.errors import BadInput
from hpctui.model.settings import ClusterSettings
from hpctui.model.site import Site
from hpctui.schedulers.registry import EMBEDDED, NATIVES
from hpctui.store.index import Store, StoreError
from hpctui.tracking.poll import RECENT_SECONDS
from hpctui.tracking.session import ClusterSession
from hpctui.transport.prompts import Prompter

HERE = "here"
"""The name of this machine's scheduler when the settings give it none."""


class Workspace:
    def __init__(self, config: Path | None = None, chosen: str | None = None, prompter: Prompter | None = None) -> None:
        self.config, self.chosen, self.prompter = config, chosen, prompter
        self.settings = load_settings(config, NATIVES)
        self.store = Store(state_folder() / "store.db")
        self.connections: dict[str, ClusterSession] = {}

    def cluster(self, name: str) -> ClusterSettings:
        """A name that the settings lack is an SSH host."""
        built_in = {EMBEDDED: ClusterSettings(scheduler=EMBEDDED), HERE: ClusterSettings()}
        cluster = self.settings.clusters.get(name) or built_in.get(name) or ClusterSettings(host=name)
        if cluster.host and cluster.scheduler == EMBEDDED:
            raise BadInput(f"cluster {name}: `{EMBEDDED}` runs jobs on this machine, so it cannot have a host")
        return cluster

    def connection(self, name: str) -> ClusterSession:
        if name not in self.connections:
            cluster = self.cluster(name)
            site = load_site(cluster.site, NATIVES) if cluster.site else Site()
            self.connections[name] = ClusterSession(name, cluster, site, self.store, self.prompter)
        return self.connections[name]

    def names(self) -> list[str]:
        """The clusters to show: the chosen one, or all configured, and `local` while it has recent runs."""
        if self.chosen:
            return [self.chosen]
        names = list(self.settings.clusters) or [HERE]
        with suppress(StoreError):  # each poll reports it
            if EMBEDDED not in names and self.store.runs(EMBEDDED, time.time() - RECENT_SECONDS):
                names.append(EMBEDDED)
        return names

    def destination(self, preferred: str | None = None) -> str:
        """The one cluster to submit to."""
        names = list(self.settings.clusters) or [HERE]
        if not (self.chosen or preferred) and len(names) > 1:
            raise BadInput(f"choose a cluster with -c, or with `cluster:` in the file: {', '.join(names)}")
        return self.chosen or preferred or names[0]

    def save(self, connection: ClusterSession) -> None:
        """Keeps a cluster that was chosen or detected, with its scheduler."""
        name, scheduler = connection.name, connection.scheduler.name
        if name in self.settings.clusters:
            set_scheduler(self.config, name, scheduler)
        else:
            add_cluster(self.config, name, replace(connection.settings, scheduler=scheduler))
        self.settings = load_settings(self.config, NATIVES)

    async def close(self) -> None:
        await asyncio.gather(*(connection.link.close() for connection in self.connections.values()))
