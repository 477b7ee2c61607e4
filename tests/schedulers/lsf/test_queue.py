"""Reading bjobs and bhist. Replies are recorded, unless they come from `invented`."""

import json
import subprocess
import time

import pytest

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.spec import DependencyKind
from hpctui.schedulers.lsf import formats, records
from hpctui.schedulers.lsf.adapter import Lsf
from hpctui.schedulers.lsf.states import translate_state
from tests.schedulers.lsf import invented
from tests.schedulers.lsf.invented import LOGIN, bjobs, row
from tests.support.replay import drive, recorded, reply


def lava(case):
    return recorded(f"openlava/{case}")


def ibm(*rows):
    return drive(Lsf().queue(), LOGIN, bjobs(*rows)).jobs


def openlava(*replies):
    return drive(Lsf().queue(), LOGIN, lava("bjobs-o"), lava("bjobs-o"), *replies).jobs


def clock(seconds):
    return time.strftime("%b %d %H:%M:%S", time.gmtime(seconds))


def test_the_form_is_chosen_once():
    lsf, sent = Lsf(), []
    drive(lsf.queue(), LOGIN, lava("bjobs-o"), lava("bjobs-json"), lava("bjobs-UF"), sent=sent)
    drive(lsf.queue(everyone=True), lava("bjobs-UF"), sent=sent)
    assert [each.label for each in sent[1:]] == ["bjobs -json -a", "bjobs -json -a", "bjobs -l -a", "bjobs -l -u all"]
    assert all("TZ=UTC0" in each.script for each in sent[1:])


def test_a_deeper_fold_leaves_no_blanks_in_a_path():
    invented = lava("bjobs-l-running").text.replace("\n" + " " * 21, "\n" + " " * 26)
    assert openlava(reply(invented)) == openlava(lava("bjobs-l-running"))


@pytest.mark.parametrize("case", ["bjobs-UF", "bjobs-l-running"])
def test_a_running_job_folded_or_not(case):
    [job] = openlava(lava(case))
    assert (job.id, job.name, job.state, job.queue, job.account) == ("104", "running", State.RUNNING, "normal", "")
    assert (job.hosts, job.nodes, job.cpus, job.workdir, job.script) == ("pbs01", 1, 2, "/home/pbsuser/run", "")
    assert (clock(job.submitted), clock(job.started), job.ended) == ("Dec 25 11:52:42", "Dec 25 11:52:44", None)
    assert Lsf().log_path(job, "out") == Lsf().log_path(job, "err") == "/home/pbsuser/run/out.104.0"


@pytest.mark.parametrize(
    ("case", "state", "code", "cause"),
    [
        ("bjobs-l-done", State.DONE, 0, None),
        ("bjobs-l-exit3", State.FAILED, 3, None),
        ("bjobs-l-held", State.HELD, None, None),
        ("final-runlimit-bjobs", State.FAILED, 140, Cause.TIME),
        ("final-dependent-parent-failed", State.PENDING, None, Cause.NEVER),
    ],
)
def test_openlava_states(case, state, code, cause):
    [job] = openlava(lava(case))
    assert (job.state, job.exit_code, job.cause) == (state, code, cause)


@pytest.mark.parametrize(("when", "code"), [("running", 130), ("pending", None)])
def test_openlava_is_asked_once_whether_a_job_was_cancelled(when, code):
    lsf, listed = Lsf(), lava(f"final-bkill-{when}-bjobs")
    first = drive(lsf.queue(), LOGIN, lava("bjobs-o"), lava("bjobs-o"), listed, lava(f"final-bkill-{when}-bhist"))
    assert [(job.state, job.exit_code) for job in first.jobs] == [(State.CANCELLED, code)]
    assert drive(lsf.queue(), listed) == first


@pytest.mark.parametrize(
    ("case", "id", "state", "code", "cause", "started"),
    [
        ("final-exit3-bhist", "103", State.FAILED, 3, None, "11:52:44"),
        ("final-runlimit-bhist", "101", State.FAILED, 140, Cause.TIME, "11:52:44"),
        ("final-bkill-running-bhist", "104", State.CANCELLED, 130, None, "11:53:12"),
        ("final-bkill-pending-bhist", "106", State.CANCELLED, None, None, None),
    ],
)
def test_history(case, id, state, code, cause, started):
    [job] = drive(Lsf().history([id]), LOGIN, lava(case))
    assert (job.id, job.state, job.exit_code, job.cause) == (id, state, code, cause)
    assert (job.started and clock(job.started)[-8:]) == started


def test_a_requeued_job_has_not_ended():
    so_far = lava("final-bkill-running-bhist").text.partition("Fri Dec 25 11:53:12")[0]
    assert drive(Lsf().history(["104"]), LOGIN, reply(so_far)) == []


def test_old_event_logs_are_searched_once_for_an_unknown_id():
    lsf, sent = Lsf(), []
    assert drive(lsf.history(["0", "", "99999"]), LOGIN, *[lava("bhist-unknown")] * 2, sent=sent) == []
    assert drive(lsf.history(["99999"]), lava("bhist-unknown"), sent=sent) == []
    assert [each.label for each in sent[1:]] == ["bhist -l 99999", "bhist -l -n 0 99999", "bhist -l 99999"]
    assert drive(lsf.history([])) == []


def test_recent_jobs():
    both = reply(lava("final-exit3-bhist").text + lava("final-runlimit-bhist").text)
    assert [job.name for job in drive(Lsf().recent(7), LOGIN, both)] == ["exit3", "wall"]


@pytest.mark.parametrize("answer", [lava("empty-bjobs-a"), lava("empty-after-jobs"), bjobs()])
def test_an_empty_queue(answer):
    assert drive(Lsf().queue(), LOGIN, answer).jobs == []


@pytest.mark.parametrize(
    "answer",
    [reply(), lava("down-all-bjobs"), lava("bjobs-malformed"), reply(bjobs(row(1, "RUN"), row(2, "RUN")).text[:-90])],
)
def test_no_answer_is_not_an_empty_queue(answer):
    with pytest.raises(Inconclusive):
        drive(Lsf().queue(), LOGIN, answer)


def test_ibm_json_after_notices(samples):
    text = "".join(
        (samples / "lsf" / f).read_text() for f in ("cannot_connect_chatter.txt", "bjobs_json_33_fields.json")
    )
    [job] = drive(Lsf().queue(), LOGIN, reply(text)).jobs
    assert (job.id, job.name, job.state, job.exit_code, job.hosts) == ("22005", "ls -l", State.DONE, 0, "exec-host")
    assert (job.time_limit, job.cpu_used, job.memory_used, job.elapsed(0)) == (600, 1, 5325, 1)
    assert (job.after, job.workdir) == (((DependencyKind.OK, "22004"),), "~otptest")


def test_ibm_json_of_ended_jobs(samples):
    jobs = drive(Lsf().queue(), LOGIN, reply((samples / "lsf/bjobs_json_finished.json").read_text())).jobs
    assert [job.state for job in jobs] == [State.FAILED] * 3 + [State.DONE] * 3
    assert clock(jobs[0].ended) == "Jan 07 09:59:00"


@pytest.mark.parametrize(("name", "state"), [("held", State.HELD), ("killed_no_exit_code", State.CANCELLED)])
def test_ibm_json_that_was_recorded_without_ids(samples, name, state):
    [record] = json.loads((samples / f"lsf/bjobs_json_{name}.json").read_text())["RECORDS"]
    assert [(job.state, job.exit_code) for job in ibm(record | {"JOBID": "7"})] == [(state, None)]


def test_ibm_long_forms(samples):
    def past(name):
        return drive(Lsf().recent(1), LOGIN, reply((samples / "lsf" / name).read_text()))

    tasks = [(job.id, job.name, str(job.tasks), job.state, job.memory_used) for job in past("bhist_l_array.txt")]
    assert tasks == [("2226", "myArray", index, State.DONE, 6) for index in "12"]
    [job] = past("bjobs_l_done.txt")
    assert (job.queue, job.hosts, job.time_limit, job.elapsed(0), job.cpu_used) == ("pub.8h", "a6122", 28800, 86, 2)
    assert [(job.name, job.state) for job in past("bacct_l_term_owner.txt")] == [("sleep 300", State.CANCELLED)]


def test_ibm_words_for_nothing(samples):
    for name in ("bjobs_no_jobs.txt", "bjobs_not_found.stderr.txt"):
        assert drive(Lsf().queue(), LOGIN, reply("", (samples / "lsf" / name).read_text(), 255)).jobs == []


def test_every_state_in_the_samples_is_known(samples):
    rows = formats.table((samples / "lsf/bjobs_w_many_states.txt").read_text(), "JOBID")
    assert {row["STAT"]: translate_state(row["STAT"], "", "")[0] for row in rows} == {
        "RUN": "running", "PEND": "pending", "PSUSP": "held", "EXIT": "failed", "DONE": "done",
        "UNKWN": "running", "ZOMBI": "running",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("stat", "ending", "state", "cause"),
    [
        ("PROV", "", State.PENDING, None),
        ("WAIT", "", State.PENDING, None),
        ("USUSP", "", State.SUSPENDED, None),
        ("SSUSP", "", State.SUSPENDED, None),
        ("NEW_STATE", "", State.UNKNOWN, None),
        ("EXIT", "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", State.FAILED, Cause.MEMORY),
        ("EXIT", "TERM_RUNLIMIT: job killed after reaching LSF run time limit", State.FAILED, Cause.TIME),
        ("EXIT", "TERM_PREEMPT: job killed after preemption", State.FAILED, Cause.PREEMPTED),
        ("EXIT", "TERM_REQUEUE_OWNER: job killed and requeued by owner", State.FAILED, Cause.PREEMPTED),
        ("EXIT", "TERM_ZOMBIE: job exited while LSF is not available", State.FAILED, Cause.NODE),
        ("EXIT", "TERM_ADMIN: job killed by root or an administrator", State.CANCELLED, None),
        ("EXIT", "TERM_ORPHAN_SYSTEM: orphan job terminated automatically by LSF", State.BLOCKED, None),
        ("EXIT", "TERM_SOMETHING_NEW", State.FAILED, None),
    ],
)
def test_other_states(stat, ending, state, cause):
    assert [(job.state, job.cause) for job in ibm(row(1, stat, exit_reason=ending))] == [(state, cause)]


def test_recorded_pending_reasons_are_put_in_words():
    reasons = [line for line in lava("bjobs-p").text.splitlines() if line.startswith(" ") and "suspended" not in line]
    assert {translate_state("PEND", reason, "")[2] for reason in reasons} == {
        "",
        "its start time has not come",
        "a job that it needs did not succeed; cancel it, or rerun that",
        "waits for other jobs",
        "not yet looked at by the scheduler",
    }


def test_tasks_that_wait_alike_are_one_row():
    states = ["RUN", "RUN", *["PEND"] * 997, "PSUSP"]
    jobs = ibm(*(row(9, stat, jobindex=at, job_name=f"a[{at}]") for at, stat in enumerate(states, 1)))
    assert [(job.name, str(job.tasks)) for job in jobs] == [("a", "1"), ("a", "2"), ("a", "3-999"), ("a", "1000")]


def test_a_bad_record_or_escape_hides_no_other_job():
    text = bjobs(row(1, "RUN", job_name='say "é"|\n999'), row("x", "RUN"), row(3, "PEND", command="BAD")).text
    listing = drive(Lsf().queue(), LOGIN, reply(text.replace("BAD", 'grep \\( "a"')))
    assert ([(job.id, job.name) for job in listing.jobs], listing.unreadable) == (
        [("1", 'say "é"|\n999'), ("3", "work")],
        1,
    )


def test_a_name_cannot_forge_a_state():
    forged = lava("bjobs-UF").text.replace("<running>", "<x>, Status <DONE>")
    assert [(job.name, job.state) for job in openlava(reply(forged))] == [("x>, Status <DONE", State.RUNNING)]


def test_only_our_own_scripts_are_ours():
    path = "hpctui-runs/a-7f3k/try2/scripts/b.try2.sh"
    commands = [path, f"#!/bin/bash -l;# {path};#BSUB -J b", f"cat {path}", f"#!/bin/bash;true;# {path};"]
    assert [job.script for job in ibm(*(row(1, "RUN", command=each) for each in commands))] == [path, path, "", ""]


@pytest.mark.parametrize(
    ("now", "shown", "meant"),
    [
        (1767225900, "Dec 31 23:50", 1767225000),
        (1767225900, "Jan  1 00:01 L", 1767225660),
        (1767225900, "Feb 21 00:02 2019", 1550707320),
        (1767225900, "Feb 29 00:00:05", 1709164805),
    ],
)
def test_times_without_a_year(now, shown, meant):
    [job] = records.listing([row(1, "RUN", start_time=shown)], records.QueryContext("", "", now)).jobs
    assert job.started == meant


def test_a_pending_job_has_only_an_estimate():
    [job] = ibm(row(1, "PEND", start_time=invented.stamp(), estimated_start_time=invented.stamp(-9 * 86400)))
    assert job.started is None
    assert round((job.expected - job.submitted) / 86400) == 9


def test_parents_and_resources():
    condition = 'done(1) && (ended(2[3]) || exit(3,>1)) && numdone(4,*) && done(5[*]) && 6 && done("7a") && done(j8)'
    [job] = ibm(row(9, "RUN", dependency=condition, exec_host="4*a:4*b", memlimit="8 G", runtimelimit="90.0/a"))
    kinds = [
        DependencyKind.OK,
        DependencyKind.ANY,
        DependencyKind.FAILED,
        DependencyKind.OK,
        DependencyKind.EACH,
        DependencyKind.OK,
    ]
    assert job.after == tuple(zip(kinds, "123456", strict=True))
    assert (job.hosts, job.nodes, job.cpus, job.memory, job.time_limit) == ("a,b", 2, 8, 4096, 5400)


def test_log_paths():
    [job] = ibm(row(9, "RUN", jobindex=4, output_file="logs/", error_file="/e/%J_%I.err", exec_cwd="/elsewhere"))
    assert (Lsf().log_path(job, "out"), Lsf().log_path(job, "err")) == ("/elsewhere/logs/9.4.out", "/e/9_4.err")


@pytest.mark.parametrize(("stream", "shown"), [("out", "one\n50%"), ("err", "oops")])
def test_bpeek_gives_one_stream(lsf, stream, shown):
    invented_reply = reply("<< output from stdout >>\none\n50%\n<< output from stderr >>\noops\n")
    lsf.answer(r"bpeek 9\[2\]$", invented_reply)
    command = Lsf().peek(JobStatus("9", "a", State.RUNNING, IndexSet.of([2]), stderr="e"), stream)
    assert subprocess.run(["bash", "-c", command.script], capture_output=True, text=True).stdout == shown


def test_queues_and_nodes(samples):
    invented_load = reply("HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem\npbs01 ok 0 0 0 1% 0 1 0 9G 0M 20G\n")
    [node] = drive(Lsf().nodes(), lava("bhosts-busy"), lava("lshosts"), invented_load)
    assert (node.name, node.cpus, node.free_cpus, node.memory, node.free_memory) == ("pbs01", 16, 11, 24102, 20480)
    assert drive(Lsf().choices(), lava("bqueues-w")) == {"queue": ["normal", "short"]}
    assert len(drive(Lsf().choices(), reply((samples / "lsf/bqueues_o.txt").read_text()))["queue"]) == 8


def test_the_kept_script_is_taken_out_of_the_job_file():
    script, job = "#!/bin/bash\n#BSUB -n 2\necho a; echo b\n", JobStatus("9", "a", State.FAILED)
    invented_file = (
        f"#! /bin/sh\n# LSBATCH: User input\n( cat <<_USER_\\SCRIPT_\n{script}_USER_SCRIPT_\n) > x\nExitStat=$?"
    )
    assert drive(Lsf().stored_script(job), reply(invented_file)) == script
    with pytest.raises(Refused, match="does not give"):
        drive(Lsf().stored_script(job), lava("bjobs-o"))


def test_openlava_is_asked_in_the_form_that_leaves_the_patterns_of_a_path_whole():
    lsf, sent = Lsf(), []
    listing = drive(lsf.queue(), LOGIN, lava("bjobs-o"), lava("bjobs-json"), lava("percent-i-l"), sent=sent)
    assert sent[-1].label == "bjobs -l -a"
    assert sorted(lsf.log_path(job, "out")[-13:] for job in listing.jobs) == ["nat.154.1.out", "nat.154.2.out"]
