"""The Graph pane: one pipeline at a time, with live states."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.drawing.diagram import Drawing, legend
from hpctui.drawing.node_text import NodeText, node_text_of
from hpctui.drawing.pipelines import Pipeline, pipeline_of
from hpctui.drawing.spans import PLAIN, Span
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.model.text import printable
from hpctui.ui.bars import StatusLine
from hpctui.ui.graph import captions
from hpctui.ui.graph.canvas import Canvas
from hpctui.ui.graph.chart import Chart
from hpctui.ui.graph.cursor import GraphPosition, newest_first
from hpctui.ui.graph.search import SearchLine
from hpctui.ui.host import Host
from hpctui.ui.keymap import moves
from hpctui.ui.pane import Highlighted, Pane
from hpctui.ui.style import stylesheet

MAX_NODES_WITHOUT_THREAD = 200
"""A chart with more nodes than this is laid out in a thread."""
EMPTY = (
    "No runs yet. Press {} to compose one.\nJobs that wait for each other show here too, however they were submitted."
)


class GraphPane(Pane, can_focus=True):
    """The pane that draws one pipeline as a graph, with a cursor on one node."""

    DEFAULT_CSS = stylesheet(__file__)
    SHOWS_JOBS = True
    HELP = (
        "A box is a job or an array. Its arrows come from the jobs it waits for.\n"
        "Lines that only cross have no joint. A broken frame will never run.\n"
        "▸ marks a folded fan: a key that acts on jobs acts on all that are in it.\n"
        "Up and down move in a column; home and end go to the first and the last."
    )
    HINTS = (
        "graph.next_match", "graph.leave_search", "graph.fold", "graph.older", "graph.search", "graph.compact",
        "cancel", "rerun", "log", "view", "new",
    )  # fmt: skip
    BINDINGS = [
        Binding("left", "follow(False)", "to a parent", id="graph.parent"),
        Binding("right", "follow(True)", "to a child", id="graph.child"),
        *moves("step(1)", "step(-1)", "page(1)", "page(-1)", "end(False)", "end(True)"),
        Binding("shift+left", "pan(-1, 0)", "scroll left", id="graph.scroll_left"),
        Binding("shift+right", "pan(1, 0)", "scroll right", id="graph.scroll_right"),
        Binding("shift+up", "pan(0, -1)", "scroll up", id="graph.scroll_up"),
        Binding("shift+down", "pan(0, 1)", "scroll down", id="graph.scroll_down"),
        Binding("enter", "fold", "fold, unfold", id="graph.fold"),
        Binding("z", "compact", "compact", id="graph.compact"),
        Binding("slash", "search", "search", id="graph.search"),
        Binding("right_square_bracket", "other(1)", "next run", id="graph.older"),
        Binding("left_square_bracket", "other(-1)", "previous run", id="graph.newer"),
    ]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.snapshots: Mapping[str, Snapshot] = {}
        self.pipelines: list[Pipeline] = []
        self.position: GraphPosition | None = None
        self.canvas, self.search = Canvas(), SearchLine(self)
        self._notice, self._about = StatusLine(id="notice"), StatusLine(id="about")
        self._highlighted: Selection | None = None
        self._left_on: Selection | None = None
        self._in_thread: Chart | None = None
        self._titles: tuple[list[Span], list[Span]] = [], []

    def compose(self) -> ComposeResult:
        yield from (self._notice, self.canvas, self._about, self.search)

    def on_mount(self) -> None:
        self._paint()

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        self.snapshots = snapshots
        current = self.position.pipeline if self.position else None
        self.pipelines = newest_first(snapshots, current)
        self._open(next((each for each in self.pipelines if current and each.continues(current)), self._newest))
        self._paint()

    def enter(self, selection: Selection | None) -> None:
        """Open the pipeline of the selected jobs, and point at them.

        A selection that this pane made itself moves nothing, or coming back to a fold would open it.
        """
        chosen = None
        if selection and selection.jobs and (snapshot := self.snapshots.get(selection.cluster)):
            chosen = pipeline_of(snapshot, selection.run, selection.jobs[0].id or selection.jobs[0].dag)
        self._open(chosen or self._newest)
        if (
            selection
            and chosen
            and self.position
            and selection is not self._highlighted
            and selection is not self._left_on
        ):
            self.position.point_at(selection.jobs)
        self.pipelines = newest_first(self.snapshots, self.position.pipeline if self.position else None)
        self.focus()
        self._paint(announce=True)

    def leave(self) -> None:
        self._left_on = self._highlighted
        self.search.close()

    def tick(self) -> None:
        self._paint()

    def selections(self) -> list[Selection]:
        if not self.position or not (members := self.position.members):
            return []
        pipeline = self.position.pipeline
        if pipeline.run:
            name = self.position.chart.shown[self.position.cursor].name
            return [Selection(pipeline.cluster, name, pipeline.jobs_of(members))]
        return [Selection(pipeline.cluster, jobs[0].name, jobs) for jobs in members.values()]

    @property
    def _newest(self) -> Pipeline | None:
        """The pipeline to show by default: a live run, or else any live pipeline, or else the newest."""
        return min(self.pipelines, key=lambda each: (not each.live, each.live and not each.run), default=None)

    def _open(self, pipeline: Pipeline | None) -> None:
        if pipeline and self.position and pipeline.continues(self.position.pipeline):
            self.position.update(pipeline)
        else:
            self.position = GraphPosition(pipeline) if pipeline else None
            self.search.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "other":
            return len(self.pipelines) > 1
        if action == "fold":
            return bool(self.position and self.position.cursor in self.position.chart.fan_of)
        return bool(self.position) and not (action == "search" and self.search.has_focus_within)

    @property
    def _laid_out_position(self) -> GraphPosition | None:
        """The position, or None until its chart is laid out."""
        return self.position if self.position and self.position.chart.laid_out else None

    def action_follow(self, forward: bool) -> None:
        """Move to a child, or to a parent."""
        if position := self._laid_out_position:
            position.follow_edge(forward)
            self._paint()

    def action_step(self, steps: int) -> None:
        """Move down the column by so many nodes."""
        if position := self._laid_out_position:
            position.go(position.chart.beside(position.cursor, steps))
            self._paint()

    def action_page(self, direction: int) -> None:
        """Move down or up the column by a screenful."""
        if position := self._laid_out_position:
            self.action_step(direction * max(1, self.canvas.size.height // (1 if position.chart.compact else 3)))

    def action_end(self, last: bool) -> None:
        """Move to the first or the last column."""
        if position := self._laid_out_position:
            position.go(position.chart.at_end(last))
            self._paint()

    def action_pan(self, x: int, y: int) -> None:
        """Scroll by half a screen, without moving the cursor."""
        width, height = self.canvas.size
        self.canvas.scroll_relative(x * (width // 2), y * max(1, height // 2), animate=False)

    def action_fold(self) -> None:
        """Fold or unfold the fan under the cursor."""
        if position := self.position:
            position.go(position.cursor, position.chart.toggled(position.cursor))
            self._paint()

    def action_compact(self) -> None:
        """Switch between boxes and the compact view."""
        if position := self.position:
            position.chart = replace(position.chart, compact=not position.chart.compact)
            self._paint()

    def action_other(self, step: int) -> None:
        """Show an older pipeline, or a newer one for a negative step."""
        self._open(self.pipelines[(self._pipeline_index + step) % len(self.pipelines)])
        self._paint()

    def action_search(self) -> None:
        """Open the search line."""
        if self.position:
            self.search.open(self.position)

    def on_search_line_moved(self) -> None:
        self._paint()

    def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        self.search.close()
        if (position := self._laid_out_position) and (key := position.chart.at(*event.cell)) is not None:
            position.go(key, position.chart.toggled(key) if event.twice else None)
            self._paint()

    @property
    def _pipeline_index(self) -> int:
        position = self.position
        return next((at for at, each in enumerate(self.pipelines) if position and each.continues(position.pipeline)), 0)

    def _paint(self, *, announce: bool = False) -> None:
        position = self.position
        ready = bool(position and self._lay_out(position.chart))
        self.canvas.display, self._notice.display = ready, not ready
        self._notice.say(
            Text(f"Laying out {len(position.chart.shown):,} jobs…" if position else EMPTY.format(self.key("new")))
        )
        about = []
        if position:
            task_name = self.client.monitor(position.pipeline.cluster).task_name
            about = captions.about(position.pipeline, position.chart, position.cursor, task_name)
        self._about.say(_text(about))
        if position and ready:
            node_texts = partial(
                _node_text, position.pipeline, position.chart, self.snapshots[position.pipeline.cluster].clock()
            )
            self.canvas.show(Drawing(position.chart.layout, node_texts, position.cursor))
        titles = self._title(), legend(position.chart.layout) if position and ready else []
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = map(_text, titles)
        self._announce(announce)

    def _title(self) -> list[Span]:
        if not self.position:
            return [("Graph", PLAIN)]
        pipeline = self.position.pipeline
        where = f" on {pipeline.cluster}" * (len(self.snapshots) > 1)
        where += f" ({self._pipeline_index + 1} of {len(self.pipelines)})" * (len(self.pipelines) > 1)
        return captions.heading(pipeline, where, self.snapshots[pipeline.cluster], self.app.size.width - 6)

    def _lay_out(self, chart: Chart) -> bool:
        """Return whether the chart's layout can be had at once.

        If not, compute it in a thread and paint afterwards.
        """
        if chart.laid_out or len(chart.shown) <= MAX_NODES_WITHOUT_THREAD:
            return True

        async def work() -> None:
            await asyncio.to_thread(lambda: chart.layout)
            self._paint()

        if self._in_thread is not chart:
            self._in_thread = chart
            self.run_worker(work(), group="layout", exclusive=True)
        return False

    def _announce(self, anyway: bool) -> None:
        """Tell the app which job is under the cursor. The log shows one job, even where a fold has many."""
        selection = None
        if self.position and (job := captions.most_urgent(self.position.pipeline.jobs_of(self.position.members))):
            pipeline = self.position.pipeline
            selection = Selection(pipeline.cluster, job.name, pipeline.jobs[pipeline.key_of(job)])
        if anyway or selection != self._highlighted:
            self._highlighted = selection
            self.post_message(Highlighted(selection))


def _node_text(pipeline: Pipeline, chart: Chart, now: float, key: str) -> NodeText:
    return node_text_of(pipeline.jobs_of(chart.members(key)), now)


def _text(spans: list[Span]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in spans), no_wrap=True, overflow="ellipsis")
