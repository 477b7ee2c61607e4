"""Which jobs a TARGET names, and on which cluster."""

import json

import pytest
import yaml

from hpctui import connect
from hpctui.files.settings import config_path, state_folder
from tests.support import sshd
from tests.support.cluster import hpctui
from tests.support.stories import LIVE_ONLY, another_machine


def add_cluster(name, settings):
    document = yaml.safe_load(config_path(None).read_text())
    document["clusters"][name] = settings
    config_path(None).write_text(yaml.safe_dump(document))


def test_targets_that_do_not_exist(local):
    run = local.finish("jobs: {fit: {run: 'true', array: 1-2}}")
    assert 'has no job "fti"; did you mean "fit"?' in hpctui("status", f"{run}/fti", code=2).stderr
    assert 'has no job "x"; use one of fit' in hpctui("status", f"{run}/x", code=2).stderr
    assert "has the tasks 1-2" in hpctui("status", f"{run}/fit[3]", code=2).stderr
    assert "there is no run or job 999" in hpctui("cancel", "999", code=1).stderr
    assert f'did you mean "{run}"?' in hpctui("status", "flow", code=1).stderr


def test_a_task_that_several_targets_name_counts_once(local):
    run = local.finish("jobs: {fit: {run: 'true', array: 1-2}}")
    targets = [run, f"{run}/fit[2]", "test:1"]
    assert hpctui("status", *targets, "--summary").stdout == "2 done\n"
    assert hpctui("wait", *targets).stderr == "2 done\n"


def test_tasks_of_an_outside_array_as_squeue_shows_them(slurm):
    job = slurm.sh("sbatch --parsable --hold --array=1-6%2 --wrap true").strip()
    try:
        for target in (f"{job}_[2-3,5%2]", f"test:{job}[2,3,5]"):
            assert list(slurm.jobs(target)) == ["wrap[2]", "wrap[3]", "wrap[5]"]
    finally:
        slurm.sh(f"scancel {job}")


def test_the_other_ids_that_slurm_gives_a_job(slurm):
    mixed = slurm.sh("sbatch --parsable -H -J first --mem=50 : -J second --mem=50 --wrap true").strip()
    try:
        assert [list(slurm.jobs(f"{mixed}+{at}")) for at in (0, 1)] == [["first"], ["second"]]
    finally:
        slurm.sh(f"scancel {mixed}")
    array = slurm.sh("sbatch --parsable --array=1-2 -o %a.out --wrap 'echo $SLURM_JOB_ID'").strip()
    run = slurm.finish("{array: 1-2, run: echo $SLURM_JOB_ID}")
    hpctui("wait", array)
    own, outside = hpctui("logs", f"{run}/flow[1]").stdout.strip(), slurm.sh("cat 1.out").strip()
    for setup in ([], [LIVE_ONLY]):
        slurm.configure(setup=setup)
        assert (list(slurm.jobs(own)), list(slurm.jobs(outside))) == (["flow[1]"], ["wrap[1]"])


@pytest.mark.parametrize(
    ("scheduler", "submit", "cancel"),
    [
        ("slurm", "sbatch --parsable -H -o /dev/null --wrap true", "scancel"),
        ("htcondor", "echo queue | condor_submit -terse executable=/bin/true hold=true", "condor_rm"),
    ],
)
def test_a_colleagues_job_can_be_watched_but_not_touched(use_cluster, scheduler, submit, cancel):
    cluster = use_cluster(scheduler)
    job = cluster.node.ssh(submit, "bob").split()[0]
    with connect() as connected:
        try:
            assert "belongs to bob" in hpctui("cancel", job, code=1).stdout
            assert "timed out, with 1 held" in hpctui("wait", job, "--timeout", "3", code=3).stderr
            watched = connected.select(job)
        finally:
            cluster.node.ssh(f"{cancel} {job}", "bob")
        assert watched.wait(timeout=90).counts == {"cancelled": 1}


def test_an_outside_job_is_run_again_only_once(slurm):
    job = slurm.sh("sbatch --parsable --array=1-3 --wrap 'echo $SLURM_ARRAY_TASK_ID >> ran; test -e mended'").strip()
    hpctui("wait", job, code=1)
    slurm.sh("touch mended; rm ran")
    run = hpctui("rerun", f"{job}_2", "--wait").stdout.strip()
    assert f"submitted again already, as {run}" in hpctui("rerun", f"{job}_2", code=1).stderr
    hpctui("rerun", job, "--wait")
    hpctui("rerun", job, code=1)
    assert sorted(slurm.sh("cat ran").split()) == ["1", "2", "3"]


def test_two_names_for_one_cluster_are_not_ambiguous(local):
    run = local.finish("run: 'true'")
    hpctui("status", f"local:{run}")
    for target in (run, "1"):
        assert [job["cluster"] for job in json.loads(hpctui("status", target, "--json").stdout)] == ["test"]


def test_a_live_run_is_not_touched_through_another_scheduler_that_sees_its_folder(slurm, monkeypatch, tmp_path):
    run = slurm.submit("{run: x, hold: true}")
    add_cluster("condor", slurm.settings | {"scheduler": "htcondor"})
    another_machine(monkeypatch, tmp_path)
    refusal = hpctui("clean", f"condor:{run}", "--forget", "--yes", code=1).stderr
    assert "it was submitted to the scheduler slurm" in refusal
    assert slurm.states(run) == {"flow": "held"}


@pytest.fixture
def cluster_that_is_down(local, tmp_path):
    with sshd.started(tmp_path) as server:
        add_cluster("down", {"host": server.name, "ssh_config": str(server.ssh_config), "scheduler": "slurm"})


def test_a_cluster_that_is_down_hides_no_run_but_leaves_an_id_in_doubt(local, cluster_that_is_down):
    run = hpctui("submit", local.write("run: 'true'"), "-c", "test", "--wait").stdout.strip()
    assert "to do without it, write test:1" in hpctui("cancel", "1", code=3).stderr
    assert "no live jobs on test;" in hpctui("status", code=3).stderr
    (state_folder() / "store.db").unlink()
    assert local.states(run) == {"flow": "done"}
