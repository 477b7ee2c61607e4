"""The dialog that asks which kinds of file to remove."""

import posixpath

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from hpctui.api.cleaning import CleanPlan
from hpctui.drawing.spans import ACCENT, FAINT, STRONG
from hpctui.model.results import DEFAULT_KINDS, FileKind
from hpctui.model.text import plural, printable
from hpctui.ui.dialogs.dialog import Dialog, Lines

_KEYS: dict[FileKind, str] = {"scripts": "s", "stdout": "o", "stderr": "e", "uploads": "u"}


class CleanDialog(Dialog[list[FileKind]]):
    """A dialog that lists every path to be removed. Its result is the chosen kinds of file."""

    BINDINGS = [Binding("y", "confirm"), *(Binding(key, f"flip('{kind}')") for kind, key in _KEYS.items())]
    KEYS = {"y": "remove"}

    def __init__(self, title: str, plan: CleanPlan) -> None:
        super().__init__(f"Clean {title}?")
        self.plan, self.offered = plan, plan.kinds
        self.chosen = [kind for kind in plan.kinds if kind in DEFAULT_KINDS]

    def body(self) -> ComposeResult:
        yield Lines(self._paths())
        yield Static(self._choices(), classes="remark")

    def _paths(self) -> list[Text]:
        lines, shown = [], ""
        for folder, name in map(posixpath.split, self.plan.paths(self.chosen)):
            if folder != shown:
                lines.append(Text(printable(f"{(shown := folder)}/"), FAINT))
            lines.append(Text(printable(f"  {name}")))
        return lines

    def _choices(self) -> Text:
        boxes = (
            Text.assemble((_KEYS[kind], ACCENT + STRONG), f" [{'x' if kind in self.chosen else ' '}] {kind}")
            for kind in self.offered
        )
        count = len(self.plan.paths(self.chosen))
        return Text.assemble(Text("   ").join(boxes), (f"\n{plural(count, 'file')}; results stay", FAINT))

    def action_flip(self, kind: FileKind) -> None:
        """Choose a kind of file, or leave it out."""
        self.chosen = [each for each in self.offered if (each in self.chosen) != (each == kind)]
        self.query_one(Lines).show(self._paths())
        self.query_one(".remark", Static).update(self._choices())

    def action_confirm(self) -> None:
        """Close with the chosen kinds."""
        if self.is_active:
            self.dismiss(self.chosen)
