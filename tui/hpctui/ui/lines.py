"""Scrolling widgets: a page, and a list of any length with a cursor."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.containers import VerticalScroll
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from hpctui.drawing.spans import ACCENT, FAINT, PLAIN, Span, fitted
from hpctui.ui.keymap import moves


class Scroll(VerticalScroll):
    """A container that scrolls with the dashboard's movement keys."""

    BINDINGS = [*moves("scroll_down", "scroll_up", "page_down", "page_up", "scroll_home", "scroll_end")]


class LineList(ScrollView, can_focus=True):
    """A list with a cursor, whose lines a subclass gives in `spans`.

    Only lines that are visible are made, and only those that changed are sent to the terminal.
    """

    COMPONENT_CLASSES = {"line-list--cursor"}
    DEFAULT_CSS = """
    LineList { overflow-x: hidden; scrollbar-gutter: stable; background: $background; }
    LineList > .line-list--cursor { background: $primary 25%; }
    LineList:ansi > .line-list--cursor { text-style: bold; background: ansi_default; }
    """
    BINDINGS = [*moves("move(1)", "move(-1)", "page(1)", "page(-1)", "move(-1_000_000_000)", "move(1_000_000_000)")]

    class Moved(Message):
        """A message that the user has moved the cursor."""

    def __init__(self) -> None:
        super().__init__()
        self.cursor = 0
        self.length = 0
        self._sent: dict[int, list[Span]] = {}
        self._base = PLAIN

    @property
    def line_width(self) -> int:
        """The width that is left beside the cursor's mark."""
        return max(1, self.scrollable_content_region.width - 1)

    def spans(self, index: int) -> list[Span]:
        """Return the styled text of one line."""
        raise NotImplementedError

    def empty(self) -> str:
        """Return the text to show while the list has no lines."""
        return ""

    def _line(self, index: int) -> list[Span]:
        if index >= self.length:
            return fitted([(f"  {self.empty()}" if index == 1 and not self.length else "", FAINT)], self.line_width + 1)
        spans = fitted(self.spans(index), self.line_width)
        if index != self.cursor:
            return [(" ", PLAIN), *spans]
        cursor = self.get_component_rich_style("line-list--cursor")
        return [("▌", cursor + ACCENT), *((text, cursor + style) for text, style in spans)]

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # it is worked out from all ancestors each time
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        self._sent[y] = spans = self._line(y + self.scroll_offset.y)
        return _strip(tuple(spans), self._base)

    def repaint(self) -> None:
        """Repaint the visible lines that have changed."""
        top = self.scroll_offset.y
        for y in range(self.size.height):
            if self._sent.get(y) != self._line(top + y):
                self.refresh_line(top + y)

    def set_length(self, length: int, cursor: int) -> None:
        """Set the number of lines and the cursor.

        The cursor keeps its place on the screen as rows come and go above it.
        """
        shift, self.length = cursor - self.cursor, length
        self.cursor = max(0, min(cursor, length - 1))
        self.virtual_size = Size(0, length)
        if shift:
            self.call_after_refresh(self._keep_in_view, shift if self.scroll_offset.y else 0)
        self.repaint()

    def reveal(self, lines: int) -> None:
        """Scroll to show so many lines below the cursor, or as many as fit."""
        self._keep_in_view(max(0, self.cursor + lines + 1 - self.size.height - self.scroll_offset.y))

    def _keep_in_view(self, shift: int = 0) -> None:
        top = max(self.cursor - self.size.height + 1, min(self.scroll_offset.y + shift, self.cursor))
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True)

    def action_move(self, lines: int) -> None:
        """Move the cursor down by so many lines."""
        before, self.cursor = self.cursor, max(0, min(self.cursor + lines, self.length - 1))
        self._keep_in_view()
        self.refresh_line(before)
        self.refresh_line(self.cursor)
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        """Move the cursor down by so many screenfuls."""
        self.action_move(pages * max(1, self.size.height - 1))

    def on_resize(self) -> None:
        self.call_after_refresh(self._keep_in_view)

    def on_click(self, event: events.Click) -> None:
        if (index := self.scroll_offset.y + event.y) < self.length:
            self.action_move(index - self.cursor)


@lru_cache(256)
def _strip(spans: tuple[Span, ...], base: Style) -> Strip:
    """Return the strip of a line; cached, as scrolling draws the same lines again.

    Like segments are joined, since each costs some 40 bytes of colour codes.
    """
    return Strip(Segment(text, base + style) for text, style in spans if text).simplify()
