"""One workflow file means the same on every scheduler that can run here. `doctor --prove` runs the same points."""

import json
import re

import pytest

from hpctui.api.client import Client
from hpctui.api.contract.points import POINTS
from hpctui.api.contract.proving import prove
from tests.support.cluster import hpctui

SCHEDULERS = ["local", "slurm", "htcondor", "gridengine"]
NETWORKED = [pytest.param(f"{name}-network", marks=pytest.mark.xdist_group("network_home")) for name in SCHEDULERS[1:]]
also_on_a_network_home = pytest.mark.parametrize("cluster", SCHEDULERS + NETWORKED, indirect=True)


@pytest.fixture(params=SCHEDULERS)
def cluster(request, use_cluster):
    scheduler, _, network = request.param.partition("-")
    if not network:
        return use_cluster(scheduler)
    cluster = use_cluster(scheduler, on=request.getfixturevalue("networked"))
    cluster.sh("ln -s $(mktemp) ran")  # on a local disk, as appends from several hosts may overwrite each other
    return cluster


ON_A_NETWORK_HOME = [point for point in POINTS if point.name in ("order", "dependencies", "rerun")]


async def holds(cluster, point):
    async with Client() as client:
        assert [(check.finding, check.error) async for check in prove(client, cluster.name, [point])] == [
            (point.promise, None)
        ]
        assert not [run for run in client.store.run_ids(cluster.name, 0) if run.startswith(f"proof-{point.name}-")]
    assert cluster.files() == set()


@pytest.mark.parametrize("point", POINTS, ids=lambda point: point.name)
async def test_the_contract_holds(cluster, point):
    await holds(cluster, point)


@pytest.mark.parametrize("point", ON_A_NETWORK_HOME, ids=lambda point: point.name)
@pytest.mark.parametrize("cluster", NETWORKED, indirect=True)
async def test_the_contract_holds_on_a_network_home(cluster, point):
    await holds(cluster, point)


@also_on_a_network_home
def test_after_each_pairs_tasks_by_their_parameters_also_in_a_rerun(cluster):
    run = cluster.finish(
        """
        defaults: {run: echo $NAME$sample$lane >> ran}
        jobs:
          align:
            sweep: {lane: [a, b], sample: [S1, S2, S3]}
            run: '[[ $(ls) == *fixed* || $sample$lane != S3b ]] && echo $sample$lane >> ran'
          merge: {sweep: {sample: [S3, S2]}, after_each: align, env: {NAME: merge}}
          plot: {sweep: {sample: [S2, S3], lane: [x, y]}, after_each: merge, env: {NAME: plot}}
        """,
        code=1,
    )
    ran = cluster.sh("cat ran; : >ran; touch fixed").split()
    assert sorted(ran) == ["S1a", "S1b", "S2a", "S2b", "S3a", "mergeS2", "plotS2x", "plotS2y"]
    assert max(ran.index("S2a"), ran.index("S2b")) < ran.index("mergeS2") < ran.index("plotS2x")
    assert {name: state for name, state in cluster.states(run).items() if state != "done"} == {
        "align[6]": "failed",
        **dict.fromkeys(["merge[1]", "plot[3]", "plot[4]"], "blocked"),
    }
    hpctui("rerun", run, "--wait")
    ran = cluster.sh("cat ran").split()
    assert (ran[:2], sorted(ran[2:])) == (["S3b", "mergeS3"], ["plotS3x", "plotS3y"])


def test_a_parameter_beats_every_default_and_works_in_the_jobs_folder_and_logs(cluster):
    odd = "a 'b\" $(c) \\%a"
    cluster.configure(defaults={"setup": ["for rate in 7; do true; done"]})
    job = {"sweep": {"rate": ["0.1", odd]}, "cwd": "out/$rate", "logs": "logs/${rate}_"}
    flow = {"defaults": {"env": {"rate": "0.5"}}, "jobs": {"a": job | {"run": "printenv rate | tee seen; echo no >&2"}}}
    run = cluster.finish(json.dumps(flow))
    assert cluster.sh("cat out/*/seen").splitlines() == ["0.1", odd]
    assert hpctui("logs", f"{run}/a[2]").stdout == f"{odd}\n"
    assert hpctui("logs", f"{run}/a[2]", "--stderr").stdout == "no\n"
    logs = {f"logs/{rate}_/{run}.a.{index}.{end}" for index, rate in ((1, "0.1"), (2, odd)) for end in ("out", "err")}
    assert {path for path in cluster.files() if path.startswith("logs/")} == logs
    hpctui("clean", run, "--forget", "--yes")
    assert cluster.files() == {"out/0.1/seen", f"out/{odd}/seen"}


def test_a_run_whose_rescue_job_is_not_needed_ends_well(cluster):
    run = cluster.finish("jobs: {a: {run: 'true'}, rescue: {after_failed: a, run: touch rescued}}")
    assert cluster.states(run) == {"a": "done", "rescue": "skipped"}
    assert "rescued" not in cluster.files()


def test_broken_shell_text_is_warned_of_and_never_passes_for_done(cluster):
    jobs = {
        "brace": {"run": "touch skipped\n}\nexit 0"},
        "lines": {"each": ["echo it's one", "echo it's two", "touch 'third' # of three"]},
        "patterns": {"run": "shopt -s extglob\ncase a in !(b)) touch matched ;; esac"},
    }
    said = hpctui("submit", cluster.write(json.dumps({"jobs": jobs})), "--wait", "--json", code=1)
    states = [(job["name"], job["state"]) for job in json.loads(said.stdout)["jobs"]]
    assert states == [("brace", "failed"), *[("lines", "failed")] * 2, ("lines", "done"), ("patterns", "done")]
    warned = re.findall(r"warning: jobs.(\S+): bash cannot read this.*: line (\d)", said.stderr)
    assert warned == [("brace.run", "2"), ("lines.each.0", "1")]
    assert "error messages" not in said.stderr
    assert cluster.files() >= {"third", "matched"}
