"""The parts of a layout: columns of slots, and the nets that join each column to the next."""

from dataclasses import dataclass, field

from hpctui.drawing.wires import Wire


@dataclass(slots=True, eq=False)
class Slot:
    """A node's box or, with no key, the lane by which a wire passes the column."""

    column: int
    key: str | None = None
    ins: list["Port"] = field(default_factory=list)
    outs: list["Port"] = field(default_factory=list)
    y: int = 0
    height: int = 1

    @property
    def middle(self) -> int:
        return self.y + (self.height - 1) // 2


@dataclass(slots=True, eq=False)
class Port:
    """Where a net meets a slot. It has a row to itself."""

    slot: Slot
    net: "Net"
    row: int = 0


@dataclass(slots=True, eq=False)
class Net:
    """The part of a wire in the gutter right of `column`. Its ports meet on a vertical track."""

    wire: Wire
    column: int
    left: list[Port] = field(default_factory=list)
    right: list[Port] = field(default_factory=list)
    track: int = 0
    detour: tuple[int, int] | None = None
    """If one track won't do: the row by which it goes on, and the second track, where the right ports meet."""
    rows: range = range(0)
    """All that it touches."""

    def leave(self, slot: Slot) -> None:
        self.left.append(Port(slot, self))
        slot.outs.append(self.left[-1])

    def reach(self, slot: Slot) -> None:
        self.right.append(Port(slot, self))
        slot.ins.append(self.right[-1])


@dataclass(slots=True, eq=False)
class Column:
    slots: list[Slot] = field(default_factory=list)
    """From the top down."""
    nets: list[Net] = field(default_factory=list)
    x: int = 0
    width: int = 0
    gutter: int = 0
