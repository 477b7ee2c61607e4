"""The dialog that asks what to do about conflicting files."""

from rich.cells import cell_len
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from hpctui.drawing.spans import ACCENT, FAINT, STRONG
from hpctui.model.conflicts import Ask, ConflictQuestion, Resolution
from hpctui.model.text import printable
from hpctui.ui.dialogs.dialog import Dialog, Lines

# Not `r` and `k`, which are pressed all day to rerun and to move up.
_KEYS: dict[Resolution, str] = {"replace": "R", "keep": "K"}


class ConflictDialog(Dialog[Resolution]):
    """A dialog that lists conflicts, and says what each answer does."""

    BINDINGS = [Binding(key, f"answer('{answer}')") for answer, key in _KEYS.items()]

    def __init__(self, question: ConflictQuestion) -> None:
        super().__init__(question.title)
        self.question = question
        self.KEYS = {_KEYS[answer]: answer for answer in question.choices}

    def body(self) -> ComposeResult:
        rows = [(printable(each.path), printable(each.reason)) for each in self.question.conflicts]
        width = min(36, max(cell_len(path) for path, _ in rows))
        yield Lines([Text.assemble(path, " " * max(2, width + 2 - cell_len(path)), (why, FAINT)) for path, why in rows])
        choices = (
            Text.assemble((_KEYS[answer], ACCENT + STRONG), f" {printable(does)}")
            for answer, does in self.question.choices.items()
        )
        yield Static(Text("\n").join(choices), classes="remark")

    def action_answer(self, answer: Resolution) -> None:
        """Close with this answer, if it is offered."""
        if self.is_active and answer in self.question.choices:
            self.dismiss(answer)


def ask_in(app: App[None]) -> Ask:
    """Return a way for a worker to ask about conflicts in a dialog."""
    return lambda question: app.push_screen_wait(ConflictDialog(question))
