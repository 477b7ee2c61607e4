"""Turns a YAML tree into the model's structs, guided by their types, and collects every problem on the way."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, inspect, structs

from hpctui.files.keys import ALIASES, ANCHOR_PREFIX, DIALECT, NATIVE_WORDS, RELATED_WORDS, canonical, identity
from hpctui.files.shapes import SHORT_FORMS, Natives, keys_of, options_of, shape_of
from hpctui.files.yaml.problems import BadFile, KeyPath, Source
from hpctui.files.yaml.tree import YamlNode
from hpctui.model.errors import Problem
from hpctui.model.indices import MAX_TASKS, Array
from hpctui.model.request import REQUEST_KEYS, whole_number
from hpctui.model.scalar import to_json
from hpctui.model.shell import variables_in
from hpctui.model.spec import Glob, JobSpec, NativeOptions
from hpctui.model.spelling import nearest, spelling_advice
from hpctui.model.workflow import Workflow

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SUGGESTIONS = 30
"""How many problems get a suggested spelling. Looking for the nearest name is slow."""
_ITEM_SEPARATORS = {
    **dict.fromkeys(("command", "args", "notify", "options", "modules"), r"\s+"),
    **dict.fromkeys(("upload", "share", "download", "reads", "creates", "sweep", "columns"), r",\s*+(?![^{]{0,200}})"),
    "each": "\n",
}
"""For each key that takes a list, the pattern that makes one text look like several items."""


class Reader:
    """Reads the values of one file and collects its problems. A method returns UNSET for a value that it reported."""

    def __init__(self, name: str, natives: Natives) -> None:
        self.source = Source(name, inherits={"jobs": "defaults"})
        self.natives = natives
        self.problems: list[Problem] = []
        self.faulty: set[KeyPath] = set()
        """The paths of the problems, and all that encloses them."""
        self.unread: set[KeyPath] = set()
        """The paths that could not be read: a misspelt key, by its right name, or a value that should be a mapping."""
        self.single_job: KeyPath | None = None
        """The path of a job whose keys stand among the workflow's."""
        self._keys: dict[type, dict[str, inspect.Type]] = {}
        self._array_pieces = 0

    def report(self, path: KeyPath, message: str) -> Any:
        """Record a problem at the path, and return UNSET."""
        self.problems.append(Problem(path, message))
        self.faulty.update(path[:end] for end in range(len(path) + 1))
        return UNSET

    @property
    def suggests(self) -> bool:
        """Whether there are still few enough problems to suggest a spelling for the next one."""
        return len(self.problems) < _SUGGESTIONS

    def finish(self) -> None:
        """Raise BadFile if any problem has been reported."""
        if self.problems:
            raise BadFile(self.source, self.problems)

    def read(self, root: YamlNode, struct: type[T]) -> T:
        """Return a whole file as a struct, with defaults in the place of the values that were reported."""
        value: T = self._struct(root, struct, ())
        if value is UNSET:
            self.finish()
        return value

    def keys(self, struct: type) -> dict[str, inspect.Type]:
        """Return the keys that a struct has in a file, with the type of each."""
        if struct not in self._keys:
            # A scheduler's own keys are looked up only where they are given, as that imports its adapter.
            self._keys[struct] = keys_of(shape_of(struct), dict.fromkeys(self.natives, NativeOptions))
        return self._keys[struct]

    def value(self, node: YamlNode, shape: inspect.Type, path: KeyPath) -> Any:
        """Return a node's value, converted to the type `shape`."""
        self.source.lines.setdefault(path, node.line)
        options = options_of(shape)
        if len(options) > 1 and node.empty and path[-2:-1] != ("sweep",):
            return self.report(path, 'has no value; write true for a flag alone, or "" for empty text')
        match min(options, key=lambda option: _misfit(node, option)) if len(options) > 1 else options[0]:
            case inspect.StructType(cls=struct):
                return self._struct(node, struct, path)
            case inspect.DictType(value_type=item):
                values = {name: self.value(child, item, (*path, name)) for name, child in self.named(node, path)}
                return {name: value for name, value in values.items() if value is not UNSET}
            case inspect.CollectionType(item_type=item) as collection:
                items = self._items(node, item, path)
                return list(items) if isinstance(collection, inspect.ListType) else items
            case scalar if node.kind == "text":
                try:
                    return self._counted(_convert(_scalar_text(node, scalar), scalar), node)
                except ValueError as error:
                    return self.report(path, str(error))
        return self._report_not_text(node, path)

    def named(
        self, node: YamlNode, path: KeyPath, name_of: Callable[[str], str] = str
    ) -> Iterator[tuple[str, YamlNode]]:
        """Yield the name and the value of each entry of a mapping. A name that is repeated is reported."""
        if node.kind != "mapping":
            if not node.empty:
                self.unread.add(path)
                self.report(path, 'takes keys with values; write each as "key: value", with a blank after the colon')
            return
        seen: dict[str, YamlNode] = {}
        for key, value in node.entries(name_of):
            name = name_of(key.text)
            self.source.lines[*path, name] = key.line
            if first := seen.get(name):
                spelling = "" if first.text == key.text else f' as "{first.text}"'
                self.report((*path, name), f"is already given{spelling} on line {first.line}; keep one of the two")
            else:
                seen[name] = key
                yield name, value

    def fields(self, node: YamlNode, keys: Mapping[str, inspect.Type], path: KeyPath) -> dict[str, Any]:
        """Return the converted values that a mapping gives for `keys`. Any other key is reported."""
        values: dict[str, Any] = {}
        for key, child in self.named(node, path, lambda spelling: canonical(spelling, keys) or spelling):
            if key not in keys:
                if path or not key.startswith(ANCHOR_PREFIX):
                    self.report((*path, key), self._unknown_key_message(key, child, keys, path))
            elif DIALECT.is_unset(key, child):
                del self.source.lines[*path, key]
            elif "run" in keys and key in REQUEST_KEYS and _names_a_variable(child):
                values.setdefault("varying", {})[key] = child.text.strip()
            elif "run" in keys and key in self.natives:
                if (options := self.natives[key]) and (
                    value := self._struct(child, options, (*path, key))
                ) is not UNSET:
                    values[key] = value
            elif (value := self.value(child, keys[key], (*path, key))) is not UNSET:
                values[key] = value
        return values

    def _struct(self, node: YamlNode, struct: type, path: KeyPath) -> Any:
        keys = self.keys(struct)
        if struct in SHORT_FORMS and node.kind == "text":
            value = self.value(node, keys[SHORT_FORMS[struct]], path)
            values = {} if value is UNSET else {SHORT_FORMS[struct]: value}
        else:
            values = self.fields(node, keys, path)
        if missing := [field.name for field in shape_of(struct).fields if field.required and field.name not in values]:
            return UNSET if path in self.faulty else self.report(path, f"needs {' and '.join(missing)}")
        if struct is JobSpec:
            native = {
                name: self._native_options(values.pop(name), (*path, name)) for name in self.natives if name in values
            }
            values["native"] = {name: given for name, given in native.items() if given}
            values["globs"] = {
                name: each.glob for name, each in values.get("sweep", {}).items() if isinstance(each, Glob)
            }
            values["sweep"] = values.get("sweep", {}) | {name: (each,) for name, each in values["globs"].items()}
        try:
            return struct(**values)
        except ValueError as error:
            return self.report(path, str(error))

    def _native_options(self, options: msgspec.Struct, path: KeyPath) -> Any:
        """Return the native options that the file sets, even to their default, which overrides an earlier layer."""
        given = {key: value for key, value in structs.asdict(options).items() if (*path, key) in self.source.lines}
        return msgspec.json.decode(to_json(given))

    def _items(self, node: YamlNode, shape: inspect.Type, path: KeyPath) -> tuple[Any, ...]:
        children = node.children if node.kind == "list" else [node]
        if isinstance(shape, inspect.LiteralType):
            children = [word for child in children for word in _words(child, shape)]
        elif node.kind == "text" and (doubt := _ambiguous_list_message(node, path)):
            self.report(path, doubt)
            return ()
        items = [self.value(child, shape, (*path, str(at))) for at, child in enumerate(children) if not child.empty]
        return tuple(item for item in items if item is not UNSET)

    def _counted(self, value: T, node: YamlNode) -> T:
        """Count an array's ranges toward the file's limit, and return the value.

        An array with a step is stored index by index, so a short file could otherwise ask for any amount of memory.
        """
        if isinstance(value, Array):
            self._array_pieces += len(value.indices.ranges)
            if self._array_pieces > MAX_TASKS:
                message = f"the arrays with steps in one file can have at most {MAX_TASKS:,} tasks together"
                raise BadFile.at(self.source.name, node.line, message)
        return value

    def _report_not_text(self, node: YamlNode, path: KeyPath) -> Any:
        if node.kind == "mapping":
            return self.report(path, 'takes one value, not keys; put text that holds ": " or starts with { in quotes')
        remedy = 'for several lines write "run: |" and indent them' if path[-1] == "run" else "remove the [ ] or the -"
        return self.report(path, f"takes one value, not a list; {remedy}, or put text that starts with [ in quotes")

    def _unknown_key_message(self, key: str, value: YamlNode, keys: Mapping[str, inspect.Type], path: KeyPath) -> str:
        """Return the message for an unknown key, with the most likely remedy."""
        if value.empty and ":" in key:
            return "unknown key; put a blank after the colon"
        if not self.suggests:
            return "unknown key"
        if "jobs" in keys and canonical(key, self.keys(JobSpec)):
            return "is a key of a job; put it in defaults, or in a job"
        if "run" in keys and path != self.single_job and canonical(key, self.keys(Workflow)):
            return "is a key of the whole workflow; put it at the top of the file"
        if "run" in keys and identity(key) in NATIVE_WORDS.split():
            return "unknown key; a scheduler's own options are written like slurm: {directives: [--exclusive]}"
        keys = {**keys, **self.keys(Workflow)} if path == self.single_job else keys
        others = {word: meant for word, meant in (ALIASES | RELATED_WORDS).items() if meant in keys}
        if match := nearest(key, [*keys, *others]):
            key = match if match in keys else others[match]
            self.unread.add((*path, key))
        return f"unknown key; {spelling_advice(key, keys)}"


def _names_a_variable(node: YamlNode) -> bool:
    return node.kind == "text" and node.text.strip().isprintable() and bool(variables_in(node.text))


def _misfit(node: YamlNode, option: inspect.Type) -> int:
    """Rank how badly a node fits a type; the lowest wins.

    Text is preferred, except for bare true, false and numbers.
    """
    match option:
        case inspect.StructType() | inspect.DictType():
            return 0 if node.kind == "mapping" else 4
        case inspect.CollectionType():
            return 0 if node.kind == "list" else 3
        case inspect.BoolType():
            return 1 if not node.style and node.text.lower() in ("true", "false") else 5
        case inspect.IntType():
            return 1 if not node.style and node.text.isdecimal() else 5
    return 2 if node.kind == "text" else 5


def _words(node: YamlNode, choices: inspect.LiteralType) -> list[YamlNode]:
    """Split a list of fixed words that is written as schedulers take it: `END,FAIL`, `ALL` or `NONE`."""
    if node.kind != "text":
        return [node]
    words = {"all": choices.values, "none": ()}.get(node.text.lower(), node.text.replace(",", " ").split())
    return [structs.replace(node, text=str(word)) for word in words]


def _ambiguous_list_message(node: YamlNode, path: KeyPath) -> str | None:
    """Return a message if one text that is given for a list could be meant as several items, and otherwise None."""
    key = "sweep" if path[-2:-1] == ("sweep",) and path[:-2] != ("jobs",) else path[-1]
    if key == "sweep" and not node.style and re.fullmatch(r"[0-9]+ *(-|:|\.\.) *[0-9]+", node.text):
        return f'"{node.text}" could be a range or one value; list each value, like [1, 2, 3], or put it in quotes'
    if key not in _ITEM_SEPARATORS or (node.style and "," in _ITEM_SEPARATORS[key]):
        return None
    if len(parts := re.split(_ITEM_SEPARATORS[key], node.text.strip(), maxsplit=8)) == 1:
        return None
    if key == "each":
        return 'these lines could be one task or one each; start each task with "- "'
    shell = "; or use run for shell text" if key == "command" and "steps" not in path else ""
    listed = ", ".join(part.rstrip(",") for part in parts)
    return f'"{node.text}" could be one item or several; write a list, like [{listed}]{shell}'


def _scalar_text(node: YamlNode, shape: inspect.Type) -> str:
    """Return a scalar's text. Where a key takes one line, the blanks at the end of a block are no part of it."""
    one_line = isinstance(shape, inspect.StrType) and shape.pattern
    return node.text.rstrip(" \t\n") if one_line and node.style in ("|", ">") else node.text


def _convert(text: str, shape: inspect.Type) -> Any:
    """Return the text as a value of a scalar type, or raise ValueError with a remedy."""
    word = text.strip().lower()
    match shape:
        case inspect.CustomType(cls=scalar):
            return scalar.parse(text)  # type: ignore[attr-defined]
        case inspect.StrType(pattern=str(pattern)):
            if re.search(pattern, line := text.rstrip("\n")):
                return line
            raise ValueError(f'"{text}" is not allowed here' if text.isprintable() else "must be one line, with no tab")
        case inspect.BoolType():
            if word not in _BOOLEANS:
                raise ValueError(f'"{text}" is neither true nor false; write one of those')
            return _BOOLEANS[word]
        case inspect.LiteralType(values=values):
            choices = {str(value).lower(): value for value in values}
            if word not in choices:
                raise ValueError(f'"{text}" is not known; {spelling_advice(word, choices)}')
            return choices[word]
        case inspect.IntType():
            return _within(whole_number(text, None), shape)
        case inspect.FloatType():
            if not re.fullmatch(r"[-+]?([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)", word):
                raise ValueError(f'"{text}" is not a number; write it like 4 or 0.5')
            return _within(float(word), shape)
    return text


def _within(number: float, shape: inspect.IntType | inspect.FloatType) -> float:
    if shape.ge is not None and number < shape.ge:
        raise ValueError(f"must be {shape.ge} or more")
    if shape.gt is not None and number <= shape.gt:
        raise ValueError(f"must be above {shape.gt}")
    if shape.le is not None and number > shape.le:
        raise ValueError(f"must be {shape.le} or less")
    if shape.lt is not None and number >= shape.lt:
        raise ValueError(f"must be below {shape.lt}")
    return number
