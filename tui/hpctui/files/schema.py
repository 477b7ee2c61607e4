"""JSON Schemas of the files, with which editors complete and check YAML."""

from typing import Any, Literal

from msgspec import inspect

from hpctui.files.keys import ALIASES, ANCHOR_PREFIX
from hpctui.files.shapes import SHORT_FORMS, Natives, keys_of, options_of, shape_of
from hpctui.model.request import REQUEST_KEYS
from hpctui.model.settings import Settings
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow

Schema = dict[str, Any]

_TEXT = {"type": ["string", "number", "boolean"]}
"""The schema of text. It allows numbers, as an editor reads 0123 and 3.10 as those where hpctui reads text."""


def json_schema(kind: Literal["workflow", "settings", "site"], natives: Natives) -> Schema:
    """Return the JSON Schema of one kind of file."""
    builder = _SchemaBuilder(natives)
    top = builder.mapping({"workflow": Workflow, "settings": Settings, "site": Site}[kind])
    if kind == "workflow":
        job = builder.mapping(JobSpec)
        listed = job | {"properties": {"name": _TEXT, **job["properties"]}}
        jobs = {"anyOf": [top["properties"]["jobs"], {"type": "array", "items": listed}]}
        top["properties"] |= {"jobs": jobs} | job["properties"]
        del top["required"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"hpctui {kind}",
        **top,
        "patternProperties": {f"^{ANCHOR_PREFIX}": {}},
        "definitions": builder.definitions,
    }


class _SchemaBuilder:
    """Builds the schemas of the model's types, and collects the definitions that they refer to."""

    def __init__(self, natives: Natives) -> None:
        self.natives = natives
        self.definitions: dict[str, Schema] = {}
        self._names: dict[type, str] = {}

    def mapping(self, struct: type) -> Schema:
        """Return the schema of a struct, with the other spellings of its keys."""
        shape = shape_of(struct)
        keys = {key: self.value(each, optional=True) for key, each in keys_of(shape, self.natives).items()}
        for key in REQUEST_KEYS if struct is JobSpec else ():
            keys[key]["anyOf"].append({"type": "string", "pattern": r"\$"})  # it may name a parameter
        spellings = {key: key for key in keys} | {alias: key for alias, key in ALIASES.items() if key in keys}
        others = {
            written: keys[key] | {"description": f"Another name for {key}.", "doNotSuggest": True}
            for spelling, key in spellings.items()
            for written in (spelling, spelling.replace("_", "-"))
            if written not in keys
        }
        required = [field.name for field in shape.fields if field.required]
        schema = {"type": "object", "properties": keys | others, "additionalProperties": False}
        return schema | ({"required": required} if required else {})

    def value(self, shape: inspect.Type, *, optional: bool = False) -> Schema:
        """Return the schema of a value of this type. `optional` allows null too."""
        forms = [form for option in options_of(shape) for form in self._forms(option)]
        forms += [{"type": "null"}] if optional else []
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _forms(self, shape: inspect.Type) -> list[Schema]:
        match shape:
            case inspect.StructType(cls=struct):
                short = self._forms(keys_of(shape, self.natives)[SHORT_FORMS[struct]]) if struct in SHORT_FORMS else []
                return [{"$ref": f"#/definitions/{self._define(struct)}"}, *short]
            case inspect.DictType(value_type=item):
                return [{"type": "object", "additionalProperties": self.value(item, optional=True)}]
            case inspect.CollectionType(item_type=item):
                return [{"type": "array", "items": self.value(item)}, self.value(item)]
            case inspect.LiteralType(values=values):
                return [{"enum": list(values)}]
            case inspect.BoolType():
                return [{"type": "boolean"}]
            case inspect.IntType(ge=least) | inspect.FloatType(ge=least):
                kind = "integer" if isinstance(shape, inspect.IntType) else "number"
                return [{"type": kind} if least is None else {"type": kind, "minimum": least}]
        return [_TEXT]

    def _define(self, struct: type) -> str:
        if struct not in self._names:
            taken = struct.__name__ in self._names.values()  # two adapters may give their options the same name
            self._names[struct] = f"{struct.__name__}{len(self._names) if taken else ''}"
            self.definitions[self._names[struct]] = self.mapping(struct)
        return self._names[struct]
