"""Submit limits and array limits. The node is this module's own, as limits are per user."""

import json
import subprocess
import sys

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import LIVE_ONLY, NO_ACCOUNTING, UNTIL_GO, counted, impatient, once, ran, sbatch_as
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("limits")

PARENTS = {"a": "", "b": "a", "c": "a", "d": "a", "e": "bc", "f": "cd", "g": "", "h": "efg", "i": "h", "j": "ai"}
TEN = {
    name: {
        "after": list(parents),
        "run": f"cat /dev/null {' '.join(parents)}; squeue --me -hr -o %j | grep -vc hpctui-feeder > {name}",
    }
    for name, parents in PARENTS.items()
}
CAPPED = {"qos": "capped"}
HIDDEN_LIMITS = "timeout() { return 1; }"  # by which sacctmgr is called


@pytest.fixture(scope="module")
def node(own_testbed):
    own_testbed.root("sed -i s/^MaxArraySize=.*/MaxArraySize=4/ /etc/slurm/slurm.conf; scontrol reconfigure")
    eventually(lambda: "= 4\n" in own_testbed.ssh("scontrol show config | grep MaxArraySize", check=False))
    return own_testbed


@pytest.fixture
def cluster(use_cluster, node, monkeypatch):
    impatient(monkeypatch)
    eventually(lambda: not node.ssh("squeue -h"))
    return use_cluster("slurm", node)


def test_ten_jobs_complete_under_a_qos_that_takes_three(cluster):
    said = hpctui("submit", cluster.write(counted(TEN, defaults=CAPPED)), "--wait")
    assert "kept back until there is room" in said.stderr
    assert said.stderr.splitlines()[-1] == "10 done"
    assert ran(cluster) == once(*PARENTS)


def test_two_processes_carry_ten_jobs_in_under_max_jobs_and_double_none(cluster):
    cluster.configure(max_jobs=3)
    run = cluster.submit(counted(TEN), code=3)
    waits = [subprocess.Popen([sys.executable, "-m", "hpctui", "wait", run, "--timeout", "180"]) for _ in range(2)]
    assert [each.wait() for each in waits] == [0, 0]
    assert ran(cluster) == once(*PARENTS)
    assert max(map(int, cluster.sh("cat ?").split())) <= 3
    assert len(cluster.sh(f"squeue -h -t all -o %o | grep /{run}/ | grep -v /feed.plan").splitlines()) == 10


def test_a_dag_at_the_limit_says_what_went_in_and_can_be_taken_back(cluster):
    outside = cluster.sh("sbatch --parsable -H -q capped --wrap true").strip()
    jobs = {f"j{n}": {"hold": True} for n in range(6)}
    said = hpctui("submit", cluster.write(counted(jobs, defaults=CAPPED)), code=3)
    run = said.stdout.strip()
    assert "1 submitted, 5 not yet" in said.stderr  # the feeder has the third place
    assert json.loads(hpctui("status", run, "--summary", "--json").stdout) == {"held": 1, "waiting": 5}
    hpctui("cancel", run)
    hpctui("wait", run, code=1)
    assert cluster.sh(f"squeue -h -o %i; scancel {outside}").split() == [outside]
    assert ran(cluster) == once()


def test_an_array_at_the_limit_waits_for_room_and_a_larger_one_goes_in_by_parts(cluster):
    run = cluster.submit(counted({"a": {"array": "1-2"}, "b": {"array": "1-2"}}, defaults=CAPPED), code=3)
    hpctui("wait", run)
    assert ran(cluster) == once("a1", "a2", "b1", "b2")
    hpctui("submit", cluster.write(counted({"c": {"array": "0-3"}}, defaults=CAPPED)), "--wait")
    assert ran(cluster) == once("a1", "a2", "b1", "b2", "c0", "c1", "c2", "c3")


def test_an_array_that_could_never_fit_under_a_hidden_limit_is_refused(cluster):
    cluster.configure(setup=[HIDDEN_LIMITS])
    said = hpctui("submit", cluster.write(counted({"c": {"array": "0-3"}}, defaults=CAPPED)), "--wait", code=1)
    assert "QOSMaxSubmitJobPerUserLimit" in said.stderr
    assert "set max_jobs to split a large array" in said.stderr


def test_an_array_over_max_array_size_is_split_keeps_its_throttle_and_shows_as_one(cluster):
    alone = "mkdir busy; echo $HPCTUI_INDEX; rmdir busy"
    jobs = {"a": {"array": "3-8%1", "run": alone}, "b": {"array": "3-8", "after_each": "a"}, "c": {"after": "b"}}
    run = cluster.finish(counted(jobs))
    assert ran(cluster) == once("c", *(f"{job}{n}" for job in "ab" for n in range(3, 9)))
    assert [name for name in cluster.sh("cat ran").split() if "a" in name] == [f"a{n}" for n in range(3, 9)]
    assert hpctui("status", f"{run}/a", "--summary").stdout == "6 done\n"
    assert hpctui("logs", f"{run}/a[8]").stdout == "8\n"


def test_parents_that_ended_and_were_purged_are_judged_by_their_records(cluster):
    cluster.configure(max_jobs=2, setup=[LIVE_ONLY, NO_ACCOUNTING])
    jobs = {"good": {"run": UNTIL_GO}, "bad": {"run": f"{UNTIL_GO}; exit 3"}}
    jobs |= {"child": {"after": "good"}, "orphan": {"after": "bad"}, "rescue": {"after_failed": "bad"}}
    run = cluster.submit(counted(jobs), code=3)
    cluster.sh("scancel -n hpctui-feeder")
    cluster.sh('touch go; while [ "$(squeue -h)" ]; do sleep 0.2; done')
    assert "orphan blocked: bad failed" in hpctui("wait", run, code=1).stderr
    assert ran(cluster) == once("good", "bad", "child", "rescue")
    assert cluster.sh(f"ls hpctui-runs/{run}/try1/claims").split() == ["bad", "child", "feed.plan1", "good", "rescue"]


def test_a_limit_that_is_met_with_nothing_queued_is_a_refusal(cluster):
    # Invented: some sites answer so when a job names no account.
    cluster.configure(setup=[sbatch_as("echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; return 1")])
    said = hpctui("submit", cluster.write(counted({"a": {}})), code=1)
    assert "not submitted: sbatch: error: AssocMaxSubmitJobLimit (none of your jobs is queued" in said.stderr


def test_a_waiting_job_shows_the_schedulers_last_reply(cluster):
    cluster.configure(setup=[HIDDEN_LIMITS])
    run = cluster.submit(counted({name: {"hold": True} for name in "abcd"}, defaults=CAPPED), code=3)
    assert "QOSMaxSubmitJobPerUserLimit" in cluster.jobs(run)["d"]["reason"]


def test_a_job_waits_while_sbatch_retries_at_a_full_controller(cluster):
    # Invented, from sbatch's source.
    retries = f"echo 'sbatch: error: Slurm temporarily unable to accept job, sleeping and retrying'; {UNTIL_GO}"
    gives_up = "echo 'sbatch: error: Batch job submission failed: Resource temporarily unavailable'; return 1"
    cluster.configure(setup=[sbatch_as(f'first && {{ {retries}; {gives_up}; }}; real "$@"')])
    run = cluster.submit(counted({"a": {}, "b": {}}), code=3)
    hpctui("wait", run, "--timeout", "4", code=None)
    assert cluster.states(run) == {"a": "waiting", "b": "waiting"}
    assert "sleeping and retrying" in cluster.jobs(run)["a"]["reason"]
    cluster.sh("touch go")
    hpctui("wait", run)
    assert (ran(cluster), cluster.sh(f"cd hpctui-runs/{run}; ls -d try*")) == (once("a", "b"), "try1\n")


def test_two_runs_on_htcondor_share_max_jobs(use_cluster, node, cluster):
    cluster = use_cluster("htcondor", node, max_jobs=3)
    flow = counted({"a": {"array": "1-2", "run": UNTIL_GO}})
    first, second = cluster.submit(flow), cluster.submit(flow, code=3)
    assert set(cluster.states(second).values()) == {"waiting"}
    cluster.sh("touch go")
    hpctui("wait", first, second)
    assert ran(cluster) == once("a1", "a1", "a2", "a2")
