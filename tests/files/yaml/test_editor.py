"""Series of random edits to YAML in mixed styles, which PyYAML reads back."""

import random
import re
from copy import deepcopy

import pytest
import yaml

from hpctui.files.yaml.dialect import Dialect
from hpctui.files.yaml.editor import YamlEditor

EDITOR = YamlEditor(Dialect())
PIECES = [*"ab1 :#-,[]{}'\"\\&*!|>%?\n\n\té😀\u2028\x1b", ": ", " #", "- ", "null", "~", "---", "<<"]


def some_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(6))) if rng.random() < 0.6 else rng.choice(["x", "a\nb\n"])


def some_value(rng, depth):
    kind = rng.random() if depth else 1
    if kind < 0.4:
        return {f"k{rng.randrange(6)}": some_value(rng, depth - 1) for _ in range(rng.randrange(4))}
    if kind < 0.6:
        items = (some_value(rng, depth - 1) for _ in range(rng.randrange(4)))
        return [item for item in items if not isinstance(item, list)]
    return some_text(rng)


class Typist:
    """Writes YAML in mixed styles, with numbered comments, anchors, aliases and merges."""

    def __init__(self, rng):
        self.rng, self.count, self.anchors = rng, 0, {}

    def comment(self, lead=" "):
        self.count += 1
        return f"{lead}# note{self.count}." if self.rng.random() < 0.3 else ""

    def mapping(self, indent, depth):
        keys = [f"k{n}" for n in self.rng.sample(range(6), self.rng.randint(1, 4))]
        mappings = [name for name, is_mapping in self.anchors.items() if is_mapping]
        text = f"\n{indent}<<: *{self.rng.choice(mappings)}" if mappings and self.rng.random() < 0.4 else ""
        for key in keys:
            text += self.comment(f"\n{indent}") + f"\n{indent}{key}:{self.value(indent, depth - 1)}"
        return text + "\n" * (self.rng.random() < 0.2)

    def value(self, indent, depth, in_list=False):
        rng, deeper = self.rng, indent + " " * self.rng.choice([2, 4])
        kind = rng.choice(["map", "map", "list", "flow", "text", "alias"] if depth > 0 else ["text", "block", "flow"])
        if kind == "alias" and self.anchors:
            return f" *{rng.choice(list(self.anchors))}{self.comment()}"
        if kind == "map" and in_list:
            return " " + re.sub(r"^(\s*#.*)*\s*", "", self.mapping(indent + "  ", depth))
        if kind == "map":
            text = self.comment() + self.mapping(deeper, depth)
        elif kind == "list" and not in_list:
            at = rng.choice([indent, deeper])
            text = "".join(f"\n{at}-{self.value(at, depth - 1, True)}" for _ in range(rng.randint(1, 3)))
        elif kind == "flow":
            spread = f" [a,{self.comment()}\n{deeper}b{self.comment()}\n{deeper}]"
            text = rng.choice([" [a, 'b c', d]", " {k1: a, k2: [b, c], k3: {k0: d}}", " {}", " [a, b, ]", spread])
            text += self.comment()
        elif kind == "block":
            text = f" {rng.choice(['|', '|-', '>', '|+'])}{self.comment()}\n{deeper}one\n\n{deeper}two"
        else:
            text = rng.choice([" größe😀", " 'it''s'", ' "a\\tb"', f" two\n{deeper}lines"]) + self.comment()
            text += self.comment(f"\n{deeper}")
        if rng.random() < 0.25:
            name = f"a{len(self.anchors)}"
            self.anchors[name] = kind == "map"
            return f" &{name}{text}"
        return text


class TextLoader(yaml.SafeLoader):
    """An independent reading, in which every scalar is text."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}


def loaded(text):
    def unshared(value):
        if isinstance(value, dict):
            return {key: unshared(each) for key, each in value.items()}
        return [unshared(each) for each in value] if isinstance(value, list) else value

    return unshared(yaml.load(text, TextLoader) or {})


def some_place(rng, value):
    """A path, and the collections along it."""
    path, parents = [], []
    while True:
        steps = list(value) if isinstance(value, dict) else list(range(len(value)))
        fresh = f"new{rng.randrange(1000)}" if isinstance(value, dict) else len(value)
        path.append(rng.choice([*steps, *steps, fresh]))
        parents.append(value)
        if path[-1] not in steps or isinstance(value[path[-1]], str) or rng.random() < 0.3:
            return path, parents, path[-1] in steps
        value = value[path[-1]]


@pytest.mark.parametrize("seed", range(8))
def test_random_changes_give_the_intended_value_and_keep_comments(seed):
    rng = random.Random(seed)
    for _ in range(12):
        text = Typist(rng).mapping("", 3) + "\n"
        for _ in range(6):
            wanted = deepcopy(loaded(text))
            path, parents, exists = some_place(rng, wanted)
            parent, step, action = parents[-1], path[-1], rng.random()
            keeps_comments = not exists or isinstance(parent[step], str)
            if exists and action < 0.3:
                after, keeps_comments = EDITOR.set_value(text, path, None), False
                del parent[step]
                while len(path) > 1 and parents.pop() == {} and isinstance(path[-2], str):
                    path.pop()
                    del parents[-1][path[-1]]
            elif exists and action < 0.45 and isinstance(parent, dict):
                name = f"n{rng.randrange(10**6)}{some_text(rng)}"
                after, keeps_comments = EDITOR.rename_key(text, path, name), True
                parent[name] = parent.pop(step)
            else:
                value = some_value(rng, 2)
                after = EDITOR.set_value(text, path, value)
                if exists or isinstance(parent, dict):
                    parent[step] = value
                else:
                    parent.append(value)
            assert loaded(after) == wanted, (text, path, after)
            if keeps_comments:
                assert set(re.findall(r"note\d+\.", text)) <= set(re.findall(r"note\d+\.", after)), (text, path, after)
            text = after
