"""A file's values as its text has them, without the schema; so also of a draft that is not valid yet."""

from collections.abc import Sequence

from hpctui.files.yaml.dialect import KeyLevel, PathStep
from hpctui.files.yaml.tree import YamlNode
from hpctui.files.yaml.writer import Plain, Quoted, as_text

ValuePath = Sequence[PathStep]
"""The keys and list indices that lead to a value."""


def value_of(node: YamlNode, level: KeyLevel) -> Plain:
    if node.kind == "list":
        return ["" if child.empty else value_of(child, level.dialect.top) for child in node.children]
    if node.kind == "mapping":
        return {key.text: entry_value(key, value, level) for key, value in node.entries(level.identity)}
    return None if node.empty else as_text(node.text) if node.style else node.text


def entry_value(key: YamlNode, value: YamlNode, level: KeyLevel) -> Plain:
    if not level.user_named and not value.style and level.dialect.is_unset(level.identity(key.text), value):
        return None
    return value_of(value, level.below(key.text))


def widened(value: Plain, key: PathStep, step: PathStep, level: KeyLevel) -> Plain:
    """A path leads on from one text: that stands for a list of one, or for a launcher's name."""
    if not isinstance(value, str):
        return value
    if level.is_index(step):
        return [value]
    inner_key = dict(level.dialect.shorthands).get(level.dialect.identity(str(key)))
    return {inner_key: value} if inner_key else value


def place(value: Plain, step: PathStep, level: KeyLevel) -> PathStep | None:
    """The index or the spelling of the key that a step leads to."""
    if isinstance(value, list):
        return int(step) if str(step).isdecimal() and int(step) < len(value) else None
    if isinstance(value, dict):
        wanted = level.identity(step)
        return wanted if wanted in value else next((key for key in value if level.identity(key) == wanted), None)
    return None


def child(value: Plain, at: PathStep | None) -> Plain:
    return None if at is None else value[at]  # type: ignore[index]


def value_at(value: Plain, path: ValuePath, level: KeyLevel) -> Plain:
    key = ""
    for step in path:
        value = widened(value, key, step, level)
        value, level, key = child(value, place(value, step, level)), level.below(step), str(step)
    return value


def changed(value: Plain, path: ValuePath, new: Plain, level: KeyLevel, key: PathStep = "") -> Plain:
    """A copy with `new` at the path, or with nothing there if it is None. Raises ValueError where there is no way."""
    if not path:
        return new
    step = path[0]
    value = widened(value, key, step, level)
    if value is None or value == "":
        value = [] if level.is_index(step) else {}
    at = place(value, step, level)
    inner = changed(child(value, at), path[1:], new, level.below(step), step)
    if isinstance(value, dict):
        kept = {**value, str(step if at is None else at): inner}
        return {name: each for name, each in kept.items() if each is not None or name != at}
    if isinstance(value, list) and str(step).isdecimal() and int(step) <= len(value):
        return value[: int(step)] + ([] if inner is None else [inner]) + value[int(step) + 1 :]
    raise ValueError(f"{key or 'the file'} has no place for {step}")


def meaning(value: Plain, level: KeyLevel) -> object:
    """Equal for two values that differ only in the spelling and the order of their keys."""
    if isinstance(value, dict):
        return {level.identity(key): meaning(each, level.below(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [meaning(each, level.dialect.top) for each in value]
    return (value,) if isinstance(value, Quoted) else value
