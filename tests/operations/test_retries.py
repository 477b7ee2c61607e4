"""`retry` and `checkpoint` on the real schedulers. No hpctui runs between a submission and its end, unless said."""

import json
import re
from collections import Counter

import pytest
from msgspec.structs import replace

from hpctui import connect
from hpctui.files.settings import config_path
from hpctui.schedulers.local.adapter import Local
from tests.support.cluster import hpctui
from tests.support.stories import UNTIL_GO, counted, impatient, once, ran, sbatch_as, unattended
from tests.support.waiting import eventually

TRY = 'try=$(grep -cx "{}${{HPCTUI_INDEX-}}" ran); echo "out $try"; echo "err $try" >&2'
"""Sets $try to the number of the task's starts, and writes it to both logs."""
NO_REQUEUE = 'scontrol() { [[ $1 != requeue ]] && command scontrol "$@"; }; export -f scontrol'
TAKE_150M = "python3 -c 'import time; x = bytes(range(256)) * (150 << 12); time.sleep(4)'"


@pytest.fixture(params=["local", "slurm", "htcondor"])
def cluster(request, use_cluster):
    return use_cluster(request.param)


def tries(job, key="cause"):
    return [(each | each["request"])[key] for each in job["attempts"]]


def megabytes(job):
    return [each >> 20 for each in tries(job, "memory_bytes")]


def test_only_the_failed_task_runs_again_and_children_of_every_kind_wait_for_its_last_try(cluster):
    jobs = {
        "a": {"array": "1-3", "retry": 2, "run": f"{TRY.format('a')}; ((HPCTUI_INDEX != 3 || try == 3))"},
        "each": {"array": "1-3", "after_each": "a"},
        "ok": {"after": "a"},
        "any": {"after_any": "a"},
        "rescue": {"after_failed": "a"},
    }
    run = unattended(cluster, counted(jobs))
    order = cluster.sh("cat ran").split()
    assert Counter(order) == once("a1", "a2", "a3", "a3", "a3", "each1", "each2", "each3", "ok", "any")
    assert not {"each3", "ok", "any"} & set(order[: len(order) - order[::-1].index("a3")])
    jobs = cluster.jobs(run)
    assert Counter(job["state"] for job in jobs.values()) == {"done": 8, "skipped": 1}
    assert tries(jobs["a[3]"], "state") == ["failed", "failed", "done"]
    assert tries(jobs["a[3]"])[:2] == ["exit code 1"] * 2
    assert jobs["a[3]"]["reason"] == "try 3 of 3"
    assert [hpctui("logs", f"{run}/a[3]", "--try", n).stdout for n in (1, 2, 3)] == ["out 1\n", "out 2\n", "out 3\n"]
    assert re.findall(r"err \d", hpctui("logs", f"{run}/a[3]", "--try", 2, "--stderr").stdout) == ["err 2"]
    assert hpctui("logs", f"{run}/a[3]").stdout == "out 1\nout 2\nout 3\n"


def test_a_task_that_runs_out_of_tries_fails_and_a_cause_that_is_not_listed_gets_none(cluster):
    jobs = {
        "a": {"retry": 1, "run": "exit 7"},
        "b": {"retry": {"times": 3, "on": ["memory", "time"]}, "run": "exit 124", "time": "5m"},
        "ok": {"after": "a"},
        "rescue": {"after_failed": "a"},
    }
    run = unattended(cluster, counted(jobs))
    assert ran(cluster) == once("a", "a", "b", "rescue")
    assert "a failed: exit code 7; try 2 of 2" in hpctui("wait", run, code=1).stderr
    assert cluster.states(run) == {"a": "failed", "b": "failed", "ok": "blocked", "rescue": "done"}
    hpctui("rerun", f"{run}/a", "--wait", code=1)
    assert cluster.jobs(run)["a"]["reason"] == "exit code 7; try 4 of 4"


def test_time_grows_up_to_its_limit_and_every_try_gets_all_of_its_own(cluster):
    beat = (
        "for n in {1..600}; do echo $n > beat$try$HPCTUI_INDEX; ((n < 7 * HPCTUI_INDEX ** 3)) || exit 0; sleep 1; done"
    )
    job = {"array": "1-2", "time": "3s", "retry": {"times": 5, "time": "5x", "max_time": "20s"}}
    run = unattended(cluster, counted({"a": job | {"run": f"{TRY.format('a')}; {beat}"}}))
    jobs = cluster.jobs(run)
    assert (jobs["a[1]"]["state"], tries(jobs["a[1]"], "time_seconds")) == ("done", [3, 15])
    assert (jobs["a[2]"]["state"], tries(jobs["a[2]"], "time_seconds")) == ("failed", [3, 15, 20])
    assert jobs["a[2]"]["reason"] == "time limit; try 3 of 6, 20s"
    assert ran(cluster) == once("a1", "a1", "a2", "a2", "a2")


def test_memory_grows_although_slurm_kills_the_whole_step(slurm):
    hungry = {"memory": "100M", "retry": 2, "run": f"((${{HPCTUI_INDEX-1}} > 1)) || {TAKE_150M}"}
    per_cpu = hungry | {"memory": None, "cpus": 2, "slurm": {"directives": ["--mem-per-cpu=50"]}}
    capped = hungry | {"retry": {"times": 3, "max_memory": "120M"}}
    jobs = {"a": hungry | {"array": "1-2"}, "b": per_cpu, "c": capped, "ok": {"after": ["a", "b"]}}
    run = unattended(slurm, counted(jobs))
    assert ran(slurm) == once("a1", "a1", "a2", "b", "b", "c", "c", "ok")
    jobs = slurm.jobs(run)
    assert [megabytes(jobs[name]) for name in ("a[1]", "a[2]", "b", "c")] == [[100, 200], [100], [100, 200], [100, 120]]
    assert (tries(jobs["a[1]"])[0], jobs["a[1]"]["reason"]) == ("out of memory", "try 2 of 3, 200M")
    assert (jobs["c"]["state"], tries(jobs["c"])[0]) == ("failed", "out of memory")


def test_growth_stops_at_what_the_queue_gives_and_a_job_at_its_limit_still_starts(slurm):
    killed = {"memory": "12000M", "retry": 3, "run": "kill -KILL $BASHPID"}
    longest = {"queue": "debug", "time": "30m", "retry": 1}
    jobs = slurm.jobs(unattended(slurm, counted({"a": killed, "b": longest})))
    assert (jobs["a"]["state"], megabytes(jobs["a"])) == ("failed", [12000, 16000])
    assert (jobs["b"]["state"], tries(jobs["b"], "time_seconds")) == ("done", [1800])


def test_the_step_that_outlives_a_memory_kill_leaves_the_works_own_srun_as_it_is(slurm):
    job = {"nodes": 2, "tasks": 4, "run": "srun bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort; cat; pwd; umask"}
    run = unattended(slurm, counted({"plain": job, "retried": job | {"retry": 1}}))
    plain, retried = (re.sub(r"n\d", "n", hpctui("logs", f"{run}/{name}").stdout) for name in ("plain", "retried"))
    assert plain == retried
    assert plain.startswith("0 n\n1 n\n2 n\n3 n\n")


@pytest.mark.parametrize("transfer", [{}, {"transfer_input": []}], ids=["shared", "transferred"])
def test_htcondor_gives_more_memory_to_a_job_that_was_held_for_it(use_cluster, transfer):
    pool = use_cluster("htcondor")
    # The testbed enforces no memory, so the job's own policy stands in for the pool's.
    policy = ["periodic_hold = JobStatus == 2 && RequestMemory < 200", 'periodic_hold_reason = "memory limit exceeded"']
    work = 'grep -qx "RequestMemory = 256" "$_CONDOR_JOB_AD" || sleep 600'
    flow = {"memory": "128M", "retry": 2, "run": work, "htcondor": {"directives": policy} | transfer}
    [job] = pool.jobs(unattended(pool, json.dumps(flow))).values()
    assert (job["state"], megabytes(job), tries(job)[0]) == ("done", [128, 256], "out of memory")
    assert len(set(tries(job, "id"))) == 2


def test_a_packed_task_is_tried_again_alone(cluster):
    work = f"{TRY.format('a')}; case $HPCTUI_INDEX.$try in 2.1 | 4.*) exit 3 ;; 3.1) sleep 600 ;; esac"
    job = {"array": "1-5", "pack": {"tasks": 5, "at_once": 2}, "time": "4s", "retry": 1, "run": work}
    run = unattended(cluster, counted({"a": job, "b": {"array": "1-5", "after_each": "a"}}))
    assert ran(cluster) == once("a1", "a2", "a2", "a3", "a3", "a4", "a4", "a5", "b1", "b2", "b3", "b5")
    jobs = cluster.jobs(run)
    assert [jobs[f"a[{n}]"]["state"] for n in range(1, 6)] == ["done", "done", "done", "failed", "done"]
    assert (tries(jobs["a[3]"])[0], tries(jobs["a[3]"], "time_seconds")) == ("time limit", [4, 8])
    assert hpctui("logs", f"{run}/a[2]", "--try", 2).stdout == "out 2\n"


def test_a_pack_that_is_killed_for_memory_goes_on_with_more_and_its_idle_tasks_lose_no_try(slurm):
    job = {"array": "1-3", "pack": 3, "memory": "100M", "retry": 1, "run": f"((HPCTUI_INDEX != 2)) || {TAKE_150M}"}
    jobs = slurm.jobs(unattended(slurm, counted({"a": job})))
    assert ran(slurm) == once("a1", "a2", "a2", "a3")
    assert [tries(job, "state") for job in jobs.values()] == [["done"], ["failed", "done"], ["done"]]
    assert megabytes(jobs["a[2]"]) == [100, 200]


SAVER = """
trap 'echo cleaned' EXIT
python3 -c '
import pathlib, signal, sys, time
saved = pathlib.Path("saved")
count = int(saved.read_text()) if saved.exists() else 0
signal.signal(signal.SIGUSR1, lambda *_: (time.sleep(1), saved.write_text(str(count + 1)), sys.exit(0)))
print("from", count, flush=True)
time.sleep(600 * (count < 2))' | cat
"""


def test_work_that_saves_and_exits_with_0_starts_again_until_it_ends_by_itself(cluster):
    job = {"time": "1m", "checkpoint": {"before": "52s"}, "retry": 0, "run": SAVER, "creates": ["saved"]}
    run = unattended(cluster, counted({"a": job, "b": {"after": "a"}}))
    assert cluster.sh("cat ran").split() == ["a", "a", "a", "b"]
    assert hpctui("logs", f"{run}/a").stdout == "".join(f"from {n}\ncleaned\n" for n in range(3))
    job = cluster.jobs(run)["a"]
    assert (job["state"], tries(job)) == ("done", ["stopped at a checkpoint"] * 2 + ["try 3"])


def test_running_out_of_checkpoints_is_a_failure_whatever_the_work_exits_with(cluster):
    job = {"time": "1m", "checkpoint": {"before": "56s", "times": 1, "signal": "TERM"}}
    run = unattended(
        cluster, counted({"a": job | {"run": "trap 'exit 0' TERM; sleep 600 & wait"}, "b": {"after": "a"}})
    )
    assert ran(cluster) == once("a", "a")
    assert cluster.states(run) == {"a": "failed", "b": "blocked"}
    assert "`checkpoint.times` is used up" in cluster.jobs(run)["a"]["reason"]


def test_a_checkpoint_works_for_a_job_that_cannot_see_the_workdir(use_cluster):
    pool = use_cluster("htcondor")
    pool.sh("echo 0 > saved")
    flow = {"time": "1m", "checkpoint": {"before": "52s"}, "run": SAVER}
    run = unattended(pool, json.dumps(flow | {"htcondor": {"transfer_input": ["saved"], "transfer_output": ["saved"]}}))
    assert [tries(job, "state") for job in pool.jobs(run).values()] == [["failed", "failed", "done"]]
    assert hpctui("logs", run, "--try", 2).stdout == "from 1\ncleaned\n"


@pytest.mark.parametrize("how", ["hpctui", "natively"])
def test_a_cancel_is_final_even_if_the_work_fails_on_it(cluster, how):
    run = cluster.submit(counted({"a": {"retry": 5, "run": "trap 'exit 1' TERM; sleep 600 & wait"}}))
    eventually(lambda: ran(cluster))
    id = eventually(lambda: (job := cluster.jobs(run)["a"])["state"] == "running" and job["id"])
    local = f"echo '[[{id}, 0, 0]]' | {Local.list_jobs.removesuffix('live')} cancel"
    native = {"slurm": f"scancel {id}", "htcondor": f"condor_rm {id}", "local": local}[cluster.scheduler]
    hpctui("cancel", run) if how == "hpctui" else cluster.sh(native)
    eventually(lambda: not cluster.queued(run))
    hpctui("wait", run, "--timeout", "90", code=1)
    assert (cluster.states(run), ran(cluster)) == ({"a": "cancelled"}, once("a"))


@pytest.mark.parametrize("how", ["hpctui", "natively"])
def test_a_cancel_between_two_tries_is_final(slurm, how):
    run = slurm.submit(
        counted({"a": {"retry": 5, "run": "scontrol hold $SLURM_JOB_ID; exit 1"}, "b": {"after_any": "a"}})
    )
    eventually(lambda: (job := slurm.jobs(run)["a"])["reason"] and job["reason"].startswith("try 2 of 6"))
    hpctui("cancel", f"{run}/a") if how == "hpctui" else slurm.sh(f"scancel {slurm.jobs(run)['a']['id']}")
    hpctui("wait", run, "--timeout", "90", code=1)
    assert slurm.states(run) == {"a": "cancelled", "b": "done"}


def test_notify_hears_only_of_the_last_failure(cluster, tmp_path):
    told = tmp_path / "told"
    settings = config_path(None)
    settings.write_text(settings.read_text() + f"notify: [sh, -c, 'cat >> {told}']\n")
    said = hpctui("submit", cluster.write(counted({"a": {"retry": 2, "run": "exit 3"}})), "--wait", code=1).stderr
    assert ran(cluster) == once("a", "a", "a")
    events = [(each["event"], each["jobs"][0]["reason"]) for each in map(json.loads, told.read_text().splitlines())]
    assert events == [(event, "exit code 3; try 3 of 3") for event in ("job_failed", "run_ended")]
    assert said.count("1 failed") == 1


def test_a_count_that_cannot_be_written_ends_the_tries(cluster):
    spoil = "cd hpctui-runs/*/try1/tasks/a; rm 0.tries; mkdir 0.tries; exit 3"
    run = unattended(cluster, counted({"a": {"retry": 5, "run": spoil}}))
    hpctui("wait", run, "--timeout", "90", code=1)
    assert ran(cluster) == once("a")


def test_the_schedulers_own_requeue_is_a_try_and_never_repeats_a_success(slurm):
    waiting = {"run": UNTIL_GO}
    jobs = {"plain": waiting, "none": waiting | {"retry": 0}, "one": waiting | {"retry": 1}, "done": {"retry": 1}}
    run = slurm.submit(counted(jobs))
    slurm.reaches(run, {"done": "done"})
    eventually(lambda: len(ran(slurm)) == 4)
    ids = {name: job["id"] for name, job in slurm.jobs(run).items()}
    assert "disabled" in slurm.sh(f"scontrol requeue {ids['none']} 2>&1; true")
    slurm.sh(f"scontrol requeue {ids['plain']},{ids['one']},{ids['done']}")
    eventually(lambda: ran(slurm)["plain"] == ran(slurm)["one"] == 2)
    slurm.sh(f"scontrol requeue {ids['one']}")
    eventually(lambda: len(slurm.queued(run)) == 2)
    slurm.sh("touch go")
    hpctui("wait", run, code=1)
    assert ran(slurm) == once("plain", "plain", "none", "one", "one", "done")
    jobs = slurm.jobs(run)
    assert [job["state"] for job in jobs.values()] == ["done", "done", "failed", "done"]
    assert [tries(jobs[name])[0] for name in ("plain", "one")] == ["interrupted"] * 2


@pytest.mark.parametrize(("retry", "starts", "state"), [(0, 1, "failed"), (1, 2, "done")])
def test_an_eviction_by_htcondor_is_a_try(use_cluster, retry, starts, state):
    pool = use_cluster("htcondor")
    run = pool.submit(counted({"a": {"retry": retry, "run": f"{TRY.format('a')}; ((try > 1)) || sleep 600"}}))
    eventually(lambda: ran(pool))
    pool.sh(f"condor_vacate_job {eventually(lambda: (job := pool.jobs(run)['a'])['started'] and job['id'])}")
    eventually(lambda: not pool.queued(run))
    job = pool.jobs(run)["a"]
    assert (job["state"], ran(pool)["a"], tries(job)[0]) == (state, starts, "interrupted")


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_where_a_job_cannot_start_again_a_live_client_does_it(use_cluster, scheduler, monkeypatch):
    impatient(monkeypatch)
    cluster = use_cluster(scheduler, setup=[NO_REQUEUE])
    monkeypatch.setattr(Local, "dialect", replace(Local.dialect, again="hpctui_again() { return 1; }"))
    work = f"{TRY.format('a')}; case $HPCTUI_INDEX.$try in 2.1) sleep 600 ;; 2.2) exit 1 ;; esac"
    jobs = {"a": {"array": "1-2", "retry": 2, "time": "3s", "run": work}, "each": {"array": "1-2", "after_each": "a"}}
    jobs |= {"ok": {"after": "a"}, "any": {"after_any": "ok"}, "rescue": {"after_failed": "a"}}
    run = unattended(cluster, counted(jobs))
    assert ran(cluster) == once("a1", "a2", "each1")
    assert (
        cluster.jobs(run)["a[2]"]["reason"] == "try 2 of 3, 6s; its next try goes in while the dashboard or `wait` runs"
    )
    hpctui("wait", run, "--timeout", "180")
    assert ran(cluster) == once("a1", "a2", "a2", "a2", "each1", "each2", "ok", "any")
    job = cluster.jobs(run)["a[2]"]
    assert (tries(job), tries(job, "time_seconds")) == (["time limit", "exit code 1", "try 3 of 3, 6s"], [3, 6, 6])
    assert len(cluster.jobs(run)["ok"]["attempts"]) == 1


def test_a_retry_whose_submission_is_lost_keeps_its_grown_time_and_its_count(use_cluster, monkeypatch):
    impatient(monkeypatch)
    losing = """if [[ $* == */a.try2.sh ]]; then echo 'sbatch: error: Socket timed out' >&2; return 1; fi; real "$@" """
    slurm = use_cluster("slurm", setup=[NO_REQUEUE, sbatch_as(losing)])
    work = f"{TRY.format('a')}; ((try > 1)) || sleep 600; false"
    run = slurm.finish(counted({"a": {"retry": 1, "time": "3s", "run": work}}), code=1)
    assert ran(slurm) == once("a", "a")
    assert slurm.sh(f"ls hpctui-runs/{run}/try2/revoked").split() == ["a.try2"]
    assert tries(slurm.jobs(run)["a"], "time_seconds")[-1] == 6


def test_what_goes_in_anew_behind_a_retry_stays_altered_and_released(use_cluster, monkeypatch):
    impatient(monkeypatch)
    slurm = use_cluster("slurm", setup=[NO_REQUEUE])
    jobs = {"a": {"retry": 1, "run": f"{UNTIL_GO}; first() {{ mkdir once; }}; if first; then exit 1; fi"}}
    run = slurm.submit(counted(jobs | {"b": {"after": "a", "hold": True, "memory": "100M"}}))
    with connect() as cluster:
        cluster.select(f"{run}/b").alter(memory="200M")
    hpctui("release", f"{run}/b")
    slurm.sh("touch go")
    hpctui("wait", run, "--timeout", "120")
    assert ran(slurm) == once("a", "a", "b")
    assert megabytes(slurm.jobs(run)["b"]) == [200]


def test_a_live_client_counts_the_tries_of_a_script_that_is_killed(local, monkeypatch):
    impatient(monkeypatch)
    run = local.finish(counted({"a": {"retry": 2, "run": "kill -KILL 0"}}), code=1)
    assert (ran(local), local.states(run)) == (once("a", "a", "a"), {"a": "failed"})


@pytest.mark.parametrize(
    ("keys", "line", "words"),
    [
        ("retry:\n  times: 2\n  on: [typo]", 5, '"typo" is not known'),
        ("retry:\n  times: 2\n  memory: 0.5x", 5, "must be from 1x"),
        ("retry:\n  times: 2\n  memory: 8G", 5, "is not a factor"),
        ("retry:\n  times: 2\n  max_time: 1m", 5, "is less than the job's own time"),
        ("retry: -1", 3, "must be 0 or more"),
        ("retry: {on: [time]}", 3, "needs times"),
        ("checkpoint:\n  before: 2h", 4, "must be shorter than the job's time"),
        ("checkpoint: SIGUSR1", 3, "USR1"),
        ("array: 1-4\npack: 2\ncheckpoint: USR1", 5, "can't go with `pack`"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(local, keys, line, words):
    said = hpctui("submit", local.write(f"run: touch ran\ntime: 1h\n{keys}\n"), code=2).stderr
    assert f"flow.yaml:{line}:" in said
    assert words in said


@pytest.mark.parametrize("keys", ["checkpoint: USR1", "retry: {times: 2, on: [failure]}"])
@pytest.mark.parametrize(("scheduler", "warned"), [("lsf", False), ("gridengine", False), ("pbs", True)])
def test_tries_that_need_nothing_more_need_a_client_only_on_pbs(local, keys, scheduler, warned):
    said = hpctui("render", local.write(f"run: ./work\ntime: 1h\n{keys}\n"), "--scheduler", scheduler).stderr
    assert ("only while the dashboard" in said) == warned


@pytest.mark.parametrize(("scheduler", "words"), [("lsf", "more memory or time"), ("pbs", "another try")])
def test_lsf_and_pbs_say_which_tries_need_a_client(local, scheduler, words):
    flow = local.write("run: ./work\nretry: 2\n")
    assert f"{words} only while the dashboard" in hpctui("render", flow, "--scheduler", scheduler).stderr
    forbidding = hpctui("render", local.write("run: ./work\nretry: 0\n"), "--scheduler", scheduler)
    assert re.search(r"(?m)^(#BSUB -rn|#PBS -r n)$", forbidding.stdout)
    assert "dashboard" not in forbidding.stderr
