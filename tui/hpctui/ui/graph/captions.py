"""The words around the drawing: the pane's title, and a line about the node under the cursor."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len

from hpctui.drawing.pipelines import Pipeline
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, STATE_STYLES, STRONG, WARNING, Span, state_span
from hpctui.model.job import JobStatus, State, tally
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import DependencyKind
from hpctui.model.text import plural
from hpctui.model.units import Duration
from hpctui.state.diagnosis import reason_for
from hpctui.ui.graph.chart import Chart

MAX_NAMED_PARENTS = 3
"""Parents of one kind that are listed by name."""

_AFTER = {
    DependencyKind.OK: "after",
    DependencyKind.ANY: "after any end of",
    DependencyKind.FAILED: "after failure of",
    DependencyKind.EACH: "after each of",
}
_URGENCY = {state: at for at, state in enumerate(dict.fromkeys([State.FAILED, *State]))}
_GAP: Span = ("  ", PLAIN)


def most_urgent(jobs: Sequence[JobStatus]) -> JobStatus | None:
    """Return the job that most needs attention: one that failed, or else one that is running, and so on."""
    return min(jobs, key=lambda job: _URGENCY[job.state], default=None)


def heading(pipeline: Pipeline, where: str, snapshot: Snapshot, width: int) -> list[Span]:
    """Return the pane's title, with as many counts of states as there is room for."""
    spans = [(pipeline.title, STRONG), (where, PLAIN)]
    if snapshot.stale:
        age = snapshot.taken and Duration(max(1, snapshot.age())).parts[0]
        spans += [_GAP, (f"as of {age} ago" if age else "as last seen", WARNING)]
    counts = _counts(pipeline.jobs_of(pipeline.jobs))
    while counts and sum(cell_len(text) for text, _ in spans + counts) > width:
        del counts[-2:]
    return spans + counts


def about(pipeline: Pipeline, chart: Chart, key: str, task_name: Callable[[JobStatus], str]) -> list[Span]:
    """Return a line about one node: its name, state, reason and parents."""
    node, jobs = chart.shown[key], pipeline.jobs_of(chart.members(key))
    spans = [(node.name, STRONG)]
    job = most_urgent(jobs)
    if job:
        spans += [_GAP, state_span(job.state)] if node.tasks is None else _counts(jobs)
    if node.members:
        spans += [_GAP, (f"{plural(len(node.members), 'job')}, folded", PLAIN)]
    detail = job and (reason_for(job) or (job.hosts if job.state is State.RUNNING and len(jobs) == 1 else ""))
    if job and detail:
        spans += [
            _GAP,
            (f"{task_name(job)}: " * (job.faulty and job.tasks is not None) + detail, ERROR if job.faulty else PLAIN),
        ]
    for kind, phrase in _AFTER.items():
        if names := [chart.shown[parent].name for how, parent in node.parents if how is kind]:
            more = f" and {len(names) - MAX_NAMED_PARENTS:,} more" if len(names) > MAX_NAMED_PARENTS else ""
            spans += [_GAP, (f"{phrase} {', '.join(names[:MAX_NAMED_PARENTS])}{more}", FAINT)]
    return spans


def _counts(jobs: Sequence[JobStatus]) -> list[Span]:
    return [
        span
        for state, count in tally(jobs).items()
        for span in (_GAP, (f"{state.glyph} {count:,} {state}", STATE_STYLES[state]))
    ]
