"""Highlighted files: the selected job's beside the form, and all of them on the whole screen."""

from collections.abc import Mapping
from functools import lru_cache

from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Region
from textual.screen import ModalScreen

from hpctui.model.text import plural, printable, printable_lines
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.ui.compose.sheet import Sheet
from hpctui.ui.look import ACCENT, FAINT, PLAIN, STRONG

MAX_LINES = 1000
MAX_COLUMNS = 2000

_PREFIXES = tuple(f"{adapter.dialect.prefix} " for adapter in SCHEDULERS.values() if adapter.dialect.prefix)
_LEXERS = {"yaml": "yaml", "sub": "ini", "dag": "text", "json": "json"}
_THEME = ANSISyntaxTheme(
    {
        (): PLAIN,
        ("Comment",): FAINT,
        ("Keyword",): Style(color="magenta"),
        ("Name", "Builtin"): Style(color="cyan"),
        ("Name", "Variable"): Style(color="yellow"),
        ("Name", "Tag"): ACCENT,
        ("Name", "Attribute"): ACCENT,
        ("Literal", "String"): Style(color="green"),
    }
)


@lru_cache(maxsize=16)
def highlighted(path: str, text: str) -> list[Text]:
    whole = text.rstrip("\n").split("\n")
    code = printable_lines(
        "\n".join(line[:MAX_COLUMNS] + "…" * (len(line) > MAX_COLUMNS) for line in whole[:MAX_LINES])
    )
    lexer = _LEXERS.get(path.rpartition(".")[2], "bash")
    lines = list(Syntax(code, lexer, theme=_THEME).highlight(code).split("\n"))
    for at, line in enumerate(lines):
        if line.plain.startswith(_PREFIXES):
            prefix, _, request = line.plain.partition(" ")
            lines[at] = Text.assemble((prefix, ACCENT), " ", request)
    if len(whole) > MAX_LINES:
        lines.append(Text(f"… {len(whole) - MAX_LINES:,} more lines; `hpctui render` prints them all", FAINT))
    return lines


def _tracking(lines: list[Text]) -> range:
    """The lines between the directives and the user's work."""
    texts = [line.plain for line in lines]
    if "hpctui_work() {" not in texts or "" not in texts:
        return range(0)
    return range(texts.index("") + 1, texts.index("hpctui_work() {") - 1)


class Script(Sheet):
    """Where they don't fit, the tracking lines fold away. The line that changed last is kept in sight."""

    _files: Mapping[str, str] = {}
    _subject: object = None

    def show_files(self, files: Mapping[str, str], subject: object) -> None:
        before = {line.plain for line in self.lines} if subject == self._subject else None
        self._files, self._subject = files, subject
        lines = self._lines(fold=False)
        if len(lines) > self.size.height:
            lines = self._lines(fold=True)
        if before is None:
            self.scroll_to(0, 0, animate=False, immediate=True)
            at = next((at + 2 for at, line in enumerate(lines) if line.plain == "hpctui_work() {"), None)
        else:
            at = max((at for at, line in enumerate(lines) if line.plain not in before), default=None)
        self.display_lines(lines, None if at is None else Region(0, at, 1, 1))

    def say(self, *lines: Text) -> None:
        self._files, self._subject = {}, None
        self.display_lines([part for line in lines for part in self._wrapped(line)], Region(0, 0, 1, 1))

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
            for line in [*lines[: tracking.start], *ours, *lines[tracking.stop :]]:
                shown += [self._cut(line)] if line in ours or "hpctui-runs/" in line.plain else self._wrapped(line)
        return shown

    def _cut(self, line: Text) -> Text:
        line = line.copy()
        line.truncate(max(10, self.size.width - 1), overflow="ellipsis")
        return line

    def _wrapped(self, line: Text) -> list[Text]:
        width = max(10, self.size.width - 1)
        return [line] if line.cell_len <= width else list(line.wrap(self.app.console, width, overflow="fold"))


class Viewer(ModalScreen[None]):
    """Every file of the submission and the draft's own text, with nothing folded."""

    DEFAULT_CSS = "Viewer Sheet { border: round $accent; padding: 0 1; scrollbar-size: 1 1; background: $background; }"
    BINDINGS = [
        Binding("escape,q,v", "dismiss", "back"),
        Binding("right,l,tab", "turn(1)", "next file"),
        Binding("left,h,shift+tab", "turn(-1)", "previous file"),
        Binding("down,j", "down(1)", "down"),
        Binding("up,k", "down(-1)", "up"),
        Binding("pagedown,space", "down(20)", "page down"),
        Binding("pageup", "down(-20)", "page up"),
        Binding("end,G", f"down({MAX_LINES * 100})", "end"),
        Binding("home,g", f"down({-MAX_LINES * 100})", "start"),
    ]

    def __init__(self, files: Mapping[str, str]) -> None:
        super().__init__()
        self._files, self._at, self._sheet = list(files.items()), 0, Sheet()

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_resize(self) -> None:
        self.action_turn(0)

    def action_turn(self, by: int) -> None:
        self._at = (self._at + by) % len(self._files)
        path, text = self._files[self._at]
        width = max(10, self.size.width - 5)
        lines = [part for line in highlighted(path, text) for part in line.wrap(self.app.console, width)]
        self._sheet.border_title = Text(printable(f"{path} · {self._at + 1} of {len(self._files)}"))
        self._sheet.border_subtitle = "←→ other files · esc back"
        self._sheet.display_lines(lines, Region(0, 0, 1, 1))

    def action_down(self, by: int) -> None:
        self._sheet.scroll_relative(y=by, animate=False, immediate=True)
