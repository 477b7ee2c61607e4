"""The framed shell, which must behave alike on this machine and over both kinds of SSH."""

import asyncio
import os
import random
import signal
import subprocess
import sys

import pytest

from hpctui.model.errors import BadInput, Inconclusive, Unreachable
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport import frames, requests, shell
from tests.support.waiting import until

SLEEPER = "sleep 600 & echo $! >~/pid.new; mv ~/pid.new ~/pid; wait"
DETACHED = "set -m; (trap '' HUP; until [ -e ~/go ]; do sleep 0.05; done; touch ~/went) </dev/null >/dev/null 2>&1 &"


class Place:
    def __init__(self, home, cluster, link_to):
        self.home, self.cluster, self.link_to = home, cluster, link_to

    def link(self, profile="", setup=()):
        (self.home / ".bash_profile").write_text(profile)
        return self.link_to(self.cluster(setup=setup))

    async def sleeper(self):
        await until((self.home / "pid").exists)
        return int((self.home / "pid").read_text())


@pytest.fixture(params=["here", "asyncssh", "openssh"])
def place(request, serve, link_to, tmp_path, monkeypatch):
    if request.param == "here":
        monkeypatch.setenv("HOME", str(tmp_path))
        return Place(tmp_path, ClusterSettings, link_to)
    server = serve()
    return Place(server.home, lambda **settings: server.cluster(transport=request.param, **settings), link_to)


@pytest.fixture
def here(link_to, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return Place(tmp_path, ClusterSettings, link_to)


def gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


async def shell_id(link, **how):
    return int((await link.run(Command("echo $$"), **how)).stdout)


async def test_a_reply_is_exact(place):
    link = place.link()
    assert not link.connected
    reply = await link.run(Command(r"printf 'a\0\377\r\n\n'; printf ' é!' >&2; exit 3"))
    assert reply == Reply(3, b"a\0\xff\r\n\n", " é!".encode())
    assert link.connected


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("", 0),
        ("exit 255", 255),
        ("set -e; false; exit 0", 1),
        ("exec true", 0),
        ("exec >&- 2>&- 8>/dev/null 9>/dev/null", 0),
        ("cat; read line", 1),
        ("kill 0", 143),
        ("cd /; export LEAK=1; set -x; unset -f _hpctui_end", 0),
        ("(while :; do echo stray; done) >&2 &", 0),
    ],
)
async def test_no_script_harms_the_shell(here, script, code):
    link = here.link()
    probe = Command("echo $$ $# $PWD $LEAK $-")
    before = await link.run(probe)
    assert (await link.run(Command(script))).code == code
    assert await link.run(probe) == before


@pytest.mark.parametrize("script", ["if", "echo 'open", ") ; }"])
async def test_a_syntax_error_is_the_scripts_own_failure(here, script):
    link = here.link()
    first = await shell_id(link)
    reply = await link.run(Command(script))
    assert reply.code in (1, 2)  # It depends on the version of bash.
    assert "syntax error" in reply.error_message or "unexpected EOF" in reply.error_message
    assert await shell_id(link) == first


async def test_a_nul_in_a_script_is_refused(here):
    with pytest.raises(BadInput, match="NUL"):
        await here.link().run(Command("rm a\0b"))


@pytest.mark.parametrize(
    "habit",
    [
        "printf 'quota 123 of 456'; printf 'warning 7' >&2",
        "set -euo pipefail",
        "set -aCfvx",
        "set -o posix",
        "set -o history -H",
        "shopt -s expand_aliases; alias cat=false printf=false set=false eval=false exec=false head=false",
        "printf() { :; }; head() { :; }; kill() { :; }",
        "readonly TMOUT=1",
        "set -ET; trap 'echo debug' DEBUG; trap 'exit 9' ERR; trap 'echo back' RETURN; trap 'echo child' CHLD",
        "IFS=0123456789; shopt -s nullglob failglob xpg_echo",
    ],
)
@pytest.mark.parametrize("where", ["profile", "setup"])
async def test_the_habits_of_a_profile_change_nothing(here, habit, where):
    link = here.link(profile=habit) if where == "profile" else here.link(setup=(habit,))
    first = await shell_id(link)
    script = r'cd; false; : >f; : >f; n=102; echo $unset $n no*such .bash_pro* "!x\n"; cat; exit 4'
    data = b"x" * 200_000
    assert await link.run(Command(script, stdin=data)) == Reply(4, b"102 no*such .bash_profile !x\\n\n" + data)
    with pytest.raises(Inconclusive):
        await link.run(Command(SLEEPER, timeout=1.2 if "TMOUT" in habit else 0.05))
    assert await shell_id(link) == first


async def test_the_profile_and_the_setup_are_in_force_and_run_once_a_shell(place):
    (place.home / "env.sh").write_text("declare -a list=(one two); echo loaded >>~/count")
    link = place.link("module() { LOADED=$2; }; PLAIN=kept", setup=("module load slurm", "source ~/env.sh"))
    for slow in (False, False, True, True):
        reply = await link.run(Command("echo $PLAIN $LOADED ${list[1]} $(type -t module)"), slow=slow)
        assert reply.text == "kept slurm two function\n"
    assert (place.home / "count").read_text() == "loaded\n" * 2


async def test_the_exit_trap_of_a_profile_still_runs(place):
    link = place.link("trap 'touch ~/left' EXIT", setup=("true",))
    await link.run(Command("exit"))
    assert not (place.home / "left").exists()
    await link.close()
    await until((place.home / "left").exists)


@pytest.mark.parametrize(
    ("line", "cause"), [("echo no such module >&2; false", "no such module"), ("exit", "it ended the shell")]
)
async def test_a_failing_setup_names_its_line_and_cause(place, line, cause):
    link = place.link(setup=("true", line))
    with pytest.raises(Unreachable, match=f"setup `{line}` failed on .*: {cause}"):
        await link.run(Command("touch ~/ran"))
    assert not link.connected
    assert not (place.home / "ran").exists()


async def test_a_profile_that_ends_the_shell_is_quoted(place):
    with pytest.raises(Unreachable, match=r"bash ended as it started.*Your account has expired"):
        await place.link("echo Your account has expired >&2; exit 1").run(Command("true"))


async def test_only_at_the_first_login_is_a_command_sent_before_the_profile_has_ended(serve, link_to, monkeypatch):
    server, connected, run = serve(), [], requests.run
    (server.home / ".bash_profile").write_text("until [ -e ~/go ]; do sleep 0.05; done")
    link = link_to(server.cluster())
    monkeypatch.setattr(requests, "run", lambda *given: connected.append(link.connected) or run(*given))
    first = asyncio.create_task(shell_id(link))
    await until(lambda: connected)
    (server.home / "go").touch()
    os.kill(await first, 9)
    await until(lambda: not link.connected)
    assert await shell_id(link) != await first
    assert connected == [False, True]


async def test_a_login_without_the_tools_fails_although_its_first_command_needs_none(place):
    link = place.link("type() { false; }")
    with pytest.raises(Unreachable, match="head and a base64 that decodes are not on the login PATH"):
        await link.run(Command("true"))


async def test_a_profile_that_hangs_is_given_up(here, monkeypatch):
    monkeypatch.setattr(shell, "START_TIMEOUT", 0.5)
    with pytest.raises(Unreachable, match=r"login profile .* did not finish"):
        await here.link(SLEEPER).run(Command("true"))
    pid = await here.sleeper()
    await until(lambda: gone(pid))


async def test_here_the_folder_and_the_front_of_path_are_ours(here, monkeypatch):
    folder = here.home / "it's $here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", path := f"/my env/bin:{os.environ['PATH']}")
    link = here.link("cd /; PATH=/site/bin:/usr/bin:/bin")
    reply = await link.run(Command('pwd -P; echo "$PATH"'))
    assert reply.text == f"{folder.resolve()}\n{path}:/site/bin:/usr/bin:/bin\n"
    assert os.getsid(await shell_id(link)) != os.getsid(0)


async def test_stdin_arrives_whole(place):
    link = place.link()
    for size in (1, 2, 3, 4097, 3_000_000):
        data = random.Random(size).randbytes(size)
        assert await link.run(Command("cat", stdin=data)) == Reply(0, data)


async def test_unread_stdin_is_never_run(place):
    link = place.link()
    data = b"\ntouch ~/ran\n" * 50_000
    assert await link.run(Command("exit 5", stdin=data)) == Reply(5)
    for timeout in (0, 0.2):
        with pytest.raises(Inconclusive):
            await link.run(Command("sleep 600", stdin=data, timeout=timeout))
    assert (await link.run(Command("test -e ~/ran"))).code == 1


def test_a_script_does_not_start_on_half_of_its_input(tmp_path):
    request = requests.opening().decode() + "_hpctui_run token 'touch started' 10\n#AAAA"
    done = subprocess.run(["bash", "-s"], input=request, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == ""
    assert not (tmp_path / "started").exists()


def test_markers_are_found_wherever_the_stream_is_split():
    stream = b"banner c0de c0de<body c0de 1007c0de>late"
    for size in range(1, len(stream)):
        section = frames._Section("c0de")
        for at in range(0, len(stream), size):
            section.feed(stream[at : at + size])
        assert (section.data.getvalue(), section.code) == (b"body c0de 1", 7)


async def test_a_large_reply_arrives(place):
    reply = await place.link().run(Command("head -c 50000000 /dev/zero"))
    assert reply == Reply(0, bytes(50_000_000))


@pytest.mark.parametrize("script", ["yes", "yes >&2"])
async def test_an_endless_reply_is_cut_off(place, script, monkeypatch):
    monkeypatch.setattr(frames, "REPLY_LIMIT", 1 << 20)
    link = place.link()
    first = await shell_id(link)
    with pytest.raises(Inconclusive, match="more than the limit of 1 MiB"):
        await link.run(Command(script))
    assert await link.run(Command("echo $$")) == Reply(0, b"%d\n" % first)


async def test_a_deadline_ends_the_command_and_keeps_the_shell(place):
    link = place.link()
    first = await shell_id(link)
    with pytest.raises(Inconclusive, match=r"`the queue` got no answer from .* in 1 s") as failure:
        await link.run(Command(f"trap '' TERM; echo partial; {SLEEPER}", timeout=1, label="the queue"))
    assert not isinstance(failure.value, Unreachable)
    pid = await place.sleeper()
    await until(lambda: gone(pid))
    assert await shell_id(link) == first


async def test_cancelling_ends_the_command_and_keeps_the_shell(place):
    link = place.link()
    first = await shell_id(link)
    running, queued = (asyncio.create_task(link.run(Command(script))) for script in (SLEEPER, "touch ~/ran"))
    pid = await place.sleeper()
    queued.cancel()
    running.cancel()
    await until(lambda: gone(pid))
    assert await shell_id(link) == first
    assert not (place.home / "ran").exists()


async def test_replies_reach_their_own_callers_among_cancellations(place):
    link, chance = place.link(), random.Random(7)
    first = await shell_id(link)

    async def call(number):
        command = Command(f"echo {number}; cat >&2", stdin=b"%d" % number * chance.choice([0, 1, 9000]))
        running = asyncio.create_task(link.run(command, slow=number % 3 == 0))
        await asyncio.wait([running], timeout=chance.choice([None, chance.random() / 100]))
        if not running.cancel():
            assert running.result() == Reply(0, b"%d\n" % number, command.stdin)

    for batch in range(0, 120, 3):
        await asyncio.gather(*map(call, range(batch, batch + 3)))
    assert await shell_id(link) == first


async def test_a_slow_command_does_not_hold_up_quick_ones(place):
    link = place.link()
    slow = asyncio.create_task(link.run(Command("touch ~/in; until [ -e ~/go ]; do sleep 0.05; done"), slow=True))
    await until((place.home / "in").exists)
    await link.run(Command("touch ~/go"))
    assert await slow == Reply(0)


async def test_closing_ends_everything_but_what_was_detached(place):
    link = place.link()
    shells = [await shell_id(link), await shell_id(link, slow=True)]
    running = asyncio.create_task(link.run(Command(f"{DETACHED} set +m; {SLEEPER}", stdin=b"x")))
    pid = await place.sleeper()
    await link.close()
    with pytest.raises(Unreachable):
        await running
    await until(lambda: all(map(gone, [pid, *shells])))
    (place.home / "go").touch()
    await until((place.home / "went").exists)
    with pytest.raises(Unreachable, match="closed"):
        await link.run(Command("true"))


async def test_what_was_detached_outlives_a_deadline(place):
    link = place.link()
    with pytest.raises(Inconclusive):
        await link.run(Command(f"{DETACHED} wait", timeout=1))
    await link.run(Command("touch ~/go"))
    await until((place.home / "went").exists)


async def test_being_killed_leaves_no_process(place, sockets, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(sockets))
    cluster = place.cluster()
    program = f"""
import asyncio
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command
from hpctui.transport.link import Link
cluster = ClusterSettings(host={cluster.host!r}, ssh_config={cluster.ssh_config!r}, transport={cluster.transport!r})
asyncio.run(Link(cluster, None).run(Command({SLEEPER!r})))
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as client:
        pid = await place.sleeper()
        children = (
            subprocess.check_output(["pgrep", "-P", str(client.pid)]).split() if cluster.transport == "openssh" else []
        )
        client.kill()
        assert client.stderr.read() == b""
    await until(lambda: all(gone(int(each)) for each in [pid, *children]))


async def test_a_shell_that_dies_is_replaced(place):
    link = place.link(setup=("READY=yes",))
    with pytest.raises(Unreachable, match="lost the connection"):
        await link.run(Command("kill $$; sleep 600"))
    assert not link.connected
    assert (await link.run(Command("echo $READY"))).text == "yes\n"


def test_a_shell_that_dies_just_after_starting_a_command_takes_it_along():
    die = """_hpctui_reset; set -T; trap '[[ $BASH_COMMAND == "_hpctui_group=\\$!" ]] && kill $$' DEBUG\n"""
    request = requests.opening() + die.encode() + requests.run("token", Command("sleep 5; echo outlived"))
    done = subprocess.run(["bash", "-s"], input=request, capture_output=True)
    assert (done.returncode, done.stdout) == (-15, b"token<")


async def test_a_shell_that_stops_listening_is_replaced(here, monkeypatch):
    monkeypatch.setattr(shell, "STOP_TIMEOUT", 0.2)
    link = here.link()
    first = await shell_id(link)
    os.kill(first, signal.SIGSTOP)
    with pytest.raises(Inconclusive):
        await link.run(Command("true", timeout=0.1))
    await until(lambda: not link.connected)
    assert await shell_id(link) != first
    assert gone(first)
