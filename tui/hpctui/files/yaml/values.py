"""Reads and changes a file's plain values. No schema is applied, so this works on a draft that is not valid yet."""

from collections.abc import Sequence

from hpctui.files.yaml.dialect import KeyLevel, PathStep
from hpctui.files.yaml.tree import YamlNode
from hpctui.files.yaml.writer import Plain, Quoted, as_text

ValuePath = Sequence[PathStep]
"""The keys and list indices that lead to a value."""


def value_of(node: YamlNode, level: KeyLevel) -> Plain:
    """Return a node's value as text, lists and mappings, with aliases and merges resolved."""
    if node.kind == "list":
        return ["" if child.empty else value_of(child, level.dialect.top) for child in node.children]
    if node.kind == "mapping":
        return {key.text: entry_value(key, value, level) for key, value in node.entries(level.identity)}
    return None if node.empty else as_text(node.text) if node.style else node.text


def entry_value(key: YamlNode, value: YamlNode, level: KeyLevel) -> Plain:
    """Return the value of a mapping's entry. It is None where one of the dialect's keys is set to null."""
    if not level.user_named and not value.style and level.dialect.is_unset(level.identity(key.text), value):
        return None
    return value_of(value, level.below(key.text))


def long_form(value: Plain, key: PathStep, step: PathStep, level: KeyLevel) -> Plain:
    """Return the long form of the text under `key`, for a path that goes on into it with `step`.

    One text can stand for a list of one item, or for one of the dialect's shorthands. Other values are returned as they
    are.
    """
    if not isinstance(value, str):
        return value
    if level.is_index(step):
        return [value]
    inner_key = dict(level.dialect.shorthands).get(level.dialect.identity(str(key)))
    return {inner_key: value} if inner_key else value


def find_step(value: Plain, step: PathStep, level: KeyLevel) -> PathStep | None:
    """Return the index, or the key as it is spelt, that a step leads to; or None."""
    if isinstance(value, list):
        return int(step) if str(step).isdecimal() and int(step) < len(value) else None
    if isinstance(value, dict):
        wanted = level.identity(step)
        return wanted if wanted in value else next((key for key in value if level.identity(key) == wanted), None)
    return None


def child(value: Plain, at: PathStep | None) -> Plain:
    """Return the item of a list or mapping at an index or key, or None if `at` is None."""
    return None if at is None else value[at]  # type: ignore[index]


def value_at(value: Plain, path: ValuePath, level: KeyLevel) -> Plain:
    """Return the part of a value that the path leads to, or None."""
    key = ""
    for step in path:
        value = long_form(value, key, step, level)
        value, level, key = child(value, find_step(value, step, level)), level.below(step), str(step)
    return value


def with_value(value: Plain, path: ValuePath, new: Plain, level: KeyLevel, key: PathStep = "") -> Plain:
    """Return a copy of the value with `new` at the path, or with that entry removed if `new` is None.

    Raises ValueError if the path leads through text, or past the end of a list.
    """
    if not path:
        return new
    step = path[0]
    value = long_form(value, key, step, level)
    if value is None or value == "":
        value = [] if level.is_index(step) else {}
    at = find_step(value, step, level)
    inner = with_value(child(value, at), path[1:], new, level.below(step), step)
    if isinstance(value, dict):
        kept = {**value, str(step if at is None else at): inner}
        return {name: each for name, each in kept.items() if each is not None or name != at}
    if isinstance(value, list) and str(step).isdecimal() and int(step) <= len(value):
        return value[: int(step)] + ([] if inner is None else [inner]) + value[int(step) + 1 :]
    raise ValueError(f"{key or 'the file'} has no place for {step}")


def comparable(value: Plain, level: KeyLevel) -> object:
    """Return a form of the value for comparing, which ignores the spelling and the order of keys."""
    if isinstance(value, dict):
        return {level.identity(key): comparable(each, level.below(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [comparable(each, level.dialect.top) for each in value]
    return (value,) if isinstance(value, Quoted) else value
