"""Styles for states, progress bars and text.

Colours are the terminal's sixteen, and a colour only repeats what a glyph already says.
"""

from collections.abc import Iterable, Mapping

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from hpctui.model.job import BAD, ENDED, GOOD, State
from hpctui.model.text import printable

PLAIN = Style()
FAINT = Style(dim=True)
STRONG = Style(bold=True)
ACCENT = Style(color="blue")
SUCCESS = Style(color="green")
WARNING = Style(color="yellow")
ERROR = Style(color="red")

STATE_STYLES = {
    State.RUNNING: Style(color="cyan"),
    State.UNCONFIRMED: Style(color="magenta"),
    State.SUSPENDED: WARNING,
    State.HELD: WARNING,
    State.PENDING: PLAIN,
    State.WAITING: FAINT,
    State.UNKNOWN: Style(color="magenta"),
    State.FAILED: Style(color="red", bold=True),
    State.CANCELLED: WARNING,
    State.BLOCKED: ERROR,
    State.DONE: SUCCESS,
    State.SKIPPED: FAINT,
}

Span = tuple[str, Style]


def state_span(state: State) -> Span:
    """Return a state's glyph and name, in its style."""
    return f"{state.glyph} {state}", STATE_STYLES[state]


def bar(fraction: float, width: int, style: Style) -> list[Span]:
    """Return a progress bar. It is empty only at 0 and full only at 1, and low, so that two rows stay apart."""
    filled = _cells(fraction, width)
    return [("■" * filled, style), ("·" * (width - filled), FAINT)]


def tasks_bar(counts: Mapping[State, int], width: int) -> list[Span]:
    """Return a bar of the tasks that have ended: well, by a cancel or a parent, and by a failure of their own."""
    total = sum(counts.values()) or 1
    ended, bad, failed = (_cells(count_in(counts, each) / total, width) for each in (ENDED, BAD, [State.FAILED]))
    marks = (
        ("■", ended - bad, SUCCESS),
        ("□", bad - failed, WARNING),
        ("×", failed, ERROR),
        ("·", width - ended, FAINT),
    )
    return [(mark * cells, style) for mark, cells, style in marks]


def count_in(counts: Mapping[State, int], states: Iterable[State]) -> int:
    """Return how many of the counted tasks are in these states."""
    return sum(counts.get(state, 0) for state in states)


def done_of_all(counts: Mapping[State, int]) -> str:
    """Return how many of the counted tasks ended well, like `22/24`."""
    return f"{count_in(counts, GOOD)}/{sum(counts.values())}"


def _cells(fraction: float, width: int) -> int:
    return (
        0 if fraction <= 0 or not width else width if fraction >= 1 else min(width - 1, max(1, round(fraction * width)))
    )


def fitted(spans: list[Span], width: int) -> list[Span]:
    """Return the spans as printable text of exactly `width` cells: padded, or cut with an ellipsis."""
    spans = [(printable(text), style) for text, style in spans]
    spare = width - sum(cell_len(text) for text, _ in spans)
    if spare >= 0:
        return [*spans, (" " * spare, PLAIN)]
    kept: list[Span] = []
    room = width
    for text, style in spans:
        if cell_len(text) >= room:
            return [*kept, (set_cell_size(text, room - 1) + "…", style)] if room > 0 else kept
        kept.append((text, style))
        room -= cell_len(text)
    return kept
