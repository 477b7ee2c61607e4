"""Counts that hold what the benchmark's figures rest on."""

import subprocess
import sys
import time
import tracemalloc

import pytest

from hpctui.api.client import Client
from hpctui.operations.proposal import propose
from hpctui.operations.submit import submit
from hpctui.planning.opening import open_workflow
from hpctui.schedulers.slurm.adapter import Slurm
from hpctui.tracking import dispatch
from hpctui.tracking.poll import poll
from hpctui.transport.shell import Shell
from hpctui.ui.queue import pane
from hpctui.ui.queue.table import JobTable
from tests.schedulers.test_slurm_replies import squeue
from tests.support.replay import StandIns, drive, reply
from tests.support.staged import NOW, job, publish, staged


def calls(monkeypatch, owner, name):
    """A list that grows with each call."""
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(arguments) or original(*arguments))
    return made


def chain(jobs):
    later = "".join(f"  j{n}: {{run: 'true', after: [j{n - 1}]}}\n" for n in range(1, jobs))
    return f"jobs:\n  j0: {{run: 'true', hold: true}}\n{later}"


@pytest.fixture
async def connection(slurm):
    client = Client()
    yield client.session(slurm.name)
    await client.close()


async def test_a_long_dag_goes_in_with_few_round_trips(slurm, connection, monkeypatch):
    slurm.sh("true")  # the workdir is there
    monkeypatch.setattr("hpctui.operations.proposal.PROPOSAL_FRESH_SECONDS", 600)
    sent = calls(monkeypatch, Shell, "run")
    proposal = await propose(connection, open_workflow(slurm.write(chain(40))).workflow)
    assert len(proposal.forecasts) == 1
    checks = len(sent)
    view = await submit(connection, proposal)
    assert len({job.id for job in view.rows}) == 40
    labels = [command.label for _, command in sent]
    assert [label.split()[0] for label in labels[checks:]] == ["write", "submit"]
    assert all(part in labels[0] for part in ("look around", "squeue", "show config", "show partition"))
    assert all(part in labels[checks - 1] for part in ("--test-only", "find "))


async def test_a_dag_is_rendered_once_and_while_the_cluster_works(slurm, connection, monkeypatch):
    steps = []

    def note(owner, name, step):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: steps.append(step(*given)) or original(*given))

    note(Slurm, "files", lambda *_: "files")
    note(Slurm, "submit", lambda *_: "line")
    note(dispatch, "publish_new_run", lambda *_: "written")
    proposal = await propose(connection, open_workflow(slurm.write(chain(2))).workflow)
    assert steps == ["files"]
    await submit(connection, proposal)
    assert steps == ["files", "line", "line", "written"]


async def test_the_dry_runs_of_a_workflow_share_a_round_trip(slurm, connection, monkeypatch):
    sent = calls(monkeypatch, Shell, "run")
    jobs = "".join(f"  j{n}: {{run: 'true', time: {n}m}}\n" for n in range(1, 4))
    assert len((await propose(connection, open_workflow(slurm.write(f"jobs:\n{jobs}")).workflow)).forecasts) == 3
    assert sent[-1][1].label.count("--test-only") == 3


async def test_a_poll_is_one_query_and_keeps_the_objects_of_unchanged_jobs(tmp_path, monkeypatch):
    client = Client(chosen="here")
    connection = client.session("here")
    connection.use_scheduler("slurm")
    commands = StandIns(tmp_path, monkeypatch, ["squeue", "sacct"])
    rows = [{"ArrayJobID": str(n), "JobID": str(n)} for n in range(1, 500)]
    changed = [rows[0] | {"State": "SUSPENDED"}, *rows[1:]]
    commands.answer("squeue", reply(squeue(*rows)), reply(squeue(*changed)))
    try:
        before = await poll(connection)
        connection.executed.clear()
        after = await poll(connection)
    finally:
        await client.close()
    assert [each.text.split()[0] for each in connection.executed] == ["squeue"]
    assert [old is new for old, new in zip(before.outside, after.outside, strict=True)] == [False] + [True] * 498


def test_an_unchanged_line_is_not_copied():
    scheduler = Slurm()
    answer = reply(squeue(*({"ArrayJobID": str(n), "Name": "x" * 500} for n in range(2000))))
    drive(scheduler.queue(), reply(answer.text + squeue({"ArrayJobID": "5000"})))
    tracemalloc.start()
    drive(scheduler.queue(), answer)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(answer.stdout) / 2


async def test_a_tick_makes_lines_only_where_a_time_runs(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "idle", "held"), job("2", "over", "done", started=NOW - 9, ended=NOW - 5)])
        await screen.sees_row("idle")
        made = calls(monkeypatch, JobTable, "spans")
        screen.app.tick()
        assert not made
        publish(screen, outside=[job("1", "busy", "running", started=NOW - 7)])
        await screen.sees_row("busy", "7s")
        monkeypatch.setattr(time, "time", lambda: NOW + 2)
        await screen.sees_row("busy", "9s")


async def test_sorting_makes_no_new_rows(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "a", "held"), job("2", "b", "held")])
        await screen.sees_row("b", state="held")
        built = calls(monkeypatch, pane, "build")
        await screen.press("s", "enter")
        await screen.sees("NAME ↑")
        assert [row.name for row in screen.app.pane.table.rows] == ["a", "b"]
        assert not built


async def test_filtering_makes_no_new_rows_and_is_prepared_before_the_first_character(monkeypatch):
    async with staged(monkeypatch) as screen:
        publish(screen, outside=[job("1", "apple", "held"), job("2", "kiwi", "held")])
        await screen.sees_row("kiwi", state="held")
        table = screen.app.pane.table
        kiwi, apple = table.rows
        printed = calls(monkeypatch, type(kiwi), "__repr__")
        await screen.press("/")
        await screen.until(lambda: apple.words and kiwi.words)
        await screen.type("kiw")
        await screen.until(lambda: len(table.rows) == 1)
        assert not printed
        assert table.rows[0] is kiwi


async def test_a_key_after_a_repaint_waits_for_only_a_short_frame(monkeypatch):
    async with staged(monkeypatch) as screen:
        assert screen.app.screen._update_timer._interval <= 1 / 250


def test_the_queue_opens_without_the_other_panes_or_ssh():
    script = "import sys, hpctui.cli.main, hpctui.ui.app, hpctui.ui.queue.pane; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    later = {
        "asyncssh",
        "hpctui.drawing.layout",
        "textual.widgets._text_area",
        *(f"hpctui.ui.{name}" for name in ("compose", "graph", "nodes")),
    }
    assert "textual" in loaded
    assert not later.intersection(loaded)
