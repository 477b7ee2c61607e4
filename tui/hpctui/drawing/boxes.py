"""Draws one node: a framed box or, in the compact view, a name in brackets."""

from rich.cells import cell_len
from rich.style import Style

from hpctui.drawing.dag import DagNode
from hpctui.drawing.grid import Tile
from hpctui.drawing.node_text import NodeText, label, title
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, PLAIN, STATE_STYLES, STRONG, WARNING, Span, fitted
from hpctui.model.job import State
from hpctui.model.spec import DependencyKind

CURSOR = Style(reverse=True, bold=True)
LIT = ACCENT + STRONG

_ROUND, _BROKEN, _HEAVY = tuple("╭╮╰╯─│├"), tuple("╭╮╰╯╌╎├"), tuple("┏┓┗┛━┃┣")
_FRAME_STYLES = {
    State.RUNNING: STATE_STYLES[State.RUNNING],
    State.FAILED: ERROR,
    State.CANCELLED: WARNING,
    State.HELD: WARNING,
}


def box(tile: Tile, width: int, node: DagNode, node_text: NodeText, *, selected: bool) -> list[list[Span]]:
    """Return the lines of a node's box.

    A job that will never run has a dashed frame, and the selected one a heavy frame.
    """
    stuck = node_text.stuck and node_text.state in (State.BLOCKED, State.PENDING, State.HELD)
    never = stuck or node_text.state is State.SKIPPED
    top_left, top_right, bottom_left, bottom_right, across, side, exit_ = (
        _HEAVY if selected else _BROKEN if never else _ROUND
    )
    frame = LIT if selected else ERROR if stuck else _FRAME_STYLES.get(node_text.state or State.PENDING, FAINT)
    name = title(node)
    name_style = CURSOR if selected else PLAIN if never else STRONG
    heading = "".join(text for text, _ in fitted([(name, name_style)], min(cell_len(name), width - 6)))
    lines = [
        [
            (top_left + across, frame),
            (f" {heading} ", name_style),
            (across * (width - 5 - cell_len(heading)) + top_right, frame),
        ]
    ]
    exits = {
        port.row: "╞" if port.net.wire.kind is DependencyKind.EACH and not selected else exit_ for port in tile.outs
    }
    for y in range(tile.y + 1, tile.y + tile.height - 1):
        body = fitted(node_text.body(node, width - 4) if y == tile.y + 1 else [], width - 4)
        lines.append([(f"{side} ", frame), *body, (f" {exits.get(y, side)}", frame)])
    failures = node_text.failures(node)
    room = width - 4 - sum(len(text) for text, _ in failures)
    time = f" {node_text.time} " if 0 < len(node_text.time) <= room - 2 else ""
    filler = (across * (room - len(time)), frame)
    return [
        *lines,
        [(bottom_left + across, frame), *failures, filler, (time, PLAIN), (across + bottom_right, frame)],
    ]


def brackets(tile: Tile, width: int, node: DagNode, node_text: NodeText, *, selected: bool) -> list[list[Span]]:
    """Return the lines of a node in the compact view: its state's glyph and its name, in brackets."""
    sides = [("[", "]")] if tile.height == 1 else [("⎡", "⎤"), *[("⎢", "⎥")] * (tile.height - 2), ("⎣", "⎦")]
    state = State.FAILED if node_text.failures(node) else node_text.state
    style = STATE_STYLES[state] if state else PLAIN
    glyph = [(f"{node_text.state.glyph} ", style)] if node_text.state else []
    text = fitted([*glyph, (label(node), PLAIN if state is State.DONE else style)], width - 2)
    if selected:
        text = [(part, CURSOR) for part, _ in text]
    frame, blank = LIT if selected else FAINT, [(" " * (width - 2), PLAIN)]
    return [
        [(left, frame), *(text if y == tile.middle else blank), (right, frame)]
        for y, (left, right) in enumerate(sides, tile.y)
    ]
