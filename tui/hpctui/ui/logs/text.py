"""A window of a log's bytes as lines that look as they would in a terminal."""

import re

from rich.ansi import AnsiDecoder
from rich.text import Text

from hpctui.model.results import LogPiece
from hpctui.model.text import printable

MAX_BYTES = 4 << 20
MAX_LINE_LENGTH = 8000
"""Characters shown of one line: its last ones."""

_COLOUR = re.compile(r"\x1b\[([0-9;]*)m")
_OTHER_ESCAPES = re.compile(
    r"\x1b(?:\[(?![0-9;]*m)[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|(?!\[)[ -/]*[0-~]?)"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f]")


class LogText:
    """A stretch of a log, at most `MAX_BYTES` long, as lines with their colours."""

    def __init__(self, piece: LogPiece) -> None:
        self.size, self.inode = piece.size, piece.inode
        self._load(piece.start, piece.data)

    def _load(self, start: int, data: bytes) -> None:
        self.start, self._data, self._parsed = start, b"", 0
        self._lines: list[str] = []
        self._colours = ""
        """The colour codes in force after the complete lines."""
        self._add(data)

    @property
    def end(self) -> int:
        """The offset in the file just past the bytes that are held."""
        return self.start + len(self._data)

    def __len__(self) -> int:
        return len(self._lines) + (self._parsed < len(self._data))

    def append(self, piece: LogPiece) -> int:
        """Add a piece at the end. Return how many lines were dropped from the start to stay within the limit."""
        self.size = piece.size
        self._add(piece.data)
        if len(self._data) <= MAX_BYTES:
            return 0
        cut = MAX_BYTES // 2
        dropped = self._data.count(b"\n", 0, cut)
        self._load(self.start + cut, self._data[cut:])
        return dropped

    def prepend(self, piece: LogPiece) -> int:
        """Add a piece at the start, and return how many lines that added."""
        self._load(piece.start, (piece.data + self._data)[:MAX_BYTES])
        return piece.data.count(b"\n")

    def _add(self, data: bytes) -> None:
        """Add bytes at the end. A line is decoded whole, so that a character split between two reads stays intact."""
        self._data += data
        complete = self._data.rfind(b"\n", self._parsed) + 1
        if complete:
            for line in self._data[self._parsed : complete - 1].decode(errors="replace").split("\n"):
                self._lines.append(self._colours + line if self._colours else line)
                if "\x1b" in line:
                    self._colours = _active_colours(self._lines[-1])
            self._parsed = complete

    def _raw(self, index: int) -> str:
        if index < len(self._lines):
            return self._lines[index]
        return self._colours + self._data[max(self._parsed, len(self._data) - 8 * MAX_LINE_LENGTH) :].decode(
            errors="replace"
        )

    def line(self, index: int) -> Text:
        """Return a line as a terminal would show it, with carriage returns and backspaces applied."""
        before, _, shown = self._raw(index).rstrip("\r").rpartition("\r")
        # A progress bar's last redraw may be still to come.
        if not _COLOUR.sub("", _OTHER_ESCAPES.sub("", shown[:MAX_LINE_LENGTH])):
            before, _, shown = before.rstrip("\r").rpartition("\r")
        if len(shown) > MAX_LINE_LENGTH:
            shown = "…" + shown[-MAX_LINE_LENGTH:]
        shown = _OTHER_ESCAPES.sub("", shown)
        while "\b" in shown and (erased := re.sub(r"[^\x08]\x08", "", shown)) != shown:
            shown = erased
        text = AnsiDecoder().decode_line(_active_colours(before[-MAX_LINE_LENGTH:]) + _CONTROLS.sub("", shown))
        text.expand_tabs(8)
        text.plain = printable(text.plain)
        return text

    def find(self, needle: str, start: int, step: int) -> int | None:
        """Return the first line from `start` on, in the direction of `step`, that shows the text, ignoring case."""
        needle = needle.lower()
        for index in range(start, len(self) if step > 0 else -1, step):
            if needle in _COLOUR.sub("", self._raw(index)).lower() and needle in self.line(index).plain.lower():
                return index
        return None


def _active_colours(text: str) -> str:
    codes: list[str] = []
    for match in _COLOUR.finditer(text):
        codes = [] if not match[1].strip("0") else [*codes[-7:], match[0]]
    return "".join(codes)
