"""`account`, and what holds a pending job. The node is this module's own, as it gets limits and priorities."""

import json

import pytest

from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside
from tests.support.stories import NO_ACCOUNTING, UNTIL_GO, running
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("account")


@pytest.fixture(scope="module")
def node(own_testbed):
    own_testbed.root("""
        sacctmgr -i modify account physics set GrpTRESMins=cpu=60000
        sacctmgr -i modify user alice set MaxJobs=500
        sacctmgr -i modify qos capped set MaxTRESPU=cpu=4,gres/gpu=1 MaxWall=60
        sacctmgr -i add qos theirs MaxJobsPU=1; sacctmgr -i add account biology GrpJobs=7
        printf '%s\\n' PriorityWeightFairShare=10000 PriorityWeightJobSize=100 >> /etc/slurm/slurm.conf""")
    own_testbed.restart_slurm()
    return own_testbed


def account():
    return json.loads(hpctui("account", "--since", "7d", "--json").stdout)


def test_limits_show_with_their_use_and_only_your_own(use_cluster, node):
    cluster = use_cluster("slurm", node)
    assert "0 of 3 queued jobs" in hpctui("account").stdout
    running(cluster, json.dumps({"run": UNTIL_GO, "cpus": 3, "qos": "capped", "time": "10m"}))
    found = account()
    limits = {(each["scope"], each["name"]): (each["used"], each["limit"]) for each in found["limits"]}
    assert limits.pop(("account physics", "CPU hours"))[1] == 1000
    assert limits == {
        ("you in account physics", "running jobs"): (1, 500),
        ("QOS capped", "hours a job"): (None, 1),
        ("you in QOS capped", "queued jobs"): (1, 3),
        ("you in QOS capped", "CPUs at once"): (3, 4),
        ("you in QOS capped", "GPUs at once"): (0, 1),
    }
    assert found["fair_share"] == {"physics": float(cluster.sh("sshare -nPU -o FairShare"))}
    assert (found["hidden"], len(found["by_day"])) == ([], 8)
    assert "3 of 4 CPUs at once" in hpctui("account").stdout


def test_hours_agree_with_sacct_and_count_every_try(use_cluster, node):
    cluster = use_cluster("slurm", node)
    run = cluster.finish("{run: sleep 2; false, retry: 1, cpus: 4, gpus: 2, queue: gpu}", code=1)
    id = cluster.jobs(run)["flow"]["id"]
    seconds = eventually(
        lambda: (
            len(each := cluster.sh(f"sacct -nXPD -s RQ,F -S now-1hour -E now -j {id} -o ElapsedRaw").split()) == 2
            and each
        )
    )
    found, hours = account(), sum(map(int, seconds)) / 3600
    [own] = [each for each in found["runs"] if each["name"] == run]
    assert (own["cpu_hours"], own["gpu_hours"]) == (round(4 * hours, 4), round(2 * hours, 4))
    total = found["accounts"][0]["cpu_hours"]
    assert sum(each["cpu_hours"] for each in found["by_day"]) == pytest.approx(total, abs=0.001)


async def test_details_name_the_limit_that_holds_a_job_and_its_prioritys_parts(use_cluster, node):
    cluster = use_cluster("slurm", node)
    flow = json.dumps({"run": UNTIL_GO, "cpus": 3, "qos": "capped", "time": "10m"})
    await outside(running, cluster, flow)
    run = await outside(cluster.submit, flow)
    async with dashboard() as ui:
        await ui.select(run)
        await ui.press("tab")
        await ui.sees("3 of 4 CPUs at once, for you in QOS capped", "Priority", "fair share")
        await ui.press("5")
        await ui.sees("Limits", "3 of 4 CPUs at once", "Fair share", "Last 30 days")
        await ui.press("H")
        await ui.sees("Last 90 days")


def test_what_a_site_hides_is_said_to_be_hidden(use_cluster, node):
    # Invented: the commands refuse, as they do without accounting.
    refusing = [
        NO_ACCOUNTING,
        "sshare() { return 1; }",
        'scontrol() { [[ $2 != assoc_mgr ]] && command scontrol "$@"; }',
    ]
    run = use_cluster("slurm", node, setup=refusing).finish("run: sleep 2")
    found = account()
    assert [("hid" in sentence) for sentence in found["hidden"]] == [True] * 3
    assert (found["limits"], found["fair_share"]) == ([], {})
    assert run in [each["name"] for each in found["runs"] if each["cpu_hours"]]


@pytest.mark.parametrize("scheduler", ["local", "htcondor"])
def test_other_schedulers_have_hours_too(use_cluster, scheduler):
    run = use_cluster(scheduler).finish("{run: sleep 2, cpus: 2}")
    [own] = [each for each in account()["runs"] if each["name"] == run]
    assert own["cpu_hours"] >= round(4 / 3600, 4)
    assert account()["limits"]
