"""The installed program in a real terminal."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tmux(tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")

    def run(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout

    yield run
    run("kill-server")


def sees(tmux, *texts):
    def screen():
        return tmux("capture-pane", "-p")

    eventually(lambda: all(text in screen() for text in texts), explain=screen)


def test_the_wheel_runs_the_demo_outside_the_checkout(tmux, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for name in ("tui", "config"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("*.egg-info", "__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", installed, source], check=True
    )
    shutil.rmtree(source)
    assert (installed / "hpctui/presets/sites/summit.yaml").is_file()

    command = f"PYTHONPATH={installed} TMPDIR={tmp_path} {installed}/bin/hpctui demo; echo exit $?; sleep 600"
    tmux("new-session", "-d", "-x", "80", "-y", "24", command)
    sees(tmux, "diamond-", "simulate", "running")
    for key, text in (("2", "─ prepare"), ("3", "#LOCAL"), ("4", "FREE CPUS"), ("1", "✓ 11 done")):
        tmux("send-keys", key)
        sees(tmux, text)
    tmux("send-keys", "q")
    sees(tmux, "exit 0")
    assert list(tmp_path.glob("hpctui-demo-*/results/report"))


def test_a_crash_restores_the_terminal_and_names_its_log(tmux, tmp_path):
    (tmp_path / "broken.py").write_text(
        "from hpctui.cli.main import main\n"
        "from hpctui.ui.app import Dashboard\n"
        "Dashboard.action_help = lambda self: 1 / 0\n"
        "main(['-c', 'local'])\n"
    )
    tmux("new-session", "-d", "-x", "200", "-y", "24", f"{sys.executable} broken.py; echo exit $?; sleep 600")
    sees(tmux, "No jobs")
    tmux("send-keys", "?")
    sees(tmux, "unexpected error", "errors.log", "exit 1")
    assert "Traceback" not in tmux("capture-pane", "-p")
    assert tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0\n"
