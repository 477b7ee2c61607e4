import random

import pytest

from hpctui.model.launcher import Launcher
from hpctui.model.site import NodeShape, Site
from hpctui.model.spec import JobSpec, Step
from hpctui.model.units import Gpus, Memory

AWKWARD = ("a b", 'say "hi"', "it's", "$(touch x)", "`id`", "$HOME", "*", "~", "", "a\nb", "\\", "#", "é;&|", "{1,2}")
SUMMIT = Site(launcher=Launcher("jsrun"), node=NodeShape(cores=42, gpus=6))


def app(**keys):
    return JobSpec(command=("app",), **keys)


def steps(*counts, **keys):
    return JobSpec(steps=tuple(Step(("app", str(at)), tasks=count) for at, count in enumerate(counts)), **keys)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("none", "app"),
        ("srun", "srun --ntasks=8 --cpus-per-task=3 -v app"),
        ("ibrun", "ibrun -v app"),
        ("aprun", "aprun -n 8 -N 4 -d 3 -v app"),
        ("mpirun", "mpirun -np 8 -v app"),
        ("mpiexec", "mpiexec -n 8 -v app"),
        ("mpiexec.hydra", "mpiexec.hydra -n 8 -ppn 4 -v app"),
        ("jsrun", "jsrun -n 8 -r 4 -a 1 -c 3 -b packed:3 -v app"),
    ],
)
def test_each_launcher_gets_the_layout_and_then_the_words_unchanged(run, name, line):
    spec = JobSpec(command=("app", *AWKWARD), nodes=2, tasks=8, cpus=3, launcher=Launcher(name, ("-v",)))
    assert run(spec).calls == [[*line.split(), *AWKWARD]]


def test_random_words_arrive_unchanged(run):
    rng = random.Random(1)
    words = ["".join(rng.choices("ab $'\"\\{}()!*\n\t`=~#é", k=rng.randrange(9))) for _ in range(500)]
    assert run(JobSpec(command=("app", *words))).calls == [["app", *words]]


@pytest.mark.parametrize("name", ["time", "A=b"])
def test_a_program_is_never_taken_for_shell_grammar(run, name):
    assert run(JobSpec(command=(name, "app"))).calls == [[name, "app"]]


def test_args_are_sorted_and_only_the_index_and_parameters_expand(run):
    args = {"seed": "$HPCTUI_INDEX", "on": True, "off": False, "in": ("a b", "${lr}x"), "-j": "$lrx $PATH", "e": ""}
    ran = run(app(args=args, sweep={"lr": ("1",)}), HPCTUI_INDEX="7", lr="0 *")
    assert ran.calls == [["app", "-j", "$lrx $PATH", "--e", "", "--in", "a b", "0 *x", "--on", "--seed", "7"]]


@pytest.mark.parametrize(
    ("spec", "launcher", "line"),
    [
        (app(), "srun", "app"),
        (app(tasks=2), "srun", "srun --ntasks=2 app"),
        (app(nodes=2, tasks_per_node=3), "srun", "srun --ntasks=6 app"),
        (app(tasks=2, launcher=Launcher("none")), "srun", "app"),
        (app(tasks=2, launcher=Launcher("mpirun")), "srun", "mpirun -np 2 app"),
        (app(nodes=2, launcher=Launcher("mpiexec.hydra")), "srun", "mpiexec.hydra -n 2 -ppn 1 app"),
        (app(), "aprun", "aprun -n 1 -N 1 app"),
        (app(), "jsrun", "jsrun -n 1 -a 1 -c 1 app"),
    ],
)
def test_the_launcher_is_the_jobs_or_else_the_sites_where_one_is_needed(run, spec, launcher, line):
    assert run(spec, Site(launcher=Launcher(launcher))).lines == [line]


def test_naming_the_sites_launcher_keeps_its_options(run):
    site = Site(launcher=Launcher("mpirun", ("-lsf",)))
    assert run(app(tasks=4, launcher=Launcher("mpirun")), site).lines == ["mpirun -np 4 -lsf app"]


@pytest.mark.parametrize(
    ("spec", "flags"),
    [
        (app(tasks=12, cpus=7, gpus=Gpus("6")), "-n 12 -r 6 -a 1 -c 7 -g 1 -b packed:7"),
        (app(tasks=84, gpus=Gpus("6")), "-n 12 -r 6 -a 7 -c 7 -g 1"),
        (app(nodes=2, tasks=4, gpus=Gpus("6")), "-n 4 -r 2 -a 1 -c 1 -g 3"),
        (app(nodes=3, gpus=Gpus("6")), "-n 3 -r 1 -a 1 -c 1 -g 6"),
        (app(tasks=43), "-n 43 -a 1 -c 1"),
        (app(tasks=43, gpus=Gpus("6")), "-n 4 -r 2 -p 43 -c 11 -g 3"),
        (app(tasks=24, launcher=Launcher("jsrun", resource_sets=12)), "-n 12 -r 12 -a 2 -c 2"),
        (app(launcher=Launcher("jsrun", resource_sets=12, gpus_per_set=1)), "-n 12 -r 6 -a 1 -c 1 -g 1"),
        (app(nodes=4, launcher=Launcher("jsrun", sets_per_node=2, tasks_per_set=3)), "-n 8 -r 2 -a 3 -c 3"),
    ],
)
def test_what_is_left_out_of_a_jsrun_layout_follows_from_the_job(run, spec, flags):
    assert run(spec, SUMMIT).lines == [f"jsrun {flags} app"]


def test_every_jsrun_key_reaches_its_flag(run):
    launcher = Launcher(
        "jsrun",
        resource_sets=4,
        sets_per_node=2,
        total_tasks=8,
        cpus_per_set=21,
        gpus_per_set=0,
        memory_per_set=Memory.parse("2G"),
        bind="rs",
        distribution="plane:2",
        latency_priority="gpu-cpu",
        stdio_mode="individual",
        stdin="in",
        stdout="out.$HPCTUI_INDEX",
        stderr="err",
        app_file="apps",
        chdir="sub",
        debug="x",
        exit_on_error=False,
        immediate=True,
        env={"A": "$B", "C": "1"},
    )
    assert run(app(launcher=launcher), SUMMIT, HPCTUI_INDEX="3").lines == [
        "jsrun -n 4 -r 2 -p 8 -c 21 -g 0 -m 2048 -b rs -d plane:2 -l gpu-cpu -e individual -t in -o out.3 -k err"
        " -f apps -h sub -u x -X 0 -E A=$B -E C=1 -i app",
        "jswait all",
    ]


@pytest.mark.parametrize(
    ("name", "whole", "first", "second"),
    [
        ("ibrun", False, "-n 6 -o 0 task_affinity", "-n 2 -o 6 task_affinity"),
        ("srun", True, "--ntasks=6 --nodes=2", "--ntasks=2 --nodes=1"),
        ("aprun", False, "-n 6 -N 3", "-n 2 -N 2"),
        ("jsrun", False, "-n 6 -a 1 -c 1", "-n 2 -a 1 -c 1"),
        ("mpirun", False, "-np 6 --hostfile a,a,a,a,b,b", "-np 2 --hostfile b,b"),
        ("mpiexec", True, "-n 6 --hostfile a,a,a,b,b,b", "-n 2 --hostfile c,c"),
    ],
)
def test_steps_are_packed_by_offset_or_by_whole_nodes(run, tmp_path, name, whole, first, second):
    hosts = r"printf '%s\n' a a b b c c"
    site = Site(launcher=Launcher(name), whole_node_steps=whole, node=NodeShape(cores=4), list_hosts=hosts)
    ran = run(steps(6, 2), site)
    assert (ran.code, set(ran.lines)) == (0, {f"{name} {first} app 0", f"{name} {second} app 1"})
    assert not list((tmp_path / "tmp").iterdir())


def test_no_step_starts_when_the_hosts_are_too_few(run):
    ran = run(steps(1, 1, nodes=2), Site(launcher=Launcher("mpirun"), list_hosts="echo a"))
    assert (ran.code != 0, ran.calls) == (True, [])


def test_a_steps_args_go_over_the_jobs(run):
    spec = JobSpec(steps=(Step(("app",), {"a": "own"}), Step(("app",))), args={"a": "job's"})
    assert run(spec).lines == ["app --a job's", "app --a own"]


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_steps_run_at_once_and_one_failure_fails_the_job_after_all_have_ended(run, tmp_path, failing):
    meet = "touch began$0; until [ -e began0 -a -e began1 -a -e began2 ]; do sleep .01; done; touch ended$0; exit $1"
    spec = JobSpec(steps=tuple(Step(("sh", "-c", meet, str(at), "5" if at == failing else "0")) for at in range(3)))
    ran = run(spec)
    assert (ran.code, ran.stderr) == (5, f"hpctui: step {failing + 1} failed with exit code 5\n")
    assert len(list(tmp_path.glob("ended*"))) == 3
