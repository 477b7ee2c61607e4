"""The workflows in config/examples."""

import pytest

from hpctui.compose.starting import examples
from hpctui.schedulers.registry import SCHEDULERS
from tests.support.cluster import hpctui

EXAMPLES = {path.stem: path for path in examples()}


def finish(name):
    run = hpctui("submit", EXAMPLES[name]).stdout.strip()
    hpctui("wait", run, "--timeout", "180")
    return run


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("name", ["single", "sweep", "gpu", "diamond"])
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
