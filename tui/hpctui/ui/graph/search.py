"""The line in which a node is looked for. The cursor goes to a match as the user types."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from hpctui.ui.fields import TextField
from hpctui.ui.graph.chart import Chart
from hpctui.ui.graph.cursor import GraphPosition


class SearchLine(Horizontal):
    """The input that searches the graph by name or state."""

    BINDINGS = [
        Binding("down", "step(1)", "next match", id="graph.next_match"),
        Binding("up", "step(-1)", "previous match", id="graph.previous_match"),
        Binding("escape", "back", "back", id="graph.leave_search"),
    ]

    class Moved(Message):
        """A message that the search has moved the cursor."""

    def __init__(self, home: Widget) -> None:
        """Start hidden. `home` gets the focus back when the search closes."""
        super().__init__()
        self.home, self.display = home, False
        self._input = TextField(placeholder="part of a name, or a state such as failed")
        self._count = Static(id="count", markup=False)
        self._began: tuple[GraphPosition, Chart, str] | None = None
        self._at = 0

    def compose(self) -> ComposeResult:
        yield from (Static("/ ", id="prompt"), self._input, self._count)

    def open(self, position: GraphPosition) -> None:
        """Start a search from this position."""
        self._began, self._at = (position, position.chart, position.cursor), 0
        self._input.value = ""
        self._count.update("")
        self.display = True
        self._input.focus()

    def close(self) -> None:
        """Hide the line, and leave the cursor where it is."""
        if self._input.has_focus:
            self.home.focus()
        self._began, self.display = None, False

    def on_input_changed(self) -> None:
        self._at = 0
        self._go(self._input.value)

    def on_input_submitted(self) -> None:
        self.close()

    def action_step(self, step: int) -> None:
        """Go forward by so many matches."""
        self._at += step
        self._go(self._input.value)

    def action_back(self) -> None:
        """Close the search, and return to where it began."""
        self._go("")
        self.close()

    def _go(self, text: str) -> None:
        """Move to the current match or, with none, to where the search began. Only that match's fan is opened."""
        if not self._began:
            return
        position, chart, cursor = self._began
        if chart.dag is not position.chart.dag:  # the pipeline has grown meanwhile
            self._began = position, chart, cursor = position, position.chart, position.cursor
        if matches := position.matches(text):
            self._at %= len(matches)
            cursor = matches[self._at]
            chart = chart.revealing(cursor)
        position.go(cursor, None if chart.opened == position.chart.opened else chart)
        self._count.update(f"{self._at + 1:,} of {len(matches):,}  ↑↓" if matches else "no match" * bool(text.strip()))
        self.post_message(self.Moved())
