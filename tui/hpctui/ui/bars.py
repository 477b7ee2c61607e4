"""The top line with the panes and clusters, the lines of errors, notices and transfers, and the bottom line of keys."""

from collections.abc import Iterable, Mapping

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.events import Click
from textual.widgets import Static

from hpctui.drawing.progress import progress_line
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, PLAIN, STRONG, SUCCESS, WARNING, Span
from hpctui.model.snapshot import Snapshot
from hpctui.model.text import printable
from hpctui.model.transfer import TransferProgress
from hpctui.model.units import Duration

_BRAND = "hpctui"


class StatusLine(Static):
    """A line of text that repaints only when it has changed, since every byte may cross an SSH link."""

    _said = Text()

    def say(self, text: Text) -> None:
        """Show this text."""
        if text != self._said:
            resized = text.cell_len != self._said.cell_len
            self._said = text
            self.update(text, layout=resized)


class Tab(Static):
    """A pane's name in the top line. A click on it shows the pane."""

    async def on_click(self) -> None:
        await self.run_action(f"app.show('{self.name}')")


class TopBar(Horizontal):
    """The top line: a tab for each pane, and the status of each cluster."""

    def __init__(self, panes: Iterable[str], read_only: bool) -> None:
        super().__init__()
        self._panes, self._read_only = list(panes), read_only
        self._brand, self._clusters = Static(_BRAND, id="brand"), StatusLine(id="clusters")
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._brand
        for number, name in enumerate(self._panes, 1):
            yield Tab(f" {number} {name.title()} ", name=name)
        yield Static(id="gap")
        yield self._clusters

    def activate(self, pane: str) -> None:
        """Highlight the tab of this pane."""
        for tab in self.query(Tab):
            tab.set_class(tab.name == pane, "active")

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        """Show each cluster's status. Those with an error come first, as there may be no room for all."""
        parts = [[("read-only", WARNING)]] * self._read_only
        parts += map(_status, sorted(snapshots.values(), key=lambda snapshot: not snapshot.error))
        if self._shown == (shown := (parts, self.app.size.width)):
            return
        self._shown = shown
        text = Text("  ").join(Text.assemble(*spans) for spans in parts)
        room = self.app.size.width - 3 - sum(len(f" 1 {name} ") for name in self._panes)
        self._brand.display = text.cell_len + len(_BRAND) < room
        text.truncate(max(12, room), overflow="ellipsis")
        self._clusters.say(text)


def _status(snapshot: Snapshot) -> list[Span]:
    name = printable(snapshot.cluster)
    if snapshot.taken is None:
        return [(f"○ {name} offline", ERROR) if snapshot.error else (f"○ {name} connecting", FAINT)]
    seconds = snapshot.age()
    age = Duration(seconds - seconds % 5).parts[0] if seconds >= 5 else "now"
    if snapshot.error:
        return [(f"○ {name} stale {age}", ERROR)]
    return [("● ", SUCCESS), (name, PLAIN), (f" {age:>3}", FAINT)]


class NoticeBar(StatusLine):
    """The clusters' errors and notices, below the top line. It is hidden while there are none."""

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        """Show a line for each error and notice in the snapshots."""
        errors = [(each.cluster, each.error, ERROR) for each in snapshots.values() if each.error]
        notices = [(each.cluster, notice, WARNING) for each in snapshots.values() for notice in each.notices]
        lines = [
            Text(printable(f"! {name}: {' '.join(text.split())}"), style) for name, text, style in errors + notices
        ]
        self.display = bool(lines)
        self.say(Text("\n").join(lines))


class TransferBar(StatusLine):
    """The progress of uploads and fetches, above the keys. It is hidden while there are none."""

    def __init__(self) -> None:
        super().__init__()
        self._transfers: dict[int, TransferProgress] = {}

    def show(self, progress: TransferProgress) -> None:
        """Show how far one transfer has come, or take its line away if it is over."""
        self._transfers[progress.number] = progress
        if progress.over:
            del self._transfers[progress.number]
        if self.is_attached:
            self.display = bool(self._transfers)
            self.say(Text("\n").join(progress_line(each, self.app.size.width - 2) for each in self._transfers.values()))


class KeyBar(StatusLine):
    """The bottom line, which lists the most useful keys. A click on one presses it."""

    def show(self, hints: Iterable[tuple[Binding, bool]]) -> None:
        """Show as many hints as fit, and always the last. Each is a binding, and whether it can be used."""
        *optional, last = (
            Text.assemble(
                (self.app.get_key_display(each), ACCENT + STRONG if usable else FAINT),
                (f" {each.description}", "" if usable else FAINT),
                meta={"key": each.key.split(",")[0]},
            )
            for each, usable in hints
        )
        while optional and sum(part.cell_len + 3 for part in optional) + last.cell_len > self.app.size.width - 2:
            optional.pop()
        self.say(Text("   ").join([*optional, last]))

    def on_click(self, event: Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
