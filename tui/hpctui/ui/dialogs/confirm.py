"""Yes-or-no questions, such as the one before quitting with work unfinished."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.worker import get_current_worker

from hpctui.ui.dialogs.dialog import Dialog, Lines

_UNDER_WAY = "under way"
_QUIT = "Quit before this is done?"


class Confirm(Dialog[bool]):
    """A yes-or-no dialog that lists what the answer will affect."""

    BINDINGS = [Binding("y", "answer(True)"), Binding("n,escape", "answer(False)")]
    KEYS = {"y": "yes"}

    def __init__(self, title: str, lines: Sequence[str | Text]) -> None:
        super().__init__(title)
        self.lines = lines

    def body(self) -> ComposeResult:
        yield Lines(self.lines)

    def action_answer(self, yes: bool) -> None:
        """Close with this answer."""
        if self.is_active:
            self.dismiss(yes)


def mark_under_way(what: str) -> None:
    """Mark the calling worker as doing what the user asked for, so that quitting asks before it cuts that short."""
    worker = get_current_worker()
    worker.group, worker.description = _UNDER_WAY, what


async def quit_or_ask(app: App[None]) -> None:
    """Quit, but ask first if work that the user asked for is unfinished."""
    unfinished = [worker.description for worker in app.workers if worker.group == _UNDER_WAY]
    asking = isinstance(app.screen, Confirm) and app.screen.heading == _QUIT
    agreed = await app.push_screen_wait(Confirm(_QUIT, unfinished)) if unfinished and not asking else True
    if agreed:
        app.exit()
