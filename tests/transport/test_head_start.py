"""A command that was started early stands for a new one only where the two are sure to be the same."""

import os

import pytest

from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport import head_start
from tests.support.waiting import until
from tests.transport.test_shell import SLEEPER, gone

COUNTING = Command("echo >>~/runs; wc -l <~/runs")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(head_start, "_begun", {})
    return tmp_path


def begun(command):
    (early := head_start.HeadStart()).begin(command)
    return early


async def test_it_is_the_reply_of_the_first_such_command_only(link_to):
    begun(COUNTING).wait()
    link = link_to(ClusterSettings())
    assert [(await link.run(COUNTING)).stdout for _ in range(2)] == [b"1\n", b"2\n"]


async def test_it_runs_as_over_a_link_whatever_the_profile_does(link_to, home):
    profile = "echo welcome; echo news >&2; set -eC; cd /; PATH=/bin; squeue() { echo $QUEUE; }; QUEUE=theirs"
    (home / ".bash_profile").write_text(profile)
    command = Command("echo >>~/runs; squeue; pwd; echo $PATH; head -c 3000000 /dev/zero; echo no >&2; exit 4")
    begun(command)
    link = link_to(ClusterSettings())
    early = await link.run(command)
    assert (home / "runs").read_text() == "\n"
    assert early == await link.run(command)
    assert early.stdout.startswith(f"theirs\n{os.getcwd()}\n".encode())  # noqa: PTH109


async def test_it_does_not_stand_for_a_cluster_with_setup_lines_or_a_host(link_to, serve):
    command = Command("echo $WHERE $HOME")
    begun(command)
    server = serve()
    assert (await link_to(ClusterSettings(setup=("WHERE=module",))).run(command)).text.startswith("module ")
    assert (await link_to(server.cluster()).run(command)).text == f"{server.home}\n"


async def test_an_old_one_is_not_used(link_to):
    early = begun(COUNTING)
    early.wait()
    early.began -= head_start.FRESH_SECONDS
    assert (await link_to(ClusterSettings()).run(COUNTING)).stdout == b"2\n"


async def test_a_shell_that_ends_well_without_running_it_is_no_empty_reply(link_to, home):
    (home / ".bash_profile").write_text("mkdir ~/once && { cat >/dev/null; exit 0; }")
    begun(COUNTING).wait()
    assert await link_to(ClusterSettings()).run(COUNTING) == Reply(0, b"1\n")


async def test_one_that_hangs_is_ended_and_run_again(link_to, home):
    command = Command(f"[[ -e ~/pid ]] || {{ {SLEEPER}; }}; echo again", timeout=5)
    begun(command)
    await until((home / "pid").exists)
    assert (await link_to(ClusterSettings()).run(command)).stdout == b"again\n"
    await until(lambda: gone(int((home / "pid").read_text())))


async def test_what_the_profile_leaves_running_is_neither_awaited_nor_ended(link_to, home):
    (home / ".bash_profile").write_text("mkdir ~/once && { (until [ -e ~/go ]; do sleep 0.05; done; touch ~/went) & }")
    begun(COUNTING)
    await until((home / "runs").exists)
    assert (await link_to(ClusterSettings()).run(COUNTING)).stdout == b"1\n"
    (home / "go").touch()
    await until((home / "went").exists)
