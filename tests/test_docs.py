"""The manual agrees with the product."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import hpctui
from hpctui.cli.main import main
from hpctui.files.settings import load_settings
from hpctui.files.sites import load_site
from hpctui.model.site import Site
from hpctui.planning.opening import open_workflow
from hpctui.schedulers.registry import NATIVE_OPTIONS
from hpctui.ui.keymap import ACTIONS
from hpctui.ui.queue.columns import COLUMNS
from hpctui.ui.queue.pane import QueuePane

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(text, id=f"{page.stem}-{at}")
    for page in PAGES
    for at, text in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_yaml_example_loads(text, tmp_path):
    keys, path = set(yaml.safe_load(text)), tmp_path / "example.yaml"
    for script in re.findall(r"script: ([\w./]+)", text):
        (tmp_path / script).write_text("true\n")
    fragment = keys <= {*NATIVE_OPTIONS, "launcher"}
    path.write_text(text + "command: ./program\n" * fragment)
    if "clusters" in keys:
        assert load_settings(path, NATIVE_OPTIONS).clusters
    elif "scheduler" in keys:
        assert load_site(str(path), NATIVE_OPTIONS) != Site()
    else:
        assert open_workflow(path).workflow.jobs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_command_flag_key_and_column_is_in_the_manual():
    commands, keys, settings = ((ROOT / f"docs/{name}.md").read_text() for name in ("commands", "keys", "settings"))
    assert main.get_command(None, "") is None and sorted(main.commands) == main.list_commands(None)
    for name, command in main.commands.items():
        assert f"`{name}" in commands
        assert all(
            any(flag in commands for flag in option.opts) for option in command.params if option.opts[0][0] == "-"
        )
    assert all(f"`{name}`" in keys for name in [*ACTIONS, *(each.id for each in QueuePane.BINDINGS if each.id)])
    assert all(f"`{name}`" in settings for name in COLUMNS)


def test_the_python_examples_run_and_print_nothing(tmp_path):
    program = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "report.txt").read_text() == "all is well\n"


def test_every_public_python_name_is_in_the_manual():
    page = (ROOT / "docs/python.md").read_text()
    methods = {name for kind in (hpctui.Cluster, hpctui.Run, hpctui.Job) for name in dir(kind)}
    for name in {*hpctui.__all__, *methods}:
        assert name.startswith("_") or re.search(rf"`(hpctui\.)?{name}\b", page), name


def test_every_source_file_that_the_architecture_page_names_exists():
    package = Path(hpctui.__file__).parent
    named = re.findall(r"`((?:\w+/)+\w+\.(?:py|sh))`", (ROOT / "docs/architecture.md").read_text())
    assert named
    assert [name for name in named if not any((base / name).exists() for base in (package, package.parent, ROOT))] == []
