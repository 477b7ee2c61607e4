"""The table's columns: what each shows, how it sorts, and which go first when room is short."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import (
    ERROR,
    FAINT,
    PLAIN,
    STATE_STYLES,
    STRONG,
    WARNING,
    Span,
    bar,
    count_in,
    done_of_all,
    state_span,
    tasks_bar,
)
from hpctui.model.job import ENDED, Cause, JobStatus, State, counts_line
from hpctui.model.text import moment, plural
from hpctui.model.units import Duration, Memory, brief_bytes
from hpctui.state.diagnosis import reason_for, start_estimate
from hpctui.state.usage import covered_cpus
from hpctui.ui.queue.rows import QueueRow

GAP = 2


class Cell(Struct, frozen=True):
    """What a column needs to draw one row."""

    row: QueueRow
    monitor: ClusterMonitor
    now: float
    width: int


class Column(Struct, frozen=True):
    """A column of the job table: its title, its least width, and how it draws and sorts a row."""

    title: str
    width: int
    spans: Callable[[Cell], list[Span]]
    order: Callable[[QueueRow], Any]
    keep: int = 1
    """Columns with a lower number are dropped first."""


def _name(cell: Cell) -> list[Span]:
    row = cell.row
    fold = {True: "▾ ", False: "▸ ", None: "  "}[row.open]
    spans = [("  " * row.depth + fold, FAINT), (row.name, STRONG if row.is_run else PLAIN)]
    if row.label and (run := cell.monitor.run_of(row.job)):
        values = run.workflow.jobs[row.job.name].parameters(row.job.indices.first)
        pairs = (f"{name}={value}" for name, value in values.items() if value != row.label)
        spans += ((f" {pair}", FAINT) for pair in pairs if pair not in row.label.split())
    return spans


def _id(cell: Cell) -> list[Span]:
    row = cell.row
    if not row.counts or row.job.nodes_of_dag:
        return [(cell.monitor.address(row.job), FAINT)]
    first, last = row.job, row.jobs[-1]
    if not first.id or (row.is_run and (last.name != first.name or first.tasks is None)):
        return []
    others = len({job.id for job in row.jobs} - {first.id, ""})  # it was split or rerun, or each task is a job
    return [(f"{first.id} +{others}" if others else first.id.removesuffix("[]") + "[]", FAINT)]


def _progress(cell: Cell) -> list[Span]:
    row, job = cell.row, cell.row.job
    width = max(5, cell.width - 14)
    if row.counts:
        if (shown := sum(row.counts.values())) < row.whole:  # a bar would look like the progress of all tasks
            return [(f"{shown} of {row.whole} match", FAINT)]
        done = f" {done_of_all(row.counts)}"
        return [*tasks_bar(row.counts, max(0, min(width, cell.width - len(done)))), (done, PLAIN)]
    if (elapsed := job.elapsed(cell.now)) is None:
        return []
    if job.state in ENDED or not job.time_limit:
        return [(Duration(elapsed).brief, PLAIN)]
    used, parts, limit = elapsed / job.time_limit, Duration(elapsed).parts, f" / {Duration(job.time_limit)}"
    # A number that is cut reads as another, so the smaller unit gives way, and then the bar.
    if width + len((spent := f" {''.join(parts[:2])}") + limit) > cell.width:
        spent = f" {parts[0]}"
    width = max(0, min(width, cell.width - len(spent + limit)))
    style = WARNING if used > 0.9 else STATE_STYLES[State.RUNNING]
    return [*bar(used, width, style), (spent, PLAIN), (limit, FAINT)]


def _fraction(row: QueueRow) -> float:
    if row.counts:
        return count_in(row.counts, ENDED) / sum(row.counts.values())
    return 1 if row.job.state in ENDED else (row.job.elapsed(time.time()) or 0) / (row.job.time_limit or 1e9)


def _where(cell: Cell) -> list[Span]:
    row, job = cell.row, cell.row.job
    if row.warning and not (row.counts and State.FAILED in row.counts):
        return [(row.warning, WARNING), (f"; {job.try_note}" * bool(job.try_note and not row.counts), FAINT)]
    if row.counts and 0 < (reused := sum(each.size for each in row.jobs if each.reused)) < sum(row.counts.values()):
        if len(row.counts) == 1:
            return [(f"{reused:,} up to date", FAINT)]
    elif row.counts and len(row.counts) == 1 and row.state is not State.FAILED:
        return _reason_or_hosts(job, cell.now) if row.state is not State.RUNNING else []
    if not row.counts:
        return _reason_or_hosts(job, cell.now)
    failures = Counter[str]()
    for each in row.jobs:
        if each.state is State.FAILED:
            failures[
                each.cause or each.exception or re.sub("^exit code", "exited with", reason_for(each)) or each.state
            ] += each.size
    if failures:
        return [(", ".join(f"✗ {count} {cause}" for cause, count in failures.most_common(3)), ERROR)]
    queued = (each for each in row.jobs if each.state in (State.PENDING, State.HELD) and each.reason)
    is_array = not (row.is_run and row.jobs[-1].name != job.name)
    explained, reason = next(((each.state, f": {each.reason}") for each in queued if is_array), (None, ""))
    states = sorted((state for state in row.counts if state is not State.DONE), key=lambda state: state is explained)
    return [(counts_line({state: row.counts[state] for state in states}) + reason, FAINT)]


def _reason_or_hosts(job: JobStatus, now: float) -> list[Span]:
    if job.cause is Cause.NEVER:
        return [(f"! never starts: {job.reason}", ERROR)]
    if estimate := start_estimate(job, now):
        return [(f"{estimate}; ", PLAIN), (reason_for(job), FAINT)]
    if text := reason_for(job):
        return [(text, ERROR if job.state is State.FAILED or job.cause else FAINT)]
    gpus = f", {plural(job.gpus, 'GPU')}" if job.gpus else ""
    return [(job.hosts + gpus, FAINT)] if job.state is State.RUNNING else []


def _text(title: str, width: int, field: str, keep: int = 1) -> Column:
    def text(row: QueueRow) -> str:
        return str(getattr(row.job, field))

    return Column(title, width, lambda cell: [(text(cell.row), PLAIN)], text, keep)


def _number(title: str, width: int, field: str, shown: Callable[[int], str] = str) -> Column:
    def spans(cell: Cell) -> list[Span]:
        value = getattr(cell.row.job, field)
        return [] if value is None or (cell.row.counts and field != "submitted") else [(shown(value), PLAIN)]

    return Column(title, width, spans, lambda row: getattr(row.job, field) or 0)


def _cpu_share(row: QueueRow) -> float | None:
    """The percentage of its CPUs that the row's task keeps busy."""
    if not row.usage or row.usage.cpu_percent is None:
        return None
    return row.usage.cpu_percent / covered_cpus(row.job, row.usage)


def _percentage(title: str, value: Callable[[QueueRow], float | None], keep: int) -> Column:
    def spans(cell: Cell) -> list[Span]:
        return [] if (percent := value(cell.row)) is None else [(f"{percent:3.0f}%", PLAIN)]

    return Column(title, 5, spans, lambda row: -1 if (percent := value(row)) is None else percent, keep)


def _memory_use(cell: Cell) -> list[Span]:
    usage, asked = cell.row.usage, cell.row.job.memory
    if not (usage and usage.memory):
        return []
    return [(brief_bytes(usage.memory), PLAIN), (f" / {Memory(asked).brief}" if asked else "", FAINT)]


def usage_columns(rows: Sequence[QueueRow]) -> dict[str, bool]:
    """Return for each column of live use whether any of these rows has a figure for it."""
    samples = [row.usage for row in rows if row.usage]
    gpus = any(each.gpu_percent is not None for each in samples)
    return {"cpu_use": bool(samples), "memory_use": bool(samples), "gpu_use": gpus}


def _id_order(row: QueueRow) -> tuple[int, str]:
    return len(row.job.id) if row.job.id.isdecimal() else len(re.split(r"\D", row.job.id)[0]), row.job.id


_STATE_ORDER = {state: at for at, state in enumerate(State)}
COLUMNS = {
    "name": Column("NAME", 14, _name, lambda row: row.name.lower(), keep=9),
    "id": Column("ID", 10, _id, _id_order, keep=4),
    "cluster": Column("CLUSTER", 10, lambda c: [("" if c.row.depth else c.row.cluster, PLAIN)], lambda r: r.cluster, 6),
    "user": _text("USER", 8, "user", keep=6),
    "queue": _text("QUEUE", 8, "queue", keep=2),
    "state": Column("STATE", 11, lambda c: [state_span(c.row.state)], lambda r: _STATE_ORDER[r.state], keep=8),
    "progress": Column("PROGRESS", 16, _progress, _fraction, keep=5),
    "cpu_use": _percentage("CPU", _cpu_share, keep=5),
    "memory_use": Column("MEMORY", 11, _memory_use, lambda row: (row.usage and row.usage.memory) or 0, keep=4),
    "gpu_use": _percentage("GPU", lambda row: row.usage.gpu_percent if row.usage else None, keep=6),
    "where": Column("WHERE, OR WHY", 18, _where, lambda row: reason_for(row.job) or row.job.hosts, keep=7),
    "account": _text("ACCOUNT", 10, "account"),
    "submitted": _number("SUBMITTED", 12, "submitted", moment),
    "started": _number("STARTED", 12, "started", moment),
    "ended": _number("ENDED", 12, "ended", moment),
    "nodes": _number("NODES", 5, "nodes"),
    "cpus": _number("CPUS", 5, "cpus"),
    "gpus": _number("GPUS", 4, "gpus"),
    "memory": _number("MEMORY", 6, "memory", lambda mib: Memory(mib).brief),
    "exit_code": _number("EXIT", 4, "exit_code"),
}
DEFAULT_COLUMNS = (
    "name",
    "id",
    "cluster",
    "user",
    "queue",
    "state",
    "progress",
    "cpu_use",
    "memory_use",
    "gpu_use",
    "where",
)
