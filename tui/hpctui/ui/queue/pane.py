"""The Queue pane: the table, and the keys that change what it shows."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from hpctui.drawing.spans import WARNING
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.model.text import printable
from hpctui.ui.bars import StatusLine
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.fields import TextField
from hpctui.ui.host import Host
from hpctui.ui.pane import Highlighted, Pane
from hpctui.ui.queue import columns
from hpctui.ui.queue.metrics import column_named, has_metric, is_metric, metric_columns
from hpctui.ui.queue.query import note_words
from hpctui.ui.queue.rows import QueueRow, RowKey
from hpctui.ui.queue.table import JobTable
from hpctui.ui.queue.text import header_spans, title_spans
from hpctui.ui.queue.tree import QueueView, RowTree, build
from hpctui.ui.queue.widths import column_widths
from hpctui.ui.style import stylesheet

HISTORY_STEPS_IN_DAYS = (1, 7, 30, 90)
MAX_JOBS_WITHOUT_THREAD = 2000
"""With more jobs, rows are built in a thread."""


class QueuePane(Pane):
    """The pane that lists the jobs of all clusters, with folds, marks, a filter and sorting."""

    DEFAULT_CSS = stylesheet(__file__)
    SHOWS_JOBS = True
    HINTS = (
        "new", "cancel", "rerun", "clean", "log", "queue.filter", "view", "queue.open", "queue.mark", "queue.sort",
        "quit", "queue.back",
    )  # fmt: skip
    HELP = (
        "Your jobs on all clusters. Runs and arrays fold into one row.\n"
        "Move with the arrows, j, k, g, G and the page keys.\n"
        "The filter takes words, such as a label or lr=0.1, and terms such as\n"
        "state:failed,blocked queue:gpu cluster:x user:bob run:align id:12 node:n4"
    )
    BINDINGS = [
        Binding("enter", "toggle_open", "expand", id="queue.open"),
        Binding("right", "set_open(True)"),
        Binding("left", "set_open(False)"),
        Binding("down", "move(1)"),  # while the filter is being typed
        Binding("up", "move(-1)"),
        Binding("space", "mark", "mark", id="queue.mark"),
        Binding("asterisk", "mark_all", "mark all that is shown", id="queue.mark_all"),
        Binding("slash", "filter", "filter", id="queue.filter"),
        Binding("s", "sort", "sort", id="queue.sort"),
        Binding("m", "rank", "rank tasks by a metric", id="queue.rank"),
        Binding("C", "next_cluster", "one cluster, or all", id="queue.cluster"),
        Binding("o", "everyone", "others' jobs too", id="queue.everyone"),
        Binding("H", "history", "load older history", id="queue.history"),
        Binding("escape", "back", "clear the marks or the filter", id="queue.back"),
    ]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.snapshots: Mapping[str, Snapshot] = {}
        self.view, self.built = QueueView(), RowTree()
        self.sorted_by, self.descending, self.everyone, self.days = "", False, False, 0
        self.wanted: RowKey | None = None
        """Where the cursor is to go once the row is there."""
        self._best_of: RowKey | None = None
        """The job to whose first task the cursor is to go."""
        self._metrics: list[str] = []
        self.header, self.table = StatusLine(id="header"), JobTable(host.client)
        self.field = TextField(placeholder="words, or state:failed queue:gpu cluster:x")
        self._outdated = asyncio.Event()
        self._rebuild = False
        """Whether the rows must be built again, and not only sorted."""
        self._next_rows = asyncio.Event()
        self._asked_rows: asyncio.Event | None = None
        """Set once the rows are those that the user's last key asked for."""
        self._frame = (Text(), Text())

    def compose(self) -> ComposeResult:
        yield from (self.header, self.table, self.field)

    def on_mount(self) -> None:
        self.run_worker(self._keep_building())

    def enter(self, selection: Selection | None) -> None:
        self.table.focus()
        self.on_line_list_moved()

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        before, self.snapshots = self.snapshots, snapshots
        if before.keys() == snapshots.keys() and all(
            _listed(old) == _listed(snapshots[name]) for name, old in before.items()
        ):
            self._draw()
        else:
            self._rebuild = True
            self._outdated.set()

    def tick(self) -> None:
        self.table.tick()

    def selections(self) -> list[Selection]:
        return [_selection(row) for row in self.table.marked or filter(None, [self.table.row])]

    def go_to_run(self, cluster: str, run: str) -> None:
        self.wanted, self.field.value, self.field.display = (cluster, run, ""), "", False
        self.table.marks.clear()
        self._change_view(query="", cluster=None)

    def _change_view(self, **changes: Any) -> None:
        self.view, self._rebuild = replace(self.view, **changes), True
        self._reorder()

    def _reorder(self) -> None:
        self._asked_rows = self._next_rows
        self._outdated.set()

    async def on_key(self) -> None:
        """Hold a key until the rows are current.

        One that was typed ahead must not act on the rows from before a filter, a sort or a fold.
        """
        if self._asked_rows and not self.field.has_focus:
            await self._asked_rows.wait()

    async def _keep_building(self) -> None:
        while await self._outdated.wait():
            self._outdated.clear()
            large = sum(len(each.outside) for each in self.snapshots.values()) > MAX_JOBS_WITHOUT_THREAD
            rebuild, self._rebuild = self._rebuild, False
            wanted, self.wanted = self.wanted, None
            shown, self._next_rows = self._next_rows, asyncio.Event()
            replaced = [self.built, self.table.rows]
            self.built, rows = await asyncio.to_thread(self._build, rebuild) if large else self._build(rebuild)
            if best_of := self._best_of:
                self._best_of = None
                wanted = next((row.key for row in rows if row.is_task and row.key[:3] == best_of), wanted)
            self._metrics = metric_columns(self.snapshots)
            self.table.show(rows, wanted or (self.table.row.key if self.table.row else None), with_inside=bool(wanted))
            self._draw()
            self.on_line_list_moved()
            self.call_after_refresh(replaced.clear)  # freeing many rows takes longer than showing the new ones
            shown.set()

    def _build(self, anew: bool) -> tuple[RowTree, list[QueueRow]]:
        table = build(self.snapshots, self.view, self.built) if anew else self.built
        order = column_named(self.sorted_by).order if self.sorted_by else None
        valued = partial(has_metric, column=self.sorted_by) if is_metric(self.sorted_by) else None
        return table, table.rows(order, self.descending, valued)

    def _draw(self) -> None:
        width = self.size.width or self.app.size.width - 2  # it has no size yet for its first frame
        self.table.widths = column_widths(
            self.table.rows, width, self.client.settings.columns, users=self.everyone,
            clusters=len(self.snapshots) > 1 and not self.view.cluster,
            metrics=sorted(self._metrics, key=lambda each: each != self.sorted_by),
        )  # fmt: skip
        header = header_spans(self.table.widths, self.sorted_by, descending=self.descending)
        self.header.say(Text.assemble(*header, no_wrap=True))
        self.table.hint = self._hint()
        self.table.repaint()
        if (frame := (Text.assemble(*title_spans(self.built.counts, width)), self._subtitle())) != self._frame:
            self._frame = frame
            self.border_title, self.border_subtitle = frame

    def _subtitle(self) -> Text:
        notes = [
            f"{marked:,} marked" if (marked := len(self.table.marked)) else "",
            f"/{self.view.query}" if self.view.query and not self.field.display else "",
            f"{self.view.cluster} only" if self.view.cluster else "",
            "everyone's" if self.everyone else "",
            f"with {self.days} d of history" if self.days else "",
        ]
        return Text(printable(" · ".join(filter(None, notes))), WARNING)

    def _hint(self) -> str:
        if self.view.query:
            return f"Nothing matches. {self.key('queue.back')} clears the filter."
        if any(each.error for each in self.snapshots.values()):
            return f"The jobs are not known: see above. {self.key('refresh')} tries again."
        if any(each.taken is None for each in self.snapshots.values()):
            return "Asking the scheduler…"
        return f"No jobs. {self.key('new')} composes one, and {self.key('queue.history')} loads older history."

    def on_resize(self) -> None:
        self._draw()

    def on_line_list_moved(self) -> None:
        if self.display:
            self.app.post_message(Highlighted(_selection(self.table.row) if self.table.row else None))

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.table and event.chain == 2:
            self.action_toggle_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "filter" or not self.field.has_focus

    def action_move(self, lines: int) -> None:
        """Move the cursor down by so many rows."""
        self.table.action_move(lines)

    def action_toggle_open(self) -> None:
        """Fold or unfold the row under the cursor. On a single job, enlarge its log."""
        if row := self.table.row:
            self.host.action_enlarge() if row.open is None else self.action_set_open(not row.open)

    def action_set_open(self, is_open: bool) -> None:
        """Unfold or fold the row under the cursor.

        From inside a run or an array, fold the row that holds the cursor.
        """
        table = self.table
        if not (row := table.row):
            return
        if not is_open and not row.open and row.depth:
            row = next(each for each in reversed(table.rows[: table.cursor]) if each.depth < row.depth)
        if row.open is not None:
            self.view.opened[row.key], self.wanted = is_open, row.key
            self._change_view()

    def action_mark(self) -> None:
        """Mark or unmark the row under the cursor, and move down."""
        if row := self.table.row:
            self.table.marks ^= {row.key}
            self.table.action_move(1)
            self._draw()

    def action_mark_all(self) -> None:
        """Mark every top-level row that is shown."""
        self.table.marks = {row.key for row in self.table.rows if not row.depth}
        self._draw()

    def action_filter(self) -> None:
        """Open the filter's field."""
        self.field.display = True
        self.field.focus()
        # Before the first character comes. Textual would describe a `partial` by printing all of the rows.
        self.run_worker(lambda: note_words(self.built.tops), thread=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self.view.query:
            self.table.to_top = bool(event.value)
            self._change_view(query=event.value)

    def on_input_submitted(self) -> None:
        self.field.display = False
        self.table.focus()
        self._draw()

    def action_back(self) -> None:
        """Clear the marks, or else the filter."""
        if self.table.marked and not self.field.has_focus:
            self.table.marks.clear()
            self._draw()
        else:
            self.field.value = ""
            self.on_input_submitted()

    def action_sort(self) -> None:
        """Ask for a column to sort by. Choosing the same one again reverses the order."""

        def sort(name: str | None) -> None:
            if name is not None:
                self.descending, self.sorted_by = name == self.sorted_by and not self.descending, name
                self._reorder()

        names = dict.fromkeys([*self.table.widths, *self._metrics, *columns.COLUMNS])
        options = {name: name.replace("_", " ") + " (again to reverse)" * (name == self.sorted_by) for name in names}
        self.app.push_screen(Choose("Sort by", options | {"": "live first, then newest"}), sort)

    def action_rank(self) -> None:
        """Sort the tasks by each metric in turn, upwards and then downwards, and go to the first under the cursor."""
        row, orders = self.table.row, [(name, descending) for name in self._metrics for descending in (False, True)]
        if not (row and orders):
            return self.host.tell("no metrics have been read; a job's `metrics` key names them", "warning")
        now = (self.sorted_by, self.descending)
        self.sorted_by, self.descending = [*orders, ("", False)][orders.index(now) + 1 if now in orders else 0]
        if status := self.snapshots[row.cluster].runs.get(row.job.run):
            measured = [name for name, job in status.run.workflow.jobs.items() if job.metrics]
            name = row.job.name if row.job.name in measured and not row.is_run else next(iter(measured), "")
            self.view.opened.update({(row.cluster, row.job.run, each): True for each in ("", name)})
            self._best_of = (row.cluster, row.job.run, name)
        return self._change_view()

    def action_next_cluster(self) -> None:
        """Show only the next cluster, or all of them after the last."""
        choices = [*self.snapshots, None]
        self._change_view(cluster=choices[(choices.index(self.view.cluster) + 1) % len(choices)])

    def action_everyone(self) -> None:
        """Show or hide other users' jobs."""
        self.everyone = not self.everyone
        for monitor in map(self.client.monitor, self.snapshots):
            monitor.show_everyone(self.everyone)
        self._draw()

    def action_history(self) -> None:
        """Load ended jobs from further back."""
        self.days = next((days for days in HISTORY_STEPS_IN_DAYS if days > self.days), self.days)
        for monitor in map(self.client.monitor, self.snapshots):
            self.host.run_in_background(monitor.load_history(self.days))
        self._draw()


def _listed(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.runs, snapshot.outside, snapshot.metrics, snapshot.usage


def _selection(row: QueueRow) -> Selection:
    job = row.job
    return Selection(row.cluster, f"{job.name}[{row.label or job.tasks}]" if row.is_task else row.name, row.jobs)
