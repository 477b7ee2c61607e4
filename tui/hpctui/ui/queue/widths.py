"""Which of the job table's columns fit, and how wide each is."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from hpctui.ui.queue import columns
from hpctui.ui.queue.columns import GAP, Column
from hpctui.ui.queue.metrics import column_named, has_metric
from hpctui.ui.queue.rows import QueueRow

MEASURED_ROWS = 1000
"""Rows from which the widths of names and ids are taken."""


def _id_width(row: QueueRow) -> int:
    job = row.job
    more = len(str(job.indices.first)) if row.is_task else len(str(len(row.jobs))) * (row.jobs[-1].id != job.id)
    return len(job.id) + 2 * (job.tasks is not None) + more


def layout(columns: Mapping[str, Column], rows: Sequence[QueueRow], width: int) -> dict[str, int]:
    """Return the columns that fit, with their widths.

    Spare room goes to whole names, then to reasons and longer bars.
    """
    sample = rows[:MEASURED_ROWS]
    ids = max((_id_width(row) for row in sample), default=0)
    name = max(
        (2 * row.depth + 2 + cell_len(row.name) + 16 * bool(row.label) * ("=" not in row.label) for row in sample),
        default=0,
    )
    widths = {each: column.width for each, column in columns.items()}
    widths |= {"id": max(6, min(ids, 20))} if "id" in columns else {}
    if "where" in columns and width >= 100:
        widths["where"] = 28  # a reason is worth more than the columns that this pushes out
    if "cluster" in columns:
        widths["cluster"] = max(len("CLUSTER"), min(12, max((cell_len(row.cluster) for row in sample), default=0)))
    while len(widths) > 1 and sum(widths.values()) + GAP * (len(widths) - 1) > width:
        del widths[min(reversed(widths), key=lambda each: columns[each].keep)]
    for each, wanted in (
        ("name", min(name, 28)),
        ("where", 24),
        ("progress", 22),
        ("where", 38),
        ("progress", 24),
        ("name", min(name, 60)),
        ("where", width),
    ):
        if each in widths:
            spare = width - sum(widths.values()) - GAP * (len(widths) - 1)
            widths[each] += max(0, min(spare, wanted - widths[each]))
    return widths


def column_widths(
    rows: Sequence[QueueRow],
    width: int,
    chosen: Sequence[str],
    *,
    clusters: bool,
    users: bool = False,
    metrics: Sequence[str] = (),
) -> dict[str, int]:
    """Return the columns that fit, with their widths: the `chosen` ones, or else those with something to show."""
    sample = rows[:MEASURED_ROWS]
    usual = {"cluster": clusters, "user": users, "queue": any(row.job.queue for row in sample)}
    usual |= columns.usage_columns(sample)
    names = chosen or [name for name in columns.DEFAULT_COLUMNS if usual.get(name, True)]
    at = names.index("where") if "where" in names else len(names)
    shown = [*names[:at], *(each for each in metrics if any(has_metric(row, each) for row in sample)), *names[at:]]
    return layout({name: column_named(name) for name in shown}, rows, max(20, width - 3))
