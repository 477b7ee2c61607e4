import pytest

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.schedulers.pbs.pro import Pbs
from hpctui.schedulers.pbs.torque import Torque
from tests.schedulers.pbs.replies import as_dsv, exact, torque_job, xml
from tests.support.replay import drive, reply

BUSY = as_dsv("live-qstat-qselect-json")


def job(job_id, tasks=""):
    return JobStatus(job_id, "x", State.PENDING, IndexSet.parse(tasks) or None, raw_id=f"{job_id}.pbs01")


def run(op, *answers):
    sent = []
    return drive(op, *answers, sent=sent), [each.label for each in sent if not each.label.startswith("qstat")]


def test_objections_go_to_their_jobs():
    said, sent = run(Pbs().control("cancel", [job(each) for each in ("34", "99999", "41", "35")]), exact("qdel-mixed"))
    assert sent == ["qdel 34.pbs01 99999.pbs01 41.pbs01 35.pbs01"]
    assert said == ["", "qdel: Unknown Job Id 99999.pbs01", "qdel: Job has finished 41.pbs01", ""]


@pytest.mark.parametrize(
    ("action", "job_id", "name", "objection"),
    [
        ("cancel", "40", "qdel-other-user", "qdel: Unauthorized Request 40.pbs01"),
        ("hold", "41", "qhold-finished", "qhold: Job has finished"),
        ("hold", "33", "qhold-queued", ""),
        ("release", "99999", "qrls-unknown", "qrls: Unknown Job Id 99999.pbs01"),
    ],
)
def test_replies(action, job_id, name, objection):
    assert drive(Pbs().control(action, [job(job_id)]), exact(name)) == [objection]


@pytest.mark.parametrize(("action", "name"), [("cancel", "down-qdel"), ("hold", "down-qhold")])
def test_no_server(action, name):
    with pytest.raises(Inconclusive):
        drive(Pbs().control(action, [job("146")]), exact(name))


@pytest.mark.parametrize(
    ("action", "jobs", "command"),
    [
        ("cancel", [job("39[]", "3-4"), job("39[]", "2"), job("39[]", "1")], "qdel '39[].pbs01'"),
        ("cancel", [job("39[]", "3-4"), job("39[]", "1")], "qdel '39[1].pbs01' '39[3-4].pbs01'"),
        ("hold", [job("39[]", "3-4")], "qhold '39[].pbs01'"),
    ],
)
def test_exactly_the_tasks_that_are_meant(action, jobs, command):
    assert run(Pbs().control(action, jobs), BUSY, reply()) == ([""] * len(jobs), [command])


def test_an_array_that_qstat_leaves_out_is_not_cancelled_whole():
    _, sent = run(Pbs().control("cancel", [job("39[]", "3")]), as_dsv("qstat-purged"), reply())
    assert sent == ["qdel '39[3].pbs01'"]


def test_one_task_that_went_in_as_a_plain_job():
    assert run(Pbs().control("cancel", [job("50", "7")]), reply())[1] == ["qdel 50.pbs01"]
    assert Pbs().address(job("50", "7")) == "50"


def test_pbs_cannot_hold_some_tasks():
    said, sent = run(Pbs().control("hold", [job("39[]", "4")]), BUSY)
    assert (said, sent) == (["PBS can only hold all the waiting tasks of an array together"], [])


def test_torque_can_and_the_order_is_kept():
    array = xml({f"7[{index}].pbs01": torque_job("Q", job_array_id=index) for index in range(5)})
    _, sent = run(Torque().control("hold", [job("9"), job("7[]", "1-2,4"), job("3")]), array, *[reply()] * 3)
    assert sent == ["qhold 9.pbs01", "qhold -t 1-2,4 '7[].pbs01'", "qhold 3.pbs01"]


def stranded(*after):
    return JobStatus("64", "x", State.HELD, raw_id="64.pbs01", cause=Cause.NEVER, after=after)


def test_a_job_behind_a_deleted_parent_has_its_dependency_stated_again():
    jobs = [job("34"), stranded((DependencyKind.ANY, "32"))]
    said, sent = run(Pbs().control("release", jobs), as_dsv("final-qdel-queued"), exact("qalter-queued"), reply())
    assert (said, sent) == (["", ""], ["qalter -W depend=afterany:32.pbs01 64.pbs01", "qrls 34.pbs01"])


@pytest.mark.parametrize(
    ("scheduler", "after", "answers"),
    [
        (Pbs, [(DependencyKind.ANY, "32")], [exact("history-off-x")]),
        (Pbs, [(DependencyKind.ANY, "32"), (DependencyKind.ANY, "9")], [as_dsv("final-qdel-queued", "qstat-purged")]),
        (Pbs, [(DependencyKind.OK, "32")], []),
        (Torque, [(DependencyKind.ANY, "32")], []),
    ],
)
def test_but_not_if_that_would_drop_it_or_run_it_wrongly(scheduler, after, answers):
    said, sent = run(scheduler().control("release", [stranded(*after)]), *answers)
    assert (said, sent) == ([f"{scheduler.title} cannot release it; cancel it, then rerun it"], [])


@pytest.mark.parametrize(("resource", "changed"), [("pmem", "pmem=512mb"), ("mem", "mem=4gb")])
def test_torque_has_memory_changed_in_the_form_that_the_job_has(resource, changed):
    wide = JobStatus("7", "x", State.PENDING, nodes=2, cpus=8)
    listed = xml({"7.head": torque_job("Q", **{f"Resource_List.{resource}": "1mb"})})
    assert run(Torque().alter(wide, JobSpec(memory=Memory(2048))), listed, reply())[1] == [f"qalter -l {changed} 7"]


def test_alter():
    changes = JobSpec(time=Duration(1800), memory=Memory(2048), queue="small")
    _, sent = run(Pbs().alter(job("31"), changes), as_dsv("state-R"), exact("qalter-queued"), exact("qmove-held"))
    assert sent == ["qalter -l walltime=00:30:00,select=1:ncpus=2:mem=2gb 31.pbs01", "qmove small 31.pbs01"]
    with pytest.raises(Refused, match="Unauthorized"):
        drive(Pbs().alter(job("31"), JobSpec(time=Duration(7200))), exact("qalter-running-raise-walltime"))
    with pytest.raises(Refused, match="all the waiting tasks"):
        drive(Pbs().alter(job("39[]", "4"), changes), BUSY)
