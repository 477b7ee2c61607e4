"""What the app expects of a pane. A pane gets snapshots and posts messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.containers import Vertical
from textual.message import Message

from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.ui.host import Host
from hpctui.ui.keymap import key_of


@dataclass
class Highlighted(Message):
    """A message that the cursor is on other jobs, or that its jobs have changed. The log below follows it."""

    selection: Selection | None


@dataclass
class Submitted(Message):
    """A message that a run was submitted from Compose."""

    cluster: str
    run: str


class Pane(Vertical):
    """The base of the dashboard's panes.

    A pane's own keys are `Binding`s with an id, so that the settings can rebind them and `?` lists them.
    """

    HELP = ""
    """A few plain lines for `?`."""
    HINTS: ClassVar[tuple[str, ...]] = ()
    """The ids of the bindings, its own or the app's, that the bottom line offers; the most useful first."""
    SHOWS_JOBS: ClassVar[bool] = False
    """The log is shown below it, and the keys that act on jobs work on its `selections`."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.client = host, host.client

    def key(self, action: str) -> str:
        """Return the key of a named action, for use in a message."""
        return key_of(action, self.client.settings)

    def enter(self, selection: Selection | None) -> None:
        """Take the focus on being shown. `selection` was under the cursor of the previous pane."""

    def leave(self) -> None:
        """Stop what is not needed while the pane is hidden."""

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        """Take the clusters' snapshots. Called before `enter`, and with each new one while the pane is visible."""

    def tick(self) -> None:
        """Update elapsed times. Called every second while the pane is visible."""

    def open(self, path: Path) -> None:
        """Open a file. Only Compose does."""

    def new_job(self) -> None:
        """Add a job to the draft. Only Compose does."""

    def go_to_run(self, cluster: str, run: str) -> None:
        """Put the cursor on a run. Only the Queue does."""

    def selections(self) -> list[Selection]:
        """Return the marked jobs, or else those under the cursor."""
        return []
