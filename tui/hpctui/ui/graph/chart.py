"""A graph as it is shown, with some fans open, and the moves of a cursor through it."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from hpctui.drawing.dag import Dag, DagNode, Edge, children_of, fans, folded
from hpctui.drawing.layout import Layout, lay_out
from hpctui.drawing.node_text import box_width, label_width


@dataclass(frozen=True, eq=False)
class Chart:
    """A DAG with a choice of open fans and of the compact view. A fan is a group of like jobs that folds into one node.

    A cursor is the key of a node of `dag`. Only a change of what is shown makes a new chart.
    """

    dag: Dag
    folds: Mapping[str, DagNode]
    opened: frozenset[str] = frozenset()
    compact: bool = False

    @classmethod
    def of(cls, dag: Dag, opened: frozenset[str] = frozenset(), *, compact: bool = False) -> "Chart":
        """Return the chart of a DAG, with its fans folded except those in `opened`."""
        return cls(dag, fans(dag), opened, compact)

    @cached_property
    def shown(self) -> Dag:
        """The DAG with each folded fan as one node."""
        return folded(self.dag, self.folds, self.opened)

    @cached_property
    def layout(self) -> Layout:
        """The places of the shown nodes and edges."""
        return lay_out(self.shown, label_width if self.compact else box_width, compact=self.compact)

    @property
    def laid_out(self) -> bool:
        """Whether the layout has been computed yet."""
        return "layout" in vars(self)

    @cached_property
    def children(self) -> dict[str, list[Edge]]:
        """The edges from each shown node to its children."""
        return children_of(self.shown)

    @cached_property
    def fan_of(self) -> dict[str, str]:
        """The key of the fan of each node that is in one."""
        return {member: key for key, fan in self.folds.items() for member in fan.members}

    def shown_key(self, key: str) -> str:
        """Return the shown node for this one: itself, or its folded fan."""
        return key if key in self.shown else self.fan_of[key]

    def members(self, key: str) -> tuple[str, ...]:
        """Return the keys that a shown node stands for: those of its fan, or only its own."""
        return self.shown[key].members or (key,)

    def revealing(self, key: str) -> "Chart":
        """Return a chart in which this node is not folded away."""
        fan = self.fan_of.get(key)
        return self if fan is None or fan in self.opened else self.toggled(key)

    def toggled(self, key: str) -> "Chart":
        """Return a chart with this node's fan opened if it was folded, and folded if it was open."""
        return replace(self, opened=self.opened ^ {self.fan_of[key]}) if key in self.fan_of else self

    def along(self, key: str, forward: bool, came_from: str | None = None) -> str:
        """Return the child, or the parent, to move to: the one that the cursor came from, or else the nearest."""
        boxes = self.layout.boxes
        ends = [end for _, end in (self.children[key] if forward else self.shown[key].parents)]
        if came_from is not None and came_from in ends:
            return came_from

        def distance(end: str) -> tuple[int, int, int]:
            there, here = boxes[end], boxes[key]
            return abs(there.column - here.column), abs(there.middle - here.middle) // 4, there.y

        return min(ends, key=distance, default=key)

    def beside(self, key: str, steps: int) -> str:
        """Return the node so many boxes down the same column, or as far as that goes."""
        keys = self._column(self.layout.boxes[key].column)
        return keys[min(max(0, keys.index(key) + steps), len(keys) - 1)]

    def at_end(self, last: bool) -> str:
        """Return the top node of the first or the last column."""
        return self._column(-1 if last else 0)[0]

    def at(self, x: int, y: int) -> str | None:
        """Return the node whose box covers this cell, if any."""
        columns = self.layout.columns
        column = columns[max(0, bisect_right(columns, x, key=lambda column: column.x) - 1)]
        inside = column.x <= x < column.x + column.width
        return next((tile.key for tile in column.tiles if inside and 0 <= y - tile.y < tile.height), None)

    def _column(self, number: int) -> list[str]:
        return [tile.key for tile in self.layout.columns[number].tiles if tile.key is not None]
