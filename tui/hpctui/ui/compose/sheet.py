"""A scrolling view of lines that draws only those in sight."""

from collections.abc import Sequence

from rich.text import Text
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from hpctui.model.text import printable


def entitle(widget: Widget, title: str) -> None:
    """Only if it differs, since a new title repaints the whole widget."""
    if widget.border_title != (content := Content(printable(title))).markup:
        widget.border_title = content


class Sheet(ScrollView, can_focus=False, inherit_bindings=False):
    lines: Sequence[Text] = []

    def display_lines(self, lines: Sequence[Text], reveal: Region | None = None) -> None:
        if lines != self.lines:
            before, self.lines = self.lines, lines
            self.virtual_size = Size(max([self.size.width - 1, *(line.cell_len for line in lines)]), len(lines))
            for y in range(self.scroll_offset.y, self.scroll_offset.y + self.size.height):
                if lines[y : y + 1] != before[y : y + 1]:
                    self.refresh_line(y)
        if reveal:
            self.call_after_refresh(self.scroll_to_region, reveal, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        x, top = self.scroll_offset
        line = self.lines[top + y] if top + y < len(self.lines) else Text()
        strip = Strip(Text.assemble(line).render(self.app.console), line.cell_len)
        return strip.crop_extend(x, x + self.size.width, None).apply_style(self.rich_style)
