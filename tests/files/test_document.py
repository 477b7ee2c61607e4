import random
import re
from copy import deepcopy

import pytest
import yaml

from hpctui.files.document import get_value, rename_key, set_value
from hpctui.files.problems import BadFile
from hpctui.files.writer import Quoted
from hpctui.model.errors import BadInput
from hpctui.model.units import Duration

DRAFT = """\
# The nightly run
name: align   # short
defaults: {time: 30m, mem: 2G}

jobs:
  # first of all
  prepare:
    run: |  # two steps
      ./fetch
      ./unpack
    Partition: short  # quick
  simulate:
    after:
    - prepare  # needs the seeds
    command: [./sim, --fast]
    launcher: srun
# the end
"""
SHARED = """\
jobs:
  a: &base
    run: x
    time: 1h
    env: {K: v}
  b:
    <<: *base
    run: y
  c: *base
"""


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["name"], "align"),
        (["defaults", "memory"], "2G"),
        (["jobs", "prepare", "queue"], "short"),
        (["jobs", "prepare", "run"], "./fetch\n./unpack\n"),
        (["jobs", "simulate", "command"], ["./sim", "--fast"]),
        (["jobs", "simulate", "command", 1], "--fast"),
        (["jobs", "simulate", "command", "1"], "--fast"),
        (["jobs", "simulate", "command", 2], None),
        (["jobs", "simulate", "launcher", "name"], "srun"),
        (["jobs", "Prepare"], None),
        (["name", "deeper"], None),
    ],
)
def test_get(path, value):
    assert get_value(DRAFT, path) == value


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        ("name", "fit", "name: align ", "name: fit "),
        ("cluster", "pm", "2G}\n", "2G}\ncluster: pm\n"),
        ("defaults.memory", "4G", "mem: 2G", "mem: 4G"),
        ("defaults.time", Duration(5400), "30m", "1h30m"),
        ("defaults.time", None, "time: 30m, ", ""),
        ("defaults.memory", None, ", mem: 2G", ""),
        ("defaults.hold", True, "2G}", "2G, hold: true}"),
        ("defaults.setup", "a, b", "2G}", '2G, setup: "a, b"}'),
        ("jobs.prepare.queue", "long", "short  # quick", "long  # quick"),
        ("jobs.prepare.queue", None, "    Partition: short  # quick\n", ""),
        ("jobs.prepare.run", "./all", "|  # two steps\n      ./fetch\n      ./unpack", "./all  # two steps"),
        ("jobs.prepare.run", "./fetch\n./check\n", "./unpack", "./check"),
        ("jobs.prepare.env.A", "1", "# quick\n", "# quick\n    env:\n      A: 1\n"),
        ("jobs.simulate.after", ["prepare", "b"], "seeds\n", "seeds\n    - b\n"),
        ("jobs.simulate.command", ["./sim", "a b"], "--fast", "a b"),
        ("jobs.simulate.command.0", None, "./sim, ", ""),
        (
            "jobs.simulate.launcher.options",
            ["-l"],
            "launcher: srun",
            "launcher:\n      name: srun\n      options: [-l]",
        ),
        ("jobs.simulate.launcher.name", None, "    launcher: srun\n", ""),
        ("jobs.report", {"run": "a\nb"}, "srun\n", "srun\n  report:\n    run: |-\n      a\n      b\n"),
        ("jobs.report.time", None, "", ""),
    ],
)
def test_a_change_touches_nothing_else(path, value, old, new):
    assert set_value(DRAFT, path.split("."), value) == DRAFT.replace(old, new)


@pytest.mark.parametrize("text", ["", "# mine\n", "# mine", "---\n", "\ufeff# mine\r\n"])
def test_an_empty_draft_grows_and_shrinks(text):
    start = text.strip("\ufeff\r\n") + "\n" * bool(text)
    text = set_value(text, ["jobs", "a", "env", "K"], "v")
    assert text == start + "jobs:\n  a:\n    env:\n      K: v\n"
    text = set_value(text, ["jobs", "a", "env", "K"], None)
    assert text == start + "jobs:\n  a: {}\n"
    text = set_value(set_value(text, ["jobs", "a", "run"], "x"), ["name"], "n")
    assert text == start + "name: n\njobs:\n  a:\n    run: x\n"


def test_names_that_the_user_chose_have_one_spelling():
    text = "jobs:\n  mem: {run: x, env: {partition: a}}\n"
    assert get_value(text, ["jobs", "memory"]) is None
    assert "{partition: a, queue: b}" in set_value(text, ["jobs", "mem", "env", "queue"], "b")


def test_a_list_of_jobs():
    text = "jobs:\n- name: a  # one\n  run: x\n- name: b\n  run: y\n"
    assert set_value(text, ["jobs", 1, "name"], None) == text.replace("name: b\n  ", "")
    assert set_value(text, ["jobs", 0], None) == "jobs:\n- name: b\n  run: y\n"
    assert set_value(text, ["jobs", 2, "run"], "z") == text + "- run: z\n"


def test_a_copied_job_keeps_the_difference_between_a_flag_and_a_word(read):
    text = "jobs:\n  a: {command: [x], args: {flag: true, word: 'true'}}\n"
    text = set_value(text, ["jobs", "b"], get_value(text, ["jobs", "a"]))
    assert read(text).jobs["b"].args == {"flag": True, "word": "true"}
    assert read(set_value(text, ["jobs", "b", "args", "flag"], Quoted("true"))).jobs["b"].args["flag"] == "true"


@pytest.mark.parametrize("job", "abc")
@pytest.mark.parametrize(("path", "value"), [(["time"], "2h"), (["time"], None), (["env", "K"], "w"), ([], None)])
def test_other_jobs_never_change_through_an_anchor(job, path, value):
    text = set_value(SHARED, ["jobs", job, *path], value)
    assert get_value(text, ["jobs", job, *path]) == value
    for other in set("abc") - {job}:
        assert get_value(text, ["jobs", other]) == get_value(SHARED, ["jobs", other])


def test_a_merge_stays_where_it_can():
    assert set_value(SHARED, ["jobs", "b", "time"], "2h") == SHARED.replace("y\n", "y\n    time: 2h\n")


def test_a_place_for_anchors_is_shared_on_purpose():
    text = "x-big: &big {time: 1h}\njobs:\n  a: {<<: *big}\n"
    assert set_value(text, ["x-big", "time"], "2h") == text.replace("1h", "2h")


def test_rename():
    assert rename_key(DRAFT, ["jobs", "prepare"], "a: b") == DRAFT.replace("  prepare:", '  "a: b":')
    assert get_value(rename_key(SHARED, ["jobs", "b", "env", "K"], "L"), ["jobs"]) == {
        "a": {"run": "x", "time": "1h", "env": {"K": "v"}},
        "b": {"run": "y", "time": "1h", "env": {"L": "v"}},
        "c": {"run": "x", "time": "1h", "env": {"K": "v"}},
    }
    with pytest.raises(BadInput, match='"simulate" already'):
        rename_key(DRAFT, ["jobs", "prepare"], "simulate")
    with pytest.raises(BadInput, match="no such key"):
        rename_key(DRAFT, ["jobs", "gone"], "x")


def test_what_cannot_be_changed_is_refused():
    with pytest.raises(BadFile, match="not YAML"):
        set_value("jobs: [", ["name"], "x")
    with pytest.raises(BadInput, match="name has no place for first"):
        set_value(DRAFT, ["name", "first"], "x")
    with pytest.raises(BadInput, match="no place for 5"):
        set_value(DRAFT, ["jobs", "simulate", "command", 5], "x")
    with pytest.raises(BadInput, match="NUL"):
        set_value(DRAFT, ["name"], "a\0b")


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
                after, keeps_comments = set_value(text, path, None), False
                del parent[step]
                while len(path) > 1 and parents.pop() == {} and isinstance(path[-2], str):
                    path.pop()
                    del parents[-1][path[-1]]
            elif exists and action < 0.45 and isinstance(parent, dict):
                name = f"n{rng.randrange(10**6)}{some_text(rng)}"
                after, keeps_comments = rename_key(text, path, name), True
                parent[name] = parent.pop(step)
            else:
                value = some_value(rng, 2)
                after = set_value(text, path, value)
                if exists or isinstance(parent, dict):
                    parent[step] = value
                else:
                    parent.append(value)
            assert loaded(after) == wanted, (text, path, after)
            if keeps_comments:
                assert set(re.findall(r"note\d+\.", text)) <= set(re.findall(r"note\d+\.", after)), (text, path, after)
            text = after
