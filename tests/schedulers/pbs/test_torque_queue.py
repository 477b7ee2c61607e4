"""Torque's listings, on other projects' recordings where they are at hand, and on invented replies."""

import pytest

from hpctui.model.errors import Inconclusive
from hpctui.model.job import Cause, State
from hpctui.model.spec import DependencyKind
from hpctui.schedulers.pbs.torque import Torque
from tests.schedulers.pbs.replies import jobs_in_text, torque_job, xml
from tests.support.replay import drive, reply


def queue(*answers, user="alice", everyone=False):
    listing = drive(Torque().queue(everyone), reply(f"{user}\n"), *answers)
    assert not listing.unreadable
    return {Torque().address(task): task for job in listing.jobs for task in job.each_task()}


def test_a_recorded_queue_with_an_array(samples):
    answer = reply((samples / "torque/qstat_x_arrays.xml").read_text())
    jobs = queue(answer, everyone=True)
    assert {address: (job.state, job.exit_code) for address, job in jobs.items()} == {
        "665199": ("running", None),
        "667999": ("pending", None),
        "673174": ("done", 0),
        "673175[19]": ("done", 0),
        "673175[20]": ("done", 0),
    }
    task = jobs["673175[20]"]
    assert (task.name, task.started, task.ended, task.hosts) == ("t.sh", 1480547754, 1480547755, "node13")
    assert Torque().log_path(task, "err") == "/home/usr09/t.sh.e673175-20"
    assert list(queue(answer, user="usr11")) == ["667999"]


def test_a_recorded_job_with_its_id_in_its_logs_path(samples):
    [job] = queue(reply((samples / "torque/qstat_x_queued.xml").read_text()), user="otp-data").values()
    assert (job.state, job.nodes, job.cpus, job.memory, job.time_limit) == ("pending", 1, 4, 37888, 18000)
    assert Torque().log_path(job, "err").endswith("starAlignment.o4499334.pbsserver")


def test_recorded_attributes_from_the_plain_listing(samples):
    texts = (samples / "torque" / name for name in ("qstat_f_raw_newlines.txt", "qstat_f_7.0_completed.txt"))
    answer = xml({job_id: job for path in texts for job_id, job in jobs_in_text(path.read_text()).items()})
    jobs = queue(answer, xml({"549158.service1": torque_job("R")}), everyone=True)
    assert (jobs["549159"].state, jobs["549159"].after) == ("pending", ((DependencyKind.OK, "549158"),))
    assert (jobs["555716"].hosts, jobs["555716"].cpus) == ("r2i4n13,r1i2n12,r1i2n11,r1i1n15", 96)
    assert (jobs["40680075"].state, jobs["40680075"].exit_code) == ("done", 0)


def test_recorded_replies_without_jobs(samples):
    assert queue(reply((samples / "torque/qstat_x_empty.xml").read_text())) == {}
    assert drive(Torque().history(["123"]), reply("", "qstat: Unknown Job Id 123\n", 153)) == []
    assert drive(Torque().choices(), reply((samples / "torque/qstat_Qf.txt").read_text())) == {"queue": ["lbl-cluster"]}


TIMED_OUT = {"resources_used.walltime": "01:00:31", "Resource_List.walltime": "01:00:00"}


@pytest.mark.parametrize(
    ("job", "state", "cause", "code"),
    [
        (torque_job("Q"), "pending", None, None),
        (torque_job("W"), "pending", None, None),
        (torque_job("T"), "pending", None, None),
        (torque_job("H", Hold_Types="u"), "held", None, None),
        (torque_job("H", Hold_Types="s"), "held", None, None),
        (torque_job("E", exit_status=0), "running", None, None),
        (torque_job("S"), "suspended", None, None),
        (torque_job("C", exit_status=0), "done", None, 0),
        (torque_job("C", exit_status=3), "failed", None, 3),
        (torque_job("C", exit_status=265), "failed", None, 137),
        (torque_job("C", exit_status=271), "cancelled", None, 143),
        (torque_job("C", exit_status=271, **TIMED_OUT), "failed", Cause.TIME, 143),
        (torque_job("C", exit_status=-11), "failed", Cause.TIME, None),
        (torque_job("C", exit_status=-10), "failed", Cause.MEMORY, None),
        (torque_job("C", exit_status=-8), "failed", None, None),
        (torque_job("C", depend="afterok:6.head@head"), "cancelled", None, None),
        (torque_job("C", start_time=1700000010), "unknown", None, None),
        (torque_job("Z"), "unknown", None, None),
    ],
)
def test_states(job, state, cause, code):
    found = queue(xml({"7.head": job}))["7"]
    assert (found.state, found.cause, found.exit_code) == (state, cause, code)


def test_a_throttled_task_is_not_stranded_by_a_dependency_that_was_met():
    task = torque_job("H", Hold_Types="a", job_array_id=2, depend="afteranyarray:6[].head@head")
    [job] = queue(xml({"7[2].head": task})).values()
    assert (job.state, job.cause, job.reason) == ("pending", None, "the array runs as many tasks as it may")


def test_waiting_tasks_are_one_row_and_keep_their_own_logs():
    def task(index, state):
        paths = {"Output_Path": f"login:/w/fit.o7-{index}", "Job_Name": f"fit-{index}"}
        return torque_job(state, job_array_id=index, Hold_Types="n", **paths)

    answer = xml({f"7[{index}].head": task(index, "R" if index == 0 else "H") for index in range(500)})
    running, waiting = drive(Torque().queue(), reply("alice\n"), answer).jobs
    assert (running.state, waiting.state, str(waiting.tasks), waiting.name) == ("running", "pending", "1-499", "fit")
    assert Torque().log_path(list(waiting.each_task())[-1], "out") == "/w/fit.o7-499"


def test_a_job_that_spoils_the_xml_hides_no_other():
    spoilt = torque_job("Q", Job_Name="a&b\x0ec>d", Variable_List="F=() { a && b\n},PBS_O_WORKDIR=/w/R&amp;D")
    jobs = queue(xml({"1.head": torque_job("R"), "2.head": spoilt, "3.head": torque_job("Q")}))
    assert list(jobs) == ["1", "2", "3"]
    assert (jobs["2"].name, jobs["2"].workdir) == ("a&b<c>d", "/w/R&D")
    cut = xml({"1.head": torque_job("R"), "2.head": torque_job("Q")}).text.replace("</Job>", "", 1)
    listing = drive(Torque().queue(), reply("alice\n"), reply(cut))
    assert ([job.id for job in listing.jobs], listing.unreadable) == (["2"], 1)


def test_several_ids_give_several_documents():
    documents = "".join(xml({f"{n}.head": torque_job("C", exit_status=0)}).text for n in (1, 2))
    assert [job.state for job in drive(Torque().history(["1", "2"]), reply(documents))] == [State.DONE] * 2


@pytest.mark.parametrize(
    "answer",
    [reply("", "qstat: cannot connect to server head (errno=111)\n", 1), reply("Job ID  Name\n"), reply("<Data><Job>")],
)
def test_a_failure_is_never_an_empty_list(answer):
    with pytest.raises(Inconclusive):
        queue(answer)


def test_nodes():
    status = "physmem=8388608kb,availmem=8388608kb,totmem=10485760kb"
    answer = reply(  # invented
        f"<Data><Node><name>n1</name><state>free</state><np>8</np><jobs>0-1,4/7.head, 5/8[1].head</jobs>"
        f"<status>{status}</status><gpus>2</gpus></Node><Node><name>n2</name><state>down</state><np>8</np></Node></Data>"
    )
    first, second = drive(Torque().nodes(), answer)
    assert (first.cpus, first.free_cpus, first.memory, first.free_memory, first.gpus) == (8, 4, 8192, 6144, 2)
    assert (second.state, second.free_cpus) == ("down", 0)
