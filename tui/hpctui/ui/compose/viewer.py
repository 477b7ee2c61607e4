"""A draft's files on the whole screen."""

from collections.abc import Mapping

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Region
from textual.screen import ModalScreen

from hpctui.model.text import printable
from hpctui.ui.compose.line_view import LineView
from hpctui.ui.highlighting import highlighted
from hpctui.ui.keymap import moves


class Viewer(ModalScreen[None]):
    """A screen that shows every file of the submission and the draft's own text, tracking lines and all."""

    DEFAULT_CSS = (
        "Viewer LineView { border: round $primary; padding: 0 1; scrollbar-size: 1 1; background: $background; }"
    )
    BINDINGS = [
        Binding("escape,q,v", "dismiss", "back"),
        Binding("right,l,tab", "turn(1)", "next file"),
        Binding("left,h,shift+tab", "turn(-1)", "previous file"),
        Binding("space", "down(20)"),
        *moves("down(1)", "down(-1)", "down(20)", "down(-20)", "down(-1_000_000)", "down(1_000_000)"),
    ]

    def __init__(self, files: Mapping[str, str]) -> None:
        super().__init__()
        self._files, self._at, self._view = list(files.items()), 0, LineView()

    def compose(self) -> ComposeResult:
        yield self._view

    def on_resize(self) -> None:
        self.action_turn(0)

    def action_turn(self, by: int) -> None:
        """Go forward by so many files."""
        self._at = (self._at + by) % len(self._files)
        path, text = self._files[self._at]
        width = max(10, self.size.width - 5)
        lines = [part for line in highlighted(path, text) for part in line.wrap(self.app.console, width)]
        self._view.border_title = Text(printable(f"{path} · {self._at + 1} of {len(self._files)}"))
        self._view.border_subtitle = "←→ other files · esc back"
        self._view.display_lines(lines, Region(0, 0, 1, 1))

    def action_down(self, by: int) -> None:
        """Scroll down by so many lines."""
        self._view.scroll_relative(y=by, animate=False, immediate=True)
