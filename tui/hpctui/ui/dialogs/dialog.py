"""What all dialogs share: a titled box, its keys on the border, and esc."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from hpctui.drawing.spans import ACCENT, FAINT, STRONG
from hpctui.model.text import printable, printable_lines
from hpctui.ui.lines import Scroll
from hpctui.ui.style import stylesheet

T = TypeVar("T")
MAX_DIALOG_LINES = 500
TOAST_SEEN_AFTER = 2
"""Seconds."""


class Dialog(ModalScreen[T | None]):
    """The base of all dialogs: a titled box with its keys on the border. Its result is None if the user backed out."""

    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False
    AUTO_FOCUS = "*"
    BINDINGS = [Binding("escape", "dismiss")]
    KEYS: Mapping[str, str] = {}

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading, self._box = title, Vertical(id="box")

    def compose(self) -> ComposeResult:
        self._remove_old_toasts()
        self.set_title(self.heading, {**self.KEYS, "esc": "back"})
        with self._box:
            yield from self.body()

    def _remove_old_toasts(self) -> None:
        """Remove the toasts that the user has seen, as they may cover the title. A login's notice has to stay."""
        toasts = self.app._notifications
        for toast in [each for each in toasts if each.timeout - each.time_left > TOAST_SEEN_AFTER and not each.title]:
            self.app._unnotify(toast)
        for rack in self.app.screen_stack[0].query("ToastRack"):  # Textual updates only the top screen's
            rack.show(toasts)  # type: ignore[attr-defined]

    def set_title(self, title: str, keys: Mapping[str, str]) -> None:
        """Write the title and the offered keys on the border."""
        self._box.border_title = Text(printable(title))
        offered = (Text.assemble((key, ACCENT + STRONG), f" {does}") for key, does in keys.items())
        self._box.border_subtitle = Text("   ").join(offered)

    def body(self) -> ComposeResult:
        """Yield the widgets inside the box."""
        raise NotImplementedError


class WaitingDialog(Dialog[None]):
    """A dialog that is shown while work goes on.

    It opens at once, so that the question that follows never comes up among keys typed for something else.
    """

    def __init__(self, title: str, note: str) -> None:
        super().__init__(title)
        self.lines = Lines([Text(note, FAINT)])
        self.closed = asyncio.Event()
        self._over = False

    def body(self) -> ComposeResult:
        yield self.lines

    def on_unmount(self) -> None:
        self.closed.set()

    def on_screen_resume(self) -> None:
        if self._over and self.is_active:
            self.dismiss()

    async def unless_closed(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Return the work's result. If the user backs out first, cancel the work and return None."""
        task, closing = asyncio.create_task(work), asyncio.create_task(self.closed.wait())
        try:
            await asyncio.wait([task, closing], return_when=asyncio.FIRST_COMPLETED)
            return task.result() if task.done() and self in self.app.screen_stack else None
        finally:
            task.cancel()
            closing.cancel()

    async def during(self, app: App[None], work: Coroutine[Any, Any, T]) -> T | None:
        """Show the dialog while the work runs, and return as `unless_closed` does.

        If a login's dialog is above it then, it closes once that has been answered.
        """
        await app.push_screen(self)
        try:
            return await self.unless_closed(work)
        finally:
            self._over = True
            if app.is_running and self in app.screen_stack[-1:]:
                self.dismiss()


class Lines(Scroll):
    """The scrolling text of a dialog. A very long list is cut, with a count of the rest."""

    def __init__(self, lines: Sequence[str | Text]) -> None:
        self._text = Static(self._joined(lines))
        super().__init__(self._text, id="lines")

    def show(self, lines: Sequence[str | Text]) -> None:
        """Replace the lines."""
        self._text.update(self._joined(lines))

    @staticmethod
    def _joined(lines: Sequence[str | Text]) -> Text:
        shown = [line if isinstance(line, Text) else Text(printable_lines(line)) for line in lines[:MAX_DIALOG_LINES]]
        more = [Text(f"and {len(lines) - MAX_DIALOG_LINES:,} more", FAINT)] * (len(lines) > MAX_DIALOG_LINES)
        return Text("\n").join(shown + more)
