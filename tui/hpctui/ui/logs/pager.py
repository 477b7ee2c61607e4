"""Shows a log: follows its end, wraps, searches, and pages through a file of any size."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import accumulate

from rich.cells import chop_cells
from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from hpctui.drawing.spans import FAINT
from hpctui.model.errors import Error
from hpctui.model.results import LogPiece
from hpctui.model.settings import Settings
from hpctui.model.text import printable
from hpctui.ui.keymap import key_of, moves
from hpctui.ui.logs.text import MAX_BYTES, LogText

ReadLog = Callable[[int | None, int], Awaitable[LogPiece | None]]
LogPosition = tuple[int, int]
"""A line, and a row of it once it is wrapped."""
FIRST_READ = 32 << 10
PAGE = 256 << 10
_FOUND = Style(reverse=True, bold=True)


class Pager(Widget):
    """A view of a log that holds only a window of the file, and reads more as the user scrolls."""

    BINDINGS = [
        *moves("scroll_rows(1)", "scroll_rows(-1)", "scroll_pages(1)", "scroll_pages(-1)"),
        Binding("space", "scroll_pages(1)"),
        Binding("right", "pan(20)"),
        Binding("left", "pan(-20)"),
        Binding("g,home", "start", "start", id="log.start"),
        Binding("G,end", "follow", "follow", id="log.follow"),
        Binding("w", "wrap", "wrap", id="log.wrap"),
        Binding("n", "find(-1)", "earlier match", id="log.earlier"),
        Binding("N", "find(1)", "later match", id="log.later"),
    ]

    class Changed(Message):
        """A message that the pager has been drawn again."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.read: ReadLog | None = None
        self.text: LogText | None = None
        self.note = self.needle = self._absent = ""
        self.top: LogPosition | None = None
        """The first visible row; None while following the end."""
        self.wrap, self.left = True, 0
        self._match: int | None = None
        self._rows: list[Strip] = []
        self._reading = asyncio.Lock()

    def open(self, read: ReadLog | None, note: str = "") -> None:
        """Switch to the log that `read` reads.

        `note` is shown while there is none: at once without `read`, or else after the first read.
        """
        self.workers.cancel_node(self)
        self.read, self.text, self.top, self.left, self._match = read, None, None, 0, None
        self.note, self._absent = "" if read else note, note
        self.draw()

    async def catch_up(self) -> bool:
        """Read what is new in the log, and return whether there was any."""
        async with self._reading:
            if not self.read:
                return False
            text = self.text
            if text and self.top and text.end - text.start + PAGE > MAX_BYTES:
                return False  # more would push out the lines that the user is reading
            piece = await self.read(text.end if text else None, PAGE if text else FIRST_READ)
            if (
                text
                and piece
                and piece.inode == text.inode
                and piece.size >= text.end
                and (self.top or piece.end == piece.size)
            ):
                self._shift(-text.append(piece))
            else:  # the first read; or the file was truncated, was replaced, or grew faster than we read
                piece = await self.read(None, FIRST_READ) if text and piece else piece
                self.text, self.top, self.note = LogText(piece) if piece else None, None, self._absent
            self.draw()
            return bool(piece and piece.data)

    def _shift(self, lines: int) -> None:
        self.top = self.top and (max(0, self.top[0] + lines), self.top[1])
        self._match = None if self._match is None else max(0, self._match + lines)

    async def _earlier(self, size: int = PAGE) -> None:
        async with self._reading:
            if self.read and (text := self.text) and text.start:
                start = max(0, text.start - size)
                if (piece := await self.read(start, text.start - start)) and piece.end == text.start:
                    self._shift(text.prepend(piece))

    async def _later(self, size: int = PAGE) -> None:
        async with self._reading:
            if self.read and (text := self.text) and (piece := await self.read(text.end, size)):
                self._shift(-text.append(piece))

    def _load(self, work: Callable[[], Awaitable[object]]) -> None:
        async def load() -> None:
            with suppress(Error):  # the top of the screen says what is wrong with the cluster
                await work()
            self.draw()

        self.run_worker(load, exclusive=True)  # type: ignore[arg-type]

    def _wrapped(self, index: int) -> list[Strip]:
        assert self.text
        line, width = self.text.line(index), max(1, self.size.width)
        if self.needle:
            line.highlight_words([self.needle], _FOUND, case_sensitive=False)
        whole = Strip(line.render(self.app.console))
        if not self.wrap:
            return [whole.crop(self.left, self.left + width)]
        pieces: Iterable[Text] = (
            line.divide(list(accumulate(map(len, chop_cells(line.plain, width))))[:-1])
            if whole.cell_length > width
            else []
        )
        return [Strip(piece.render(self.app.console)) for piece in pieces] or [whole]

    def _step(self, place: LogPosition, rows: int) -> LogPosition:
        line, row = place[0], place[1] + rows
        while row < 0 and line > 0:
            line -= 1
            row += len(self._wrapped(line))
        while self.text and line < len(self.text) and row >= (height := len(self._wrapped(line))):
            line, row = line + 1, row - height
        return line, max(0, row)

    def _last_top(self) -> LogPosition:
        return self._step((len(self.text or ()), 0), -self.size.height)

    def draw(self) -> None:
        """Work out the visible rows, and repaint those that changed."""
        rows: list[Strip] = []
        if self.text:
            line, skip = self.top or self._last_top()
            while len(rows) - skip < self.size.height and line < len(self.text):
                rows += self._wrapped(line)
                line += 1
            rows = rows[skip:]
        elif note := "The log is empty." if self.text is not None else self.note:
            lines = Text(printable(note), FAINT).wrap(self.app.console, max(1, self.size.width))
            rows = [Strip(Text.assemble(line).render(self.app.console)) for line in lines]
        before, self._rows = self._rows, rows
        for y in range(self.size.height):
            if before[y : y + 1] != rows[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))
        self.post_message(self.Changed())

    def render_line(self, y: int) -> Strip:
        row = self._rows[y] if y < len(self._rows) else Strip([])
        return row.apply_style(self.rich_style).crop_extend(0, self.size.width, self.rich_style)

    def on_resize(self) -> None:
        self.draw()

    def on_mouse_scroll_up(self) -> None:
        self.action_scroll_rows(-3)

    def on_mouse_scroll_down(self) -> None:
        self.action_scroll_rows(3)

    def action_scroll_rows(self, rows: int) -> None:
        """Scroll down by so many rows. More is read near either edge, and following resumes at the end."""
        if not self.text:
            return
        last = self._last_top()
        self.top = min(self._step(self.top or last, rows), last)
        if rows > 0 and self.top == last:
            if self.text.end < self.text.size:
                self._load(self._later)
            else:
                self.top = None
        elif rows < 0 and self.top[0] < self.size.height and self.text.start and not self._reading.locked():
            self._load(self._earlier)
        self.draw()

    def action_scroll_pages(self, pages: int) -> None:
        """Scroll down by so many screenfuls."""
        self.action_scroll_rows(pages * max(1, self.size.height - 1))

    def action_pan(self, cells: int) -> None:
        """Scroll unwrapped lines to the right by so many cells."""
        self.left = max(0, self.left + cells)
        self.draw()

    def action_wrap(self) -> None:
        """Switch the wrapping of long lines on or off."""
        self.wrap, self.left, self.top = not self.wrap, 0, self.top and (self.top[0], 0)
        self.draw()

    def action_start(self) -> None:
        """Go to the start of the file."""

        async def start() -> None:
            async with self._reading:
                if self.read and (piece := await self.read(0, PAGE)):
                    self.text, self.top, self._match = LogText(piece), (0, 0), None

        self._load(start)

    def action_follow(self) -> None:
        """Go to the end of the file, and follow it."""
        self.top = self._match = None
        self._load(self.catch_up)

    def search(self, needle: str) -> None:
        """Highlight a text, and go to its nearest match above."""
        self.needle, self._match = needle, None
        self.action_find(-1)

    def action_find(self, step: int) -> None:
        """Go to the next match in the direction of `step`. More of the log is read if the loaded part has none."""

        async def find() -> None:
            for again in (False, True):
                if not self.text:
                    return
                seen = min(len(self.text), self.top[0] + self.size.height) if self.top else len(self.text)
                start = (seen if self._match is None else self._match) + step
                if (found := await asyncio.to_thread(self.text.find, self.needle, start, step)) is not None:
                    self._match = found
                    self.top = min(self._step((found, 0), -self.size.height // 2), self._last_top())
                    return
                if not again:
                    await (self._earlier if step < 0 else self._later)(MAX_BYTES // 2)
            if self.text and (self.text.start if step < 0 else self.text.end < self.text.size):
                action, way = ("log.earlier", "back") if step < 0 else ("log.later", "on")
                self.notify(f"No match here; {key_of(action, self._settings)} looks further {way}", markup=False)
                self.top, self._match = ((0, 0), 0) if step < 0 else (self._last_top(), len(self.text) - 1)
            else:
                self.notify("No further match")

        self._load(find) if self.needle else self.draw()
