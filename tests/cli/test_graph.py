import re
import subprocess
import sys

import pytest

from hpctui.model.spec import DependencyKind
from tests.drawing.reading import read_edges
from tests.support.cluster import hpctui

FLOW = """
name: align
defaults: {time: 30m}
jobs:
  prepare: {run: "true"}
  simulate: {after: [prepare], array: 1-4, run: "test $HPCTUI_INDEX != 3"}
  report: {after: [simulate], run: "true"}
  alert: {after_failed: [simulate], run: "true"}
"""
EDGES = [
    ("prepare", DependencyKind.OK, "simulate"),
    ("simulate", DependencyKind.OK, "report"),
    ("simulate", DependencyKind.FAILED, "alert"),
]


def test_a_file_is_drawn_with_no_cluster(tmp_path):
    (tmp_path / "flow.yaml").write_text(FLOW)
    drawing, _, legend = hpctui("graph", tmp_path / "flow.yaml").stdout.partition("\n\n")
    assert read_edges(drawing.splitlines())[1] == EDGES
    assert "4 tasks" in drawing and "≤ 30m" in drawing
    assert legend == "──▶ after success  ┄✗▶ after failure\n"


def test_nothing_is_folded_or_cut(tmp_path):
    names = {f"{'long' * 20}{at}" for at in range(12)}
    (tmp_path / "flow.yaml").write_text("jobs:\n" + "".join(f"  {name}: {{run: x}}\n" for name in names))
    assert read_edges(hpctui("graph", tmp_path / "flow.yaml").stdout.splitlines())[0] == names


def test_a_run_is_drawn_with_its_states(local):
    run = local.finish(FLOW, code=1)
    text = hpctui("graph", run).stdout
    assert re.search(r"✗ failed ■+×+ 3/4", text) and "✗ 1 failed" in text and "⊗ blocked" in text
    dot = hpctui("graph", f"{run}/report", "--format", "dot").stdout
    assert '"simulate" [label="simulate\\nfailed 3/4", color=red];' in dot
    assert '"simulate" -> "alert" [label=after_failed, style=dotted];' in dot


def test_dot_keeps_names_as_text(tmp_path):
    (tmp_path / "flow.yaml").write_text(r"""jobs: {'a"; x\': {run: x}, 'b&lt;': {run: x, after: ['a"; x\']}}""")
    assert r'  "a\"; x\\" -> "b&amp;lt;";' in hpctui("graph", tmp_path / "flow.yaml", "--format", "dot").stdout


@pytest.mark.parametrize(
    ("target", "code", "message"),
    [("missing.yaml", 2, "missing.yaml"), ("nothing-7f3k", 1, "there is no run or job"), ("", 2, "name a workflow")],
)
def test_what_is_not_there_is_named(local, target, code, message):
    assert message in hpctui("graph", target, code=code).stderr


def test_a_cycle_is_refused(tmp_path):
    (tmp_path / "flow.yaml").write_text("jobs: {a: {run: x, after: [b]}, b: {run: x, after: [a]}}")
    assert "flow.yaml:1" in hpctui("graph", tmp_path / "flow.yaml", code=2).stderr


def test_the_command_loads_no_interface_until_it_draws_and_never_textual():
    script = """
import sys, hpctui.cli.reports
assert not {"rich", "textual"} & sys.modules.keys()
import hpctui.drawing.export
assert "textual" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
