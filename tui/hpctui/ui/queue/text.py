"""The text of the job table's lines. It needs no Textual, so that the first screen can be drawn before that loads."""

from collections.abc import Mapping

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import FAINT, PLAIN, STATE_STYLES, STRONG, WARNING, Span, fitted
from hpctui.model.job import LIVE, State
from hpctui.ui.queue import columns
from hpctui.ui.queue.metrics import column_named
from hpctui.ui.queue.rows import QueueRow


def title_spans(counts: Mapping[State, int], width: int) -> list[Span]:
    """Return the table's title, with the number of tasks in each state. The last words give way if room is short."""
    texts = {state: f"  {state.glyph} {count:,} {state}" for state, count in counts.items()}
    for state in reversed(texts):
        if sum(map(len, texts.values())) > width - len("─ Jobs ─"):
            texts[state] = texts[state].removesuffix(f" {state}")
    return [("Jobs", STRONG), *((text, STATE_STYLES[state]) for state, text in texts.items())]


def header_spans(widths: Mapping[str, int], sorted_by: str = "", *, descending: bool = False) -> list[Span]:
    """Return the line with the columns' titles."""
    spans = [("  ", PLAIN)]
    for name, width in widths.items():
        arrow = (" ↓" if descending else " ↑") * (name == sorted_by)
        spans += fitted([("  " * (name == "name") + column_named(name).title + arrow, FAINT)], width + columns.GAP)
    return spans


def row_spans(row: QueueRow, monitor: ClusterMonitor, widths: Mapping[str, int], *, marked: bool = False) -> list[Span]:
    """Return a row's line. It is faint while its cluster does not answer."""
    stale, now = monitor.snapshot.stale, monitor.snapshot.clock()
    spans = [("●", WARNING) if marked else (" ", PLAIN)]
    for name, width in widths.items():
        cell = column_named(name).spans(columns.Cell(row, monitor, now, width))
        if name == "where" and stale and row.state in LIVE:
            cell = [("as last seen", PLAIN)]
        spans += [*fitted(cell, width), (" " * columns.GAP, PLAIN)]
    return [(text, FAINT) for text, _ in spans[:-1]] if stale else spans[:-1]
