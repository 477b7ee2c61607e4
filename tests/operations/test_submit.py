"""Submitting once, on real Slurm. The faults are made by `setup` lines around the real sbatch."""

import asyncio
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.model.errors import Refused
from hpctui.operations import proposal, submit
from hpctui.operations.proposal import propose
from hpctui.planning.opening import open_workflow
from hpctui.runfolder.reading import read_runs
from hpctui.schedulers import batch
from hpctui.schedulers.slurm.adapter import Slurm
from hpctui.tracking.dispatch import send_waiting
from tests.support.cluster import hpctui
from tests.support.stories import LIVE_ONLY, UNTIL_GO, counted, impatient, once, ran, running, sbatch_as, without_feeder
from tests.support.waiting import eventually

TIMED_OUT = "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation'; return 1"
DIES_AFTER_B = sbatch_as('real "$@"; [[ $* != */b.sh ]] || kill -KILL 0')  # the batch's own process group
CHAIN = {"a": {}, "b": {"after": "a"}, "c": {"after_any": "b"}}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    impatient(monkeypatch)


@pytest.mark.parametrize("ended", ["true", "until [ -e ran ]; do sleep 0.1; done; sleep 1"])
def test_a_job_that_went_in_despite_a_time_out_is_adopted(use_cluster, ended):
    fault = f'first && {{ real "$@" >/dev/null; {ended}; {TIMED_OUT}; }}; real "$@"'
    cluster = use_cluster("slurm", setup=[sbatch_as(fault), LIVE_ONLY])
    run = cluster.submit(counted(CHAIN), code=None)
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b", "c")
    assert cluster.sh(f"cd hpctui-runs/{run}; ls -d try*") == "try1\n"


def test_a_job_that_lands_after_it_was_sent_again_does_no_work(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as(f'first && {{ {TIMED_OUT}; }}; real "$@"')])
    run = cluster.submit(counted(CHAIN), code=3)
    assert cluster.states(run) == {"a": "unconfirmed", "b": "waiting", "c": "waiting"}
    hpctui("wait", run)
    cluster.sh(f"! sbatch --wait hpctui-runs/{run}/try1/scripts/a.sh")
    assert "nothing was run" in cluster.sh(f"cat hpctui-runs/{run}/logs/a.err")
    assert ran(cluster) == once("a", "b", "c")
    assert set(cluster.states(run).values()) == {"done"}


def test_a_scheduler_that_never_answers_is_not_asked_for_ever(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as(f"echo >> tries; {TIMED_OUT}")])
    run = cluster.submit(counted({"a": {}}), code=3)
    assert "not submitted: sbatch: error" in hpctui("wait", run, code=1).stderr
    assert cluster.sh("wc -l < tries") == "3\n"


def test_a_job_that_went_in_despite_a_refusal_is_taken_out(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as('real "$@" >/dev/null; echo the wrapper broke; return 1')])
    run = cluster.submit(counted({"a": {"hold": True}}), code=1)
    assert "not submitted: the wrapper broke" in hpctui("wait", run, code=1).stderr
    assert cluster.queued(run) == []


def test_no_child_is_tied_to_a_parent_that_was_revoked_while_sbatch_hung(use_cluster):
    revoke = "cd hpctui-runs/*/try1; : >revoked/a; rmdir tasks/a"
    cluster = use_cluster("slurm", setup=[sbatch_as(f'first && ({revoke}); real "$@"')])
    run = cluster.submit(counted({"a": {"run": "sleep 1; touch a"}, "b": {"after_any": "a", "run": "cat a"}}), code=3)
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b")


def test_noise_around_the_id(use_cluster):
    noise = "echo 'sbatch: Warning: your allocation ends in 2025' >&2; real \"$@\" | sed 's/$/ on cluster north2/'"
    cluster = use_cluster("slurm", setup=[sbatch_as(noise)])
    said = hpctui("submit", cluster.write(counted({"a": {"run": "echo $SLURM_JOB_ID > id"}, "b": {"after": "a"}})))
    assert "Warning: your allocation ends in 2025" in said.stderr
    hpctui("wait", said.stdout.strip())
    assert cluster.sh("tail -n1 hpctui-runs/*/try1/claims/a") == f"hpctui: accepted {cluster.sh('cat id')}"


def test_the_profiles_variables_change_neither_the_request_nor_what_is_seen_or_cancelled(use_cluster):
    variables = """export SBATCH_MEM_PER_NODE=200M SBATCH_PARTITION=debug SBATCH_ACCOUNT=physics SBATCH_WAIT=1 \
        SBATCH_OUTPUT=wrong SBATCH_JOB_NAME=wrong SBATCH_ARRAY_INX=1-2 SBATCH_TIMELIMIT=1 SBATCH_CLUSTERS=testbed \
        SQUEUE_STATES=S SQUEUE_PARTITION=debug SQUEUE_FORMAT=%i SQUEUE_USERS=bob SACCT_FORMAT=jobid \
        SCANCEL_STATE=PENDING SCANCEL_INTERACTIVE=1 SCANCEL_PARTITION=debug SLURM_TIME_FORMAT=relative"""
    cluster = use_cluster("slurm", setup=[variables])
    flow = cluster.write("{name: a, queue: batch, memory: 300M, time: 5m, run: 'echo out; sleep 600'}")
    submitted = hpctui("submit", flow)
    assert "your login environment adds SBATCH_ACCOUNT=physics, SBATCH_CLUSTERS=testbed\n" in submitted.stderr
    run = submitted.stdout.strip()
    cluster.reaches(run, {"a": "running"})
    job = cluster.jobs(run)["a"]["id"]
    assert cluster.sh(f"squeue -h -j {job} -o '%j %P %m %l %a'") == "a batch 300M 5:00 physics\n"
    eventually(lambda: hpctui("logs", run, code=None).stdout == "out\n")
    hpctui("cancel", run)
    cluster.reaches(run, {"a": "cancelled"})
    assert "no job history" not in hpctui("status", "--history").stderr


def test_a_refusal_in_the_middle_blocks_its_children_and_spares_the_rest(use_cluster):
    fault = '[[ $* == */b.sh && ! -e mended ]] && set -- "${@:1:$#-1}" -p nowhere "${!#}"; real "$@"'
    cluster = use_cluster("slurm", setup=[sbatch_as(fault)])
    jobs = {"a": {"run": UNTIL_GO}, "b": {"after": "a"}, "c": {"after": "b"}, "d": {"after": "a"}}
    said = hpctui("submit", cluster.write(counted(jobs)), code=1)
    run = said.stdout.strip()
    assert "/b: not submitted" in said.stderr
    assert "Invalid partition" in said.stderr
    cluster.reaches(run, {"a": "running", "b": "failed", "c": "blocked", "d": "pending"})
    cluster.sh("touch go mended")
    hpctui("wait", run, code=1)
    hpctui("rerun", run, "--wait")
    assert ran(cluster) == once(*"abcd")


def test_a_parent_that_is_forgotten_in_the_middle_of_a_batch_costs_no_child(use_cluster):
    unknown_parent = 'real "${@:1:$#-1}" --dependency=afterok:60000000 "${!#}"; return'
    cluster = use_cluster(
        "slurm", setup=[sbatch_as(f'[[ $* == */b.sh ]] && first && {{ {unknown_parent}; }}; real "$@"')]
    )
    hpctui("wait", cluster.submit(counted(CHAIN), code=3))
    assert ran(cluster) == once("a", "b", "c")


def test_a_dag_that_was_cut_off_resumes_where_it_stopped(use_cluster):
    cluster = use_cluster("slurm", setup=[DIES_AFTER_B])
    run = cluster.submit(counted(CHAIN | {"a": {"run": UNTIL_GO}}), code=None)
    cluster.sh("touch go")
    hpctui("wait", run)
    assert cluster.sh("cat ran").split() == ["a", "b", "c"]
    assert cluster.sh(f"cd hpctui-runs/{run}; ls -d try*") == "try1\n"


def test_a_dag_that_was_cut_off_is_taken_back_by_cancel(use_cluster):
    cluster = use_cluster("slurm", setup=[DIES_AFTER_B])
    run = cluster.submit(counted(CHAIN | {"a": {"hold": True}}), code=None)
    hpctui("cancel", run)
    hpctui("wait", run, code=1)
    assert set(cluster.states(run).values()) == {"cancelled"}
    assert (cluster.queued(run), ran(cluster)) == ([], once())


def test_ctrl_c_in_the_middle_names_the_run_and_its_batch_goes_on(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as(f'first && {UNTIL_GO}; real "$@"')])
    command = [sys.executable, "-m", "hpctui", "submit", cluster.write(counted(CHAIN))]
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background shell would have it ignored
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        eventually(lambda: cluster.sh("ls -d first; true"))
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    run = cluster.sh("touch go; ls hpctui-runs").strip()
    assert process.returncode == 130
    assert f"{run} may be partly submitted; do not submit the file again" in said
    eventually(lambda: ran(cluster) == once("a", "b", "c"))


def test_cancel_catches_a_job_that_was_on_its_way_in(use_cluster):
    cluster = use_cluster("slurm", setup=[sbatch_as(TIMED_OUT)])
    run = cluster.submit(counted({"a": {"hold": True}}), code=3)
    # It lands just after the look at the queue that comes before the note.
    script = f"hpctui-runs/{run}/try1/scripts/a.sh"
    land = f"cd '{cluster.workdir}'; [[ -e hpctui-runs/{run}/changed ]] && first && real {script} >/dev/null"
    cluster.configure(setup=[sbatch_as(":"), f'squeue() {{ ({land}); command squeue "$@"; }}'])
    assert hpctui("cancel", run).stdout == f"{run}/a: cancelled\n"
    assert cluster.sh("ls -d first") == "first\n"
    assert cluster.queued(run) == []


def test_an_attempt_that_was_replaced_can_never_start_again(slurm):
    run = slurm.finish(counted({"a": {"run": "test -e mended"}}), code=1)
    first = slurm.jobs(run)["a"]["id"]
    slurm.sh("touch mended")
    hpctui("rerun", run, "--wait")
    slurm.sh(f"scontrol requeue {first}; scontrol update job {first} StartTime=now+3")
    eventually(lambda: "it was cancelled" in slurm.sh(f"cat hpctui-runs/{run}/logs/a.err"))
    assert ran(slurm) == once("a", "a")


def test_a_run_id_is_never_used_twice(local, monkeypatch):
    ids = iter(["a-2222", "a-2222", "a-3333"])
    monkeypatch.setattr(proposal, "new_run_id", lambda name: next(ids))
    assert [local.finish(counted({"a": {}})) for _ in range(2)] == ["a-2222", "a-3333"]

    async def submit_as(run):
        client = Client()
        try:
            connection, workflow = client.session("test"), open_workflow(local.folder / "flow.yaml").workflow
            await submit.submit(connection, await propose(connection, workflow, run))
        finally:
            await client.close()

    with pytest.raises(Refused, match="there is a run a-2222 already"):
        asyncio.run(submit_as("a-2222"))
    Client().store.forget("test", "a-3333")
    with pytest.raises(Refused, match="nothing was submitted"):
        asyncio.run(submit_as("a-3333"))
    assert ran(local) == once("a", "a")
    assert local.states("a-3333") == {"a": "done"}


@pytest.mark.parametrize(("workdir", "cause"), [("$NOT_SET/runs", "NOT_SET"), ("/dev/null/runs", "Not a directory")])
def test_a_workdir_that_cannot_be_had_is_named(local, workdir, cause):
    said = hpctui("submit", local.write(counted({"a": {}}, workdir=workdir)), code=1).stderr
    assert f"the workdir {workdir} cannot be used" in said
    assert cause in said
    assert hpctui("status", "--history", "--json").stdout.strip() == "[]"


def test_a_workdir_that_goes_away_and_comes_back_doubles_nothing(use_cluster, monkeypatch):
    without_feeder(monkeypatch)
    cluster = use_cluster("local", max_jobs=1)
    run = cluster.submit(counted({"a": {"run": UNTIL_GO}, "b": {"after": "a"}}), code=3)
    cluster.sh("touch go")
    cluster.reaches(run, {"a": "done"})
    cluster.sh("mv hpctui-runs away")
    assert "is not there" in hpctui("wait", run, code=3).stderr
    cluster.sh("mv away hpctui-runs")
    hpctui("wait", run)
    assert ran(cluster) == once("a", "b")


def test_a_read_only_variable_of_the_profile_does_not_beat_the_script(use_cluster):
    cluster = use_cluster("slurm", setup=["declare -rx SBATCH_PARTITION=nowhere SBATCH_JOB_NAME=theirs"])
    queue = cluster.sh("sinfo -h -o %R").split()[0]
    hpctui("submit", cluster.write(f"jobs: {{a: {{queue: {queue}, run: echo $SLURM_JOB_NAME > name}}}}"), "--wait")
    assert cluster.sh("cat name") == "a\n"


def test_a_directive_keeps_slurm_from_killing_blocked_jobs_and_hpctui_removes_them(slurm):
    child = {"after": "a", "slurm": {"directives": ["--kill-on-invalid-dep=no"]}}
    run = slurm.submit(counted({"a": {"run": f"{UNTIL_GO}; false"}, "b": child}))
    assert "KillOInInvalidDependent=No" in slurm.sh(
        "scontrol show job $(tail -n1 hpctui-runs/*/try1/claims/b | tr -dc 0-9)"
    )
    slurm.sh("touch go")
    hpctui("wait", run, code=1)
    assert slurm.states(run) == {"a": "failed", "b": "blocked"}
    eventually(lambda: not slurm.queued(run))


@pytest.mark.parametrize(("scheduler", "command"), [("slurm", "scancel"), ("gridengine", "qdel")])
def test_a_cancel_that_fails_without_naming_the_job_is_no_success(use_cluster, scheduler, command):
    cluster = use_cluster(scheduler)
    run = running(cluster, counted({"a": {"run": UNTIL_GO}}))
    cluster.configure(setup=[f"{command}() {{ /no/such/{command}; }}"])
    assert "No such file" in hpctui("cancel", run, code=1).output
    cluster.configure(setup=[])


def test_each_size_of_request_gets_a_dry_run(slurm):
    text = counted({"small": {}, "huge": {"cpus": 9999}})
    assert "jobs.huge: Slurm says" in hpctui("submit", slurm.write(text), "--dry-run", code=None).stderr


def test_a_receipts_time_is_not_later_than_its_submission_on_a_slow_machine(slurm):
    slow_date = 'date() { sleep 1.5; command date "$@"; }'
    slurm.configure(setup=[slow_date, sbatch_as('command date +%s > at; real "$@"')])
    slurm.submit(counted({"a": {}}))
    at, _, sent = slurm.sh("cat at; head -n 1 hpctui-runs/*/try1/claims/a").split()
    assert int(sent) <= int(at)


def test_a_feeder_that_got_no_answer_is_not_sent_again(slurm):
    timed_out = "real \"$@\" >/dev/null; echo 'sbatch: error: Socket timed out on send/recv operation' >&2; return 1"
    counting = f'[[ $* == *feeder* ]] || {{ real "$@"; return; }}; echo feeder >> ran; {timed_out}'
    slurm.configure(max_jobs=1, setup=[sbatch_as(counting)])
    slurm.submit(counted({"a": {"array": "1-2"}}, defaults={"queue": "debug", "hold": True}), code=3)
    assert ran(slurm) == once("feeder")


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ('real "$@"', 0),
        ("echo 'sbatch: error: no' >&2; return 1", 1),
        ("echo 'sbatch: error: Resource temporarily unavailable' >&2; return 1", 3),
        ("""real "$@" >/dev/null; echo 'sbatch: error: Socket timed out' >&2; return 1""", 0),
    ],
    ids=["accepted", "refused", "busy", "no answer"],
)
def test_a_batch_that_goes_in_several_at_a_time_keeps_each_job_once_and_behind_its_parent(
    slurm, monkeypatch, fault, code
):
    impatient(monkeypatch)
    monkeypatch.setattr(batch, "MAX_IN_ORDER", 1)
    slurm.configure(setup=[sbatch_as(f'if [[ $* == */a2.sh ]] && first; then {fault}; else real "$@"; fi')])
    jobs = {f"a{n}": {"run": f"touch {n}"} for n in range(6)}
    jobs |= {f"b{n}": {"after": f"a{n}", "run": f"test -e {n}"} for n in range(6)}
    run = slurm.submit(counted(jobs), code=code)
    hpctui("wait", run, "--timeout", "180", code=int(code == 1))
    assert ran(slurm) == once(*jobs.keys() - ({"a2", "b2"} if code == 1 else set()))
    assert slurm.sh(f"cat hpctui-runs/{run}/try1/claims/[ab]* | grep -c '^hpctui: '").strip() == str(12 - (code == 1))


def test_a_batch_that_stops_judges_all_that_it_has_under_way(slurm, monkeypatch):
    monkeypatch.setattr(batch, "MAX_IN_ORDER", 1)
    faults = """case $* in
    */a1.sh) until [[ -e last ]]; do sleep 0.05; done; echo 'sbatch: error: no' >&2; return 1 ;;
    */a2.sh) echo 'sbatch: error: Resource temporarily unavailable' >&2; return 1 ;;
    */a3.sh) echo 'sbatch: error: Socket timed out' >&2; return 1 ;;
    */a8.sh) touch last; real "$@" ;;
    *) real "$@" ;;
    esac"""
    slurm.configure(setup=[sbatch_as(faults)])
    run = slurm.submit(counted({f"a{n}": {"hold": True} for n in range(11)}), code=1)
    states = ["held", "failed", "waiting", "unconfirmed", *["held"] * 5, "waiting", "waiting"]
    assert slurm.states(run) == {f"a{n}": state for n, state in enumerate(states)}
    verdicts = slurm.sh(f"cd hpctui-runs/{run}/try1/claims; grep -o '^hpctui: [a-z]*' a*").replace(":hpctui:", "")
    accepted = [f"a{n} accepted" for n in range(4, 9)]
    assert verdicts.splitlines() == ["a0 accepted", "a1 refused", "a3 doubtful", *accepted]


@pytest.mark.parametrize("scheduler", ["slurm", "htcondor", "gridengine", "local"])
async def test_what_a_submission_does_not_read_back_is_what_the_folder_holds(use_cluster, monkeypatch, scheduler):
    cluster, compared = use_cluster(scheduler), []

    async def as_read(session, run):
        found, _ = await session.drive(read_runs({run.id: (run.workdir, run)}, {}, session.now()))
        return found[run.id][1]

    async def compare_and_send(session, run_id):
        run = session.snapshot.runs[run_id].run
        compared.append((session.records[run_id], replace(await as_read(session, run), hint="")))
        await send_waiting(session, run_id)
        known, read = session.records[run_id], await as_read(session, run)
        compared.append(((known.receipts, known.claims, known.unsent), (read.receipts, read.claims, read.unsent)))

    monkeypatch.setattr(submit, "send_waiting", compare_and_send)
    workflow = open_workflow(cluster.write(counted({"a": {"array": "1-2"}, "b": {"after": "a"}}))).workflow
    async with Client() as client:
        session = client.session(cluster.name)
        await submit.submit(session, await propose(session, workflow))
    assert len(compared) == 2
    for known, read in compared:
        assert known == read
    assert compared[1][0][0]


async def test_a_workdir_is_looked_for_again_after_a_question(slurm, monkeypatch):
    slurm.sh("mkdir one two; ln -s one link")
    slurm.configure(workdir=f"{slurm.workdir}/link")
    async with Client() as client:
        session = client.session(slurm.name)
        proposed = await propose(session, open_workflow(slurm.write("{run: 'true', hold: true}")).workflow)
        slurm.sh("ln -sfn two link")
        monkeypatch.setattr(proposal, "PROPOSAL_FRESH_SECONDS", 0)
        assert (await submit.submit(session, proposed)).run.workdir.endswith("/two")


def test_a_batch_that_nobody_listens_to_still_judges_what_it_has_under_way(tmp_path):
    for folder in ("unsent", "claims", "tasks/a", "tasks/b"):
        (tmp_path / "try1" / folder).mkdir(parents=True)
    for name in "ab":
        (tmp_path / "try1/unsent" / name).write_text("unsent\n")
    lines = [*batch.opening_lines(Slurm(), patient=True), "begin id1 try1/claims/a try1/tasks/a false"]
    lines += ["begin id2 try1/claims/b try1/tasks/b echo 7", "collect", "collect"]
    unread, stderr = os.pipe()
    os.close(unread)
    assert subprocess.run(["bash", "-c", "\n".join(lines)], cwd=tmp_path, stderr=stderr).returncode == 1
    os.close(stderr)
    assert (tmp_path / "try1/claims/a").read_text().endswith("hpctui: refused\n")
    assert (tmp_path / "try1/claims/b").read_text().endswith("hpctui: accepted 7\n")
