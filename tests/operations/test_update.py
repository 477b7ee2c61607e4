"""Rerunning with a fix, rerunning what succeeded, and the logs of earlier tries."""

import asyncio

import pytest

import hpctui as api
from hpctui.api.client import Client
from hpctui.api.submitting import prepare_submission
from hpctui.compose.draft import Draft
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, another_machine, counted, once, ran

SWEEP = """
    upload: [code.sh]
    jobs:
      fit: {sweep: {lr: [%s]}, run: sh code.sh, env: {NOTE: %s}, time: %s}
      %s: {after: fit, run: echo %s}
"""
CRASHES = 'echo "v1 $lr $NOTE"; [ $lr != 2 ]'


def logs(target, *flags):
    return hpctui("logs", target, *flags).stdout


@pytest.fixture
def crashed(local, project):
    project.write({"flow.yaml": SWEEP % ("1, 2", "old", "5m", "plot", "old"), "code.sh": CRASHES})
    return project.finish(code=1)


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_an_update_takes_the_fix_for_what_failed_and_every_try_keeps_its_log(use_cluster, project, scheduler):
    cluster = use_cluster(scheduler)
    project.write({"flow.yaml": SWEEP % ("1, 2", "old", "5m", "plot", "old"), "code.sh": CRASHES})
    run = project.finish(code=1)
    project.write({"flow.yaml": SWEEP % ("2, 1", "new", "9m", "plot", "new"), "code.sh": 'echo "v2 $lr $NOTE"'})

    assert "without your changes to flow.yaml, code.sh" in hpctui("rerun", run, "--wait", code=1).stderr
    said = hpctui("rerun", run, "--update", "--wait").stderr
    assert all(line in said for line in ("-    time: 5m", "+    time: 9m", "changed files: code.sh"))
    assert [logs(f"{run}/{job}") for job in ("fit[1]", "fit[2]", "plot")] == ["v1 1 old\n", "v2 2 new\n", "new\n"]
    assert [logs(f"{run}/fit[2]", "--try", n) for n in (1, 2, 3)] == ["v1 2 old\n", "v1 2 old\n", "v2 2 new\n"]
    assert "its last is try 3" in hpctui("logs", f"{run}/fit", "--try", 4, code=1).stderr
    assert cluster.jobs(run)["fit[2]"]["attempts"][-1]["request"]["time_seconds"] == 540


def test_what_cannot_be_taken_is_named(crashed, project):
    project.write({"flow.yaml": SWEEP % ("2, 3", "old", "5m", "draw", "new"), "code.sh": 'echo "$lr"'})
    said = hpctui("rerun", crashed, "--update", "--wait").stderr
    for line in ("job draw is new", "job plot is no longer in the file", "fit: lr=3 is new", "fit: lr=1 is gone"):
        assert line in said
    assert (logs(f"{crashed}/fit[2]"), logs(f"{crashed}/plot")) == ("2\n", "old\n")


@pytest.mark.parametrize(
    ("flow", "cause"),
    [
        (SWEEP % ("1, 2], seed: [7", "old", "5m", "plot", "old"), "fit now has other parameters"),
        (SWEEP % ("1, 2", "old", "soon", "plot", "old"), "flow.yaml:4"),
        (None, "flow.yaml"),
    ],
)
def test_an_update_that_would_be_wrong_is_refused_and_a_plain_rerun_still_works(local, crashed, project, flow, cause):
    project.write({"flow.yaml": flow, "code.sh": "echo v2"})
    assert cause in hpctui("rerun", crashed, "--update", code=1).stderr
    hpctui("rerun", crashed, "--wait", code=1)
    assert logs(f"{crashed}/fit[2]", "--try", 2) == "v1 2 old\n"


def test_an_update_is_refused_if_its_upload_needs_a_snapshot_that_the_run_lacks(local, project):
    project.write({"flow.yaml": "run: exit 1", "code.sh": "true"})
    run = project.finish(code=1)
    project.write({"flow.yaml": "{run: sh code.sh, upload: [code.sh]}"})
    assert "the change to `upload`" in hpctui("rerun", run, "--update", code=1).stderr


def test_another_machine_has_nothing_to_update_from(crashed, monkeypatch, tmp_path):
    another_machine(monkeypatch, tmp_path)
    assert "not submitted from a file on this machine" in hpctui("rerun", crashed, "--update", code=1).stderr


def test_a_raised_request_outlasts_an_update_until_the_file_changes_it(local, crashed, project):
    def time_after(*flags):
        hpctui("rerun", crashed, *flags, "--wait", code=1)
        return local.jobs(crashed)["fit[2]"]["attempts"][-1]["request"]["time_seconds"] // 60

    assert time_after("--time", "20m") == 20
    project.write({"flow.yaml": SWEEP % ("1, 2", "new", "5m", "plot", "old")})
    assert time_after("--update") == 20
    project.write({"flow.yaml": SWEEP % ("1, 2", "new", "7m", "plot", "old")})
    assert time_after("--update", "--time", "30m") == 30
    assert time_after("--update") == 30


def test_an_edited_job_that_does_not_run_again_is_named_until_it_is_forced(local, project):
    flow = "jobs: {a: {run: echo %s}, b: {after: a, run: exit %d}}"
    project.write({"flow.yaml": flow % ("old", 1)})
    run = project.finish(code=1)
    project.write({"flow.yaml": flow % ("new", 0)})
    assert "a has changed, but does not run again" in hpctui("rerun", run, "--update", "--wait").stderr
    assert logs(f"{run}/a") == "old\n"
    hpctui("rerun", run, "--update", "--force", "--wait")
    assert logs(f"{run}/a") == "new\n"


def test_lines_of_each_are_taken_only_where_they_keep_their_places(local, project):
    project.write({"flow.yaml": "each: [echo a, exit 1]"})
    run = project.finish(code=1)
    project.write({"flow.yaml": "each: [echo b, echo a]"})
    assert "added, removed or moved" in hpctui("rerun", run, "--update", "--wait", code=1).stderr
    project.write({"flow.yaml": "each: [echo a, echo b]"})
    hpctui("rerun", run, "--update", "--wait")
    assert logs(f"{run}/flow[2]") == "b\n"


def test_a_live_task_that_would_see_a_changed_file_needs_a_yes(local, project):
    flow = f"{{upload: [code.sh], jobs: {{a: {{run: sh code.sh}}, slow: {{run: '{UNTIL_GO}'}}}}}}"
    project.write({"flow.yaml": flow, "code.sh": "exit 1"})
    run = project.submit().run
    local.reaches(run, {"a": "failed", "slow": "running"})
    project.write({"code.sh": "true"})
    assert f"{run}/slow (running)" in hpctui("rerun", run, "--update", code=1).stderr
    assert local.sh(f"cat {run}/code.sh") == "exit 1"
    hpctui("rerun", run, "--update", "--yes")
    local.reaches(run, {"a": "done", "slow": "running"})


def test_a_fix_that_was_made_in_the_snapshot_is_a_conflict(local, crashed, project):
    local.sh(f"echo 'echo there' > {crashed}/code.sh")
    project.write({"code.sh": "echo here"})
    assert "was changed on the cluster" in hpctui("rerun", crashed, "--update", code=1).stderr
    hpctui("rerun", crashed, "--update", "--replace", "--wait")
    assert logs(f"{crashed}/fit[2]") == "here\n"
    assert local.sh(f"cat {crashed}/hpctui-runs/*/replaced/try2/code.sh") == "echo there\n"


def test_an_update_links_what_is_newly_shared(local, project):
    local.sh("echo data > set")
    project.write({"flow.yaml": "{run: cat set, snapshot: true, upload: []}"})
    run = project.finish(code=1)
    project.write({"flow.yaml": "{run: cat set, snapshot: true, upload: [], share: [set]}"})
    hpctui("rerun", run, "--update", "--wait")
    assert logs(run) == "data\n"


def test_a_job_script_is_read_again_and_its_fixed_log_is_kept_for_each_try(slurm):
    script = "#!/bin/sh\n#SBATCH -o fixed.log -t %d\necho %s $1; exit %d\n"
    run = hpctui("submit", slurm.write(script % (5, "old", 1), "job.sh"), "word", "--wait", code=1).stdout.strip()
    slurm.write(script % (8, "new", 0), "job.sh")
    assert "+echo new $1; exit 0" in hpctui("rerun", run, "--update", "--wait").stderr
    assert [logs(run, "--try", 1), logs(run, "--try", 1, "--stderr"), logs(run)] == ["old word\n"] * 2 + ["new word\n"]
    assert slurm.jobs(run)["job.sh"]["attempts"][-1]["request"]["time_seconds"] == 480


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_force_repeats_what_succeeded_and_what_follows_but_nothing_live(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    jobs = {"a": {"array": "1-2"}, "b": {"array": "1-2", "after_each": "a"}, "slow": {"run": UNTIL_GO}}
    run = cluster.submit(counted(jobs))
    settled = {"b[1]": "done", "b[2]": "done", "slow": "running"}
    cluster.reaches(run, settled)
    assert "--force" in hpctui("rerun", f"{run}/a", code=1).stderr
    assert "slow is running" in hpctui("rerun", f"{run}/slow", "--force", code=1).stderr
    hpctui("rerun", f"{run}/a[2]", "--force")
    cluster.reaches(run, settled)
    assert ran(cluster) == once("a1", "a2", "a2", "b1", "b2", "b2", "slow")
    hpctui("rerun", run, "--force")
    cluster.reaches(run, settled)
    assert ran(cluster) == {"a1": 2, "a2": 3, "b1": 2, "b2": 3, "slow": 1}


def test_the_same_from_python(crashed, project):
    project.write({"code.sh": "echo v2 | tee out$lr"})
    with api.connect() as cluster:
        run = cluster.run(crashed).rerun(update=True)
        run.wait(timeout=120)
        assert [run.logs("fit[2]", attempt=number) for number in (1, 2)] == ["v1 2 old\n", "v2\n"]
        assert run.fetch("out*", to=project.folder / "first") == [project.folder / "first/out2"]


async def submitted_draft(cluster, draft):
    async with Client() as client:
        submission = await prepare_submission(client, cluster.name, draft.read())
        await submission.send(print)
    return submission.run_id


@pytest.mark.parametrize("opened", [True, False], ids=["its own file", "a namesake"])
def test_an_update_does_not_put_an_older_file_in_the_place_of_an_unsaved_draft(local, opened):
    file = local.write("jobs: {job: {run: echo old}}", "job.yaml")
    draft = Draft(file.read_text(), file) if opened else Draft(folder=file.parent)
    draft.change(lambda _: "jobs: {job: {run: echo draft; false}}")
    file.write_text(f"{file.read_text()}  # changed since it was opened")
    run = asyncio.run(submitted_draft(local, draft))
    hpctui("wait", run, code=1)
    assert "was not submitted from a saved file" in hpctui("rerun", run, "--update", code=1).stderr
    if opened:
        file.write_text("jobs: {job: {run: echo fixed}}")
        hpctui("rerun", run, "--update", "--wait")
    assert logs(run) == ("fixed\n" if opened else "draft\n")


@pytest.mark.parametrize(
    ("tasks", "task"),
    [("sweep: {n: [1, %s]}", "flow[n=0]"), ("table: [{id: A, n: 1}, {id: B, n: %s}]", "flow[B]")],
    ids=["sweep", "table"],
)
def test_an_update_does_not_repeat_a_task_with_the_parameter_that_was_mended(local, tasks, task):
    flow = f"run: echo $n >> ran; [ $n != 0 ]\n{tasks}"
    run = local.finish(flow % 0, code=1)
    local.write(flow % 2)
    said = hpctui("rerun", run, "--update", code=1).stderr
    assert f"{task} would run with parameters that you have changed or removed" in said
    assert ran(local) == once("0", "1")


def test_an_empty_log_of_a_failure_points_to_stderr(local):
    run = local.finish("run: echo why >&2; false", code=1)
    assert "--stderr may say why" in hpctui("logs", run).stderr
    assert not hpctui("logs", run, "--stderr").stderr
