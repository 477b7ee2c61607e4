"""Orders the tiles in each column, and gives rows to the tiles and their ports."""

from collections.abc import Iterator, Sequence

from hpctui.drawing.grid import LayoutColumn, Net, Port, Tile

LANE_WEIGHT = 4
"""How much more it matters to keep a lane straight than to keep a box level with its neighbours."""


def arrange(columns: Sequence[LayoutColumn], border: int) -> None:
    """Order each column's tiles, and set the rows of all tiles and ports.

    `border` is the number of rows of a box's frame, above and below, that can have no port.
    """
    for column in columns:
        for at, tile in enumerate(column.tiles):
            tile.y = at
    for column, forward in _sweeps(columns, 5):
        _order(column, forward)
    for column in columns:
        for tile in column.tiles:
            if tile.key is not None:
                tile.height = max(1, len(tile.ins), len(tile.outs)) + 2 * border
    # The lowest row. Without this bound, a long chain that drops a little at each step would be as tall as it is long.
    floor = max(sum(tile.height for tile in column.tiles) for column in columns) + 2 * border
    for column in columns:
        y = (floor - sum(tile.height for tile in column.tiles)) // 2
        for tile in column.tiles:
            tile.y, y = y, y + tile.height
    for column, forward in _sweeps(columns, 3):
        _place(column, forward, floor)
    top = min(column.tiles[0].y for column in columns)
    for column in columns:
        for tile in column.tiles:
            tile.y -= top
            for port in (*tile.ins, *tile.outs):
                port.row = tile.middle
    for column in columns:
        _assign_port_rows(column, border)


def _sweeps(columns: Sequence[LayoutColumn], count: int) -> Iterator[tuple[LayoutColumn, bool]]:
    for sweep in range(count):
        forward = sweep % 2 == 0
        yield from ((column, forward) for column in (columns[1:] if forward else columns[-2::-1]))


def _neighbour_centres(column: LayoutColumn, forward: bool) -> dict[Tile, float]:
    """Return the mean row of each tile's neighbours on the side that the sweep comes from, if it has any."""
    centres: dict[Net, float] = {}
    targets = {}
    for tile in column.tiles:
        ports, total = tile.ins if forward else tile.outs, 0.0
        for port in ports:
            net = port.net
            far = net.left if forward else net.right
            if tile.key is None and far[0].tile.key is None:  # a lane comes first among its net's ports
                total += far[0].tile.y
                continue
            if net not in centres:
                centres[net] = sum([other.tile.middle for other in far]) / len(far)
            total += centres[net]
        if ports:
            targets[tile] = total / len(ports)
    return targets


def _order(column: LayoutColumn, forward: bool) -> None:
    """Sort the tiles by the mean row of their neighbours. A tile without neighbours keeps its place."""
    targets = _neighbour_centres(column, forward)
    moved = iter(sorted(targets, key=targets.__getitem__))
    column.tiles = [next(moved) if tile in targets else tile for tile in column.tiles]
    for at, tile in enumerate(column.tiles):
        tile.y = at


def _place(column: LayoutColumn, forward: bool, floor: int) -> None:
    """Put each tile as near to its neighbours as the order allows. Tiles that would overlap move as one block."""
    targets = _neighbour_centres(column, forward)
    blocks: list[tuple[float, float, int]] = []
    above = 0
    for tile in column.tiles:
        weight = 0.01 if tile not in targets else LANE_WEIGHT if tile.key is None else 1
        gap, count = targets.get(tile, tile.middle) - (tile.height - 1) // 2 - above, 1
        while blocks and blocks[-1][0] > gap:
            other, other_weight, more = blocks.pop()
            gap, weight, count = (
                (gap * weight + other * other_weight) / (weight + other_weight),
                weight + other_weight,
                count + more,
            )
        blocks.append((gap, weight, count))
        above += tile.height
    gaps = (min(max(0, int(gap + 0.5)), floor - above) for gap, _, count in blocks for _ in range(count))
    y = 0
    for tile, space in zip(column.tiles, gaps, strict=True):
        tile.y, y = y + space, y + tile.height


def _assign_port_rows(column: LayoutColumn, border: int) -> None:
    """Give each port on a box's side its own row, as level with its far ends as possible."""
    for outward in (False, True):
        centres: dict[Net, float] = {}
        for tile in column.tiles:
            ports = tile.outs if outward else tile.ins
            if tile.key is None or tile.height == 1 + 2 * border:
                continue
            for port in ports:
                if port.net not in centres:
                    centres[port.net] = _centre(port.net.right if outward else port.net.left)
            ports.sort(key=lambda port: centres[port.net])
            row, end = tile.y + border, tile.y + tile.height - border
            for at, port in enumerate(ports):
                port.row = min(max(row, round(centres[port.net])), end - len(ports) + at)
                row = port.row + 1


def _centre(ports: list[Port]) -> float:
    return sum(port.row for port in ports) / len(ports)
