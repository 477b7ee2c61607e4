"""A scrolling view of lines that draws only those in sight."""

from collections.abc import Sequence

from rich.text import Text
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Sheet(ScrollView, can_focus=False, inherit_bindings=False):
    lines: Sequence[Text] = ()

    def display_lines(self, lines: Sequence[Text], reveal: Region | None = None) -> None:
        if lines != self.lines:
            self.lines = lines
            self.virtual_size = Size(max((line.cell_len for line in lines), default=0), len(lines))
            self.refresh()
        if reveal:
            self.call_after_refresh(self.scroll_to_region, reveal, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        x, top = self.scroll_offset
        line = self.lines[top + y] if top + y < len(self.lines) else Text()
        strip = Strip(Text.assemble(line).render(self.app.console), line.cell_len)
        return strip.crop_extend(x, x + self.size.width, None).apply_style(self.rich_style)
