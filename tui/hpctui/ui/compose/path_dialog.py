"""The dialog that asks for a path."""

import asyncio
from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from hpctui.compose import starting
from hpctui.drawing.spans import FAINT
from hpctui.model.text import printable
from hpctui.ui.compose.editor import Editor
from hpctui.ui.dialogs.dialog import Dialog


class AskPath(Dialog[str]):
    """A dialog that asks for a path, and completes it as it is typed."""

    DEFAULT_CSS = """
    AskPath Editor { height: auto; margin-top: 1; padding: 0; background: $panel; }
    AskPath Static { height: 6; margin: 1 0; }
    """
    KEYS = {"tab": "complete", "enter": "done"}

    def __init__(self, title: str, proposed: str = "", complete: Callable[[str], list[str]] = starting.files_like):
        super().__init__(title)
        self._proposed, self._complete = proposed, complete
        self._editor, self._found = Editor(self._edited, self._pressed), Static()

    def body(self) -> ComposeResult:
        yield from (self._editor, self._found)

    def on_mount(self) -> None:
        self._editor.start(self._proposed, selected=True)
        self._edited()

    def _edited(self) -> None:
        self.run_worker(self._list(self._editor.text))

    async def _list(self, typed: str) -> None:
        found = await asyncio.to_thread(self._complete, typed)
        if typed != self._editor.text:
            return
        self._editor.choices = found
        self._editor.update_suggestion()
        self._found.update(Text("  ".join(printable(path[typed.rfind("/") + 1 :]) for path in found[:60]), FAINT))

    def _pressed(self, key: str) -> bool:
        if key == "tab":
            self._editor.complete()
        elif key == "enter" and self._editor.text.strip() and self.is_active:
            self.dismiss(self._editor.text.strip())
        return key in ("tab", "enter")
