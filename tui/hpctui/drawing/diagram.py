"""A layout with its nodes' faces and a cursor, as lines of styled text. Only what is asked for is drawn."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache

from hpctui.drawing import boxes
from hpctui.drawing.edge_glyphs import PENS, Gutter, Part, Tone
from hpctui.drawing.grid import Column, Net, Port, Slot
from hpctui.drawing.layout import Layout
from hpctui.drawing.node_text import NodeText
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, Span
from hpctui.drawing.wires import Wire
from hpctui.model.job import BAD
from hpctui.model.spec import DependencyKind

_STYLES = (FAINT, ERROR, boxes.LIT)
_RUNS = re.compile(b"\0+|\1+|\2+")

_Piece = tuple[int, list[Span]]
"""A row, and what stands in it."""


class Drawing:
    def __init__(self, layout: Layout, face: Callable[[str], NodeText], selected: str | None = None) -> None:
        self.layout, self.face, self.selected = layout, cache(face), selected
        self._stretches: dict[Wire, list[tuple[Tone, set[str], range]]] = {}

    def lines(self, rows: range | None = None, xs: range | None = None) -> tuple[int, list[list[Span]]]:
        """The columns that reach into `xs`, whole: the x at which they begin, and a line for each of `rows`."""
        rows = range(self.layout.height) if rows is None else rows
        columns = self.layout.columns
        if xs is not None:
            first = max(0, bisect_right(columns, xs.start, key=lambda column: column.x) - 1)
            columns = columns[first : bisect_left(columns, xs.stop, key=lambda column: column.x)]
        origin = columns[0].x if columns else 0
        lines: list[list[Span]] = [[] for _ in rows]
        ends = [origin] * len(rows)
        for column in columns:
            for x, width, pieces in (
                (column.x, column.width, self._slots(column, rows)),
                (column.x + column.width, column.gutter, self._gutter(column, rows)),
            ):
                for y, spans in pieces:
                    at = y - rows.start
                    if ends[at] < x:
                        lines[at].append((" " * (x - ends[at]), PLAIN))
                    lines[at] += spans
                    ends[at] = x + width
        return origin, lines

    def _slots(self, column: Column, rows: range) -> Iterator[_Piece]:
        first = bisect_right(column.slots, rows.start, key=lambda slot: slot.y + slot.height)
        for slot in column.slots[first : bisect_left(column.slots, rows.stop, key=lambda slot: slot.y)]:
            if slot.key is None:
                yield slot.y, self._lane(slot, column.width)
                continue
            draw = boxes.brackets if self.layout.compact else boxes.box
            node, face = self.layout.dag[slot.key], self.face(slot.key)
            lines = draw(slot, column.width, node, face, selected=slot.key == self.selected)
            yield from ((y, line) for y, line in enumerate(lines, slot.y) if y in rows)

    def _lane(self, slot: Slot, width: int) -> list[Span]:
        wire = (slot.ins or slot.outs)[0].net.wire
        tones = (tone for tone, _, gutters in self._marked(wire) if gutters.start < slot.column < gutters.stop)
        tone = max(tones, default=Tone.PLAIN)
        line = PENS[wire.kind].across[tone is Tone.LIT]
        if slot.ins and slot.outs:
            return [(line * width, _STYLES[tone])]
        return [((line + wire.tag).ljust(width) if slot.ins else (wire.tag + line).rjust(width), _STYLES[tone])]

    def _gutter(self, column: Column, rows: range) -> Iterator[_Piece]:
        nets = [net for net in column.nets if net.rows.start < rows.stop and rows.start < net.rows.stop]
        if nets:
            top, bottom = min(net.rows.start for net in nets), max(net.rows.stop for net in nets)
            rows = range(max(rows.start, top), min(rows.stop, bottom))
            for y, text, tones in Gutter(column.gutter, rows, {net: self._parts(net) for net in nets}).lines():
                yield y, [(text[run.start() : run.end()], _STYLES[run[0][0]]) for run in _RUNS.finditer(tones)]

    def _parts(self, net: Net) -> list[Part]:
        parts = [Part(Tone.PLAIN, net.left, net.right)]
        for tone, keys, gutters in self._marked(net.wire):
            if net.column in gutters:
                left, right = _on_the_way(net.left, keys, gutters), _on_the_way(net.right, keys, gutters)
                parts += [Part(tone, left, right)] if left and right else []
        return parts

    def _marked(self, wire: Wire) -> list[tuple[Tone, set[str], range]]:
        """The stretches of a wire that stand out: the nodes at their ends, and the gutters between these."""
        if wire not in self._stretches:
            blocked = [key for key in wire.targets if self.face(key).stuck]
            to_blame = blocked and wire.kind in (DependencyKind.OK, DependencyKind.EACH)
            causes = [key for key in wire.sources if BAD & self.face(key).counts.keys()] if to_blame else []
            ends = [(Tone.BLOCKED, causes, blocked)] if causes else []
            if self.selected is not None and self.selected in wire.sources:
                ends.append((Tone.LIT, [self.selected], wire.targets))
            if self.selected is not None and self.selected in wire.targets:
                ends.append((Tone.LIT, wire.sources, [self.selected]))
            at = self.layout.boxes
            self._stretches[wire] = [
                (tone, {*starts, *stops}, range(min(at[k].column for k in starts), max(at[k].column for k in stops)))
                for tone, starts, stops in ends
            ]
        return self._stretches[wire]


def _on_the_way(ports: list[Port], keys: set[str], gutters: range) -> list[Port]:
    return [
        port
        for port in ports
        if (gutters.start < port.slot.column < gutters.stop if port.slot.key is None else port.slot.key in keys)
    ]


def legend(layout: Layout) -> list[Span]:
    """Empty if all edges are of the usual kind, and whole."""
    kinds = {wire.kind for wire in layout.wires}
    entries = [(pen.head.rjust(3, pen.across[0]), pen.meaning) for kind, pen in PENS.items() if kind in kinds]
    entries = [] if kinds == {DependencyKind.OK} else entries
    if any(wire.tag for wire in layout.wires):
        entries.append(("#1", "goes on at #1"))
    spans = [span for sample, meaning in entries for span in ((sample, PLAIN), (f" {meaning}  ", FAINT))]
    return [*spans[:-1], (spans[-1][0].rstrip(), FAINT)] if spans else []
