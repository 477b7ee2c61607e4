"""What is written for LSF, and what is read from users' own scripts."""

import textwrap
from pathlib import Path

import pytest

from hpctui.files.sites import load_site
from hpctui.files.workflow import dump_workflow
from hpctui.model.run import PlannedRun
from hpctui.model.site import NodeShape, Site
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.importing import script_as_workflow
from hpctui.planning.opening import open_workflow
from hpctui.planning.plans import first_plan
from hpctui.planning.render import render_files
from hpctui.schedulers.lsf.adapter import Lsf
from hpctui.schedulers.registry import NATIVE_OPTIONS
from tests.support.replay import matches_golden

GOLDEN = Path(__file__).parent / "golden"
ANYWHERE = Site()

GUIDE = """\
#!/bin/sh
### General options
#BSUB -q hpc
#BSUB -J "fit[1-9:2]%2"
#BSUB -n 4 -W 24:00   # four cores
#BSUB -R "span[hosts=1]"
#BSUB -R "rusage[mem=4GB]"
#BSUB -R "select[model == 'XeonGold6126']"
#BSUB -M 5GB
##BSUB -u nobody
#BSUB -gpu "num=1:mode=exclusive_process"
#BSUB -Jd "first try"
#BSUB -oo fit_%J_%I.out
module load python
#BSUB -B
python fit.py $LSB_JOBINDEX
"""


def plan_of(workflow, site=ANYWHERE):
    return first_plan(workflow, Destination(Lsf(), site, array_limit=1000), "flow-7f3k", 0)


def header_of(plan):
    script = Lsf().script(PlannedRun("/w", (plan,)), plan.attempts[0])
    return [line.removeprefix("#BSUB ") for line in script.splitlines() if line.startswith("#BSUB")]


@pytest.fixture
def planned(tmp_path):
    def plan(text, site=ANYWHERE, script=""):
        (tmp_path / "own.lsf").write_text(script)
        (tmp_path / "flow.yaml").write_text(textwrap.dedent(text))
        return plan_of(open_workflow(tmp_path / "flow.yaml").workflow, site)

    return plan


@pytest.mark.parametrize(("name", "site"), [("pipeline", None), ("summit", "summit")])
def test_golden_files(name, site):
    workflow = open_workflow(GOLDEN / f"{name}.yaml").workflow
    plan = plan_of(workflow, load_site(site, NATIVE_OPTIONS) if site else ANYWHERE)
    files = render_files(plan, Lsf(), "/scratch/alice")
    submissions = files["submit.sh"].partition("patient=yes\n\n")[2]
    scripts = {path: text for path, text in files.items() if path.startswith("scripts/")}
    matches_golden(GOLDEN / f"{name}.txt", scripts | {"the end of submit.sh": submissions})
    assert [problem for problem in plan_problems(plan, Lsf()) if not problem.warning] == []


@pytest.mark.parametrize(
    ("keys", "lines"),
    [
        ("time: 61s", ["-W 0:02"]),
        ("time: 2d", ["-W 48:00"]),
        ("memory: 4G", ["-M 4096MB", '-R "select[mem>=4096MB] rusage[mem=4096MB]"']),
        ("cpus: 8", ["-n 8", '-R "span[hosts=1]"']),
        ("tasks: 8", ["-n 8"]),
        ("tasks: 8, memory: 1G", ["-n 8", '-R "select[mem>=1024MB] rusage[mem=1024MB/host]"']),
        ("tasks: 8, cpus: 2", ["-n 16", '-R "span[block=2]"']),
        ("nodes: 3", ["-n 3", '-R "span[ptile=1]"']),
        ("nodes: 3, tasks: 8, cpus: 2", ["-n 18", '-R "span[ptile=6]"']),
        ("gpus: 0", []),
        ("account: Leaf Study", ['-P "Leaf Study"']),
        ("email: a@example.org, email_on: [fail]", ["-u a@example.org", "-Ne"]),
        ("lsf: {clusters: [north, south]}", ['-clusters "north south"']),
    ],
)
def test_keys(planned, keys, lines):
    assert header_of(planned(f"{{run: work, {keys}}}"))[2:] == lines


def test_steps_on_nodes_of_their_own_get_enough_slots(planned):
    site = Site(whole_node_steps=True, node=NodeShape(cores=4))
    plan = planned("steps: [{command: [a], tasks: 8}, {command: [b], tasks: 1}]", site)
    assert header_of(plan)[2:] == ["-n 12", '-R "span[ptile=4]"']


def test_steps_without_a_node_count_share_one_host(planned):
    plan = planned("steps: [{command: [a], tasks: 8}, {command: [b], tasks: 1}]")
    assert header_of(plan)[2:] == ["-n 9", '-R "span[hosts=1]"']


def test_hydra_is_told_the_tasks_per_node_and_needs_no_warning(planned):
    assert (
        plan_problems(planned("{command: [work], nodes: 2, tasks: 4, cpus: 2, launcher: mpiexec.hydra}"), Lsf()) == []
    )


@pytest.mark.parametrize(("flag", "lines"), [("-G", ["-G p1"]), ("none", [])])
def test_the_sites_account_flag(planned, flag, lines):
    assert header_of(planned("{run: work, account: p1}", Site(account_flag=flag)))[2:] == lines


@pytest.mark.parametrize(
    ("array", "name"),
    [("0-3", "flow[1-4]"), ("2,5-6%2", "flow[2,5-6]%2"), ("1-900:3", "flow[1-300]"), ("5000-5001", "flow[1-2]")],
)
def test_arrays_get_indices_that_lsf_takes(planned, array, name):
    assert header_of(planned(f"{{run: work, array: '{array}'}}"))[0] == f'-J "{name}"'


@pytest.mark.parametrize(
    ("keys", "key", "warning"),
    [
        ("run: work, qos: high", "qos", True),
        ("run: work, priority: 3", "priority", True),
        ("run: work, memory: 1G, lsf: {directives: [-M 8000]}", "memory", True),
        ("command: [work], nodes: 2, tasks: 4, cpus: 2", "launcher", True),
        ("command: [work], tasks: 4, cpus: 2, launcher: mpiexec.hydra", "launcher", True),
        ("run: work, memory: 0", "memory", False),
        ("""run: work, account: 'a"b'""", "account", False),
        ("run: work, logs: 100%J", "logs", False),
        ('run: "bsub <<E\\n#BSUB -q inner\\nE"', "run", False),
        ("run: work, tasks: 8, lsf: {whole_nodes: true}", "nodes", False),
        ("run: work, lsf: {directives: [-K]}", "directives", False),
        ("run: work, lsf: {directives: ['-J a[1-2]']}", "directives", False),
    ],
)
def test_nothing_is_dropped_silently(planned, keys, key, warning):
    assert [(each.path[-1], each.warning) for each in plan_problems(planned(f"{{{keys}}}"), Lsf())] == [(key, warning)]


def test_a_script_from_a_user_guide_is_imported_and_asks_for_the_same():
    imported = Lsf().read(GUIDE)
    assert imported.spec.run == "module load python\npython fit.py $LSB_JOBINDEX\n"
    assert (imported.spec.cpus, imported.spec.time, imported.spec.memory) == (4, 86400, None)
    assert header_of(plan_of(Workflow(name="flow", jobs={imported.name: imported.spec}))) == [
        '-J "fit[1,3,5,7,9]%2"', "-q hpc", "-W 24:00", "-B", "-n 4", '-R "span[hosts=1]"', '-R "rusage[mem=4GB]"',
        "-R \"select[model == 'XeonGold6126']\"", "-M 5GB", '-gpu "num=1:mode=exclusive_process"', '-Jd "first try"',
        "-oo fit_%J_%I.out",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "keys",
    [
        "memory: 4G, cpus: 2, gpus: 'a100:2', hold: true",
        "nodes: 2, tasks_per_node: 4, memory: 1G, time: 90m",
        "tasks: 3, email: a@example.org, email_on: [], account: Leaf Study",
        "nodes: 2, lsf: {whole_nodes: true}",
    ],
)
def test_our_own_directives_are_read_back_as_keys(planned, keys):
    lines = [line for line in header_of(planned(f"{{run: work, {keys}}}")) if not line.startswith("-o")]
    imported = Lsf().read("".join(f"#BSUB {line}\n" for line in lines) + "work\n")
    assert "directives" not in imported.spec.native.get("lsf", {})
    again = header_of(plan_of(Workflow(name="flow", jobs={imported.name: imported.spec})))
    assert [line for line in again if not line.startswith("-o")] == lines


def test_oddly_spaced_directives_count_as_they_do_for_bsub():
    lines = ("#BSUB  -q\thpc", "# BSUB -n 2", "  #BSUB -W 5")
    imported = Lsf().read("\n".join([*lines, "work"]))
    assert (imported.spec.queue, imported.spec.tasks, imported.spec.time, imported.header) == ("hpc", 2, 300, lines)


def test_directives_for_another_job_are_not_read():
    assert Lsf().read("#!/bin/bash\n##BSUB -q off\nbsub <<E\n#BSUB -q inner\nE\n") is None


def test_an_own_script_keeps_its_lines(planned):
    plan = planned("script: own.lsf", script=GUIDE)
    assert header_of(plan) == [line[6:] for line in GUIDE.splitlines() if line.startswith("#BSUB")]
    assert Lsf().keeps_own_logs(plan.spec(plan.attempts[0]))
    assert plan_problems(plan, Lsf()) == []


def test_keys_replace_the_lines_of_an_own_script(planned):
    script = '#BSUB -J "fit[1-9]"\n#BSUB -n 4 -W 90\n#BSUB -R "span[hosts=1]"\n#BSUB -q hpc\nwork\n'
    assert header_of(planned("{script: own.lsf, time: 3h, memory: 1G, array: '4'}", script=script)) == [
        "-n 4", "-q hpc", '-J "fit[4]"', "-o hpctui-runs/flow-7f3k/logs/flow.%I.report", "-W 3:00", "-M 1024MB",
        '-R "select[mem>=1024MB] rusage[mem=1024MB/host] span[hosts=1]"',
    ]  # fmt: skip


@pytest.mark.parametrize("imported", [False, True])
def test_a_scripts_own_folder_holds_for_its_work_and_its_files(planned, imported):
    script = "#BSUB -cwd out -o said.%J -e /tmp/errors\nwork\n"
    own = dump_workflow(script_as_workflow(script, Path("own.lsf"))) if imported else "{script: own.lsf}"
    plan = planned(own, script=script)
    assert [line for line in header_of(plan) if not line.startswith("-J")] == ["-o out/said.%J", "-e /tmp/errors"]
    assert [job.cwd for job in plan.workflow.jobs.values()] == ["out"]
