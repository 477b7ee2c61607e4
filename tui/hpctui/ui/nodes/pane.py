"""The Nodes pane: what is free in each queue and on each node."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import FAINT, PLAIN, STRONG, SUCCESS, Span, bar, fitted
from hpctui.model.capacity import ComputeNode
from hpctui.model.selection import Selection
from hpctui.model.text import plural
from hpctui.model.units import Memory
from hpctui.ui.asking import AskingPane
from hpctui.ui.bars import StatusLine
from hpctui.ui.host import Host
from hpctui.ui.lines import LineList
from hpctui.ui.style import stylesheet

FEW_NODES = 24
"""A cluster with at most this many nodes starts with its queues unfolded."""


class NodeRow(Struct, frozen=True):
    """One row of the Nodes pane: a cluster, a queue or a node. Only a queue has a `key` and can be opened."""

    name: str
    note: str
    nodes: Sequence[ComputeNode]
    depth: int
    key: tuple[str, str] | None = None
    open: bool = False


class NodeList(LineList):
    """The list of clusters, queues and nodes, with bars of what is free."""

    rows: Sequence[NodeRow] = ()

    def widths(self) -> tuple[int, int, int]:
        """Return the widths of the name, of each resource, and of the note."""
        resource = min(28, (self.line_width - 22) // 3)
        name = min(28, (self.line_width - 3 * resource) * 3 // 5 + 1)
        return name, resource, self.line_width - name - 3 * resource

    def spans(self, index: int) -> list[Span]:
        row, (name, resource, note) = self.rows[index], self.widths()
        fold = "  " * row.depth + ("" if not row.depth else "  " if not row.key else "▾ " if row.open else "▸ ")
        spans = [*fitted([(f" {fold}", FAINT), (row.name, PLAIN if row.depth else STRONG)], name - 1), (" ", PLAIN)]
        if not row.nodes:
            return [*spans, (row.note, FAINT)]
        for field in ("cpus", "memory", "gpus"):
            free, total = (sum(getattr(node, key) for node in row.nodes) for key in (f"free_{field}", field))
            part, whole = map(_memory if field == "memory" else str, (free, total))
            meter = bar(1 if part == whole else free / total, max(3, resource - 13), SUCCESS)
            spans += fitted([*meter, (f" {part}/{whole}", PLAIN)] if total else [], resource)
        return spans + fitted([(row.note, FAINT)], note)


def _memory(mib: int) -> str:
    if not mib:
        return "0"
    return f"{mib / 2**20:.1f}T" if mib >= 2**20 else f"{round(mib / 1024)}G" if mib >= 10240 else Memory(mib).brief


class NodesPane(AskingPane[list[ComputeNode]]):
    """The pane that shows free CPUs, memory and GPUs. It asks the schedulers only while it is visible."""

    DEFAULT_CSS = stylesheet(__file__)
    HINTS = ("nodes.open", "new", "queue", "quit")
    HELP = (
        "What is free, of the total, in each queue and on each node. The scheduler is asked only while this is shown."
    )
    BINDINGS = [Binding("enter", "toggle_open", "expand", id="nodes.open")]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.border_title = "Nodes"
        self.opened: dict[tuple[str, str], bool] = {}
        self.header, self.list = StatusLine(id="header"), NodeList()

    def compose(self) -> ComposeResult:
        yield from (self.header, self.list)

    def enter(self, selection: Selection | None) -> None:
        self.list.focus()

    async def ask(self, monitor: ClusterMonitor) -> list[ComputeNode]:
        return await monitor.nodes()

    def _rows(self) -> Iterator[NodeRow]:
        for cluster, nodes in self.answers.items():
            if isinstance(nodes, str):
                yield NodeRow(cluster, nodes, (), 0)
                continue
            yield NodeRow(cluster, plural(len(nodes), "node"), nodes, 0)
            for queue in sorted({queue for node in nodes for queue in node.queues or ["all"]}):
                members = [node for node in nodes if queue in (node.queues or ["all"])]
                is_open = self.opened.get((cluster, queue), len(nodes) <= FEW_NODES)
                yield NodeRow(queue, plural(len(members), "node"), members, 1, (cluster, queue), is_open)
                yield from (NodeRow(node.name, node.state, [node], 2) for node in members if is_open)

    def draw(self) -> None:
        name, resource, _ = self.list.widths()
        titles = "".join(title.ljust(resource) for title in ("FREE CPUS", "FREE MEMORY", "FREE GPUS"))
        self.header.say(Text(" " + " QUEUE, NODE".ljust(name) + titles + "STATE", FAINT))
        self.list.rows = list(self._rows())
        self.list.set_length(len(self.list.rows), self.list.cursor)

    def action_toggle_open(self) -> None:
        """Show or hide the nodes of the queue under the cursor."""
        if self.list.rows and (row := self.list.rows[self.list.cursor]).key:
            self.opened[row.key] = not row.open
            self.draw()
