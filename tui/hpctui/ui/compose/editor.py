"""The text box of a form, which moves to whichever row is being edited."""

import re
from collections.abc import Callable, Sequence

from textual import events
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

_UNTYPABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class Editor(TextArea):
    """A text box that completes from `choices` and keeps control characters out."""

    DEFAULT_CSS = (
        "Editor:ansi > .text-area--selection { color: ansi_default; background: ansi_default; text-style: reverse; }"
    )
    choices: Sequence[str] = ()
    multiline = False

    def __init__(self, edited: Callable[[], object], pressed: Callable[[str], bool]) -> None:
        """Call `edited` after each change.

        `pressed` gets each key that is not text, and returns whether it handled it.
        """
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = self.match_cursor_bracket = False
        self._edited, self._pressed = edited, pressed

    def start(self, text: str, *, selected: bool = False) -> None:
        """Load a text to edit. One with control characters is shown read-only."""
        shown = _UNTYPABLE.sub("\ufffd", text)
        self.read_only |= shown != text  # or the replacement characters would be saved
        self.load_text(shown)
        self.move_cursor(self.document.end)
        if selected:
            self.select_all()

    def edit(self, edit: Edit) -> EditResult:
        edit.text = _UNTYPABLE.sub("", edit.text.replace("\r\n", "\n").replace("\r", "\n"))
        if not self.multiline:
            edit.text = edit.text.strip("\n").replace("\n", " ")
        result = super().edit(edit)
        self._edited()
        return result

    @property
    def matches(self) -> list[str]:
        """The choices that start with the typed text."""
        return [choice for choice in self.choices if choice.startswith(self.text) and choice.isprintable()]

    def update_suggestion(self) -> None:
        matches = self.matches if self.text and self.text not in self.choices else []
        self.suggestion = matches[0][len(self.text) :] if matches else ""

    def complete(self) -> None:
        """Accept the suggested completion."""
        self.replace(self.suggestion, self.document.end, self.document.end, maintain_selection_offset=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("undo", "redo")  # the pane does these, for the whole draft

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        return character is not None and character.isprintable()

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and self.read_only:
            self._pressed(event.key)
        elif event.is_printable or not self._pressed(event.key):
            return
        event.stop().prevent_default()
