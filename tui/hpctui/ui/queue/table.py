"""The table of jobs."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from hpctui.api.client import Client
from hpctui.drawing.spans import Span
from hpctui.model.job import QUEUED
from hpctui.ui.lines import LineList
from hpctui.ui.queue.rows import QueueRow, RowKey
from hpctui.ui.queue.text import row_spans


class JobTable(LineList):
    """The list that draws the Queue pane's rows in columns, and keeps their marks."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client
        self.rows: Sequence[QueueRow] = ()
        self.widths: dict[str, int] = {}
        self.marks: set[RowKey] = set()
        self.hint = ""
        self.to_top = False
        """The next rows are those of a new filter, so the cursor goes to the first."""

    @property
    def row(self) -> QueueRow | None:
        """The row under the cursor, if there is any."""
        return self.rows[self.cursor] if self.rows else None

    @property
    def marked(self) -> list[QueueRow]:
        """The marked rows. A mark on a row that is folded or filtered away does not count."""
        return [row for row in self.rows if row.key in self.marks] if self.marks else []

    def empty(self) -> str:
        return self.hint

    def spans(self, index: int) -> list[Span]:
        row = self.rows[index]
        marked = bool(self.marks) and row.key in self.marks
        return row_spans(row, self.client.monitor(row.cluster), self.widths, marked=marked)

    def tick(self) -> None:
        """Repaint if a visible job has a running time or an expected start. Nothing else changes by itself."""
        top = self.scroll_offset.y
        jobs = (row.job for row in self.rows[top : top + self.size.height])
        if any(job.expected or (job.started is not None and job.state in QUEUED) for job in jobs):
            self.repaint()

    def show(self, rows: Sequence[QueueRow], wanted: RowKey | None, *, with_inside: bool) -> None:
        """Show these rows, with the cursor on `wanted`. If that row is gone, the cursor stays where it is."""
        before, self.rows, cursor = self.row, rows, self.cursor
        if self.to_top:
            cursor, self.to_top = 0, False
        elif wanted and not (cursor < len(rows) and rows[cursor].key == wanted):
            cursor = _place_of(wanted, before, rows, cursor)
        self.set_length(len(rows), cursor)
        if with_inside and (row := self.row):
            below = rows[self.cursor + 1 : self.cursor + self.size.height]
            self.call_after_refresh(self.reveal, len(list(takewhile(lambda each: each.depth > row.depth, below))))


def _place_of(wanted: RowKey, before: QueueRow | None, rows: Sequence[QueueRow], default: int) -> int:
    """Return the place of the row with this key. If the rows were only sorted, it is the very row of `before`."""
    if before and before.key == wanted:
        with suppress(ValueError):
            return rows.index(before)
    sought = wanted[1] or wanted[2]  # the id of the run, or else of the job
    near = (at for at, row in enumerate(rows) if sought in (row.job.id, row.job.run))
    return next((at for at in near if rows[at].key == wanted), default)
