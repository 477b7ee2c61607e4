"""Styles for states, progress bars and text.

Colours are the terminal's sixteen, and a colour only repeats what a glyph already says.
"""

from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from hpctui.model.job import BAD, ENDED, State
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
    """Return a progress bar. It is empty only at 0 and full only at 1."""
    filled = _cells(fraction, width)
    return [("█" * filled, style), ("░" * (width - filled), FAINT)]


def tasks_bar(counts: Mapping[State, int], width: int) -> list[Span]:
    """Return a bar of the tasks that have ended. Bad endings have their own shade, and at least one cell."""
    total = sum(counts.values()) or 1
    ended = _cells(ended_count(counts) / total, width)
    bad = _cells(sum(counts.get(state, 0) for state in BAD) / total, width)
    return [("█" * (ended - bad), SUCCESS), ("▓" * bad, ERROR), ("░" * (width - ended), FAINT)]


def ended_count(counts: Mapping[State, int]) -> int:
    """Return how many of the counted tasks have ended."""
    return sum(counts.get(state, 0) for state in ENDED)


def _cells(fraction: float, width: int) -> int:
    return 0 if fraction <= 0 else width if fraction >= 1 else min(width - 1, max(1, round(fraction * width)))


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
