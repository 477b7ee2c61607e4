"""The smallest changes to YAML text that replace, add or remove one entry of a collection."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hpctui.files.yaml.tree import YamlNode
from hpctui.files.yaml.writer import Plain, format_after_dash, format_after_key, format_entry, format_inline

_DASH = re.compile(r"^ *-", re.MULTILINE)
_COMMENT = re.compile(r"[ \t]*#.*")
_COMMENT_LINES = re.compile(r"(?:\n *(?:#.*)?$)*", re.MULTILINE)
_UP_TO_COMMA = re.compile(r"(?:\s|#.*+)*+(?=,)")


class Splice(NamedTuple):
    """A replacement of `text[start:end]` with `new`."""

    start: int
    end: int
    new: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Return the text with the splices applied. All their offsets refer to the original text."""
    pieces: list[str] = []
    at = 0
    for start, end, new in sorted(splices):
        pieces += text[at:start], new
        at = max(at, end)
    return "".join(pieces) + text[at:]


def line_start(text: str, at: int) -> int:
    """Return the offset at which the line that holds offset `at` starts."""
    return text.rfind("\n", 0, at) + 1


def line_end(text: str, at: int) -> int:
    """Return the offset of the line feed that ends the line that holds offset `at`."""
    return text.index("\n", at)


class YamlEntry(NamedTuple):
    """One entry of a list or mapping in the text. Its value is `parent.children[at]`."""

    text: str
    parent: YamlNode
    at: int

    @classmethod
    def last(cls, text: str, parent: YamlNode) -> "YamlEntry":
        """Return the last entry of a collection."""
        return cls(text, parent, len(parent.children) - 1)

    @property
    def node(self) -> YamlNode:
        """The node of the entry's value."""
        return self.parent.children[self.at]

    @property
    def key(self) -> YamlNode | None:
        """The node of the entry's key, or None in a list."""
        return self.parent.children[self.at - 1] if self.parent.kind == "mapping" else None

    @property
    def start(self) -> int:
        """The offset of the entry's key or dash."""
        if self.key or self.parent.style:
            return (self.key or self.node).start
        if self.at == 0 and self.text[self.parent.start] == "-":
            return self.parent.start
        dash = _DASH.search(self.text, self.parent.children[self.at - 1].end if self.at else self.parent.start)
        return dash.end() - 1 if dash else self.node.start

    @property
    def indent(self) -> int:
        """The column in which the entry starts."""
        return self.start - line_start(self.text, self.start)

    def replace(self, value: Plain) -> Splice:
        """Return the splice that gives this entry another value, and keeps its anchor and the comment on its line."""
        text, node = self.text, self.node
        anchor = f"&{node.anchor} " if node.anchor else ""
        if self.parent.style:
            if self.key and node.empty:
                return Splice(self.key.end, max(node.end, self.key.end), f": {anchor}{format_inline(value)}")
            return Splice(node.start, node.end, anchor + format_inline(value))
        new = self._rendered(value)
        empty_brackets = node.kind != "text" and not node.children  # brackets, with at most comments between them
        in_line = node.alias or (node.style not in ("|", ">") and not node.empty if node.kind == "text" else node.style)
        in_line = in_line and not (empty_brackets and "#" in text[node.start : node.end])
        if in_line and "\n" not in new and not (isinstance(value, dict) and value and not new.startswith(" {")):
            return Splice(node.start, node.end, anchor + new.lstrip())

        start = text.index(":", self.key.end) + 1 if self.key else self.start + 1
        end = line_end(text, node.end)
        header = text[start : line_end(text, node.start) if node.style in ("|", ">") else node.start]
        comment = "".join(
            _COMMENT.findall(header) + _COMMENT.findall(text, node.start if empty_brackets else node.end, end)
        )
        if isinstance(value, dict) and value and (anchor or comment):
            new = format_after_key(value, self.indent)
        first, newline, rest = new.partition("\n")
        return self._splice_to_line_end(
            start, end, f" {anchor}".rstrip() + first + re.sub("^#", " #", comment) + newline + rest
        )

    def _rendered(self, value: Plain) -> str:
        """Return the value as YAML text, in the style of the value that it replaces."""
        node = self.node
        if not node.alias and node.children and node.style and isinstance(value, list | dict):
            return f" {format_inline(value)}"
        if (
            node.style == "'"
            and isinstance(value, str)
            and value.isprintable()
            and format_inline(value, flow=False) != value
        ):
            return " '" + value.replace("'", "''") + "'"
        if not self.key:
            return format_after_dash(value, self.indent)
        return format_after_key(value, self.indent, unfold=node.kind == "list" and not node.style)

    def remove(self) -> Splice:
        """Return the splice that removes this entry, with its comma or its lines."""
        text, start, end = self.text, self.start, self.node.end
        width = 2 if self.key else 1
        if self.parent.style:
            if gap := _UP_TO_COMMA.match(text, end):
                return Splice(start, gap.end() + 1 + text.startswith(", ", gap.end()), gap[0].lstrip(" ") and gap[0])
            if self.at >= width and (gap := _UP_TO_COMMA.match(text, self.parent.children[self.at - width].end)):
                return Splice(gap.end(), end, text[gap.end() + 1 : start].rstrip(" ") + " " * self._leading_indent())
            return Splice(start, end, "")
        end = line_end(text, end)
        if not text[line_start(text, start) : start].strip():
            splice = self._splice_to_line_end(line_start(text, start), end, "", move_comments=True)
            return splice._replace(end=splice.end + (not splice.new), new=splice.new[1:])
        following = self.parent.children[self.at + 1].start
        return Splice(start, end if text[end:following].strip() else following, "")

    def _leading_indent(self) -> int:
        """Return the entry's indentation if it starts its line, and otherwise 0."""
        return 0 if self.text[self.start - self.indent : self.start].strip() else self.indent

    def add(self, key: str, value: Plain) -> Splice:
        """Return the splice that adds an entry after this one. A list ignores the key."""
        if self.parent.style:
            new = f"{format_inline(key)}: {format_inline(value)}" if self.key else format_inline(value)
            return Splice(self.node.end, self.node.end, f", {new}")
        new = format_entry(key, value, self.indent) if self.key else f"-{format_after_dash(value, self.indent)}"
        end = line_end(self.text, self.node.end)
        return self._splice_to_line_end(end, end, f"\n{' ' * self.indent}{new}")

    def replace_with_entries(self, entries: dict[str, Plain]) -> Splice:
        """Return the splice that replaces this entry of a mapping with any number of others."""
        if not entries:
            return self.remove()
        if self.parent.style:
            return Splice(self.start, self.node.end, format_inline(entries)[1:-1])
        end = line_end(self.text, self.node.end)
        lines = f"\n{' ' * self.indent}".join(format_entry(key, value, self.indent) for key, value in entries.items())
        first, newline, rest = lines.partition("\n")
        return self._splice_to_line_end(self.start, end, first + self.text[self.node.end : end] + newline + rest)

    def _splice_to_line_end(self, start: int, end: int, new: str, *, move_comments: bool = False) -> Splice:
        """Return a splice that ends at the end of a line.

        Indented comments below it move left, as a block of text would otherwise swallow them. `move_comments` moves
        them even if `new` is one line.
        """
        below = _COMMENT_LINES.match(self.text, end)
        if below and (move_comments or "\n" in new.lstrip("\n")):
            moved, count = re.subn(rf"\n {{{self.indent + 1},}}#", f"\n{' ' * self.indent}#", below[0])
            if count:
                return Splice(start, below.end(), new + moved)
        return Splice(start, end, new)
