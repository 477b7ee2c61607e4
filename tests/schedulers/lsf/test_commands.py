"""The real commands against stand-ins for LSF's. Scripts run under bash; rows of our own jobs are invented."""

import getpass
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from hpctui.schedulers.lsf.adapter import Lsf
from tests.schedulers.lsf.invented import bjobs, row
from tests.support.cluster import hpctui
from tests.support.replay import recorded, reply

CHAIN = "jobs: {a: {run: 'true'}, b: {run: 'true', after: [a]}}"


def lava(case):
    return recorded(f"openlava/{case}")


def outside(target):
    return [(job["state"], job["reason"]) for job in json.loads(hpctui("status", target, "--json").stdout)]


def test_and_case_14_a_job_goes_on_stdin_and_is_followed_to_its_end(lsf, monkeypatch):
    monkeypatch.setenv("BSUB_QUIET", "1")
    run = lsf.submit("run: echo out $LSB_NTRIES; echo err >&2")
    [call] = lsf.calls("bsub")
    assert (call.argv, call.env["LSB_NTRIES"]) == (["bsub"], "1")
    assert "BSUB_QUIET" not in call.env
    assert call.env.get("TZ") != "UTC0"

    lsf.answer("bjobs", bjobs(lsf.row(501, "RUN")))
    assert lsf.states(run) == {"flow": "running"}
    lsf.answer("bjobs", reply())
    assert "printed nothing" in hpctui("status", run, code=3).stderr
    hpctui("clean", run, "--yes", code=3)
    lsf.answer("bjobs", bjobs(lsf.row(501, "UNKWN")))
    [(state, reason)] = outside(run)
    assert state == "running"
    assert reason.startswith("host unreachable")

    assert lsf.execute(501) == 0
    lsf.answer("bjobs", bjobs(lsf.row(501, "DONE")))
    hpctui("wait", run)
    assert (hpctui("logs", run).stdout, hpctui("logs", run, "--stderr").stdout) == ("out\n", "err\n")


def test_a_script_can_go_by_path(lsf):
    run = lsf.submit("{run: 'true', lsf: {script_by: path}}")
    assert [(call.argv, call.stdin) for call in lsf.calls("bsub")] == [
        (["bsub", f"hpctui-runs/{run}/try1/scripts/flow.sh"], "")
    ]


def test_an_array_from_0_keeps_its_indices_and_only_the_failed_task_is_rerun(lsf):
    run = lsf.submit("{array: 0-2, run: 'echo task $HPCTUI_INDEX; ((HPCTUI_INDEX != 0))'}")
    assert [lsf.execute(501, slot) for slot in lsf.slots(501)] == [1, 0, 0]
    assert lsf.states(run) == {"flow[0]": "failed", "flow[1]": "done", "flow[2]": "done"}
    assert hpctui("logs", f"{run}/flow[2]").stdout == "task 2\n"
    hpctui("rerun", run)
    assert '#BSUB -J "flow[1]"' in lsf.script(502)
    assert lsf.execute(502, 1) == 1


def test_cancelling_a_task_names_lsfs_index(lsf):
    run = lsf.submit("{array: 0-1, run: 'true'}")
    before = bjobs(*(lsf.row(501, "PEND", jobindex=at) for at in (1, 2)))
    killed = lsf.row(501, "EXIT", jobindex=1, exit_reason="TERM_OWNER: job killed by owner")
    lsf.answer("bjobs", before, before, bjobs(killed, lsf.row(501, "PEND", jobindex=2)))
    lsf.answer("bkill", reply("Job <501[1]> is being terminated\n"))
    hpctui("cancel", f"{run}/flow[0]")
    assert [call.argv for call in lsf.calls("bkill")] == [["bkill", "501[1]"]]
    assert lsf.states(run) == {"flow[0]": "cancelled", "flow[1]": "pending"}


def test_replicates_and_awkward_arguments(lsf):
    arguments = ["a b", 'say "hi"', "it's", "$(Process)", "x\n#BSUB -q other", "%J", "é\\"]
    command = ["bash", "-c", 'printf "%s\\0" "$@" >got', "-", *arguments]
    lsf.submit(json.dumps({"replicates": 2, "cwd": "fit(v2) x", "command": command}))
    assert "\n#BSUB -q" not in lsf.script(501)
    for slot in lsf.slots(501):
        assert lsf.execute(501, slot) == 0
        assert Path(lsf.workdir, f"fit(v2) x/rep{slot}/got").read_text().split("\0")[:-1] == arguments


def test_an_own_script_sees_its_own_indices_when_they_are_renumbered(lsf):
    lsf.write('#!/bin/sh\n#BSUB -J "fit[7-900:3]"\necho $LSB_JOBINDEX\n', "own.lsf")
    run = lsf.submit("script: own.lsf")
    assert (lsf.slots(501), lsf.script(501).count("-J")) == (range(1, 299), 1)
    assert lsf.execute(501, 2) == 0
    assert hpctui("logs", f"{run}/flow[10]").stdout == "10\n"


def test_the_gate_pairs_tasks(lsf):
    run = lsf.submit("""
        jobs:
          a: {array: 0-1, run: '((HPCTUI_INDEX))'}
          b: {array: 0-1, after_each: [a], run: touch b$HPCTUI_INDEX}
    """)
    assert lsf.conditions() == [None, "numended(501,*)"]
    assert [lsf.execute(id, slot) for id in (501, 502) for slot in (1, 2)] == [1, 0, 1, 0]
    assert lsf.states(run) == {"a[0]": "failed", "a[1]": "done", "b[0]": "blocked", "b[1]": "done"}
    assert lsf.files() & {"b0", "b1"} == {"b1"}


def test_what_waits_for_a_blocked_jobs_end_runs_without_hpctui(lsf):
    run = lsf.submit("""
        jobs:
          a: {run: 'false'}
          b: {after: [a], run: touch b}
          c: {after: [b], run: touch c}
          tidy: {after_any: [c], run: touch tidy}
          alert: {after_failed: [a], run: touch alert}
    """)
    names = [lsf.script(id).split("-J ")[1].split()[0] for id in range(501, 506)]
    ids = dict(zip(names, range(501, 506), strict=True))
    assert dict(zip(names, lsf.conditions(), strict=True)) == {
        "a": None, "b": "ended(501)", "c": f"ended({ids['b']})", "tidy": f"ended({ids['c']})", "alert": "exit(501)",
    }  # fmt: skip
    for id in ids.values():
        lsf.execute(id)
    assert lsf.files() & set(names) == {"tidy", "alert"}
    assert lsf.states(run) == {"a": "failed", "b": "blocked", "c": "blocked", "tidy": "done", "alert": "done"}


def test_an_orphan_is_taken_out_of_the_queue(lsf):
    run = lsf.submit(CHAIN)
    assert lsf.conditions() == [None, "done(501)"]
    orphan = lsf.row(502, "PEND", pend_reason="Dependency condition invalid or never satisfied;")
    lsf.answer("bjobs", bjobs(lsf.row(501, "EXIT", exit_code=130, exit_reason="TERM_MEMLIMIT: job killed"), orphan))
    lsf.answer("bkill", reply("Job <502> is being terminated\n"))
    hpctui("wait", run, code=1)
    assert outside(run)[0] == ("failed", "out of memory")
    assert lsf.states(run)["b"] == "blocked"
    assert {tuple(call.argv) for call in lsf.calls("bkill")} == {("bkill", "502")}


@pytest.mark.parametrize(("case", "id"), [("bsub-plain", "102"), ("bsub-queue", "103"), ("bsub-begin", "107")])
def test_openlava_accepts(lsf, case, id):
    lsf.answer("bsub", lava(case))
    assert lsf.jobs(lsf.submit("run: 'true'"))["flow"]["id"] == id


def test_the_id_is_found_among_notices(lsf, samples):
    names = ("cannot_connect_chatter.txt", "bsub_chatter_then_ok.txt", "bsub_default_queue.txt")
    chatter, first, second = ((samples / "lsf" / name).read_text() for name in names)
    lsf.answer("bsub", reply(chatter + first), reply(second))
    assert [job["id"] for job in lsf.jobs(lsf.submit(CHAIN)).values()] == ["16633929", "2329803"]
    assert lsf.conditions() == [None, "done(16633929)"]


@pytest.mark.parametrize("case", ["bsub-over-runlimit", "bsub-unknown-queue", "bsub-dep-unknown"])
def test_openlava_refuses(lsf, case):
    lsf.answer("bsub", lava(case))
    job = lsf.jobs(lsf.submit("run: 'true'", code=1))["flow"]
    assert (job["state"], job["reason"]) == ("failed", f"not submitted: {lava(case).error_message}")


@pytest.mark.parametrize(
    ("name", "code"),
    [("bsub_esub_no_project", 0), ("bsub_esub_needs_output_file", 255), ("bsub_refusals_one_per_line", 255)],
)
def test_ibm_refuses(lsf, samples, name, code):
    lsf.answer("bsub", reply("", (samples / f"lsf/{name}.txt").read_text(), code))
    assert lsf.states(lsf.submit(CHAIN, code=1)) == {"a": "failed", "b": "blocked"}
    assert len(lsf.calls("bsub")) == 1


def test_at_the_pending_limit_a_job_waits_on_our_side(lsf, samples):
    lsf.answer("bsub", lava("bsub-plain"), reply("", (samples / "lsf/bsub_pending_threshold.txt").read_text(), 255))
    assert lsf.states(lsf.submit(CHAIN, code=3)) == {"a": "pending", "b": "waiting"}


def test_a_job_whose_answer_was_lost_is_adopted(lsf):
    lsf.answer("bsub", reply("", "Failed in an LSF library call: Communication time out. Job not submitted.\n", 255))
    run = lsf.submit("run: 'true'", code=3)
    assert lsf.states(run) == {"flow": "unconfirmed"}
    lsf.answer("bjobs", bjobs(lsf.row(501, "PEND")))
    assert [(job["id"], job["state"]) for job in lsf.jobs(run).values()] == [("501", "pending")]


def test_openlavas_queue_with_a_job_of_ours(lsf):
    lsf.answer("bsub", lava("bsub-slots"))
    run = lsf.submit("run: 'true'")
    marked = lava("bjobs-UF").text.replace("#!/bin/bash", ";".join(lsf.script(501).split("\n")[:2]))
    lsf.as_openlava(reply(marked), *map(lava, ["bjobs-l-held", "final-dependent-parent-failed"]))
    listed = {job["id"]: (job["run"], job["state"]) for job in json.loads(hpctui("status", "--json").stdout)}
    assert listed == {"104": (run, "running"), "105": (None, "held"), "112": (None, "pending")}


def test_a_forgotten_job_is_found_in_the_history(lsf):
    lsf.answer("bhist -l -n 0 101", lsf.own(lava("final-runlimit-bhist")))
    assert outside("101") == [("failed", "time limit")]


def test_an_outside_job_is_peeked_at_and_cancelled_but_not_held(lsf):
    running, killed = lsf.own(lava("bjobs-UF")), lsf.own(lava("final-bkill-running-bjobs"))
    lsf.as_openlava(running)
    lsf.answer("bpeek 104", lava("bpeek"))
    assert hpctui("logs", "104").stdout.strip() == "begun"
    hpctui("hold", "104", code=1)
    assert lsf.calls("bstop") == []

    lsf.answer("bjobs -l", running, running, killed)
    lsf.answer("bkill 104", lava("bkill-running"))
    lsf.answer("bhist -l 104", lsf.own(lava("final-bkill-running-bhist")))
    assert "cancelled" in hpctui("cancel", "104").output
    assert outside("104")[0][0] == "cancelled"


def test_id_0_is_no_target(lsf):
    lsf.answer("bjobs", bjobs(row(0, "PEND", user=getpass.getuser()), row(7, "PEND", user=getpass.getuser())))
    assert "no run or job 0" in hpctui("cancel", "0", code=1).stderr
    assert lsf.calls("bkill") == []


def test_the_probe_wants_more_than_look_alikes(lsf):
    folder = Path(shutil.which("bsub")).parent
    probe = [shutil.which("bash"), "-c", Lsf.probe]
    assert subprocess.run(probe, env={"PATH": folder}).returncode == 0
    (folder / "bqueues").unlink()
    assert subprocess.run(probe, env={"PATH": folder}).returncode != 0
