"""With no transport named, whatever `ssh HOST` can use is used."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from hpctui.model.errors import BadInput, LoginFailed
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport.host_config import HostConfig
from hpctui.transport.openssh import MasterLogin
from tests.support.sshd import Answers, asyncssh
from tests.support.waiting import eventually, until

HELLO, SAID = Command("echo hello"), Reply(0, b"hello\n")


@contextmanager
def master_of(server, sockets, *command):
    """The user's own ssh, logged in by a push."""
    server.configure(f"ControlPath {sockets}/master")
    server.approve()
    ssh = ["ssh", "-qM", "-F", server.ssh_config, server.name, *(command or ["-N"])]
    with subprocess.Popen(ssh, stdin=subprocess.PIPE) as process:
        try:
            eventually((sockets / "master").exists)
            yield
        finally:
            process.terminate()


async def test_a_master_saves_a_login_and_its_end_sends_no_push(serve, link_to, sockets):
    server = serve(push="")
    with master_of(server, sockets):
        link = link_to(server.cluster())
        assert await link.run(HELLO) == SAID
        assert server.connections == 1
    await until(lambda: not link.connected)
    with pytest.raises(LoginFailed, match="needs your answer"):
        await link.run(HELLO)
    assert server.pushes == 1


async def test_a_master_to_the_jump_host_saves_its_login(serve, link_to, sockets):
    jump, server = serve("jump", push=""), serve()
    with master_of(jump, sockets):
        server.configure(via=jump)
        assert await link_to(server.cluster()).run(HELLO) == SAID
        assert jump.connections == 1


async def test_a_master_with_no_session_to_spare_is_passed_over(serve, link_to, sockets):
    server = serve(max_sessions=1)
    with master_of(server, sockets, "tee in"):
        await until((server.home / "in").exists)
        assert await link_to(server.cluster()).run(HELLO) == SAID
        assert server.logins == 2


@pytest.mark.parametrize(
    ("line", "klist", "system"),
    [
        ("GSSAPIAuthentication yes", 0, True),
        ("GSSAPIAuthentication yes", 1, False),
        ("GSSAPIAuthentication no", 0, False),
        ("HostbasedAuthentication yes", 1, True),
        ("IdentityFile {}/token", 1, True),
    ],
)
async def test_the_system_ssh_is_used_for_what_only_it_can_do(
    serve, link_to, tmp_path, monkeypatch, line, klist, system
):
    (tmp_path / "klist").write_text(f"#!/bin/sh\nexit {klist}\n")
    (tmp_path / "klist").chmod(0o755)
    (tmp_path / "token.pub").write_text("sk-ssh-ed25519@openssh.com AAAA\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    server = serve()
    server.configure(line.format(tmp_path))
    link = link_to(server.cluster())
    assert await link.run(HELLO) == SAID
    assert isinstance(link._login, MasterLogin) == system


@pytest.mark.parametrize(
    ("transport", "offered", "message", "connections"),
    [(None, True, "Kerberos ticket", 2), ("asyncssh", True, "does not speak", 1), (None, False, "denied$", 1)],
)
async def test_a_refusal_by_a_kerberos_site_goes_to_the_system_ssh(
    serve, link_to, monkeypatch, transport, offered, message, connections
):
    methods = [b"gssapi-with-mic" if offered else b"hostbased"]
    monkeypatch.setattr(asyncssh.connection, "get_supported_server_auth_methods", lambda _: methods)
    server = serve()
    server.configure("GSSAPIAuthentication yes")
    with pytest.raises(LoginFailed, match=message):
        await link_to(server.cluster(transport=transport), Answers()).run(HELLO)
    assert server.connections == connections


@pytest.mark.parametrize(
    ("value", "path"),
    [("~/agent", "/h/agent"), ("%d/%r", "/h/al"), ("${RUN}/agent", "/run/agent"), ("$RUN", "/run"), ("none", "")],
)
def test_an_agent_that_an_old_ssh_leaves_unexpanded_is_found(monkeypatch, value, path):
    monkeypatch.setenv("HOME", "/h")
    monkeypatch.setenv("RUN", "/run")
    options = {"identityagent": [value], "hostname": ["x"], "port": ["22"], "user": ["al"]}
    assert HostConfig("x", options).agent == path


async def test_windows_is_refused_with_the_way_out(link_to, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(BadInput, match="WSL"):
            await link_to(ClusterSettings()).run(HELLO)


def test_the_commands_load_without_the_modules_that_windows_lacks():
    program = "import sys; sys.modules.update(fcntl=None, termios=None, pwd=None, grp=None); import hpctui.cli.main"
    subprocess.run([sys.executable, "-c", program], check=True)


async def test_a_base64_with_only_the_short_flag_still_carries_input(serve, link_to):
    server = serve()
    (server.home / "base64").write_text('#!/bin/sh\n[ "$1" = -d ] && exec /usr/bin/base64 -d\n')
    (server.home / "base64").chmod(0o755)
    (server.home / ".bash_profile").write_text("PATH=~:$PATH")
    assert await link_to(server.cluster()).run(Command("cat", stdin=b"hello\n")) == SAID
