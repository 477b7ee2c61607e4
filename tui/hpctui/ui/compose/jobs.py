"""The list of a draft's jobs, and its small graph."""

from collections.abc import Callable, Mapping, Sequence

from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.geometry import Region

from hpctui.compose.editing import Parents, descendants
from hpctui.drawing.picture import picture
from hpctui.drawing.spans import ERROR, FAINT, PLAIN, STRONG, WARNING, Span, fitted
from hpctui.model.errors import Problem
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import plural, printable
from hpctui.model.workflow import Workflow
from hpctui.ui.compose.line_view import LineView

MAX_DRAWN_JOBS = 200


class JobList(LineView, can_focus=True):
    """The list of a draft's jobs. Its first row, whose name is None, stands for the workflow's own keys."""

    def __init__(self, select: Callable[[str | None], object]) -> None:
        super().__init__()
        self._select = select
        self._names: list[str | None] = []

    def list_jobs(
        self, names: Sequence[str], selected: str | None, seen: Workflow | None, found: list[Problem]
    ) -> None:
        """Show the jobs with their sizes, and mark those that have problems."""
        self._names, width, focused = [None, *names], max(1, self.size.width - 1), self.screen.focused is self
        marks: dict[str | None, Span] = {}
        for problem in sorted(found, key=lambda problem: not problem.warning):
            owner = problem.path[1] if problem.path[:1] == ("jobs",) and len(problem.path) > 1 else None
            marks[owner] = ("! ", WARNING) if problem.warning else ("✗ ", ERROR)

        def line(at: int) -> Text:
            name = self._names[at]
            job = seen.jobs.get(name) if seen and name is not None else None
            text = _line(name, len(job.indices or ()) if job else 0, marks.get(name), name == selected, width)
            return Text.assemble((text.plain, Style(reverse=True))) if name == selected and focused else text

        self.display_list(len(self._names), line, self._names.index(selected))

    def on_click(self, event: Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y + self.scroll_offset.y < len(self._names):
            self._select(self._names[offset.y + self.scroll_offset.y])


def _line(name: str | None, size: int, mark: Span | None, selected: bool, width: int) -> Text:
    about = "settings and defaults" if name is None else plural(size, "task") if size else ""
    title = f"{'▸' if selected else ' '} {'workflow' if name is None else name} "
    return Text.assemble(*fitted([(title, STRONG if selected else PLAIN), mark or ("", PLAIN), (about, FAINT)], width))


class SmallGraph(LineView):
    """A small drawing of a draft's dependencies."""

    _drawn: object = None

    def draw(self, parents: Mapping[str, Parents], selected: str | None) -> None:
        """Draw the jobs, and scroll to the selected one."""
        if (parents, selected) == self._drawn:
            return
        self._drawn = (parents, selected)
        lines = _picture(parents, selected) if parents else []
        name = printable(selected or "")
        places = (
            Region(max(0, x - 8), max(0, y - 1), len(name) + 16, 3)
            for y, line in enumerate(lines)
            if name and (x := f" {line.plain} ".find(f" {name} ")) >= 0
        )
        self.display_lines(lines, next(places, Region(0, 0, 1, 1)))


def _picture(parents: Mapping[str, Parents], selected: str | None) -> list[Text]:
    if len(parents) > MAX_DRAWN_JOBS:
        return [Text(f"{len(parents):,} jobs; `hpctui graph FILE` draws them", FAINT)]
    jobs = {}
    for name, its in parents.items():
        if descendants(parents, name) & its.keys():
            return [Text(f"✗ {printable(name)} is part of a cycle", ERROR)]
        keys = {
            kind.value: tuple(each for each in its if each in parents and kind in its[each]) for kind in DependencyKind
        }
        jobs[name] = JobSpec(**keys)  # type: ignore[arg-type]
    return picture(Workflow(name="", jobs=jobs), selected)
