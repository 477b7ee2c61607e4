"""The dialog that shows what would run again, and what has changed since."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding

from hpctui.api.rerunning import RerunPlan
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, SUCCESS, WARNING
from hpctui.model.text import printable, printable_lines
from hpctui.ui.dialogs.request import RequestDialog

_DIFF_STYLES = {"+": SUCCESS, "-": ERROR, " ": FAINT}


class RerunDialog(RequestDialog):
    """A confirmation of a rerun. `update` then says whether the user wants the changes taken."""

    BINDINGS = [Binding("o", "repeat_original")]

    def __init__(self, title: str, jobs: Sequence[Text], plan: RerunPlan) -> None:
        self.update = plan.can_update
        notes = [Text(printable(line), FAINT) for line in plan.command_lines]
        notes += (Text(printable(line)) for line in plan.doubts)
        if self.update:
            self.KEYS = {"y": "yes, with the changes", "o": "as it was", "tab": "edit"}
        notes += (Text(printable_lines(line), WARNING) for line in [*plan.not_taken, *plan.onlookers * self.update])
        notes += (Text(line, _DIFF_STYLES.get(line[:1], PLAIN)) for line in plan.changes * self.update)
        super().__init__(title, [*jobs, *[Text()] * bool(notes), *notes], plan.suggestion, ("memory", "time"))

    def action_repeat_original(self) -> None:
        """Confirm, and leave the changes out."""
        if offered := self.update:
            self.update = False
            self.action_confirm()
            self.update = offered and self.is_active  # a field was invalid, so the dialog stays
