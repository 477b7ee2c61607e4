"""What holds for any document, edit and value. PyYAML is the independent reader."""

import itertools
import re

import yaml
from hypothesis import assume, event, given
from hypothesis import strategies as st

from hpctui.files.yaml.dialect import Dialect
from hpctui.files.yaml.editor import YamlEditor
from hpctui.files.yaml.writer import format_document, format_inline
from hpctui.model.errors import BadInput

EDITOR = YamlEditor(Dialect())
PIECES = [*"ab1 :#-,[]{}'\"\\&*!|>%?=\n\r\té😀\xa0\x85\u2028\ufeff\x1b", ": ", " #", "- ", "null", "~", "---", "<<"]

KEYS = st.sampled_from("abcde")
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=8
)
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | TEXTS, inner, max_size=3), max_leaves=5
)


class TextLoader(yaml.SafeLoader):
    """Reads every scalar as text, and still follows merges."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}


def loaded(text):
    return unshared(yaml.load(text, TextLoader) or {})


def unshared(value):
    if isinstance(value, dict):
        return {key: unshared(each) for key, each in value.items()}
    return [unshared(each) for each in value] if isinstance(value, list) else value


@st.composite
def documents(draw):
    """YAML in block and flow styles, with numbered comments, anchors, aliases and merges."""
    numbers, anchors = itertools.count(), {}

    def pick(*choices):
        return draw(st.sampled_from(choices))

    def comment(lead=" "):
        return pick("", f"{lead}# note{next(numbers)}.")

    def mapping(indent, depth):
        mappings = [name for name, kind in anchors.items() if kind == "mapping"]
        text = pick("", *(f"\n{indent}<<: *{name}{comment()}" for name in mappings))
        for key in draw(st.lists(KEYS, min_size=1, max_size=3, unique=True)):
            text += comment(f"\n{indent}") + f"\n{indent}{key}:{value(indent, depth - 1)}" + pick("", "", "\n")
        return text

    def value(indent, depth):
        deeper = indent + pick("  ", "    ")
        kind = pick("text", "block", "flow", *["alias"] * bool(anchors), *["mapping", "mapping", "list"] * (depth > 0))
        if kind == "alias":
            return f" *{pick(*anchors)}{comment()}"
        if kind == "mapping":
            text = comment() + mapping(deeper, depth)
        elif kind == "list":
            text = comment() + "".join(f"\n{deeper}-{value(deeper, depth - 1)}" for _ in range(pick(1, 2, 3)))
        elif kind == "flow":
            spread = f" {{a: x,{comment()}\n{deeper}b: [y]{comment()}\n{deeper}}}"
            text = pick(" [x, 'y z', ]", " {a: x, b: [y, z], c: {d: w}}", " {}", " []", spread) + comment()
        elif kind == "block":
            text = f" {pick('|', '|-', '|+', '>')}{comment()}\n{deeper}one\n\n{deeper}# two"
        else:
            text = pick(" größe😀", " 'it''s # here'", ' "a\\tb"', " a#b:c", f" two\n{deeper}lines") + comment()
        if pick(False, False, True):
            anchors[name := f"n{next(numbers)}"] = kind
            return f" &{name}{text}"
        return text

    return mapping("", 3) + "\n"


def paths_in(value):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [(step, *rest) for step in steps for rest in [(), *paths_in(value[step])]]


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def comments(text):
    return set(re.findall(r"# note\d+\.", text))


def comments_outside(text, key):
    """Those that are not on or below the line of this top-level key, before the next unindented line."""
    return comments(re.sub(rf"(?m)^{key}:.*(\n( .*)?$)*", "", text))


def check_edit(edit, text, path, argument, wanted, kept_comments):
    try:
        after = edit(text, path, argument)
    except BadInput:
        event("refused")
        return
    assert loaded(after) == wanted
    assert EDITOR.get_value(after, []) == (wanted or None)
    assert kept_comments <= comments(after)


@given(st.dictionaries(KEYS | TEXTS, VALUES, min_size=1, max_size=3))
def test_written_values_read_back_the_same(mapping):
    for text in (format_document(mapping), format_inline(mapping)):
        assert loaded(text) == mapping
        assert EDITOR.get_value(text, []) == mapping


@given(documents())
def test_a_document_reads_as_pyyaml_reads_it(text):
    assert EDITOR.get_value(text, []) == loaded(text)


@given(documents(), VALUES, st.data())
def test_setting_a_value_changes_nothing_else(text, value, data):
    wanted = loaded(text)
    path = data.draw(st.sampled_from(paths_in(wanted)))
    kept = comments(text) if isinstance(at(wanted, path), str) else comments_outside(text, path[0])
    at(wanted, path[:-1])[path[-1]] = value
    check_edit(EDITOR.set_value, text, path, value, wanted, kept)


@given(documents(), VALUES, st.data())
def test_adding_a_value_is_never_refused_and_keeps_every_comment(text, value, data):
    wanted = loaded(text)
    path = data.draw(
        st.sampled_from([each for each in [(), *paths_in(wanted)] if not isinstance(at(wanted, each), str)])
    )
    parent = at(wanted, path)
    step = "new" if isinstance(parent, dict) else len(parent)
    after = EDITOR.set_value(text, [*path, step], value)
    if isinstance(parent, dict):
        parent[step] = value
    else:
        parent.append(value)
    assert loaded(after) == wanted
    assert comments(after) == comments(text)


@given(documents(), st.data())
def test_removing_a_value_takes_only_the_mappings_that_it_empties(text, data):
    wanted = loaded(text)
    path = removed = data.draw(st.sampled_from(paths_in(wanted)))
    while (
        len(removed) > 1 and all(isinstance(step, str) for step in removed[-2:]) and len(at(wanted, removed[:-1])) == 1
    ):
        removed = removed[:-1]
    del at(wanted, removed[:-1])[removed[-1]]
    check_edit(EDITOR.set_value, text, path, None, wanted, comments_outside(text, path[0]))


@given(documents(), TEXTS, st.data())
def test_renaming_a_key_keeps_its_value_and_every_comment(text, name, data):
    wanted = loaded(text)
    path = data.draw(st.sampled_from([each for each in paths_in(wanted) if isinstance(each[-1], str)]))
    parent = at(wanted, path[:-1])
    assume(name not in parent)
    parent[name] = parent.pop(path[-1])
    check_edit(EDITOR.rename_key, text, path, name, wanted, comments(text))
