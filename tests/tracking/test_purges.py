"""Files in a run's folder get purged. No missing file ever sends a job again."""

import pytest

from hpctui.schedulers import script
from hpctui.tracking import session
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
    sbatch_as,
    without_feeder,
)
from tests.support.waiting import eventually

PAIR = {"a": {}, "b": {"after": "a"}}
PURGES = {
    "files": "find hpctui-runs/*/try1/{claims,tasks} -type f -delete",
    "folders": "rm -r hpctui-runs/*/try1/{claims,tasks}",
    "all but the plan": "find hpctui-runs -type f ! -name plan.json -delete",
}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    impatient(monkeypatch)


@pytest.mark.parametrize("purge", PURGES)
def test_a_finished_run_is_never_sent_again(use_cluster, monkeypatch, tmp_path, purge):
    cluster = use_cluster("slurm", setup=[LIVE_ONLY])
    run = cluster.finish(counted(PAIR))
    cluster.sh(PURGES[purge])
    assert cluster.states(run) == {"a": "done", "b": "done"}
    another_machine(monkeypatch, tmp_path)
    assert "may have been purged" in hpctui("wait", run, code=3).stderr
    assert (cluster.states(run), ran(cluster)) == ({"a": "unknown", "b": "unknown"}, once("a", "b"))
    hpctui("cancel", run)
    hpctui("rerun", run, "--wait")
    assert ran(cluster) == once("a", "a", "b", "b")


def test_a_job_whose_answer_was_lost_is_not_sent_again_after_it_ran_and_was_purged(use_cluster, monkeypatch):
    purged = "until ls hpctui-runs/*/try1/tasks/a/*exit*; do sleep 0.2; done; rm hpctui-runs/*/try1/tasks/a/*"
    lost = f'{{ real "$@"; {purged}; }} >/dev/null 2>&1; echo Socket timed out; return 1'
    cluster = use_cluster("slurm", setup=[sbatch_as(lost), LIVE_ONLY, NO_ACCOUNTING])
    run = cluster.submit(counted({"a": {}}), code=3)
    monkeypatch.setattr(session, "MISSING_GRACE", 3)
    hpctui("wait", run, code=3)
    assert (cluster.states(run), ran(cluster)) == ({"a": "unknown"}, once("a"))


@pytest.mark.parametrize("purge", ["files", "folders"])
def test_a_waiting_job_still_goes_in_once(use_cluster, monkeypatch, purge):
    without_feeder(monkeypatch)
    cluster = use_cluster("local", max_jobs=1)
    run = cluster.submit(counted(PAIR | {"a": {"run": UNTIL_GO}}), code=3)
    cluster.sh("touch go")
    cluster.reaches(run, {"a": "done", "b": "waiting"})
    cluster.sh(PURGES[purge])
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b")


def test_a_try_that_is_due_goes_in_once_although_the_plan_is_gone(local):
    jobs = {"a": {"retry": 1, "run": "test -e go || kill -KILL 0"}, "b": {"after": "a"}}
    run = local.submit(counted(jobs))
    local.reaches(run, {"a": "waiting", "b": "waiting"})
    local.sh("rm hpctui-runs/*/try1/{plan.json,track.sh,scripts/*}; touch go")
    hpctui("wait", run, "--timeout", "60")
    assert ran(local) == once("a", "a", "b")


def test_a_submission_that_never_arrived_is_sent_again_although_the_plan_is_gone(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as('first && { echo Socket timed out; return 1; }; real "$@"')])
    run = cluster.submit(counted({"a": {}}), code=3)
    cluster.sh("rm hpctui-runs/*/try1/plan.json")
    hpctui("wait", run, "--timeout", "60")
    assert ran(cluster) == once("a")


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_deleting_empty_files_and_folders_harms_no_live_run(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    jobs = {"a": {"array": "1-2"}, "pause": {"run": UNTIL_GO}}
    run = cluster.submit(counted(jobs | {"b": {"array": "1-2", "after_each": "a", "after": "pause"}}))
    cluster.reaches(run, {"a[1]": "done", "a[2]": "done", "pause": "running"})
    cluster.sh("find hpctui-runs/*/try1 -empty ! -path '*/scripts/*' -delete; touch go")
    hpctui("wait", run)
    assert ran(cluster) == once("a1", "a2", "pause", "b1", "b2")


@pytest.mark.parametrize("scheduler", ["slurm", "htcondor"])
def test_a_task_that_misses_its_parents_record_says_so_and_can_be_rerun(use_cluster, monkeypatch, scheduler):
    monkeypatch.setattr(script, "RECORD_DELAY", 1)
    cluster = use_cluster(scheduler)
    jobs = {"a": {"array": "1-2"}, "pause": {"run": UNTIL_GO}}
    run = cluster.submit(counted(jobs | {"b": {"array": "1-2", "after_each": "a", "after": "pause"}}))
    cluster.reaches(run, {"a[1]": "done", "a[2]": "done"})
    if scheduler == "htcondor":  # its POST script would write the record again
        eventually(lambda: cluster.sh("grep 'POST Script of node a:1 completed' hpctui-runs/*/*/scripts/*.out; true"))
    cluster.sh("rm hpctui-runs/*/try1/tasks/a/1.*; touch go")
    eventually(lambda: cluster.sh("ls hpctui-runs/*/try1/tasks/b/1.declined.*; true"))
    assert "b[1] failed: did no work, as it could not find the records" in hpctui("wait", run, code=1).stderr
    hpctui("rerun", run, "--wait")
    assert ran(cluster) == once("a1", "a2", "pause", "b1", "b2")


def test_a_run_whose_whole_folder_is_gone_is_rerun_from_the_store(local, monkeypatch, tmp_path):
    run = local.finish(counted(PAIR | {"b": {"after": "a", "run": "test -e mended"}}), code=1)
    local.sh("rm -r hpctui-runs; touch mended")
    hpctui("rerun", run, "--wait")
    assert ran(local) == once("a", "b", "b")
    another_machine(monkeypatch, tmp_path)
    assert local.states(run) == {"a": "done", "b": "done"}


def test_a_run_whose_first_plan_is_gone_is_named_as_such(local, monkeypatch, tmp_path):
    run = local.finish(counted({"a": {"run": "false"}}), code=1)
    hpctui("rerun", run, "--wait", code=1)
    local.sh("rm -r hpctui-runs/*/try1")
    assert local.states(run) == {"a": "failed"}
    another_machine(monkeypatch, tmp_path)
    assert "one of its plans is gone" in hpctui("status", run, code=1).stderr
