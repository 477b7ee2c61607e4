"""Converts the model's values to the text, lists and mappings that a file holds."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import NODEFAULT, Struct, structs

from hpctui.files.shapes import NOT_IN_FILES
from hpctui.files.yaml.writer import Plain, Quoted, as_text
from hpctui.model.launcher import Launcher
from hpctui.model.spec import Glob, JobSpec


def plain(value: object, key: str = "") -> Plain:
    """Return any value of the model as a file holds it. `key` is the key that it stands under."""
    match value:
        case None | Quoted():
            return value
        case bool():
            return str(value).lower()
        case Launcher(name=name) if value == Launcher(name):
            return name
        case Struct():
            return {name: plain(each, name) for name, each in _given(value).items()}
        case Mapping() if key == "args":
            return {name: as_text(each) if isinstance(each, str) else plain(each) for name, each in value.items()}
        case Mapping():
            return {str(name): plain(each) for name, each in value.items()}
        case Sequence() if not isinstance(value, str):
            return ["" if each is None else plain(each) for each in value]
    return str(value)


def _given(struct: Struct) -> dict[str, Any]:
    """Return those fields of a struct that a file can hold, and that differ from their defaults."""
    given = {key: value for key, unset in _defaults(type(struct)).items() if (value := getattr(struct, key)) != unset}
    if not isinstance(struct, JobSpec):
        return given
    if struct.globs:
        given["sweep"] = struct.sweep | {name: Glob(pattern) for name, pattern in struct.globs.items()}
    return given | struct.varying | struct.native


@cache
def _defaults(struct: type) -> dict[str, object]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in structs.fields(struct)
        if field.name not in NOT_IN_FILES.get(struct, ())
    }
