"""The queue as plain lines, which are on the screen while Textual loads."""

import os
import sys
import termios
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.color import ColorSystem

from hpctui.api.client import Client
from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import ACCENT, FAINT, STRONG, Span, fitted
from hpctui.ui.queue.columns import COLUMNS
from hpctui.ui.queue.text import header_spans, row_spans, title_spans
from hpctui.ui.queue.tree import QueueView, RowTree, build
from hpctui.ui.queue.widths import column_widths

OTHER_SCREEN, USUAL_SCREEN = "\x1b[?1049h", "\x1b[?1049l\x1b[?25h"
_HIDE_CURSOR = "\x1b[?25l"


@contextmanager
def keys_kept() -> Iterator[None]:
    """Keep what is typed meanwhile for the dashboard, as it was typed, and without showing it."""
    usual = termios.tcgetattr(sys.stdin)
    quiet = [usual[0] & ~termios.ICRNL, *usual[1:3], usual[3] & ~termios.ECHO, *usual[4:]]
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)


def show_first_screen(client: Client, monitors: Sequence[ClusterMonitor]) -> bool:
    """Draw these clusters' jobs where the Queue pane will have them, and return whether there were any."""
    tree = build({each.name: each.snapshot for each in monitors}, QueueView(), RowTree())
    rows, (width, height) = tree.rows(None, descending=False), os.get_terminal_size(sys.stderr.fileno())
    if not rows or width < 40 or not COLUMNS.keys() >= set(client.settings.columns):
        return False
    widths = column_widths(rows, width - 2, client.settings.columns, clusters=len(client.cluster_names()) > 1)
    inside = [header_spans(widths)[:-1]]
    for at, row in enumerate(rows[: max(1, (height - 2) * 3 // 5 - 3)]):
        inside.append([(" " if at else "▌", ACCENT), *row_spans(row, client.monitor(row.cluster), widths)])
    lines: list[list[Span]] = [
        [(" hpctui", ACCENT + STRONG)],
        fitted([("╭─ ", FAINT), *title_spans(tree.counts, width - 2), (" " + "─" * width, FAINT)], width + 1),
        *([("│", FAINT), *fitted(spans, width - 2), ("│", FAINT)] for spans in inside),
    ]
    lines[1][-1] = (lines[1][-1][0][:-2] + "╮", FAINT)
    # A style keeps the codes that it first made, and Textual's may be for more colours.
    colours = None if os.environ.get("NO_COLOR") else ColorSystem.STANDARD
    text = "".join(
        f"\x1b[{number}H" + "".join(style.copy().render(words, color_system=colours) for words, style in spans)
        for number, spans in enumerate(lines, 1)
    )
    print(OTHER_SCREEN, _HIDE_CURSOR, text, sep="", end="", file=sys.stderr, flush=True)
    return True
