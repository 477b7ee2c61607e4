"""Real replies, cut short or spoilt at random. They may fail with our errors, but never give a false result."""

import random

import pytest

from hpctui.model.errors import Error, Inconclusive
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, State
from hpctui.model.shell import Reply
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.schedulers.base import Listing
from hpctui.schedulers.registry import SCHEDULERS
from tests.schedulers.lsf import invented
from tests.schedulers.pbs import replies
from tests.support.replay import recorded, reply

JUNK = [b"", *(bytes([byte]) for byte in b'\n\t\0\xff"\\|<>[]{}=:,;%-09 '), "²".encode(), b"9" * 30, b"Please wait\n"]
ROUNDS = 200
pytestmark = pytest.mark.filterwarnings("ignore:invalid escape sequence")  # as in a spoilt ClassAd


def lava(*names):
    return reply("".join(recorded(f"openlava/{name}").text for name in names))


def spoilt(chance, data):
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(data) + 1)
        lines = data.splitlines(keepends=True) or [b""]
        line = chance.randrange(len(lines))
        before, this, after = b"".join(lines[:line]), lines[line], b"".join(lines[line + 1 :])
        data = chance.choice(
            [
                data[:at],
                data[at:],
                data[:at] + chance.choice(JUNK) + data[at + chance.choice([0, 1, 1, 8]) :],
                data[:at] + chance.choice(JUNK) + data[at + 1 :],
                before + after,
                before + this.rstrip(b"\n") + after,
                before + chance.choice(JUNK) + this[1:] + after,
            ]
        )
    return data


def outcome(operation, answers):
    """`answers` has the reply to the first command with each text in it; other commands succeed and print nothing."""
    try:
        command = next(operation)
        while True:
            command = operation.send(next((each for key, each in answers.items() if key in command.script), Reply(0)))
    except StopIteration as end:
        return end.value


def outcomes(name, ask, answers, key):
    """For each spoilt form of one of the answers: that form, and the result unless it is one of our errors."""
    chance, sound = random.Random(3), answers[key]
    for _ in range(ROUNDS):
        answer = Reply(sound.code, spoilt(chance, sound.stdout), spoilt(chance, sound.stderr) if sound.stderr else b"")
        try:
            yield answer, outcome(ask(SCHEDULERS[name]()), answers | {key: answer})
        except Error:
            continue


def tasks(result, states):
    jobs = result.jobs if isinstance(result, Listing) else result
    return {(job.id, index) for job in jobs if job.state in states for index in job.indices}


def queue(scheduler):
    return scheduler.queue()


def history(scheduler):
    return scheduler.history(["1"])


LOGIN = {"pwd -P": invented.LOGIN}
OPENLAVA = LOGIN | {"-json": recorded("openlava/bjobs-o")}
CONDOR = reply(recorded("htcondor/queue").text + recorded("htcondor/history").text)
PBS_PAST = replies.as_dsv("state-R", "final-exit0", "state-H-depend", "final-array-ok", "array-partly-done-before-qdel")
TORQUE_USER = {"id -un": reply("alice\n")}
INVENTED_LSF = invented.bjobs(*(invented.row(1000 + 111 * at, stat) for at, stat in enumerate(["RUN", "DONE"] * 2)))
INVENTED_TORQUE = replies.xml({"111.head": replies.torque_job("R"), "222.head": replies.torque_job("C", exit_status=0)})
LISTINGS = {
    "condor_q": ("htcondor", queue, {}, "condor_q", CONDOR),
    "condor_history": ("htcondor", history, {}, "condor_history", CONDOR),
    "bjobs unfolded": ("lsf", queue, OPENLAVA, "bjobs -l", lava("bjobs-UF", "bjobs-l-done", "bjobs-l-held")),
    "bjobs -l": ("lsf", queue, OPENLAVA, "bjobs -l", lava("bjobs-l-running", "bjobs-l-done", "bjobs-l-exit3")),
    "bhist": ("lsf", history, LOGIN, "bhist", lava("final-exit3-bhist", "final-bkill-running-bhist")),
    "bjobs -json, invented": ("lsf", queue, LOGIN, "-json", INVENTED_LSF),
    "qstat -F dsv": ("pbs", queue, {"qselect": replies.exact("qselect-u")}, "qstat", replies.exact("live-qstat-dsv")),
    "qselect": ("pbs", queue, {"qstat": replies.exact("live-qstat-dsv")}, "qselect", replies.exact("qselect-u")),
    "qstat -x": ("pbs", history, {}, "qstat", PBS_PAST),
    "qstat -x as a queue": ("pbs", queue, {"qselect": replies.exact("qselect-u")}, "qstat", PBS_PAST),
    "Torque's qstat, invented": ("torque", queue, TORQUE_USER, "qstat", INVENTED_TORQUE),
}


def check_listing(name, ask, answers, key, sound):
    answers = answers | {key: sound}
    truth = outcome(ask(SCHEDULERS[name]()), answers)
    others = tasks(truth, set(State) - {State.DONE})
    assert others or tasks(truth, {State.DONE})
    for answer, result in outcomes(name, ask, answers, key):
        assert not tasks(result, {State.DONE}) & others, answer
        if isinstance(result, Listing):
            # Printing nothing is how some commands say that the queue is empty.
            assert result.jobs or not answer.stdout.strip(), answer


@pytest.mark.parametrize("case", LISTINGS)
def test_no_job_becomes_done_and_no_queue_empty(case):
    check_listing(*LISTINGS[case])


@pytest.mark.parametrize(
    "name, key, path",
    [
        ("lsf", "-json", "lsf/bjobs_json_33_fields.json"),
        ("lsf", "-json", "lsf/bjobs_json_finished.json"),
        ("lsf", "bhist", "lsf/bhist_l_array.txt"),
        ("torque", "qstat", "torque/qstat_x_arrays.xml"),
    ],
)
def test_the_same_for_other_projects_recordings(samples, name, key, path):
    ask = history if key == "bhist" else lambda scheduler: scheduler.queue(everyone=True)
    check_listing(name, ask, LOGIN | TORQUE_USER, key, Reply(0, (samples / path).read_bytes()))


@pytest.mark.parametrize(
    "name, answers, key",
    [
        ("htcondor", {"condor_q": recorded("htcondor/no-schedd")}, "condor_q"),
        ("lsf", LOGIN | {"bjobs": recorded("openlava/down-all-bjobs")}, "bjobs"),
        ("pbs", {"qselect": replies.exact("down-qselect")}, "qselect"),
        ("pbs", {"qselect": replies.exact("qselect-u"), "qstat": replies.exact("down-qstat")}, "qstat"),
        ("torque", TORQUE_USER | {"qstat": replies.exact("down-qstat")}, "qstat"),
    ],
)
def test_a_failure_stays_one(name, answers, key):
    assert not list(outcomes(name, queue, answers, key))


@pytest.mark.parametrize(
    "name, answers",
    [
        ("lsf", LOGIN | {"bjobs": invented.bjobs({"ERROR": "Failed in an LSF library call"})}),
        ("lsf", LOGIN | {"bjobs": invented.bjobs(invented.row("x", "RUN"))}),
        ("lsf", {"pwd -P": reply(), "bjobs": INVENTED_LSF}),
        ("pbs", {"qselect": replies.exact("qselect-u"), "qstat": reply()}),
        ("torque", TORQUE_USER | {"qstat": reply(stderr="qstat: cannot connect to server head (errno=111)\n")}),
        ("torque", {"id -un": reply(), "qstat": INVENTED_TORQUE}),
    ],
)
def test_an_invented_failure_that_exits_with_0_is_no_empty_queue(name, answers):
    with pytest.raises(Inconclusive):
        outcome(queue(SCHEDULERS[name]()), answers)


JOB = JobStatus("104", "x", State.PENDING, IndexSet.of([1]), cpus=4)
CHANGES = JobSpec(time=Duration(60), memory=Memory(1024))
ASK = {
    "nodes": lambda scheduler: scheduler.nodes(),
    "choices": lambda scheduler: scheduler.choices(),
    "array_limit": lambda scheduler: scheduler.array_limit(),
    "cancel": lambda scheduler: scheduler.control("cancel", [JOB]),
    "alter": lambda scheduler: scheduler.alter(JOB, CHANGES),
}
INVENTED_NODE = reply(
    "<Data><Node><name>n1</name><state>free</state><np>8</np><gpus>2</gpus><jobs>0-3/7.head,4/8.head</jobs>"
    "<status>totmem=900kb,availmem=800kb,physmem=700kb</status></Node></Data>\n"
)
HOSTS = {"bhosts": lava("bhosts-busy"), "lshosts": lava("lshosts")}


@pytest.mark.parametrize(
    "name, ask, answers, key",
    [
        ("htcondor", "nodes", {"condor_status": recorded("htcondor/status")}, "condor_status"),
        ("htcondor", "cancel", {"eval": recorded("htcondor/rm-nothing")}, "eval"),
        ("htcondor", "alter", {"condor_q ": recorded("htcondor/queue")}, "condor_q "),
        ("lsf", "nodes", HOSTS, "bhosts"),
        ("lsf", "nodes", HOSTS, "lshosts"),
        ("lsf", "choices", {"bqueues": lava("bqueues-w")}, "bqueues"),
        ("lsf", "cancel", {"bkill": recorded("openlava/bkill-mixed")}, "bkill"),
        ("lsf", "alter", {"bjobs": lava("bjobs-UF")}, "bjobs"),
        ("pbs", "nodes", {"pbsnodes": replies.exact("nodes-json-busy")}, "pbsnodes"),
        ("pbs", "cancel", {"qdel": replies.exact("qdel-mixed")}, "qdel"),
        ("pbs", "alter", {"qstat": replies.as_dsv("state-R")}, "qstat"),
        ("torque", "nodes", {"pbsnodes": INVENTED_NODE}, "pbsnodes"),
    ],
)
def test_other_replies_raise_only_our_errors(name, ask, answers, key):
    kind = type(outcome(ASK[ask](SCHEDULERS[name]()), answers))
    assert {type(result) for _, result in outcomes(name, ASK[ask], answers, key)} == {kind}


@pytest.mark.parametrize("ask", ["choices", "array_limit"])
def test_so_does_a_recorded_list_of_torques_queues(samples, ask):
    answers = {"qstat": Reply(0, (samples / "torque/qstat_Qf.txt").read_bytes())}
    assert len(list(outcomes("torque", ASK[ask], answers, "qstat"))) == ROUNDS


def test_two_jobs_that_ran_together_are_no_success():
    running, done, held = (lava(f"bjobs-l-{name}").text for name in ("running", "done", "held"))
    lost_head = running + done.replace("Job", "", 1) + held
    lost_break = replies.as_dsv("state-R", "final-exit0", "state-H-depend").text.replace("\n", "", 1)
    for name, answers in (
        ("lsf", OPENLAVA | {"bjobs -l": reply(lost_head)}),
        ("pbs", {"qselect": replies.exact("qselect-u"), "qstat": reply(lost_break)}),
    ):
        listing = outcome(queue(SCHEDULERS[name]()), answers)
        assert (len(listing.jobs), listing.unreadable, tasks(listing, {State.DONE})) == (1, 1, set())
