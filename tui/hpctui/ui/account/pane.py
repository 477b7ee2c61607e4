"""The Account pane: the user's limits, fair share and hours on each cluster."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.account import account_lines
from hpctui.drawing.spans import ACCENT, FAINT, STRONG, Span
from hpctui.model.account import Account
from hpctui.model.errors import Error
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.ui.host import Host
from hpctui.ui.lines import LineList
from hpctui.ui.pane import Pane
from hpctui.ui.style import stylesheet

PERIODS_IN_DAYS = (30, 90, 365, 7)
REFRESH_SECONDS = 300


class _Lines(LineList):
    lines: Sequence[list[Span]] = ()

    def spans(self, index: int) -> list[Span]:
        return self.lines[index]


class AccountPane(Pane):
    """The pane that shows what the user may still use. It asks the schedulers only while it is visible."""

    DEFAULT_CSS = stylesheet(__file__)
    HINTS = ("account.period", "queue", "quit")
    HELP = "Your limits with their use, your fair share, and the hours for which your jobs have held CPUs and GPUs."
    BINDINGS = [Binding("H", "next_period", "another period", id="account.period")]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.border_title = "Account"
        self.clusters: dict[str, Account | str] = {}
        """The account on each, or why it is not known."""
        self.days, self.list = PERIODS_IN_DAYS[0], _Lines()
        self._asking: set[str] = set()

    def compose(self) -> ComposeResult:
        yield self.list

    def enter(self, selection: Selection | None) -> None:
        self.list.focus()

    def leave(self) -> None:
        self.workers.cancel_node(self)
        self._asking.clear()

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        self.clusters = {name: self.clusters.get(name, "asking…") for name in snapshots}
        self._ask()

    def _ask(self) -> None:
        for name in self.clusters.keys() - self._asking:
            self._asking.add(name)
            self.run_worker(self._keep_asking(self.client.monitor(name)))
        self._draw()

    async def _keep_asking(self, monitor: ClusterMonitor) -> None:
        while True:
            try:
                self.clusters[monitor.name] = await monitor.account(self.days)
            except Error as error:
                self.clusters[monitor.name] = str(error)
            self._draw()
            await asyncio.sleep(REFRESH_SECONDS)

    def _lines(self) -> Iterator[list[Span]]:
        for name, account in self.clusters.items():
            several = len(self.clusters) > 1
            yield from [[(name, STRONG + ACCENT)]] * several
            yield from (
                [[(account, FAINT)]] if isinstance(account, str) else account_lines(account, self.list.line_width)
            )
            yield from [list[Span]()] * several

    def _draw(self) -> None:
        self.list.lines = list(self._lines())
        self.list.set_length(len(self.list.lines), self.list.cursor)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_next_period(self) -> None:
        """Count the hours of the next of the periods."""
        self.days = PERIODS_IN_DAYS[(PERIODS_IN_DAYS.index(self.days) + 1) % len(PERIODS_IN_DAYS)]
        self.leave()
        self._ask()
