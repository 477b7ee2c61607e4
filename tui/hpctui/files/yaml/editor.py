"""Changes to a file's text that leave its comments, its order and its style alone.

A path is a sequence of keys and list indices, and finds a key in any of its spellings. Text that comes back has
line feeds and no trailing blanks. Text that is not YAML raises BadFile. Each change is read back, and one that would
come out as anything else raises BadInput.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from hpctui.files.yaml.dialect import Dialect, KeyLevel
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.splice import Splice, YamlEntry, line_end, line_start, spliced
from hpctui.files.yaml.tree import YamlNode, parse, tidy
from hpctui.files.yaml.values import ValuePath, changed, entry_value, meaning, place, value_at, value_of, widened
from hpctui.files.yaml.writer import Plain, document, entry, inline
from hpctui.model.errors import BadInput
from hpctui.model.text import printable

_KEEPS = re.compile(r"(&\S+\s+)?[|>][0-9]?\+")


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
        if new is not None and meaning(old, self._level(path)) == meaning(new, self._level(path)):
            return text
        while new is None and self._is_last_of_optional_mapping(whole, path):
            path = path[:-1]
        try:
            parse(inline(new), "")
            wanted = changed(whole, path, new, self._top)
        except BadFile as error:
            raise _refusal(path, error.problems[0].message) from None
        except ValueError as error:
            raise _refusal(path, str(error)) from None
        return self._checked(text, path, wanted, lambda text: self._set(text, path, new, wanted))

    def rename_key(self, text: str, path: ValuePath, new: str) -> str:
        """The key keeps its place, its value and its comments. Nothing that refers to it is changed."""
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
            text, slots = self._owned(text, path, unmerged=True)
            key = slots[-1].key or slots[-1].node
            return spliced(text, [Splice(key.start, key.end, inline(new, flow=bool(slots[-1].parent.style)))])

        return self._checked(text, path, changed(whole, path[:-1], renamed, self._top), rename)

    def _level(self, path: ValuePath) -> KeyLevel:
        level = self._top
        for step in path:
            level = level.below(step)
        return level

    def _has(self, whole: Plain, path: ValuePath) -> bool:
        """Also where the key has no value."""
        parent = self._lookup(whole, path[:-1])
        if path and isinstance(parent, dict):
            return place(parent, path[-1], self._level(path[:-1])) is not None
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

    def _checked(self, text: str, path: ValuePath, wanted: Plain, change: Callable[[str], str]) -> str:
        """Where the change would show through an anchor elsewhere, those places first get a copy of their own."""
        # A key that only holds anchors exists to be shared, so there only its own value is compared.
        within = path[:1] if path and str(path[0]).startswith(self._dialect.anchor_prefixes) else ()
        expected = meaning(self._lookup(wanted, within) or {}, self._top)
        for prepare in (
            str,
            self._without_kept_lines,
            lambda text: self._unshared(self._without_kept_lines(text), path),
        ):
            with suppress(BadFile):
                result = tidy(change(prepare(text)))
                if meaning(self._lookup(self._whole(result), within) or {}, self._top) == expected:
                    return result
        raise _refusal(path, "the YAML around it is too unusual; edit the text itself")

    def _slots(self, text: str, path: ValuePath) -> list[YamlEntry]:
        """The entries along a path, as far as they are written out in place."""
        slots, node = [], self._root(text)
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
            slots.append(YamlEntry(text, node, at))
            node = node.children[at]
        return slots

    def _owned(self, text: str, path: ValuePath, *, unmerged: bool) -> tuple[str, list[YamlEntry]]:
        """The text with an existing path written out in place, so that no alias or merge leads to its last key."""
        whole = self._whole(text)
        for depth in range(1, len(path)):
            slots = self._slots(text, path[:depth])
            if len(slots) < depth or slots[-1].node.alias or slots[-1].node.kind == "text":
                value = self._lookup(whole, path[:depth])
                text = self._put(
                    text, path[:depth], widened(value, path[depth - 1], path[depth], self._level(path[:depth]))
                )
        parent = self._slots(text, path[:-1])[-1].node if path[:-1] else self._root(text)
        level = self._level(path[:-1])
        if unmerged and parent.kind == "mapping":
            merges = [slot for slot in _entries(text, parent) if slot.key and slot.key.merges]
            if any(level.identity(key.text) == level.identity(path[-1]) for s in merges for key in _offered(s, level)):
                text = spliced(text, (_written_out(slot, level) for slot in merges))
        return text, self._slots(text, path)

    def _set(self, text: str, path: ValuePath, new: Plain, wanted: Plain) -> str:
        root, whole = _read(text, self._dialect)
        if root.kind == "text" and isinstance(wanted, dict):
            return text[: root.start].rstrip(" ") + document(wanted) + text[root.end :].lstrip("\n")
        if not path:
            return self._merged_in(text, path, whole, new)
        if new is None:
            text, slots = self._owned(text, path, unmerged=True)
            parent = slots[-1].parent
            if len(slots) > 1 and not parent.style and len(parent.children) == (2 if slots[-1].key else 1):
                return spliced(text, [slots[-2].replace({} if slots[-1].key else [])])
            return spliced(text, [slots[-1].remove()])

        while len(path) > 1 and not (
            isinstance(parent_value := self._lookup(whole, path[:-1]), list | dict) and parent_value
        ):
            path = path[:-1]
        text, slots = self._owned(text, path, unmerged=False)
        old, new = self._lookup(whole, path), self._lookup(wanted, path)
        node = slots[-1].node if len(slots) == len(path) else None
        if node and node.children and type(old) is type(new) and "#" in text[node.start : line_end(text, node.end)]:
            return self._merged_in(text, path, old, new)
        return self._put(text, path, new)

    def _merged_in(self, text: str, path: ValuePath, old: Plain, new: Plain) -> str:
        """Entry by entry, so that those which stay keep their comments."""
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
                    text if place(new, key, self._level(path)) is not None else self.set_value(text, [*path, key], None)
                )
        elif path:
            text = self._put(text, path, new)
        return text

    def _put(self, text: str, path: ValuePath, value: Plain) -> str:
        """Replaces or adds an entry of a collection that is written out in place."""
        slots, key = self._slots(text, path), str(path[-1])
        if len(slots) == len(path):
            return spliced(text, [slots[-1].replace(value)])
        parent = slots[-1].node if slots else self._root(text)
        if not parent.children:
            return spliced(text, [Splice(parent.start, parent.end, inline({key: value}))])
        last = YamlEntry.last(text, parent)
        if not slots and not parent.style and last.key and last.key.text == self._dialect.main_section:
            if last.at == 1:  # the main section is the only key, and stays last
                at = line_start(text, last.start)
                return spliced(text, [Splice(at, at, f"{' ' * last.indent}{entry(key, value, last.indent)}\n")])
            last = last._replace(at=last.at - 2)
        return spliced(text, [last.add(key, value)])

    def _unshared(self, text: str, path: ValuePath) -> str:
        """With copies in the place of each alias to an anchor on the path, or inside what it leads to."""
        slots = self._slots(text, path)
        anchors = {slot.node.anchor for slot in slots}
        if slots and len(slots) == len(path):
            anchors |= {slot.node.anchor for slot, _ in _descend(text, slots[-1].node, self._top)}
        anchors.discard("")
        splices = []
        for slot, level in _descend(text, self._root(text), self._top):
            if slot.key and slot.key.merges:
                if any(source.alias in anchors for source in slot.node.sources):
                    splices.append(_written_out(slot, level))
            elif slot.node.alias in anchors:
                copy = entry_value(slot.key, slot.node, level) if slot.key else value_of(slot.node, self._top)
                splices.append(slot.replace(copy))
        return spliced(text, splices)

    def _without_kept_lines(self, text: str) -> str:
        """A `|+` block takes in the blank lines below it, so a change there would be one to its value."""
        slots = (slot for slot, _ in _descend(text, self._root(text), self._top) if slot.node.style in ("|", ">"))
        return spliced(text, (slot.replace(slot.node.text) for slot in slots if _KEEPS.match(text, slot.node.start)))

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


def _offered(merge: YamlEntry, level: KeyLevel) -> list[YamlNode]:
    return [key for source in merge.node.sources for key, _ in source.entries(level.identity)]


def _written_out(merge: YamlEntry, level: KeyLevel) -> Splice:
    """The entries that a `<<` brings in, in its place."""
    offered = {id(key) for key in _offered(merge, level)}
    entries = merge.parent.entries(level.identity)
    return merge.become({key.text: entry_value(key, value, level) for key, value in entries if id(key) in offered})


def _descend(text: str, node: YamlNode, level: KeyLevel) -> Iterator[tuple[YamlEntry, KeyLevel]]:
    for slot in () if node.alias else _entries(text, node):
        yield slot, level
        if not (slot.key and slot.key.merges):
            yield from _descend(text, slot.node, level.below(slot.key.text) if slot.key else level.dialect.top)
