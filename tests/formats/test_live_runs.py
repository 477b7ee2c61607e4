"""Runs that the last release has submitted, and that are still live, are carried on. The release comes from git."""

import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import LIVE_ONLY, UNTIL_GO, another_machine, counted, impatient, once, ran

FORMAT_1 = "25c8794"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Runs a command of the release, and returns its output."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the commit {FORMAT_1}")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="tar")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder / "tui")}
        command = [sys.executable, "-m", "hpctui", *arguments]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True).stdout.strip()

    return run


def format_of(cluster):
    return cluster.sh("""grep -o '"format":[0-9]*' hpctui-runs/*/try1/plan.json""").strip()


@pytest.mark.parametrize("scheduler", ["slurm", "htcondor"])
def test_queued_jobs_go_on_and_what_fails_is_rerun(use_cluster, release, scheduler):
    cluster = use_cluster(scheduler)
    first = {"array": "1-2", "run": f"{UNTIL_GO}; [[ $HPCTUI_INDEX == 1 || -e mended ]]"}
    jobs = {"a": first, "b": {"array": "1-2", "after_each": "a"}, "c": {"after": "b"}}
    run = release("submit", cluster.write(counted(jobs)))
    assert format_of(cluster) == '"format":1'
    cluster.reaches(run, {"a[1]": "running", "c": "pending"})
    cluster.sh("touch go")
    hpctui("wait", run, code=1)
    assert cluster.states(run) == {"a[1]": "done", "a[2]": "failed", "b[1]": "done", "b[2]": "blocked", "c": "blocked"}
    cluster.sh("touch mended")
    hpctui("rerun", run, "--wait")
    assert ran(cluster) == once("a1", "a2", "a2", "b1", "b2", "c")


def test_waiting_jobs_are_sent_only_by_the_machine_that_knows_them_as_waiting(use_cluster, release, monkeypatch):
    impatient(monkeypatch)
    cluster = use_cluster("local", max_jobs=1)
    run = release("submit", cluster.write(counted({"a": {"run": UNTIL_GO}, "b": {"after": "a"}, "c": {"after": "b"}})))
    assert format_of(cluster) == '"format":1'
    cluster.sh("touch go")
    cluster.reaches(run, {"a": "done", "b": "waiting"})
    with monkeypatch.context() as there:
        another_machine(there, cluster.folder)
        hpctui("wait", run, code=3)
        assert cluster.states(run) == {"a": "done", "b": "unknown", "c": "unknown"}
    hpctui("wait", run)
    assert cluster.sh("cat ran").split() == ["a", "b", "c"]


def test_a_purged_run_is_not_sent_again(use_cluster, release, monkeypatch, tmp_path):
    impatient(monkeypatch)
    cluster = use_cluster("slurm", setup=[LIVE_ONLY])
    run = release("submit", cluster.write(counted({"a": {}, "b": {"after": "a"}})), "--wait")
    cluster.sh("find hpctui-runs/*/try1/{claims,tasks} -type f -delete")
    assert (format_of(cluster), cluster.states(run)) == ('"format":1', {"a": "done", "b": "done"})
    another_machine(monkeypatch, tmp_path)
    hpctui("wait", run, code=3)
    assert (cluster.states(run), ran(cluster)) == ({"a": "unknown", "b": "unknown"}, once("a", "b"))
