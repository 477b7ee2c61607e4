"""How often a link logs in, and when it asks."""

import asyncio
import subprocess
import sys

import pytest

from hpctui.model.errors import Inconclusive, LoginFailed, Unreachable
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport import prompts
from hpctui.transport.builtin import login
from tests.support import sshd
from tests.support.sshd import Answers
from tests.support.waiting import until

HELLO, SAID = Command("echo hello"), Reply(0, b"hello\n")


class Hesitant(Answers):
    """Answers once `ready` is set."""

    def __init__(self, *answers):
        super().__init__(*answers)
        self.ready = asyncio.Event()
        self.open = 0

    async def ask(self, question):
        self.open += 1
        try:
            await self.ready.wait()
        finally:
            self.open -= 1
        return await super().ask(question)


def test_making_a_link_does_not_import_asyncssh():
    program = """
import sys
from hpctui.model.settings import ClusterSettings
from hpctui.transport.link import Link
Link(ClusterSettings(host="x"), None)
assert "asyncssh" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("max_sessions", [1, 10])
async def test_one_login_a_hop_serves_a_sitting_and_after_a_drop_the_user_decides(
    serve, link_to, transport, max_sessions
):
    jump, server = serve("jump", code="111111"), serve(code="222222", max_sessions=max_sessions)
    server.configure(via=jump)
    user = Answers("111111", "222222", "111111", "222222")
    link = link_to(server.cluster(transport=transport), user)
    views = [link.run(HELLO, slow=True) for _ in range(3)]
    assert await asyncio.gather(*(link.run(HELLO) for _ in range(50)), *views) == [SAID] * 53
    assert (jump.connections, jump.logins, server.connections, server.logins) == (1, 1, 1, 1)
    assert [("One-time code" in question.text, question.secret) for question in user.questions] == [(True, True)] * 2

    link.allow_login()  # A key pressed while all is well allows nothing later.
    jump.cut()
    await until(lambda: not link.connected)
    for _ in range(3):
        with pytest.raises(LoginFailed, match="needs your answer"):
            await link.run(HELLO)
    assert (jump.connections, len(user.questions)) == (1, 2)

    link.allow_login()
    assert await link.run(HELLO, slow=True) == SAID
    assert (jump.logins, server.logins) == (2, 2)
    await link.close()
    await until(lambda: jump.idle and server.idle)


async def test_a_login_by_key_alone_comes_back_by_itself(serve, link_to, transport):
    server = serve()
    link = link_to(server.cluster(transport=transport))
    running = asyncio.create_task(link.run(Command("touch in; sleep 600")))
    await until(lambda: link.connected and (server.home / "in").exists())
    server.cut()
    with pytest.raises(Unreachable, match="lost the connection to login"):
        await running
    await until(lambda: server.idle)
    assert await link.run(HELLO) == SAID
    assert server.logins == 2


@pytest.mark.parametrize("demand", ["code", "password"])
@pytest.mark.parametrize(
    ("answers", "cause", "refusals"),
    [(["wrong"] * 9, "(?i)permission denied", 1), ([], "cancelled", 0), (None, "terminal|(?i:denied)", 0)],
)
async def test_a_failed_login_is_not_tried_again(serve, link_to, transport, demand, answers, cause, refusals):
    server = serve(**{demand: "right"})
    user = None if answers is None else Answers(*answers)
    link = link_to(server.cluster(transport=transport), user)
    failures = await asyncio.gather(*(link.run(HELLO) for _ in range(3)), return_exceptions=True)
    assert [type(failure) for failure in failures] == [LoginFailed] * 3
    with pytest.raises(LoginFailed, match=cause):
        await link.run(HELLO)
    await until(lambda: server.idle)
    assert (server.connections, server.refusals) == (1, refusals)
    if user:
        user.answers = ["right"]
        link.allow_login()
        assert await link.run(HELLO) == SAID


async def test_a_refusal_by_the_jump_host_is_not_tried_again(serve, link_to, transport):
    jump, server = serve("jump"), serve()
    jump.user_key = server.user_key
    server.configure(via=jump)
    link = link_to(server.cluster(transport=transport))
    for _ in range(2):
        with pytest.raises(LoginFailed, match=r"(?i)permission denied"):
            await link.run(HELLO)
    assert jump.connections == 1


async def test_a_dead_host_behind_a_jump_host_does_not_keep_asking_for_codes(serve, link_to, transport, tmp_path):
    jump = serve("jump", code="1")
    with sshd.started(tmp_path) as server:
        server.configure(via=jump)
    link = link_to(server.cluster(transport=transport), Answers("1", "1"))
    with pytest.raises(Unreachable, match="can't reach login"):
        await link.run(HELLO)
    with pytest.raises(LoginFailed):
        await link.run(HELLO)
    assert jump.logins == 1
    await until(lambda: jump.idle)


async def test_a_failing_setup_or_a_dead_shell_costs_no_new_login(serve, link_to, transport):
    server = serve(code="1", max_sessions=1)
    link = link_to(server.cluster(transport=transport, setup=("test -e mended",)), Answers("1"))
    with pytest.raises(Unreachable, match="setup"):
        await link.run(HELLO)
    (server.home / "mended").touch()
    with pytest.raises(Unreachable, match="lost"):
        await link.run(Command("kill $$; sleep 600"), slow=True)
    assert await link.run(HELLO, slow=True) == SAID
    assert server.connections == 1


async def test_a_silent_server_times_out_and_is_then_found_dead(serve, link_to, transport):
    server = serve()
    server.configure("ServerAliveInterval 1", "ServerAliveCountMax 1")
    link = link_to(server.cluster(transport=transport))
    await link.run(HELLO)
    server.freeze()
    with pytest.raises(Inconclusive, match="no answer"):
        await link.run(Command("true", timeout=0.1))
    with pytest.raises(Unreachable, match="lost the connection"):
        await link.run(HELLO)
    assert not link.connected
    assert await link.run(HELLO) == SAID


async def test_a_caller_that_leaves_does_not_end_the_login(serve, link_to, transport):
    server, user = serve(code="1"), Hesitant("1")
    link = link_to(server.cluster(transport=transport), user)
    leaving = asyncio.create_task(link.run(HELLO))
    await until(lambda: user.open)
    leaving.cancel()
    user.ready.set()
    assert await link.run(HELLO) == SAID
    assert server.connections == 1


async def test_closing_takes_back_an_open_question(serve, link_to, transport):
    server, user = serve(code="1"), Hesitant("1")
    link = link_to(server.cluster(transport=transport), user)
    waiting = asyncio.create_task(link.run(HELLO))
    await until(lambda: user.open)
    await link.close()
    with pytest.raises(Unreachable, match="closed"):
        await waiting
    await until(lambda: server.idle and not user.open)
    assert server.refusals == 0


async def test_the_time_that_the_user_takes_is_not_held_against_the_server():
    class Slow(Answers):
        async def ask(self, question):
            await asyncio.sleep(0.05)
            return "1"

    interview = prompts.Interview(Slow())
    async with interview.deadline(0.01):
        assert await interview.ask("login", "Code:") == "1"


async def test_a_question_holds_nothing_that_a_terminal_would_obey():
    user = Answers("1")
    await prompts.Interview(user).ask("login", "Welcome\r\n\x1b[2JCode: ")
    assert user.questions == [prompts.Question("login", "Welcome\n␛[2JCode:", True)]


async def test_a_closed_port_is_named_and_may_be_tried_again(link_to, transport, tmp_path):
    with sshd.started(tmp_path) as server:
        link = link_to(server.cluster(transport=transport))
    for _ in range(2):
        with pytest.raises(Unreachable, match=f"can't reach login.*port {server.port}.*Connection refused") as failure:
            await link.run(HELLO)
        assert not isinstance(failure.value, LoginFailed)


async def test_a_server_that_never_greets_is_given_up(serve, link_to, transport, monkeypatch):
    monkeypatch.setattr(login, "CONNECT_TIMEOUT", 0.3)
    monkeypatch.setattr("hpctui.transport.openssh.LOGIN_TIMEOUT", 0.3)
    server = serve()
    server.configure("ProxyCommand sleep 600")
    with pytest.raises(Unreachable, match="did not answer in time"):
        await link_to(server.cluster(transport=transport)).run(HELLO)


async def test_a_host_that_looks_like_an_option_is_refused(link_to, transport):
    with pytest.raises(Unreachable, match="not a host name"):
        await link_to(ClusterSettings(host="-V", transport=transport)).run(HELLO)


async def test_a_missing_ssh_is_named(serve, link_to, transport, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unreachable, match=r"can't run ssh: .* installed"):
        await link_to(serve().cluster(transport=transport)).run(HELLO)


async def test_a_bad_ssh_config_is_named_with_its_line(serve, link_to, transport):
    server = serve()
    server.configure("Prot 22")
    with pytest.raises(Unreachable, match="line 2: Bad configuration option: prot"):
        await link_to(server.cluster(transport=transport)).run(HELLO)
