"""Assigns vertical tracks to the nets of one gutter, so that two nets meet only in a plain crossing."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import count

from hpctui.drawing.grid import Net


def route(nets: Sequence[Net]) -> int:
    """Give each net its track, and return the number of tracks used."""
    bent = sorted((net for net in nets if len(set(_rows(net))) > 1), key=_leftmost_first)
    rank = {net: at for at, net in enumerate(bent)}
    # Where one net starts and another ends in the same row, the first must turn off before the second turns in.
    starts = {port.row: net for net in bent for port in net.left}
    before = {net: {starts.get(port.row, net) for port in net.right} - {net} for net in bent}
    after: dict[Net, list[Net]] = {net: [] for net in bent}
    for net, others in before.items():
        for other in others:
            after[other].append(net)

    tracks, taken = _Tracks(), {row for net in nets for row in _rows(net)}
    waits = {net: len(others) for net, others in before.items()}
    ready = [rank[net] for net in bent if not waits[net]]
    placed: set[Net] = set()
    detours: dict[Net, int] = {}
    while len(placed) < len(bent):
        net = bent[heapq.heappop(ready)] if ready else _net_in_cycle(bent, before, placed, rank)
        if waits[net]:
            detours[net] = row = _free_row(net, taken)
            taken.add(row)
            net.track = tracks.take([row, *(port.row for port in net.left)], -1)
        else:
            net.track = tracks.take(_rows(net), max((other.track for other in before[net]), default=-1))
        placed.add(net)
        for other in after[net]:
            waits[other] -= 1
            if not waits[other] and other not in placed:
                heapq.heappush(ready, rank[other])
    for net, row in detours.items():
        beyond = max(other.track for other in (net, *before[net]))
        net.detour = row, tracks.take([row, *(port.row for port in net.right)], beyond)
    for net in nets:
        rows = [*_rows(net), detours[net]] if net in detours else _rows(net)
        net.rows = range(min(rows), max(rows) + 1)
    return len(tracks.used)


def _rows(net: Net) -> list[int]:
    return [port.row for port in (*net.left, *net.right)]


def _leftmost_first(net: Net) -> tuple[bool, float]:
    """Return a sort key that avoids crossings.

    Of the nets that go down, the lowest turns first; of those that go up, the highest.
    """
    start, end = (sum(port.row for port in ports) / len(ports) for ports in (net.left, net.right))
    return (True, -start) if end > start else (False, start)


def _net_in_cycle(bent: list[Net], before: dict[Net, set[Net]], placed: set[Net], rank: dict[Net, int]) -> Net:
    """Return one net from a cycle of nets that each must be placed after another."""
    net, seen = next(net for net in bent if net not in placed), set()
    while net not in seen:
        seen.add(net)
        net = min(before[net] - placed, key=rank.__getitem__)
    return net


def _free_row(net: Net, taken: set[int]) -> int:
    middle = (min(_rows(net)) + max(_rows(net))) // 2
    return next(row for step in count() for row in (middle + step, middle - step) if row >= 0 and row not in taken)


class _Tracks:
    def __init__(self) -> None:
        self.used: list[int] = []
        """For each track, a bit for each row in use."""

    def take(self, rows: Iterable[int], beyond: int) -> int:
        """Reserve and return the first track right of `beyond` that is free over the span of these rows."""
        ordered = sorted(rows)
        span = (2 << ordered[-1]) - (1 << ordered[0])
        for track in range(beyond + 1, len(self.used)):
            if not self.used[track] & span:
                self.used[track] |= span
                return track
        self.used.append(span)
        return len(self.used) - 1
