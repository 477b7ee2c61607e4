"""Sending files as one stream, over each kind of link."""

import asyncio
import hashlib
import os
import random

import pytest

from hpctui.model.errors import Refused, Unreachable
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command
from hpctui.model.site import Site
from hpctui.operations.transfer import sending
from hpctui.operations.transfer.choosing import LocalFile
from hpctui.operations.transfer.sending import send_files
from hpctui.tracking.session import ClusterSession
from tests.support import sshd
from tests.support.waiting import until

NAMES = ["a b", "-rf", "$(touch pwned)", "star*", "line\nbreak", "größe", ".hidden", "back\\n", "caf\udce9", "x" * 200]


@pytest.fixture
def server(tmp_path):
    with sshd.started(tmp_path) as server:
        (server.home / ".bash_profile").write_text("echo Welcome; echo quota >&2; export TAR_OPTIONS=-z")
        yield server


@pytest.fixture(params=["asyncssh", "openssh", "local"])
async def session(request, server):
    settings = ClusterSettings() if request.param == "local" else server.cluster(transport=request.param)
    session = ClusterSession("test", settings, Site(), None, None)
    yield session
    await session.link.close()


@pytest.fixture
def there(tmp_path):
    (there := tmp_path / "there").mkdir()
    (there / "data").write_text("old")
    return there


@pytest.fixture
def two_files(tmp_path):
    (tmp_path / "first").write_text("first")
    (tmp_path / "data").write_bytes(bytes(4 * sending.CHUNK_BYTES))
    return {name: local_file(tmp_path / name) for name in ("first", "data")}


def local_file(path, mode=0o644):
    return LocalFile(path, path.stat(), mode)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def untouched(there):
    return names(there) == ["data"] and (there / "data").read_text() == "old"


def after_two_chunks(monkeypatch, action):
    read, calls = sending._Archive.read, iter([None, None, action])
    monkeypatch.setattr(sending._Archive, "read", lambda self: ((next(calls, None) or int)(), read(self))[1])


async def test_files_and_modes_arrive_among_what_is_there(session, there, tmp_path):
    contents = {f"in/{name}": random.Random(at).randbytes(at**7) for at, name in enumerate(NAMES)}
    contents |= {"data": b"new", "linked/deep/file": b"deep"}
    files = {}
    for at, (name, data) in enumerate(contents.items()):
        (tmp_path / str(at)).write_bytes(data)
        files[name] = local_file(tmp_path / str(at), 0o600 if name == "data" else 0o775)
    for folder in (there / "in", tmp_path / "scratch"):
        folder.mkdir()
    (there / "in/result").write_text("kept")
    (there / "linked").symlink_to(tmp_path / "scratch")
    session.on_transfer = (reports := []).append
    digests = await send_files(session, files, str(there))
    assert {name: (there / name).read_bytes() for name in contents} == contents
    assert digests == {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    assert [(there / name).stat().st_mode & 0o777 for name in ("data", "in/-rf")] == [0o600, 0o775]
    assert (there / "in/result").read_text() == "kept"
    assert names(there) == ["data", "in", "linked"]
    assert names(tmp_path / "scratch") == ["deep"]
    assert (reports[-1].files, reports[-1].bytes, reports[-1].over) == (12, sum(map(len, contents.values())), True)


async def test_a_file_that_changes_on_its_way_stops_all(session, there, two_files, monkeypatch):
    after_two_chunks(monkeypatch, lambda: two_files["data"].path.write_bytes(b"x" * 4 * sending.CHUNK_BYTES))
    with pytest.raises(Refused, match="data changed"):
        await send_files(session, two_files, str(there))
    await until(lambda: untouched(there))


async def test_an_interruption_leaves_nothing(session, there, two_files, monkeypatch):
    sent = asyncio.create_task(send_files(session, two_files, str(there)))
    after_two_chunks(monkeypatch, lambda: sent.get_loop().call_soon_threadsafe(sent.cancel))
    with pytest.raises(asyncio.CancelledError):
        await sent
    await until(lambda: untouched(there))
    assert (await session.run(Command("echo on"), slow=True)).text == "on\n"


@pytest.mark.parametrize("session", ["asyncssh", "openssh"], indirect=True)
async def test_a_cut_link_leaves_nothing(session, server, there, two_files, monkeypatch):
    after_two_chunks(monkeypatch, server.cut)
    with pytest.raises(Unreachable, match="lost the connection"):
        await send_files(session, two_files, str(there))
    await until(lambda: server.idle and untouched(there))


@pytest.mark.parametrize("session", ["asyncssh"], indirect=True)
async def test_a_file_that_has_no_room_leaves_nothing(session, server, there, two_files):
    (server.home / ".bash_profile").write_text("trap '' XFSZ; ulimit -f 100")
    with pytest.raises(Refused, match=r"upload to .*there failed: tar: .*data"):
        await send_files(session, two_files, str(there))
    assert untouched(there)


@pytest.mark.parametrize("session", ["local"], indirect=True)
async def test_the_part_of_a_killed_upload_goes_with_a_later_one(session, there, two_files):
    for name in (".hpctui-part-longdead", ".hpctui-part-stillrun"):
        (there / name / "files").mkdir(parents=True)
    os.utime(there / ".hpctui-part-longdead", (0, 0))
    await send_files(session, two_files, str(there))
    assert names(there) == [".hpctui-part-stillrun", "data", "first"]


@pytest.mark.parametrize("session", ["asyncssh", "openssh"], indirect=True)
@pytest.mark.parametrize("sessions", [1, 2, 3])
async def test_other_commands_get_their_turn_with_few_sessions_and_one_login(session, server, sessions):
    server.max_sessions = sessions
    for _ in range(2):
        async with session.pipe(Command("cat")) as pipe:
            others = asyncio.gather(*(session.run(Command("echo live"), slow=slow) for slow in (False, True)))
            if sessions > 1:
                await others
            await pipe.write(b"echo \0\xff\n")
            assert (await pipe.finish()).stdout == b"echo \0\xff\n"
        assert [reply.text for reply in await others] == ["live\n"] * 2
    assert server.logins == 1


@pytest.mark.parametrize("session", ["asyncssh", "openssh"], indirect=True)
@pytest.mark.parametrize("sessions", [1, 2, 3])
async def test_uploads_follow_each_other_with_few_sessions(session, server, sessions, there, two_files):
    server.max_sessions = sessions
    await session.run(Command("true"))
    for folder in "abc":
        session.link.expect_slow_command()
        await send_files(session, two_files, str(there / folder))
        assert (await session.run(Command(f"ls {there / folder}"), slow=True)).text == "data\nfirst\n"
    assert server.logins == 1


@pytest.mark.parametrize("session", ["asyncssh"], indirect=True)
async def test_the_shell_for_the_next_step_opens_during_an_upload(session, server, there, two_files):
    (server.home / ".bash_profile").write_text("echo >>~/shells")
    session.link.expect_slow_command()
    assert not session.link._slow_shell
    await send_files(session, two_files, str(there))
    await until(lambda: (server.home / "shells").read_text() == "\n" * 3)
    await session.run(Command("true"), slow=True)
    assert (server.home / "shells").read_text() == "\n" * 3
