"""The dialog that asks which of a run's results to fetch, and where to."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Label, Static

from hpctui.drawing.spans import ERROR, FAINT
from hpctui.model.text import printable
from hpctui.ui.dialogs.dialog import Dialog, Lines
from hpctui.ui.fields import TextField


class FetchDialog(Dialog[tuple[list[str], Path]]):
    """A dialog whose result is the paths that were typed, if any, and the folder. Empty fields keep the defaults."""

    AUTO_FOCUS = "Input"
    KEYS = {"enter": "fetch", "tab": "next field"}

    def __init__(self, run: str, workdir: str, download: Sequence[str], folder: Path) -> None:
        super().__init__(f"Fetch the results of {run}?")
        self._workdir, self._folder = workdir, folder
        self._paths = TextField(placeholder=printable(" ".join(download)) or "such as results/ *.csv")
        self._to = TextField(placeholder=printable(str(folder)))
        self._remark = Static(classes="remark")

    def body(self) -> ComposeResult:
        yield Lines([Text.assemble(("from     ", FAINT), printable(self._workdir))])
        yield Horizontal(Label("paths"), self._paths, classes="field")
        yield Horizontal(Label("to"), self._to, classes="field")
        yield self._remark

    def on_input_submitted(self) -> None:
        try:
            paths = shlex.split(self._paths.value)
        except ValueError as error:
            self._remark.update(Text(f"paths: {str(error).lower()}", ERROR))
        else:
            if self.is_active:
                self.dismiss((paths, Path(self._to.value.strip() or self._folder)))
