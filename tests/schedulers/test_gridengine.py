"""What is particular to Grid Engine, on the live one. The contract suite has the rest."""

import json
import re
import shlex

import pytest

from hpctui import connect
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted, once, ran, unattended, wait_that_says
from tests.support.waiting import eventually

SCRIPT = """\
    #!/bin/bash
    #$ -N scan -cwd -S /bin/bash  # why
    #$ -l h_rt=::90,h_vmem=1G
    #$ -pe smp 2
    #$ -t 2-6:4
    #$ -o logs -j y -v FRUIT=fig
    echo "$1 $FRUIT $NSLOTS $JOB_NAME $SGE_TASK_ID $SGE_TASK_FIRST $SGE_TASK_LAST $SGE_TASK_STEPSIZE $(ulimit -v)"
    #$ -A late
    echo "$SGE_ACCOUNT ${PWD##*/}" >&2
"""


@pytest.fixture
def grid(use_cluster):
    return use_cluster("gridengine")


def by_hand(grid, arguments):
    return grid.sh(f"qsub -terse {arguments}").strip().partition(".")[0]


def test_a_script_does_what_it_does_under_qsub_also_after_an_import(grid):
    path = grid.write(SCRIPT, "scan.sh")
    grid.sh(f"mkdir logs; cat >scan.sh <<'END'\n{path.read_text()}END")
    own = by_hand(grid, "-h scan.sh one")
    assert grid.jobs(own)["scan[6]"]["stdout"] == f"{grid.workdir}/logs/scan.o{own}.6"
    imported = grid.write(hpctui("import", path, "one").stdout)
    runs = [hpctui("submit", *arguments).stdout.strip() for arguments in ([path, "one"], [imported])]
    hpctui("release", own)
    hpctui("wait", own, *runs)
    said = grid.sh(f"cat logs/scan.o{own}.6")
    assert said.startswith("one fig 2 scan 6 2 6 4 2097152\nlate w ")
    assert [hpctui("logs", f"{run}/scan[6]").stdout for run in runs] == [said] * 2
    assert len(grid.sh("ls logs").split()) == 6


def test_a_scripts_own_folder_and_its_exit_code_99_count_as_by_hand(grid):
    grid.sh("mkdir sub")
    text = '#$ -wd sub -o said.txt\necho "${PWD##*/} $RESTARTED"\n((RESTARTED)) || exit 99\n'
    run = hpctui("submit", grid.write(text, "again.sge"), "--wait").stdout.strip()
    assert grid.sh("cat sub/said.txt") == "sub 0\nsub 1\n"
    assert len(grid.jobs(run)["again.sge"]["attempts"]) == 2


def test_keys_become_the_request_and_alter_keeps_the_rest_of_it(grid):
    run = grid.submit("{name: 1st, run: x, hold: true, cpus: 2, memory: 2G, time: 5m, queue: all.q}")
    [job] = grid.jobs(run).values()
    assert re.search(r"h_rt=300,h_vmem=1024M\n(.*\n)*.*smp range: 2", grid.sh(f"qstat -j {job['id']}"))
    with connect() as cluster:
        cluster.run(run).alter(time="7m")
    [job] = grid.jobs(run).values()
    assert job["attempts"][0]["request"] == {"time_seconds": 420, "memory_bytes": 2 << 30, "queue": "all.q"}


def test_altered_memory_is_per_node_as_the_submitted_is(grid):
    run = grid.submit("{run: x, hold: true, nodes: 2, tasks: 4, memory: 2G, gridengine: {mpi_environment: smp}}")
    [job] = grid.jobs(run).values()
    assert "h_vmem=1024M" in grid.sh(f"qstat -j {job['id']}")
    with connect() as cluster:
        cluster.run(run).alter(memory="3G")
    assert "h_vmem=1536M" in grid.sh(f"qstat -j {job['id']}")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"queue": "nope"}, 'unknown queue "nope"'),
        ({"account": "nope"}, 'project "nope" does not exist'),
        ({"gpus": 1}, 'unknown resource "gpu"'),
        ({"run": "true\n#$CMD"}, "put a blank before it"),
        ({"gridengine": {"directives": ["-sync y"]}}, "--wait"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_submitted(grid, keys, said):
    assert said in hpctui("submit", grid.write(json.dumps({"run": "true"} | keys)), code=2).stderr
    assert grid.files() == set()


def test_limits_are_named_as_causes_and_a_job_grows_by_itself(grid):
    hungry = "python3 -c 'bytes(range(256)) * (300 << 12)'"
    jobs = {"late": {"time": "2s", "run": "sleep 600"}, "big": {"memory": "250M", "run": hungry}}
    jobs |= {
        "grows": jobs["big"] | {"retry": 1},
        "longer": {"time": "3s", "run": "sleep 5", "retry": {"times": 1, "time": "9x"}},
    }
    run = unattended(grid, counted(jobs))
    hpctui("wait", run, code=1)
    assert ran(grid) == once("late", "big", "grows", "grows", "longer", "longer")
    jobs = grid.jobs(run)
    assert ["time limit" in jobs["late"]["reason"], "out of memory" in jobs["big"]["reason"]] == [True, True]
    assert [jobs[name]["reason"] for name in ("grows", "longer")] == ["try 2 of 2, 500M", "try 2 of 2, 27s"]


def states_said(job):
    """Empty while an ended job is neither in the queue nor in the accounting file, which is written with a delay."""
    return hpctui("status", job, "--summary", code=None).stdout


def test_outside_jobs_show_holds_dependencies_errors_and_outcomes(grid):
    grid.sh("echo 'exit $1' >job.sh")
    held = by_hand(grid, "-cwd -h -t 1-3 -N 'a<&>' job.sh 3")
    child = by_hand(grid, f"-cwd -hold_jid {held} job.sh 0")
    broken = by_hand(grid, "-cwd -o later/out job.sh 0")
    eventually(lambda: "error" in str(grid.jobs(broken)["job.sh"]["reason"]))
    assert [grid.states(each) for each in (f"{held}.2", child)] == [{"a<&>[2]": "held"}, {"job.sh": "pending"}]
    assert f"{held}" in hpctui("graph", child).stdout
    grid.sh("mkdir later")
    hpctui("cancel", f"{held}.2")
    hpctui("release", f"{held}.1", f"{held}.3", broken)
    said = []
    eventually(lambda: said.append(states_said(broken)) or "done" in said[-1])
    assert "failed" not in "".join(said), "the record of its error is no end"
    eventually(lambda: "done" in states_said(child))
    hpctui("wait", child, broken)
    ends = {name: (job["state"], job["exit_code"]) for name, job in grid.jobs(held).items()}
    assert ends == {"a<&>[1]": ("failed", 3), "a<&>[2]": ("unknown", None), "a<&>[3]": ("failed", 3)}


@pytest.mark.parametrize("others", ["true", UNTIL_GO], ids=["all have left", "one still runs"])
def test_a_task_that_qacct_does_not_have_yet_is_waited_for(grid, others):
    """Grid Engine writes its accounting file every 15 seconds. Here a file stands for that moment."""
    flushed = shlex.quote(f"{grid.workdir}/flushed")
    grid.configure(setup=[f'qacct() {{ if [ -e {flushed} ]; then command qacct "$@"; fi; }}'])
    grid.sh(f"echo '[ $SGE_TASK_ID = 1 ] && exit 4; {others}' >job.sh")
    job = by_hand(grid, "-cwd -S /bin/bash -t 1-2 job.sh")
    eventually(lambda: "exit_status  4" in grid.sh(f"qacct -j {job}; true"))
    if others == "true":
        eventually(lambda: not grid.sh(f"qstat -j {job} 2>/dev/null; true"))
    assert grid.states(job)["job.sh[1]"] == "unknown"
    with wait_that_says(job, "unknown", code=1):
        grid.sh("touch flushed go")
    assert [each["exit_code"] for each in grid.jobs(job).values()] == [4, 0]


def test_its_qsub_is_not_taken_for_that_of_pbs(use_cluster):
    use_cluster("gridengine").configure(scheduler=None)
    assert "has slurm, htcondor and gridengine;" in hpctui("status", code=2).stderr


def test_a_recording_has_the_replies_without_any_environment(grid, tmp_path):
    grid.sh("echo true >job.sh")
    job = by_hand(grid, "-h -v TOKEN=very-secret job.sh")
    hpctui("doctor", "--record", tmp_path / "kept")
    grid.sh(f"qdel {job}")
    kept = [json.loads(path.read_text()) for path in (tmp_path / "kept").iterdir()]
    assert any("qstat -xml -j" in each["command"] and f">{job}<" in each["stdout"] for each in kept)
    assert "very-secret" not in str(kept)
    assert "is not empty" in hpctui("doctor", "--record", tmp_path / "kept", code=2).stderr
