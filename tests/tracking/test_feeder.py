"""Jobs that a limit keeps back go in with no hpctui running. The node is this module's own, as limits are per user."""

import subprocess
import sys

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted, impatient, once, ran, unattended
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("feeder")

CAPPED = {"qos": "capped"}


@pytest.fixture
def on(use_cluster, own_testbed):
    own_testbed.ssh("scancel --me")
    eventually(lambda: not own_testbed.ssh("squeue -h; condor_q -af ClusterId"))
    return lambda scheduler, **settings: use_cluster(
        scheduler, None if scheduler == "local" else own_testbed, **settings
    )


@pytest.mark.parametrize(
    ("scheduler", "settings", "defaults"),
    [("local", {"max_jobs": 2}, {}), ("slurm", {}, CAPPED), ("gridengine", {"max_jobs": 7}, {})],
    ids=["local", "slurm", "gridengine"],
)
def test_a_dag_goes_in_by_itself_with_every_kind_of_dependency(on, scheduler, settings, defaults):
    cluster = on(scheduler, **settings)
    jobs = {"good": {}, "bad": {"run": "exit 3"}, "a": {"array": "1-4", "after": "good"}}
    jobs |= {"orphan": {"after": "bad"}, "any": {"after_any": "orphan"}, "rescue": {"after_failed": "bad"}}
    jobs |= {
        "idle": {"after_failed": "good"},
        "each": {"array": "1-4", "after_each": "a", "run": "grep a$HPCTUI_INDEX ran"},
    }
    run = unattended(cluster, counted(jobs, defaults=defaults), code=3)
    assert ran(cluster) == once("good", "bad", "any", "rescue", *(f"{job}{n}" for job in ("a", "each") for n in "1234"))
    others = {name: state for name, state in cluster.states(run).items() if state != "done"}
    assert others == {"bad": "failed", "orphan": "blocked", "idle": "skipped"}


def test_a_fed_job_gets_the_login_environment_and_nothing_of_the_feeders(on):
    cluster = on("slurm", max_jobs=1, setup=["export FROM_LOGIN=yes SBATCH_GRES=gpu:1; umask 027"])
    names = "env | cut -d= -f1 | sort; umask; srun true"
    job = {"run": names, "slurm": {"directives": ["--mem-per-cpu=50"]}}
    run = unattended(cluster, counted({"sent": job, "fed": job}), code=3)
    assert cluster.states(run) == {"sent": "done", "fed": "done"}
    sent, fed = (hpctui("logs", f"{run}/{name}").stdout.split() for name in ("sent", "fed"))
    assert "FROM_LOGIN" in fed
    assert sent == fed
    assert "gpu" not in cluster.sh("sacct -nXP --name hpctui-feeder -o ReqTRES")


def test_the_feeder_has_the_account_where_a_site_names_it_with_a_short_flag(on, tmp_path):
    (tmp_path / "site.yaml").write_text("{name: short, scheduler: slurm, account_flag: -A}")
    cluster = on("slurm", max_jobs=1, site=str(tmp_path / "site.yaml"))
    unattended(cluster, counted({"sent": {}, "fed": {}}, defaults={"account": "physics"}), code=3)
    assert ran(cluster) == once("sent", "fed")


def test_a_fed_jobs_receipt_has_the_time_of_its_submission(on):
    cluster = on("local", max_jobs=1)
    unattended(cluster, counted({"a": {"run": "sleep 4; date +%s > ended"}, "b": {}}), code=3)
    ended, _, sent = cluster.sh("cat ended; head -n 1 hpctui-runs/*/try1/claims/b").split()
    assert int(sent) >= int(ended) - 1


def test_the_feeder_shows_as_part_of_its_run_and_leaves_when_that_is_cancelled(on):
    cluster = on("slurm")
    said = hpctui("submit", cluster.write(counted({"a": {"array": "1-9", "run": UNTIL_GO}}, defaults=CAPPED)), code=3)
    run, feeder = said.stdout.strip(), cluster.sh("squeue -h -n hpctui-feeder -o %i").strip()
    assert f"job {feeder} submits them, with no hpctui" in said.stderr
    eventually(lambda: cluster.sh(f"squeue -h -j {feeder} -o %r") == "Dependency\n")
    assert cluster.jobs(run)["a[9]"]["reason"].startswith(f"job {feeder} submits it in its turn")
    assert "hpctui-feeder" not in hpctui("status").stdout
    hpctui("cancel", run)
    eventually(lambda: not cluster.queued(run))
    assert ran(cluster) == once("a1", "a2")


def test_a_feeder_that_was_cancelled_stays_so_and_a_client_does_its_work(on, monkeypatch):
    impatient(monkeypatch)
    cluster = on("slurm", max_jobs=1)
    run = cluster.submit(counted({"a": {"run": UNTIL_GO}, "b": {}}), code=3)
    cluster.sh("scancel -n hpctui-feeder")
    eventually(lambda: "which was to submit it, has ended" in cluster.jobs(run)["b"]["reason"])
    cluster.sh("touch go")
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b")
    assert len(cluster.sh(f"squeue -h -t all -o %o | grep /{run}/").splitlines()) == 3


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_beside_two_live_clients_each_job_goes_in_once_and_within_the_limit(on, scheduler):
    cluster = on(scheduler, max_jobs=2)
    work = "mkdir -p busy; touch busy/$$; ls busy | wc -l >> counts; sleep 1; rm busy/$$"
    run = cluster.submit(counted({f"j{n}": {"run": work} for n in range(14)}), code=3)
    waits = [subprocess.Popen([sys.executable, "-m", "hpctui", "wait", run, "--timeout", "180"]) for _ in range(2)]
    assert [each.wait() for each in waits] == [0, 0]
    assert ran(cluster) == once(*(f"j{n}" for n in range(14)))
    assert max(map(int, cluster.sh("cat counts").split())) <= 2
    eventually(lambda: not cluster.queued(run))


def test_feeders_never_keep_each_others_jobs_out_while_they_wait_for_a_job_under_another_limit(on, monkeypatch):
    impatient(monkeypatch)
    cluster = on("slurm")
    unrelated, *rivals = cluster.sh(
        "for qos in normal capped capped; do sbatch --parsable -H -q $qos --wrap true; done"
    ).split()
    first = cluster.submit(counted({"a": {"array": "1-2"}}, defaults=CAPPED), code=3)
    cluster.sh(f"scancel {rivals[0]}")
    second = cluster.submit(counted({"b": {"array": "1-2"}}, defaults=CAPPED), code=3)
    cluster.sh(f"scancel {rivals[1]}")
    eventually(lambda: not cluster.queued(first, second))
    assert ran(cluster) >= once("a1", "a2")
    hpctui("wait", first, second)
    cluster.sh(f"scancel {unrelated}")
    assert ran(cluster) == once("a1", "a2", "b1", "b2")


def test_a_feeder_goes_on_when_the_one_in_its_way_leaves_just_after_a_refusal(on):
    cluster = on("slurm", setup=["PATH=$HOME/refusing:$PATH"])
    refusing = '#!/bin/sh\n/usr/bin/sbatch "$@" || { [ -s younger ] && scancel $(cat younger); exit 1; }'
    cluster.sh(f"mkdir -p ~/refusing; echo '{refusing}' > ~/refusing/sbatch; chmod +x ~/refusing/sbatch")
    _, *rivals = cluster.sh(
        "for qos in normal capped capped; do sbatch --parsable -H -q $qos --wrap true; done"
    ).split()
    run = cluster.submit(counted({"a": {"array": "1-2"}}, defaults=CAPPED), code=3)
    younger = "sbatch --parsable -H -q capped -J hpctui-feeder --wrap true > younger"
    cluster.sh(f"scancel {rivals[0]}; {younger}; scancel {rivals[1]}")
    eventually(lambda: ran(cluster) == once("a1", "a2"), explain=lambda: cluster.sh("squeue -o '%i %j %r %E'"))
    hpctui("wait", run)


def test_a_second_run_on_htcondor_goes_in_once_the_first_has_made_room(on):
    cluster = on("htcondor", max_jobs=3)
    first = cluster.submit(counted({"a": {"array": "1-2", "run": UNTIL_GO}}))
    second = cluster.submit(counted({"b": {"array": "1-2"}, "c": {"after": "b"}}), code=3)
    assert "submits it in its turn" in cluster.jobs(second)["c"]["reason"]
    cluster.sh("touch go")
    eventually(lambda: not cluster.queued(first, second))
    assert ran(cluster) == once("a1", "a2", "b1", "b2", "c")
    hpctui("wait", first, second)


def test_htcondors_own_limit_is_kept_by_a_dag(on, own_testbed):
    cluster = on("htcondor")
    own_testbed.root("echo 'MAX_JOBS_PER_OWNER = 4' > /etc/condor/config.d/zz-limit; condor_reconfig")
    try:
        eventually(lambda: cluster.sh("condor_config_val -schedd MAX_JOBS_PER_OWNER") == "4\n")
        run = unattended(cluster, counted({"a": {"array": "1-6"}}))
    finally:
        own_testbed.root("rm /etc/condor/config.d/zz-limit; condor_reconfig")
    assert set(cluster.states(run).values()) == {"done"}
    assert ran(cluster) == once(*(f"a{n}" for n in range(1, 7)))


def test_under_a_limit_of_one_there_is_no_feeder_and_a_client_sends_each_task(on, own_testbed, monkeypatch):
    impatient(monkeypatch)
    own_testbed.root("sacctmgr -i add qos single MaxSubmitJobsPerUser=1; sacctmgr -i modify user alice set qos+=single")
    cluster = on("slurm")
    said = hpctui("submit", cluster.write(counted({"a": {"array": "1-3", "qos": "single"}})), "--wait")
    assert "go in while `hpctui wait" in said.stderr
    assert ran(cluster) == once("a1", "a2", "a3")


def test_a_job_after_one_whose_next_try_may_need_hpctui_is_not_left_to_a_feeder(on):
    cluster = on("gridengine")
    jobs = {"a": {"array": "1-2", "memory": "200M", "retry": 1, "run": UNTIL_GO}, "b": {"after_any": "a"}}
    run = cluster.submit(counted(jobs), code=3)
    assert cluster.states(run)["b"] == "waiting"
    assert not any("feed" in line for line in cluster.queued(run))


def test_the_feeder_sends_no_plan_whose_tasks_all_have_cancel_notes(on):
    cluster = on("htcondor", max_jobs=2)
    first = cluster.submit(counted({"a": {"array": "1-2", "run": UNTIL_GO}}))
    second = cluster.submit(counted({"b": {"array": "1-2"}}), code=3)
    cluster.sh(f"echo cancelled > hpctui-runs/{second}/try1/cancelled/b.1-2; touch go")
    eventually(lambda: not cluster.queued(first, second))
    assert cluster.sh(f"ls hpctui-runs/{second}/try1/claims").split() == ["feed.plan1"]
