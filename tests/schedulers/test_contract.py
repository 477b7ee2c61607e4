"""One workflow file means the same on every scheduler that can run here."""

import json
import re

import pytest

from tests.support.cluster import hpctui

SCHEDULERS = ["local", "slurm", "htcondor"]
NETWORKED = [pytest.param(f"{name}-network", marks=pytest.mark.xdist_group("network_home")) for name in SCHEDULERS[1:]]
also_on_a_network_home = pytest.mark.parametrize("cluster", SCHEDULERS + NETWORKED, indirect=True)


@pytest.fixture(params=SCHEDULERS)
def cluster(request, use_cluster):
    scheduler, _, network = request.param.partition("-")
    if not network:
        return use_cluster(scheduler)
    cluster = use_cluster(scheduler, on=request.getfixturevalue("networked"))
    cluster.sh("ln -s $(mktemp) ran")  # on a local disk, as appends from several hosts may overwrite each other
    return cluster


@also_on_a_network_home
def test_a_diamond_runs_in_order(cluster):
    run = cluster.finish("""
        jobs:
          last: {after: [left, right], run: 'cat left.* right | sort > last'}
          left: {after: first, array: 1-3, run: 'sed "s/$/ left $HPCTUI_INDEX/" first > left.$HPCTUI_INDEX'}
          right: {after: first, run: 'sed "s/$/ right/" first > right'}
          first: {run: 'sleep 1; echo first > first; echo to stdout; echo to stderr >&2'}
    """)
    assert cluster.sh("cat last").splitlines() == ["first left 1", "first left 2", "first left 3", "first right"]
    jobs = cluster.jobs(run)
    assert {(job["state"], job["exit_code"]) for job in jobs.values()} == {("done", 0)}
    assert len({job["id"] for job in jobs.values()}) == 6
    assert jobs["first"]["submitted"] <= jobs["first"]["started"] < jobs["first"]["ended"] <= jobs["last"]["started"]
    assert hpctui("logs", f"{run}/first").stdout == "to stdout\n"
    assert hpctui("logs", f"{run}/first", "--stderr").stdout == "to stderr\n"
    assert hpctui("status", jobs["left[2]"]["id"], "--summary").stdout == "1 done\n"


@also_on_a_network_home
def test_each_kind_of_dependency(cluster):
    work = "echo $NAME$HPCTUI_INDEX >> ran"
    jobs = {
        "good": {},
        "mixed": {"array": "1-3", "run": f"{work}; test $HPCTUI_INDEX != 2"},
        "child": {"after": ["good", "mixed"]},
        "grandchild": {"after": "child"},
        "always": {"after_any": ["mixed", "child"]},
        "twin": {"array": "1-3", "after_each": "mixed"},
        "rescue": {"after_failed": "mixed"},
        "rescue_either": {"after_failed": ["good", "mixed"]},
        "unneeded": {"after_failed": "good"},
        "after_unneeded": {"after": "unneeded"},
        "rescue_unneeded": {"after_failed": "after_unneeded"},
        "both": {"after": "good", "after_any": "mixed"},
    }
    flow = {"jobs": {name: {"run": work, "env": {"NAME": name}} | job for name, job in jobs.items()}}
    run = cluster.finish(json.dumps(flow), code=1)
    ran = ["always", "both", "good", "mixed1", "mixed2", "mixed3", "rescue", "rescue_either", "twin1", "twin3"]
    assert sorted(cluster.sh("cat ran").split()) == ran
    assert {name: state for name, state in cluster.states(run).items() if state != "done"} == {
        "mixed[2]": "failed",
        "child": "blocked",
        "grandchild": "blocked",
        "twin[2]": "blocked",
        "unneeded": "skipped",
        "after_unneeded": "skipped",
        "rescue_unneeded": "skipped",
    }


@also_on_a_network_home
def test_after_each_pairs_tasks_by_their_parameters_also_in_a_rerun(cluster):
    run = cluster.finish(
        """
        defaults: {run: echo $NAME$sample$lane >> ran}
        jobs:
          align:
            sweep: {lane: [a, b], sample: [S1, S2, S3]}
            run: '[[ $(ls) == *fixed* || $sample$lane != S3b ]] && echo $sample$lane >> ran'
          merge: {sweep: {sample: [S3, S2]}, after_each: align, env: {NAME: merge}}
          plot: {sweep: {sample: [S2, S3], lane: [x, y]}, after_each: merge, env: {NAME: plot}}
        """,
        code=1,
    )
    ran = cluster.sh("cat ran; : >ran; touch fixed").split()
    assert sorted(ran) == ["S1a", "S1b", "S2a", "S2b", "S3a", "mergeS2", "plotS2x", "plotS2y"]
    assert max(ran.index("S2a"), ran.index("S2b")) < ran.index("mergeS2") < ran.index("plotS2x")
    assert {name: state for name, state in cluster.states(run).items() if state != "done"} == {
        "align[6]": "failed",
        **dict.fromkeys(["merge[1]", "plot[3]", "plot[4]"], "blocked"),
    }
    hpctui("rerun", run, "--wait")
    ran = cluster.sh("cat ran").split()
    assert (ran[:2], sorted(ran[2:])) == (["S3b", "mergeS3"], ["plotS3x", "plotS3y"])


def test_a_parameter_beats_every_default_and_works_in_the_jobs_folder_and_logs(cluster):
    odd = "a 'b\" $(c) \\%a"
    cluster.configure(defaults={"setup": ["for rate in 7; do true; done"]})
    job = {"sweep": {"rate": ["0.1", odd]}, "cwd": "out/$rate", "logs": "logs/${rate}_"}
    flow = {"defaults": {"env": {"rate": "0.5"}}, "jobs": {"a": job | {"run": "printenv rate | tee seen; echo no >&2"}}}
    run = cluster.finish(json.dumps(flow))
    assert cluster.sh("cat out/*/seen").splitlines() == ["0.1", odd]
    assert hpctui("logs", f"{run}/a[2]").stdout == f"{odd}\n"
    assert hpctui("logs", f"{run}/a[2]", "--stderr").stdout == "no\n"
    logs = {f"logs/{rate}_/{run}.a.{index}.{end}" for index, rate in ((1, "0.1"), (2, odd)) for end in ("out", "err")}
    assert {path for path in cluster.files() if path.startswith("logs/")} == logs
    hpctui("clean", run, "--forget", "--yes")
    assert cluster.files() == {"out/0.1/seen", f"out/{odd}/seen"}


def test_a_run_whose_rescue_job_is_not_needed_ends_well(cluster):
    run = cluster.finish("jobs: {a: {run: 'true'}, rescue: {after_failed: a, run: touch rescued}}")
    assert cluster.states(run) == {"a": "done", "rescue": "skipped"}
    assert "rescued" not in cluster.files()


def test_exit_codes(cluster):
    run = cluster.finish(
        """
        jobs:
          three: {run: exit 3}
          high: {run: exit 200}
          killed: {command: [sh, -c, 'kill -9 $$']}
          first_line: {run: "false\\ntouch went-on"}
          pipe: {run: false | cat}
          syntax: {run: 'if then'}
          own_trap: {run: "trap 'touch trapped' EXIT\\nexit 4"}
          exec: {run: exec true}
        """,
        code=1,
    )
    codes = {name: job["exit_code"] for name, job in cluster.jobs(run).items()}
    assert codes == {
        "three": 3,
        "high": 200,
        "killed": 137,
        "first_line": 1,
        "pipe": 1,
        "syntax": 2,
        "own_trap": 4,
        "exec": 0,
    }
    assert cluster.files() & {"went-on", "trapped"} == {"trapped"}


def test_broken_shell_text_is_warned_of_and_never_passes_for_done(cluster):
    jobs = {
        "brace": {"run": "touch skipped\n}\nexit 0"},
        "lines": {"each": ["echo it's one", "echo it's two", "touch 'third' # of three"]},
        "patterns": {"run": "shopt -s extglob\ncase a in !(b)) touch matched ;; esac"},
    }
    said = hpctui("submit", cluster.write(json.dumps({"jobs": jobs})), "--wait", "--json", code=1)
    states = [(job["name"], job["state"]) for job in json.loads(said.stdout)["jobs"]]
    assert states == [("brace", "failed"), *[("lines", "failed")] * 2, ("lines", "done"), ("patterns", "done")]
    warned = re.findall(r"warning: jobs.(\S+): bash cannot read this.*: line (\d)", said.stderr)
    assert warned == [("brace.run", "2"), ("lines.each.0", "1")]
    assert "error messages" not in said.stderr
    assert cluster.files() >= {"third", "matched"}


def test_awkward_text_arrives_byte_for_byte(cluster):
    awkward = [
        "a b",
        'say "hi"',
        "it's",
        "$(Process)",
        "$HOME",
        "`id`",
        "*",
        "",
        "back\\slash",
        "größe 計算",
        "%j",
        "a\nb",
    ]
    name = "fit (v2) 'x' \"y\" #1 %j [red]"
    job = {
        "command": ["sh", "-c", 'printf "%s\\0" "$VALUE" "$@" > got; echo logged', "sh", *awkward],
        "args": {"seed": "$HPCTUI_INDEX", "label": "run one", "fast": True, "slow": False},
        "env": {"VALUE": "x\n#SBATCH --hold\n$y"},
        "array": "7",
        "cwd": "fit(v2) x",
        "logs": "my logs 100%",
    }
    run = cluster.finish(json.dumps({"jobs": {name: job}}))
    got = cluster.sh("cat 'fit(v2) x/got'").split("\0")[:-1]
    assert got == [job["env"]["VALUE"], *awkward, "--fast", "--label", "run one", "--seed", "7"]
    assert hpctui("logs", f"{run}/{name}[7]").stdout == "logged\n"


def test_every_form_of_array(cluster):
    run = cluster.finish("""
        jobs:
          gaps: {array: '0-1,20-30:5%2', run: 'echo gaps $HPCTUI_INDEX | tee -a ran'}
          big: {array: 5000000-5000001, run: 'echo big $HPCTUI_INDEX | tee -a ran'}
          reps: {replicates: 2, run: 'echo reps ${PWD##*/} >> ../ran'}
          sweep: {sweep: {lr: [0.1, 3.10], tag: [a b]}, run: 'echo sweep $lr $tag >> ran'}
          each: {each: [echo each one >> ran, 'echo each two >> ran # why not']}
          quiet: {logs: none, run: echo lost}
    """)
    assert sorted(cluster.sh("cat ran").splitlines()) == [
        *("big 5000000", "big 5000001", "each one", "each two", "gaps 0", "gaps 1", "gaps 20", "gaps 25", "gaps 30"),
        *("reps rep1", "reps rep2", "sweep 0.1 a b", "sweep 3.10 a b"),
    ]
    assert hpctui("logs", f"{run}/gaps[25]").stdout == "gaps 25\n"
    assert hpctui("logs", f"{run}/big[5000001]").stdout == "big 5000001\n"
    assert cluster.jobs(run)["quiet"]["stdout"] is None


def test_cancel_stops_live_jobs_and_removes_nothing(cluster):
    run = cluster.submit("""
        jobs:
          early: {run: 'true'}
          long: {after: early, run: 'echo partial; touch begun; sleep 600'}
          next: {after: long, run: touch next}
          finally: {after_any: long, run: touch finally}
    """)
    cluster.reaches(run, {"long": "running"})
    cluster.sh("until [ -e begun ]; do sleep 0.1; done")
    assert f"{run}/early: already ended (done)" in hpctui("cancel", run).stdout
    hpctui("wait", run, code=1)
    assert cluster.states(run) == {"early": "done", "long": "cancelled", "next": "cancelled", "finally": "cancelled"}
    assert not cluster.files() & {"next", "finally"}
    assert hpctui("logs", f"{run}/long").stdout == "partial\n"


def test_cancelling_one_task_leaves_its_siblings(cluster):
    run = cluster.submit("""
        jobs:
          many: {array: 1-3, run: 'until [ -e go ]; do sleep 0.2; done'}
          child: {after: many, run: touch child}
    """)
    cluster.reaches(run, {"many[2]": "running"})
    hpctui("cancel", f"{run}/many[2]")
    cluster.reaches(run, {"many[2]": "cancelled"})
    cluster.sh("touch go")
    hpctui("wait", run, code=1)
    assert cluster.states(run) == {"many[1]": "done", "many[2]": "cancelled", "many[3]": "done", "child": "blocked"}


def test_hold_and_release(cluster):
    run = cluster.submit("{name: one, hold: true, run: touch ran}")
    cluster.reaches(run, {"one": "held"})
    assert "is held" in hpctui("wait", run, "--timeout", "3", code=3).stderr
    assert "ran" not in cluster.files()
    assert hpctui("release", run).stdout == f"{run}/one: released\n"
    hpctui("wait", run)
    assert "already ended" in hpctui("hold", run, code=1).stdout


def test_a_pending_job_can_be_held(cluster):
    run = cluster.submit("""
        jobs:
          first: {run: 'until [ -e go ]; do sleep 0.2; done'}
          second: {after: first, run: touch second}
    """)
    cluster.reaches(run, {"first": "running", "second": "pending"})
    hpctui("hold", run, code=None)
    cluster.reaches(run, {"second": "held"})
    cluster.sh("touch go")
    cluster.reaches(run, {"first": "done", "second": "held"})
    hpctui("release", run, code=None)
    hpctui("wait", run)
    assert "second" in cluster.files()


@also_on_a_network_home
def test_rerun_repeats_only_what_failed_and_what_follows(cluster):
    run = cluster.finish(
        """
        jobs:
          first: {run: echo first >> ran}
          many:
            after: first
            array: 1-4
            run: echo many$HPCTUI_INDEX | tee -a ran; [[ $(ls) == *fixed* || $HPCTUI_INDEX == [13] ]]
          twin: {after_each: many, array: 1-4, run: echo twin$HPCTUI_INDEX >> ran}
          last: {after: twin, run: echo last >> ran}
        """,
        code=1,
    )
    cluster.sh(": >ran; touch fixed")
    hpctui("rerun", run, "--wait")
    assert sorted(cluster.sh("cat ran").split()) == ["last", "many2", "many4", "twin2", "twin4"]
    assert set(cluster.states(run).values()) == {"done"}
    logs = f"hpctui-runs/{run}/logs"
    assert {f"{logs}/many.2.out", f"{logs}/many.try2.2.out"} <= cluster.files()
    assert "nothing here has failed" in hpctui("rerun", run, code=1).stderr


def test_clean_removes_the_chosen_kinds_and_never_results(cluster):
    run = cluster.submit("{name: a, array: 1-2, run: 'until [ -e go ]; do sleep 0.2; done; echo > result.out'}")
    assert "clean it once it has ended" in hpctui("clean", run, "--yes", code=1).stderr
    cluster.sh("touch go")
    hpctui("wait", run)
    home = f"hpctui-runs/{run}"
    cluster.sh(f"touch {home}/logs/mine.out")
    before = cluster.files()
    hpctui("clean", run, "--dry-run")
    hpctui("clean", run, code=1)
    assert cluster.files() == before
    hpctui("clean", run, "--stdout", "--yes")
    assert before - cluster.files() == {f"{home}/logs/a.1.out", f"{home}/logs/a.2.out"}
    hpctui("clean", run, "--yes")
    assert {path for path in cluster.files() if "/logs/" in path or "/scripts/" in path} == {f"{home}/logs/mine.out"}
    assert cluster.states(run) == {"a[1]": "done", "a[2]": "done"}
    hpctui("clean", run, "--forget", "--yes")
    assert cluster.files() == {"go", "result.out", f"{home}/logs/mine.out"}
    hpctui("status", run, code=1)
