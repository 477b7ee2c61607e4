"""Draws wires as characters. Lines that join get a joint; where lines only cross, the vertical one is unbroken."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from hpctui.drawing.grid import Net, Port
from hpctui.model.spec import DependencyKind

_JOINTS = " ╴╸╷┐┑╻┒┓╶─╾┌┬┭┎┰┱╺╼━┍┮┯┏┲┳╵┘┙│┤┥╽┧┪└┴┵├┼┽┟╁╅┕┶┷┝┾┿┢╆╈╹┚┛╿┦┩┃┨┫┖┸┹┞╀╃┠╂╉┗┺┻┡╄╇┣╊╋"
"""Joint characters, indexed in base 3 by the arms up, right, down and left: none, light or heavy."""
_DOUBLE = " ═║╗══╔╦║╝║╣╚╩╠╬"
"""Double-line joint characters, indexed in base 2 by the same arms."""


class Pen(NamedTuple):
    """The characters for one kind of edge, and its meaning for the legend."""

    across: str
    down: str
    """`across` and `down` each hold the light character, then the heavy one."""
    head: str
    meaning: str


PENS = {
    DependencyKind.OK: Pen("─━", "│┃", "▶", "after success"),
    DependencyKind.ANY: Pen("╌╍", "╎╏", "▷", "after any end"),
    DependencyKind.FAILED: Pen("┄┅", "┆┇", "✗▶", "after failure"),
    DependencyKind.EACH: Pen("══", "║║", "▶", "task by task"),
}


class Tone(IntEnum):
    """How strongly a part of a wire is highlighted. Where parts overlap, the higher tone shows."""

    PLAIN = 0
    BLOCKED = 1
    LIT = 2


class Part(NamedTuple):
    """The paths from some of a net's left ports to some of its right ports, drawn in one tone."""

    tone: Tone
    left: Sequence[Port]
    right: Sequence[Port]


class _Trunk(NamedTuple):
    """A vertical line at `x`, and the rows in which it has arms."""

    x: int
    left: list[int]
    right: list[int]

    @property
    def rows(self) -> range:
        """The rows from its top arm to its bottom arm."""
        return range(min(*self.left, *self.right), max(*self.left, *self.right) + 1)


def _trunks(net: Net, part: Part) -> list[_Trunk]:
    left, right = [port.row for port in part.left], [port.row for port in part.right]
    if not net.detour:
        return [_Trunk(1 + 2 * net.track, left, right)]
    row, second = net.detour
    return [_Trunk(1 + 2 * net.track, left, [row]), _Trunk(1 + 2 * second, [row], right)]


class Gutter:
    """The drawn wires in some rows of the space to the right of a column.

    For each net, `parts` lists the whole net first, and then its parts in higher tones.
    """

    def __init__(self, width: int, rows: range, parts: dict[Net, list[Part]]) -> None:
        self.width, self.rows = width, rows
        self.cells = [" "] * (self.width * len(rows))
        self.tones = bytearray(len(self.cells))
        trunks = {net: [_trunks(net, part) for part in each] for net, each in parts.items()}
        for net, each in parts.items():
            for part, own in zip(each, trunks[net], strict=True):
                self._arms(net, part, own)
        for net, each in parts.items():
            for same in zip(*trunks[net], strict=True):
                if len(same[0].rows) > 1:
                    self._trunk(net.wire.kind, dict(zip((part.tone for part in each), same, strict=True)))

    def lines(self) -> Iterator[tuple[int, str, bytearray]]:
        """Yield each row's number, its text, and the tone of each character."""
        for at, y in enumerate(self.rows):
            cut = slice(at * self.width, (at + 1) * self.width)
            yield y, "".join(self.cells[cut]), self.tones[cut]

    def _arms(self, net: Net, part: Part, trunks: list[_Trunk]) -> None:
        pen = PENS[net.wire.kind]
        line, start, end = pen.across[part.tone is Tone.LIT], trunks[0].x, trunks[-1].x
        for port in part.left:
            self._write(0, port.row, line * start, part.tone)
        if net.detour:
            self._write(start, net.detour[0], line * (end - start), part.tone)
        for port in part.right:
            head = "" if port.tile.key is None else pen.head
            self._write(end, port.row, head.rjust(self.width - end, line), part.tone)

    def _trunk(self, kind: DependencyKind, trunks: dict[Tone, _Trunk]) -> None:
        for tone, trunk in trunks.items():
            span = trunk.rows
            if rows := range(max(span.start, self.rows.start), min(span.stop, self.rows.stop)):
                cut = slice(self._at(trunk.x, rows[0]), self._at(trunk.x, rows[-1]) + 1, self.width)
                self.cells[cut] = PENS[kind].down[tone is Tone.LIT] * len(rows)
                self.tones[cut] = bytes([tone]) * len(rows)
        whole = trunks[Tone.PLAIN]
        light, heavy = _joints(whole), _joints(trunks[Tone.LIT]) if Tone.LIT in trunks else {}
        lit = trunks[Tone.LIT].rows if heavy else range(0)
        for row, arms in light.items():
            if row in self.rows:
                if kind is DependencyKind.EACH:
                    joint = _DOUBLE[_number(arms, 2)]
                else:
                    bold = heavy.get(row, (row in lit, False, row in lit, False))
                    joint = _JOINTS[_number(arms, 3) + _number(bold, 3)]
                self.cells[self._at(whole.x, row)] = joint

    def _write(self, x: int, y: int, text: str, tone: Tone) -> None:
        if y in self.rows:
            at = self._at(x, y)
            self.cells[at : at + len(text)] = text
            self.tones[at : at + len(text)] = bytes([tone]) * len(text)

    def _at(self, x: int, y: int) -> int:
        return (y - self.rows.start) * self.width + x


_Arms = tuple[bool, bool, bool, bool]


def _joints(trunk: _Trunk) -> dict[int, _Arms]:
    rows, left, right = trunk.rows, set(trunk.left), set(trunk.right)
    return {row: (row > rows[0], row in right, row < rows[-1], row in left) for row in left | right}


def _number(arms: _Arms, base: int) -> int:
    up, right, down, left = arms
    return ((up * base + right) * base + down) * base + left
