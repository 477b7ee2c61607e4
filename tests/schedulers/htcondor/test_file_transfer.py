"""A real pool whose jobs cannot see the user's files, and which enforces memory."""

import pytest

from hpctui.tracking import advancing
from tests.support.cluster import hpctui
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("htcondor_file_transfer")

POOL = """
STARTD.FILESYSTEM_DOMAIN = elsewhere
STARTER_ALLOW_RUNAS_OWNER = False
PERIODIC_EXPR_INTERVAL = 1
POLLING_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 1
PROCD_MAX_SNAPSHOT_INTERVAL = 1
DAGMAN_MAX_SUBMIT_ATTEMPTS = 1
SUBMIT_ALLOW_GETENV = False
SUBMIT_REQUIREMENT_NAMES = Welcome
SUBMIT_REQUIREMENT_Welcome = Unwelcome =!= true
use POLICY : Hold_If_Memory_Exceeded
"""


@pytest.fixture(scope="module")
def apart(own_testbed):
    own_testbed.root(f"cat >/etc/condor/config.d/99-z.conf <<'END'{POOL}END\nchmod 700 /home/alice\ncondor_reconfig")
    eventually(lambda: own_testbed.ssh("condor_status -af FileSystemDomain") == "elsewhere\n")
    return own_testbed


@pytest.fixture
def pool(use_cluster, apart):
    return use_cluster("htcondor", on=apart, defaults={"htcondor": {"transfer_input": []}})


def starts(pool, run):
    query = f"""-constraint 'regexp("/{run}/.*[.]sh$", HpctuiScript ?: "")' -af DAGNodeName"""
    return sorted(pool.sh(f"condor_q {query}; condor_history {query}").split())


def test_files_go_there_and_back_and_dependencies_hold(pool):
    pool.sh("echo seed > seed")
    pool.write("#!/bin/sh\necho rescued\n", "own.sh")
    flow = f"""
        jobs:
          many:
            array: 1-3
            run: |
              ls "{pool.workdir}" && exit 9
              [ $HPCTUI_INDEX != 2 ] || grep fixed seed || exit 3
              echo $HPCTUI_INDEX $(cat seed) | tee part$HPCTUI_INDEX > unwanted
            htcondor: {{transfer_input: [seed], transfer_output: [part$HPCTUI_INDEX]}}
          last: {{after: many, run: cat part* > all, htcondor: {{transfer_input: [part1, part2, part3]}}}}
          rescue: {{after_failed: many, script: own.sh}}
          killed: {{run: kill -9 $$}}
    """
    run = pool.finish(flow, code=1)
    assert {name: (job["state"], job["exit_code"]) for name, job in pool.jobs(run).items()} == {
        "many[1]": ("done", 0),
        "many[2]": ("failed", 3),
        "many[3]": ("done", 0),
        "last": ("blocked", None),
        "rescue": ("done", 0),
        "killed": ("failed", 137),
    }
    assert "Permission denied" in hpctui("logs", f"{run}/many[2]", "--stderr").stdout
    assert hpctui("logs", f"{run}/rescue").stdout == "rescued\n"
    pool.sh("echo fixed > seed")
    hpctui("rerun", f"{run}/many")
    pool.reaches(run, {"last": "done"})
    assert pool.sh("cat all") == "1 seed\n2 fixed\n3 seed\n"
    assert "unwanted" not in pool.files()


def test_outputs_keep_their_place_and_a_missing_one_fails_the_job(pool):
    pool.sh("mkdir rep1; echo earlier | tee rep1/old > missing")
    run = pool.finish(
        """
        jobs:
          reps: {replicates: 2, run: echo $HPCTUI_INDEX > 'a b', htcondor: {transfer_output: [rep$HPCTUI_INDEX/a b]}}
          lacking: {run: mkdir d; touch d/partial, htcondor: {transfer_output: [missing, d]}}
          nothing: {run: touch unwanted, htcondor: {transfer_output: []}}
        """,
        code=1,
    )
    assert pool.sh("cat 'rep1/a b' 'rep2/a b' rep1/old missing d/partial") == "1\n2\nearlier\nearlier\n"
    assert pool.states(run) == {"reps[1]": "done", "reps[2]": "done", "lacking": "failed", "nothing": "done"}
    assert "missing" in hpctui("logs", f"{run}/lacking", "--stderr").stdout
    assert "unwanted" not in pool.files()


def test_parameters_work_in_the_paths_that_are_transferred(pool):
    pool.sh("""for path in 125 "a 'b\\" \\$c"; do mkdir "m$path"; echo "card $path" > "m$path/card.dat"; done""")
    run = pool.finish("""
        name: a
        sweep: {path: [125, 'a ''b" $c']}
        run: cp card.dat "$path.out"; echo "$path"
        logs: m$path
        htcondor: {transfer_input: [m$path/card.dat], transfer_output: [$path.out]}
    """)
    assert pool.sh("cat 125.out a*c.out") == "card 125\ncard a 'b\" $c\n"
    assert pool.sh(f"cat m125/{run}.a.1.out") == "125\n"


def test_a_node_that_the_pool_refuses_fails_alone(pool):
    jobs = "bad: {run: 'true', htcondor: {directives: [+Unwelcome = true]}}, next: {after_any: bad, run: 'true'}"
    run = pool.finish(f"jobs: {{{jobs}}}", code=1)
    assert pool.states(run) == {"bad": "failed", "next": "done"}
    assert "did not accept" in hpctui("logs", f"{run}/bad", "--stderr").stdout


def test_a_submit_file_takes_its_program_along(pool):
    pool.sh("mkdir bin; printf '#!/bin/sh\\ncat $1 > copy\\n' > bin/program; echo data > data")
    text = "executable = bin/program\narguments = data\ntransfer_input_files = data\nqueue\n"
    hpctui("submit", pool.write(text, "job.sub"), "--wait")
    assert pool.sh("cat copy") == "data\n"


def test_a_running_job_shows_its_output(pool):
    run = pool.submit("{name: a, run: 'echo so far; sleep 600'}")
    eventually(lambda: hpctui("logs", run, code=None).stdout == "so far\n")


def test_a_task_that_was_cancelled_behind_a_throttle_does_no_work(pool):
    run = pool.submit("{name: a, array: 1-3%1, run: 'echo working; [ $HPCTUI_INDEX = 3 ] || sleep 600'}")
    eventually(lambda: "working" in hpctui("logs", f"{run}/a[1-2]", code=None).stdout)  # either may be the first
    hpctui("cancel", f"{run}/a[1-2]")
    eventually(lambda: not pool.sh(f"""condor_q -constraint 'Iwd == "{pool.workdir}"' -af ClusterId"""))
    assert pool.states(run) == {"a[1]": "cancelled", "a[2]": "cancelled", "a[3]": "done"}
    assert hpctui("logs", f"{run}/a[1-2]").stdout.count("working") == 1


def flaky(pool, first_time, code):
    """Submits through a command that does this the first time, and then reports a time-out."""
    pool.sh(f"""cat > flaky <<'END'
#!/bin/bash
[ -e tried ] && exec condor_submit_dag "$@"
touch tried; {first_time}; echo Connection timed out; exit 1
END
chmod +x flaky""")
    return pool.submit(
        "{defaults: {htcondor: {dag_command: ./flaky}}, jobs: {a: {run: sleep 2}, b: {after: a, run: 'true'}}}",
        code=code,
    )


def test_a_submission_whose_reply_was_lost_is_adopted(pool, monkeypatch):
    monkeypatch.setattr(advancing, "SUBMIT_TIMEOUT", 0)
    run = flaky(pool, 'condor_submit_dag "$@" >/dev/null', code=0)
    hpctui("wait", run)
    assert starts(pool, run) == ["a:0", "b:0"]


def test_a_submission_that_lands_after_its_replacement_runs_nothing(pool, monkeypatch):
    monkeypatch.setattr(advancing, "SUBMIT_TIMEOUT", 0)
    run = flaky(pool, "printf '%q ' condor_submit_dag \"$@\" > late", code=3)
    hpctui("wait", run)
    pool.sh(f"bash late; condor_wait hpctui-runs/{run}/try1/scripts/*.dagman.log")
    assert starts(pool, run) == ["a~try2:0", "b~try2:0"]
    assert pool.states(run) == {"a": "done", "b": "done"}


def test_a_job_past_its_time_fails_and_the_rest_goes_on(pool):
    run = pool.finish("jobs: {slow: {time: 1s, run: sleep 600}, rescue: {after_failed: slow, run: 'true'}}", code=1)
    assert {name: (job["state"], job["reason"]) for name, job in pool.jobs(run).items()} == {
        "slow": ("failed", "time limit"),
        "rescue": ("done", None),
    }


def test_a_job_over_its_memory_is_held(pool):
    run = pool.finish("{name: a, memory: 128M, run: '{ head -c 200M /dev/zero; sleep 600; } | tail'}", code=1)
    job = pool.jobs(run)["a"]
    assert (job["state"], job["reason"]) == ("held", "used more than its 128M; raise its memory and release it")


def test_what_a_job_wrote_outlasts_a_second_start_and_its_removal(pool):
    run = pool.submit("{name: a, run: 'echo started; echo warned >&2; sleep 600'}")
    eventually(lambda: hpctui("logs", run, code=None).stdout == "started\n")
    pool.sh(f"condor_vacate_job {pool.jobs(run)['a']['id']}")
    eventually(lambda: hpctui("logs", run, "--stderr", code=None).stdout == "warned\n" * 2)
    hpctui("cancel", run)
    hpctui("wait", run, code=1)
    assert hpctui("logs", run).stdout == "started\n" * 2


def test_a_snapshot_and_the_login_environment_reach_a_job_that_cannot_see_them(pool, project):
    pool.configure(setup=["export FROM_LOGIN=there"])
    pool.sh("echo shared > big.dat")
    native = "{transfer_input: [code.sh, big.dat], transfer_output: [out/result]}"
    flow = f"{{run: sh code.sh, upload: [code.sh], share: [big.dat], download: [out], htcondor: {native}}}"
    project.write({"flow.yaml": flow, "code.sh": "mkdir out; echo $FROM_LOGIN $(cat big.dat) *.env > out/result"})
    hpctui("fetch", project.finish())
    assert project.read("out/result") == "there shared *.env\n"


def test_a_table_and_reuse_work_for_jobs_that_cannot_see_the_workdir(pool):
    flow = """
        table: [%s]
        run: mkdir out; [ "$s" = lazy ] || echo "$s" *.parameters.* > "out/$s"
        creates: [out/$s]
        htcondor: {transfer_output: [out]}
    """
    run = pool.finish(flow % "{s: a b}, {s: lazy}", code=1)
    assert [job["state"] for job in pool.jobs(run).values()] == ["done", "failed"]
    assert pool.sh("cat out/*") == "a b *.parameters.*\n"
    run = pool.finish(flow % "{s: new}, {s: a b}")
    assert [job["reused"] for job in pool.jobs(run).values()] == [False, True]
