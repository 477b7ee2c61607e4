"""The keys of a workflow file as the fields of a form, and their values as text to type."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from textwrap import dedent, indent

from msgspec import Struct, inspect
from msgspec.structs import replace

from hpctui.files.document import get_value, set_value
from hpctui.files.keys import ANCHOR_PREFIX, DIALECT, identity
from hpctui.files.shapes import keys_of, options_of, shape_of
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.values import ValuePath
from hpctui.files.yaml.writer import Plain, format_entry, format_inline
from hpctui.model.errors import BadInput
from hpctui.model.shell import quote
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from hpctui.schedulers.registry import NATIVE_OPTIONS

_ITEM_PER_LINE = ("each", "setup", "directives", "requirements")
"""The keys of lists whose items hold blanks, so that each item is typed on its own line."""


class Notation(Enum):
    """The way in which a value is typed into a field."""

    LINE = auto()
    WORDS = auto()
    TEXT = auto()
    LINES = auto()
    YAML = auto()


class FormField(Struct, frozen=True):
    """One key of a workflow file as a field of the form."""

    keys: tuple[str, ...]
    """Its path in a job, or in the workflow."""
    notation: Notation = Notation.LINE
    choices: tuple[str, ...] = ()

    @property
    def multiline(self) -> bool:
        """Whether the field takes several lines."""
        return self.notation not in (Notation.LINE, Notation.WORDS)

    def holding(self, value: Plain) -> "FormField":
        """Return the field to use for this value: this one, or a YAML one if this notation would alter the value."""
        wanted = [value] if isinstance(value, str) and self.notation in (Notation.WORDS, Notation.LINES) else value
        if isinstance(value, str) and self.notation is Notation.TEXT:
            return self
        with suppress(BadInput):
            text = self.text(value)
            if (self.multiline or "\n" not in text) and self.value(text) == (wanted or None):
                return self
        return replace(self, notation=Notation.YAML)

    def text(self, value: Plain) -> str:
        """Return a value as it would be typed into this field."""
        if value is None:
            return ""
        if isinstance(value, str) and self.notation is not Notation.YAML:
            return value.removesuffix("\n")
        if value and isinstance(value, list) and self.notation is Notation.WORDS:
            return " ".join(word if re.fullmatch(r"[^\s'\"\\]+", word) else quote(word) for word in map(str, value))
        if value and isinstance(value, list):
            return "\n".join(
                str(item) if self.notation is Notation.LINES else f"- {format_inline(item)}" for item in value
            )
        if value and isinstance(value, dict):
            return "\n".join(format_entry(key, each, 0) for key, each in value.items())
        return format_inline(value)

    def value(self, text: str) -> Plain:
        """Return the value of typed text, or raise BadInput if the text is not a value yet."""
        if not text.strip():
            return None
        if text.strip() == "[]" and self.notation in (Notation.WORDS, Notation.LINES):
            return []
        try:
            match self.notation:
                case Notation.WORDS:
                    return list(shlex.split(text))
                case Notation.LINES:
                    return [line.strip() for line in text.split("\n") if line.strip()]
                case Notation.YAML:
                    return get_value(f"{format_inline(self.keys[-1])}:\n{indent(dedent(text), '  ')}\n", self.keys[-1:])
                case Notation.TEXT if "\n" in text.strip():
                    return text.strip("\n") + "\n"
        except BadFile as error:
            raise BadInput(error.problems[0].message) from None
        except ValueError:
            raise BadInput("close the quote, or finish what follows the backslash") from None
        return text.strip()

    def put(self, document: str, at: ValuePath, text: str) -> str:
        """Return the document with this field of the mapping at `at` set to the typed text."""
        path, value = [*at, *self.keys], self.value(text)
        if self.keys[-2:] in DIALECT.shorthands and not isinstance(get_value(document, path[:-1]), dict):
            path.pop()
        return set_value(document, path, value)


@cache
def job_fields() -> tuple[FormField, ...]:
    """Return a field for each key of a job, except for the dependencies, which are picked from a list."""
    return tuple(field for field in _fields(shape_of(JobSpec)) if field.keys[0] not in tuple(DependencyKind))


@cache
def workflow_fields() -> tuple[FormField, ...]:
    """Return a field for each key of the workflow and of its defaults, except for its jobs and dependencies."""
    fields = _fields(shape_of(Workflow))
    return tuple(field for field in fields if field.keys[0] != "jobs" and field.keys[-1] not in tuple(DependencyKind))


def stray_fields(job: Plain) -> list[FormField]:
    """Return a field for each unknown key of a job, so that the user can see it and empty it."""
    known = {*keys_of(shape_of(JobSpec), NATIVE_OPTIONS), *NATIVE_OPTIONS, *Workflow.__struct_fields__}
    keys = job if isinstance(job, dict) else ()
    return [
        FormField((key,), Notation.YAML)
        for key in keys
        if identity(key) not in known and not key.startswith(ANCHOR_PREFIX)
    ]


def _fields(struct: inspect.StructType, above: tuple[str, ...] = ()) -> Iterator[FormField]:
    for key, shape in keys_of(struct, NATIVE_OPTIONS).items():
        keys = (*above, key)
        match options_of(shape)[0]:
            case inspect.StructType() as inner:
                yield from _fields(inner, keys)
            case inspect.DictType() | inspect.CollectionType(item_type=inspect.StructType()):
                yield FormField(keys, Notation.YAML)
            case inspect.CollectionType(item_type=item):
                yield FormField(keys, Notation.LINES if key in _ITEM_PER_LINE else Notation.WORDS, _choices(item))
            case scalar:
                yield FormField(keys, Notation.TEXT if key == "run" else Notation.LINE, _choices(scalar))


def _choices(shape: inspect.Type) -> tuple[str, ...]:
    if isinstance(shape, inspect.LiteralType):
        return tuple(map(str, shape.values))
    return ("true", "false") if isinstance(shape, inspect.BoolType) else ()
