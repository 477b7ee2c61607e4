"""The Account pane: the user's limits, fair share and hours on each cluster."""

from collections.abc import Iterator, Sequence

from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.account import account_lines
from hpctui.drawing.spans import ACCENT, FAINT, STRONG, Span
from hpctui.model.account import Account
from hpctui.model.selection import Selection
from hpctui.ui.asking import AskingPane
from hpctui.ui.host import Host
from hpctui.ui.lines import LineList
from hpctui.ui.style import stylesheet

PERIODS_IN_DAYS = (30, 90, 365, 7)
REFRESH_SECONDS = 300


class _Lines(LineList):
    lines: Sequence[list[Span]] = ()

    def spans(self, index: int) -> list[Span]:
        return self.lines[index]


class AccountPane(AskingPane[Account]):
    """The pane that shows what the user may still use. It asks the schedulers only while it is visible."""

    DEFAULT_CSS = stylesheet(__file__)
    HINTS = ("account.period", "queue", "quit")
    HELP = "Your limits with their use, your fair share, and the hours for which your jobs have held CPUs and GPUs."
    BINDINGS = [Binding("H", "next_period", "another period", id="account.period")]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.border_title = "Account"
        self.days, self.list = PERIODS_IN_DAYS[0], _Lines()

    def compose(self) -> ComposeResult:
        yield self.list

    def enter(self, selection: Selection | None) -> None:
        self.list.focus()

    async def ask(self, monitor: ClusterMonitor) -> Account:
        return await monitor.account(self.days)

    def pause(self, monitor: ClusterMonitor) -> float:
        return REFRESH_SECONDS

    def _lines(self) -> Iterator[list[Span]]:
        for name, account in self.answers.items():
            several = len(self.answers) > 1
            yield from [[(name, STRONG + ACCENT)]] * several
            yield from (
                [[(account, FAINT)]] if isinstance(account, str) else account_lines(account, self.list.line_width)
            )
            yield from [list[Span]()] * several

    def draw(self) -> None:
        self.list.lines = list(self._lines())
        self.list.set_length(len(self.list.lines), self.list.cursor)

    def action_next_period(self) -> None:
        """Count the hours of the next of the periods."""
        self.days = PERIODS_IN_DAYS[(PERIODS_IN_DAYS.index(self.days) + 1) % len(PERIODS_IN_DAYS)]
        self.leave()
        self.start_asking()
