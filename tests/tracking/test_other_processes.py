"""Other processes, machines and clusters see the same runs."""

import json
import os
import subprocess
import sys

import pytest

from hpctui.files.settings import config_path
from hpctui.store.index import Store
from hpctui.tracking import causes
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, another_machine, counted, impatient, once, ran, sbatch_as
from tests.support.waiting import eventually

HPCTUI = (sys.executable, "-m", "hpctui")
# The real scontrol, with another cluster's name, and a queue that has none of our jobs.
OTHER_CLUSTER = [
    "scontrol() { command scontrol \"$@\" | sed 's/^ClusterName.*/ClusterName = south/'; }",
    "squeue() { :; }; sacct() { :; }; sbatch() { touch ~/sent-to-south; }; scancel() { touch ~/sent-to-south; }",
]


def history(run):
    """On Slurm, ask as bob: for alice, this would read the folders of all other tests' runs."""
    return [job for job in json.loads(hpctui("status", "--history", "--json").stdout) if job["run"] == run]


@pytest.mark.parametrize("ended", [False, True], ids=["in the queue", "in the history"])
def test_a_process_that_comes_upon_a_stored_run_keeps_the_file_that_it_came_from(use_cluster, monkeypatch, ended):
    cluster = use_cluster("slurm", user="bob") if ended else use_cluster("local")
    run = cluster.submit(json.dumps({"run": f"{UNTIL_GO}; false"}))
    if ended:
        cluster.sh("touch go")
        hpctui("wait", run, code=1)
    with monkeypatch.context() as late:
        late.setattr(Store, "run_ids", lambda *_: [])  # as if it was saved just after the store was listed
        eventually(lambda: history(run))
    cluster.sh("touch go")
    hpctui("wait", run, code=1)
    cluster.write("run: 'true'")
    hpctui("rerun", run, "--update", "--wait")


def test_a_cluster_that_shares_the_home_folder_neither_judges_nor_sends_a_run(use_cluster, monkeypatch, tmp_path):
    impatient(monkeypatch)
    cluster = use_cluster("slurm", user="bob")
    eventually(lambda: not cluster.sh("squeue --me -h"))
    cluster.configure(max_jobs=1)
    run = cluster.submit(counted({"a": {"run": UNTIL_GO}, "b": {}}), code=3)
    cluster.configure(setup=OTHER_CLUSTER, max_jobs=None)
    assert run not in hpctui("status").stdout
    for command in ("status", "wait", "cancel", "rerun"):
        assert "it was submitted to testbed, and this is south" in hpctui(command, run, code=1).stderr
    another_machine(monkeypatch, tmp_path)
    assert "it was submitted to testbed" in hpctui("wait", run, code=1).stderr
    cluster.configure(setup=[])
    assert cluster.sh("touch go; ls ~/sent-to-south hpctui-runs/*/try1/cancelled/* 2>/dev/null; true") == ""
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b")


def test_a_rerun_from_another_machine_shows_without_being_asked_for(local, monkeypatch, tmp_path):
    run = local.finish(counted({"a": {"run": "test -e mended"}}), code=1)
    assert [job["state"] for job in history(run)] == ["failed"]
    local.sh("touch mended")
    state = os.environ["XDG_STATE_HOME"]
    another_machine(monkeypatch, tmp_path)
    hpctui("rerun", run, "--wait")
    monkeypatch.setenv("XDG_STATE_HOME", state)
    assert [job["state"] for job in history(run)] == ["done"]


def test_replaced_attempts_stay_with_their_run_and_keep_their_causes(use_cluster, monkeypatch, tmp_path):
    slurm = use_cluster("slurm", user="bob")
    run = slurm.finish(counted({"first": {"run": "test -e mended || exit 7"}, "merge": {"after": "first"}}), code=1)
    old = {job["id"] for job in slurm.jobs(run).values()}
    slurm.sh("touch mended")
    hpctui("rerun", run, "--wait")
    for move in (lambda: None, lambda: another_machine(monkeypatch, tmp_path)):
        move()
        tries = {job["name"]: [(each["state"], each["cause"]) for each in job["attempts"]] for job in history(run)}
        assert tries == {
            "first": [("failed", "exit code 7"), ("done", None)],
            "merge": [("blocked", "first failed"), ("done", None)],
        }
        assert not old & {job["id"] for job in history(None)}
    assert f"{run}/first (replaced)" in hpctui("status", "--history").stdout


def test_a_copy_that_a_sites_wrapper_submits_is_still_the_runs_job(use_cluster):
    copy = 'cp "${!#}" "copy.$RANDOM$$"; real "${@:1:$#-1}" "$(ls -t copy.* | head -1)"'
    cluster = use_cluster("slurm", user="bob", setup=[sbatch_as(copy)])
    run = cluster.submit(counted({"a": {"hold": True}}))
    job = cluster.jobs(run)["a"]
    listed = json.loads(hpctui("status", "--json").stdout)
    assert [(each["run"], each["state"]) for each in listed if each["id"] == job["id"]] == [(run, "held")]
    hpctui("release", run)
    hpctui("wait", run)
    assert [each["id"] for each in history(run)] == [job["id"]]
    assert job["id"] not in {each["id"] for each in history(None)}


def test_every_failed_task_gets_its_cause(slurm, monkeypatch):
    monkeypatch.setattr(causes, "LOGS_PER_COMMAND", 2)
    run = slurm.submit("{name: a, array: 1-5, run: 'echo Exceeded job memory limit >&2; false'}")
    eventually(lambda: slurm.sh("ls hpctui-runs/*/try1/tasks/a | grep -c exit; true") == "5\n")
    hpctui("wait", run, code=1)
    assert [job["reason"] for job in slurm.jobs(run).values()] == ["out of memory"] * 5


def test_two_processes_run_notify_once_for_each_event(local, tmp_path):
    told = tmp_path / "told"
    run = local.submit(counted({"a": {"array": "1-3", "run": f"{UNTIL_GO}; false"}}))
    config_path(None).write_text(f"{config_path(None).read_text()}notify: [sh, -c, 'cat >> {told}']\n")
    waits = [subprocess.Popen([*HPCTUI, "wait", run], stderr=subprocess.PIPE, text=True) for _ in range(2)]
    assert all(each.stderr.readline() for each in waits)
    local.sh("touch go")
    assert [each.communicate() and each.returncode for each in waits] == [1, 1]
    events = [json.loads(line) for line in told.read_text().splitlines()]
    assert sorted(job["index"] for event in events if event["event"] == "job_failed" for job in event["jobs"]) == [
        1,
        2,
        3,
    ]
    assert [event["event"] for event in events].count("run_ended") == 1


def test_runs_that_are_submitted_at_once_share_max_jobs(use_cluster):
    cluster = use_cluster("local", max_jobs=3)
    flow = cluster.write(counted({name: {"hold": True} for name in "ab"}))
    for each in [subprocess.Popen([*HPCTUI, "submit", flow]) for _ in range(3)]:
        each.wait()
    assert json.loads(hpctui("status", "--summary", "--json").stdout) == {"held": 3, "waiting": 3}
