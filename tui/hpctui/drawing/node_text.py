"""The text in a node's box, and the width that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

from hpctui.drawing.dag import DagNode
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, Span, done_of_all, state_span, tasks_bar
from hpctui.model.job import LIVE, Cause, JobStatus, State, tally
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration

LONGEST_NAME = 36
_STATE_WIDTH = 2 + max(map(len, State))
_PROGRESS_WIDTH = 26


@dataclass(frozen=True)
class NodeText:
    """What a node's box shows besides its name: its tasks' states and its time."""

    counts: Mapping[State, int] = field(default_factory=dict)
    """Tasks by state, as `tally` gives them; empty for a node without jobs."""
    note: str = ""
    """Text to show in place of a state, for a node without jobs."""
    time: str = ""
    stuck: bool = False
    """True if some task is blocked, or is queued but can never start."""

    @property
    def state(self) -> State | None:
        """The state of the node as a whole, or None if it has no jobs."""
        return next(iter(self.counts), None)

    def body(self, node: DagNode, width: int) -> list[Span]:
        """Return the line inside the box: the state and, for an array, its progress."""
        if not self.state:
            return [(self.note, FAINT)]
        word, style = state_span(self.state)
        if node.tasks is None:
            return [(word, style)]
        count = f" {done_of_all(self.counts)}"
        room = max(0, width - len(word) - len(count) - 1)
        return [(f"{word} ", style), *(tasks_bar(self.counts, room) if room > 1 else ()), (count, PLAIN)]

    def failures(self, node: DagNode) -> list[Span]:
        """Return the count of an array's failed tasks, which its state hides while other tasks are live."""
        failed = self.counts.get(State.FAILED) if node.tasks is not None else None
        return [(f" {State.FAILED.glyph} {failed:,} failed ", ERROR)] if failed else []


def node_text_of(jobs: Sequence[JobStatus], now: float) -> NodeText:
    """Return the text for a node with these jobs. Its time runs from the first task's start to the last one's end."""
    if not jobs:
        return NodeText(note="not seen")
    spans = [(job.started, seconds) for job in jobs if job.started and (seconds := job.elapsed(now)) is not None]
    total = max(start + seconds for start, seconds in spans) - min(spans)[0] if spans else None
    stuck = any(job.state is State.BLOCKED or (job.cause is Cause.NEVER and job.state in LIVE) for job in jobs)
    return NodeText(tally(jobs), time="" if total is None else Duration(total).brief, stuck=stuck)


def planned_node_text(node: DagNode, limit: Duration | None) -> NodeText:
    """Return the text for a job that has not been submitted: its size and its time limit."""
    return NodeText(
        note=plural(node.tasks, "task") if node.tasks else "1 job", time=f"≤ {limit.brief}" if limit else ""
    )


def title(node: DagNode) -> str:
    """Return the node's printable name, with a marker if it is a folded fan."""
    return f"▸ {printable(node.name)}" if node.members else printable(node.name)


def box_width(node: DagNode, longest: int | None = LONGEST_NAME) -> int:
    """Return the width of the node's box. It fits any state, so that a change of state moves nothing."""
    name = cell_len(title(node))
    return max(min(name, longest or name) + 6, 4 + (_STATE_WIDTH if node.tasks is None else _PROGRESS_WIDTH))


def label(node: DagNode) -> str:
    """Return the node's text in the compact view: its title and, for an array, its size."""
    return f"{title(node)} ×{node.tasks:,}" if node.tasks else title(node)


def label_width(node: DagNode, *, glyph: bool = True) -> int:
    """Return the node's width in the compact view, with or without room for a state's glyph."""
    return min(cell_len(label(node)), LONGEST_NAME) + 2 + 2 * glyph
