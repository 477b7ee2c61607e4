"""HTCondor's replies. Unless they are `recorded` they are invented, in the form that HTCondor 23.9 prints."""

import pytest

from hpctui.model.errors import Inconclusive
from hpctui.model.job import Cause, State
from hpctui.schedulers.htcondor import dagman
from hpctui.schedulers.htcondor.adapter import HTCondor
from hpctui.schedulers.htcondor.ads import JobAd, SlotAd
from tests.support.replay import drive, recorded, reply

PARSE_ERROR = "Startup Error: DAGMan failed to parse DAG file (a.dag). Was likely in recovery mode. (by user alice)"


def line(kind=JobAd, **given):
    given = {"ClusterId": 150, "ProcId": 0, "Owner": "alice", "RequestMemory": 2048} | given
    values = (given.get(name) for name in kind.__struct_fields__)
    return "\t".join("undefined" if v is None else f'"{v}"' if isinstance(v, str) else str(v) for v in values) + "\n"


def only(**given):
    (job,) = drive(HTCondor().queue(), reply(line(**given))).jobs
    return job


@pytest.mark.parametrize(
    "code, reason, cause, words",
    [
        (34, "", Cause.MEMORY, "used more than its 2G; raise its memory and release it"),
        (34, "Job has exceeded request_disk", Cause.FAULT, "Job has exceeded request_disk"),
        (47, "", Cause.TIME, "ran past its time limit; raise its time and release it"),
        (13, "no memory.dat", Cause.FAULT, "its input could not be transferred: no memory.dat"),
        (1, "via condor_hold (by user alice)", None, "held by you"),
        (1, "via condor_hold (by user root)", None, "held by root"),
        (999, "something new", Cause.FAULT, "something new"),
    ],
)
def test_holds(code, reason, cause, words):
    job = only(JobStatus=5, HoldReasonCode=code, HoldReason=reason)
    assert (job.state, job.cause, job.reason) == (State.HELD, cause, words)


@pytest.mark.parametrize(
    "given, state, cause, code",
    [
        ({"JobStatus": 4, "ExitCode": 0}, State.DONE, None, 0),
        ({"JobStatus": 4, "ExitCode": 0, "ExitBySignal": 1, "ExitSignal": 11}, State.FAILED, None, 139),
        ({"JobStatus": 4}, State.UNKNOWN, None, None),
        ({"JobStatus": 42}, State.UNKNOWN, None, None),
        ({"JobStatus": 3, "ExitCode": 0, "RemoveReason": "via condor_rm (by user alice)"}, State.CANCELLED, None, None),
        ({"JobStatus": 3, "RemoveReason": "Removed due to wall time exceeded"}, State.FAILED, Cause.TIME, None),
        ({"JobStatus": 3, "RemoveReason": PARSE_ERROR}, State.FAILED, None, None),
    ],
)
def test_endings(given, state, cause, code):
    job = only(**given)
    assert (job.state, job.cause, job.exit_code) == (state, cause, code)


def test_25_7_lists_jobs_that_share_a_cluster_under_distinct_ids():
    adapter = HTCondor()
    jobs = drive(adapter.queue(), recorded("htcondor/queue-25.7")).jobs
    tasks = sorted((adapter.address(task), task.id, task.name, task.state) for job in jobs for task in job.each_task())
    assert tasks == [
        *((f"192.{process}", "192", "flow-abcd/a", State.PENDING) for process in range(3)),
        ("192.3", "192.3", "flow-abcd/b", State.HELD),
        ("192.4", "192.4", "flow-abcd/b", State.HELD),
        ("192.5", "192.5", "flow-abcd/c", State.PENDING),
    ]


def test_a_bad_record_hides_no_other():
    listing = drive(HTCondor().queue(), reply(line(JobStatus=2) + "garbage\n" + line(JobStatus=None)))
    assert ([job.raw_id for job in listing.jobs], listing.unreadable) == (["150.0"], 2)


@pytest.mark.parametrize("answer", [reply(code=1), reply("garbage\n"), reply(stderr="-- Failed to fetch ads")])
def test_a_failure_is_no_empty_queue(answer):
    with pytest.raises(Inconclusive):
        drive(HTCondor().queue(), answer)


def test_an_action_names_the_submit_time_as_well_as_the_id():
    sent = []
    assert drive(HTCondor().control("cancel", [only(JobStatus=2, QDate=77)]), reply(), sent=sent) == [""]
    assert "ClusterId == 150 && QDate == 77" in sent[0].label


@pytest.mark.parametrize("case, objection", [("rm", ""), ("rm-nothing", "Couldn't find/remove all jobs")])
def test_a_run_named_timeout_is_no_time_out(case, objection):
    assert drive(HTCondor().control("cancel", [only(JobStatus=2)]), recorded(f"htcondor/{case}")) == [objection]


def test_a_machine_is_the_sum_of_its_slots():
    slots = line(SlotAd, Machine="a", State="Unclaimed", Cpus=6, Memory=100, GPUs=1)
    slots += line(SlotAd, Machine="a", State="Claimed", Cpus=2, Memory=50, GPUs=1)
    (node,) = drive(HTCondor().nodes(), reply(slots))
    assert (node.state, node.cpus, node.free_cpus, node.memory, node.free_gpus) == ("mixed", 8, 6, 150, 1)


def test_a_node_whose_job_a_broken_dagman_removed_stays_failed():
    job = only(JobStatus=3, RemoveReason=PARSE_ERROR)
    node = dagman._judged(job, (3, ""), dagman.NodeReport(), only(JobStatus=4, ExitCode=1))
    assert (node.state, node.reason) == (State.FAILED, PARSE_ERROR)
