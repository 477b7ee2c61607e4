"""A graph as it is being looked at, with some fans open, and the ways that a cursor can take through it."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from hpctui.drawing.dag import Dag, DagNode, Edge, children_of, fans, folded
from hpctui.drawing.layout import Layout, lay_out
from hpctui.drawing.node_text import box_width, label_width


@dataclass(frozen=True, eq=False)
class Chart:
    """A cursor is the key of a node of `dag`. A change of what is shown makes a new chart; nothing else does."""

    dag: Dag
    folds: Mapping[str, DagNode]
    opened: frozenset[str] = frozenset()
    compact: bool = False

    @classmethod
    def of(cls, dag: Dag, opened: frozenset[str] = frozenset(), *, compact: bool = False) -> "Chart":
        return cls(dag, fans(dag), opened, compact)

    @cached_property
    def shown(self) -> Dag:
        return folded(self.dag, self.folds, self.opened)

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.shown, label_width if self.compact else box_width, compact=self.compact)

    @property
    def laid_out(self) -> bool:
        return "layout" in vars(self)

    @cached_property
    def children(self) -> dict[str, list[Edge]]:
        return children_of(self.shown)

    @cached_property
    def fan_of(self) -> dict[str, str]:
        return {member: key for key, fan in self.folds.items() for member in fan.members}

    def stand_in(self, key: str) -> str:
        """The node that shows this one: itself, or its folded fan."""
        return key if key in self.shown else self.fan_of[key]

    def members(self, key: str) -> tuple[str, ...]:
        return self.shown[key].members or (key,)

    def revealing(self, key: str) -> "Chart":
        fan = self.fan_of.get(key)
        return self if fan is None or fan in self.opened else self.toggled(key)

    def toggled(self, key: str) -> "Chart":
        """With the fan of this node opened or folded."""
        return replace(self, opened=self.opened ^ {self.fan_of[key]}) if key in self.fan_of else self

    def along(self, key: str, forward: bool, came_from: str | None = None) -> str:
        """Over an edge: back the way that the cursor came, or else to the nearest."""
        boxes = self.layout.boxes
        ends = [end for _, end in (self.children[key] if forward else self.shown[key].parents)]
        if came_from is not None and came_from in ends:
            return came_from

        def distance(end: str) -> tuple[int, int, int]:
            there, here = boxes[end], boxes[key]
            return abs(there.column - here.column), abs(there.middle - here.middle) // 4, there.y

        return min(ends, key=distance, default=key)

    def beside(self, key: str, steps: int) -> str:
        """So many boxes down its column, or as far as that goes."""
        keys = self._column(self.layout.boxes[key].column)
        return keys[min(max(0, keys.index(key) + steps), len(keys) - 1)]

    def at_end(self, last: bool) -> str:
        return self._column(-1 if last else 0)[0]

    def at(self, x: int, y: int) -> str | None:
        """The node whose box has this cell."""
        columns = self.layout.columns
        column = columns[max(0, bisect_right(columns, x, key=lambda column: column.x) - 1)]
        inside = column.x <= x < column.x + column.width
        return next((slot.key for slot in column.tiles if inside and 0 <= y - slot.y < slot.height), None)

    def _column(self, number: int) -> list[str]:
        return [slot.key for slot in self.layout.columns[number].tiles if slot.key is not None]
