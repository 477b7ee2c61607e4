"""A file's values as its text has them, without the schema; so also of a draft that is not valid yet."""

from collections.abc import Sequence
from enum import Enum, auto

from hpctui.files.keys import identity
from hpctui.files.tree import YamlNode
from hpctui.files.writer import Plain, Quoted, as_text

Step = str | int
Route = Sequence[Step]

_OF_NAMES = ("jobs", "clusters", "queues", "keys", "env", "args", "sweep")


class Level(Enum):
    """Whose words a mapping's keys are. Ours have several spellings; the user's have one."""

    KEYS = auto()
    NAMES = auto()

    def identity(self, key: Step) -> str:
        return identity(str(key)) if self is Level.KEYS else str(key)

    def below(self, key: Step) -> "Level":
        return Level.NAMES if self is Level.KEYS and self.identity(key) in _OF_NAMES else Level.KEYS

    def is_index(self, step: Step) -> bool:
        """Whether a path that goes on with this step needs a list here."""
        return isinstance(step, int) or (self is Level.KEYS and step.isdecimal())


def value_of(node: YamlNode, level: Level) -> Plain:
    if node.kind == "list":
        return ["" if child.empty else value_of(child, Level.KEYS) for child in node.children]
    if node.kind == "mapping":
        return {key.text: entry_value(key, value, level) for key, value in node.entries(level.identity)}
    return None if node.empty else as_text(node.text) if node.style else node.text


def entry_value(key: YamlNode, value: YamlNode, level: Level) -> Plain:
    if level is Level.KEYS and not value.style and value.unset(level.identity(key.text)):
        return None
    return value_of(value, level.below(key.text))


def widened(value: Plain, key: Step, step: Step, level: Level) -> Plain:
    """A path leads on from one text: that stands for a list of one, or for a launcher's name."""
    if isinstance(value, str) and level.is_index(step):
        return [value]
    return {"name": value} if isinstance(value, str) and identity(str(key)) == "launcher" else value


def place(value: Plain, step: Step, level: Level) -> Step | None:
    """The index or the spelling of the key that a step leads to."""
    if isinstance(value, list):
        return int(step) if str(step).isdecimal() and int(step) < len(value) else None
    if isinstance(value, dict):
        wanted = level.identity(step)
        return wanted if wanted in value else next((key for key in value if level.identity(key) == wanted), None)
    return None


def child(value: Plain, at: Step | None) -> Plain:
    return None if at is None else value[at]  # type: ignore[index]


def lookup(value: Plain, path: Route) -> Plain:
    level, key = Level.KEYS, ""
    for step in path:
        value = widened(value, key, step, level)
        value, level, key = child(value, place(value, step, level)), level.below(step), str(step)
    return value


def changed(value: Plain, path: Route, new: Plain, level: Level = Level.KEYS, key: Step = "") -> Plain:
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


def meaning(value: Plain, level: Level = Level.KEYS) -> object:
    """Equal for two values that differ only in the spelling and the order of their keys."""
    if isinstance(value, dict):
        return {level.identity(key): meaning(each, level.below(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [meaning(each) for each in value]
    return (value,) if isinstance(value, Quoted) else value
