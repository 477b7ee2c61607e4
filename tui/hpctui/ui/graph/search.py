"""The line in which a node is looked for. The cursor goes to a match as the user types."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from hpctui.ui.fields import TextField
from hpctui.ui.graph.chart import Chart
from hpctui.ui.graph.cursor import Tour


class SearchLine(Horizontal):
    BINDINGS = [
        Binding("down", "step(1)", "next match", id="graph.next_match"),
        Binding("up", "step(-1)", "previous match", id="graph.previous_match"),
        Binding("escape", "back", "back", id="graph.leave_search"),
    ]

    class Moved(Message):
        """It has moved the tour's cursor."""

    def __init__(self, home: Widget) -> None:
        """`home` gets the focus back."""
        super().__init__()
        self.home, self.display = home, False
        self._input = TextField(placeholder="part of a name, or a state such as failed")
        self._count = Static(id="count", markup=False)
        self._began: tuple[Tour, Chart, str] | None = None
        self._at = 0

    def compose(self) -> ComposeResult:
        yield from (Static("/ ", id="prompt"), self._input, self._count)

    def open(self, tour: Tour) -> None:
        self._began, self._at = (tour, tour.chart, tour.cursor), 0
        self._input.value = ""
        self._count.update("")
        self.display = True
        self._input.focus()

    def close(self) -> None:
        if self._input.has_focus:
            self.home.focus()
        self._began, self.display = None, False

    def on_input_changed(self) -> None:
        self._at = 0
        self._go(self._input.value)

    def on_input_submitted(self) -> None:
        self.close()

    def action_step(self, step: int) -> None:
        self._at += step
        self._go(self._input.value)

    def action_back(self) -> None:
        self._go("")
        self.close()

    def _go(self, text: str) -> None:
        """With no match, back to where the search began. Only the fan of the present match is opened for it."""
        if not self._began:
            return
        tour, chart, cursor = self._began
        if chart.dag is not tour.chart.dag:  # the pipeline has grown meanwhile
            self._began = tour, chart, cursor = tour, tour.chart, tour.cursor
        if matches := tour.matches(text):
            self._at %= len(matches)
            cursor = matches[self._at]
            chart = chart.revealing(cursor)
        tour.go(cursor, None if chart.opened == tour.chart.opened else chart)
        self._count.update(f"{self._at + 1:,} of {len(matches):,}  ↑↓" if matches else "no match" * bool(text.strip()))
        self.post_message(self.Moved())
