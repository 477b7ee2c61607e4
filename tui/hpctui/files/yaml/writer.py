"""Writes values as tidy YAML text that reads back the same."""

import re
from typing import TypeAlias

Plain: TypeAlias = "str | list[Plain] | dict[str, Plain] | None"
"""A value as a file holds it: every scalar is text, and None is no value."""

_WIDTH = 80
_NEEDS_QUOTES = re.compile(r"""^(?:[ ,\[\]{}#&*!|>'"%@`?:]|-$|- |---|\.\.\.)|: | #|[ :]$|^(?:null|Null|NULL|~|<<|)$""")
_NEEDS_QUOTES_IN_FLOW = re.compile(r"[,\[\]{}?]")
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", '"': r"\"", "\\": r"\\"}


class Quoted(str):
    """The word `true` or `false` as text. It is written in quotes, as it would otherwise be read as a boolean."""


def as_text(text: str) -> str:
    """Return the text, marked as `Quoted` if it could be taken for a boolean."""
    return Quoted(text) if text.lower() in ("true", "false") else text


def format_inline(value: Plain, *, flow: bool = True) -> str:
    """Return a value as YAML on one line. `flow` says that it will stand between brackets."""
    if value is None:
        return ""
    if isinstance(value, list):
        return f"[{', '.join(map(format_inline, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{format_inline(key)}: {format_inline(each)}' for key, each in value.items())}}}"
    if not value.isprintable():
        return f'"{"".join(map(_escaped, value))}"'
    if isinstance(value, Quoted) or _NEEDS_QUOTES.search(value) or (flow and _NEEDS_QUOTES_IN_FLOW.search(value)):
        return "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'
    return value


def _escaped(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return f"\\u{ord(character):04X}" if ord(character) < 0x10000 else f"\\U{ord(character):08X}"


def format_after_key(value: Plain, indent: int, *, unfold: bool = False) -> str:
    """Return the YAML that follows the colon of a key in column `indent`.

    A short list of words stays on the key's line, unless `unfold` is set.
    """
    if value and isinstance(value, dict):
        return "".join(f"\n{' ' * (indent + 2)}{format_entry(key, each, indent + 2)}" for key, each in value.items())
    if value and isinstance(value, list) and (unfold or not _is_short(value, indent)):
        return "".join(f"\n{' ' * (indent + 2)}-{format_after_dash(each, indent + 2)}" for each in value)
    if isinstance(value, str) and _fits_a_block(value):
        lines = value.removesuffix("\n").split("\n")
        header = " |" if value.endswith("\n") else " |-"
        return header + "".join(f"\n{' ' * (indent + 2)}{line}" if line else "\n" for line in lines)
    return f" {format_inline(value, flow=False)}".rstrip(" ")


def format_after_dash(value: Plain, indent: int) -> str:
    """Return the YAML that follows the dash of a list item in column `indent`."""
    if value and isinstance(value, dict):
        return " " + format_after_key(value, indent).lstrip()
    return f" {format_inline(value)}" if isinstance(value, list) else format_after_key(value, indent)


def format_entry(key: str, value: Plain, indent: int) -> str:
    """Return a key and its value as YAML, for a key in column `indent`."""
    return f"{format_inline(key, flow=False)}:{format_after_key(value, indent)}"


def format_document(mapping: Plain) -> str:
    """Return a mapping as the text of a whole file."""
    assert isinstance(mapping, dict)
    return "".join(f"{format_entry(key, value, 0)}\n" for key, value in mapping.items())


def _is_short(items: list[Plain], indent: int) -> bool:
    return all(isinstance(item, str) and " " not in item and "\n" not in item for item in items) and (
        indent + len(format_inline(items)) <= _WIDTH
    )


def _fits_a_block(text: str) -> bool:
    """Whether the text has several lines and can be written as a `|` block.

    Leading blanks or a blank last line would need a header that few people can read.
    """
    lines = text.replace("\t", " ").removesuffix("\n").split("\n")
    return "\n" in text and all(map(str.isprintable, lines)) and bool(lines[0][:1].strip() and lines[-1].strip())
