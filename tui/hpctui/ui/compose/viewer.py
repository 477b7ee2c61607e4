"""A draft's files on the whole screen."""

from collections.abc import Mapping

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Region
from textual.screen import ModalScreen

from hpctui.model.text import printable
from hpctui.ui.compose.script import highlighted
from hpctui.ui.compose.sheet import Sheet
from hpctui.ui.keymap import moves


class Viewer(ModalScreen[None]):
    """Every file of the submission and the draft's own text, with nothing folded."""

    DEFAULT_CSS = "Viewer Sheet { border: round $primary; padding: 0 1; scrollbar-size: 1 1; background: $background; }"
    BINDINGS = [
        Binding("escape,q,v", "dismiss", "back"),
        Binding("right,l,tab", "turn(1)", "next file"),
        Binding("left,h,shift+tab", "turn(-1)", "previous file"),
        Binding("space", "down(20)"),
        *moves("down(1)", "down(-1)", "down(20)", "down(-20)", "down(-1_000_000)", "down(1_000_000)"),
    ]

    def __init__(self, files: Mapping[str, str]) -> None:
        super().__init__()
        self._files, self._at, self._sheet = list(files.items()), 0, Sheet()

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_resize(self) -> None:
        self.action_turn(0)

    def action_turn(self, by: int) -> None:
        self._at = (self._at + by) % len(self._files)
        path, text = self._files[self._at]
        width = max(10, self.size.width - 5)
        lines = [part for line in highlighted(path, text) for part in line.wrap(self.app.console, width)]
        self._sheet.border_title = Text(printable(f"{path} · {self._at + 1} of {len(self._files)}"))
        self._sheet.border_subtitle = "←→ other files · esc back"
        self._sheet.display_lines(lines, Region(0, 0, 1, 1))

    def action_down(self, by: int) -> None:
        self._sheet.scroll_relative(y=by, animate=False, immediate=True)
