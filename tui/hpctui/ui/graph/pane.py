"""The Graph pane: one pipeline at a time, with live states."""

import asyncio
import time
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
from hpctui.ui.graph.cursor import Tour, newest_first
from hpctui.ui.graph.search import SearchLine
from hpctui.ui.host import Host
from hpctui.ui.keymap import moves
from hpctui.ui.pane import Highlighted, Pane
from hpctui.ui.style import stylesheet

AT_ONCE = 200
"""A chart with more nodes than this is laid out in a thread."""
EMPTY = (
    "No runs yet. Press {} to compose one.\nJobs that wait for each other show here too, however they were submitted."
)


class GraphPane(Pane, can_focus=True):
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
        self.tour: Tour | None = None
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
        current = self.tour.pipeline if self.tour else None
        self.pipelines = newest_first(snapshots, current)
        self._open(next((each for each in self.pipelines if current and each.continues(current)), self._newest))
        self._paint()

    def enter(self, selection: Selection | None) -> None:
        """A selection that this pane made itself moves nothing, or coming back to a fold would open it."""
        chosen = None
        if selection and selection.jobs and (snapshot := self.snapshots.get(selection.cluster)):
            chosen = pipeline_of(snapshot, selection.run, selection.jobs[0].id)
        self._open(chosen or self._newest)
        if selection and chosen and self.tour and selection is not self._highlighted and selection is not self._left_on:
            self.tour.point_at(selection.jobs)
        self.pipelines = newest_first(self.snapshots, self.tour.pipeline if self.tour else None)
        self.focus()
        self._paint(announce=True)

    def leave(self) -> None:
        self._left_on = self._highlighted
        self.search.close()

    def tick(self) -> None:
        self._paint()

    def selections(self) -> list[Selection]:
        if not self.tour or not (members := self.tour.members):
            return []
        pipeline = self.tour.pipeline
        if pipeline.run:
            name = self.tour.chart.shown[self.tour.cursor].name
            return [Selection(pipeline.cluster, name, pipeline.jobs_of(members))]
        return [Selection(pipeline.cluster, jobs[0].name, jobs) for jobs in members.values()]

    @property
    def _newest(self) -> Pipeline | None:
        """A live run if there is one; then any live pipeline; then the newest of all."""
        return min(self.pipelines, key=lambda each: (not each.live, each.live and not each.run), default=None)

    def _open(self, pipeline: Pipeline | None) -> None:
        if pipeline and self.tour and pipeline.continues(self.tour.pipeline):
            self.tour.update(pipeline)
        else:
            self.tour = Tour(pipeline) if pipeline else None
            self.search.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "other":
            return len(self.pipelines) > 1
        if action == "fold":
            return bool(self.tour and self.tour.cursor in self.tour.chart.fan_of)
        return bool(self.tour) and not (action == "search" and self.search.has_focus_within)

    @property
    def _placed(self) -> Tour | None:
        """The tour, once its chart is on the screen."""
        return self.tour if self.tour and self.tour.chart.laid_out else None

    def action_follow(self, forward: bool) -> None:
        if tour := self._placed:
            tour.follow_edge(forward)
            self._paint()

    def action_step(self, steps: int) -> None:
        if tour := self._placed:
            tour.go(tour.chart.beside(tour.cursor, steps))
            self._paint()

    def action_page(self, direction: int) -> None:
        if tour := self._placed:
            self.action_step(direction * max(1, self.canvas.size.height // (1 if tour.chart.compact else 3)))

    def action_end(self, last: bool) -> None:
        if tour := self._placed:
            tour.go(tour.chart.at_end(last))
            self._paint()

    def action_pan(self, x: int, y: int) -> None:
        width, height = self.canvas.size
        self.canvas.scroll_relative(x * (width // 2), y * max(1, height // 2), animate=False)

    def action_fold(self) -> None:
        if tour := self.tour:
            tour.go(tour.cursor, tour.chart.toggled(tour.cursor))
            self._paint()

    def action_compact(self) -> None:
        if tour := self.tour:
            tour.chart = replace(tour.chart, compact=not tour.chart.compact)
            self._paint()

    def action_other(self, step: int) -> None:
        self._open(self.pipelines[(self._place + step) % len(self.pipelines)])
        self._paint()

    def action_search(self) -> None:
        if self.tour:
            self.search.open(self.tour)

    def on_search_line_moved(self) -> None:
        self._paint()

    def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        self.search.close()
        if (tour := self._placed) and (key := tour.chart.at(*event.cell)) is not None:
            tour.go(key, tour.chart.toggled(key) if event.twice else None)
            self._paint()

    @property
    def _place(self) -> int:
        tour = self.tour
        return next((at for at, each in enumerate(self.pipelines) if tour and each.continues(tour.pipeline)), 0)

    def _paint(self, *, announce: bool = False) -> None:
        tour = self.tour
        ready = bool(tour and self._lay_out(tour.chart))
        self.canvas.display, self._notice.display = ready, not ready
        self._notice.say(Text(f"Laying out {len(tour.chart.shown):,} jobs…" if tour else EMPTY.format(self.key("new"))))
        self._about.say(_text(captions.about(tour.pipeline, tour.chart, tour.cursor) if tour else []))
        if tour and ready:
            faces = partial(_face, tour.pipeline, tour.chart, self._clock(tour.pipeline)[0])
            self.canvas.show(Drawing(tour.chart.layout, faces, tour.cursor))
        titles = self._title(), legend(tour.chart.layout) if tour and ready else []
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = map(_text, titles)
        self._announce(announce)

    def _title(self) -> list[Span]:
        if not self.tour:
            return [("Graph", PLAIN)]
        pipeline = self.tour.pipeline
        where = f" on {pipeline.cluster}" * (len(self.snapshots) > 1)
        where += f" ({self._place + 1} of {len(self.pipelines)})" * (len(self.pipelines) > 1)
        return captions.heading(pipeline, where, self._clock(pipeline)[1], self.app.size.width - 6)

    def _clock(self, pipeline: Pipeline) -> tuple[float, float | None]:
        """The cluster's time, which stands still once its snapshot is stale, and for how long it has."""
        snapshot = self.snapshots[pipeline.cluster]
        now = time.time() + snapshot.skew
        return (snapshot.taken, now - snapshot.taken) if snapshot.error and snapshot.taken else (now, None)

    def _lay_out(self, chart: Chart) -> bool:
        """Whether its layout can be had at once. If not, it is made in a thread, and painted then."""
        if chart.laid_out or len(chart.shown) <= AT_ONCE:
            return True

        async def work() -> None:
            await asyncio.to_thread(lambda: chart.layout)
            self._paint()

        if self._in_thread is not chart:
            self._in_thread = chart
            self.run_worker(work(), group="layout", exclusive=True)
        return False

    def _announce(self, anyway: bool) -> None:
        """The log below is that of one job, also where a fold has many."""
        selection = None
        if self.tour and (job := captions.most_telling(self.tour.pipeline.jobs_of(self.tour.members))):
            pipeline = self.tour.pipeline
            selection = Selection(pipeline.cluster, job.name, pipeline.jobs[pipeline.key_of(job)])
        if anyway or selection != self._highlighted:
            self._highlighted = selection
            self.post_message(Highlighted(selection))


def _face(pipeline: Pipeline, chart: Chart, now: float, key: str) -> NodeText:
    return node_text_of(pipeline.jobs_of(chart.members(key)), now)


def _text(spans: list[Span]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in spans), no_wrap=True, overflow="ellipsis")
