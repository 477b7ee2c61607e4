"""The form. Only the current row is a widget; the others are drawn, so that a hundred fields cost nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from textwrap import wrap

from msgspec.structs import replace
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.events import Click
from textual.widgets import Static

from hpctui.drawing.spans import ACCENT, ERROR, FAINT, PLAIN, STRONG, WARNING, Span, fitted
from hpctui.model.errors import BadInput, Problem
from hpctui.model.text import printable
from hpctui.ui.compose.editor import Editor
from hpctui.ui.compose.rows import FormRow

LABEL_WIDTH = 11
SHOWN_LINES = 4
TYPING_PAUSE = 0.2


class Form(VerticalScroll, can_focus=False, inherit_bindings=False):
    """The fields of one job or of the workflow, with an editor on the current row."""

    def __init__(
        self,
        apply: Callable[[FormRow, str, object], None],
        precompute_edit: Callable[[FormRow, str, object], Awaitable[None]],
        pick_parents: Callable[[], object],
    ) -> None:
        """Take the callbacks through which the form changes the draft.

        `apply` gets a row, its new text and a token of this visit to the row. It raises BadInput to refuse. With
        `waits_for_pause`, it is called once the typing pauses, after `precompute_edit` got the same arguments.
        """
        super().__init__()
        self.editor = Editor(self._edited, self._pressed)
        self.refusal = ""
        """Why the editor's text is not in the draft."""
        self.waits_for_pause = False
        self._apply, self._precompute_edit, self._pick_parents = apply, precompute_edit, pick_parents
        self._above, self._label, self._note, self._below = Static(), Static(id="label"), Static(), Static()
        self._current = Vertical(Horizontal(self._label, self.editor), self._note, id="current")
        self._all: list[FormRow] = []
        self._pinned: set[tuple[str, ...]] = set()
        self._unfolded: set[str] = set()
        self.row = FormRow(keys=(), label="")
        self._visit = object()
        self._pending = False
        self._typed = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield from (self._above, self._current, self._below)

    def on_mount(self) -> None:
        self.run_worker(self._apply_in_pauses())

    def load(self, rows: list[FormRow], at: tuple[str, ...] | None = None, *, selected: bool = False) -> None:
        """Show the rows of another job, or of a text that changed elsewhere.

        Rows with a value are never folded away.
        """
        self._pinned = {row.keys for row in rows if row.text or not row.section}
        self._all = rows
        self.row = next((row for row in self.rows if row.keys == (at or self.row.keys)), None) or next(
            (row for row in rows if row.keys == at), self.rows[0]
        )
        self._enter(self.row, selected=selected)

    def update(self, rows: list[FormRow]) -> None:
        """Take newer values and problems. Rows keep their places, and the editor its text."""
        newer = {row.keys: row for row in rows}
        self._all = [
            replace(newer[old.keys], section=old.section) if old.keys in newer else replace(old, text="", problems=())
            for old in self._all
        ]
        self._draw()

    @property
    def rows(self) -> list[FormRow]:
        """The visible rows, in order, with a heading for each section."""
        rows = [row for row in self._all if row.keys in self._pinned]
        sections: dict[str, list[FormRow]] = {}
        for row in self._all:
            if row.keys not in self._pinned:
                sections.setdefault(row.section, []).append(row)
        for name, members in sections.items():
            unfolded = name in self._unfolded
            inside = "" if unfolded else " ".join(dict.fromkeys(row.label.strip(".").split(".")[0] for row in members))
            rows.append(
                FormRow(keys=("", name), label=f"{'▾' if unfolded else '▸'} {name}", kind="section", text=inside)
            )
            rows += (row for row in members if unfolded or row.text or row.problems or row.keys == self.row.keys)
        return rows

    def apply_typed(self) -> bool:
        """Put what was typed into the draft, and return whether the draft accepted it."""
        if self._pending:
            self._pending, self.refusal = False, ""
            try:
                self._apply(self.row, self.editor.text, self._visit)
            except BadInput as error:
                self.refusal = str(error)
                self._draw()
        return not self.refusal

    def _edited(self) -> None:
        self._pending = True
        self._typed.set() if self.waits_for_pause else self.apply_typed()

    async def _apply_in_pauses(self) -> None:
        while await self._typed.wait():
            self._typed.clear()
            await asyncio.sleep(TYPING_PAUSE)
            if self._pending and not self._typed.is_set():
                await self._precompute_edit(self.row, self.editor.text, self._visit)
            if not self._typed.is_set():
                self.apply_typed()

    def _pressed(self, key: str) -> bool:
        editor, row = self.editor, self.row
        line = editor.wrapped_document.location_to_offset(editor.cursor_location).y if editor.multiline else 0
        last = editor.wrapped_document.height - 1 if editor.multiline else 0
        if key in ("enter", "space") and row.kind == "section":
            self._unfolded ^= {row.keys[1]}
            self._move(0)
        elif key in ("enter", "space") and row.kind == "parents":
            self._pick_parents()
        elif key == "tab" and editor.suggestion:
            editor.complete()
        elif key == "right" and not editor.text and editor.choices:
            editor.insert(editor.choices[0])
        elif key == "tab" or (key == "enter" and not editor.multiline) or (key == "down" and line >= last):
            self._move(1)
        elif key == "shift+tab" or (key == "up" and line == 0):
            self._move(-1)
        elif key in ("pageup", "pagedown"):
            self._move(8 if key == "pagedown" else -8)
        else:
            return False
        return True

    def _move(self, by: int) -> None:
        self.apply_typed()
        self._go([row.keys for row in self.rows].index(self.row.keys) + by)

    def _go(self, at: int) -> None:
        if self.apply_typed():
            rows = self.rows
            self._enter(rows[max(0, min(at, len(rows) - 1))])

    def _enter(self, row: FormRow, *, selected: bool = False) -> None:
        self.row, self._visit, self.refusal = row, object(), ""
        self.editor.multiline, self.editor.read_only = row.field.multiline, not row.typed
        self.editor.show_cursor, self.editor.choices = row.typed, row.choices
        self.editor.start(row.text if row.typed else "", selected=selected)
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def on_descendant_focus(self) -> None:
        self._draw()

    def on_descendant_blur(self) -> None:
        self.apply_typed()
        self._draw()

    def _draw(self) -> None:
        if not self.app.is_running or not (rows := self.rows):
            return
        at = next((at for at, row in enumerate(rows) if row.keys == self.row.keys), 0)
        row, editing = rows[at], self.screen.focused is self.editor
        width = max(LABEL_WIDTH + 8, self.size.width - 1)
        drawn = [self._drawn(each, n, width) for n, each in enumerate(rows)]
        self.editor.choices = row.choices
        self.editor.placeholder = Content(printable(row.inherited if row.typed else _cut(row.text, width - 12)))
        label = Text(_label(row), STRONG)
        label.stylize("reverse" if editing and not row.typed else "", 0, len(row.label))  # it has no text cursor
        notes = _problems([Problem((), self.refusal)] if self.refusal else row.problems, width)
        offered = "  ".join(self.editor.matches[:12] or row.choices[:12])
        if editing and (said := offered or ("" if notes else row.help)):
            notes += (
                Text(line, FAINT)
                for line in wrap(printable(said), width, initial_indent="  ↳ ", subsequent_indent="    ")
            )
        parts = {self._above: drawn[:at], self._label: [label], self._note: notes, self._below: drawn[at + 1 :]}
        for widget, lines in parts.items():
            widget.display = bool(lines)
            if widget.content != (text := Text("\n").join(lines)):  # an update lays the whole screen out again
                widget.update(text)
        self.call_after_refresh(self._reveal)

    def _reveal(self) -> None:
        region = self._current.virtual_region.grow((1, 0, 1, 0))
        if region.height > self.size.height:
            region = region.translate((0, self.editor.cursor_screen_offset.y - self.editor.region.y))._replace(height=3)
        self.scroll_to_region(region, animate=False, immediate=True)

    def _drawn(self, row: FormRow, at: int, width: int) -> Text:
        label, values = _label(row), (row.text or row.inherited).split("\n")
        if len(values) > SHOWN_LINES:
            values[SHOWN_LINES - 1 :] = [f"… {len(values) - SHOWN_LINES + 1} more lines"]
        given = bool(row.text) and row.kind != "section"
        lines: list[list[Span]] = [
            [(" " * cell_len(label) if n else label, ACCENT if given else FAINT), (value, PLAIN if given else FAINT)]
            for n, value in enumerate(values)
        ]
        text = Text("\n").join(
            [*(Text.assemble(*fitted(line, width)) for line in lines), *_problems(row.problems, width)]
        )
        text.stylize(Style(meta={"row": at}))
        return text

    def on_click(self, event: Click) -> None:
        if (at := event.style.meta.get("row")) is not None:
            self._go(at)
        self.editor.focus(scroll_visible=False)


def _label(row: FormRow) -> str:
    return f"{printable(row.label):{LABEL_WIDTH - 1}} "


def _cut(text: str, width: int) -> str:
    return "".join(part for part, _ in fitted([(text, PLAIN)], width)).rstrip()


def _problems(problems: Sequence[Problem], width: int) -> list[Text]:
    return [problem_text(problem.message, problem.warning, width, "  ") for problem in problems[:3]]


def problem_text(message: str, warning: bool, width: int, margin: str = "") -> Text:
    """Return an error or a warning with its glyph, wrapped to the width."""
    glyph, style = ("!", WARNING) if warning else ("✗", ERROR)
    lines = wrap(printable(message[:400]), width, initial_indent=f"{margin}{glyph} ", subsequent_indent=f"{margin}  ")
    return Text("\n".join(lines), style)
