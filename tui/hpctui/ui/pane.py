"""What the app expects of a pane. A pane gets snapshots and posts intents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, cast

from msgspec import Struct
from textual.containers import Vertical
from textual.message import Message

from hpctui.api.client import Workspace
from hpctui.model.job import JobStatus
from hpctui.model.snapshot import Snapshot
from hpctui.ui.keymap import key_of

if TYPE_CHECKING:
    from hpctui.ui.app import Dashboard


class Selection(Struct, frozen=True):
    """Some jobs of one cluster, all of one run or all of one outside job, as they were when they were selected."""

    cluster: str
    title: str
    jobs: Sequence[JobStatus]

    @property
    def run(self) -> str:
        return self.jobs[0].run if self.jobs else ""


@dataclass
class Highlighted(Message):
    """The cursor is on other jobs, or its jobs have changed. The log below follows."""

    selection: Selection | None


@dataclass
class Submitted(Message):
    cluster: str
    run: str


class Pane(Vertical):
    """Its own keys are `Binding`s with an id, so that the settings can rebind them, and `?` lists them."""

    HELP = ""
    """A few plain lines for `?`."""
    HINTS: ClassVar[tuple[str, ...]] = ()
    """The ids of the bindings, its own or the app's, that the bottom line offers; the most useful first."""
    SHOWS_JOBS: ClassVar[bool] = False
    """The log is shown below it, and the keys that act on jobs work on its `selections`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace

    @property
    def dashboard(self) -> "Dashboard":
        return cast("Dashboard", self.app)

    def key(self, action: str) -> str:
        return key_of(action, self.workspace.settings)

    def enter(self, selection: Selection | None) -> None:
        """It has been shown, and takes the focus. `selection` was under the cursor of the pane before."""

    def leave(self) -> None:
        """It has been hidden."""

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        """Called before `enter`, and with each new snapshot while the pane is visible."""

    def tick(self) -> None:
        """Called every second while the pane is visible, for elapsed times."""

    def selections(self) -> list[Selection]:
        """The marked jobs, or else those under the cursor."""
        return []
