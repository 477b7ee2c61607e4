import random

import pytest

from hpctui.launchers import jsrun
from hpctui.launchers.layout import step_nodes, with_task_layout
from hpctui.model.launcher import Launcher
from hpctui.model.site import NodeShape, QueueLimits, Site
from hpctui.model.spec import JobSpec, Step
from hpctui.model.units import Gpus, Memory
from hpctui.planning.limits import limit_problems

SITE = Site(
    launcher=Launcher("srun"),
    node=NodeShape(cores=16),
    gpu_node=NodeShape(cores=8, gpus=4),
    queues={"wide": QueueLimits(node=NodeShape(cores=64, threads_per_core=2))},
)
WHOLE = Site(launcher=Launcher("srun"), node=NodeShape(cores=16), whole_node_steps=True)
SUMMIT = Site(launcher=Launcher("jsrun"), node=NodeShape(cores=42, gpus=6, memory=Memory.parse("512G")))
STEPS = tuple(Step(("app",), tasks=count) for count in (17, 1, 1))


def sets(**keys):
    return JobSpec(command=("app",), launcher=Launcher("jsrun", **keys))


@pytest.mark.parametrize(
    ("spec", "site", "nodes", "tasks"),
    [
        (JobSpec(), SITE, None, None),
        (JobSpec(nodes=2), SITE, 2, None),
        (JobSpec(tasks=40), Site(), None, 40),
        (JobSpec(tasks=16), SITE, 1, 16),
        (JobSpec(tasks=17), SITE, 2, 17),
        (JobSpec(tasks=16, nodes=4), SITE, 4, 16),
        (JobSpec(tasks=3, cpus=9), SITE, 3, 3),
        (JobSpec(tasks=16, gpus=Gpus("1")), SITE, 2, 16),
        (JobSpec(tasks=16, gpus=Gpus("0")), SITE, 1, 16),
        (JobSpec(tasks=128, queue="wide"), SITE, 2, 128),
        (JobSpec(tasks=64, cpus=2, queue="wide"), SITE, 1, 64),
        (JobSpec(nodes=3, tasks_per_node=2), Site(), 3, 6),
        (JobSpec(tasks=7, tasks_per_node=2), Site(), 4, 7),
        (JobSpec(script="job.sh", tasks=40), SITE, None, 40),
        (JobSpec(steps=STEPS), SITE, 2, 19),
        (JobSpec(steps=STEPS), WHOLE, 4, 19),
        (JobSpec(steps=STEPS, cpus=2), WHOLE, 5, 19),
        (sets(resource_sets=12, sets_per_node=3, tasks_per_set=2), Site(), 4, 24),
        (sets(resource_sets=12, cpus_per_set=21), SUMMIT, 6, 12),
        (sets(resource_sets=12, gpus_per_set=2), SUMMIT, 4, 12),
        (sets(resource_sets=12, memory_per_set=Memory.parse("200G")), SUMMIT, 6, 12),
        (sets(resource_sets=12), Site(), None, 12),
    ],
)
def test_counts_that_follow_are_filled_in_once(spec, site, nodes, tasks):
    fitted = with_task_layout(spec, site)
    assert (fitted.nodes, fitted.tasks) == (nodes, tasks)
    assert with_task_layout(fitted, site) == fitted


@pytest.mark.parametrize(
    ("nodes", "cores", "each"),
    [(None, 16, [2, 1, 1]), (None, None, [1, 1, 1]), (5, None, [3, 1, 1]), (6, 16, [4, 1, 1]), (3, 16, [2, 1, 1])],
)
def test_whole_node_steps_divide_the_jobs_nodes(nodes, cores, each):
    site = Site(launcher=Launcher("aprun"), node=NodeShape(cores=cores))
    assert step_nodes(with_task_layout(JobSpec(steps=STEPS, nodes=nodes), site), site) == each


def test_a_derived_jsrun_layout_starts_every_task_and_fits_the_node():
    rng = random.Random(2)
    for _ in range(3000):
        keys = {"tasks": rng.randint(1, 300), "cpus": rng.randint(1, 42), "gpus": Gpus(str(rng.randint(0, 6)))}
        spec = with_task_layout(JobSpec(command=("app",), **keys), SUMMIT)
        layout = jsrun.completed(SUMMIT.launcher, spec)
        assert (layout.total_tasks or layout.resource_sets * layout.tasks_per_set) == spec.tasks
        assert bool(layout.gpus_per_set) == bool(spec.gpus.number)
        assert limit_problems(spec, SUMMIT) == [], spec
