"""The installed program in a real terminal."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hpctui.__main__ import main
from tests.support import sshd
from tests.support.waiting import eventually
from tests.ui.test_logging_in import write_settings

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
    assert list(tmp_path.glob("hpctui-demo-*/diamond-*/results/report"))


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


def start(tmux, tmp_path, arguments):
    """Starts hpctui under a shell that reports its exit code and the terminal's modes, and returns its process id."""
    program = f"sh -c 'echo $$ >pid; exec {sys.executable} -m hpctui {arguments}'"
    report = 'code=$?; [ "$(stty -g)" = "$modes" ] && echo "restored, exit $code"; sleep 600'
    tmux(
        "new-session",
        "-d",
        "-x",
        "80",
        "-y",
        "24",
        "sh",
        "-c",
        f"ulimit -c 0; trap : INT; modes=$(stty -g); {program}; {report}",
    )
    return int(eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))


def ends_cleanly(tmux, number):
    sees(tmux, f"restored, exit {128 + number}")
    assert "Traceback" not in tmux("capture-pane", "-p", "-S-")
    assert tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT])
@pytest.mark.parametrize("command", ["", "status"])
def test_a_signal_at_a_prompt_restores_the_terminal_and_sends_no_answer(tmux, tmp_path, command, number):
    with sshd.started(tmp_path, code="1", banner="Authorised users only\n") as server:
        write_settings(server, transport="openssh" if number in (signal.SIGHUP, signal.SIGINT) else "asyncssh")
        pid = start(tmux, tmp_path, command)
        sees(tmux, "Authorised users only", "One-time code:")
        os.kill(pid, number)
        ends_cleanly(tmux, number)
        eventually(lambda: server.idle)
        assert server.refusals == 0


def test_bytes_that_are_not_utf8_leave_the_keys_working(tmux, tmp_path):
    start(tmux, tmp_path, "-c local")
    sees(tmux, "No jobs")
    tmux("send-keys", "/")
    for piece in ("e9", "78 c3", "a9", "ff"):  # é in Latin-1, x, é in UTF-8 in two reads, and no character at all
        tmux("send-keys", "-H", *piece.split())
    sees(tmux, "\ufffdxé\ufffd")
    tmux("send-keys", "Escape")
    eventually(lambda: "xé" not in tmux("capture-pane", "-p"))
    tmux("send-keys", "q")
    sees(tmux, "restored, exit 0")


def test_no_thread_wakes_often_while_no_key_comes(tmux, tmp_path):
    threads = Path(f"/proc/{start(tmux, tmp_path, '-c local')}/task")

    def wakings_at(age):
        sees(tmux, age)
        counts = ((each.name, (each / "status").read_text()) for each in threads.iterdir())
        return {name: int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", text)[1]) for name, text in counts}

    before, after = wakings_at(" 5s"), wakings_at("10s")
    del before[threads.parent.name]  # the main thread ticks and draws
    assert max(after[name] - before[name] for name in before.keys() & after.keys()) < 25  # with Textual, 50


def test_a_signal_ends_the_editor_with_the_dashboard(tmux, tmp_path, monkeypatch):
    (tmp_path / "editor").write_text(
        "trap 'stty echo; sleep 1; touch ended; exit' TERM\n"  # an editor that is slow to end
        "stty -echo; echo editing; while :; do sleep 0.1; done"
    )
    monkeypatch.setenv("VISUAL", "sh editor")
    (tmp_path / "a.yaml").write_text("run: 'true'\n")
    pid = start(tmux, tmp_path, "-c local compose a.yaml")
    sees(tmux, "#LOCAL")
    tmux("send-keys", "e")
    sees(tmux, "editing")
    os.kill(pid, signal.SIGTERM)
    ends_cleanly(tmux, signal.SIGTERM)
    assert (tmp_path / "ended").exists()


def test_closing_the_terminal_ends_the_dashboard_and_its_login(tmux, tmp_path):
    with sshd.started(tmp_path, push="Enter 482 in your app") as server:
        write_settings(server)
        start(tmux, tmp_path, "")
        sees(tmux, "Enter 482 in your app")
        server.approve()
        sees(tmux, "watched")
        tmux("kill-server")
        eventually(lambda: server.idle)


def test_the_dashboard_asks_slurm_before_it_reads_the_settings_and_only_once(tmux, tmp_path, monkeypatch):
    (squeue := tmp_path / "squeue").write_text(f"#!/bin/sh\necho asked >>{tmp_path}/calls")
    squeue.chmod(0o755)
    os.mkfifo(settings := tmp_path / "settings.yaml")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("HPCTUI_CONFIG", str(settings))
    start(tmux, tmp_path, "")
    eventually((tmp_path / "calls").exists)
    settings.write_text("clusters: {here: {scheduler: slurm, poll: 1h}}")
    sees(tmux, "No jobs")
    assert (tmp_path / "calls").read_text() == "asked\n"


def test_a_shell_that_completes_a_word_does_not_ask_slurm(monkeypatch):
    asked = []
    monkeypatch.setattr("hpctui.api.head_start.ask_for_the_queue", lambda: asked.append(True))
    monkeypatch.setattr(os, "isatty", lambda _: True)
    monkeypatch.setattr(sys, "argv", ["hpctui"])
    for name, value in {"_HPCTUI_COMPLETE": "bash_complete", "COMP_WORDS": "hpctui su", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        main()
    assert not asked
