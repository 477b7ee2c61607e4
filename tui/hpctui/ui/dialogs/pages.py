"""Pages to read: the help, and the commands that were run."""

import re
import time
from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, STATE_STYLES, STRONG
from hpctui.model.job import State
from hpctui.model.text import printable
from hpctui.ui.dialogs.dialog import Dialog, Lines
from hpctui.ui.keymap import ACTIONS


class Page(Dialog[None]):
    """A dialog with text to read."""

    BINDINGS = [Binding("q,enter,question_mark", "dismiss")]

    def __init__(self, title: str, lines: Sequence[str | Text]) -> None:
        super().__init__(title)
        self.lines = lines

    def body(self) -> ComposeResult:
        yield Lines(self.lines)


def help_page(about: str, keys: Sequence[tuple[str, str, str]]) -> Page:
    """Return the help page. Each of `keys` is a key, what it does, and its name in the settings."""
    groups: dict[str, list[Text]] = {
        "Here": [],
        "On the job under the cursor, or the marked ones": [],
        "Everywhere": [],
    }
    here, on_jobs, everywhere = groups.values()
    for key, does, name in sorted(keys, key=lambda each: list(ACTIONS).index(each[2]) if each[2] in ACTIONS else 0):
        group = here if name not in ACTIONS else on_jobs if ACTIONS[name].on_jobs else everywhere
        group.append(Text.assemble((f"{key:>9}", ACCENT + STRONG), f"  {does:<34}", (name, FAINT)))
    lines: list[str | Text] = [about]
    for title, group in groups.items():
        lines += ["", Text(title, STRONG), *group] if group else []
    states = Text("  ").join(Text(f"{state.glyph}\u00a0{state}", STATE_STYLES[state]) for state in State)
    return Page("Help", [*lines, "", states, "", Text("The grey names go under `keys:` in the settings.", FAINT)])


def commands_page(monitors: Iterable[ClusterMonitor]) -> Page:
    """Return a page of the commands that were run on these clusters, newest first."""
    ran = sorted(
        ((each, monitor.name) for monitor in monitors for each in monitor.executed), key=lambda pair: -pair[0].at
    )
    lines = [
        Text.assemble(
            (printable(f"{time.strftime('%T', time.localtime(each.at))} {each.seconds:6.2f}s {name} "), FAINT),
            ("" if each.outcome == "ok" else printable(f"{each.outcome}  "), ERROR),
            printable(re.sub(r"(?s)[\x00-\x1f].*", "…", each.text[:200])),  # a format's separators say nothing
        )
        for each, name in ran
    ]
    return Page("Commands that hpctui ran, newest first", lines or ["None yet."]).add_class("unwrapped")
