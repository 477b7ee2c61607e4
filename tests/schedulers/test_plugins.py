"""Adapters that other packages install: that of docs/adapters.md, and broken ones."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from hpctui.schedulers import kit

PAGE = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text()


@pytest.fixture
def install(tmp_path):
    """Lays out a package as pip would, in a folder that only the commands of this test import from."""

    def lay_out(package, entry_points, modules):
        (about := tmp_path / "site" / f"{package.replace('-', '_')}-1.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        lines = (f"{name} = {target}\n" for name, target in entry_points.items())
        (about / "entry_points.txt").write_text("[hpctui.schedulers]\n" + "".join(lines))
        for name, text in modules.items():
            (tmp_path / "site" / f"{name}.py").write_text(text)

    return lay_out


@pytest.fixture
def command(tmp_path):
    def run(*arguments, code=0, **cluster):
        settings = {"clusters": {"mine": {"workdir": str(tmp_path / "work"), "poll": "1s"} | cluster}}
        (tmp_path / "config.yaml").write_text(json.dumps(settings))
        variables = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HPCTUI_CONFIG": str(tmp_path / "config.yaml")}
        line = [sys.executable, "-m", "hpctui", *arguments]
        done = subprocess.run(
            line, env=variables, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def block(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", PAGE)[1]


def test_the_adapter_of_the_docs_passes_the_suite_which_asks_first_and_leaves_nothing(install, command, tmp_path):
    project = tomllib.loads(block("toml"))["project"]
    install(project["name"], project["entry-points"]["hpctui.schedulers"], {"hpctui_spawn": block("python")})
    asked = command("doctor", "--prove", scheduler="spawn", code=1)
    assert re.search(r"This submits [0-9]+ tasks to mine(.*\n)+.*add --yes", asked)
    assert not (tmp_path / "work").exists()
    said = command("doctor", "--prove", "--yes", "--record", "kept", scheduler="spawn")
    points = dict(re.findall(r"(?m)^  (?=ok|note|FAIL)(?:(?=\S+ +(\w+)))(\S+)", said.partition("ok   history")[2]))
    not_tried = {"cancel_waiting", "hold", "hold_pending", "history", "nodes"}
    assert (len(points), {name for name, mark in points.items() if mark != "ok"}) == (16, not_tried)
    assert list((tmp_path / "work").iterdir()) == []
    assert any("spawn" in path.read_text() for path in (tmp_path / "kept").iterdir())


def test_the_suite_finds_an_adapter_that_lets_children_start_too_early(install, monkeypatch, tmp_path):
    careless = block("python").replace("for parent in parents", "for parent in ()").replace("weak_after=True", "")
    install("careless", {"spawn": "hpctui_spawn:Spawn"}, {"hpctui_spawn": careless})
    script = "import hpctui, hpctui.api.contract.points as all; del all.POINTS[1:]; print(hpctui.connect().prove())"
    (tmp_path / "config.yaml").write_text(f"clusters: {{mine: {{scheduler: spawn, poll: 1s, workdir: {tmp_path}}}}}")
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HPCTUI_CONFIG": str(tmp_path / "config.yaml")}
    said = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=True)
    assert "the tasks that are not done: expected {}, but got {'" in said.stdout


@pytest.mark.parametrize(
    ("module", "why"),
    [
        ("import not_there", "No module named 'not_there'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("Bad = 3", "no subclass of Scheduler"),
        ("from hpctui.schedulers.kit import Scheduler\nclass Bad(Scheduler): name = 'bad'", "it has no title, probe"),
    ],
)
def test_a_broken_adapter_breaks_only_itself(install, command, tmp_path, module, why):
    install("hpctui-bad", {"bad": "bad:Bad", "slurm": "bad:Bad", "time": "bad:Bad"}, {"bad": module})
    (tmp_path / "flow.yaml").write_text("{run: 'true', time: 5m, bad: {anything: 1}}")
    assert "#SBATCH --time" in command("render", "flow.yaml", "--scheduler", "slurm")
    assert re.search(f"note adapter .*bad.*{why}.*hpctui-bad", command("doctor", scheduler="local"))
    assert why in command("submit", "flow.yaml", scheduler="bad", code=2)


def test_an_adapter_is_imported_only_when_it_is_needed(install, command, tmp_path):
    install("loud", {"loud": "loud:Loud"}, {"loud": "print('imported')"})
    (tmp_path / "flow.yaml").write_text("run: 'true'")
    assert "imported" not in command("submit", "flow.yaml", "--wait", scheduler="local")


def test_the_page_names_all_of_the_kit():
    assert [name for name in kit.__all__ if not re.search(rf"\b{name}\b", PAGE)] == []
