"""Syntax colours for scripts and workflow files."""

from functools import lru_cache

from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from hpctui.drawing.spans import ACCENT, FAINT, PLAIN
from hpctui.model.text import printable_lines
from hpctui.schedulers.registry import working_adapters

MAX_PREVIEW_LINES = 1000
MAX_COLUMNS = 2000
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
    """Return a file's lines with syntax colours. A very long file or line is cut."""
    whole = text.rstrip("\n").split("\n")
    code = printable_lines(
        "\n".join(line[:MAX_COLUMNS] + "…" * (len(line) > MAX_COLUMNS) for line in whole[:MAX_PREVIEW_LINES])
    )
    lexer = _LEXERS.get(path.rpartition(".")[2], "bash")
    lines = list(Syntax(code, lexer, theme=_THEME).highlight(code).split("\n"))
    prefixes = tuple(f"{adapter.dialect.prefix} " for adapter in working_adapters() if adapter.dialect.prefix)
    for at, line in enumerate(lines):
        if line.plain.startswith(prefixes):
            prefix, _, request = line.plain.partition(" ")
            lines[at] = Text.assemble((prefix, ACCENT), " ", request)
    if len(whole) > MAX_PREVIEW_LINES:
        lines.append(Text(f"… {len(whole) - MAX_PREVIEW_LINES:,} more lines; `hpctui render` prints them all", FAINT))
    return lines
