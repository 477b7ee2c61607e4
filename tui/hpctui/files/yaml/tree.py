"""Parses YAML into a tree in which scalars are still text, and each node knows its place in the file.

The tree is built from the parser's events, because PyYAML's own composer forgets where an alias stands, and recurses
without limit.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, structs

from hpctui.files.yaml.problems import BadFile

MAX_CHARACTERS = 10_000_000
TOO_LARGE = f"a file can be at most {MAX_CHARACTERS // 1_000_000} MB"
MAX_DEPTH = 50
MAX_VALUES = 500_000
MAX_EXPANDED = 5 * MAX_CHARACTERS

_FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]{0,2}(?:\n|[ \t]+#)")
_TAKEN_FOR_COMMENT = re.compile(r"(?<=-) +#[A-Z]|(?<=:) +#!")
_NO_BREAK = re.compile(r"[ -]*+(?:[\w-]+: ?)?\xa0")
_NO_BREAK_REMEDY = "this line has a no-break space, as text from a web page may; type a plain space in its place"
_QUOTE_IT = "if this is text, put it in quotes"
_TOO_DEEP = f"values can be nested at most {MAX_DEPTH} deep"
_REMEDIES = {
    "mapping values are not allowed": 'check the indentation, and put text that holds ": " in quotes',
    "expected ':'": 'write "key: value", with a blank after the colon',
    "expected ','": "close the bracket, and put text that holds any of [ ] { } , in quotes",
    "nesting depth": _TOO_DEEP,
    "escape": "in double quotes, write a backslash as \\\\; or use single quotes",
    "quoted scalar": "close the quote",
    "while parsing a block": "check the indentation; text that starts with a quote or a bracket must be quoted whole",
}


class YamlNode(Struct, gc=False):
    """A scalar, list or mapping, with its place in the text."""

    kind: Literal["text", "list", "mapping"]
    line: int
    start: int
    end: int
    """Offsets in the text. `start` is that of the anchor, if there is one."""
    text: str = ""
    children: list["YamlNode"] = []
    """A list's items, or a mapping's keys and values in turn."""
    style: str = ""
    """A scalar's quote, `|` or `>`; or a flow collection's opening bracket."""
    anchor: str = ""
    alias: str = ""
    """An alias is a copy of its anchor's node at another place, with the same children."""
    values: int = 1
    characters: int = 0
    depth: int = 0
    """`values`, `characters` and `depth` measure the node with its aliases expanded."""

    @property
    def empty(self) -> bool:
        """Whether no value is written here at all, not even a pair of quotes."""
        return self.kind == "text" and not self.text and not self.style

    @property
    def pairs(self) -> list[tuple["YamlNode", "YamlNode"]]:
        """A mapping's keys with their values, as they are written."""
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    @property
    def merges(self) -> bool:
        """Whether this is the merge key, `<<`."""
        return self.text == "<<" and not self.style

    @property
    def sources(self) -> list["YamlNode"]:
        """The mappings that this node brings in when it is the value of `<<`."""
        return self.children if self.kind == "list" else [self]

    def entries(self, identity: Callable[[str], str] = str) -> list[tuple["YamlNode", "YamlNode"]]:
        """Return a mapping's pairs, with those that `<<` brings in and nothing overrides. Duplicates are kept."""
        own = [(key, value) for key, value in self.pairs if not key.merges]
        if 2 * len(own) == len(self.children):
            return own
        taken = {identity(key.text) for key, _ in own}
        merged: list[tuple[YamlNode, YamlNode]] = []
        for source in (source for key, value in self.pairs if key.merges for source in value.sources):
            fresh = [pair for pair in source.entries(identity) if identity(pair[0].text) not in taken]
            taken.update(identity(key.text) for key, _ in fresh)
            merged += fresh
        return merged + own


def tidy(text: str) -> str:
    """Return the text with no byte-order mark, carriage returns or trailing blanks, and with a final line feed.

    Editors add or leave out these without showing it. But in a `|` or `>` block, trailing blanks are data and stay.
    """
    written = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [line.rstrip(" \t") for line in written]
    if lines != written and _BLOCK_HEADER.search(bare := _joined(lines)):
        with suppress(BadFile):
            for at, indent in _block_lines(_tree(bare, ""), bare):
                lines[at] = written[at] if written[at].startswith(indent) and written[at] != indent else lines[at]
    return _joined(lines)


def _joined(lines: list[str]) -> str:
    return "\n".join([*lines, ""] if lines[-1] else lines)


def _block_lines(node: YamlNode, text: str) -> Iterator[tuple[int, str]]:
    """Yield the index and the indentation of each line of a block, from its first line with text to its last."""
    if node.alias:
        return
    for child in node.children:
        yield from _block_lines(child, text)
    if node.style in ("|", ">") and (value := node.text.lstrip("\n")):
        header = _BLOCK_HEADER.search(text, node.start)
        body = text[text.index("\n", header.start() if header else node.start) : node.end].lstrip("\n")
        indent = " " * (_leading_spaces(body) - _leading_spaces(value))
        last = node.line - 1 + text.count("\n", node.start, node.end)
        yield from ((at, indent) for at in range(last - body.count("\n"), last + 1))


def _leading_spaces(text: str) -> int:
    return len(text) - len(text.lstrip(" "))


def parse(text: str, name: str) -> YamlNode:
    """Return the tree of `tidy(text)`, or raise BadFile for the file `name`. An empty file gives an empty node."""
    if len(text) > MAX_CHARACTERS:
        raise BadFile.at(name, 1, TOO_LARGE)
    return _tree(tidy(text), name)


def _tree(text: str, name: str) -> YamlNode:
    import yaml  # takes a while, and many commands read no file

    if odd := _FORBIDDEN.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise BadFile.at(name, line, f"the control character U+{ord(odd[0]):04X} can't be in a file; remove it")
    try:
        return _TreeBuilder(text, name).build(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None


def _syntax_error(error: Any, text: str, name: str) -> BadFile:
    """Turn PyYAML's error into one that names the likely line and a remedy."""
    said = f"{error.problem} {error.context or ''}".strip()
    left_open = re.search("expected ':'|expected ','|quoted scalar", said)
    lines = text.rstrip("\n").split("\n")
    found = min(error.problem_mark.line, len(lines) - 1)
    if re.match(r"[ -]*\t", lines[found]):
        return BadFile.at(name, found + 1, "this line is indented with a tab, which YAML forbids; use spaces")
    for at in (found - 1, found, error.context_mark.line if left_open else found):
        if at >= 0 and _NO_BREAK.match(lines[at]):
            return BadFile.at(name, at + 1, _NO_BREAK_REMEDY)
    if lines[found].startswith("```"):
        return BadFile.at(name, found + 1, "this is a Markdown fence, not YAML; remove the lines with ```")
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in said), _QUOTE_IT)
    return BadFile.at(name, (error.context_mark.line if left_open else found) + 1, f"not YAML: {said}; {remedy}")


class _TreeBuilder:
    """Builds the tree from the parser's events, and enforces the limits on its size and depth."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.anchors: dict[str, YamlNode | None] = {}
        """The node of each anchor, which is None until that node is complete."""
        self.open = [YamlNode("list", 1, 0, 0)]
        self.values = self.characters = 0

    def build(self, events: Iterable[Any]) -> YamlNode:
        """Return the root node of the only document."""
        for event in events:
            match type(event).__name__:
                case "ScalarEvent":
                    self.add(self.scalar(event))
                case "AliasEvent":
                    self.add(self.alias(event))
                case "SequenceStartEvent":
                    self.open.append(self.begin(event, "list", "[" if event.flow_style else ""))
                case "MappingStartEvent":
                    self.open.append(self.begin(event, "mapping", "{" if event.flow_style else ""))
                case "SequenceEndEvent" | "MappingEndEvent":
                    node = self.open.pop()
                    node.end = event.end_mark.index if node.style else node.children[-1].end
                    self.add(node)
        documents = [node for node in self.open[0].children if not node.empty]
        if len(documents) > 1:
            raise self.fault(documents[1], "a second document starts here; remove the --- above, or split the file")
        return documents[0] if documents else YamlNode("text", 1, len(self.text), len(self.text))

    def begin(self, event: Any, kind: Literal["text", "list", "mapping"], style: str, text: str = "") -> YamlNode:
        """Return the node that an event starts."""
        start = event.start_mark
        node = YamlNode(kind, start.line + 1, start.index, event.end_mark.index, text, [], style, event.anchor or "")
        node.characters = len(text)
        if event.tag == "tag:yaml.org,2002:str":
            node.style = style or "'"
        elif event.tag:
            raise self.fault(node, f"YAML takes a leading ! for a tag; {_QUOTE_IT}")
        if node.anchor:
            self.anchors[node.anchor] = None
        return self.counted(node)

    def scalar(self, event: Any) -> YamlNode:
        """Return a scalar's node, and refuse text that is likely to be a slip."""
        node = self.begin(event, "text", event.style or "", event.value)
        if "\0" in node.text:
            raise self.fault(node, "no command or path can hold a NUL character; remove it")
        if not node.style and "\xa0" in node.text and _NO_BREAK.match(node.text):
            raise self.fault(node, _NO_BREAK_REMEDY)
        if node.empty and _TAKEN_FOR_COMMENT.match(self.text, node.end):
            raise self.fault(node, f"YAML takes a leading # for a comment; {_QUOTE_IT}, or else remove the line")
        if node.style in ("|", ">"):  # the parser's end is past the blank lines below
            node.end = node.start + len(self.text[node.start : node.end].rstrip(" \n"))
        return node

    def alias(self, event: Any) -> YamlNode:
        """Return a copy of the anchor's node, placed where the alias is."""
        name, start = event.anchor, event.start_mark
        place = YamlNode("text", start.line + 1, start.index, event.end_mark.index)
        if name not in self.anchors:
            raise self.fault(place, f"*{name} has no anchor &{name} above it; {_QUOTE_IT}")
        if (target := self.anchors[name]) is None:
            raise self.fault(place, f"*{name} is inside its own anchor, so it would never end; move it out")
        copy = structs.replace(target, line=place.line, start=place.start, end=place.end, anchor="", alias=name)
        return self.counted(copy)

    def counted(self, node: YamlNode) -> YamlNode:
        """Add the node to the file's totals and return it, or raise BadFile if it passes a limit."""
        self.values += node.values
        self.characters += node.characters
        if len(self.open) + node.depth > MAX_DEPTH:
            raise self.fault(node, _TOO_DEEP)
        if self.values > MAX_VALUES or self.characters > MAX_EXPANDED:
            limit = f"{MAX_VALUES:,} values and {MAX_EXPANDED // 1_000_000} MB"
            raise self.fault(node, f"a file can hold at most {limit}, counting all that its aliases stand for")
        return node

    def add(self, node: YamlNode) -> None:
        """Add a complete node to the innermost open collection."""
        parent = self.open[-1]
        if parent.kind == "mapping":
            key = parent.children[-1] if len(parent.children) % 2 else None
            if not key and node.kind != "text":
                raise self.fault(node, f"a key can't be a list or a mapping; {_QUOTE_IT}")
            if key and key.merges and any(source.kind != "mapping" for source in node.sources):
                raise self.fault(node, "<< takes a mapping or a list of them, like <<: *common")
        if node.anchor:
            self.anchors[node.anchor] = node
        parent.children.append(node)
        parent.values += node.values
        parent.characters += node.characters
        parent.depth = max(parent.depth, node.depth + 1)

    def fault(self, node: YamlNode, message: str) -> BadFile:
        """Return the error for a fault on the node's line."""
        return BadFile.at(self.name, node.line, message)
