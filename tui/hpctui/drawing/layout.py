"""Lays a graph out in columns, left to right. A layout ignores states, so it stays valid when they change."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from graphlib import TopologicalSorter

from hpctui.drawing.dag import Dag, DagNode, children_of
from hpctui.drawing.grid import LayoutColumn, Net, Tile
from hpctui.drawing.rows import arrange
from hpctui.drawing.tracks import route
from hpctui.drawing.wires import Wire, wires_of

MAX_SHORT_SPAN = 3
"""A wire that passes at most this many columns for each of its ends is always drawn whole."""
MAX_LONG_WIRES = 6
"""How many longer wires may pass one column. Further ones are drawn in tagged pieces."""


@dataclass(frozen=True)
class Layout:
    """The positions of a graph's boxes and wires, in character cells."""

    dag: Dag
    compact: bool
    columns: list[LayoutColumn]
    boxes: dict[str, Tile]
    wires: list[Wire]
    width: int
    height: int


def lay_out(dag: Dag, width_of: Callable[[DagNode], int], *, compact: bool = False) -> Layout:
    """Return a layout of the graph. `width_of` gives the width that a node needs."""
    if not dag:
        return Layout(dag, compact, [], {}, [], 0, 0)
    ranks = _ranks(dag)
    columns = [LayoutColumn() for _ in range(max(ranks.values()) + 1)]
    boxes = {key: Tile(ranks[key], key) for key in dag}
    for box in boxes.values():
        columns[box.column].tiles.append(box)
    wires = wires_of(dag)
    _tag_the_longest(wires, ranks, len(columns))
    for wire in wires:
        _add_nets(wire, boxes, columns)
    arrange(columns, border=0 if compact else 1)

    x = 0
    for column in columns:
        column.x = x
        column.width = max(_width(tile, dag, width_of) for tile in column.tiles)
        column.gutter = 0 if column is columns[-1] else max(3 if compact else 4, 2 * route(column.nets) + 2)
        x += column.width + column.gutter
    bottoms = [column.tiles[-1].y + column.tiles[-1].height for column in columns]
    bottoms += [net.rows.stop for column in columns for net in column.nets]
    return Layout(dag, compact, columns, boxes, wires, x, max(bottoms))


def _width(tile: Tile, dag: Dag, width_of: Callable[[DagNode], int]) -> int:
    return len((tile.ins or tile.outs)[0].net.wire.tag) + 2 if tile.key is None else width_of(dag[tile.key])


def _ranks(dag: Dag) -> dict[str, int]:
    """Return each node's column: right after its last parent or, if it has none, right before its first child."""
    parents = {key: [parent for _, parent in node.parents] for key, node in dag.items()}
    ranks: dict[str, int] = {}
    for key in TopologicalSorter(parents).static_order():
        ranks[key] = max((ranks[parent] + 1 for parent in parents[key]), default=0)
    for key, children in children_of(dag).items():
        if children and not parents[key]:
            ranks[key] = min(ranks[child] for _, child in children) - 1
    return ranks


def _tag_the_longest(wires: list[Wire], ranks: dict[str, int], columns: int) -> None:
    """Tag the long wires that must be drawn in pieces.

    This keeps the canvas, and the work of drawing it, in proportion to the number of edges.
    """
    passed = {
        wire: range(min(ranks[key] for key in wire.sources) + 1, max(ranks[key] for key in wire.targets))
        for wire in wires
    }
    cost = {wire: len(passed[wire]) / (len(wire.sources) + len(wire.targets)) for wire in wires}
    lanes, cut = bytearray(columns), []
    for wire in sorted((wire for wire in wires if cost[wire] > MAX_SHORT_SPAN), key=cost.__getitem__):
        if lanes.find(MAX_LONG_WIRES, passed[wire].start, passed[wire].stop) >= 0:
            cut.append(wire)
        else:
            for column in passed[wire]:
                lanes[column] += 1
    for number, wire in enumerate(sorted(cut, key=lambda wire: passed[wire].start), 1):
        wire.tag = f"#{number}"


def _add_nets(wire: Wire, boxes: dict[str, Tile], columns: list[LayoutColumn]) -> None:
    """Add the wire's nets to the columns, with lanes between the nets."""
    sources, targets = defaultdict(list), defaultdict(list)
    for key in wire.sources:
        sources[boxes[key].column].append(boxes[key])
    for key in wire.targets:
        targets[boxes[key].column - 1].append(boxes[key])
    first, last = min(sources), max(targets)
    gutters: Collection[int] = sources.keys() | targets.keys() if wire.tag else range(first, last + 1)
    lanes: dict[int, Tile] = {}

    def lane(column: int) -> Tile:
        if column not in lanes:
            lanes[column] = Tile(column)
            columns[column].tiles.append(lanes[column])
        return lanes[column]

    for at in sorted(gutters):
        net = Net(wire, at)
        columns[at].nets.append(net)
        alone = at - 1 not in gutters and at + 1 not in gutters  # such a piece needs its tag on one side only
        if at > first and (at in targets or not alone):
            net.add_source(lane(at))
        if at < last and (at in sources or not alone):
            net.add_target(lane(at + 1))
        for box in sources.get(at, ()):
            net.add_source(box)
        for box in targets.get(at, ()):
            net.add_target(box)
