"""Reads and changes single values in the text of a workflow, settings or site file.

This is the YAML editor with hpctui's keys, so a path finds a key in any of its spellings.
"""

from hpctui.files.keys import DIALECT
from hpctui.files.plain import plain
from hpctui.files.yaml.editor import YamlEditor
from hpctui.files.yaml.values import ValuePath, value_at
from hpctui.files.yaml.writer import Plain

_EDITOR = YamlEditor(DIALECT)
get_value = _EDITOR.get_value
rename_key = _EDITOR.rename_key


def set_value(text: str, path: ValuePath, value: object) -> str:
    """Return the text with any value of the model written at the path. See `YamlEditor.set_value`."""
    return _EDITOR.set_value(text, path, plain(value))


def lookup(value: Plain, path: ValuePath) -> Plain:
    """Return the part of a value that the path leads to, or None."""
    return value_at(value, path, DIALECT.top)
