"""What a node's box says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from hpctui.drawing.dag import DagNode
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, Span, ended_count, state_span, tasks_bar
from hpctui.model.job import LIVE, Cause, JobStatus, State, tally
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration

LONGEST_NAME = 36
_FOR_A_STATE = 2 + max(map(len, State))
_FOR_PROGRESS = 26


@dataclass(frozen=True)
class NodeText:
    counts: Mapping[State, int] = field(default_factory=dict)
    """Tasks by state, as `tally` gives them; empty for a node without jobs."""
    note: str = ""
    """Stands in for the state that such a node lacks."""
    time: str = ""
    stuck: bool = False
    """Some of it is blocked, or waits in the queue for what can never be."""

    @property
    def state(self) -> State | None:
        return next(iter(self.counts), None)

    def body(self, node: DagNode, width: int) -> list[Span]:
        if not self.state:
            return [(self.note, FAINT)]
        word, style = state_span(self.state)
        if node.tasks is None:
            return [(word, style)]
        count = f" {ended_count(self.counts)}/{sum(self.counts.values())}"
        room = max(0, width - len(word) - len(count) - 1)
        return [(f"{word} ", style), *(tasks_bar(self.counts, room) if room > 1 else ()), (count, PLAIN)]

    def trouble(self, node: DagNode) -> list[Span]:
        """An array's failures, which its state hides while other tasks are live."""
        failed = self.counts.get(State.FAILED) if node.tasks is not None else None
        return [(f" {State.FAILED.glyph} {failed:,} failed ", ERROR)] if failed else []


def node_text_of(jobs: Sequence[JobStatus], now: float) -> NodeText:
    """The time runs from the first task's start to the last one's end."""
    if not jobs:
        return NodeText(note="not seen")
    spans = [(job.started, seconds) for job in jobs if job.started and (seconds := job.elapsed(now)) is not None]
    total = max(start + seconds for start, seconds in spans) - min(spans)[0] if spans else None
    stuck = any(job.state is State.BLOCKED or (job.cause is Cause.NEVER and job.state in LIVE) for job in jobs)
    return NodeText(tally(jobs), time="" if total is None else Duration(total).brief, stuck=stuck)


def planned_node_text(node: DagNode, limit: Duration | None) -> NodeText:
    return NodeText(
        note=plural(node.tasks, "task") if node.tasks else "1 job", time=f"≤ {limit.brief}" if limit else ""
    )


def title(node: DagNode) -> str:
    return f"▸ {printable(node.name)}" if node.members else printable(node.name)


def box_width(node: DagNode, longest: int | None = LONGEST_NAME) -> int:
    """Wide enough for any state, so that a change of state moves nothing."""
    name = cell_len(title(node))
    return max(min(name, longest or name) + 6, 4 + (_FOR_A_STATE if node.tasks is None else _FOR_PROGRESS))


def label(node: DagNode) -> str:
    """In the compact view."""
    return f"{title(node)} ×{node.tasks:,}" if node.tasks else title(node)


def label_width(node: DagNode, *, glyph: bool = True) -> int:
    return min(cell_len(label(node)), LONGEST_NAME) + 2 + 2 * glyph
