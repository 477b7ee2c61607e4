"""Reads a table of samples from a CSV or TSV file, as people save those."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from hpctui.files.disk import read_text
from hpctui.files.variables import variable_fault
from hpctui.model.errors import BadInput
from hpctui.model.indices import IndexSet
from hpctui.model.sheet import MAX_ROWS, Sheet
from hpctui.model.text import plural, printable

MAX_SHEET_CHARACTERS = 50_000_000
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How the files of Excel, LibreOffice and Numbers begin."""
_MAX_TITLE_ROWS = 20
_Row = tuple[int, list[str]]


def read_sheet(path: Path, name: str) -> Sheet:
    """Return the table in a file, or raise BadInput with the line and the cause. Messages call the file `name`."""
    try:
        state = path.stat()
        with path.open("rb") as file:
            if file.read(4) in _SPREADSHEETS:
                raise BadInput(printable(f"{name}: this is a spreadsheet's own format; save it as CSV"))
    except OSError as error:
        raise BadInput(printable(f"{path}: can't read it: {error.strerror}")) from None
    return _read_version(path, name, (state.st_size, state.st_ctime_ns))


@lru_cache(4)
def _read_version(path: Path, name: str, version: object) -> Sheet:
    """Read one version of a file. Compose asks for it after every key."""
    return parse_sheet(read_text(path, MAX_SHEET_CHARACTERS), name)


def parse_sheet(text: str, name: str) -> Sheet:
    """Return the table that a text holds. Blanks around cells, empty rows and a title are no part of it."""

    def fault(line: int, message: str) -> BadInput:
        return BadInput(printable(f"{name}:{line}: {message}"))

    if "\0" in text:
        raise fault(text.count("\n", 0, text.index("\0")) + 1, "this is not UTF-8 text; save it as CSV in UTF-8")
    delimiter, titles = _layout(text)
    try:
        rows = list(islice(_rows(text, delimiter), titles + MAX_ROWS + 2))
    except csv.Error as error:
        raise fault(
            error.args[0], 'a quote here is not closed, or text follows it; write "" for one in a cell'
        ) from None
    if len(rows) - titles < 2:
        raise fault(rows[-1][0] if rows else 1, "a table needs a line of headings, and a row below it")
    (header_line, header), *body = rows[titles:]
    if len(body) > MAX_ROWS:
        raise fault(body[-1][0], f"a table can have at most {MAX_ROWS:,} rows")
    width = len(header := _without_empty_end(header))
    for at, heading in enumerate(header):
        if message := _heading_fault(heading, header[:at]):
            raise fault(header_line, message)
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            found = len(cells) if len(cells) < width else len(_without_empty_end(cells))
            advice = f"; put a cell that holds {delimiter!r} in quotes" * (found > width)
            raise fault(line, f"this row has {plural(found, 'cell')}, but there are {plural(width, 'heading')}{advice}")
    columns = dict(zip(header, zip(*(cells[:width] for _, cells in body), strict=True), strict=True))
    title = " ".join(cell for _, cells in rows[:titles] for cell in cells if cell)
    return Sheet(columns, name, IndexSet.of(line for line, _ in body), title)


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """Yield each row that is not empty, with its line. A csv.Error holds the line of the faulty row."""
    blank = " " if delimiter == "\t" else "[ \t]"
    quoted_cell = f'(?<![^{delimiter}\n]) *"(?:[^"]++|"")*+"'
    trimmed = re.sub(f"({quoted_cell}){blank}*", r"\1", text)  # a strict reader takes no blank after a closing quote
    reader, line = csv.reader(io.StringIO(trimmed), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def _layout(text: str) -> tuple[str, int]:
    """Return the delimiter, and the number of rows above the header.

    The header is the first row that some delimiter splits. Above a single column, a title needs an empty row after it.
    """
    lines = [line for line in text[:100_000].split("\n") if line.strip(' \t,;"')][:_MAX_TITLE_ROWS]
    splits = [
        (at, delimiter, cells)
        for at, line in enumerate(lines)
        for delimiter in "\t,;"
        if len(cells := [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter)) if cell.strip()]) > 1
        and not line.startswith("# ")
    ]
    if not splits:
        title = re.match(r"\s*(?:(?:# |sep=).*\n)*(?:(?!\w+\s*\n).+\n(?=[\s,;]*\n))?", text)
        return ",", sum(bool(line.strip()) for line in title[0].split("\n")) if title else 0
    # A title may hold a comma, but then the rows below it have another number of cells.
    following = {(at - 1, delimiter): len(cells) for at, delimiter, cells in splits}
    first = splits[0]
    if not _are_names(first[2]) and following.get(first[:2], 0) != len(first[2]):
        first = next((each for each in splits if each[0] <= first[0] + 1 and _are_names(each[2])), first)
    return first[1], first[0]


def _are_names(cells: Sequence[str]) -> bool:
    return all(cell.strip('"').isidentifier() for cell in cells)


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max(at for at, cell in enumerate(cells) if cell) + 1]


def _heading_fault(heading: str, earlier: Sequence[str]) -> str | None:
    if not heading:
        return f"column {len(earlier) + 1} has no heading; give it one"
    if heading in earlier:
        return f'the heading "{heading}" is there twice; rename one'
    return (fault := variable_fault(heading)) and f'the heading "{heading}" {fault}'
