"""What Compose needs to know of the user's clusters."""

from typing import Protocol

from hpctui.model.settings import ClusterSettings, Settings
from hpctui.tracking.session import ClusterSession


class KnownClusters(Protocol):
    """The part of the API's `Client` that Compose uses; its methods are described there."""

    settings: Settings
    sessions: dict[str, ClusterSession]

    def cluster_names(self) -> list[str]: ...

    def cluster_settings(self, name: str) -> ClusterSettings: ...

    def cluster_to_submit_to(self, named: str | None = None) -> str: ...

    def session(self, name: str) -> ClusterSession: ...
