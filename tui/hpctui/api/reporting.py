"""A run's report, as rows and as text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Literal

from hpctui.api.client import Client
from hpctui.model.errors import BadInput
from hpctui.model.selection import Selection
from hpctui.model.text import aligned, printable
from hpctui.model.units import Duration, Memory
from hpctui.operations.report import Row, Value, sorted_rows, task_report

__all__ = ["Row", "report_rows", "report_text"]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SHORT_HEADINGS = {"seconds": "time", "peak_memory_bytes": "peak memory"}


async def report_rows(client: Client, selection: Selection, sort: str | None = None) -> list[Row]:
    """Return a row for each selected task of a run, sorted by a column or, with `-KEY`, downwards."""
    if not selection.run:
        raise BadInput(f"{selection.title} is not a run of hpctui, so it has no parameters or metrics")
    rows = await task_report(client.session(selection.cluster), selection.run, selection.jobs)
    return sorted_rows(rows, sort) if sort else rows


def report_text(rows: Sequence[Row], format: Literal["table", "csv", "md"]) -> str:
    """Return a report as text. Only CSV keeps the units of JSON, and the columns that are empty."""
    if format == "csv":
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(
            map(_as_text, each) for each in (rows[0], *map(dict.values, rows))
        )
        return out.getvalue()
    keys = [key for key in rows[0] if any(row[key] is not None for row in rows)]
    cells = [
        [_SHORT_HEADINGS.get(key, key) for key in keys],
        *([_shown(key, row[key]) for key in keys] for row in rows),
    ]
    if format == "table":
        return "".join(f"{line}\n" for line in aligned(cells))
    escaped = [[re.sub(r"[\\|*`<\[]", r"\\\g<0>", printable(cell)) for cell in line] for line in cells]
    return "".join(f"| {' | '.join(line)} |\n" for line in (escaped[0], ["---"] * len(keys), *escaped[1:]))


def _as_text(value: Value) -> Value:
    """Keep a spreadsheet from taking a cell for a formula."""
    risky = isinstance(value, str) and re.match(r"[\t\r]|\s*[=+@-]", value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _shown(key: str, value: Value) -> str:
    if isinstance(value, int) and key in _SHORT_HEADINGS:
        return Duration(value).brief if key == "seconds" else Memory(value >> 20).brief
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
