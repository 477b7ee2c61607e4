"""Values as tidy YAML text, which the reader reads back the same."""

import re
from typing import TypeAlias

Plain: TypeAlias = "str | list[Plain] | dict[str, Plain] | None"

_WIDTH = 80
_NEEDS_QUOTES = re.compile(r"""^(?:[ ,\[\]{}#&*!|>'"%@`?:]|-$|- |---|\.\.\.)|: | #|[ :]$|^(?:null|Null|NULL|~|<<|)$""")
_NEEDS_QUOTES_IN_FLOW = re.compile(r"[,\[\]{}?]")
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", '"': r"\"", "\\": r"\\"}


class Quoted(str):
    """The text `true` or `false`. Without its quotes, it would switch a flag in `args`."""


def as_text(text: str) -> str:
    return Quoted(text) if text.lower() in ("true", "false") else text


def inline(value: Plain, *, flow: bool = True) -> str:
    """On one line. `flow` says that it will stand between brackets."""
    if value is None:
        return ""
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{inline(key)}: {inline(each)}' for key, each in value.items())}}}"
    if not value.isprintable():
        return f'"{"".join(map(_escaped, value))}"'
    if isinstance(value, Quoted) or _NEEDS_QUOTES.search(value) or (flow and _NEEDS_QUOTES_IN_FLOW.search(value)):
        return "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'
    return value


def _escaped(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return f"\\u{ord(character):04X}" if ord(character) < 0x10000 else f"\\U{ord(character):08X}"


def after_key(value: Plain, indent: int, *, unfold: bool = False) -> str:
    """What follows the colon of a key in column `indent`. A short list of words stays on its line, unless unfolded."""
    if value and isinstance(value, dict):
        return "".join(f"\n{' ' * (indent + 2)}{entry(key, each, indent + 2)}" for key, each in value.items())
    if value and isinstance(value, list) and (unfold or not _is_short(value, indent)):
        return "".join(f"\n{' ' * (indent + 2)}-{after_dash(each, indent + 2)}" for each in value)
    if isinstance(value, str) and _fits_a_block(value):
        lines = value.removesuffix("\n").split("\n")
        header = " |" if value.endswith("\n") else " |-"
        return header + "".join(f"\n{' ' * (indent + 2)}{line}" if line else "\n" for line in lines)
    return f" {inline(value, flow=False)}".rstrip(" ")


def after_dash(value: Plain, indent: int) -> str:
    if value and isinstance(value, dict):
        return " " + after_key(value, indent).lstrip()
    return f" {inline(value)}" if isinstance(value, list) else after_key(value, indent)


def entry(key: str, value: Plain, indent: int) -> str:
    return f"{inline(key, flow=False)}:{after_key(value, indent)}"


def document(mapping: Plain) -> str:
    assert isinstance(mapping, dict)
    return "".join(f"{entry(key, value, 0)}\n" for key, value in mapping.items())


def _is_short(items: list[Plain], indent: int) -> bool:
    return all(isinstance(item, str) and " " not in item and "\n" not in item for item in items) and (
        indent + len(inline(items)) <= _WIDTH
    )


def _fits_a_block(text: str) -> bool:
    """Trailing blanks would be lost there, and leading ones or a blank last line need a header that few can read."""
    lines = text.replace("\t", " ").removesuffix("\n").split("\n")
    return (
        "\n" in text
        and all(line.isprintable() and not line.endswith(" ") for line in lines)
        and bool(lines[0][:1].strip() and lines[-1])
    )
