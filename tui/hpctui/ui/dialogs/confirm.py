"""The yes-or-no dialog."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.ui.dialogs.dialog import Dialog, Lines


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
