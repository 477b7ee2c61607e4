"""The columns of metrics: one for each name that the runs in the table have."""

import math
from collections.abc import Mapping
from functools import cache

from hpctui.drawing.spans import ACCENT, PLAIN, Span
from hpctui.model.snapshot import Snapshot
from hpctui.ui.queue.columns import COLUMNS, Cell, Column
from hpctui.ui.queue.rows import QueueRow

_PREFIX = "metric "
_VALUE_WIDTH = 9


def metric_columns(snapshots: Mapping[str, Snapshot]) -> list[str]:
    """Return the names of the columns for all metrics that have been read."""
    found = (series for each in snapshots.values() for run in each.metrics.values() for series in run.values())
    return [_PREFIX + name for name in dict.fromkeys(name for series in found for name in series)]


def is_metric(column: str) -> bool:
    """Whether the column with this name is a metric's."""
    return column.startswith(_PREFIX)


def has_metric(row: QueueRow, column: str) -> bool:
    """Whether the row has a number in a metric's column."""
    series = row.metrics.get(column.removeprefix(_PREFIX))
    return series is not None and not math.isnan(series.last)


@cache
def column_named(column: str) -> Column:
    """Return a fixed column, or a metric's, which shows its last value and its course."""
    if not is_metric(column):
        return COLUMNS[column]
    name = column.removeprefix(_PREFIX)

    def spans(cell: Cell) -> list[Span]:
        if not (series := cell.row.metrics.get(name)):
            return []
        room = cell.width - _VALUE_WIDTH - 1
        return [(f"{series.last:<{_VALUE_WIDTH}.4g} ", PLAIN), (series.sparkline(room), ACCENT)]

    return Column(name.upper(), 16, spans, lambda row: row.metrics[name].last if has_metric(row, column) else 0, keep=6)
