import pytest

from hpctui.model.indices import Array
from hpctui.model.launcher import Launcher
from hpctui.model.site import NodeShape, QueueLimits, Site, TimeTier
from hpctui.model.spec import JobSpec, Step
from hpctui.model.units import Duration, Gpus, Memory
from hpctui.planning.limits import limit_problems

time = Duration.parse
SITE = Site(
    name="here",
    launcher=Launcher("srun"),
    node=NodeShape(cores=16, memory=Memory.parse("32G"), gpus=0),
    queues={
        "big": QueueLimits(min_nodes=2, max_nodes=8, min_time=time("5m"), max_time=time("2h"), max_jobs=10),
        "tiered": QueueLimits(max_time=time("12h"), tiers=(TimeTier(2, time("1h")), TimeTier(4, time("6h")))),
    },
)
SUMMIT = Site(launcher=Launcher("jsrun"), node=NodeShape(cores=42, gpus=6, memory=Memory.parse("512G")))
WHOLE = Site(launcher=Launcher("srun"), node=NodeShape(cores=16), whole_node_steps=True)
BY_QOS = Site(queue_key="qos", default_queue="debug", queues={"debug": QueueLimits(max_nodes=1), "long": QueueLimits()})
STEPS = (Step(("a",), tasks=17), Step(("b",)))


def app(**keys):
    return JobSpec(command=("app",), **keys)


def sets(job=None, **keys):
    return app(launcher=Launcher("jsrun", **keys), **(job or {}))


@pytest.mark.parametrize(
    ("spec", "site", "text"),
    [
        (app(nodes=4, tasks=2), SITE, "nodes: 4 nodes need at least 4 tasks, but the job has 2"),
        (app(nodes=2, tasks=9, tasks_per_node=4), SITE, "tasks: 2 nodes at 4 tasks per node hold 8 tasks, not 9"),
        (JobSpec(steps=STEPS, tasks=4), SITE, "tasks: the steps add up to 18 tasks, but the job has 4"),
        (JobSpec(steps=STEPS, nodes=2), WHOLE, "nodes: steps do not share nodes here, so they need 2 + 1"),
        (app(nodes=2, tasks=12, cpus=4), SITE, "nodes: 6 tasks per node × 4 CPUs make 24, but a node has 16"),
        (app(tasks_per_node=17), SITE, "tasks_per_node: 17 tasks per node"),
        (app(cpus=17), SITE, "cpus: a task cannot span nodes: it asks for 17 CPUs, but a node has 16"),
        (app(gpus=Gpus("1")), SITE, "gpus: 1 GPUs per node are asked for, but a node has none"),
        (app(memory=Memory.parse("33G")), SITE, "memory: 33G per node is asked for, but a node has 32G"),
        (app(launcher=Launcher("srun", gpus_per_set=0)), SITE, "launcher.gpus_per_set: is for jsrun, not for srun"),
        (app(launcher=Launcher("srun", immediate=False)), SITE, "launcher.immediate: is for jsrun"),
        (sets(cpus_flag="-d"), SUMMIT, "launcher.cpus_flag: is for mpirun or"),
        (sets(sets_per_node=6, cpus_per_set=8), SUMMIT, "launcher: 6 resource sets per node × 8 cores make 48, but"),
        (sets(sets_per_node=4, gpus_per_set=2), SUMMIT, "launcher: 4 resource sets per node × 2 GPUs make 8, but"),
        (sets(memory_per_set=Memory.parse("1T")), SUMMIT, "launcher: 1 resource sets per node × 1048576 MiB"),
        (sets(resource_sets=7, sets_per_node=2), SUMMIT, "launcher.sets_per_node: 7 sets do not divide"),
        (sets({"nodes": 2}, resource_sets=6, sets_per_node=2), SUMMIT, "launcher.sets_per_node: 6 sets at 2 per node"),
        (sets({"tasks": 5}, resource_sets=2, tasks_per_set=2), SUMMIT, "launcher: this layout starts 4 tasks, but"),
        (sets(total_tasks=4, tasks_per_set=2), SUMMIT, "launcher.total_tasks: give either this or tasks_per_set"),
        (sets(tasks_per_set=2, cpus_per_set=7, bind="packed:4"), SUMMIT, "launcher.cpus_per_set: 2 tasks of 4 cores"),
        (sets({"nodes": 1, "gpus": Gpus("6")}, resource_sets=7), SUMMIT, "launcher: a node has more sets than"),
        (JobSpec(steps=STEPS, launcher=Launcher("jsrun", immediate=True)), SUMMIT, "launcher.immediate: does not go"),
    ],
)
def test_what_cannot_work_is_an_error(spec, site, text):
    [problem] = limit_problems(spec, site)
    assert (str(problem)[: len(text)], problem.warning) == (text, False)


@pytest.mark.parametrize(
    ("spec", "site", "text"),
    [
        (app(queue="big", tasks=129), SITE, "nodes: 9 is past the limit of 8 nodes for big on here"),
        (app(queue="big"), SITE, "nodes: 1 is below the minimum of 2 nodes for big on here"),
        (app(queue="big", tasks=32, time=time("121m")), SITE, "time: 2h1m is past the limit of 2h for big on here"),
        (app(queue="big", tasks=32, time=time("1m")), SITE, "time: 1m is below the minimum of 5m"),
        (app(queue="big", tasks=32, array=Array.parse("0-10")), SITE, "array: 11 tasks are past the limit of 10 jobs"),
        (app(queue="tiered", tasks=32, time=time("2h")), SITE, "time: 2h is past the limit of 1h at this size"),
        (app(queue="tiered", tasks=33, time=time("7h")), SITE, "time: 7h is past the limit of 6h at this size"),
        (app(queue="tiered", tasks=65, time=time("13h")), SITE, "time: 13h is past the limit of 12h"),
        (app(queue="unlisted", cpus=17), SITE, "cpus: a task cannot span nodes"),
        (JobSpec(run="x", nodes=2), BY_QOS, "nodes: 2 is past the limit of 1 nodes for debug"),
        (app(queue="long"), BY_QOS, "queue: long is a QOS here; write qos: long"),
        (app(), Site(requires=("account",)), "account: this site refuses a job without it"),
        (app(account="a"), Site(account_flag="none"), "account: this site takes no account"),
        (app(), Site(name="old", retired=True), "old is retired"),
        (app(tasks=4), Site(), "tasks: without a launcher the program runs once, not as 4 tasks"),
        (JobSpec(steps=STEPS), Site(), "tasks: without a launcher"),
        (app(nodes=2), SITE, "nodes: the program runs on the first node only"),
        (JobSpec(run="./sim"), SUMMIT, "run: never calls jsrun"),
        (JobSpec(each=("jsrun a", "b")), SUMMIT, "each: never calls jsrun"),
        (JobSpec(run="./sim", launcher=Launcher("srun")), SITE, "launcher: has no effect on run"),
        (JobSpec(each=("a",), launcher=Launcher("srun")), SITE, "launcher: has no effect on each"),
        (app(tasks=2, args={"sep": ":"}), SITE, 'command: srun takes a lone ":"'),
        (JobSpec(steps=STEPS, launcher=Launcher("mpirun")), SITE, "steps: mpirun would begin each on the first node"),
        (JobSpec(steps=STEPS, gpus=Gpus("1")), Site(launcher=Launcher("srun")), "gpus: 2 steps cannot share 1 GPUs"),
        (sets(distribution="round"), SUMMIT, 'launcher.distribution: jsrun may not know "round"'),
        (sets(immediate=True), SUMMIT, "launcher.immediate: jsrun will not report"),
    ],
)
def test_what_is_doubtful_is_a_warning(spec, site, text):
    [problem] = limit_problems(spec, site)
    assert (str(problem)[: len(text)], problem.warning) == (text, True)


@pytest.mark.parametrize(
    ("spec", "site"),
    [
        (app(), Site()),
        (app(queue="big", tasks=128, time=time("2h"), memory=Memory.parse("32G"), replicates=10), SITE),
        (app(tasks=4, launcher=Launcher("none")), Site()),
        (app(args={"sep": ":"}), SITE),
        (JobSpec(run="mpirun ./sim", tasks=4), Site()),
        (JobSpec(run="jsrun -n1 ./sim"), SUMMIT),
        (JobSpec(script="job.sh", queue="big"), SITE),
        (JobSpec(script="job.sh"), Site(requires=("account",))),
        (JobSpec(run="x", nodes=2, qos="long"), BY_QOS),
        (JobSpec(steps=STEPS), WHOLE),
        (sets(resource_sets=12, cpus_per_set=7, gpus_per_set=1, bind="rs", latency_priority="GPU-CPU,cpu-mem"), SUMMIT),
    ],
)
def test_a_sound_request_has_no_problems(spec, site):
    assert limit_problems(spec, site) == []
