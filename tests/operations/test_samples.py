"""Tasks from tables and globs: their parameters, names and requests."""

import json

import pytest

from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO

HOSTILE = "$(touch pwned) `x` 'q' \"d\" \\ * {a,b} ü"
SHEET = 'sample,note,mem\nS1,plain,100M\n0012,"{}",200M\nS3,"two\nlines",100M\n'.format(HOSTILE.replace('"', '""'))
PIPELINE = """
    defaults: {table: samples.csv}
    jobs:
      align: {run: 'printf %s "$note"; [ $sample != S3 ] || [ -e fixed ]', memory: $mem}
      stats: {after_each: align, sweep: {k: [a, b]}, run: echo $sample $k}
      merge: {table: none, after_any: stats, run: 'echo ${sample-none}'}
"""


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_each_row_is_a_task_with_its_name_cells_request_and_partners(use_cluster, project, scheduler):
    cluster = use_cluster(scheduler)
    project.write({"flow.yaml": PIPELINE, "samples.csv": SHEET})
    said = project.submit("--wait", code=1)
    run, jobs = said.run, cluster.jobs(said.run)
    assert f"{run}/align[S3] failed" in said.stderr
    assert [jobs[f"stats[{at}]"]["state"] for at in range(1, 7)] == ["done"] * 4 + ["blocked"] * 2
    assert (jobs["align[2]"]["label"], jobs["align[2]"]["parameters"]["note"]) == ("0012", HOSTILE)
    for target in ("align[0012]", "align[sample=0012]", "align[2]"):
        assert hpctui("logs", f"{run}/{target}").stdout == HOSTILE
    assert f"==> {run}/align[S3] <==\ntwo\nlines" in hpctui("logs", f"{run}/align[S1,S3]").stdout
    assert hpctui("logs", f"{run}/stats[sample=S1 k=b]").stdout == "S1 b\n"
    assert hpctui("logs", f"{run}/merge").stdout == "none\n"
    assert "pwned" not in cluster.files()
    if scheduler != "local":
        memory = [jobs[f"align[{at}]"]["attempts"][0]["request"]["memory_bytes"] >> 20 for at in (1, 2, 3)]
        assert memory == [100, 200, 100]
    cluster.sh("touch fixed")
    hpctui("rerun", run, "--wait")


def test_tasks_with_equal_requests_go_as_one_array_and_a_rerun_raises_only_those_named(slurm, project):
    flow = "{table: s.csv, run: exit 1, memory: $mem, time: '${minutes}m'}"
    project.write({"flow.yaml": flow, "s.csv": "s,mem,minutes\nA,1G,5\nB,300M,5\nC,1024M,5\nD,300M,5\n"})
    run = project.finish(code=1)

    def asked():
        return [job["attempts"][-1]["request"]["memory_bytes"] >> 20 for job in slurm.jobs(run).values()]

    assert len({job["id"].partition("_")[0] for job in slurm.jobs(run).values()}) == 2
    hpctui("rerun", f"{run}/flow[B]", "--memory", "500M", "--wait", code=1)
    hpctui("rerun", run, "--wait", code=1)
    assert asked() == [1024, 500, 1024, 300]
    project.write({"s.csv": "s,mem,minutes\nE,1G,5\nD,700M,5\nC,1024M,5\nB,300M,5\nA,1G,5\n"})
    said = hpctui("rerun", run, "--update", "--wait", code=1).stderr
    assert all(line in said for line in ("+D,700M,5", "the row E is new"))
    assert asked() == [1024, 500, 1024, 700]


def test_a_number_that_is_both_an_index_and_a_label_is_refused(local, project):
    project.write({"flow.yaml": "{table: [{id: 3}, {id: 2}, {id: 7}], run: echo $id; exit 1}"})
    said = project.submit("--wait", code=1)
    assert "write index=3 or label=3" in hpctui("logs", f"{said.run}/flow[3]", code=2).stderr
    found = [hpctui("logs", f"{said.run}/flow[{each}]").stdout for each in ("id=3", "label=3", "index=3", "2", "7")]
    assert "".join(found).split() == ["3", "3", "7", "2", "7"]
    assert 'has no task "x"' in hpctui("logs", f"{said.run}/flow[x]", code=2).stderr


@pytest.mark.parametrize("scheduler", ["local", "slurm", "htcondor"])
def test_max_parallel_holds_across_the_arrays_of_one_job(use_cluster, scheduler):
    cluster = use_cluster(scheduler)
    work = "mkdir -p live; touch live/$s; ls live | wc -l >> seen; sleep 1; ls live | wc -l >> seen; rm live/$s"
    rows = [{"s": at, "m": f"{100 + at % 2}M"} for at in range(6)]
    cluster.finish(json.dumps({"table": rows, "memory": "$m", "max_parallel": 2, "run": work}))
    seen = [*map(int, cluster.sh("cat seen").split())]
    assert (len(seen), max(seen) <= 2) == (12, True)


def test_a_rerun_waits_for_the_rest_of_a_job_with_max_parallel(local):
    run = local.submit(f"{{sweep: {{n: [1, 2]}}, max_parallel: 1, run: '[ $n = 2 ] || exit 1; {UNTIL_GO}'}}")
    local.reaches(run, {"flow[1]": "failed", "flow[2]": "running"})
    hpctui("rerun", run)
    assert local.states(run) == {"flow[1]": "pending", "flow[2]": "running"}


def test_a_glob_takes_what_the_cluster_has_and_what_is_uploaded(slurm, project):
    slurm.sh("mkdir reads; touch 'reads/b 1.fq' reads/.hidden.fq reads/c.txt")
    flow = "{sweep: {fq: {glob: '%s'}}, run: ls \"$fq\", upload: [%s], snapshot: %s}"
    project.write({"flow.yaml": flow % ("reads/*.fq", "reads", "false"), "reads/a.fq": "", "reads/deep/d.fq": ""})
    assert [job["label"] for job in slurm.jobs(project.finish()).values()] == ["fq=reads/a.fq", "fq=reads/b 1.fq"]
    project.write({"flow.yaml": flow % ("reads/**/*.fq", "reads", "true")})
    found = [job["parameters"]["fq"] for job in slurm.jobs(project.finish()).values()]
    assert found == ["reads/a.fq", "reads/deep/d.fq"]
    project.write({"flow.yaml": flow % ("reads/*.fq", "", "true")})
    assert "list its folder in `share`" in project.submit(code=2).stderr
    project.write({"flow.yaml": flow % ("raeds/*", "", "false")})
    assert 'flow.yaml:1: jobs.flow.sweep.fq: "raeds/*" matches nothing' in project.submit(code=2).stderr
    assert "only a cluster can match" in hpctui("render", project.folder / "flow.yaml", "--scheduler", "pbs").stderr


def test_a_glob_matches_neither_hpctuis_folder_nor_anything_in_a_workdir_that_is_not_there(local, project):
    flow = "{sweep: {file: {glob: '%s'}}, run: 'true', upload: [01.fq], snapshot: false}"
    project.write({"flow.yaml": flow % "[0-9]*", "01.fq": ""})
    assert [job["label"] for job in local.jobs(project.finish()).values()] == ["file=01.fq"]
    local.sh("touch hpctui-runs/old.fq")
    project.write({"flow.yaml": flow % "**/*.fq"})
    assert [job["label"] for job in local.jobs(project.finish()).values()] == ["file=01.fq"]
