"""Tasks that share an allocation."""

import json

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted, once, ran
from tests.support.waiting import eventually

EVERYWHERE = pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor", "gridengine"])


@EVERYWHERE
def test_each_task_keeps_its_state_log_children_and_rerun(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    jobs = {
        "a": {
            "array": "1-5",
            "pack": {"tasks": 3, "at_once": 2},
            "run": "echo $HPCTUI_INDEX; [ $HPCTUI_INDEX != 2 ] || [ -e fixed ] || exit 7",
        },
        "b": {"array": "1-5", "pack": 4, "after_each": "a"},
        "c": {"after": "b"},
    }
    run = cluster.finish(counted(jobs), code=1)
    found = cluster.jobs(run)
    assert [found[f"a[{at}]"]["exit_code"] for at in range(1, 6)] == [0, 7, 0, 0, 0]
    assert [found[f"b[{at}]"]["state"] for at in range(1, 6)] == ["done", "blocked", "done", "done", "done"]
    assert len({found[f"a[{at}]"]["id"] for at in range(1, 6)}) == 2
    assert hpctui("logs", f"{run}/a[4]").stdout == "4\n"
    cluster.sh("touch fixed")
    hpctui("rerun", run, "--wait")
    assert ran(cluster) == once(*(f"{job}{at}" for job in "ab" for at in range(1, 6)), "a2", "c")
    hpctui("clean", run, "--forget", "--yes")
    assert cluster.files() == {"ran", "fixed"}


@EVERYWHERE
def test_a_task_that_hangs_is_stopped_at_its_own_limit_with_all_its_processes(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    hangs = "[ $HPCTUI_INDEX != 1 ] || { trap '' TERM; sleep 600 & echo $! > pid; wait; }"
    run = cluster.finish(counted({"a": {"array": "1-20", "pack": 20, "time": "2s", "run": hangs}}), code=1)
    jobs = cluster.jobs(run)
    assert (jobs["a[1]"]["reason"], {job["state"] for job in [*jobs.values()][1:]}) == ("time limit", {"done"})
    assert cluster.sh("ps -o stat= -p $(cat pid) | grep -v Z; true") == ""


@EVERYWHERE
def test_cancelling_some_tasks_spares_the_others_in_their_pack(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    run = cluster.submit(counted({"a": {"array": "1-4", "pack": {"tasks": 4, "at_once": 2}, "run": UNTIL_GO}}))
    cluster.reaches(run, {"a[1]": "running", "a[2]": "running", "a[3]": "pending", "a[4]": "pending"})
    assert "as a whole" in hpctui("hold", f"{run}/a[4]", code=1).output
    hpctui("cancel", f"{run}/a[1,3]")
    cluster.reaches(run, {"a[1]": "cancelled", "a[2]": "running", "a[3]": "cancelled", "a[4]": "running"})
    cluster.sh("touch go")
    cluster.reaches(run, {"a[2]": "done", "a[4]": "done"})
    assert ran(cluster) == once("a1", "a2", "a4")


@pytest.mark.parametrize(("how", "lost"), [("scancel {}", "cancelled"), ("scancel -f -s KILL {}", None)])
def test_when_the_allocation_dies_the_ended_tasks_keep_their_results(slurm, how, lost):
    run = slurm.submit(counted({"a": {"array": "1-3", "pack": 3, "run": f"[ $HPCTUI_INDEX = 1 ] || {UNTIL_GO}"}}))
    slurm.reaches(run, {"a[1]": "done", "a[2]": "running"})
    slurm.sh(how.format(slurm.jobs(run)["a[2]"]["id"]))
    hpctui("wait", run, "--timeout", "100", code=1)
    first, *others = slurm.states(run).values()
    assert first == "done"
    assert set(others) <= ({lost} if lost else {"failed", "cancelled"})
    slurm.sh("touch go")
    hpctui("rerun", run, "--wait")
    assert ran(slurm) == once("a1", "a2", "a2", "a3")


def test_a_cancel_that_reaches_the_work_first_is_no_success_and_starts_no_other_task(slurm):
    """Slurm sends CONT to all of a job's processes, and then TERM to one after the other. Here the first is slow."""
    polite = f"trap 'exit 0' TERM; echo $BASHPID >work; {UNTIL_GO}"
    run = slurm.submit(counted({"a": {"array": "1-2", "pack": 2, "run": polite}}))
    eventually(lambda: slurm.sh("cat work 2>/dev/null; true"))
    address = slurm.jobs(run)["a[1]"]["id"]
    slurm.sh(f"""work=$(cat work) all=$(pgrep -s "$(ps -o sid= -p "$work" | tr -d ' ')")
        kill -CONT $all; kill -TERM "$work"; while kill -0 "$work"; do sleep 0.02; done; sleep 0.05
        kill -TERM $all; scancel {address}; true""")
    hpctui("wait", run, "--timeout", "100", code=1)
    assert slurm.states(run)["a[1]"] in ("failed", "cancelled")
    assert ran(slurm) == once("a1")


def test_a_task_that_is_suspended_and_resumed_keeps_its_exit_code(local):
    run = local.submit(counted({"a": {"array": "1-2", "pack": 2, "run": f"{UNTIL_GO}; exit $((HPCTUI_INDEX - 1))"}}))
    eventually(lambda: ran(local))
    processes = local.sh(f"pgrep -f '[/]{run}/'").split()
    local.sh(f"for name in STOP CONT; do kill -$name {' '.join(processes)}; done; touch go")
    hpctui("wait", run, code=1)
    assert [job["exit_code"] for job in local.jobs(run).values()] == [0, 1]


def test_a_requeued_allocation_passes_over_the_tasks_that_have_ended(slurm):
    run = slurm.submit(counted({"a": {"array": "1-3", "pack": 3, "run": f"[ $HPCTUI_INDEX = 1 ] || {UNTIL_GO}"}}))
    slurm.reaches(run, {"a[1]": "done", "a[2]": "running"})
    address = slurm.jobs(run)["a[2]"]["id"]
    slurm.sh(f"""scontrol requeue {address}; until squeue -h -t PD -j {address} | grep -q .; do sleep 0.2; done
        touch go; scontrol update JobId={address} StartTime=now+3""")  # in the same second, the node would refuse it
    hpctui("wait", run, "--timeout", "100")
    assert ran(slurm) == once("a1", "a2", "a2", "a3")


def test_the_allocation_adds_up_and_each_lane_has_its_own_cpus_and_gpus(slurm):
    work = "echo $CUDA_VISIBLE_DEVICES $SLURM_CPUS_PER_TASK; touch $HPCTUI_INDEX; until [ -e 2 ]; do sleep 0.1; done"
    job = {"array": "1-5", "pack": {"tasks": 100, "at_once": 2}, "time": "2m", "memory": "50M", "cpus": 2, "gpus": 1}
    run = slurm.finish(json.dumps(job | {"run": work}))
    asked = slurm.sh(f"sacct -nXP -o Timelimit,ReqTRES -j {slurm.jobs(run)['flow[1]']['id']}")
    assert all(part in asked for part in ("00:06:00|", "cpu=4", "gres/gpu=2", "mem=100M"))
    assert [hpctui("logs", f"{run}/flow[{at}]").stdout for at in (1, 2)] == ["0 2\n", "1 2\n"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [("time: 20m, queue: debug", "time limit"), ("nodes: 2", "one process"), ("slurm: {directives: [-o x]}", "own")],
)
def test_a_pack_that_cannot_work_is_refused(slurm, keys, message):
    assert message in hpctui("submit", slurm.write(f"{{run: x, array: 1-9, pack: 3, {keys}}}"), code=2).stderr


@pytest.mark.parametrize(("scheduler", "line"), [("lsf", '"flow[1-3]"'), ("pbs", "-J 0-2"), ("torque", "-t 0-2")])
def test_other_schedulers_get_an_array_of_allocations(local, scheduler, line):
    said = hpctui("render", local.write("{run: x, array: 1-25, pack: 10, time: 6m}"), "--scheduler", scheduler).stdout
    assert line.strip('"') in said
    assert "1:00" in said


def test_one_allocation_is_no_array_on_pbs(local):
    assert "#PBS -J" not in hpctui("render", local.write("{run: x, array: 1-5, pack: 9}"), "--scheduler", "pbs").stdout
