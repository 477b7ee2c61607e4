"""Picking the jobs that a job waits for, and how."""

from collections.abc import Mapping

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.events import Click

from hpctui.compose.editing import Parents, descendants
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, PLAIN, fitted
from hpctui.model.spec import DependencyKind
from hpctui.ui.compose.jobs import SmallGraph
from hpctui.ui.compose.line_view import LineView
from hpctui.ui.dialogs.dialog import Dialog
from hpctui.ui.keymap import moves

_WHEN = {
    DependencyKind.OK: "once it has succeeded",
    DependencyKind.ANY: "once it has ended, well or not",
    DependencyKind.FAILED: "only if it has failed",
    DependencyKind.EACH: "task by task, as each succeeds",
}


class PickParents(Dialog[Parents]):
    """A dialog that picks a job's parents and the kind of each dependency."""

    DEFAULT_CSS = """
    PickParents LineView { height: auto; max-height: 35vh; margin-top: 1; scrollbar-size: 0 1; }
    PickParents LineView.graph { margin: 1 0 1 2; }
    """
    BINDINGS = [
        *moves("move(1)", "move(-1)", "move(8)", "move(-8)", "move(-100_000)", "move(100_000)"),
        Binding("space", "flip"),
        Binding("right,l", "turn(1)"),
        Binding("left,h", "turn(-1)"),
        Binding("enter,y", "accept"),
    ]
    KEYS = {"space": "pick", "←→": "kind", "enter": "done"}

    def __init__(self, job: str, parents: Mapping[str, Parents]) -> None:
        super().__init__(f"{job} waits for")
        self._job, self._parents, self._picked = job, parents, dict(parents[job])
        self._cyclic = descendants(parents, job)
        self._names = list(dict.fromkeys([*(name for name in parents if name != job), *self._picked]))
        # The job above it is the likeliest parent.
        self._at = max(0, list(parents).index(job) - 1)
        self._list, self._graph = LineView(), SmallGraph(classes="graph")

    def body(self) -> ComposeResult:
        yield from (self._list, self._graph)

    def on_mount(self) -> None:
        self._draw()

    def on_click(self, event: Click) -> None:
        if event.widget is self._list and (at := event.y + self._list.scroll_offset.y) < len(self._names):
            self._at = at
            self.action_flip()

    def action_move(self, by: int) -> None:
        """Move the cursor down by so many rows."""
        self._at = max(0, min(self._at + by, len(self._names) - 1))
        self._draw()

    def action_flip(self) -> None:
        """Pick the job under the cursor, or unpick it."""
        if self._names and not self._picked.pop(self._names[self._at], None):
            self.action_turn(1)
        self._draw()

    def action_turn(self, by: int) -> None:
        """Step through the kinds of dependency on the job under the cursor."""
        if self._names and (name := self._names[self._at]) not in self._cyclic and name in self._parents:
            kinds = list(DependencyKind)
            now = kinds.index(self._picked[name][0]) if name in self._picked else -1
            self._picked[name] = [kinds[(now + by) % len(kinds)]]
        self._draw()

    def action_accept(self) -> None:
        """Close with the picked parents."""
        if self.is_active:
            self.dismiss(self._picked)

    def _draw(self) -> None:
        if self._names:
            self._list.display_list(len(self._names), lambda at: self._line(self._names[at], at == self._at), self._at)
        else:
            self._list.display_lines([Text("There is no other job yet.", FAINT)])
        self._graph.draw({**self._parents, self._job: dict(self._picked)}, self._job)

    def _line(self, name: str, current: bool) -> Text:
        kinds, barred = self._picked.get(name, ()), name in self._cyclic
        about = (" and ".join(_WHEN[kind] for kind in kinds), ACCENT)
        if barred or name not in self._parents:
            about = ("would make a cycle" if barred else "is no job of this workflow", ERROR if kinds else FAINT)
        box = "[x]" if kinds else " - " if barred else "[ ]"
        spans = [*fitted([(f"{'▸' if current else ' '} {box} {name}", FAINT if barred else PLAIN)], 34), ("  ", PLAIN)]
        line = Text.assemble(*fitted([*spans, about], 70))
        return Text(line.plain, Style(reverse=True)) if current else line
