"""The selected job's files, highlighted."""

from collections.abc import Callable, Mapping

from rich.text import Text
from textual.geometry import Region

from hpctui.compose.session import ComposeSession
from hpctui.drawing.spans import ACCENT, ERROR, FAINT, STRONG, WARNING
from hpctui.model.errors import Problem
from hpctui.model.run import RUNS
from hpctui.model.text import plural, printable
from hpctui.ui.compose.form import problem_text
from hpctui.ui.compose.line_view import LineView, set_title
from hpctui.ui.highlighting import highlighted

_FIRST_KEYS = {"new": "adds a job", "compose.open": "opens a file or an example", "compose.target": "picks the cluster"}
_WORK = "hpctui_work() {"


def _tracking(lines: list[Text]) -> range:
    """Return the range of hpctui's tracking lines, between the directives and the user's work."""
    above = [line.plain for line in lines[: _work(lines) or 0]]
    return range(above.index("") + 1, len(above) - 1) if "" in above else range(0)


def _work(lines: list[Text]) -> int | None:
    return next((at for at, line in enumerate(lines) if line.plain.startswith(_WORK)), None)


def _problem_counts(problems: list[Problem]) -> Text:
    warnings = sum(problem.warning for problem in problems)
    counts = (("✗", "error", len(problems) - warnings, ERROR), ("!", "warning", warnings, WARNING))
    return Text("  ").join(Text(f"{glyph} {plural(n, noun)}", style) for glyph, noun, n, style in counts if n)


class ScriptPreview(LineView):
    """The preview of the selected job's files.

    The tracking lines fold away if there is no room for them. The line that changed last is kept in sight.
    """

    def __init__(self, key_of: Callable[[str], str]) -> None:
        super().__init__()
        self._key_of, self._problem_counts = key_of, Text()
        self._files: Mapping[str, str] = {}
        self._subject: object = None
        self._seen: set[str] = set()

    def _hint(self, action: str, does: str) -> Text:
        return Text.assemble((f"{self._key_of(action)} ", ACCENT + STRONG), does)

    def follow(self, session: ComposeSession, job: str | None) -> None:
        """Show the job's files or the workflow's text; or else hints or problems, if there is nothing to preview."""
        seen, draft = session.preview, session.draft
        set_title(self, draft.path.name if job is None and seen.workflow else session.target_title)
        if (tally := _problem_counts(seen.faults if session.jobs else [])) != self._problem_counts:
            self.border_subtitle = self._problem_counts = tally
        if not session.jobs and all(problem.path for problem in seen.problems):
            self._say(*(self._hint(*each) for each in _FIRST_KEYS.items()))
        elif job is None and seen.workflow:
            self._show({draft.path.name: draft.text}, draft)
        elif job is not None and (files := seen.files_of(job)):
            self._show(files, (draft, list(session.jobs).index(job), session.target))
        elif seen.workflow and not seen.problems:
            pick = self._hint("compose.target", "picks another cluster, or a scheduler to look at")
            self._say(Text(printable(f"The scheduler of {session.target.name} is not known yet.")), pick)
        else:
            width = max(10, self.size.width - 1)
            mend = self._hint("compose.editor", "opens the text in your editor")
            self._say(*(problem_text(str(each), each.warning, width) for each in seen.problems[:50]), mend)

    def _show(self, files: Mapping[str, str], subject: object) -> None:
        before = self._seen if subject == self._subject else None
        self._files, self._subject = files, subject
        lines = self._lines(fold=False)
        if len(lines) > self.size.height:
            lines = self._lines(fold=True)
        if before is None:
            self.scroll_to(0, 0, animate=False, immediate=True)
            at = None if (work := _work(lines)) is None else work + 2
        else:
            at = max((at for at, line in enumerate(lines) if line.plain not in before), default=None)
        self._seen = {line.plain for line in lines}
        self.display_lines(lines, None if at is None else Region(0, at, 1, 1))

    def _say(self, *lines: Text) -> None:
        self._files, self._subject = {}, None
        self.display_lines(
            [part for text in lines for line in text.split() for part in self._wrapped(line)], Region(0, 0, 1, 1)
        )

    def _lines(self, *, fold: bool) -> list[Text]:
        shown: list[Text] = []
        for path, text in self._files.items():
            if len(self._files) > 1:
                shown.append(Text(printable(f"── {path.rpartition('/')[2]} "), STRONG))
            lines = highlighted(path, text)
            tracking = _tracking(lines)
            ours = [Text(lines[at].plain, FAINT) for at in tracking]
            if tracking and fold:
                ours, tracking = (
                    [Text(f"⋯ {plural(len(ours), 'line')} of tracking", FAINT)],
                    range(tracking.start - 1, tracking.stop + 1),
                )
            shown += (part for line in lines[: tracking.start] for part in self._wrapped(line))
            shown += map(self._cut, ours)
            shown += (part for line in lines[tracking.stop :] for part in self._wrapped(line))
        return shown

    def _cut(self, line: Text) -> Text:
        line = line.copy()
        line.rstrip()
        line.truncate(max(10, self.size.width - 1), overflow="ellipsis")
        return line

    def _wrapped(self, line: Text) -> list[Text]:
        width = max(10, self.size.width - 1)
        if line.cell_len <= width or f"{RUNS}/" in line.plain:  # our own long paths are of little interest
            return [self._cut(line)]
        first = line.wrap(self.app.console, width, overflow="fold")[0]
        rest = line[len(first) :].wrap(self.app.console, width - 2, overflow="fold")
        return [self._cut(first), *(self._cut(Text.assemble(("↳ ", FAINT), part)) for part in rest if part)]
