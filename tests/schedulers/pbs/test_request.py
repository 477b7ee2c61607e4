"""What is sent to the scheduler, and users' own scripts."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from tests.support.cluster import hpctui
from tests.support.replay import matches_golden

PIPELINE = """
name: align
defaults: {time: 100h, account: Leaf Study}
jobs:
  prepare: {run: ./prepare.sh, memory: 1.5G, cpus: 4, email: a@example.org, hold: true, priority: -5}
  simulate:
    after: [prepare]
    array: 1-9:2%2
    command: [./sim, a b]
    nodes: 2
    tasks: 8
    cpus: 2
    gpus: 1
    memory: 4G
    queue: gpu
  fit: {after: [simulate], array: "3,4,9", run: ./fit, logs: my logs}
  report: {after_any: [fit], run: ./report, logs: none}
  plot: {after: [report], array: "7", run: ./plot}
"""


@pytest.fixture
def render(tmp_path):
    def render(text, *options, name="flow.yaml", code=0):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return hpctui("render", tmp_path / name, *options, code=code)

    return render


def header(result):
    """The directives, but for those that every job has."""
    return [line for line in re.findall(r"(?m)^#PBS (.*)", top(result)) if line[1] not in "NSjo"]


def top(result):
    return result.stdout.partition(".sh <==")[2].partition("\nsource ")[0]


@pytest.mark.parametrize("scheduler", ["pbs", "torque"])
def test_golden(render, scheduler):
    text = re.sub(r"align-\w{4}", "RUN", render(PIPELINE, "--scheduler", scheduler).stdout)
    scripts, submissions = text.partition("==> track.sh")[0], text[text.index("submit id1") :]
    matches_golden(Path(__file__).parent / "golden" / f"{scheduler}.txt", scripts + submissions)


STEPS = "steps: [{command: [a], tasks: 32}, {command: [b], tasks: 1}]"


@pytest.mark.parametrize(
    ("where", "keys", "expected"),
    [
        ("pbs", "", []),
        ("pbs", "tasks: 64", ["-l select=64:ncpus=1:mpiprocs=1"]),
        ("pbs", "tasks: 4, memory: 1G", ["-l select=1:ncpus=4:mpiprocs=4:mem=1gb"]),
        ("pbs", "nodes: 2, tasks: 5", ["-l select=2:ncpus=3:mpiprocs=3", "-l place=scatter"]),
        ("pbs", "nodes: 2, pbs: {scatter: false}", ["-l select=2"]),
        ("pbs", "nodes: 2, tasks: 8, memory: 1G, pbs: {resources: nodes}", ["-l nodes=2:ppn=4", "-l mem=2gb"]),
        ("pbs", "email: a@b.c, email_on: []", ["-M a@b.c", "-m n"]),
        ("torque", "tasks: 64", ["-l procs=64"]),
        ("torque", "nodes: 2, tasks: 8, memory: 4G", ["-l nodes=2:ppn=4", "-l pmem=1gb"]),
        ("torque", "nodes: 2, tasks: 2, cpus: 4, memory: 4G", ["-l nodes=2:ppn=4", "-l mem=8gb"]),
        ("torque", "cpus: 4, memory: 4G, qos: high", ["-l nodes=1:ppn=4", "-l mem=4gb", "-l qos=high"]),
        ("torque", "tasks: 48, cpus: 2, torque: {resources: mpp}", ["-l mppwidth=48", "-l mppdepth=2"]),
        ("cray-pbs", "tasks: 50, tasks_per_node: 24", ["-l mppwidth=50", "-l mppnppn=24"]),
        ("cray-pbs", "nodes: 3", ["-l mppwidth=3", "-l mppnppn=1"]),
        ("cray-pbs", STEPS, ["-l mppwidth=64", "-l mppnppn=32"]),
        ("pbs", STEPS, ["-l select=1:ncpus=33:mpiprocs=33"]),
        ("derecho", STEPS, ["-l select=2:ncpus=32:mpiprocs=32", "-l place=scatter"]),
        (
            "polaris",
            STEPS,
            ["-l select=2:ncpus=32:mpiprocs=32:system=polaris", "-l place=scatter", "-l filesystems=home:eagle"],
        ),
        (
            "polaris",
            "nodes: 2, tasks: 8, pbs: {directives: [-l filesystems=home]}",
            ["-l select=2:ncpus=4:mpiprocs=4:system=polaris", "-l place=scatter", "-l filesystems=home"],
        ),
    ],
)
def test_resources(render, where, keys, expected):
    job = keys if keys == STEPS else f"run: x, {keys}"
    assert header(render(f"{{{job}}}", "--scheduler" if where in ("pbs", "torque") else "--site", where)) == expected


@pytest.mark.parametrize(
    ("flag", "expected"), [("-P", ["-P m1"]), ("-W group_list", ["-W group_list=m1"]), ("none", [])]
)
def test_the_sites_account_flag(render, tmp_path, flag, expected):
    (tmp_path / "site.yaml").write_text(f"{{name: x, scheduler: pbs, account_flag: {flag}}}")
    assert header(render("{run: x, account: m1}", "--site", tmp_path / "site.yaml")) == expected


@pytest.mark.parametrize(
    ("scheduler", "keys", "code", "message"),
    [
        ("pbs", """account: 'say "hi"'""", 2, 'cannot hold "'),
        ("pbs", "logs: 'a:b'", 2, "its own syntax"),
        ("pbs", "logs: lögs", 2, "only ASCII"),
        ("pbs", "array: 1-2, pbs: {directives: [-r n]}", 2, "no array with -r n"),
        ("pbs", "queue: casper@other", 2, "another server"),
        ("pbs", "priority: 5000", 2, "-1024 to 1023"),
        ("pbs", "gpus: 1, pbs: {resources: mpp}", 2, "cannot ask for GPUs"),
        ("pbs", "pbs: {directives: [-J 1-3]}", 2, "use the `array` key"),
        ("pbs", "pbs: {directives: [-S /bin/tcsh]}", 2, "must name bash"),
        ("pbs", "after: [a], pbs: {directives: [-W depend=afterok:1]}", 2, "one or the other"),
        ("torque", "torque: {directives: [-d /tmp]}", 2, "`workdir` or `cwd`"),
        ("pbs", "qos: high", 0, "PBS has no QOS"),
        ("pbs", "gpus: 'a100:2'", 0, "only the number is asked for"),
        ("pbs", "email: a@b.c, email_on: [fail]", 0, "only if the scheduler aborts"),
        ("pbs", "cpus: 4, pbs: {directives: [-l select=1:ncpus=2]}", 0, "takes the place of this"),
        ("pbs", "memory: 1G, pbs: {chunk: {mem: 2gb}}", 0, "replaces the job's own mem=1gb"),
    ],
)
def test_what_cannot_be_honoured_is_said(render, scheduler, keys, code, message):
    text = f"jobs: {{a: {{run: x, array: 1-2}}, b: {{run: x, {keys}}}}}"
    assert message in render(text, "--scheduler", scheduler, code=code).stderr


@pytest.mark.parametrize(
    ("scheduler", "keys", "warned"),
    [
        ("torque", "nodes: 2", True),
        ("pbs", "nodes: 2, pbs: {resources: nodes}", True),
        ("pbs", "nodes: 2", False),
        ("torque", "", False),
        ("torque", "nodes: 2, launcher: mpiexec.hydra", False),
    ],
)
def test_ppn_counts_cpus_so_threaded_tasks_would_crowd_the_first_node(render, scheduler, keys, warned):
    said = render(f"{{command: [x], tasks: 4, cpus: 4, {keys}}}", "--scheduler", scheduler).stderr
    assert ("crowds the first nodes; set tasks_per_node_flag" in said) == warned


SCRIPTS = [
    ("pbs", ["-A P1", "-q main", "-l walltime=01:00:00", "-l select=2:ncpus=128:mpiprocs=128", "-m abe", "-M a@b.c"]),
    ("pbs", ["-l select=2:ncpus=128:mpiprocs=32:ompthreads=4:mem=200gb", "-l place=scatter", "-k doe"]),
    ("pbs", ["-l select=1:ncpus=64:mpiprocs=4:ngpus=4:gpu_type=a100", "-r y", "-J 0-10:5%2"]),
    ("pbs", ["-l select=1:ncpus=4+2:ncpus=8", "-h"]),
    ("pbs", ["-l nodes=2:ppn=4", "-l mem=2gb", "-V"]),
    ("pbs", ["-l mppwidth=48", "-l mppnppn=24"]),
    ("torque", ["-l nodes=1:ppn=4:gpus=2", "-l mem=4gb", "-t 1,10,50-100%5", "-p 10"]),
    ("torque", ["-l nodes=2:ppn=16:ib", "-l pmem=2gb", "-W group_list=x", "-v A=1", "-v B=2"]),
    ("torque", ["-l procs=64", "-l walltime=12:00:00"]),
]


def script(lines):
    return "\n".join(["#!/bin/bash", *(f"#PBS {line}" for line in lines), "##PBS -q off", "./sim", "#PBS -q late", ""])


@pytest.mark.parametrize(("scheduler", "lines"), SCRIPTS)
def test_a_script_imports_and_renders_back_to_the_same_request(render, tmp_path, scheduler, lines):
    def request(lines):
        return sorted(sorted(line.split(":")) for line in lines)

    assert header(render(script(lines), "--scheduler", scheduler, name="job.pbs")) == lines
    imported = hpctui("import", tmp_path / "job.pbs").stdout
    assert request(header(render(imported, "--scheduler", scheduler))) == request(lines)


def test_imported_keys_are_portable(tmp_path):
    (tmp_path / "job.pbs").write_text(script(["-N fit -qmain", "-l nodes=2:ppn=4,mem=8gb,walltime=90:00", "-M a@b.c"]))
    job = yaml.safe_load(hpctui("import", tmp_path / "job.pbs").stdout)
    job = job["jobs"]["fit"] if "jobs" in job else job
    expected = {"queue": "main", "nodes": 2, "tasks_per_node": 4, "memory": "4G", "time": "1h30m", "email": "a@b.c"}
    assert expected.items() <= job.items()


def test_a_jobs_own_keys_replace_its_scripts_directives(render, tmp_path):
    (tmp_path / "job.pbs").write_text(script(["-N mine", "-l walltime=1:00:00,mem=1gb", "-q  main", "-J 1-9"]))
    result = render("{script: job.pbs, memory: 2G, cpus: 2, array: '4'}", "--scheduler", "pbs")
    assert header(result) == ["-l walltime=1:00:00", "-q  main", "-l nodes=1:ppn=2", "-l mem=2gb"]
    assert re.findall(r"-N \w+", top(result)) == ["-N mine"]
    assert "export PBS_ARRAY_INDEX=$HPCTUI_INDEX" in result.stdout


def test_torque_refuses_to_wait_for_the_ends_of_several_arrays(render):
    flow = "jobs: {a: {run: x, array: 1-2}, b: {run: x, array: 1-2}, c: {run: x, %s: [a, b]}}"
    assert "several arrays" in render(flow % "after_any", "--scheduler", "torque", code=2).stderr
    render(flow % "after", "--scheduler", "torque")
    render(flow % "after_any", "--scheduler", "pbs")
