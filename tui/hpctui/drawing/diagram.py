"""Draws a layout as lines of styled text. Only the part that is asked for is drawn."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache

from hpctui.drawing import boxes
from hpctui.drawing.edge_glyphs import PENS, Gutter, Part, Tone
from hpctui.drawing.grid import LayoutColumn, Net, Port, Tile
from hpctui.drawing.layout import Layout
from hpctui.drawing.node_text import NodeText
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, Span
from hpctui.drawing.wires import Wire
from hpctui.model.job import BAD
from hpctui.model.spec import DependencyKind

_STYLES = (FAINT, ERROR, boxes.LIT)
_SAME_TONE = re.compile(b"\0+|\1+|\2+")

_RowSpans = tuple[int, list[Span]]
"""A row's number, and the spans to draw in it."""


class Drawing:
    """A layout together with the text of each node and the key of the selected node."""

    def __init__(self, layout: Layout, node_text: Callable[[str], NodeText], selected: str | None = None) -> None:
        self.layout, self.node_text, self.selected = layout, cache(node_text), selected
        self._highlights_by_wire: dict[Wire, list[tuple[Tone, set[str], range]]] = {}

    def lines(self, rows: range | None = None, xs: range | None = None) -> tuple[int, list[list[Span]]]:
        """Draw `rows` of every column that overlaps `xs`. Return the x at which the lines begin, and the lines."""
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
                (column.x, column.width, self._tile_pieces(column, rows)),
                (column.x + column.width, column.gutter, self._gutter_pieces(column, rows)),
            ):
                for y, spans in pieces:
                    at = y - rows.start
                    if ends[at] < x:
                        lines[at].append((" " * (x - ends[at]), PLAIN))
                    lines[at] += spans
                    ends[at] = x + width
        return origin, lines

    def _tile_pieces(self, column: LayoutColumn, rows: range) -> Iterator[_RowSpans]:
        first = bisect_right(column.tiles, rows.start, key=lambda tile: tile.y + tile.height)
        for tile in column.tiles[first : bisect_left(column.tiles, rows.stop, key=lambda tile: tile.y)]:
            if tile.key is None:
                yield tile.y, self._lane(tile, column.width)
                continue
            draw = boxes.brackets if self.layout.compact else boxes.box
            node, node_text = self.layout.dag[tile.key], self.node_text(tile.key)
            lines = draw(tile, column.width, node, node_text, selected=tile.key == self.selected)
            yield from ((y, line) for y, line in enumerate(lines, tile.y) if y in rows)

    def _lane(self, tile: Tile, width: int) -> list[Span]:
        wire = (tile.ins or tile.outs)[0].net.wire
        tones = (tone for tone, _, gutters in self._highlights(wire) if gutters.start < tile.column < gutters.stop)
        tone = max(tones, default=Tone.PLAIN)
        line = PENS[wire.kind].across[tone is Tone.LIT]
        if tile.ins and tile.outs:
            return [(line * width, _STYLES[tone])]
        return [((line + wire.tag).ljust(width) if tile.ins else (wire.tag + line).rjust(width), _STYLES[tone])]

    def _gutter_pieces(self, column: LayoutColumn, rows: range) -> Iterator[_RowSpans]:
        nets = [net for net in column.nets if net.rows.start < rows.stop and rows.start < net.rows.stop]
        if nets:
            top, bottom = min(net.rows.start for net in nets), max(net.rows.stop for net in nets)
            rows = range(max(rows.start, top), min(rows.stop, bottom))
            for y, text, tones in Gutter(column.gutter, rows, {net: self._parts(net) for net in nets}).lines():
                yield y, [(text[run.start() : run.end()], _STYLES[run[0][0]]) for run in _SAME_TONE.finditer(tones)]

    def _parts(self, net: Net) -> list[Part]:
        parts = [Part(Tone.PLAIN, net.left, net.right)]
        for tone, keys, gutters in self._highlights(net.wire):
            if net.column in gutters:
                left, right = _ports_on_path(net.left, keys, gutters), _ports_on_path(net.right, keys, gutters)
                parts += [Part(tone, left, right)] if left and right else []
        return parts

    def _highlights(self, wire: Wire) -> list[tuple[Tone, set[str], range]]:
        """Return each highlighted stretch of a wire: its tone, the nodes at its ends, and the gutters between."""
        if wire not in self._highlights_by_wire:
            blocked = [key for key in wire.targets if self.node_text(key).stuck]
            to_blame = blocked and wire.kind in (DependencyKind.OK, DependencyKind.EACH)
            causes = [key for key in wire.sources if BAD & self.node_text(key).counts.keys()] if to_blame else []
            ends = [(Tone.BLOCKED, causes, blocked)] if causes else []
            if self.selected is not None and self.selected in wire.sources:
                ends.append((Tone.LIT, [self.selected], wire.targets))
            if self.selected is not None and self.selected in wire.targets:
                ends.append((Tone.LIT, wire.sources, [self.selected]))
            at = self.layout.boxes
            self._highlights_by_wire[wire] = [
                (tone, {*starts, *stops}, range(min(at[k].column for k in starts), max(at[k].column for k in stops)))
                for tone, starts, stops in ends
            ]
        return self._highlights_by_wire[wire]


def _ports_on_path(ports: list[Port], keys: set[str], gutters: range) -> list[Port]:
    """Return the ports that belong to these nodes, or to a lane between these gutters."""
    return [
        port
        for port in ports
        if (gutters.start < port.tile.column < gutters.stop if port.tile.key is None else port.tile.key in keys)
    ]


def legend(layout: Layout) -> list[Span]:
    """Return a line that explains the kinds of edge. It is empty if all edges are uncut `after` edges."""
    kinds = {wire.kind for wire in layout.wires}
    entries = [(pen.head.rjust(3, pen.across[0]), pen.meaning) for kind, pen in PENS.items() if kind in kinds]
    entries = [] if kinds == {DependencyKind.OK} else entries
    if any(wire.tag for wire in layout.wires):
        entries.append(("#1", "goes on at #1"))
    spans = [span for sample, meaning in entries for span in ((sample, PLAIN), (f" {meaning}  ", FAINT))]
    return [*spans[:-1], (spans[-1][0].rstrip(), FAINT)] if spans else []
