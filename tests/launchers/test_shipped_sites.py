import re

import pytest

from hpctui.files.sites import load_site, shipped_sites, site_file
from hpctui.launchers.layout import with_task_layout
from hpctui.model.spec import JobSpec, Step
from hpctui.model.units import Duration, Gpus
from hpctui.model.workflow import layered
from hpctui.planning.limits import limit_problems
from hpctui.schedulers import registry

RETIRED = {"cori", "edison", "stampede", "summit"}
IN_SERVICE = {"derecho", "expanse", "frontera", "frontier", "leonardo", "lumi", "lxplus", "perlmutter", "polaris"}


def site(name):
    return load_site(name, registry.NATIVE_OPTIONS)


def app(**keys):
    return JobSpec(command=("app",), **keys)


def test_the_sites_are_all_there():
    assert set(shipped_sites()) == RETIRED | IN_SERVICE | {"stampede3", "cray-pbs"}


@pytest.mark.parametrize("name", shipped_sites())
def test_a_profile_names_its_source_and_takes_a_plain_job(name):
    profile, text = site(name), site_file(name).read_text()
    assert (profile.name, profile.retired) == (name, name in RETIRED)
    assert re.match(r"# .*(From|from) ", text)
    assert not re.search(r"\w\.(gov|edu|ch|fi|it|org)\b", text)
    assert profile.default_queue in (None, *profile.queues)
    found = limit_problems(layered(profile.defaults, app(account="a", time=Duration.parse("10m"))), profile)
    assert all(problem.warning for problem in found)
    assert bool(found) == profile.retired


@pytest.mark.parametrize(
    ("name", "spec", "nodes"),
    [
        ("perlmutter", app(tasks=128, cpus=2), 1),
        ("perlmutter", app(tasks=8, cpus=32, gpus=Gpus("4")), 2),
        ("frontier", app(tasks=64), 2),
        ("stampede3", app(tasks=100, queue="icx"), 2),
        ("stampede3", app(tasks=100, queue="skx"), 3),
        ("lumi", app(tasks=128, queue="standard-g"), 3),
        ("lxplus", app(tasks=4), None),
    ],
)
def test_the_node_count_follows_from_tasks(name, spec, nodes):
    assert with_task_layout(spec, site(name)).nodes == nodes


@pytest.mark.parametrize(
    ("name", "spec", "limit"),
    [
        ("frontier", app(nodes=91), "2h"),
        ("frontier", app(nodes=92), "6h"),
        ("frontier", app(nodes=184), "12h"),
        ("summit", app(nodes=922), "1d"),
        ("polaris", app(nodes=25, queue="prod"), "6h"),
        ("leonardo", app(queue="boost_usr_prod", qos="boost_qos_dbg"), "30m"),
    ],
)
def test_the_time_limit_follows_from_queue_and_size(name, spec, limit):
    assert str(site(name).limits(spec).max_time) == limit


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("stampede", ["ibrun -n 8 -o 40 task_affinity b", "ibrun -n 40 -o 0 task_affinity a"]),
        ("edison", ["srun --ntasks=8 --nodes=1 b", "srun --ntasks=40 --nodes=2 a"]),
        ("cray-pbs", ["aprun -n 8 -N 8 b", "aprun -n 40 -N 40 a"]),
    ],
)
def test_steps_are_packed_the_sites_way(run, name, lines):
    assert set(run(JobSpec(steps=(Step(("a",), tasks=40), Step(("b",), tasks=8))), site(name)).lines) == set(lines)


@pytest.mark.parametrize(("name", "flags"), [("polaris", "--ppn 4 --depth 16"), ("derecho", "-ppn 8 -d 16")])
def test_a_sites_mpiexec_gives_each_task_its_cores(run, name, flags):
    assert run(app(tasks=8, cpus=16), site(name)).lines == [f"mpiexec -n 8 {flags} --cpu-bind depth app"]
