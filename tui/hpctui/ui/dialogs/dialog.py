"""What all dialogs share: a titled box, its keys on the border, and esc."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from hpctui.model.text import printable, printable_lines
from hpctui.ui import look
from hpctui.ui.style import stylesheet

T = TypeVar("T")
MAX_LINES = 500


class Dialog(ModalScreen[T | None]):
    """Its result is None if the user backed out."""

    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False
    AUTO_FOCUS = "*"
    BINDINGS = [Binding("escape", "dismiss")]
    KEYS: Mapping[str, str] = {}

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading = title

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Text(printable(self.heading))
            keys = {**self.KEYS, "esc": "back"}
            box.border_subtitle = Text("   ").join(
                Text.assemble((k, look.ACCENT + look.STRONG), f" {v}") for k, v in keys.items()
            )
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError


class Lines(VerticalScroll):
    BINDINGS = [Binding("j", "scroll_down"), Binding("k", "scroll_up")]

    def __init__(self, lines: Sequence[str | Text]) -> None:
        self._text = Static(self._joined(lines))
        super().__init__(self._text, id="lines")

    def show(self, lines: Sequence[str | Text]) -> None:
        self._text.update(self._joined(lines))

    @staticmethod
    def _joined(lines: Sequence[str | Text]) -> Text:
        shown = [line if isinstance(line, Text) else Text(printable_lines(line)) for line in lines[:MAX_LINES]]
        more = [Text(f"and {len(lines) - MAX_LINES:,} more", look.FAINT)] * (len(lines) > MAX_LINES)
        return Text("\n").join(shown + more)
