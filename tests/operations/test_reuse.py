"""Only what is new runs, and nothing stale or partial is reused."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import hpctui as api
from hpctui.operations import submit
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, another_machine, counted, once, ran
from tests.support.waiting import eventually

FLOW = """
    upload: [tool.sh]
    defaults: {table: s.csv}
    jobs:
      align:
        run: echo align$sample >> ran; sh tool.sh < in/$sample > bam/$sample; [ ! -e crash$sample ]; %s
        reads: [in/$sample, ref]
        creates: [bam/$sample]
        metrics: {n: 'n=(\\d+)'}
      stats: {after_each: align, run: echo stats$sample >> ran; cp bam/$sample st/$sample, creates: [st/$sample]}
      merge: {table: none, after: stats, run: echo merge >> ran; cat st/* > all, creates: [all]}
"""
EVERYTHING = once("alignA", "alignB", "statsA", "statsB", "merge")
ONLY_A = once("alignA", "statsA", "merge")


class Pipeline:
    def __init__(self, cluster, project):
        self.cluster, self.project = cluster, project
        project.write({"flow.yaml": FLOW % "echo n=$size", "s.csv": "sample,size\nA,1\nB,2\n", "tool.sh": "cat"})
        cluster.sh("mkdir -p in ref/deep; echo r > ref/deep/r; for s in A B C; do echo $s > in/$s; done")

    def runs(self, *flags, code=0):
        """Submits, and returns the tasks that did their work. The dry run must have said as much."""
        self.cluster.sh("rm -f ran")
        planned = json.loads(self.project.submit("--dry-run", "--json", *flags).stdout)
        self.reasons = {each["reason"] for each in planned}
        self.run = self.project.finish(*flags, code=code)
        assert code or sum(each["count"] for each in planned if each["runs"]) == ran(self.cluster).total()
        return ran(self.cluster)


@pytest.fixture
def made(local, project):
    pipeline = Pipeline(local, project)
    assert pipeline.runs() == EVERYTHING
    return pipeline


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_adding_a_row_runs_that_row_and_the_merge(use_cluster, project, scheduler):
    pipeline = Pipeline(cluster := use_cluster(scheduler), project)
    assert pipeline.runs() == EVERYTHING
    assert not pipeline.runs()
    project.write({"s.csv": "sample,size\nC,3\nB,2\nA,1\n"})
    assert pipeline.runs() == once("alignC", "statsC", "merge")
    jobs = cluster.jobs(pipeline.run)
    assert [(jobs[f"align[{at}]"]["state"], jobs[f"align[{at}]"]["reused"]) for at in (1, 2)] == [
        ("done", False),
        ("done", True),
    ]
    assert hpctui("logs", f"{pipeline.run}/align[A]").stdout == "n=1\n"
    assert [row["n"] for row in json.loads(hpctui("report", f"{pipeline.run}/align", "--format=json").stdout)] == [
        3,
        2,
        1,
    ]
    hpctui("fetch", pipeline.run, "bam", "all")
    assert (project.read("bam/A"), project.read("all")) == ("A\n", "A\nB\nC\n")
    assert not pipeline.runs()


@pytest.mark.parametrize(
    ("there", "again", "reason"),
    [
        ("echo more >> in/A", ONLY_A, "what it reads has changed"),
        ("cp -p in/A t; echo Z > in/A; touch -r t in/A", ONLY_A, "what it reads has changed"),
        ("echo R > ref/deep/r", EVERYTHING, "what it reads has changed"),
        ("touch ref/new", EVERYTHING, "what it reads has changed"),
        ("cp -p bam/A t; echo Z > bam/A; touch -r t bam/A", ONLY_A, "what it created has been changed"),
        ("rm bam/A", ONLY_A, "what it created is gone"),
        ("rm -r st", once("statsA", "statsB", "merge"), "a parent runs"),
        ("rm -r hpctui-runs/.results-*", EVERYTHING, "it has not run before"),
        ("rm -r hpctui-runs/flow-*", once(), "up to date"),
    ],
)
def test_a_change_on_the_cluster(made, there, again, reason):
    made.cluster.sh(there)
    assert made.runs() == again
    assert reason in made.reasons


@pytest.mark.parametrize(
    ("files", "again"),
    [
        ({"flow.yaml": FLOW % "true"}, EVERYTHING),
        ({"flow.yaml": FLOW.replace("s.csv}", "s.csv, env: {X: 1}}") % "echo n=$size"}, EVERYTHING),
        ({"flow.yaml": FLOW.replace("s.csv}", "s.csv, setup: ['true']}") % "echo n=$size"}, EVERYTHING),
        ({"flow.yaml": FLOW.replace("s.csv}", "s.csv, time: 9m, pack: 2} # note") % "echo n=$size"}, once()),
        ({"s.csv": "sample,size\nA,9\nB,2\n"}, ONLY_A),
        ({"s.csv": "size;sample\n2;B\n1;A\n"}, once()),
        ({"s.csv": "sample,size\nB,2\n"}, once("merge")),
        ({"tool.sh": "cat -"}, EVERYTHING),
    ],
)
def test_a_change_here(made, files, again):
    made.project.write(files)
    assert made.runs() == again


def test_reuse_overlooks_a_changed_upload_and_force_overlooks_everything(made):
    made.project.write({"tool.sh": "cat -"})
    assert not made.runs("--reuse")
    assert made.runs("--force", "--reuse") == EVERYTHING
    assert made.cluster.sh(f"cat hpctui-runs/{made.run}/replaced/merge.*/1/all") == "A\nB\n"


def test_an_uploaded_input_matters_only_to_its_own_row(local, project):
    flow = "{table: s.csv, upload: [.], run: echo $s >> ran; cp in/$s out/$s, reads: [in/$s], creates: [out/$s]}"
    project.write({"flow.yaml": flow, "s.csv": "s\nA\nB\n", "in/A": "", "in/B": "", "out/A": "fetched"})
    project.finish()
    project.write({"s.csv": "s\nA\nB\nC\n", "in/B": "changed", "in/C": ""})
    project.finish("--reuse")
    project.finish()
    assert ran(local) == once("A", "B", "B", "C")


@pytest.mark.parametrize("variable", ["HPCTUI_INDEX", "SLURM_ARRAY_TASK_ID", "SGE_TASK_ID", "LSB_JOBINDEX"])
def test_the_index_counts_where_the_work_names_it(local, project, variable):
    flow = "{sweep: {s: [%s]}, run: echo $s >> ran; echo $" + variable + " > $s, creates: [$s]}"
    for values in ("a, b, c", "b, a, c"):
        project.write({"flow.yaml": flow % values})
        project.finish()
    assert ran(local) == once("a", "a", "b", "b", "c")


def test_a_crash_half_way_never_counts_and_a_rerun_does(made):
    made.cluster.sh("touch crashA in/A")
    assert made.runs(code=1) == once("alignA")
    assert made.runs(code=1) == once("alignA")
    assert "its last try did not succeed" in made.reasons
    made.cluster.sh("rm crashA")
    hpctui("rerun", made.run, "--wait")
    assert not made.runs()


def test_a_task_that_exits_0_without_its_files_or_lacks_its_input_has_failed(made):
    made.project.write({"flow.yaml": FLOW % "rm bam/A 2>/dev/null || true", "s.csv": "sample,size\nA,1\nX,2\n"})
    assert made.runs(code=1) == once("alignA")
    errors = hpctui("logs", f"{made.run}/align", "--stderr").stdout
    assert all(text in errors for text in ("did not create bam/A", "it reads in/X, which is not there"))


def test_a_parent_that_ran_again_in_a_run_that_was_cancelled(made):
    made.project.write(
        {"flow.yaml": FLOW.replace("after_each: align,", "after_each: align, hold: true,") % "echo n=$size"}
    )
    run = made.project.submit("--force").run
    made.cluster.reaches(run, {"align[1]": "done", "align[2]": "done"})
    hpctui("cancel", run)
    made.project.write({"flow.yaml": FLOW % "echo n=$size"})
    assert made.runs() == once("statsA", "statsB", "merge")
    assert "a parent task is new, gone or was redone" in made.reasons


def test_a_result_of_code_that_was_edited_on_the_cluster_is_not_taken_for_that_of_the_upload(made):
    made.cluster.sh("echo 'echo patched' > tool.sh")
    hpctui("rerun", made.run, "--force", "--wait")
    made.project.finish("--replace")
    assert made.cluster.sh("cat all") == "A\nB\n"
    made.cluster.sh("echo 'echo patched' > tool.sh")
    made.project.finish("--keep")
    made.cluster.sh("printf cat > tool.sh")
    assert made.runs() == EVERYTHING


def test_another_machine_finds_the_results_too(made, monkeypatch, tmp_path):
    another_machine(monkeypatch, tmp_path)
    with api.connect() as cluster:
        assert not any(each.runs for each in cluster.dry_run(made.project.folder / "flow.yaml"))


def test_of_two_runs_at_once_only_one_goes_in(local, project):
    project.write({"flow.yaml": f"{{run: 'echo a >> ran; {UNTIL_GO}; touch out', creates: [out]}}"})

    def attempt(_):
        with api.connect() as cluster:
            try:
                return cluster.submit(project.folder / "flow.yaml").id
            except api.Refused as error:
                return str(error)

    with ThreadPoolExecutor() as pool:
        run, refusal = sorted(pool.map(attempt, range(2)), key=len)
    assert f"{run}/flow is" in refusal
    assert "creates out too" in refusal


def test_two_tasks_that_make_one_file_at_once_all_the_same_both_fail(local, project, monkeypatch):
    monkeypatch.setattr(submit, "require_no_rival", lambda *_: None)
    flow = "{run: 'touch began%s; until [ -e go%s ]; do sleep 0.1; done; echo x >> out', creates: [out]}"
    runs = []
    for number in (1, 2):
        project.write({"flow.yaml": flow % (number, number)})
        runs.append(project.submit().run)
        local.sh(f"until [ -e began{number} ]; do sleep 0.1; done")
    for number, run in enumerate(runs, 1):
        local.sh(f"touch go{number}")
        hpctui("wait", run, code=1)


def test_with_a_snapshot_only_what_is_shared_is_reused(local, project):
    local.sh("mkdir results")
    jobs = {
        "kept": {"run": "echo kept >> ../ran; cp input results/a", "reads": ["input"], "creates": ["results/a"]},
        "own": {"run": "echo own >> ../ran; touch b", "creates": ["b"]},
    }
    flow = json.dumps({"snapshot": True, "upload": ["input"], "share": ["results"], "jobs": jobs})
    project.write({"flow.yaml": flow, "input": "1"})
    project.finish()
    project.finish()
    assert ran(local) == once("kept", "own", "own")
    project.write({"input": "2"})
    project.finish("--reuse")
    assert local.sh("cat results/a") == "2"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("jobs: {a: {run: x, creates: [out]}, b: {run: x, creates: [out/b]}}", 'a and b would both create "out/b"'),
        ("jobs: {a: {run: x, creates: [out/a]}, b: {run: x, creates: [out]}}", "would both create"),
        ("jobs: {a: {run: x, creates: [d/a]}, b: {run: x, creates: [d/b, d]}}", 'a and b would both create "d"'),
        ("run: x, creates: [out], logs: out/logs", "but `logs` needs it"),
        ("run: x, creates: [results], snapshot: true, upload: [flow.yaml], share: [results]", "but `share` needs it"),
        ("run: x, creates: [.]", "is not one file or folder"),
        ("run: x, creates: ['out/*']", "is not one file or folder"),
        ("run: x, creates: [data], reads: [data/a]", "is also uploaded or read"),
        ("run: x, creates: [flow.yaml], upload: [flow.yaml]", "is also uploaded or read"),
    ],
)
def test_what_would_be_moved_away_in_error_is_refused(local, project, keys, message):
    project.write({"flow.yaml": f"{{{keys}}}"})
    assert message in project.submit(code=2).stderr


def test_deciding_takes_as_many_commands_for_many_tasks_as_for_few(local, project):
    def commands(rows):
        project.write({"flow.yaml": "{table: s.csv, pack: 500, run: 'echo > out/$s', creates: [out/$s]}"})
        project.write({"s.csv": "s\n" + "".join(f"r{at}\n" for at in range(rows))})
        project.finish()
        return eventually(lambda: commands_once_the_pack_has_ended(rows))

    def commands_once_the_pack_has_ended(rows):
        """Counts only where the poll reads no run's folder, which it does as long as the queue lists the pack."""
        with api.connect() as cluster:
            assert [each.count for each in cluster.dry_run(project.folder / "flow.yaml") if not each.runs] == [rows]
            labels = [each.text for each in cluster._twin._client.session("test").executed]
            return "list the records of runs" not in labels and len(labels[labels.index("local queue") :])

    assert commands(2) == commands(200)


@pytest.mark.parametrize(
    ("work", "script"),
    [
        ("run: sh fit.sh", "fit.sh"),
        ("run: 'true && ./fit -v'", "fit"),
        ("command: [sh, bin/fit.py]", "bin/fit.py"),
        ("each: [./fit]", "fit"),
    ],
)
def test_a_script_that_is_edited_where_it_runs_counts(local, project, work, script):
    local.sh(f"mkdir bin; echo 'echo a >> ran; touch out' > {script}; chmod +x {script}")
    project.write({"flow.yaml": f"{{{work}, creates: [out]}}"})
    project.finish()
    project.finish()
    local.sh(f"echo 'echo b >> ran; touch out' > {script}")
    assert f"{script} has changed" in project.submit("--dry-run").output
    project.finish("--reuse")
    assert ran(local) == once("a")
    project.finish()
    assert ran(local) == once("a", "b")


def test_tries_within_one_second_each_keep_the_version_that_they_replace(local, project):
    local.sh("echo good > out")
    local.configure(setup=['date() { command date -d @1700000000 "$@"; }; export -f date'])
    flow = "{run: echo partial > out; ! mkdir once, creates: [out], retry: {times: 1, on: [failure]}}"
    project.write({"flow.yaml": flow})
    project.submit()
    eventually(lambda: sorted(local.sh("cat hpctui-runs/*/replaced/*/1/out; true").split()) == ["good", "partial"])


def test_a_directive_counts_where_it_gives_the_work_its_input(slurm):
    def result(*directives):
        job = {"run": "cat > out", "creates": ["out"], "slurm": {"directives": directives}}
        slurm.finish(counted({"copy": job}))
        return slurm.sh("cat out").strip(), ran(slurm).total()

    slurm.sh("echo A > a; echo B > b")
    assert result("--input=a") == result("--input=a", "--nice=5") == ("A", 1)
    assert result("--input=b") == ("B", 2)
