"""The widget that shows a drawing. It draws only what is in view, and repaints only lines that have changed."""

from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from hpctui.drawing.diagram import Drawing
from hpctui.drawing.spans import ACCENT, Span

CURSOR_MARGIN = Offset(24, 3)
"""The cells that are kept in view around the cursor, as far as there is room."""

_MORE_LEFT, _MORE_RIGHT = "◂ more ", " more ▸"


class Canvas(ScrollView, can_focus=False):
    """A scrolling view of a graph's drawing, which keeps the selected node in sight."""

    @dataclass
    class Clicked(Message):
        """A message that this cell of the layout was clicked."""

        cell: Offset
        twice: bool

    def __init__(self) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self._drawn: tuple[Region, int, list[list[Span]]] = Region(), 0, []

    def show(self, drawing: Drawing) -> None:
        """Show a drawing. It scrolls only if the cursor or the layout has changed."""
        before, self.drawing = self.drawing, drawing
        layout = drawing.layout
        self.virtual_size = Size(layout.width, layout.height)
        if not before or before.layout is not layout or before.selected != drawing.selected:
            self._follow()
        view, origin, old = self._drawn
        self._draw()
        if (view, origin) != self._drawn[:2]:
            self.refresh()
        elif changed := [y for y, line in enumerate(self._drawn[2]) if line != old[y]]:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def on_resize(self) -> None:
        self._follow()

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.Clicked(event.offset + self._view.offset, event.chain == 2))

    def render_line(self, y: int) -> Strip:
        if self._drawn[0] != self._view:
            self._draw()
        view, origin, lines = self._drawn
        base = self.rich_style
        segments = [Segment(text, base + style) for text, style in (lines[y] if y < len(lines) else ())]
        indent = max(0, origin - view.x)
        start = view.x - origin + indent
        strip = Strip([Segment(" " * indent, base), *segments]).crop_extend(start, start + view.width, base)
        if y != view.height - 1:
            return strip
        left, right = _MORE_LEFT * (view.x > 0), _MORE_RIGHT * (view.right < self.virtual_size.width)
        middle = strip.crop(len(left), view.width - len(right))
        return Strip([Segment(left, base + ACCENT), *middle, Segment(right, base + ACCENT)])

    @property
    def _view(self) -> Region:
        """The visible region, in the layout's cells. A drawing with room to spare is centred."""
        room = self.scrollable_content_region.size
        spare = room - self.virtual_size
        return room.region.translate(self.scroll_offset - Offset(spare.width // 2, spare.height // 2))

    def _draw(self) -> None:
        view = self._view
        origin, lines = self.drawing.lines(view.line_range, view.column_range) if self.drawing else (0, [])
        self._drawn = view, origin, lines

    def _follow(self) -> None:
        if not self.drawing or self.drawing.selected is None:
            return
        box = self.drawing.layout.boxes[self.drawing.selected]
        column, room = self.drawing.layout.columns[box.column], self.scrollable_content_region.size
        x = _offset_showing(self.scroll_offset.x, room.width, column.x, column.width, CURSOR_MARGIN.x)
        y = _offset_showing(self.scroll_offset.y, room.height, box.y, box.height, CURSOR_MARGIN.y)
        self.scroll_to(x, y, animate=False, force=True, immediate=True)


def _offset_showing(offset: int, room: int, start: int, size: int, ahead: int) -> int:
    """Return the scroll offset nearest to `offset` that shows `size` cells from `start`, with a margin."""
    margin = max(0, min(ahead, (room - size) // 2))
    return min(max(offset, start + size + margin - room), start - margin)
