"""The rendered lines, in real allocations of the testbed's Slurm."""

import uuid

import pytest

from hpctui.launchers.layout import with_task_layout
from hpctui.model.launcher import Launcher
from hpctui.model.shell import quote
from hpctui.model.site import NodeShape, Site
from hpctui.model.spec import JobSpec, Step
from hpctui.model.units import Gpus

# Each rank waits until the job's other ranks have begun, so steps that take turns fail.
RANK = r"""#!/bin/bash
label=$1 together=$2 code=$3
# Hydra hands every rank the first node's variables, so its proxy is asked.
node=$SLURMD_NODENAME
[ -z "$PMI_RANK" ] || node=$(tr '\0' '\n' < /proc/$PPID/environ | sed -n 's/^SLURMD_NODENAME=//p')
printf '%s\n' "$label|${PMI_RANK:-$SLURM_PROCID}|$node|$CUDA_VISIBLE_DEVICES|$4" > rank.$$
until [ "$(cat rank.* | wc -l)" = "$together" ]; do [ $SECONDS -lt 60 ] || exit 99; sleep .1; done
exit "$code"
"""
WORD = """it's "a b" $HOME *"""


@pytest.fixture
def allocate(testbed, script_of):
    """Returns the job's exit code, and each rank's label, number, node, GPUs and last argument."""
    folder = f"launchers-{uuid.uuid4().hex[:8]}"

    def allocate(spec, site, extra=""):
        spec = with_task_layout(spec, site)
        counts = f"--nodes={spec.nodes} --ntasks={spec.tasks} --cpus-per-task={spec.cpus or 1}"
        code, *ranks = testbed.ssh(f"""
            mkdir {folder} && cd {folder} || exit
            printf %s {quote(RANK)} > rank; chmod +x rank
            printf %s {quote(script_of(spec, site))} > job.sh
            sbatch --wait --quiet --time=2 --mem=500 --output=out {counts} {extra} job.sh >&2
            echo $?; cat rank.* || {{ cat out; exit 1; }}
        """).splitlines()
        return int(code), sorted(rank.split("|") for rank in ranks)

    yield allocate
    testbed.ssh(f"rm -rf {folder}")


def two_steps(first, second, code=0, **keys):
    together = str(first + second)
    a, b = ("./rank", "a", together, str(code), WORD), ("./rank", "b", together, "0", WORD)
    return JobSpec(steps=(Step(a, tasks=first), Step(b, tasks=second)), **keys)


def nodes_of(ranks, label):
    return {node for name, _, node, _, _ in ranks if name == label}


@pytest.mark.parametrize("name", ["srun", "mpirun", "mpiexec.hydra"])
def test_ranks_start_on_every_node(allocate, name):
    spec = JobSpec(command=("./rank", "a", "4", "0", WORD), nodes=2, tasks=4, cpus=2, launcher=Launcher(name))
    code, ranks = allocate(spec, Site(), "--ntasks-per-node=2")
    assert (code, [(rank[1], rank[4]) for rank in ranks]) == (0, [(number, WORD) for number in "0123"])
    assert len(nodes_of(ranks, "a")) == 2


@pytest.mark.parametrize("name", ["srun", "mpirun"])
def test_steps_share_nodes_and_one_failure_fails_the_job(allocate, name):
    site = Site(launcher=Launcher(name), list_hosts="scontrol show hostnames")
    code, ranks = allocate(two_steps(1, 3, code=7, nodes=2), site, "--ntasks-per-node=2")
    assert (code, [rank[0] + rank[1] for rank in ranks]) == (7, ["a0", "b0", "b1", "b2"])
    assert sorted(map([rank[2] for rank in ranks].count, nodes_of(ranks, "b"))) == [2, 2]


@pytest.mark.parametrize("name", ["srun", "mpiexec.hydra"])
def test_steps_get_whole_nodes(allocate, name):
    hosts = "scontrol show hostnames"
    site = Site(launcher=Launcher(name), whole_node_steps=True, node=NodeShape(cores=2), list_hosts=hosts)
    code, ranks = allocate(two_steps(2, 2), site, "--ntasks-per-node=2")
    assert (code, len(ranks)) == (0, 4)
    assert nodes_of(ranks, "a").isdisjoint(nodes_of(ranks, "b"))


@pytest.mark.parametrize(
    ("tasks", "gpus", "request_"),
    [(1, "a100:2", "--gpus-per-node=a100:2"), (1, "2", "--gres=gpu:2"), (2, "a100:2", "--gres=gpu:a100:2")],
)
def test_steps_divide_the_gpus(allocate, tasks, gpus, request_):
    code, ranks = allocate(two_steps(tasks, tasks, nodes=1, gpus=Gpus(gpus)), Site(launcher=Launcher("srun")), request_)
    assert (code, len(ranks)) == (0, 2 * tasks)
    assert {rank[3] for rank in ranks} == {"0", "1"}
