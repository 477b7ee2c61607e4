"""The characters of a node: a framed box or, in the compact view, a name in brackets."""

from rich.cells import cell_len
from rich.style import Style

from hpctui.drawing.dag import DagNode
from hpctui.drawing.grid import Slot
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


def box(slot: Slot, width: int, node: DagNode, face: NodeText, *, selected: bool) -> list[list[Span]]:
    """A job that will never run has a broken frame, and the selected one a heavy frame."""
    stuck = face.stuck and face.state in (State.BLOCKED, State.PENDING, State.HELD)
    never = stuck or face.state is State.SKIPPED
    top_left, top_right, bottom_left, bottom_right, across, side, exit_ = (
        _HEAVY if selected else _BROKEN if never else _ROUND
    )
    frame = LIT if selected else ERROR if stuck else _FRAME_STYLES.get(face.state or State.PENDING, FAINT)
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
        port.row: "╞" if port.net.wire.kind is DependencyKind.EACH and not selected else exit_ for port in slot.outs
    }
    for y in range(slot.y + 1, slot.y + slot.height - 1):
        body = fitted(face.body(node, width - 4) if y == slot.y + 1 else [], width - 4)
        lines.append([(f"{side} ", frame), *body, (f" {exits.get(y, side)}", frame)])
    trouble = face.trouble(node)
    room = width - 4 - sum(len(text) for text, _ in trouble)
    time = f" {face.time} " if 0 < len(face.time) <= room - 2 else ""
    filler = (across * (room - len(time)), frame)
    return [
        *lines,
        [(bottom_left + across, frame), *trouble, filler, (time, PLAIN), (across + bottom_right, frame)],
    ]


def brackets(slot: Slot, width: int, node: DagNode, face: NodeText, *, selected: bool) -> list[list[Span]]:
    sides = [("[", "]")] if slot.height == 1 else [("⎡", "⎤"), *[("⎢", "⎥")] * (slot.height - 2), ("⎣", "⎦")]
    state = State.FAILED if face.trouble(node) else face.state
    style = STATE_STYLES[state] if state else PLAIN
    glyph = [(f"{face.state.glyph} ", style)] if face.state else []
    text = fitted([*glyph, (label(node), PLAIN if state is State.DONE else style)], width - 2)
    if selected:
        text = [(part, CURSOR) for part, _ in text]
    frame, blank = LIT if selected else FAINT, [(" " * (width - 2), PLAIN)]
    return [
        [(left, frame), *(text if y == slot.middle else blank), (right, frame)]
        for y, (left, right) in enumerate(sides, slot.y)
    ]
