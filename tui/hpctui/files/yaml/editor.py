"""Edits YAML text, and leaves its comments, its order and its style alone.

A path is a sequence of keys and list indices, and finds a key in any of its spellings. Text that comes back has line
feeds, and trailing blanks only in blocks. Text that is not YAML raises BadFile. Each edit is read back, and raises
BadInput if the result is not the intended value.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from hpctui.files.yaml.dialect import Dialect, KeyLevel
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.splice import Splice, YamlEntry, line_end, line_start, spliced
from hpctui.files.yaml.tree import YamlNode, parse, tidy
from hpctui.files.yaml.values import (
    ValuePath,
    comparable,
    entry_value,
    find_step,
    long_form,
    value_at,
    value_of,
    with_value,
)
from hpctui.files.yaml.writer import Plain, format_document, format_entry, format_inline
from hpctui.model.errors import BadInput
from hpctui.model.text import printable

_KEEP_BLOCK = re.compile(r"(&\S+\s+)?[|>][0-9]?\+")


class YamlEditor:
    """Reads, sets, removes and renames the values in YAML text, by the rules of a dialect."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._top = dialect.top

    def get_value(self, text: str, path: ValuePath) -> Plain:
        """Return the text, list or mapping at the path, or None.

        Keys come back as they are spelt. What aliases and merges bring in counts.
        """
        return _copied(self._lookup(self._whole(text), path))

    def set_value(self, text: str, path: ValuePath, new: Plain) -> str:
        """Return the text with `new` at the path, creating any parents that are missing.

        The index after a list's last item appends. None removes the key, and an optional mapping that this leaves
        empty.
        """
        text = tidy(text)
        whole = self._whole(text)
        old = self._lookup(whole, path)
        if new is None and not self._has(whole, path):
            return text
        if new is not None and comparable(old, self._level(path)) == comparable(new, self._level(path)):
            return text
        while new is None and self._is_last_of_optional_mapping(whole, path):
            path = path[:-1]
        try:
            parse(format_inline(new), "")
            wanted = with_value(whole, path, new, self._top)
        except BadFile as error:
            raise _refusal(path, error.problems[0].message) from None
        except ValueError as error:
            raise _refusal(path, str(error)) from None
        return self._apply_checked(text, path, wanted, lambda text: self._set_unchecked(text, path, new, wanted))

    def rename_key(self, text: str, path: ValuePath, new: str) -> str:
        """Return the text with the key at the path renamed.

        The key keeps its place, its value and its comments. Nothing that refers to it is changed.
        """
        text = tidy(text)
        whole, level = self._whole(text), self._level(path[:-1])
        mapping = self._lookup(whole, path[:-1])
        if not isinstance(mapping, dict) or not self._has(whole, path):
            raise _refusal(path, "there is no such key")
        if level.identity(new) != level.identity(path[-1]) and self._has(whole, [*path[:-1], new]):
            raise _refusal(path, f'there is a "{new}" already')
        renamed = {
            new if level.identity(key) == level.identity(path[-1]) else key: each for key, each in mapping.items()
        }

        def rename(text: str) -> str:
            text, entries = self._expand_path(text, path, unmerged=True)
            key = entries[-1].key or entries[-1].node
            return spliced(text, [Splice(key.start, key.end, format_inline(new, flow=bool(entries[-1].parent.style)))])

        return self._apply_checked(text, path, with_value(whole, path[:-1], renamed, self._top), rename)

    def _level(self, path: ValuePath) -> KeyLevel:
        level = self._top
        for step in path:
            level = level.below(step)
        return level

    def _has(self, whole: Plain, path: ValuePath) -> bool:
        """Whether the path exists, even if its last key has no value."""
        parent = self._lookup(whole, path[:-1])
        if path and isinstance(parent, dict):
            return find_step(parent, path[-1], self._level(path[:-1])) is not None
        return self._lookup(whole, path) is not None

    def _is_last_of_optional_mapping(self, whole: Plain, path: ValuePath) -> bool:
        """Whether the path leads to the only key of a mapping that can go with it.

        An empty mapping of options says nothing. But one that the user named, a list item or the main section counts
        even when it is empty.
        """
        if len(path) < 2 or self._level(path[:-2]).user_named:
            return False
        if self._top.is_index(path[-2]) or path[-2] == self._dialect.main_section:
            return False
        parent = self._lookup(whole, path[:-1])
        return isinstance(parent, str) or (isinstance(parent, dict) and len(parent) == 1)

    def _apply_checked(self, text: str, path: ValuePath, wanted: Plain, change: Callable[[str], str]) -> str:
        """Apply a change, and return the result if it reads back as `wanted`; otherwise raise BadInput.

        If the change would show elsewhere through an anchor, it is tried again after giving those places their own
        copy.
        """
        # A key that only holds anchors exists to be shared, so there only its own value is compared.
        within = path[:1] if path and str(path[0]).startswith(self._dialect.anchor_prefixes) else ()
        expected = comparable(self._lookup(wanted, within) or {}, self._top)
        for prepare in (
            str,
            self._rewrite_keep_blocks,
            lambda text: self._expand_aliases(self._rewrite_keep_blocks(text), path),
        ):
            with suppress(BadFile):
                result = tidy(change(prepare(text)))
                if comparable(self._lookup(self._whole(result), within) or {}, self._top) == expected:
                    return result
        raise _refusal(path, "the YAML around it is too unusual; edit the text itself")

    def _entries_along(self, text: str, path: ValuePath) -> list[YamlEntry]:
        """Return the entries along a path, as far as they are written in place and not through an alias or a merge."""
        entries, node = [], self._root(text)
        for depth, step in enumerate(path):
            at, level = None, self._level(path[:depth])
            if node.kind == "mapping":
                wanted = level.identity(step)
                at = next(
                    (2 * n + 1 for n, (key, _) in enumerate(node.pairs) if level.identity(key.text) == wanted), None
                )
            elif str(step).isdecimal() and int(step) < len(node.children):
                at = int(step)
            if at is None or node.alias:
                break
            entries.append(YamlEntry(text, node, at))
            node = node.children[at]
        return entries

    def _expand_path(self, text: str, path: ValuePath, *, unmerged: bool) -> tuple[str, list[YamlEntry]]:
        """Write out the aliases and merges along an existing path, and return the new text and the path's entries.

        With `unmerged`, a `<<` that also supplies the last key is written out too.
        """
        whole = self._whole(text)
        for depth in range(1, len(path)):
            entries = self._entries_along(text, path[:depth])
            if len(entries) < depth or entries[-1].node.alias or entries[-1].node.kind == "text":
                value = self._lookup(whole, path[:depth])
                text = self._put(
                    text, path[:depth], long_form(value, path[depth - 1], path[depth], self._level(path[:depth]))
                )
        parent = self._entries_along(text, path[:-1])[-1].node if path[:-1] else self._root(text)
        level = self._level(path[:-1])
        if unmerged and parent.kind == "mapping":
            merges = [entry for entry in _entries(text, parent) if entry.key and entry.key.merges]
            if any(
                level.identity(key.text) == level.identity(path[-1]) for s in merges for key in _merged_keys(s, level)
            ):
                text = spliced(text, (_expand_merge(entry, level) for entry in merges))
        return text, self._entries_along(text, path)

    def _set_unchecked(self, text: str, path: ValuePath, new: Plain, wanted: Plain) -> str:
        """Return the text with `new` at the path, unchecked. `wanted` is the value that the whole file should get."""
        root, whole = _read(text, self._dialect)
        if root.kind == "text" and isinstance(wanted, dict):
            return text[: root.start].rstrip(" ") + format_document(wanted) + text[root.end :].lstrip("\n")
        if not path:
            return self._set_by_entry(text, path, whole, new)
        if new is None:
            text, entries = self._expand_path(text, path, unmerged=True)
            parent = entries[-1].parent
            if len(entries) > 1 and not parent.style and len(parent.children) == (2 if entries[-1].key else 1):
                return spliced(text, [entries[-2].replace({} if entries[-1].key else [])])
            return spliced(text, [entries[-1].remove()])

        while len(path) > 1 and not (
            isinstance(parent_value := self._lookup(whole, path[:-1]), list | dict) and parent_value
        ):
            path = path[:-1]
        text, entries = self._expand_path(text, path, unmerged=False)
        old, new = self._lookup(whole, path), self._lookup(wanted, path)
        node = entries[-1].node if len(entries) == len(path) else None
        if node and node.children and type(old) is type(new) and "#" in text[node.start : line_end(text, node.end)]:
            return self._set_by_entry(text, path, old, new)
        return self._put(text, path, new)

    def _set_by_entry(self, text: str, path: ValuePath, old: Plain, new: Plain) -> str:
        """Change a collection entry by entry, so that the entries which stay keep their comments."""
        if isinstance(old, list) and isinstance(new, list) and new:
            old = list(old)
            while len(old) > len(new):
                at = next((at for at, item in enumerate(new) if item != old[at]), len(new))
                text = self.set_value(text, [*path, at], None)
                del old[at]
            for at, item in enumerate(new):
                text = self.set_value(text, [*path, at], item)
        elif isinstance(old, dict) and isinstance(new, dict) and new and None not in new.values():
            for key, each in new.items():
                text = self.set_value(text, [*path, key], each)
            for key in old:
                text = (
                    text
                    if find_step(new, key, self._level(path)) is not None
                    else self.set_value(text, [*path, key], None)
                )
        elif path:
            text = self._put(text, path, new)
        return text

    def _put(self, text: str, path: ValuePath, value: Plain) -> str:
        """Replace or add an entry of a collection that is written in place."""
        entries, key = self._entries_along(text, path), str(path[-1])
        if len(entries) == len(path):
            return spliced(text, [entries[-1].replace(value)])
        parent = entries[-1].node if entries else self._root(text)
        if not parent.children:
            return spliced(text, [Splice(parent.start, parent.end, format_inline({key: value}))])
        last = YamlEntry.last(text, parent)
        if not entries and not parent.style and last.key and last.key.text == self._dialect.main_section:
            if last.at == 1:  # the main section is the only key, and stays last
                at = line_start(text, last.start)
                return spliced(text, [Splice(at, at, f"{' ' * last.indent}{format_entry(key, value, last.indent)}\n")])
            last = last._replace(at=last.at - 2)
        return spliced(text, [last.add(key, value)])

    def _expand_aliases(self, text: str, path: ValuePath) -> str:
        """Put a copy in the place of each alias whose anchor is on the path, or inside the path's value."""
        entries = self._entries_along(text, path)
        anchors = {entry.node.anchor for entry in entries}
        if entries and len(entries) == len(path):
            anchors |= {entry.node.anchor for entry, _ in _walk(text, entries[-1].node, self._top)}
        anchors.discard("")
        splices = []
        for entry, level in _walk(text, self._root(text), self._top):
            if entry.key and entry.key.merges:
                if any(source.alias in anchors for source in entry.node.sources):
                    splices.append(_expand_merge(entry, level))
            elif entry.node.alias in anchors:
                copy = entry_value(entry.key, entry.node, level) if entry.key else value_of(entry.node, self._top)
                splices.append(entry.replace(copy))
        return spliced(text, splices)

    def _rewrite_keep_blocks(self, text: str) -> str:
        """Rewrite each `|+` or `>+` block in another style.

        Such a block takes in the blank lines below it, so an edit there would change its value.
        """
        entries = (entry for entry, _ in _walk(text, self._root(text), self._top) if entry.node.style in ("|", ">"))
        return spliced(
            text, (entry.replace(entry.node.text) for entry in entries if _KEEP_BLOCK.match(text, entry.node.start))
        )

    def _root(self, text: str) -> YamlNode:
        return _read(text, self._dialect)[0]

    def _whole(self, text: str) -> Plain:
        return _read(text, self._dialect)[1]

    def _lookup(self, value: Plain, path: ValuePath) -> Plain:
        return value_at(value, path, self._top)


@lru_cache(maxsize=4)
def _read(text: str, dialect: Dialect) -> tuple[YamlNode, Plain]:
    """Return the text's tree and its value. They are cached, as a form asks for many values of the same text."""
    root = parse(text, "draft")
    return root, value_of(root, dialect.top)


def _copied(value: Plain) -> Plain:
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return [_copied(each) for each in value] if isinstance(value, list) else value


def _refusal(path: ValuePath, why: str) -> BadInput:
    return BadInput(printable(f"can't change {'.'.join(map(str, path))}: {why}"))


def _entries(text: str, parent: YamlNode) -> Iterator[YamlEntry]:
    step = 2 if parent.kind == "mapping" else 1
    return (YamlEntry(text, parent, at) for at in range(step - 1, len(parent.children), step))


def _merged_keys(merge: YamlEntry, level: KeyLevel) -> list[YamlNode]:
    """Return the keys of the mappings that a `<<` names, including those that are overridden."""
    return [key for source in merge.node.sources for key, _ in source.entries(level.identity)]


def _expand_merge(merge: YamlEntry, level: KeyLevel) -> Splice:
    """Return the splice that replaces a `<<` with the entries that it brings in."""
    offered = {id(key) for key in _merged_keys(merge, level)}
    entries = merge.parent.entries(level.identity)
    return merge.replace_with_entries(
        {key.text: entry_value(key, value, level) for key, value in entries if id(key) in offered}
    )


def _walk(text: str, node: YamlNode, level: KeyLevel) -> Iterator[tuple[YamlEntry, KeyLevel]]:
    """Yield every entry below a node with its level, without following aliases or merges."""
    for entry in () if node.alias else _entries(text, node):
        yield entry, level
        if not (entry.key and entry.key.merges):
            yield from _walk(text, entry.node, level.below(entry.key.text) if entry.key else level.dialect.top)
