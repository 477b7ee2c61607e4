"""The order of the slots in each column, and the rows that they and their ports get."""

from collections.abc import Iterator, Sequence

from hpctui.drawing.grid import Column, Net, Port, Slot

LANE_WEIGHT = 4
"""How much more a lane minds being pushed off its line than a box does."""


def arrange(columns: Sequence[Column], border: int) -> None:
    """`border` is the number of rows of a box's frame, above and below, that can have no port."""
    for column in columns:
        for at, slot in enumerate(column.slots):
            slot.y = at
    for column, forward in _sweeps(columns, 5):
        _order(column, forward)
    for column in columns:
        for slot in column.slots:
            if slot.key is not None:
                slot.height = max(1, len(slot.ins), len(slot.outs)) + 2 * border
    # Without a floor, a long chain that sinks a little at each step would make the canvas as tall as it is long.
    floor = max(sum(slot.height for slot in column.slots) for column in columns) + 2 * border
    for column in columns:
        y = (floor - sum(slot.height for slot in column.slots)) // 2
        for slot in column.slots:
            slot.y, y = y, y + slot.height
    for column, forward in _sweeps(columns, 3):
        _place(column, forward, floor)
    top = min(column.slots[0].y for column in columns)
    for column in columns:
        for slot in column.slots:
            slot.y -= top
            for port in (*slot.ins, *slot.outs):
                port.row = slot.middle
    for column in columns:
        _seat(column, border)


def _sweeps(columns: Sequence[Column], count: int) -> Iterator[tuple[Column, bool]]:
    for sweep in range(count):
        forward = sweep % 2 == 0
        yield from ((column, forward) for column in (columns[1:] if forward else columns[-2::-1]))


def _pulls(column: Column, forward: bool) -> dict[Slot, float]:
    """For each slot with neighbours on the side that the sweep comes from, the mean of their places."""
    centres: dict[Net, float] = {}
    pulls = {}
    for slot in column.slots:
        ports, total = slot.ins if forward else slot.outs, 0.0
        for port in ports:
            net = port.net
            far = net.left if forward else net.right
            if slot.key is None and far[0].slot.key is None:  # a lane comes first among its net's ports
                total += far[0].slot.y
                continue
            if net not in centres:
                centres[net] = sum([other.slot.middle for other in far]) / len(far)
            total += centres[net]
        if ports:
            pulls[slot] = total / len(ports)
    return pulls


def _order(column: Column, forward: bool) -> None:
    """Sorts by barycentre. A slot that nothing pulls at keeps its place."""
    pulls = _pulls(column, forward)
    moved = iter(sorted(pulls, key=pulls.__getitem__))
    column.slots = [next(moved) if slot in pulls else slot for slot in column.slots]
    for at, slot in enumerate(column.slots):
        slot.y = at


def _place(column: Column, forward: bool, floor: int) -> None:
    """Puts each slot as near to its neighbours as the order allows: slots that would overlap move as one block."""
    pulls = _pulls(column, forward)
    blocks: list[tuple[float, float, int]] = []
    above = 0
    for slot in column.slots:
        weight = 0.01 if slot not in pulls else LANE_WEIGHT if slot.key is None else 1
        gap, count = pulls.get(slot, slot.middle) - (slot.height - 1) // 2 - above, 1
        while blocks and blocks[-1][0] > gap:
            other, heft, more = blocks.pop()
            gap, weight, count = (gap * weight + other * heft) / (weight + heft), weight + heft, count + more
        blocks.append((gap, weight, count))
        above += slot.height
    gaps = (min(max(0, int(gap + 0.5)), floor - above) for gap, _, count in blocks for _ in range(count))
    y = 0
    for slot, space in zip(column.slots, gaps, strict=True):
        slot.y, y = y + space, y + slot.height


def _seat(column: Column, border: int) -> None:
    """Gives the ports of a box's side a row each, as nearly level with their far ends as can be."""
    for outward in (False, True):
        centres: dict[Net, float] = {}
        for slot in column.slots:
            ports = slot.outs if outward else slot.ins
            if slot.key is None or slot.height == 1 + 2 * border:
                continue
            for port in ports:
                if port.net not in centres:
                    centres[port.net] = _centre(port.net.right if outward else port.net.left)
            ports.sort(key=lambda port: centres[port.net])
            row, end = slot.y + border, slot.y + slot.height - border
            for at, port in enumerate(ports):
                port.row = min(max(row, round(centres[port.net])), end - len(ports) + at)
                row = port.row + 1


def _centre(ports: list[Port]) -> float:
    return sum(port.row for port in ports) / len(ports)
