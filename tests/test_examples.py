"""The workflows in config/examples."""

import pytest

from hpctui.compose.starting import examples, from_template
from hpctui.files.workflow import read_workflow
from hpctui.schedulers.registry import NATIVE_OPTIONS, SCHEDULERS
from tests.support.cluster import hpctui

EXAMPLES = {path.stem: path for path in examples()}


def finish(name):
    run = hpctui("submit", EXAMPLES[name]).stdout.strip()
    hpctui("wait", run, "--timeout", "180")
    return run


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("name", ["single", "sweep", "gpu", "diamond", "samples", "checkpoint", "notebook"])
def test_it_renders_for_every_scheduler(name, scheduler):
    assert "hpctui_work() {" in hpctui("render", EXAMPLES[name], "--scheduler", scheduler).stdout


def test_single(local):
    assert local.sh(f"cat {finish('single')}/sum.txt") == "500500\n"


def test_sweep(local):
    assert len(local.states(run := finish("sweep"))) == 7
    assert local.sh(f"cat {run}/best.txt").endswith(" rate=0.4 start=1\n")


def test_mpi(slurm):
    assert hpctui("logs", finish("mpi")).stdout.split() == ["login1"] * 4


def test_gpu(slurm):
    job = slurm.jobs(finish("gpu"))["gpu"]
    assert "gres/gpu=1" in slurm.sh(f"sacct -nXP -o AllocTRES -j {job['id']}")


def test_steps(slurm):
    lines = hpctui("logs", finish("steps")).stdout.splitlines()
    assert sorted(lines) == ["atmosphere --resolution fine", "ocean", "ocean"]


def test_samples(local):
    finish("samples")
    assert [line.split()[0] for line in local.sh("cat gc.txt").splitlines()] == ["S01", "S02", "S03", "S04"]
    assert all(job["reused"] for job in local.jobs(finish("samples")).values())


def test_a_draft_from_the_sample_example_brings_its_table_along():
    draft = from_template(EXAMPLES["samples"])
    assert len(read_workflow(draft.text, draft.path, NATIVE_OPTIONS).workflow.defaults.sheet) == 4


def test_checkpoint(local):
    lines = hpctui("logs", finish("checkpoint")).stdout.splitlines()
    assert (lines[0], lines[-1]) == ("going on from step 0", "finished after 15 steps")
    assert len(lines) > 2


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_the_sample_pipeline_merges_only_the_rows_that_its_sheet_has(use_cluster, project, scheduler):
    use_cluster(scheduler)
    rows = EXAMPLES["samples"].with_suffix(".csv").read_text().splitlines(keepends=True)
    for sheet in (rows, rows[:2] + rows[3:]):
        project.write({"flow.yaml": EXAMPLES["samples"].read_text(), "samples.csv": "".join(sheet)})
        hpctui("fetch", project.finish(), "--to", project.folder / str(len(sheet)))
        merged = (project.folder / str(len(sheet)) / "gc.txt").read_text().splitlines()
        assert [line.split()[0] for line in merged] == [row.split(",")[0] for row in sheet[1:]]
