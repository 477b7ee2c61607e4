"""A scrolling view of lines that draws only those in sight."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from hpctui.model.text import printable


def set_title(widget: Widget, title: str) -> None:
    """Set a widget's border title. An equal title is skipped, since setting one repaints the whole widget."""
    if widget.border_title != (content := Content(printable(title))).markup:
        widget.border_title = content


class LineView(ScrollView, can_focus=False, inherit_bindings=False):
    """A scrolling view of lines that repaints only those that are visible and have changed."""

    def __init__(self, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._length = 0
        self._line_at: Callable[[int], Text] = lambda _: Text()
        self._sent: dict[int, Text] = {}

    def display_lines(self, lines: Sequence[Text], reveal: Region | None = None) -> None:
        """Show these lines, and scroll to the region `reveal`."""
        self._display(lines.__getitem__, Size(max((line.cell_len for line in lines), default=0), len(lines)), reveal)

    def display_list(self, length: int, line_at: Callable[[int], Text], cursor: int) -> None:
        """Show a list, and scroll to its cursor.

        `line_at` is called only for visible lines, as the list may be long.
        """
        self._display(line_at, Size(0, length), Region(0, cursor, 1, 1))

    def _display(self, line_at: Callable[[int], Text], size: Size, reveal: Region | None) -> None:
        self._line_at, self._length, self.virtual_size = line_at, size.height, size
        for y in range(self.size.height):
            if self._sent.get(y) != self._line(y):
                self.refresh_line(self.scroll_offset.y + y)
        if reveal:
            self.call_after_refresh(self.scroll_to_region, reveal, animate=False, immediate=True, force=True)

    def _line(self, y: int) -> Text:
        at = self.scroll_offset.y + y
        return self._line_at(at) if at < self._length else Text()

    def render_line(self, y: int) -> Strip:
        x, line = self.scroll_offset.x, self._line(y)
        self._sent[y] = line
        strip = Strip(Text.assemble(line).render(self.app.console), line.cell_len)
        return strip.crop_extend(x, x + self.size.width, None).apply_style(self.rich_style)
