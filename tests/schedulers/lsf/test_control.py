"""bkill, bstop, bresume and bmod. Replies are recorded, unless they come from `invented`."""

import json

import pytest

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, State
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.schedulers.lsf.adapter import Lsf
from tests.schedulers.lsf.invented import LOGIN, bjobs, row
from tests.support.replay import drive, recorded, reply


def job(id, state=State.PENDING, tasks=None, **fields):
    return JobStatus(str(id), "work", state, None if tasks is None else IndexSet.parse(tasks), **fields)


def act(action, jobs, *replies):
    """The objections, and the commands that act."""
    sent = []
    replies = [recorded(f"openlava/{each}") if isinstance(each, str) else each for each in replies]
    said = drive(Lsf().control(action, jobs), *replies, sent=sent)
    return said, [each.label for each in sent if each.label.startswith(("bkill", "bstop", "bresume"))]


@pytest.mark.parametrize(("action", "state"), [("cancel", "running"), ("hold", "pending"), ("release", "held")])
@pytest.mark.parametrize(
    ("id", "tasks"),
    [("0", None), ("", None), ("00", None), ("0", "1"), ("-u all", None), ("4294967296", None), ("7", "0"), ("7", "")],
)
def test_an_id_that_could_mean_all_jobs_is_never_sent(action, state, id, tasks):
    [objection], sent = act(action, [job(id, State(state), tasks)])
    assert "is not the id of an LSF job" in objection
    assert sent == []


def test_nothing_is_sent_for_no_jobs():
    assert act("cancel", []) == ([], [])
    assert Lsf().parse_address("0") is None


def test_each_job_gets_its_own_answer():
    said, sent = act("cancel", [job(105), job(99999), job(0), job(102), job(9999)], "bkill-mixed")
    assert [bool(each) for each in said] == [False, True, True, False, False]
    assert (said[1], sent) == ("No matching job found", ["bkill 105 99999 102 9999"])
    assert act("cancel", [job(107)], "bkill-other-user")[0] == ["User permission denied"]
    assert act("release", [job(106, State.HELD)], "bresume-held") == ([""], ["bresume 106"])


def test_a_partial_failure_on_ibm(samples):
    sample = json.loads((samples / "lsf/bkill_partial_failure.reply.json").read_text())
    answer = reply(sample["stdout"], sample["stderr"], sample["exit_code"])
    assert act("cancel", [job(11), job(33), job(55), job(66)], answer)[0] == ["", "", "", "No matching job found"]


def test_arrays():
    assert act("cancel", [job(108, tasks="3")], "bkill-element") == ([""], ["bkill '108[3]'"])
    assert act("cancel", [job(109, tasks="1-3")], "bkill-array") == ([""], ["bkill '109[1-3]'"])
    [sent] = act("cancel", [job(109, tasks="1-999:2")], "bkill-array")[1]
    parts = [word.strip("'")[4:-1] for word in sent.split()[1:]]
    assert IndexSet.parse(",".join(parts)) == IndexSet.parse("1-999:2")
    assert max(map(len, parts)) < 500


def test_no_answer_is_inconclusive():
    with pytest.raises(Inconclusive, match="not responding"):
        act("cancel", [job(104)], "down-all-bjobs")


def test_only_jobs_without_a_host_are_held():
    jobs = [job(104, State.RUNNING), job(5, native_state="PROV"), job(106)]
    said, sent = act("hold", jobs, "bstop-pending", LOGIN, bjobs(row(104, "RUN"), row(106, "PSUSP")))
    assert (said, sent) == (["is running", "has been sent to a host already", ""], ["bstop 106"])


def test_a_task_that_started_just_before_the_hold_goes_on():
    after = bjobs(*(row(104, stat, jobindex=at) for at, stat in enumerate(["USUSP", "USUSP", "PSUSP"], 1)))
    _, sent = act("hold", [job(104, tasks="2-3")], "bstop-running", LOGIN, after, "bresume-suspended")
    assert sent == ["bstop '104[2-3]'", "bresume '104[2]'"]


def test_changing_time_and_queue():
    sent, changes = [], JobSpec(time=Duration(601), queue="short")
    drive(Lsf().alter(job(106), changes), recorded("openlava/bmod-pending"), sent=sent)
    assert sent[0].label == "bmod -q short -W 0:11 106"
    with pytest.raises(Refused, match="cannot be changed now"):
        drive(Lsf().alter(job(104), changes), recorded("openlava/bmod-running"))
    with pytest.raises(Refused, match="not the id"):
        drive(Lsf().alter(job(0), changes))


def test_changing_memory_keeps_the_other_requirements(samples):
    sent, described = [], reply((samples / "lsf/bjobs_l_done.txt").read_text())
    change = Lsf().alter(job(131851), JobSpec(memory=Memory(4096)))
    drive(change, described, recorded("openlava/bmod-pending"), sent=sent)
    assert sent[1].label == "bmod -M 4096MB -R 'select[mem<70000 && lustre] order[-ut] rusage[mem=4096MB,m=1]' 131851"
