"""The commands and the dashboard on stand-ins for the scheduler's commands, with the jobs' scripts run under bash."""

import getpass
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from hpctui.schedulers.registry import SCHEDULERS
from tests.schedulers.pbs.replies import as_dsv, exact, jobs_of, torque_job
from tests.support.cluster import hpctui
from tests.support.dashboard import dashboard
from tests.support.replay import reply
from tests.support.waiting import eventually

CHAIN = """
jobs:
  a: {array: 1-2, run: "[[ $HPCTUI_INDEX == 2 || -e fixed ]] || exit 3"}
  b: {after: [a], run: touch b-worked}
  c: {after_any: [b], run: touch c-worked}
"""


def detected():
    probes = {name: f"{{ {each.probe}; }} >/dev/null 2>&1" for name, each in SCHEDULERS.items()}
    return [name for name in ("pbs", "torque") if not subprocess.run(["bash", "-c", probes[name]]).returncode]


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        (exact("version-qstat"), ["pbs"]),
        # The others are invented.
        (reply("", "Version: 6.1.3\nCommit: 0123abc\n"), ["torque"]),
        (reply("version: 2.5.12\n"), ["torque"]),
        (reply("", "Unknown option: version\nUsage:\n    qstat [-f] [-a|-i|-r]\n", 2), []),
        (reply("slurm 24.11.5\n"), []),
        (reply("", 'SGE 8.1.9\nusage: qstat [options]\nerror: unknown option "--version"\n', 1), []),
    ],
)
def test_detection(pbs, answer, found):
    pbs.answer("qstat --version", answer)
    assert detected() == found


def test_detection_on_a_recorded_torque(pbs, samples):
    pbs.answer("qstat --version", reply("", (samples / "torque/qsub_version.stderr.txt").read_text()))
    assert detected() == ["torque"]


def test_after_each_waits_for_the_whole_parent_and_checks_the_partners(either):
    either.accepts(a="310[]", b="311[]")
    run = either.submit("""
        jobs:
          a: {sweep: {sample: [S1, S2, S3]}, run: '[ $sample != S3 ]'}
          b: {sweep: {sample: [S2, S3]}, after_each: a, run: touch $sample; echo $sample, logs: of $sample}
    """)
    assert either.depend("b") == {"pbs": "afterany:310[]", "torque": "afteranyarray:310[]"}[either.scheduler]
    assert [either.execute("a", slot) for slot in (1, 2, 3)] == [0, 0, 1]
    assert [either.execute("b", slot) for slot in (1, 2)] == [0, 1]
    assert either.files() & {"S2", "S3"} == {"S2"}
    assert either.sh(f"cat 'of S2/{run}.b.1.out'") == "S2\n"


def test_a_job_gets_its_arguments_and_the_submitters_environment(either, monkeypatch):
    monkeypatch.setenv("SECRET", 'it\'s "a",\nb $c')
    monkeypatch.setenv("TMPDIR", "/tmp")
    monkeypatch.setenv("PBS_JOBID", "1.outer")
    either.configure(workdir=(workdir := str(either.folder / "fit(v2) x, é")))
    either.workdir = workdir
    either.accepts(a="310")
    run = either.submit("""
        jobs:
          a:
            command: [bash, -c, 'printf "[%s]" "$@" "$SECRET" "$TMPDIR"', _, a b, say "hi", it's, $(Process)]
    """)
    assert either.execute("a") == 0
    assert hpctui("logs", f"{run}/a").stdout == '[a b][say "hi"][it\'s][$(Process)][it\'s "a",\nb $c][/var/tmp]'
    assert either.jobs(run)["a"].items() >= {"id": "310", "state": "done"}.items()
    assert either.sh("stat -c %a hpctui-runs/*/try1/scripts/a.env") == "600\n"
    assert either.sh("ls hpctui-runs/*/try1/tasks/a").endswith(".310\n")
    hpctui("clean", run, "--yes")
    assert not any(path.endswith(".env") for path in either.files())


def test_a_child_does_no_work_after_a_failed_task_and_what_must_run_still_does(either):
    either.accepts(a="1037[]", b="1038", c="1039")
    run = either.submit(CHAIN)
    assert either.depend("b") == ("afterany:1037[]" if either.scheduler == "pbs" else "afteranyarray:1037[]")
    assert either.depend("c") == "afterany:1038"
    assert [either.execute("a", 1), either.execute("a", 2), either.execute("b"), either.execute("c")] == [3, 0, 1, 0]
    assert "c-worked" in either.files() and "b-worked" not in either.files()
    assert either.states(run) == {"a[1]": "failed", "a[2]": "done", "b": "blocked", "c": "done"}
    assert [job["id"] for job in either.jobs(run).values()][:2] == ["1037[1]", "1037[2]"]


def test_afterok_on_an_array_is_not_trusted(pbs):
    """The recording has PBS start the child because the last task to end succeeded."""
    pbs.accepts(a="1037[]", b="1038")
    run = pbs.submit(CHAIN.partition("  c:")[0])
    assert pbs.depend("b") == "afterok:1037[]"
    assert [pbs.execute("a", 1), pbs.execute("a", 2), pbs.execute("b")] == [3, 0, 1]
    pbs.lists(pbs.recorded_as("a", "dep-afterok-array-failure-ends-first") | pbs.recorded_as("b", "final-exit3"))
    assert pbs.states(run) == {"a[1]": "failed", "a[2]": "done", "b": "blocked"}
    assert "b-worked" not in pbs.files()

    pbs.sh("touch fixed")
    pbs.accepts(a_try2="1040", b_try2="1041")
    hpctui("rerun", run)
    assert "-J" not in Path(pbs.workdir, pbs.qsub("a.try2")[-1]).read_text()
    assert [pbs.execute("a.try2"), pbs.execute("b.try2")] == [0, 0]
    assert set(pbs.states(run).values()) == {"done"}


def test_a_task_that_had_succeeded_stays_done_when_its_array_is_deleted(pbs):
    pbs.accepts(a="1057[]")
    run = pbs.submit("jobs: {a: {array: 1-3, run: 'true'}}")
    pbs.execute("a", 1)
    pbs.lists(pbs.recorded_as("a", "array-partly-done-after-qdel"))
    assert pbs.states(run) == {"a[1]": "done", "a[2]": "cancelled", "a[3]": "cancelled"}


def test_a_renumbered_array_keeps_its_indices(pbs):
    pbs.accepts(a="17[]")
    run = pbs.submit("jobs: {a: {array: '3,4,9', run: echo $HPCTUI_INDEX}}")
    assert pbs.execute("a", 2) == 0
    assert hpctui("logs", f"{run}/a[9]").stdout == "9\n"


@pytest.mark.parametrize(("keys", "job_id", "slot"), [("", "310", None), ("array: '7,9,20', ", "310[]", 1)])
def test_with_no_history_a_time_limit_is_read_from_the_report(pbs, keys, job_id, slot):
    pbs.accepts(a=job_id)
    run = pbs.submit(f"jobs: {{a: {{{keys}run: exit 143}}}}")
    pbs.answer("qstat -E -x", exact("history-off-x"))
    pbs.execute("a", slot)
    said = exact("history-off-walltime-files").text.partition(".report:")[2].splitlines()[0]
    report = re.search(r"#PBS -o (\S+)", Path(pbs.workdir, pbs.qsub("a")[-1]).read_text())[1]
    Path(pbs.workdir, report.replace("^array_index^", str(slot))).write_text(said)
    [reason] = [job["reason"] for job in pbs.jobs(run).values() if job["state"] == "failed"]
    assert "time limit" in reason


def test_a_dropped_dependent_is_never_done(pbs):
    pbs.accepts(a="46", b="54")
    run = pbs.submit("jobs: {a: {run: 'true'}, b: {after: [a], run: 'true'}}")
    pbs.execute("a")
    pbs.lists(pbs.recorded_as("a", "final-exit0") | pbs.recorded_as("b", "dep-on-unknown"))
    assert pbs.states(run) == {"a": "done", "b": "blocked"}
    hpctui("wait", run, code=1)


def test_a_blocked_job_is_removed_only_if_that_strands_nothing(pbs):
    pbs.accepts(a="47", b="48", c="49", d="50")
    jobs = "a: {run: exit 3}, b: {after: [a], run: x}, c: {after_any: [b], run: x}, d: {after: [a], run: x}"
    run = pbs.submit(f"jobs: {{{jobs}}}")
    pbs.execute("a")
    waiting = pbs.recorded_as("c", "state-H-depend", depend="afterany:48.pbs01@pbs01")
    pbs.lists(pbs.recorded_as("b", "state-Q-stopped") | waiting | pbs.recorded_as("d", "state-Q-stopped"))
    eventually(lambda: hpctui("wait", run, "--timeout", "4", code=3) and pbs.calls("qdel"))
    assert {tuple(call.argv) for call in pbs.calls("qdel")} == {("qdel", "50.pbs01")}


def test_a_job_held_behind_a_deleted_parent_is_sent_anew_and_its_first_copy_does_no_work(pbs):
    pbs.accepts(a="50", b="64", c="66", b_try2="65", c_try2="67")
    run = pbs.submit("jobs: {a: {run: x}, b: {after_any: a, run: echo >>b}, c: {after: b, run: 'true'}}")
    waiting = pbs.recorded_as("c", "state-H-depend", depend="afterok:64.pbs01@pbs01")
    pbs.lists(pbs.recorded_as("a", "final-qdel-queued") | pbs.recorded_as("b", "dep-afterany-parent-deleted") | waiting)
    eventually(lambda: hpctui("wait", run, "--timeout", "5", code=3) and len(pbs.calls("qsub")) >= 5)
    assert (pbs.depend("b.try2"), pbs.depend("c.try2")) == ("", "afterok:65")
    assert [pbs.execute(token) for token in ("b", "b.try2", "c", "c.try2")] == [1, 0, 1, 0]
    assert (pbs.sh("wc -l <b"), pbs.states(run)) == ("1\n", {"a": "cancelled", "b": "done", "c": "done"})
    assert {"64.pbs01", "66.pbs01"} <= {word for call in pbs.calls("qdel") for word in call.argv}


@pytest.mark.parametrize("case", ["history-off-child-of-finished-qstat", "child-of-exiting-parent-in-a-run"])
def test_a_child_that_is_lost_as_its_parent_ends_is_sent_anew_before_submit_returns(pbs, case):
    """The parent runs just before the child's qsub. PBS then drops the child, or holds it for ever."""
    child = "1061" if "exiting" in case else "941"
    pbs.accepts(a="1024", b=child, b_try2="2000")
    start = "PBS_O_WORKDIR=$PWD PBS_JOBID=1024 bash hpctui-runs/*/try1/scripts/a.sh"
    pbs.configure(setup=[f'qsub() {{ [[ $* == */b.sh ]] && {start} && touch ~/sent; command qsub "$@"; }}'])
    pbs.answer("qselect", reply(), reply(f"{child}.pbs7\n"))
    said = exact(case)
    now = time.asctime(time.gmtime())
    text = re.sub(r"ctime=[^|]*", f"ctime={now}", said.text).replace("erin@", f"{getpass.getuser()}@")
    text = re.sub(r"Job_Name=j[0-9]+", "Job_Name=b", re.sub(r"\|(Submit_arguments|Variable_List)=[^|]*", "", text))
    pbs.answer("qstat -E", reply(text, said.stderr.decode(), said.code))
    run = pbs.submit("jobs: {a: {run: 'true'}, b: {after: a, run: 'true'}}")
    assert (pbs.depend("b.try2"), pbs.execute("b"), pbs.execute("b.try2")) == ("", 1, 0)
    assert pbs.states(run) == {"a": "done", "b": "done"}


def test_cancelling_a_waiting_job_sends_anew_what_pbs_would_drop_with_it_and_keeps_its_hold(either):
    either.accepts(a="47", b="48", c="49", c_try2="50")
    run = either.submit("jobs: {a: {run: x}, b: {after: a, run: x}, c: {after_any: b, hold: true, run: x}}")
    hpctui("cancel", f"{run}/b", code=None)
    assert either.execute("c") == 1
    assert "#PBS -h" in Path(either.workdir, either.qsub("c.try2")[-1]).read_text()


def test_logs_need_no_server_and_a_scripts_log_gets_its_folder(pbs):
    pbs.accepts(a="310", b="311")
    run = pbs.submit("jobs: {a: {run: echo hi}, b: {run: x, pbs: {directives: [-o out/b.txt]}}}")
    pbs.execute("a")
    pbs.answer("q(stat|select)", exact("down-qstat"))
    assert (hpctui("logs", f"{run}/a").stdout, pbs.sh("ls -d out")) == ("hi\n", "out\n")


def test_such_a_job_is_released_by_stating_its_dependency_again(pbs):
    pbs.accepts(a="50", b="64")
    run = pbs.submit("jobs: {a: {run: x}, b: {after_any: [a], run: 'true'}}")
    deleted = pbs.recorded_as("a", "final-qdel-queued")
    pbs.lists(deleted | pbs.recorded_as("b", "dep-afterany-parent-deleted"))
    pbs.answer("qalter", reply("", "qalter: Unauthorized Request  64.pbs01\n", 159))  # invented
    assert "Unauthorized Request" in hpctui("release", f"{run}/b", code=1).output
    assert [call.argv for call in pbs.calls("qalter")] == [["qalter", "-W", "depend=afterany:50.pbs01", "64.pbs01"]]
    assert (pbs.calls("qrls"), pbs.execute("b")) == ([], 0)


def test_torque_is_never_asked_to_wait_for_an_array_and_a_plain_job(torque):
    torque.accepts(a="1[]", b="2[]", c="3")
    run = torque.submit("jobs: {a: {run: 'true'}, b: {array: '5', run: 'true'}, c: {after: [a, b], run: 'true'}}")
    assert torque.depend("c") == "afteranyarray:1[]:2[]"
    torque.lists({"1[0].pbs01": torque_job("R", job_array_id=0, submit_args=torque.qsub("a")[-1])})
    assert torque.states(run)["a"] == "running"
    assert [torque.execute("a", 0), torque.execute("b", 5), torque.execute("c")] == [0, 0, 0]
    torque.lists({})
    assert torque.states(run) == {"a": "done", "b[5]": "done", "c": "done"}


@pytest.mark.parametrize(
    ("name", "state", "code"),
    [
        ("qsub-plain", "pending", 0),
        ("qsub-unknown-queue", "failed", 1),
        ("qsub-over-queue-walltime", "failed", 1),
        ("qsub-ngpus-undefined", "failed", 1),
        ("qsub-over-max-queued", "failed", 1),  # with none of the user's jobs queued, no room would ever come
        ("down-qsub", "unconfirmed", 3),
    ],
)
def test_qsubs_replies(pbs, name, state, code):
    pbs.answer("qsub", exact(name))
    assert pbs.states(pbs.submit("jobs: {a: {run: x}}", code=code)) == {"a": state}


def test_torques_recorded_refusals(torque, samples):
    data = json.loads((samples / "torque/qsub_exceeds_resources.reply.json").read_text())
    torque.answer("qsub", reply(data["stdout"], data["stderr"], data["exit_code"]))
    assert torque.states(torque.submit("jobs: {a: {run: x}}", code=1)) == {"a": "failed"}
    torque.answer("qsub", reply("", (samples / "torque/qsub_invalid_credential.txt").read_text(), 173))
    assert torque.states(torque.submit("jobs: {a: {run: x}}", code=3)) == {"a": "unconfirmed"}


def test_a_job_whose_reply_was_lost_is_found_by_its_script(pbs):
    pbs.accepts(a="39[]")
    pbs.answer("qsub", exact("down-qsub"))
    run = pbs.submit("jobs: {a: {array: 1-3, run: x}}", code=3)
    pbs.lists(pbs.recorded_as("a", "qstat-array-t"))
    assert pbs.states(run) == {"a[1]": "done", "a[2]": "failed", "a[3]": "running"}


def test_outside_jobs(pbs):
    pbs.lists(jobs_of("live-qstat-qselect-json") | jobs_of("final-walltime"))
    summary = json.loads(hpctui("status", "--summary", "--json").stdout)
    assert summary.items() >= {"running": 4, "suspended": 1, "held": 1, "pending": 6}.items()
    assert "time limit" in hpctui("status", "43.pbs01").stdout
    assert pbs.states("38[2]") == {"mixed[2]": "failed"}
    assert pbs.states("38") == pbs.states("38[]")
    assert list(pbs.states("38[1-2]")) == ["mixed[1]", "mixed[2]"]
    pbs.answer("qstat", as_dsv("down-qstat"))
    assert "cannot connect" in hpctui("status", code=3).stderr


async def test_the_dashboard_on_pbs(pbs):
    pbs.lists(jobs_of("live-qstat-qselect-json"))
    async with dashboard(size=(150, 50)) as screen:
        await screen.sees_row("toobig", "no nodes fit")
        await screen.sees_row("susp", state="suspended")
        await screen.sees_row("thr", "39[]", state="running")
        await screen.select("held")
        await screen.press("c")
        await screen.sees("Cancel")
        await screen.press("y")
        await screen.until(lambda: pbs.calls("qdel"))
        assert pbs.calls("qdel")[0].argv == ["qdel", "34.pbs01"]


async def test_the_dashboard_on_torque(torque, samples):
    torque.lists({})
    recording = (samples / "torque/qstat_x_arrays.xml").read_text()
    user = torque.sh("id -un").strip()
    torque.answer("qstat -f", reply(recording.replace("user010@", f"{user}@").replace("usr11@", f"{user}@")))
    async with dashboard(size=(150, 50)) as screen:
        await screen.sees_row("int_tmux", "665199", state="running")
        await screen.sees_row("map_It3_Ir4", state="pending")


def test_what_directives_set_beats_the_submitters_environment(pbs, monkeypatch):
    for name in ("FOO", "BAR", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "shell")
    pbs.accepts(a="310")
    pbs.submit("jobs: {a: {run: env >seen, cpus: 2, pbs: {directives: ['-v FOO=directive,BAR']}}}")
    assert pbs.execute("a", FOO="directive", OMP_NUM_THREADS="2") == 0
    assert {"FOO=directive", "OMP_NUM_THREADS=2", "BAR=shell"} <= set(pbs.sh("cat seen").splitlines())
