"""What is the local scheduler's own; test_contract.py has what it shares with the others."""

import os
import signal
from pathlib import Path

from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted, impatient, once, ran
from tests.support.waiting import eventually

NOTE_DAEMON = "echo $PPID > daemon"


def alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z " not in status.read_text()


def test_no_more_cpus_are_used_than_there_are(local, monkeypatch):
    monkeypatch.setenv("HPCTUI_LOCAL_CPUS", "4")
    run = local.submit(counted({"a": {"array": "1-5", "cpus": 2, "run": UNTIL_GO}, "huge": {"cpus": 99}}))
    eventually(lambda: len(ran(local)) == 2)
    assert hpctui("status", run, "--summary").stdout == "2 running, 4 pending\n"
    local.sh("touch go")
    hpctui("wait", run)


def test_the_time_limit_ends_even_a_job_that_ignores_it(local):
    run = local.submit(counted({"a": {"time": "1s", "run": "trap '' TERM; sleep 600 & echo $! > child; wait"}}))
    assert "a failed: time limit" in hpctui("wait", run, code=1).stderr
    eventually(lambda: not alive(int(local.sh("cat child"))))


def test_jobs_outlive_a_killed_daemon_and_run_once(local):
    jobs = {"a": {"run": f"{NOTE_DAEMON}; {UNTIL_GO}; exit 3"}, "b": {"after_any": "a"}, "c": {"run": "sleep 600"}}
    run = local.submit(counted(jobs))
    eventually(lambda: len(ran(local)) == 2 and local.sh("cat daemon; true"))
    os.kill(int(local.sh("cat daemon")), signal.SIGKILL)
    assert local.states(run) == {"a": "running", "b": "pending", "c": "running"}
    local.sh("touch go")
    local.reaches(run, {"a": "failed", "b": "done"})
    hpctui("cancel", run)
    hpctui("wait", run, code=1)
    assert (local.jobs(run)["a"]["exit_code"], local.states(run)["c"]) == (3, "cancelled")
    assert ran(local) == once("a", "b", "c")


def test_a_job_that_dies_with_the_daemon_is_unknown_and_is_not_started_again(local):
    run = local.submit(counted({"a": {"run": "echo $PPID $$ > pids; sleep 600"}}))
    daemon, job = map(int, eventually(lambda: local.sh("cat pids; true").split()))
    os.kill(daemon, signal.SIGKILL)
    os.killpg(job, signal.SIGKILL)
    local.reaches(run, {"a": "unknown"})
    assert ran(local) == once("a")


def test_the_daemon_leaves_when_nothing_can_run(local):
    local.finish(counted({"a": {"run": NOTE_DAEMON}}))
    eventually(lambda: not alive(int(local.sh("cat daemon"))))


def test_an_array_over_max_jobs_goes_in_by_parts_under_its_throttle(use_cluster, monkeypatch):
    impatient(monkeypatch)
    cluster = use_cluster("local", max_jobs=2)
    run = cluster.submit(counted({"a": {"array": "1-5%1", "run": "mkdir busy; sleep 0.2; rmdir busy"}}), code=3)
    assert hpctui("wait", run).stderr.endswith("5 done\n")
    assert cluster.sh("cat ran").split() == ["a1", "a2", "a3", "a4", "a5"]
