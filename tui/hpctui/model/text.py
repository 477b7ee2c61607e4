"""Makes text safe for a screen or a file name."""

import re
import time
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHOWN = {"\n": "↵", "\t": " ", "\x1b": "␛"}


def printable(text: str) -> str:
    """Return the text as one line, with control characters replaced so that a terminal cannot obey them."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: _SHOWN.get(match[0], "\ufffd"), text)


def printable_lines(text: str) -> str:
    """Return the text with each line made printable. Line breaks stay, and tabs become spaces."""
    return "\n".join(printable(line.expandtabs(4)) for line in text.split("\n"))


def slug(name: str) -> str:
    """Return a form of the name that every file system and scheduler accepts.

    It has no dot, so dots can separate fields.
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "_", plain).strip("_-")[:60] or "job"


def first_few(names: Sequence[str], limit: int = 3, total: int | None = None) -> str:
    """Return the first names and the number of the others, like `a, b, c and 2 more`."""
    others = (len(names) if total is None else total) - len(names[:limit])
    return ", ".join(names[:limit]) + f" and {others:,} more" * (others > 0)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each row of cells, in columns. One very long cell does not widen its column."""
    widths = [min(50, max(len(cell) for cell in column)) for column in zip(*rows, strict=True)]
    return ["  ".join(printable(cell).ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip() for row in rows]


def byte_size(size: float) -> str:
    """Return a number of bytes in decimal units, like `512 B` or `1.5 GB`."""
    unit = next((at for at in range(4) if size < 999.5 * 1000**at), 4)
    return f"{size / 1000**unit:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[unit]}"


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, like `1 job` or `2,000 jobs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few_digits(amount: float) -> str:
    """Return an amount with three digits, or as a whole number if it has more."""
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}" if amount >= 0.01 or not amount else "<0.01"


def moment(epoch: int | None) -> str:
    """Return a time as the local time of day, with the date unless it is today."""
    if epoch is None:
        return ""
    today = time.localtime(epoch)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if today else "%b %d %H:%M", time.localtime(epoch))
