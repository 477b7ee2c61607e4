"""What panes and actions know of the app that they are in."""

from collections.abc import Coroutine
from typing import Any, Protocol

from textual.app import App
from textual.notifications import SeverityLevel

from hpctui.api.client import Client


class Host(Protocol):
    """The dashboard, as its parts see it."""

    client: Client
    read_only: bool

    @property
    def app(self) -> App[Any]:
        """The Textual app, for dialogs and timers."""

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        """Show a toast."""

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Run work beside the screen, and show its failure as a toast."""

    def why_disabled(self, action: str) -> str:
        """Say why a named action cannot be used now; empty if it can."""

    def watch_cluster(self, name: str) -> None:
        """Show a cluster's jobs from now on."""

    def reload_log(self) -> None:
        """Read the log under the jobs anew."""

    def action_enlarge(self) -> None:
        """Give the whole screen to the log, or take it back."""
