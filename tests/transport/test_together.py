"""Commands that share a request must behave as they do alone."""

import asyncio
import gc

import pytest

from hpctui.model.errors import Inconclusive, Refused, Unreachable
from hpctui.model.shell import Command, Reply
from hpctui.transport.shell import Shell
from hpctui.transport.together import together
from tests.support.waiting import until
from tests.transport.test_shell import SLEEPER, gone, here, place  # noqa: F401

ODD = [
    Command("printf 'no line end 007'; echo said >&2; exit 3"),
    Command("cd /; export LEFT=over; set -e; umask 777; exec true"),
    Command('echo "$PWD $LEFT $# $(umask) $-"'),
    Command("cat", stdin="it's \\n $(false) 100%s\r\n\t€".encode() + b"\xff\n\n"),
    Command("cat; printf 'a\\0b'"),
    Command("true", stdin=b"never read" * 20_000),
    Command("echo early\necho 'an open quote 2>/dev/null"),
    Command("cat", stdin=b"a\0b"),
]


@pytest.fixture
def requests(monkeypatch):
    sent, run = [], Shell.run
    monkeypatch.setattr(Shell, "run", lambda shell, command: sent.append(command) or run(shell, command))
    return sent


def without_line_numbers(reply):
    return reply.code, reply.stdout, reply.stderr.rpartition(b": ")[2]


@pytest.mark.parametrize("eager", [False, True])
async def test_commands_get_the_replies_that_they_get_alone(place, requests, eager):  # noqa: F811
    if eager:  # as under Textual, from Python 3.12 on
        asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    link = place.link()
    joined = await together(*map(link.run, ODD))
    assert len(requests) == 2  # the one with a NUL goes alone
    alone = [await link.run(command) for command in ODD]
    assert list(map(without_line_numbers, joined)) == list(map(without_line_numbers, alone))


async def test_steps_of_several_commands_share_each_round(here, requests):  # noqa: F811
    link = here.link()

    async def count(name, rounds):
        return [(await link.run(Command(f"printf {name}{each}"))).text for each in range(rounds)]

    found = await together(count("a", 3), together(count("b", 1), count("c", 2)))
    assert found == (["a0", "a1", "a2"], (["b0"], ["c0", "c1"]))
    assert len(requests) == 3


async def test_a_command_from_outside_is_not_stopped_with_them(here):  # noqa: F811
    link = here.link()
    steps = asyncio.create_task(together(link.run(Command("true")), link.run(Command(SLEEPER))))
    pid = await here.sleeper()
    other = asyncio.create_task(link.run(Command("echo whole")))
    steps.cancel()
    assert await other == Reply(0, b"whole\n")
    await until(lambda: gone(pid))


async def test_the_first_error_is_raised_although_it_leaves_a_shared_request(here):  # noqa: F811
    link = here.link()

    async def failing():
        await here.sleeper()
        raise Refused("the cause")

    with pytest.raises(Refused, match="the cause"):
        await together(link.run(Command("true")), together(link.run(Command(SLEEPER)), failing()))
    pid = await here.sleeper()
    await until(lambda: gone(pid))


async def test_a_request_that_is_cut_short_gives_no_reply(here):  # noqa: F811
    link = here.link()
    killing = Command("me=$BASHPID; kill -KILL $(ps -o ppid= -p $me)")
    with pytest.raises(Inconclusive, match="cut short"):
        await together(link.run(Command("echo one")), link.run(killing), link.run(Command("echo three")))


async def test_a_lost_connection_is_raised(place):  # noqa: F811
    link = place.link()
    with pytest.raises(Unreachable):
        await together(link.run(Command("true")), link.run(Command("kill -KILL $$ 0")))


async def test_no_reply_is_kept_until_the_collector_comes(here):  # noqa: F811
    link = here.link()
    gc.disable()
    try:
        [reply] = await together(link.run(Command("echo large")))
        await link.run(Command("true"))
        assert not [each for each in gc.get_referrers(reply) if isinstance(each, list)]
    finally:
        gc.enable()
