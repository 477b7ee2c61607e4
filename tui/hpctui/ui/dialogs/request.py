"""A confirmation with fields for time, memory or queue."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label, Static

from hpctui.drawing.spans import ERROR, FAINT, WARNING
from hpctui.model.spec import JobSpec
from hpctui.model.text import printable
from hpctui.model.units import Duration, Memory
from hpctui.ui.dialogs.dialog import Dialog, Lines
from hpctui.ui.fields import TextField

_PARSERS: dict[str, Callable[[str], object]] = {"time": Duration.parse, "memory": Memory.parse, "queue": str}


class RequestDialog(Dialog[JobSpec]):
    """A confirmation whose result is a `JobSpec` of the fields that were filled in.

    `now` is what the jobs have at present. With it, the dialog opens in the first field.
    """

    BINDINGS = [Binding("y", "confirm")]
    KEYS = {"y": "yes", "tab": "edit"}

    def __init__(
        self, title: str, lines: Sequence[Text], proposed: JobSpec, keys: Sequence[str], now: JobSpec | None = None
    ) -> None:
        super().__init__(title)
        self.lines, self.proposed, self.keys, self.now = lines, proposed, keys, now

    def body(self) -> ComposeResult:
        yield Lines(self.lines)
        for key in self.keys:
            value, had = getattr(self.proposed, key), getattr(self.now, key, None)
            with Horizontal(classes="field"):
                yield Label(key)
                yield TextField(str(value or ""), placeholder=printable(str(had or "as before")), name=key)
                yield Static(Text("  it ran out of this" if value else "", FAINT))
        yield Static(classes="remark")

    def on_mount(self) -> None:
        if self.now:
            self.query(Input).first().focus()

    def on_descendant_focus(self) -> None:
        """Offer enter in place of `y` while a field has the focus, as `y` is text there."""
        keys = {"enter": "yes", "tab": "next field"} if isinstance(self.focused, Input) else self.KEYS
        self.set_title(self.heading, {**keys, "esc": "back"})

    def on_input_changed(self, event: Input.Changed) -> None:
        """Warn of an amount of memory that seems to lack its unit."""
        doubt = ""
        with suppress(ValueError):
            doubt = Memory.parse(event.value).doubt if event.input.name == "memory" else ""
        self.query_one(".remark", Static).update(Text(doubt, WARNING))

    def on_input_submitted(self) -> None:
        self.action_confirm()

    def action_confirm(self) -> None:
        """Close with the fields' values, or point at the first one that is invalid."""
        values: dict[str, Any] = {}
        for field in self.query(Input):
            try:
                if field.name and field.value.strip():
                    values[field.name] = _PARSERS[field.name](field.value.strip())
            except ValueError as error:
                self.query_one(".remark", Static).update(Text(printable(f"{field.name}: {error}"), ERROR))
                field.focus()
                return
        if self.is_active:
            self.dismiss(JobSpec(**values))
