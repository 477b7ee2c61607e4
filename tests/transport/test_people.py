"""A login that needs a person shows what it wants of them, and is never repeated without them."""

import asyncio

import pytest

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.shell import Command, Reply
from hpctui.transport.link import MAX_BROKEN_LOGINS
from hpctui.transport.prompts import Interview
from hpctui.transport.ssh_log import SshLog
from tests.support.sshd import Answers
from tests.support.waiting import until
from tests.transport.test_link import Hesitant

HELLO, SAID = Command("echo hello"), Reply(0, b"hello\n")
PUSH = "Enter 482 in your app"


@pytest.fixture(params=["the host", "a jump host", "a quiet ProxyCommand"])
def behind(request, serve):
    """Returns the server that makes these demands, and the one to log in to."""

    def make(**demands):
        if request.param == "the host":
            return (serve(**demands),) * 2
        gate, server = serve("gate", **demands), serve()
        if request.param == "a jump host":
            server.configure(via=gate)
        else:
            server.configure(f"ProxyCommand ssh -q -F {gate.ssh_config} -W %h:%p gate")
        return gate, server

    return make


async def stays_down(link):
    for _ in range(3):
        with pytest.raises(LoginFailed, match="needs your answer"):
            await link.run(HELLO)


@pytest.mark.parametrize("text", [PUSH, ""])
async def test_a_push_is_shown_at_once_and_sent_again_only_on_request(behind, link_to, transport, text):
    gate, server = behind(push=text, banner="Authorised users only")
    link = link_to(server.cluster(transport=transport), user := Answers())
    first = asyncio.create_task(link.run(HELLO))
    told = f"Authorised users only\n{text}".strip()
    await until(lambda: gate.pushes and "\n".join(user.notices) == told, explain=lambda: user.notices)
    gate.approve()
    assert await first == SAID
    gate.cut()
    await until(lambda: not link.connected)
    await stays_down(link)

    link.allow_login()
    unanswered = asyncio.create_task(link.run(HELLO))
    await until(lambda: gate.pushes == 2)
    gate.cut()
    with pytest.raises(Unreachable):
        await unanswered
    await stays_down(link)
    assert (gate.connections, gate.pushes, user.questions) == (2, 2, [])


async def test_a_server_that_begins_to_want_a_push_sends_none_unasked(behind, link_to, transport):
    gate, server = behind(banner="A banner needs nobody.\n")
    link = link_to(server.cluster(transport=transport), Answers())
    for _ in range(2):
        assert await link.run(HELLO) == SAID
        gate.cut()
        await until(lambda: not link.connected and server.idle)
    gate.push = PUSH
    await stays_down(link)
    assert (gate.connections, gate.pushes) == (3, 0)


async def test_a_question_that_the_server_gives_up_on_is_not_asked_again(serve, link_to, transport):
    server, user = serve(code="1"), Hesitant()
    link = link_to(server.cluster(transport=transport), user)
    first = asyncio.create_task(link.run(HELLO))
    await until(lambda: user.open)
    server.cut()
    user.answers = ["1"]
    if transport == "openssh":  # it notices only when it sends the answer
        user.ready.set()
    with pytest.raises(Unreachable):
        await first
    await stays_down(link)
    assert server.connections == 1


@pytest.mark.parametrize("fault", ["at the key", "at the shell"])
async def test_logins_that_break_off_are_not_tried_without_end(serve, link_to, transport, fault):
    server = serve()
    server.stalls = fault == "at the key"
    (server.home / ".bash_profile").write_text("echo >>tries; exit")
    link = link_to(server.cluster(transport=transport))
    for _ in range(MAX_BROKEN_LOGINS + 2):
        with pytest.raises(Unreachable) as failure:
            await link.run(HELLO)
    assert isinstance(failure.value, LoginFailed)
    assert (server.connections if server.stalls else len((server.home / "tries").read_text())) == MAX_BROKEN_LOGINS
    server.stalls = False
    (server.home / ".bash_profile").unlink()
    link.allow_login()
    assert await link.run(HELLO) == SAID


async def test_a_proxy_that_sends_the_user_to_a_web_page_is_shown_and_not_run_again(serve, link_to, transport):
    server = serve()
    server.configure("ProxyCommand sh -c 'echo Sign in at https://sso.invalid/7 >&2'")
    link = link_to(server.cluster(transport=transport), user := Answers())
    with pytest.raises(Unreachable):
        await link.run(HELLO)
    await stays_down(link)
    assert user.notices[0].startswith("Sign in at https://sso.invalid/7")


async def test_with_nobody_to_ask_a_push_is_logged_and_can_be_approved(serve, link_to, transport, caplog):
    server = serve(push=PUSH + "\x1b[2J")
    greeting = asyncio.create_task(link_to(server.cluster(transport=transport)).run(HELLO))
    await until(lambda: caplog.messages)
    server.approve()
    assert await greeting == SAID
    assert [PUSH in message and "\x1b" not in message for message in caplog.messages] == [True]


async def test_log_level_hides_a_banner_but_no_challenge(serve, link_to, transport):
    server = serve(push=PUSH, banner="Welcome\n")
    server.configure("LogLevel QUIET")
    greeting = asyncio.create_task(link_to(server.cluster(transport=transport), user := Answers()).run(HELLO))
    await until(lambda: user.notices)
    server.approve()
    assert await greeting == SAID
    assert user.notices == [PUSH]


@pytest.mark.parametrize(("kind", "touched"), [("ED25519-SK", True), ("ECDSA-SK-CERT", True), ("ED25519", False)])
def test_a_security_key_needs_a_person(kind, touched):
    interview = Interview(None)
    SshLog("login", interview, banners=True).feed(
        f"debug1: Server accepts key: me {kind} SHA256:x agent\r\n"
    )  # invented
    assert interview.needed_person == touched
