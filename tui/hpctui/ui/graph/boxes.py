"""The characters of a node: a framed box or, in the compact view, a name in brackets."""

from rich.cells import cell_len
from rich.style import Style

from hpctui.model.job import State
from hpctui.model.spec import Kind
from hpctui.ui import look
from hpctui.ui.graph.dag import Node
from hpctui.ui.graph.faces import Face, label, title
from hpctui.ui.graph.grid import Slot
from hpctui.ui.look import Span

CURSOR = Style(reverse=True, bold=True)
LIT = look.ACCENT + look.STRONG

_ROUND, _BROKEN, _HEAVY = tuple("╭╮╰╯─│├"), tuple("╭╮╰╯╌╎├"), tuple("┏┓┗┛━┃┣")
_FRAME_STYLES = {
    State.RUNNING: look.STATE_STYLES[State.RUNNING],
    State.FAILED: look.ERROR,
    State.CANCELLED: look.WARNING,
    State.HELD: look.WARNING,
}


def box(slot: Slot, width: int, node: Node, face: Face, *, selected: bool) -> list[list[Span]]:
    """A job that will never run has a broken frame, and the selected one a heavy frame."""
    stuck = face.stuck and face.state in (State.BLOCKED, State.PENDING, State.HELD)
    never = stuck or face.state is State.SKIPPED
    top_left, top_right, bottom_left, bottom_right, across, side, exit_ = (
        _HEAVY if selected else _BROKEN if never else _ROUND
    )
    frame = LIT if selected else look.ERROR if stuck else _FRAME_STYLES.get(face.state or State.PENDING, look.FAINT)
    name = title(node)
    name_style = CURSOR if selected else look.PLAIN if never else look.STRONG
    heading = "".join(text for text, _ in look.fitted([(name, name_style)], min(cell_len(name), width - 6)))
    lines = [
        [
            (top_left + across, frame),
            (f" {heading} ", name_style),
            (across * (width - 5 - cell_len(heading)) + top_right, frame),
        ]
    ]
    exits = {port.row: "╞" if port.net.wire.kind is Kind.EACH and not selected else exit_ for port in slot.outs}
    for y in range(slot.y + 1, slot.y + slot.height - 1):
        body = look.fitted(face.body(node, width - 4) if y == slot.y + 1 else [], width - 4)
        lines.append([(f"{side} ", frame), *body, (f" {exits.get(y, side)}", frame)])
    trouble = face.trouble(node)
    room = width - 4 - sum(len(text) for text, _ in trouble)
    time = f" {face.time} " if 0 < len(face.time) <= room - 2 else ""
    filler = (across * (room - len(time)), frame)
    return [
        *lines,
        [(bottom_left + across, frame), *trouble, filler, (time, look.PLAIN), (across + bottom_right, frame)],
    ]


def brackets(slot: Slot, width: int, node: Node, face: Face, *, selected: bool) -> list[list[Span]]:
    sides = [("[", "]")] if slot.height == 1 else [("⎡", "⎤"), *[("⎢", "⎥")] * (slot.height - 2), ("⎣", "⎦")]
    state = State.FAILED if face.trouble(node) else face.state
    style = look.STATE_STYLES[state] if state else look.PLAIN
    glyph = [(f"{face.state.glyph} ", style)] if face.state else []
    text = look.fitted([*glyph, (label(node), look.PLAIN if state is State.DONE else style)], width - 2)
    if selected:
        text = [(part, CURSOR) for part, _ in text]
    frame, blank = LIT if selected else look.FAINT, [(" " * (width - 2), look.PLAIN)]
    return [
        [(left, frame), *(text if y == slot.middle else blank), (right, frame)]
        for y, (left, right) in enumerate(sides, slot.y)
    ]
