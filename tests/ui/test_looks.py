"""The Queue and Nodes panes, the log and the dialogs, on an invented cluster."""

import os

import pytest

from hpctui.model.capacity import ComputeNode
from hpctui.model.indices import Array
from hpctui.model.job import Cause
from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.schedulers.slurm.adapter import Slurm
from tests.support.staged import NOW, job, publish, staged

SIZES = [(120, 36), (80, 24)]


def stage(screen, folder):
    specs = {
        "prepare": JobSpec(run="./prepare.sh"),
        "simulate": JobSpec(run="./sim", array=Array("1-100"), after=("prepare",)),
        "report": JobSpec(run="./report", after_any=("simulate",)),
    }
    plan = first_plan(Workflow(name="align", jobs=specs), Destination(Slurm()), "align-7f3k", NOW)

    def own(id, name, *rest, **fields):
        return job(id, name, *rest, run=plan.run, token=name, **fields)

    ran = {"started": NOW - 900, "ended": NOW - 770, "memory": 2048, "cpus": 1, "time_limit": 1800}
    failed = [
        own("81231", "simulate", "failed", str(n), cause=Cause.MEMORY, exit_code=137, **ran) for n in (61, 62, 63)
    ]
    rows = {
        "prepare": (own("81230", "prepare", "done", **ran),),
        "simulate": (
            own("81231", "simulate", "done", "1-60", **ran),
            *failed,
            own("81231", "simulate", "running", "64-73", started=NOW - 50),
            own("81231", "simulate", "pending", "74-100"),
        ),
        "report": (own("81232", "report", "pending", reason="waits for simulate"),),
    }
    log = folder / "train.log"
    log.write_text(
        "\x1b[1mepoch 40\x1b[0m  loss 0.0340\nepoch 41  loss 0.0312  \x1b[32m███████████████▌\x1b[0m     78%"
    )
    train = job(
        "81190",
        "train",
        "running",
        started=NOW - 11520,
        time_limit=14400,
        hosts="nid001234",
        gpus=4,
        stdout=str(log),
        queue="gpu",
    )
    publish(screen, runs={plan.run: RunStatus(PlannedRun("/scratch/ada", (plan,)), rows)}, outside=[train])
    skim = job("9921", "skim", "held", reason="held by you")
    wide = job("9922", "wide", "pending", cause=Cause.NEVER, reason="asks for more time than its queue allows")
    publish(screen, "beta", outside=[skim, wide], taken=NOW - 12)


async def look(screen, name):
    await screen.matches(name)
    if folder := os.environ.get("HPCTUI_PICTURES"):
        await screen.picture(f"{folder}/{name}-{screen.app.size.width}.png")


@pytest.mark.parametrize("size", SIZES)
async def test_the_queue(monkeypatch, tmp_path, size):
    async with staged(monkeypatch, size, ("alpha", "beta")) as screen:
        stage(screen, tmp_path)
        await screen.select("train")
        await screen.sees("epoch 41")
        await look(screen, "queue")
        await screen.press("l")
        await look(screen, "log")
        await screen.press("escape")
        await screen.select("report")
        await screen.press("tab")
        await look(screen, "details")
        await screen.press("tab")
        await look(screen, "script")
        await screen.select("align")
        await screen.press("c")
        await look(screen, "cancel")
        await screen.press("escape")
        await screen.press("question_mark")
        await look(screen, "help")


@pytest.mark.parametrize("size", SIZES)
async def test_the_nodes(monkeypatch, size):
    def nodes(_):
        yield from ()
        cpu = {"queues": ("batch",), "cpus": 128, "memory": 512_000}
        return [
            ComputeNode(name="c001", state="idle", free_cpus=128, free_memory=512_000, **cpu),
            ComputeNode(name="c002", state="mixed", free_cpus=32, free_memory=100_000, **cpu),
            ComputeNode(name="c003", state="down", **cpu),
            ComputeNode(
                name="g001",
                state="mixed",
                free_cpus=16,
                free_memory=64_000,
                gpus=4,
                free_gpus=1,
                **cpu | {"queues": ("gpu",)},
            ),
        ]

    monkeypatch.setattr(Slurm, "nodes", nodes)
    async with staged(monkeypatch, size) as screen:
        publish(screen)
        await screen.sees("No jobs. n composes one")
        await screen.press("4")
        await look(screen, "nodes")


@pytest.mark.parametrize("settings", ["", "theme: nord"])
async def test_without_colour_the_text_the_cursors_and_the_states_still_show(monkeypatch, tmp_path, settings):
    monkeypatch.setenv("NO_COLOR", "1")
    async with staged(monkeypatch, (80, 24), ("alpha", "beta"), settings) as screen:
        stage(screen, tmp_path)
        await screen.select("train")
        await screen.sees("epoch 41")
        await screen.matches("queue")
        styles = [each.style for each in screen.segments if each.style]
        assert {colour.name for style in styles for colour in (style.color, style.bgcolor) if colour} == {"default"}
        for keys, cursor in ((["/ab", "left"], "b"), (["escape", "sjj"], "state"), (["escape", "ctrl+p"], "Account")):
            screen.burst(*keys)
            await screen.until(lambda cursor=cursor: screen.stands_out(cursor), timeout=20)
