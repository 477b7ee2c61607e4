"""Outcomes, on real Slurm. `setup` lines around the real commands make the queue forget and the history fail."""

import json
import time
from datetime import datetime

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import (
    LIVE_ONLY,
    NO_ACCOUNTING,
    UNTIL_GO,
    another_machine,
    counted,
    impatient,
    once,
    ran,
    wait_that_says,
    without_feeder,
)
from tests.support.waiting import eventually


@pytest.mark.parametrize("sacct", [NO_ACCOUNTING, "sacct() { :; }"], ids=["off", "late"])
def test_outcomes_come_from_the_records_when_accounting_has_none(use_cluster, sacct):
    cluster = use_cluster("slurm", setup=[LIVE_ONLY, sacct])
    run = cluster.submit(counted({"a": {"array": "1-2", "run": "exit $((HPCTUI_INDEX == 2 ? 3 : 0))"}}))
    said = hpctui("wait", run, code=1).stderr
    assert f"{run}/a[2] failed: exit code 3\n    {cluster.workdir}/hpctui-runs/{run}/logs/a.2.err\n" in said
    assert said.count("no job history") == (sacct == NO_ACCOUNTING)
    assert cluster.states(run) == {"a[1]": "done", "a[2]": "failed"}


def test_a_job_that_the_queue_leaves_out_is_not_ended_and_cannot_be_cleaned(slurm):
    run = slurm.submit(counted({"a": {"run": UNTIL_GO}}))
    slurm.reaches(run, {"a": "running"})
    slurm.configure(setup=["squeue() { :; }"])
    assert slurm.states(run)["a"] in ("running", "unknown")
    hpctui("clean", run, "--yes", code=1)
    hpctui("rerun", run, code=1)
    slurm.configure(setup=[])
    assert slurm.states(run) == {"a": "running"}


def test_a_plain_job_that_has_left_the_queue_is_found_in_the_history(use_cluster):
    cluster = use_cluster("slurm", setup=[LIVE_ONLY])
    job = cluster.sh("sbatch --parsable --wait -J plain --wrap 'exit 4'; true").strip()
    eventually(lambda: "FAILED" in cluster.sh(f"sacct -nX -j {job}"))
    assert (cluster.jobs(job)["plain"]["state"], cluster.jobs(job)["plain"]["exit_code"]) == ("failed", 4)


def test_fail_fast_cancels_the_rest_also_what_was_not_sent_yet(use_cluster, monkeypatch):
    impatient(monkeypatch)
    without_feeder(monkeypatch)
    cluster = use_cluster("local", max_jobs=2)
    jobs = {"long": {"run": "sleep 600"}, "bad": {"run": f"{UNTIL_GO}; exit 3"}}
    run = cluster.submit(counted(jobs | {"other": {}, "later": {"after": "long"}}), code=3)
    eventually(lambda: len(ran(cluster)) == 2)
    cluster.sh("touch go")
    assert "bad failed: exit code 3" in hpctui("wait", run, "--fail-fast", code=1).stderr
    assert cluster.states(run) == {"long": "cancelled", "bad": "failed", "other": "cancelled", "later": "cancelled"}
    assert ran(cluster) == once("long", "bad")


def test_a_job_that_can_never_start_says_so(slurm):
    parent = slurm.sh("sbatch --parsable -H --wrap false").strip()
    child = slurm.sh(f"sbatch --parsable -J child -d afterok:{parent} --wrap true; scontrol release {parent}").strip()
    eventually(lambda: "did not succeed; cancel it, or rerun that" in slurm.jobs(child)["child"]["reason"])
    hpctui("wait", child, "--timeout", "0", code=3)
    with wait_that_says(child, "can never start", code=1):
        hpctui("cancel", child)


def test_a_run_is_watched_rerun_and_cleaned_from_another_machine(use_cluster, monkeypatch, tmp_path):
    cluster = use_cluster("slurm", setup=[LIVE_ONLY])
    jobs = {"a": {}, "b": {"after": "a", "run": "test -e mended"}, "c": {"after": "b"}}
    run = cluster.finish(counted(jobs, workdir=cluster.workdir), code=1)
    cluster.configure(workdir="/tmp")
    with monkeypatch.context() as other:
        another_machine(other, tmp_path)
        assert cluster.states(run) == {"a": "done", "b": "failed", "c": "blocked"}
        cluster.sh("touch mended")
        hpctui("rerun", run, "--wait")
        hpctui("clean", run, "--yes")
    assert cluster.states(run) == {"a": "done", "b": "done", "c": "done"}
    assert "nothing here has failed" in hpctui("rerun", run, code=1).stderr
    hpctui("clean", run, "--forget", "--yes")
    assert (cluster.files(), ran(cluster)) == ({"ran", "mended"}, once(*"abbc"))


def test_times_are_right_with_the_cluster_in_another_zone(use_cluster, monkeypatch):
    cluster = use_cluster("slurm", user="bob", setup=["export TZ=CET-1CEST", LIVE_ONLY])  # his history is short
    with monkeypatch.context() as here:
        here.setenv("TZ", "MST7")
        time.tzset()
        before = int(time.time())
        job = cluster.sh("sbatch --parsable --wait -J faraway --wrap true").strip()

        def past():
            return [each for each in json.loads(hpctui("status", "--history", "--json").stdout) if each["id"] == job]

        started = eventually(past)[0]["started"]
    time.tzset()
    assert started.endswith("-07:00")
    assert before <= datetime.fromisoformat(started).timestamp() <= time.time()


def test_a_run_whose_folder_cannot_be_read_is_no_success(local, monkeypatch, tmp_path):
    run = local.finish(counted({"a": {}}))
    local.sh(f"cp -r hpctui-runs/{run} hpctui-runs/copy-2222; echo '{{' > hpctui-runs/{run}/try1/plan.json")
    another_machine(monkeypatch, tmp_path)
    assert "cannot be read" in hpctui("wait", run, code=1).stderr
    assert f"it is a copy of {run}" in hpctui("clean", "copy-2222", "--yes", code=1).stderr


def test_a_task_whose_partner_is_done_is_waited_for_while_slurm_holds_another_for_a_fault(slurm):
    jobs = {
        "a": {"array": "1-2", "run": f"[ $HPCTUI_INDEX = 2 ] || {UNTIL_GO}"},
        "b": {"array": "1-2", "after_each": "a", "slurm": {"directives": ["--begin=now+1hour"]}},
    }
    run = slurm.submit(counted(jobs))
    slurm.reaches(run, {"a[1]": "running", "a[2]": "done"})
    slurm.sh(f"scontrol requeuehold State=SpecialExit {slurm.jobs(run)['a[1]']['id']}")
    slurm.reaches(run, {"a[1]": "held"})
    eventually(lambda: slurm.jobs(run)["b[2]"]["reason"] == "its start time has not come")
    assert slurm.jobs(run)["b[1]"]["reason"] == "waits for a"
    assert slurm.jobs(run)["a[1]"]["reason"] == "requeued and held after a special exit"
    [line] = [line for line in hpctui("status", run).stdout.splitlines() if "/b[1]" in line]
    assert "starts in" not in line
    with wait_that_says(run, "1 held", code=1):
        slurm.sh(f"scontrol update JobId={slurm.jobs(run)['b[2]']['id']} StartTime=now")
    assert slurm.states(run) == {"a[1]": "held", "a[2]": "done", "b[1]": "pending", "b[2]": "done"}


def test_a_task_whose_partner_has_just_ended_is_waited_for_while_htcondor_holds_another_for_a_fault(use_cluster):
    cluster = use_cluster("htcondor")
    cluster.sh("touch input2")
    first = {"sweep": {"n": [1, 2]}, "htcondor": {"transfer_input": ["input$n"]}, "run": "true"}
    jobs = {"a": first, "b": {"sweep": {"n": [1, 2]}, "after_each": "a", "run": "true"}}
    run = cluster.finish(json.dumps({"jobs": jobs}), code=1)
    assert list(cluster.states(run).values()) == ["held", "done", "pending", "done"]


@pytest.mark.parametrize(("at_once", "inputs", "others"), [(1, "none", "pending"), (2, "input2 input3", "done")])
def test_wait_ends_when_held_tasks_leave_no_turn_to_the_rest_on_htcondor(use_cluster, at_once, inputs, others):
    """A task without its input is held. DAGMan may begin with any of them."""
    cluster = use_cluster("htcondor")
    cluster.sh(f"touch {inputs}")
    job = {"sweep": {"n": [1, 2, 3]}, "max_parallel": at_once, "htcondor": {"transfer_input": ["input$n"]}}
    run = cluster.finish(json.dumps({"jobs": {"a": job | {"run": "true"}}}), code=1)
    assert sorted(cluster.states(run).values()) == sorted(["held", others, others])
