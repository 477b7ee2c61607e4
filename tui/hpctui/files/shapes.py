"""The keys that each struct of the model has in a file, and the type of each."""

from collections.abc import Mapping
from functools import cache

from msgspec import inspect

from hpctui.model.launcher import Launcher
from hpctui.model.retry import Checkpoint, Retry
from hpctui.model.spec import Glob, JobSpec, NativeOptions, Pack
from hpctui.model.workflow import Workflow

Natives = Mapping[str, type[NativeOptions] | None]
"""Each scheduler's name, and the struct of its native keys; None if that cannot be had."""

NOT_IN_FILES: dict[type, tuple[str, ...]] = {
    JobSpec: (
        "native",
        "whole_array",
        "repeats",
        "script_on_cluster",
        "globs",
        "sheet",
        "varying",
        "tried",
        "verbatim",
    ),
    Workflow: ("folder", "file", "outdated_file", "scripts"),
}
SHORT_FORMS: dict[type, str] = {Launcher: "name", Pack: "tasks", Retry: "times", Checkpoint: "signal"}
"""The structs that can be written as one value, with the key that this value is for."""
_SWEEP_VALUES = inspect.UnionType((inspect.type_info(tuple[str, ...]), inspect.type_info(Glob)))


@cache
def shape_of(struct: type) -> inspect.StructType:
    """Return msgspec's description of a struct and its fields."""
    shape = inspect.type_info(struct)
    assert isinstance(shape, inspect.StructType)
    return shape


def keys_of(shape: inspect.StructType, natives: Natives) -> dict[str, inspect.Type]:
    """Return the keys that a struct has in a file, with the type of each. A job also has one for each scheduler."""
    hidden = NOT_IN_FILES.get(shape.cls, ())
    keys = {field.name: field.type for field in shape.fields if field.name not in hidden}
    if "scheduler" in keys:
        keys["scheduler"] = inspect.LiteralType(tuple(natives))
    if shape.cls is JobSpec:
        keys["sweep"] = inspect.DictType(inspect.StrType(), _SWEEP_VALUES)
        keys |= {name: shape_of(options) for name, options in natives.items() if options}
    return keys


def options_of(shape: inspect.Type) -> list[inspect.Type]:
    """Return the types that a value may have. None is not among them: a file says that by leaving the key out."""
    if isinstance(shape, inspect.Metadata):
        return options_of(shape.type)
    if isinstance(shape, inspect.UnionType):
        return [option for member in shape.types for option in options_of(member)]
    if isinstance(shape, inspect.EnumType):
        return [inspect.LiteralType(tuple(shape.cls))]
    return [] if isinstance(shape, inspect.NoneType) else [shape]
