"""The dashboard against real Slurm over SSH, on a node that nobody else uses."""

import json
import re

import pytest

from hpctui.files.settings import config_path
from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside

pytestmark = pytest.mark.xdist_group("slurm-stories")

UNTIL_GO = "until [ -e go ]; do sleep 0.2; done"
DIAMOND = f"""
    name: diamond
    jobs:
      first: {{run: echo first >> order}}
      middle: {{after: first, array: 1-3, run: '{UNTIL_GO}; echo middle >> order'}}
      side: {{after: first, run: echo side >> order}}
      last: {{after: [middle, side], run: echo last >> order; echo all finished}}
"""


@pytest.fixture
def cluster(own_testbed, use_cluster):
    yield use_cluster("slurm", on=own_testbed)
    own_testbed.root("scancel -u alice; scancel -u bob")


async def sbatch(cluster, options, body="true"):
    return (await outside(cluster.sh, f"sbatch --parsable {options} <<'END'\n#!/bin/bash\n{body}\nEND")).strip()


async def only(screen, words):
    await screen.type(f"/{words}\n")


async def test_a_diamond_from_compose_to_clean_with_a_restart_in_the_middle(cluster):
    async with dashboard(pane="compose", file=cluster.write(DIAMOND)) as screen:
        await screen.sees("#SBATCH --job-name=first", "echo first >> order")
        await screen.press("ctrl+s")
        await screen.sees("Submit to test?", "4 jobs, 6 tasks")
        await screen.press("y")
        await screen.sees_row("middle", "0/3", state="running")
        await screen.sees_row("side", state="done")

    async with dashboard() as screen:
        await screen.sees_row("first", state="done")
        await screen.sees_row("middle", state="running")
        await screen.sees_row("last", "waits for middle", state="pending")
        await screen.select("diamond")
        await screen.press("x")
        await screen.sees("is running; clean it once")
        await screen.press("2")
        await screen.sees("─ middle", "0/3", "pending")
        await outside(cluster.sh, "touch go")
        await screen.sees("3/3", "ended: 6 done")
        await screen.press("1")
        await screen.select("last")
        await screen.sees("all finished")
        assert (await outside(cluster.sh, "cat order")).split() == ["first", "side", *["middle"] * 3, "last"]

        await screen.select("diamond")
        await screen.press("x")
        await screen.sees("Clean diamond-", "first.out", "16 files")
        await screen.press("e")
        await screen.sees("[ ] stderr", "10 files")
        await screen.press("y")
        await screen.sees("Removed 10 files")
    left = {path.rpartition(".")[2] for path in await outside(cluster.files) if re.search("/(logs|scripts)/", path)}
    assert left == {"err"}


async def test_a_plain_sbatch_job_appears_and_c_cancels_exactly_it(cluster):
    async with dashboard() as screen:
        await only(screen, "plain")
        victim = await sbatch(cluster, "-J plain-victim", "echo hello from outside; sleep 600")
        await screen.sees_row("plain-victim", victim, state="running")
        await screen.sees("hello from outside")
        await screen.press("c")
        await screen.sees("Cancel 1 job?", f"{victim} (plain-victim)")
        bystander = await sbatch(cluster, "-J plain-bystander", "sleep 600")
        await screen.until(lambda: any(j.id == bystander for j in screen.app.watchers.snapshots["test"].outside))
        await screen.press("y")
        await screen.sees_row("plain-victim", state="cancelled")
        await screen.sees_row("plain-bystander", state="running")

        await screen.select("plain-victim")
        await screen.press("x")
        await screen.sees(f"slurm-{victim}.out", "1 file")
        assert "scripts" not in screen.text
        await screen.press("y")
        await screen.sees("Removed 1 file")
    assert await outside(cluster.files) == {f"slurm-{bystander}.out"}


async def test_the_screen_names_each_cause_and_r_reruns_just_those_tasks(cluster):
    flow = """
        name: repair
        jobs:
          work:
            array: 1-20
            memory: 100M
            run: |
              echo $HPCTUI_INDEX >> ran
              if [ $HPCTUI_INDEX = 3 -a ! -e fixed ]; then echo 'no such input' >&2; exit 7; fi
              if [ $HPCTUI_INDEX = 11 ]; then perl -e 'vec($x, 130e6, 8) = 1; sleep 6'; fi
          sum: {after: work, run: echo sum >> ran}
    """
    run = await outside(cluster.submit, flow)
    async with dashboard() as screen:
        await only(screen, run)
        await screen.sees_row("work", "18/20", "1 exited with 7", state="failed")
        await screen.sees_row("sum", "work failed", state="blocked")
        await screen.select("work")
        await screen.press("enter")
        await screen.select("[3]")
        await screen.sees("failed: exit code 7", "no such input", "work[3] · stderr")
        await screen.sees_row("[11]", "out of memory", state="failed")
        await screen.select("[11]")
        await screen.sees("failed: out of memory", "Exceeded job memory limit")

        await outside(cluster.sh, "rm ran; touch fixed")
        await screen.select(run)
        await screen.press("r")
        await screen.sees("Rerun 3 tasks?", "work[3]", "work[11]", "/sum")
        log = await outside(cluster.sh, f"cat hpctui-runs/{run}/logs/work.11.err")
        reached = int(re.search(r"limit \((\d+) >", log)[1]) >> 20
        assert int(re.search(r"memory +(\d+)M", screen.text)[1]) >= max(200, 1.5 * reached)
        await screen.press("y")
        await screen.sees_row(run, "21/21", state="done")
    assert sorted((await outside(cluster.sh, "cat ran")).split()) == ["11", "3", "sum"]
    assert "no such input" in await outside(cluster.sh, f"cat hpctui-runs/{run}/logs/work.3.err")


async def test_an_outside_array_is_rerun_from_the_script_that_slurm_kept(cluster):
    body = "echo $SLURM_ARRAY_TASK_ID >> ran; [ -e fixed -o $SLURM_ARRAY_TASK_ID != 2 ]"
    await sbatch(cluster, "-J foreign -a 1-3 -p debug --mem 50M -o 'out_%x_%3a.txt'", body)
    async with dashboard() as screen:
        await only(screen, "foreign")
        await screen.sees_row("foreign", "2/3", state="failed")
        await screen.press("tab")
        await screen.sees("out_foreign_002.txt")
        await screen.press("tab")
        await screen.sees("[ -e fixed")
        await outside(cluster.sh, "rm ran; touch fixed")
        await screen.press("r")
        await screen.sees("Rerun 1 task?")
        await screen.press("y")
        await screen.sees_row("foreign-", "debug", state="done")
    assert await outside(cluster.sh, "cat ran") == "2\n"


async def test_a_job_that_can_never_start_is_flagged_and_can_be_altered(cluster):
    job = await sbatch(cluster, "-J toolong -p debug -t 100", "sleep 2")
    async with dashboard() as screen:
        await only(screen, "toolong")
        await screen.sees_row("toolong", "never starts", state="pending")
        await screen.sees("lower time or change queue")
        await screen.press("a")
        await screen.sees("Alter 1 job?")
        await screen.type("20\n")
        await screen.sees("could be 20m or 20s")
        await screen.type("m")
        await screen.press("tab")
        await screen.type("30")
        await screen.sees("write 30G if you mean gigabytes")
        await screen.type("0M")
        await screen.press("tab")
        await screen.type("batch\n")
        await screen.sees_row("toolong", "batch", state="done")
        await screen.press("tab")
        await screen.sees(" of 20m", "300M", "Suggested", "time: 5m", "CPU ")
    assert (await outside(cluster.sh, f"sacct -nXP -o Timelimit,Partition -j {job}")).strip() == "00:20:00|batch"


async def test_a_pending_job_says_why_and_when(cluster):
    await sbatch(cluster, "-J later --begin now+2hours")
    async with dashboard() as screen:
        await only(screen, "later")
        await screen.sees_row("later", "starts in ~1h", state="pending")
        await screen.sees("its start time has not come; expected to start at")


async def test_a_job_that_waits_for_another_promises_no_start(cluster):
    parent = await sbatch(cluster, "-J first --hold")
    await sbatch(cluster, f"-J second --begin now+2hours --dependency afterok:{parent}")
    async with dashboard() as screen:
        await only(screen, "second")
        await screen.sees_row("second", "waits for", state="pending")
        assert "start" not in screen.row("second")


async def test_marked_rows_are_held_released_and_cancelled_together(cluster):
    for name in ("mark-a", "mark-b", "mark-c"):
        await sbatch(cluster, f"-J {name} --begin now+2hours")
    async with dashboard() as screen:
        await only(screen, "mark-")
        for name in ("mark-a", "mark-c"):
            await screen.select(name)
            await screen.press("space")
        await screen.press("h")
        await screen.sees("(mark-a): held", "(mark-c): held")
        await screen.sees_row("mark-b", state="pending")
        await screen.press("u")
        await screen.sees("(mark-a): released", "(mark-c): released")
        await screen.press("c")
        await screen.sees("Cancel 2 jobs?")
        await screen.press("y")
        await screen.sees_row("mark-a", state="cancelled")
        await screen.sees_row("mark-c", state="cancelled")
        await screen.sees_row("mark-b", state="pending")


async def test_others_jobs_show_on_request_and_are_read_only(cluster):
    await outside(cluster.node.ssh, "sbatch -J bobs -H --wrap true", user="bob")
    await sbatch(cluster, "-J bobs-friend -H")
    async with dashboard() as screen:
        await only(screen, "bobs")
        await screen.sees_row("bobs-friend", state="held")
        assert not screen.row("bobs ")
        await screen.press("o")
        await screen.select("bobs ")
        await screen.press("c")
        await screen.sees("belongs to bob")
        await screen.press("o")
        await screen.until(lambda: not screen.row("bobs "))


async def test_older_history_loads_on_request(cluster):
    run = await outside(cluster.finish, "{name: bygone, run: 'true'}")
    node = cluster.node
    job = await sbatch(cluster, "-J forgotten -W")
    await outside(node.root, "echo MinJobAge=2 >> /etc/slurm/slurm.conf; scontrol reconfigure")
    try:
        await outside(cluster.sh, f"while squeue -h -t all -o %i | grep -qx {job}; do sleep 1; done")
        async with dashboard() as screen:
            await only(screen, "state:done")
            await screen.sees_row(run, state="done")
            assert not screen.row("forgotten")
            await screen.press("H")
            await screen.sees_row("forgotten", job, state="done")
    finally:
        await outside(node.root, "sed -i /MinJobAge/d /etc/slurm/slurm.conf; scontrol reconfigure")


async def test_nodes_are_asked_for_only_while_they_are_shown(cluster):
    await sbatch(cluster, "-J gpus --gres gpu:1 -c 2 --mem 4000 -p gpu", "sleep 600")
    async with dashboard() as screen:
        await screen.sees_row("gpus", "n4, 1 GPU", state="running")
        session = screen.app.client.session("test")

        def asked(command):
            return sum(each.text.startswith(command) for each in session.executed)

        assert not asked("sinfo")
        await screen.press("4")
        await screen.until(lambda: re.search(r"test .* 30/32 .* 59G/62G .* 1/2 .*4 nodes", screen.text))
        await screen.press("1")
        before, polls = asked("sinfo"), asked("squeue")
        await screen.until(lambda: asked("squeue") > polls + 2)
        assert asked("sinfo") <= before + 1
        await screen.press("exclamation_mark")
        await screen.sees("Commands that hpctui ran", "squeue --me")


async def test_a_burst_of_failures_is_one_toast_and_notify_gets_json(cluster, tmp_path, monkeypatch):
    events = tmp_path / "events"
    with config_path(None).open("a") as settings:
        settings.write(f"notify: [sh, -c, 'cat >> {events}']\n")
    run = await outside(cluster.submit, f"{{name: burst, array: 1-4, run: '{UNTIL_GO}; exit 3'}}")
    async with dashboard() as screen:
        bells = []
        monkeypatch.setattr(screen.app, "bell", lambda: bells.append(1))
        await only(screen, run)
        await screen.sees_row(run, "0/4", state="running")
        await screen.sees("4 running")
        await outside(cluster.sh, "touch go")
        await screen.sees("failed: exit code 3", f"{run} ended: 4 failed")
        await screen.until(lambda: events.exists() and "run_ended" in events.read_text())
        assert 1 <= len(bells) == len(screen.app._notifications) < 4
    told = [json.loads(line) for line in events.read_text().splitlines()]
    failed = [job["index"] for event in told if event["event"] == "job_failed" for job in event["jobs"]]
    assert sorted(failed) == [1, 2, 3, 4]
    assert (told[-1]["event"], told[-1]["run"], told[-1]["cluster"]) == ("run_ended", run, "test")


async def test_a_dead_cluster_delays_no_other(cluster, tmp_path):
    (tmp_path / "stuck").write_text("Host stuck\n  ProxyCommand sleep 600\n")
    with config_path(None).open("a") as settings:
        settings.write(f"  stuck: {{host: stuck, ssh_config: {tmp_path / 'stuck'}, scheduler: slurm}}\n")
        settings.write(f"  local: {{scheduler: local, workdir: {tmp_path}}}\n")
    await sbatch(cluster, "-J faraway -H")
    await outside(hpctui, "submit", cluster.write("{name: nearby, run: 'true'}"), "-c", "local")
    async with dashboard() as screen:
        await screen.sees_row("faraway", "test", state="held")
        await screen.sees_row("nearby", "local", state="done")
        await screen.sees("○ stuck connecting", "● test", "● local")
        await screen.press("C", "C", "C")
        await screen.sees("local only")
        await screen.no_longer_sees("faraway")
    cluster.configure()
