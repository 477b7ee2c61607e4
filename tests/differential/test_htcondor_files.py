"""Submit files and DAGs that go in as they are give the jobs and the files that HTCondor's own commands give."""

import re
import textwrap

import pytest

from tests.support.cluster import hpctui
from tests.support.waiting import eventually

PROGRAM = r"""#!/bin/bash
echo "${0##*/} in ${PWD##*/}: $*"
[[ $* != *fail* || -e $(dirname "$0")/fixed ]] || exit 3
[[ $* != *slow* ]] || sleep 600
"""
FILES = f"""mkdir -p run0 run1 sub; printf %s '{PROGRAM}' >show; chmod +x show; cp show other
printf 'fig 1\\npear 2\\nfail 3\\n' >list.txt; touch a.dat 'b.dat'; echo 'word = included' >more.sub"""
START = "executable = show\nlog = events\noutput = out.$(Process)\n"
JOBS = "ProcId ExitCode Out RequestMemory==333 JobUniverse ShouldTransferFiles DAGNodeName"


@pytest.fixture
def condor(use_cluster):
    cluster = use_cluster("htcondor", defaults={"memory": "333M"})
    cluster.sh(f"{FILES}\nmkdir hand; cd hand; {FILES}")
    return cluster


def put(condor, files):
    """Writes the files into both folders on the cluster, and the first on this machine too."""
    for name, text in files.items():
        condor.sh(f"tee '{name}' >'hand/{name}' <<'END'\n{textwrap.dedent(text)}\nEND")
    name, text = next(iter(files.items()))
    return condor.write(text, name)


def left_in(condor, folder):
    """The jobs' outputs, and the history's view of the jobs, without what no two submissions share."""
    outputs = condor.sh(f"cd {folder}; grep -r '' --include='out*' --exclude-dir=hand . | sort")
    inside = """'stringListMember(Iwd, "'"$PWD,$PWD/run0,$PWD/run1,$PWD/sub"'", ",") && JobUniverse != 7'"""
    eventually(lambda: not condor.sh(f"cd {folder}; condor_q -constraint {inside} -af ClusterId"))
    jobs = condor.sh(f"cd {folder}; condor_history -constraint {inside} -af {JOBS} | sort")
    return re.sub(r"in (hand|w \w+|dir_\d+):", "in HERE:", outputs).splitlines(), jobs.splitlines()


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        ("arguments = $(Process)\nqueue Process in 3,7", ["3", "7"]),
        ("arguments = $(fruit) $(ItemIndex) $(Row) $(Step)\nqueue 2 fruit in [1:] (fig, pear)", None),
        ("arguments = $(name) $(size) $(SUBMIT_FILE)\nqueue name, size from [:2] list.txt", None),
        ("arguments = $(file)\nqueue file matching *.dat", ["a.dat", "b.dat"]),
        ("arguments = $(x)\nqueue x from seq 2 |", ["1", "2"]),
        ("include : more.sub\nif defined word\narguments = $(word)\nendif\ninitialdir = run$(Process)\nqueue 2", None),
        ("arguments = 1\nqueue\narguments = 2\nqueue\nexecutable = other\noutput = out2.$(Process)\nqueue 2", None),
        ("executable = $ENV(PWD)/show\narguments = $(Step)\nshould_transfer_files = YES\nqueue 3", ["0", "1", "2"]),
        ("arguments = $(Process)\nmax_materialize = 1\nqueue 2", ["0", "1"]),
    ],
    ids=["own process", "slice", "from", "matching", "command", "include", "several", "transfer", "factory"],
)
def test_a_submit_file(condor, commands, said):
    path = put(condor, {"scan.sub": START + commands})
    condor.sh("cd hand; condor_submit scan.sub")
    run = hpctui("submit", path, "--wait").stdout.strip()
    condor.sh("cd hand; for log in $(find . -name events); do condor_wait $log; done")
    outputs, jobs = left_in(condor, ".")
    assert (outputs, jobs) == left_in(condor, "hand")
    assert list(condor.states(run).values()) == ["done"] * len(jobs)
    assert len({job["id"] for job in condor.jobs(run).values()}) == len(jobs) > 1
    logs = [hpctui("logs", f"{run}/{name}").stdout.partition(": ")[2].strip() for name in condor.jobs(run)]
    assert logs == (said or [line.partition(": ")[2] for line in outputs])


def test_a_rerun_repeats_only_the_failed_process_and_only_while_the_list_is_the_same(condor):
    text = f"{START}arguments = $(name) $(Process) $(Cluster)\nqueue name, size from list.txt"
    run = hpctui("submit", put(condor, {"scan.sub": text}), "--wait", code=1).stdout.strip()
    assert list(condor.states(run).values()) == ["done", "done", "failed"]
    before = condor.sh("cat out.0 out.1; touch fixed; cp list.txt kept; sed -i 1d list.txt; echo new 4 >>list.txt")
    assert "now makes other jobs" in hpctui("rerun", run, code=1).stderr
    condor.sh("mv kept list.txt")
    hpctui("rerun", run, "--memory", "200M", "--wait")
    again = condor.jobs(run)["scan.sub[2]"]
    assert [each["state"] for each in again["attempts"]] == ["failed", "done"]
    assert again["attempts"][1]["request"]["memory_bytes"] == 200 << 20
    assert condor.sh("cat out.0 out.1") == before
    assert condor.sh("cat out.2").endswith(f": fail 2 {again['id'].partition('.')[0]}\n")


def test_one_process_is_cancelled_alone_and_a_file_that_htcondor_refuses_leaves_no_run(condor):
    run = hpctui("submit", put(condor, {"a.sub": f"{START}arguments = $(Step) slow\nqueue 2"})).stdout.strip()
    hpctui("cancel", f"{run}/a.sub[1]")
    condor.reaches(run, {"a.sub[0]": "running", "a.sub[1]": "cancelled"})
    for commands, said in (("queue x from nothing.txt", "nothing.txt"), ("queue x matching *.no", "no jobs queued")):
        assert said in hpctui("submit", put(condor, {"b.sub": START + commands}), code=2).stderr
    assert condor.sh("ls hpctui-runs").split() == [run]


NODE = "executable = show\narguments = $(JOB) $(word)\noutput = out.$(JOB).$(Process)\nqueue $(n:1)"
DAG = """
    # every kind of node
    JOB first n.sub
    JOB bad n.sub
    VARS bad word="fail"
    RETRY bad 1
    JOB forgiven n.sub
    VARS forgiven word="fail"
    SCRIPT POST forgiven /bin/true
    JOB judged n.sub
    VARS judged n="2"
    SCRIPT POST judged /usr/bin/test -e fixed
    Job nothing n.sub NOOP
    JOB inline {
        executable = show
        output = out.inline
    }
    JOB merge n.sub
    SPLICE part inner.dag DIR sub
    SUBDAG EXTERNAL outer deep.dag
    FINAL last n.sub
    PARENT first CHILD bad nothing part
    PARENT bad part CHILD merge
"""
INNER = {
    "n.sub": NODE,
    "sub/n.sub": NODE.replace("show", "../show"),
    "sub/inner.dag": "JOB x n.sub\nJOB y n.sub\nPARENT x CHILD y",
    "deep.dag": "JOB deep n.sub",
}


def test_a_dag_with_its_rerun(condor):
    path = put(condor, {"ana.dag": DAG} | INNER)
    condor.sh("cd hand; condor_submit_dag ana.dag")
    run = hpctui("submit", path, "--wait", code=1).stdout.strip()
    condor.sh("cd hand; condor_wait ana.dag.dagman.log")
    assert left_in(condor, ".") == left_in(condor, "hand")
    jobs = condor.jobs(run)
    others = {name: job["state"] for name, job in jobs.items() if job["state"] != "done"}
    assert (others, len(jobs)) == ({"bad": "failed", "judged": "failed", "merge": "blocked"}, 11)
    assert ("POST" in jobs["judged"]["reason"], jobs["bad"]["exit_code"], len(jobs["bad"]["attempts"])) == (True, 3, 2)
    assert hpctui("logs", f"{run}/part+y").stdout == "show in sub: part+y\n"
    assert '"part+y" -> "merge"' in hpctui("graph", run, "--format", "dot").stdout

    condor.sh("rm out.* sub/out.*; touch fixed")
    hpctui("rerun", f"{run}/bad", "--wait", code=None)
    hpctui("wait", run)
    assert condor.sh("ls out.*").split() == ["out.bad.0", "out.judged.0", "out.judged.1", "out.last.0", "out.merge.0"]
    assert set(condor.states(run).values()) == {"done"}


def test_a_rescue_file_counts_as_by_hand_and_a_running_dag_is_not_doubled(condor):
    path = put(condor, {"ana.dag": "JOB a n.sub\nJOB b n.sub\nPARENT a CHILD b", "n.sub": NODE})
    condor.sh("echo 'DONE b' >ana.dag.rescue001; echo 'DONE a' >ana.dag.rescue002; touch ana.dag.lock")
    assert "running already" in hpctui("submit", path, code=2).stderr
    condor.sh("rm ana.dag.lock")
    jobs = condor.jobs(hpctui("submit", path, "--wait").stdout.strip())
    assert (condor.sh("ls out.*"), jobs["a"]["reason"]) == ("out.b.0\n", "by the word of ana.dag.rescue002")


def test_cancelling_a_dag(condor):
    text = (
        'JOB a n.sub\nJOB b n.sub\nJOB c n.sub\nVARS ALL_NODES word="slow"\nPARENT a CHILD c\nNODE_STATUS_FILE mine 1'
    )
    run = hpctui("submit", put(condor, {"ana.dag": text, "n.sub": NODE})).stdout.strip()
    condor.reaches(run, {"a": "running", "b": "running", "c": "pending"})
    assert "only all of" in hpctui("cancel", f"{run}/c", code=1).output
    hpctui("cancel", f"{run}/b")
    condor.reaches(run, {"a": "running", "b": "cancelled"})
    hpctui("cancel", run)
    hpctui("wait", run, "--timeout", "90", code=1)
    assert set(condor.states(run).values()) == {"cancelled"}
    eventually(lambda: run not in condor.sh("condor_q -af JobBatchName"))


def test_a_dag_that_dagman_refuses_fails_with_its_words(condor):
    path = put(condor, {"ana.dag": "JOB a n.sub\nPARENT a CHILD nobody", "n.sub": NODE})
    assert "nobody" in hpctui("submit", path, "--wait", code=1).stderr
