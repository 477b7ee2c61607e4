"""The parts of a layout: columns of tiles, and the nets that join each column to the next."""

from dataclasses import dataclass, field

from hpctui.drawing.wires import Wire


@dataclass(slots=True, eq=False)
class Tile:
    """The rows that one thing takes up in a column: a node's box or, with no key, a lane for a passing wire."""

    column: int
    key: str | None = None
    ins: list["Port"] = field(default_factory=list)
    outs: list["Port"] = field(default_factory=list)
    y: int = 0
    height: int = 1

    @property
    def middle(self) -> int:
        """The tile's middle row."""
        return self.y + (self.height - 1) // 2


@dataclass(slots=True, eq=False)
class Port:
    """The point where a net meets a tile. Each port on one side of a tile has its own row."""

    tile: Tile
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
    """For a net that needs two tracks: the row that links them, and the second track, which has the right ports."""
    rows: range = range(0)
    """All the rows that the net touches."""

    def add_source(self, tile: Tile) -> None:
        """Connect the net's left side to a tile."""
        self.left.append(Port(tile, self))
        tile.outs.append(self.left[-1])

    def add_target(self, tile: Tile) -> None:
        """Connect the net's right side to a tile."""
        self.right.append(Port(tile, self))
        tile.ins.append(self.right[-1])


@dataclass(slots=True, eq=False)
class LayoutColumn:
    """One column of a layout: its tiles, and the nets in the gutter to its right."""

    tiles: list[Tile] = field(default_factory=list)
    """Its tiles, from the top down."""
    nets: list[Net] = field(default_factory=list)
    x: int = 0
    width: int = 0
    gutter: int = 0
