import pytest

from hpctui.files.document import get_value, rename_key, set_value
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.writer import Quoted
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
