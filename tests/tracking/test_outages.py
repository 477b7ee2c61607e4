"""The controller, a node, the accounting and the disk give way, on a node that is this module's own."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard, outside
from tests.support.stories import LIVE_ONLY, UNTIL_GO, another_machine, counted, once, ran
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("outages")


@pytest.fixture(scope="module")
def node(own_testbed):
    own_testbed.root("echo MessageTimeout=5 >> /etc/slurm/slurm.conf")
    return own_testbed


@pytest.fixture
def cluster(use_cluster, node):
    return use_cluster("slurm", node)


async def test_through_a_minute_of_frozen_controller_keys_respond_and_rows_stay_stale(cluster):
    flow = counted({"first": {"run": UNTIL_GO}, "second": {"after": "first"}}, name="thaw")
    run = await outside(cluster.submit, flow)
    await outside(cluster.sh, "sbatch -H -J plain --wrap true")
    async with dashboard() as screen:
        await screen.sees_row(run, state="running")
        await screen.sees_row("plain", state="held")
        connection = screen.app.client.session("test")
        seen, show = set(), connection.on_snapshot

        def note(snapshot):
            seen.add(frozenset((job.name, job.state) for job in snapshot.all_jobs()))
            show(snapshot)

        connection.on_snapshot = note
        with cluster.node.frozen("slurm"):
            end = time.monotonic() + 60
            while time.monotonic() < end:
                await screen.select("plain")
                await screen.select(run)
                await screen.press("ctrl+r")
                await asyncio.sleep(3)
            await screen.sees("test stale", "timed out")
            await screen.sees_row(run, "as last seen", state="running")
            await screen.sees_row("plain", "as last seen", state="held")
        await screen.no_longer_sees("stale")
        assert seen == {frozenset({("first", "running"), ("second", "pending"), ("plain", "held")})}
        await outside(cluster.sh, "touch go; scancel -n plain")
        await screen.sees_row(run, state="done")


def test_wait_goes_on_through_a_node_failure(cluster):
    run = cluster.submit(counted({"a": {"run": UNTIL_GO, "queue": "debug"}, "b": {"after": "a"}}))
    eventually(lambda: ran(cluster))
    job = cluster.jobs(run)["a"]["id"]
    host = cluster.sh(f"squeue -h -j {job} -o %N").strip()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(hpctui, "wait", run, "--fail-fast", "--timeout", "120")
        cluster.node.root(f"scontrol update nodename={host} state=down reason=test")
        eventually(lambda: cluster.sh(f"squeue -h -j {job} -o %T") == "PENDING\n")
        cluster.node.root(f"scontrol update nodename={host} state=resume; scontrol update job {job} StartTime=now+3")
        eventually(lambda: ran(cluster)["a"] == 2)
        cluster.sh("touch go")
        assert "failed" not in waiting.result().stderr
    assert ran(cluster) == once("a", "a", "b")  # Slurm started it again; hpctui did not
    assert cluster.jobs(run)["a"]["id"] == job


def test_a_full_disk_on_the_cluster_submits_nothing_and_leaves_no_half_file(cluster):
    cluster.sh("true")
    cluster.node.root(f"mount -t tmpfs -o size=256k,mode=777 tmpfs '{cluster.workdir}'")
    (cluster.folder / "input").write_bytes(bytes(300_000))
    cluster.sh("echo old > input")
    said = hpctui("submit", cluster.write(counted({"a": {}}, upload=["input"])), code=1).stderr
    assert "nothing was submitted" in said
    assert "No space left" in said
    assert (cluster.files(), cluster.sh("cat input")) == ({"input"}, "old\n")

    cluster.sh("! cat /dev/zero > filler")
    said = hpctui("submit", cluster.write(counted({"a": {}}, name="full")), code=1).stderr
    assert "nothing was submitted" in said
    assert "No space left" in said
    assert cluster.files() == {"input", "filler"}
    assert "full-" not in hpctui("status").stdout
    cluster.sh("rm filler")
    cluster.finish(counted({"a": {}}))
    assert ran(cluster) == once("a")


def test_outcomes_are_right_while_the_accounting_is_down(cluster, monkeypatch, tmp_path):
    cluster.configure(setup=[LIVE_ONLY])
    cluster.node.root("kill -KILL $(cat /run/slurmdbd.pid)")
    try:
        run = cluster.submit(counted({"good": {}, "bad": {"run": "exit 3"}, "child": {"after": "bad"}}))
        assert hpctui("wait", run, code=1).stderr.count("no job history") == 1
        another_machine(monkeypatch, tmp_path)
        outcomes = {name: (job["state"], job["exit_code"]) for name, job in cluster.jobs(run).items()}
        assert outcomes == {"good": ("done", 0), "bad": ("failed", 3), "child": ("blocked", None)}
    finally:
        cluster.node.root("slurmdbd")
