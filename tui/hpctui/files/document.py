"""Changes to a file's text that leave its comments, its order and its style alone.

A path is a sequence of keys and list indices, and finds a key in any of its spellings. Text that comes back has
line feeds and no trailing blanks. Text that is not YAML raises BadFile. Each change is read back, and one that would
come out as anything else raises BadInput.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from hpctui.files.keys import SPARE
from hpctui.files.outline import Level, Route, changed, entry_value, lookup, meaning, place, value_of, widened
from hpctui.files.problems import BadFile
from hpctui.files.splice import Slot, Splice, line_end, line_start, spliced
from hpctui.files.tree import YamlNode, parse, tidy
from hpctui.files.writer import Plain, document, entry, inline, plain
from hpctui.model.errors import BadInput
from hpctui.model.text import printable

_KEEPS = re.compile(r"(&\S+\s+)?[|>][0-9]?\+")


def get_value(text: str, path: Route) -> Plain:
    """Text, a list, a mapping with keys as they are spelt, or None. What aliases and merges bring in counts."""
    return plain(lookup(_read(text)[1], path))


def set_value(text: str, path: Route, value: object) -> str:
    """Parents are created, and the index after a list's last appends. None removes a key, and a mapping it empties."""
    text, new = tidy(text), plain(value)
    whole = _read(text)[1]
    old = lookup(whole, path)
    if new is None and not _has(whole, path):
        return text
    if new is not None and meaning(old, _level(path)) == meaning(new, _level(path)):
        return text
    while new is None and _is_last_of_optional_mapping(whole, path):
        path = path[:-1]
    try:
        parse(inline(new), "")
        wanted = changed(whole, path, new)
    except BadFile as error:
        raise _refusal(path, error.problems[0].message) from None
    except ValueError as error:
        raise _refusal(path, str(error)) from None
    return _checked(text, path, wanted, lambda text: _set(text, path, new, wanted))


def rename_key(text: str, path: Route, new: str) -> str:
    """The key keeps its place, its value and its comments. Nothing that refers to it is changed."""
    text = tidy(text)
    whole, level = _read(text)[1], _level(path[:-1])
    mapping = lookup(whole, path[:-1])
    if not isinstance(mapping, dict) or not _has(whole, path):
        raise _refusal(path, "there is no such key")
    if level.identity(new) != level.identity(path[-1]) and _has(whole, [*path[:-1], new]):
        raise _refusal(path, f'there is a "{new}" already')
    renamed = {new if level.identity(key) == level.identity(path[-1]) else key: each for key, each in mapping.items()}

    def rename(text: str) -> str:
        text, slots = _owned(text, path, unmerged=True)
        key = slots[-1].key or slots[-1].node
        return spliced(text, [Splice(key.start, key.end, inline(new, flow=bool(slots[-1].parent.style)))])

    return _checked(text, path, changed(whole, path[:-1], renamed), rename)


@lru_cache(maxsize=4)
def _read(text: str) -> tuple[YamlNode, Plain]:
    """A form asks for many values of the same text."""
    root = parse(text, "draft")
    return root, value_of(root, Level.KEYS)


def _level(path: Route) -> Level:
    level = Level.KEYS
    for step in path:
        level = level.below(step)
    return level


def _has(whole: Plain, path: Route) -> bool:
    """Also where the key has no value."""
    parent = lookup(whole, path[:-1])
    if path and isinstance(parent, dict):
        return place(parent, path[-1], _level(path[:-1])) is not None
    return lookup(whole, path) is not None


def _is_last_of_optional_mapping(whole: Plain, path: Route) -> bool:
    """An empty `env` says nothing, but an empty job, cluster or list item is still there."""
    if len(path) < 2 or _level(path[:-2]) is Level.NAMES or Level.KEYS.is_index(path[-2]) or path[-2] == "jobs":
        return False
    parent = lookup(whole, path[:-1])
    return isinstance(parent, str) or (isinstance(parent, dict) and len(parent) == 1)


def _refusal(path: Route, why: str) -> BadInput:
    return BadInput(printable(f"can't change {'.'.join(map(str, path))}: {why}"))


def _checked(text: str, path: Route, wanted: Plain, change: Callable[[str], str]) -> str:
    """Where the change would show through an anchor elsewhere, those places first get a copy of their own."""
    within = path[:1] if path and str(path[0]).startswith(SPARE) else ()  # such keys exist to be shared
    for prepare in (str, _without_kept_lines, lambda text: _unshared(_without_kept_lines(text), path)):
        with suppress(BadFile):
            result = tidy(change(prepare(text)))
            if meaning(lookup(_read(result)[1], within) or {}) == meaning(lookup(wanted, within) or {}):
                return result
    raise _refusal(path, "the YAML around it is too unusual; edit the text itself")


def _slots(text: str, path: Route) -> list[Slot]:
    """The entries along a path, as far as they are written out in place."""
    slots, node = [], _read(text)[0]
    for depth, step in enumerate(path):
        at, level = None, _level(path[:depth])
        if node.kind == "mapping":
            wanted = level.identity(step)
            at = next((2 * n + 1 for n, (key, _) in enumerate(node.pairs) if level.identity(key.text) == wanted), None)
        elif str(step).isdecimal() and int(step) < len(node.children):
            at = int(step)
        if at is None or node.alias:
            break
        slots.append(Slot(text, node, at))
        node = node.children[at]
    return slots


def _owned(text: str, path: Route, *, unmerged: bool) -> tuple[str, list[Slot]]:
    """The text with an existing path written out in place, so that no alias or merge leads to its last key."""
    whole = _read(text)[1]
    for depth in range(1, len(path)):
        slots = _slots(text, path[:depth])
        if len(slots) < depth or slots[-1].node.alias or slots[-1].node.kind == "text":
            value = lookup(whole, path[:depth])
            text = _put(text, path[:depth], widened(value, path[depth - 1], path[depth], _level(path[:depth])))
    parent = _slots(text, path[:-1])[-1].node if path[:-1] else _read(text)[0]
    level = _level(path[:-1])
    if unmerged and parent.kind == "mapping":
        merges = [slot for slot in _entries(text, parent) if slot.key and slot.key.merges]
        if any(level.identity(key.text) == level.identity(path[-1]) for s in merges for key in _offered(s, level)):
            text = spliced(text, (_written_out(slot, level) for slot in merges))
    return text, _slots(text, path)


def _set(text: str, path: Route, new: Plain, wanted: Plain) -> str:
    root, whole = _read(text)
    if root.kind == "text" and isinstance(wanted, dict):
        return text[: root.start].rstrip(" ") + document(wanted) + text[root.end :].lstrip("\n")
    if not path:
        return _merged_in(text, path, whole, new)
    if new is None:
        text, slots = _owned(text, path, unmerged=True)
        parent = slots[-1].parent
        if len(slots) > 1 and not parent.style and len(parent.children) == (2 if slots[-1].key else 1):
            return spliced(text, [slots[-2].replace({} if slots[-1].key else [])])
        return spliced(text, [slots[-1].remove()])

    while len(path) > 1 and not (isinstance(parent_value := lookup(whole, path[:-1]), list | dict) and parent_value):
        path = path[:-1]
    text, slots = _owned(text, path, unmerged=False)
    old, new = lookup(whole, path), lookup(wanted, path)
    node = slots[-1].node if len(slots) == len(path) else None
    if node and node.children and type(old) is type(new) and "#" in text[node.start : line_end(text, node.end)]:
        return _merged_in(text, path, old, new)
    return _put(text, path, new)


def _merged_in(text: str, path: Route, old: Plain, new: Plain) -> str:
    """Entry by entry, so that those which stay keep their comments."""
    if isinstance(old, list) and isinstance(new, list) and new:
        old = list(old)
        while len(old) > len(new):
            at = next((at for at, item in enumerate(new) if item != old[at]), len(new))
            text = set_value(text, [*path, at], None)
            del old[at]
        for at, item in enumerate(new):
            text = set_value(text, [*path, at], item)
    elif isinstance(old, dict) and isinstance(new, dict) and new and None not in new.values():
        for key, each in new.items():
            text = set_value(text, [*path, key], each)
        for key in old:
            text = text if place(new, key, _level(path)) is not None else set_value(text, [*path, key], None)
    elif path:
        text = _put(text, path, new)
    return text


def _put(text: str, path: Route, value: Plain) -> str:
    """Replaces or adds an entry of a collection that is written out in place."""
    slots, key = _slots(text, path), str(path[-1])
    if len(slots) == len(path):
        return spliced(text, [slots[-1].replace(value)])
    parent = slots[-1].node if slots else _read(text)[0]
    if not parent.children:
        return spliced(text, [Splice(parent.start, parent.end, inline({key: value}))])
    last = Slot.last(text, parent)
    if not slots and not parent.style and last.key and last.key.text == "jobs":
        if last.at == 1:  # what is said of the whole workflow goes above its jobs
            at = line_start(text, last.start)
            return spliced(text, [Splice(at, at, f"{' ' * last.indent}{entry(key, value, last.indent)}\n")])
        last = last._replace(at=last.at - 2)
    return spliced(text, [last.add(key, value)])


def _entries(text: str, parent: YamlNode) -> Iterator[Slot]:
    step = 2 if parent.kind == "mapping" else 1
    return (Slot(text, parent, at) for at in range(step - 1, len(parent.children), step))


def _offered(merge: Slot, level: Level) -> list[YamlNode]:
    return [key for source in merge.node.sources for key, _ in source.entries(level.identity)]


def _written_out(merge: Slot, level: Level) -> Splice:
    """The entries that a `<<` brings in, in its place."""
    offered = {id(key) for key in _offered(merge, level)}
    entries = merge.parent.entries(level.identity)
    return merge.become({key.text: entry_value(key, value, level) for key, value in entries if id(key) in offered})


def _unshared(text: str, path: Route) -> str:
    """With copies in the place of each alias to an anchor on the path, or inside what it leads to."""
    slots = _slots(text, path)
    anchors = {slot.node.anchor for slot in slots}
    if slots and len(slots) == len(path):
        anchors |= {slot.node.anchor for slot, _ in _descend(text, slots[-1].node, Level.KEYS)}
    anchors.discard("")
    splices = []
    for slot, level in _descend(text, _read(text)[0], Level.KEYS):
        if slot.key and slot.key.merges:
            if any(source.alias in anchors for source in slot.node.sources):
                splices.append(_written_out(slot, level))
        elif slot.node.alias in anchors:
            copy = entry_value(slot.key, slot.node, level) if slot.key else value_of(slot.node, Level.KEYS)
            splices.append(slot.replace(copy))
    return spliced(text, splices)


def _without_kept_lines(text: str) -> str:
    """A `|+` block takes in the blank lines below it, so a change there would be one to its value."""
    slots = (slot for slot, _ in _descend(text, _read(text)[0], Level.KEYS) if slot.node.style in ("|", ">"))
    return spliced(text, (slot.replace(slot.node.text) for slot in slots if _KEEPS.match(text, slot.node.start)))


def _descend(text: str, node: YamlNode, level: Level) -> Iterator[tuple[Slot, Level]]:
    for slot in () if node.alias else _entries(text, node):
        yield slot, level
        if not (slot.key and slot.key.merges):
            yield from _descend(text, slot.node, level.below(slot.key.text) if slot.key else Level.KEYS)
