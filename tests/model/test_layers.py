import random
from itertools import product

from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow, layered


def test_later_wins_also_with_a_value_that_is_false():
    early = JobSpec(queue="a", account="x", hold=True, priority=5, modules=("gcc",))
    late = JobSpec(queue="b", hold=False, priority=0, modules=())
    assert layered(early, late) == JobSpec(queue="b", account="x", hold=False, priority=0, modules=())


def test_mappings_merge_and_lists_replace_but_setup_and_directives_add_up():
    def layer(word):
        native = {"htcondor": {"directives": [word], "requirements": [word]}}
        return JobSpec(env={word: "1", "setup": word}, args={"setup": (word,)}, setup=(word,), native=native)

    assert layered(layer("a"), layer("b")) == JobSpec(
        env={"a": "1", "b": "1", "setup": "b"},
        args={"setup": ("b",)},
        setup=("a", "b"),
        native={"htcondor": {"directives": ["a", "b"], "requirements": ["b"]}},
    )


def test_a_jobs_own_work_replaces_the_default():
    default = JobSpec(command=("a",), args={"seed": "1"})
    assert layered(default, JobSpec(command=("b",))) == JobSpec(command=("b",), args={"seed": "1"})
    assert layered(default, JobSpec(run="b")) == JobSpec(run="b")


def test_defaults_are_folded_in_once():
    workflow = Workflow(name="n", defaults=JobSpec(setup=("workflow",)), jobs={"a": JobSpec(setup=("job",))})
    folded = workflow.with_defaults(JobSpec(setup=("site",)), JobSpec(setup=("cluster",)))
    assert folded.jobs["a"].setup == ("site", "cluster", "workflow", "job")
    assert folded.with_defaults() == folded


def test_parents_come_first():
    rng = random.Random(1)
    for _ in range(100):
        names = list("abcdefghij")
        jobs = [(name, JobSpec(after=tuple(rng.sample(names[:at], min(at, 2))))) for at, name in enumerate(names)]
        rng.shuffle(jobs)
        order = Workflow(name="n", jobs=dict(jobs)).order()
        assert sorted(order) == names
        assert all(order.index(parent) < order.index(name) for name, job in jobs for parent in job.after)
    assert Workflow(name="n", jobs=dict.fromkeys("cab", JobSpec())).order() == list("cab")


def test_a_sweep_has_a_task_for_each_combination():
    job = JobSpec(sweep={"lr": ("a", "b"), "one": ("x",), "seed": ("1", "2", "3")})
    assert [tuple(job.parameters(index).values()) for index in job.indices] == list(product(*job.sweep.values()))
