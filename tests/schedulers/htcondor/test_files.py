"""What is written for HTCondor, and what is read from users' submit files."""

import re
from pathlib import Path

import pytest

from hpctui.files.workflow import read_workflow
from hpctui.model.run import PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.plans import first_plan
from hpctui.schedulers.htcondor.adapter import HTCondor
from hpctui.schedulers.registry import NATIVE_OPTIONS
from tests.support.cluster import hpctui
from tests.support.replay import matches_golden


def planned(text):
    return first_plan(
        read_workflow(text, Path("flow.yaml"), NATIVE_OPTIONS).workflow, Destination(HTCondor()), "r-abcd", 0
    )


def written(text):
    files = HTCondor().files(PlannedRun("/w", (planned(text),)))
    return {Path(path).name: each for path, each in files.items() if "/scripts/" in path}


def test_a_dag():
    files = written("""
        jobs:
          report: {after_each: fit, array: 2-3, after_any: prepare, run: ./report, logs: none}
          fit: {after: prepare, array: 1-3%2, run: ./fit, gpus: 'a100:2', time: 1h, htcondor: {bid: 1200}}
          prepare: {run: ./prepare, gpus: 0, email: a@example.org, htcondor: {transfer_output: [seeds]}}
    """)
    matches_golden(Path(__file__).with_name("dag.golden"), files)


@pytest.mark.parametrize(
    "a, b, shared",
    [
        ("array: 1-3", "memory: 1G, time: 1h", True),
        ("memory: 2G", "memory: 1G, priority: 1", True),
        ("memory: 1G", "priority: 1", False),
        ("cpus: 1", "cpus: 1, htcondor: {directives: [+Flavour = 1]}", False),
        ("cpus: 1", "cpus: 1, htcondor: {getenv: false}", True),
        ("cpus: 1", "cpus: 1, htcondor: {directives: [requirements = A], requirements: [B]}", False),
        ("cpus: 1", "cpus: 1, htcondor: {directives: [requirements = $(Requirements) && A]}", False),
        ("htcondor: {directives: [rank = 1, rank = 2]}", "htcondor: {directives: [rank = 2, rank = 1]}", False),
    ],
)
def test_independent_jobs_share_one_queue_statement_or_else_a_dag(a, b, shared):
    files = written(f"jobs: {{a: {{run: x, {a}}}, b: {{run: x, {b}}}}}")
    assert ("all.plan1.sub" in files, "all.plan1.dag" in files) == (shared, not shared)
    assert {text.count("\nqueue") for name, text in files.items() if name.endswith(".sub")} == {1}


@pytest.mark.parametrize(
    "keys, command",
    [
        ("htcondor: {submit_command: condor_submit_bid 25}", "condor_submit_bid 25 hpctui-runs/"),
        ("array: 1-2%1, htcondor: {dag_command: condor_submit_dag_bid 25}", "condor_submit_dag_bid 25 -update_submit"),
    ],
)
def test_a_site_names_its_commands(keys, command):
    plan = planned(f"{{run: x, {keys}}}")
    assert HTCondor().submit(plan, plan.attempts[0], []).partition(".env '' ")[2].startswith(command)


@pytest.mark.parametrize(
    "keys, where, warning",
    [
        ("nodes: 2", "nodes", False),
        ("memory: 0", "memory", False),
        ("logs: $$(x)", "logs", False),
        ("queue: short", "queue", True),
        ("qos: high", "qos", True),
        ("email_on: [begin]", "email_on", True),
        ("priority: 1, htcondor: {bid: 5}", "priority", True),
        ("cwd: x, htcondor: {transfer_input: []}", "cwd", True),
        ("htcondor: {transfer_input: ['a,b']}", "transfer_input", False),
        ("htcondor: {transfer_output: [../a]}", "transfer_output", False),
        ("htcondor: {transfer_input: [a], directives: [should_transfer_files = NO]}", "transfer_input", False),
        ("memory: 1G, htcondor: {directives: [request_memory = 2GB]}", "memory", True),
        ("cpus: 2, htcondor: {directives: [RequestCpus = 4]}", "cpus", True),
        ("time: 1h, htcondor: {time_attribute: MaxRunTime, directives: [MY.MaxRuntime = 60]}", "time", True),
        ("htcondor: {bid: 5, directives: [prio = 1]}", "bid", True),
        ("email: 'a\\'", "email", False),
        ("account: $$(x)", "account", False),
        ("htcondor: {directives: [job_iwd = /tmp]}", "directives", False),
        ("htcondor: {directives: [queue 5]}", "directives", False),
        ("htcondor: {directives: ['rank = 1 \\']}", "directives", False),
    ],
)
def test_no_key_is_dropped_silently(keys, where, warning):
    found = plan_problems(planned(f"{{run: x, {keys}}}"), HTCondor())
    assert [(problem.path[-1], problem.warning) for problem in found] == [(where, warning)]


def test_a_directive_wins_under_any_of_its_names():
    files = written("{run: x, memory: 1G, htcondor: {directives: [RequestMemory = 77, stdout = mine]}}")
    names = {line.partition(" = ")[0] for line in files["all.plan1.sub"].splitlines()}
    assert names & {"RequestMemory", "request_memory", "stdout", "output"} == {"RequestMemory", "stdout"}


USUAL = """# A sweep over seeds
universe       = vanilla
Executable     = sim
arguments      = --seed $(Process)
output         = sim.$(Cluster).$(Process).out
request_cpus   = 2
request_memory = 4 GB
request_disk   = 1GB
+Project       = "Leaf Study"

queue 10
"""


def test_a_submit_file_is_read_as_a_job():
    kept = ["universe       = vanilla", "output         = sim.$(Cluster).$(Process).out"]
    kept += ["request_disk   = 1GB", '+Project       = "Leaf Study"']
    assert HTCondor().read(USUAL).spec == JobSpec(
        run='exec ./sim --seed "${HPCTUI_INDEX}"\n',
        array="0-9",
        cpus=2,
        memory=4096,
        native={"htcondor": {"getenv": False, "directives": kept}},
    )


def test_an_imported_submit_file_makes_the_same_request(tmp_path):
    (tmp_path / "job.sub").write_text(USUAL.replace("\n", "\r\n"))
    (tmp_path / "job.yaml").write_text(hpctui("import", tmp_path / "job.sub").stdout)

    def request(name):
        text = hpctui("render", tmp_path / name, "--scheduler", "htcondor").stdout.split("==>")[1]
        return [line for line in text.splitlines() if "hpctui-runs" not in line and "batch_name" not in line]

    assert request("job.sub") == request("job.yaml")
    assert {"request_memory = 4096", "request_cpus = 2", "request_disk   = 1GB", "queue 10"} <= set(request("job.sub"))


@pytest.mark.parametrize(
    "text, line, said",
    [
        ("executable = x\nqueue f from list.txt", 2, "queue f from list.txt"),
        ("executable = x\nqueue f matching *.dat", 2, "matching"),
        ("executable = x\nqueue\narguments = 2\nqueue", 4, "second `queue`"),
        ("executable = x\nqueue 0", 2, "queue 0"),
        ("executable = x$(Process)\nqueue 2", 1, "one fixed path"),
        ("executable = $ENV(HOME)/x\nqueue", 1, "one fixed path"),
        ("universe = docker\nqueue", 2, "one fixed path"),
        ("executable = x\narguments = a \\\n b\ninitialdir = run$(Process)\nqueue 2", 4, "initialdir"),
        ("executable = x\ninclude : more.sub\nqueue", 2, "include"),
        ("executable = x\nuniverse = parallel\nqueue", 2, "parallel universe"),
        ("executable = x\narguments = $(Process)\nqueue Process in 3,7", 3, "macro Process"),
        ("executable = x\narguments = $(ItemIndex)\nqueue fruit in (fig, pear)", 2, "itemindex"),
        ("executable = x\ntransfer_input_files = a\noutput = $(Cluster)\nqueue 3", 3, "cluster"),
        ("executable = x\narguments = $$([ProcId])\nqueue 3", 2, "ProcId"),
        ("JOB a a.sub", 1, "DAG"),
    ],
)
def test_what_no_workflow_can_express_goes_in_as_it_is_and_is_not_imported(tmp_path, text, line, said):
    (tmp_path / "job.sub").write_text(text := f"# why\n\n{text}\n")
    assert text in hpctui("render", tmp_path / "job.sub", "--scheduler", "htcondor").stdout
    assert "is for htcondor" in hpctui("render", tmp_path / "job.sub", "--scheduler", "slurm", code=2).stderr
    assert re.search(rf"job.sub:{line + 2}: .*{said}", hpctui("import", tmp_path / "job.sub", code=2).stderr)
    (tmp_path / "flow.yaml").write_text("jobs: {a: {script: job.sub}, b: {after: a, run: x}}")
    refusal = hpctui("render", tmp_path / "flow.yaml", "--scheduler", "htcondor", code=2).stderr
    assert "can only be submitted by itself" in refusal


@pytest.mark.parametrize(
    "text", ["", "queue", "#!/bin/sh\nx=1\ncondor_submit <<E\nexecutable = x\nqueue\nE", "queue: a"]
)
def test_other_text_is_no_submit_file(text):
    assert HTCondor().read(text) is None
