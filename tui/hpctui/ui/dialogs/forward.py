"""The dialog that asks which port of a job to forward."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Label, Static

from hpctui.drawing.spans import ERROR
from hpctui.ui.dialogs.dialog import Dialog
from hpctui.ui.fields import TextField


class PortDialog(Dialog[tuple[int, int | None]]):
    """A dialog whose result is the job's port, and the port on this machine if one was typed."""

    AUTO_FOCUS = "Input"
    KEYS = {"enter": "forward", "tab": "next field"}

    def __init__(self, job: str) -> None:
        super().__init__(f"Forward a port of {job}?")
        self._port = TextField(placeholder="on the job's node, such as 8888")
        self._local = TextField(placeholder="the same, or a free one")
        self._remark = Static(classes="remark")

    def body(self) -> ComposeResult:
        yield Horizontal(Label("port"), self._port, classes="field")
        yield Horizontal(Label("here"), self._local, classes="field")
        yield self._remark

    def on_input_submitted(self) -> None:
        port, local = self._port.value.strip(), self._local.value.strip()
        if not all(text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536 for text in (port, local or port)):
            self._remark.update(Text("a port is a number from 1 to 65535", ERROR))
        elif self.is_active:
            self.dismiss((int(port), int(local) if local else None))
