"""A choice from a list."""

from collections.abc import Mapping
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import OptionList

from hpctui.model.text import printable
from hpctui.ui.dialogs.dialog import Dialog
from hpctui.ui.keymap import moves

T = TypeVar("T")


class _Options(OptionList):
    BINDINGS = [*moves("cursor_down", "cursor_up", "page_down", "page_up", "first", "last")]


class Choose(Dialog[T]):
    """A dialog whose result is the option that the user picks."""

    KEYS = {"enter": "choose"}

    def __init__(self, title: str, options: Mapping[T, str | Text]) -> None:
        """Offer `options`, which maps each value to its label."""
        super().__init__(title)
        self.options = options

    def body(self) -> ComposeResult:
        yield _Options(
            *(Text(printable(label)) if isinstance(label, str) else label for label in self.options.values())
        )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(list(self.options)[event.option_index])
