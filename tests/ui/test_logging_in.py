"""Logins and first runs through the dashboard, against an SSH server inside the test."""

import pytest
import yaml

from hpctui.files.settings import config_path
from tests.support import sshd
from tests.support.dashboard import dashboard

# Invented: one running job whose log is ~/out.txt, in the format that the last argument asks for.
SQUEUE = r"""
squeue() {
    local format=${*: -1} mark
    mark=${format#*:} mark=${mark%%,*}
    printf "%s$mark" 170 N/A 170 RUNNING None 0:0 1700000000 1700000000 N/A 1:00:00 cpu=1 "$(id -un)" batch x n1 '' \
        "$HOME" '' out.txt '' watched
    echo '$'
}
"""


def write_settings(server, **settings):
    (server.home / ".bash_profile").write_text(SQUEUE + "sbatch() { :; }\n")
    (server.home / "out.txt").write_text("a line of the log\n")
    cluster = {"host": server.name, "ssh_config": str(server.ssh_config), "scheduler": "slurm"} | settings
    config_path(None).parent.mkdir(parents=True, exist_ok=True)
    config_path(None).write_text(yaml.safe_dump({"clusters": {"far": cluster}}))


async def answer(screen, host, code):
    await screen.sees(f"Log in to {host}")
    await screen.type(code)
    assert code not in screen.text
    await screen.press("enter")


@pytest.mark.parametrize("transport", ["asyncssh", "openssh"])
async def test_one_login_per_hop_serves_the_whole_sitting(tmp_path, transport):
    with sshd.started(tmp_path, "jump", code="111222") as jump, sshd.started(tmp_path, code="333444") as server:
        server.configure(via=jump)
        write_settings(server, transport=transport)
        async with dashboard() as screen:
            await answer(screen, "", "111222")
            await screen.until(lambda: jump.logins)
            await answer(screen, "", "333444")
            await screen.sees_row("watched", state="running")
            session = screen.app.client.session("far")
            for _ in range(50):
                taken = session.snapshot.taken
                screen.app.action_refresh()
                await screen.until(lambda taken=taken: session.snapshot.taken != taken)
            for view in range(3):
                (server.home / "out.txt").write_text(f"log view {view}\n" * (view + 3) + "x" * 100 * view)
                await screen.press("e", "e")
                await screen.sees(f"log view {view}")
            assert (jump.logins, server.logins) == (1, 1)

            jump.cut()
            await screen.sees("ctrl+r to log in", "○ far stale")
            await screen.sees_row("watched", "as last seen", state="running")
            assert jump.connections == 1
            await screen.press("ctrl+r")
            await answer(screen, "", "111222")
            await screen.until(lambda: jump.logins == 2)
            await answer(screen, "", "333444")
            await screen.sees("● far")
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("xdg-*/**/*") if path.is_file())
    assert b"333444" not in stored


async def test_a_dead_link_keeps_the_rows_and_comes_back_by_itself(tmp_path):
    with sshd.started(tmp_path) as server:
        write_settings(server, poll="1s")
        async with dashboard() as screen:
            await screen.sees_row("watched", state="running")
            server.configure("ProxyCommand false")
            server.cut()
            await screen.sees("○ far stale", "! far:")
            await screen.sees_row("watched", "as last seen", state="running")
            server.configure()
            await screen.sees("● far")
            await screen.no_longer_sees("as last seen")


async def test_an_unknown_host_key_is_shown_and_asked_about(tmp_path):
    with sshd.started(tmp_path) as server:
        write_settings(server)
        server.known_hosts.write_text("")
        async with dashboard() as screen:
            await screen.sees("Trust ", server.host_key.get_fingerprint())
            await screen.press("escape")
            await screen.sees("was not accepted")
            assert server.logins == 0
            await screen.press("ctrl+r")
            await screen.sees("Trust ")
            await screen.press("y")
            await screen.sees_row("watched", state="running")


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """A home folder of its own, and a PATH without any scheduler."""
    home = tmp_path / "home"
    (home / ".ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    return home


async def test_the_first_run_offers_the_ssh_hosts_and_saves_the_choice(tmp_path, bare_machine, monkeypatch):
    with sshd.started(tmp_path) as server:
        write_settings(server)
        config_path(None).unlink()
        (bare_machine / ".ssh/config").write_text(server.ssh_config.read_text())
        # ssh finds its settings through the password file, not through HOME.
        (bare_machine / "ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {bare_machine}/.ssh/config "$@"\n')
        (bare_machine / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", str(bare_machine), prepend=":")
        async with dashboard() as screen:
            await screen.sees("No scheduler here", "login, over SSH", "local: run jobs on this machine")
            await screen.press("enter")
            await screen.sees_row("watched", state="running")
            await screen.sees("Saved login")
    assert yaml.safe_load(config_path(None).read_text()) == {
        "clusters": {"login": {"host": "login", "scheduler": "slurm"}}
    }


async def test_local_is_never_chosen_silently(bare_machine):
    async with dashboard() as screen:
        await screen.sees("No scheduler here")
        await screen.press("escape")
        await screen.sees("no scheduler was found on this machine", "The jobs are not known")
    assert not config_path(None).exists()


async def test_where_two_schedulers_answer_the_user_is_asked(testbed, use_cluster):
    use_cluster("slurm").configure(scheduler=None)
    async with dashboard(read_only=True) as screen:
        await screen.sees("has several schedulers", "slurm", "htcondor")
        await screen.press("enter")
        await screen.sees("● test", "Saved test")
    assert yaml.safe_load(config_path(None).read_text())["clusters"]["test"]["scheduler"] == "slurm"


async def test_a_push_is_shown_while_it_waits_and_repeated_only_by_a_key(tmp_path, monkeypatch):
    monkeypatch.setattr("hpctui.ui.dialogs.login.NOTICE_LINGER", 0)
    with sshd.started(tmp_path, push="Enter [b]482 in your app") as server:
        write_settings(server, poll="1s")
        async with dashboard() as screen:
            for pushes in (1, 2):
                await screen.sees("Logging in to login", "Enter [b]482 in your app")
                server.approve()
                await screen.sees("● far")
                await screen.no_longer_sees("482")
                server.cut()
                await screen.sees("ctrl+r to log in")
                assert server.pushes == pushes
                await screen.press("ctrl+r")


async def test_a_long_banner_does_not_hide_the_question(tmp_path):
    with sshd.started(tmp_path, code="111222", banner="a rule\n" * 60 + "the last rule\n") as server:
        write_settings(server)
        async with dashboard(size=(80, 24)) as screen:
            await screen.sees("the last rule", "One-time code:")
            await screen.no_longer_sees("Logging in to")
            await answer(screen, "login", "111222")
            await screen.sees_row("watched")
