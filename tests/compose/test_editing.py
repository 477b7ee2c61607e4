"""Drafts, and the changes that a form makes to their text."""

from pathlib import Path

import pytest

from hpctui.compose import editing, starting
from hpctui.compose.draft import Draft, WouldOverwrite, kept_drafts
from hpctui.compose.fields import job_fields, workflow_fields
from hpctui.compose.preview import RunIds, preview
from hpctui.compose.summary import totals
from hpctui.files.document import get_value
from hpctui.files.schema import json_schema
from hpctui.files.workflow import read_workflow
from hpctui.files.yaml import editor
from hpctui.model.errors import BadInput
from hpctui.model.spec import DependencyKind
from hpctui.planning.attempts import Destination
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS

FIELDS = {".".join(field.keys): field for field in job_fields()}
SHAPES = [
    "jobs:\n  a: {run: ls}\n  b:\n    run: ls\n    depends_on: a  # first\n",
    "jobs:\n  - {name: a, run: ls}\n  - name: b\n    run: ls\n    after: [a]  # first\n",
]


def jobs(text):
    return read_workflow(text, Path("flow.yaml"), NATIVE_OPTIONS).workflow.jobs


def seen(text, scheduler="slurm"):
    return preview(text, Path("flow.yaml"), Destination(SCHEDULERS[scheduler]()), RunIds())


def test_every_key_of_the_schema_has_a_field():
    schema = json_schema("workflow", NATIVE_OPTIONS)
    keys = {key for key, value in schema["properties"].items() if not value.get("doNotSuggest")}
    assert {field.keys[0] for field in (*job_fields(), *workflow_fields())} == keys - {"jobs", *DependencyKind}
    assert {"launcher.resource_sets", "htcondor.requirements", "slurm.directives"} <= FIELDS.keys()


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("run", "a: b # c", "a: b # c"),
        ("run", "one\n  two", "one\n  two\n"),
        ("command", "./sim 'a b' '' $HPCTUI_INDEX", ["./sim", "a b", "", "$HPCTUI_INDEX"]),
        ("modules", "[]", []),
        ("each", "echo a b\necho c", ["echo a b", "echo c"]),
        ("sweep", "lr: [0.10, 1e-3]\nmem: [a]", {"lr": ["0.10", "1e-3"], "mem": ["a"]}),
        ("args", 'fast: true\nword: "true"', {"fast": "true", "word": "true"}),
        ("steps", "- {command: [a, b], tasks: 2}", [{"command": ["a", "b"], "tasks": "2"}]),
        ("account", "0123", "0123"),
        ("launcher.name", "srun", "srun"),
    ],
)
def test_what_is_typed_is_stored_and_shown_again(key, typed, value):
    field = FIELDS[key]
    stored = get_value(field.put("time: 1h\n", (), typed), field.keys[:1])
    assert stored == value
    assert field.holding(stored).text(stored) == typed


@pytest.mark.parametrize(("key", "value"), [("command", ["a\nb"]), ("setup", ["if a\nthen b\nfi"]), ("time", ["1h"])])
def test_a_value_that_its_field_cannot_hold_is_typed_as_yaml(key, value):
    field = FIELDS[key].holding(value)
    assert field.value(field.text(value)) == value


@pytest.mark.parametrize(("key", "typed"), [("command", "a 'b"), ("sweep", "lr: [1")])
def test_half_typed_values_are_refused(key, typed):
    with pytest.raises(BadInput, match="close the"):
        FIELDS[key].value(typed)


@pytest.mark.parametrize("text", SHAPES)
def test_children_follow_their_parent(text):
    renamed = editing.rename_job(text, "flow", "a", "no: [x]")
    assert jobs(renamed)["b"].after == ("no: [x]",)
    assert "# first" in renamed
    assert {name: job.after for name, job in jobs(editing.delete_job(text, "flow", "a")).items()} == {"b": ()}
    assert jobs(editing.duplicate_job(text, "flow", "b", "c"))["c"] == jobs(text)["b"]
    with pytest.raises(BadInput, match="cycle"):
        editing.set_parents(text, "flow", "a", {"b": [DependencyKind.ANY]})


def test_nameless_jobs_keep_their_names_when_one_goes():
    text = "jobs:\n  - run: a\n  - run: b\n  - {run: c, after: job2}\n"
    left = jobs(editing.delete_job(text, "flow", "job1"))
    assert {name: (job.run, job.after) for name, job in left.items()} == {"job2": ("b", ()), "job3": ("c", ("job2",))}


def test_a_single_job_can_be_joined_emptied_and_deleted():
    text = "# About\nrun: ls  # why\n"
    assert editing.add_job(text, "flow", "b", {"run": "x"}).count("#") == 2
    assert list(editing.jobs_of(editing.set_field(text, "flow", "flow", FIELDS["run"], ""), "flow")) == ["flow"]
    assert editing.jobs_of(editing.delete_job(text, "flow", "flow"), "flow") == {}


def test_a_preview_shows_what_is_right_beside_what_is_wrong():
    found = seen("jobs:\n  a: {run: ls, time: 60, cpus: 2}\n  b: {after: c}\n")
    assert {each.path for each in found.problems} == {("jobs", "a", "time"), ("jobs", "b"), ("jobs", "b", "after")}
    assert "--cpus-per-task=2" in found.files_of("a")["scripts/a.sh"]


def test_totals():
    found = totals(
        seen("""
        jobs:
          a: {run: x, array: 1-10, time: 30m, cpus: 4}
          b: {run: x, nodes: 2, tasks_per_node: 8, gpus: 4, time: 2h}
          c: {run: x, slurm: {directives: [--exclusive]}}
        """).plan
    )
    assert (found.jobs, found.tasks, found.core_hours, found.gpu_hours, found.node_hours) == (3, 12, 52, 16, 4)
    assert (found.unlimited, found.not_counted) == (["c"], ["native directives"])


def test_saving_never_replaces_text_that_it_has_not_seen(tmp_path):
    file = tmp_path / "flow.yaml"
    draft = starting.from_file(file)
    draft.change(lambda _: "run: mine\n")
    file.write_text("run: theirs\n")
    for each in (draft, Draft("run: other\n")):
        with pytest.raises(WouldOverwrite):
            each.save(file)
    assert file.read_text() == "run: theirs\n"


def test_unsaved_changes_come_back_only_over_the_text_that_they_were_made_to(tmp_path):
    file = tmp_path / "flow.yaml"
    file.write_text("run: a\n")
    draft = starting.from_file(file)
    draft.change(lambda _: "run: b\n")
    draft.keep()
    resumed = starting.from_file(file)
    assert (resumed.text, resumed.undo(), resumed.text) == ("run: b\n", True, "run: a\n")
    file.write_text("run: c\n")
    assert starting.from_file(file).text == "run: c\n"
    assert [kept.text for kept in kept_drafts().values()] == ["run: b\n"]


_C = "c: {run: ls, afterany: [a, b]}"
FANS = [
    f"jobs:\n  a: {{run: ls}}\n  # one\n  b:\n    run: ls\n    after: a  # two\n\n  {_C}\nname: x\n",
    "jobs:\n- {name: a, run: ls}\n# one\n- name: b\n  run: ls\n  after: a  # two\n"
    "-\n  name: c\n  run: ls\n  afterany: [a, b]\n",
    f"x-a: &a {{after: a}}  # one\njobs:\n  a: &r {{run: ls}}\n  b: {{<<: [*a, *r]}}  # two\n  {_C}\n",
    f"x-a: &a [a]  # one\njobs:\n  a: {{run: ls}}\n  b: {{run: ls, after: *a}}  # two\n  {_C}\n",
    f"# one\njobs: {{a: {{run: ls}}, b: {{run: ls, after: a}},\n  {_C}}}  # two\n",
]


@pytest.mark.parametrize("text", FANS)
def test_a_fan_follows_its_parent(text):
    renamed = editing.rename_job(text, "flow", "a", "z")
    assert (jobs(renamed)["b"].after, jobs(renamed)["c"].after_any) == (("z",), ("z", "b"))
    assert "# one" in renamed and "# two" in renamed
    left = jobs(editing.delete_job(text, "flow", "a"))
    assert [(name, job.run, job.after, job.after_any) for name, job in left.items()] == [
        ("b", "ls", (), ()),
        ("c", "ls", (), ("b",)),
    ]


def test_a_wide_fan_is_not_read_once_for_each_job(monkeypatch):
    text = "jobs:\n  a: {run: ls}\n" + "".join(f"  j{n}:\n    run: ls\n    after: [a]\n" for n in range(300))
    read, parse = [], editor.parse
    monkeypatch.setattr(editor, "parse", lambda text, name: read.append(len(text)) or parse(text, name))
    assert editing.rename_job(text, "flow", "a", "z") == text.replace("  a:", "  z:").replace("[a]", "[z]")
    assert sum(read) < 20 * len(text)


def test_the_preview_of_a_script_on_this_machine_has_the_path_that_is_submitted(tmp_path):
    (tmp_path / "a.sh").write_text("#!/bin/sh\nscontrol show job $SLURM_JOB_ID | grep Command=\n")
    found = preview("script: a.sh", tmp_path / "flow.yaml", Destination(SCHEDULERS["slurm"]()), RunIds())
    assert f"ln -s {tmp_path}/a.sh " in found.files["scripts/flow.sh"]
