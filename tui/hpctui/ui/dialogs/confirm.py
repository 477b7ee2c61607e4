"""A question that names what it will touch."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.worker import get_current_worker

from hpctui.ui.dialogs.dialog import Dialog, Lines

_UNDER_WAY = "under way"
_QUIT = "Quit before this is done?"


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "answer(True)"), Binding("n,escape", "answer(False)")]
    KEYS = {"y": "yes"}

    def __init__(self, title: str, lines: Sequence[str | Text]) -> None:
        super().__init__(title)
        self.lines = lines

    def body(self) -> ComposeResult:
        yield Lines(self.lines)

    def action_answer(self, yes: bool) -> None:
        if self.is_active:
            self.dismiss(yes)


def under_way(what: str) -> None:
    """The rest of the calling worker does what the user has asked for, and quitting would cut it short."""
    worker = get_current_worker()
    worker.group, worker.description = _UNDER_WAY, what


async def quit_or_ask(app: App[None]) -> None:
    unfinished = [worker.description for worker in app.workers if worker.group == _UNDER_WAY]
    asking = isinstance(app.screen, Confirm) and app.screen.heading == _QUIT
    agreed = await app.push_screen_wait(Confirm(_QUIT, unfinished)) if unfinished and not asking else True
    if agreed:
        app.exit()
