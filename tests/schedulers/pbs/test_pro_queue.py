"""PBS's listings, on replies recorded from OpenPBS 23.06."""

import json
import shlex

import pytest

from hpctui.model.errors import Inconclusive
from hpctui.model.job import Cause, State
from hpctui.model.shell import Reply
from hpctui.model.spec import DependencyKind
from hpctui.schedulers.pbs import formats, records
from hpctui.schedulers.pbs.pro import Pbs
from tests.schedulers.pbs.replies import RECORDED, as_dsv, case, dsv, exact, jobs_in_text, jobs_of
from tests.support.replay import drive, reply


def by_address(jobs):
    return {Pbs().address(task): task for job in jobs for task in job.each_task()}


def parsed(answer):
    listing = records.listing(formats.dsv(answer.stdout))
    assert not listing.unreadable
    return by_address(listing.jobs)


def test_json_recordings_convert_to_what_qstat_prints_as_dsv():
    def steady(answer):
        changing = ("resources_used", "mtime")
        return [{k: v for k, v in job.items() if not k.startswith(changing)} for job in formats.dsv(answer.stdout)]

    assert steady(as_dsv("live-qstat-json")) == steady(exact("live-qstat-dsv"))
    assert as_dsv("final-exit3").stdout == exact("qstat-x-dsv").stdout


def test_the_users_queue():
    sent = []
    listing = drive(Pbs().queue(), exact("qselect-u"), as_dsv("live-qstat-qselect-json"), sent=sent)
    assert "TZ=UTC0" in sent[1].script
    assert sent[1].script.endswith("37.pbs01 '38[].pbs01' '39[].pbs01'")
    assert [(job.id, str(job.tasks or ""), job.state, job.reason) for job in listing.jobs] == [
        ("31", "", "running", ""),
        ("32", "", "pending", "no nodes fit: ncpus (R: 999 A: 16 T: 16); ask for less"),
        ("33", "", "pending", "its queue is stopped"),
        ("34", "", "held", "held by its owner"),
        ("35", "", "pending", "its start time has not come"),
        ("36", "", "suspended", ""),
        ("37", "", "pending", "waits for other jobs"),
        ("38[]", "1", "done", ""),
        ("38[]", "2", "failed", ""),
        ("38[]", "3", "running", ""),
        ("39[]", "1", "running", ""),
        ("39[]", "2", "running", ""),
        ("39[]", "3-4", "pending", ""),
    ]
    jobs = by_address(listing.jobs)
    job = jobs["31"]
    assert (job.name, job.user, job.queue, job.hosts) == ("running", "pbsuser", "workq", "pbs01")
    assert (job.nodes, job.cpus, job.memory, job.time_limit) == (1, 2, 100, 1200)
    assert (job.submitted, job.started, job.workdir) == (1798199060, 1798199060, "/home/pbsuser/run")
    assert jobs["32"].cause is Cause.NEVER
    assert jobs["35"].expected == 1893456000
    assert jobs["37"].after == ((DependencyKind.OK, "31"),)
    assert (jobs["39[1]"].throttle, jobs["39[3]"].started) == (2, None)


def test_times_agree_with_the_servers_own_epoch():
    assert parsed(exact("qstat-x-dsv"))["42"].ended == jobs_of("final-exit3")["42.pbs01"]["history_timestamp"]


ENDINGS = {
    "final-exit0": {"41": ("done", 0)},
    "final-exit3": {"42": ("failed", 3)},
    "final-sigkill": {"45": ("failed", 137)},
    "final-walltime": {"43": ("failed", None)},
    "final-qdel-running": {"44": ("cancelled", 143)},
    "final-qdel-rerun-running": {"31": ("cancelled", 143)},
    "final-qdel-queued": {"32": ("cancelled", None)},
    "final-qdel-held": {"34": ("cancelled", None)},
    "final-dependent-parent-deleted-running": {"37": ("blocked", None)},
    "dep-afterok-parent-failed": {"54": ("blocked", None)},
    "dep-grandchild-afterany": {"67": ("blocked", None)},
    "dep-on-unknown": {"71": ("blocked", None)},
    "dep-array-child-parent-failed": {"70[1]": ("blocked", None), "70[2]": ("blocked", None)},
    "final-array-ok": {"48[1]": ("done", 0), "48[2]": ("done", 0)},
    "final-array-one-failed": {"49[1]": ("done", 0), "49[2]": ("failed", 3), "49[3]": ("done", 0)},
    "final-array-one-failed-no-t": {},
    "dep-afterok-array-failure-ends-first": {"1037[1]": ("failed", 3), "1037[2]": ("done", 0), "1038": ("done", 0)},
    "final-array-deleted": {
        "39[1]": ("cancelled", None),
        "39[2]": ("cancelled", 143),
        "39[3]": ("cancelled", 143),
        "39[4]": ("cancelled", None),
    },
    "state-array-after-subjob-qdel": {"39[1]": ("cancelled", 143)},
    "state-R-after-rerun": {},
    "state-E": {},
    "qstat-mixed-ids-x": {"42": ("failed", 3)},
    "qstat-purged": {},
}


@pytest.mark.parametrize("name", ENDINGS)
def test_history(name):
    jobs = by_address(drive(Pbs().history(["1"]), as_dsv(name)))
    assert {address: (job.state, job.exit_code) for address, job in jobs.items()} == ENDINGS[name]


def test_only_a_job_that_ran_to_its_end_with_0_is_ever_done():
    """Each recording says what really became of its jobs."""
    checked = 0
    for path in RECORDED.glob("*.json"):
        data = case(path.stem)
        if not path.name.startswith(("dep-", "final-", "state-", "array-")) or "-F json" not in data["command"]:
            continue
        truths = dict(line.split(".pbs01: ", 1) for line in data["truth"].split("\n") if ".pbs01: " in line)
        for address, job in parsed(as_dsv(path.stem)).items():
            truth = truths.get(address, "")
            succeeded = "finished" in truth and "Exit_status 0; script ran to its last line" in truth
            assert (job.state is State.DONE) == succeeded, (path.name, truth)
            checked += 1
    assert checked > 50


def test_why_a_job_ended_and_what_it_used():
    assert parsed(as_dsv("final-walltime"))["43"].cause is Cause.TIME
    assert parsed(as_dsv("final-qdel-running"))["44"].reason == "by pbsuser"
    assert parsed(as_dsv("final-exit3"))["42"].memory_used == 3
    assert "no longer says" in parsed(as_dsv("array-partly-done-after-qdel"))["1057[1]"].reason


@pytest.mark.parametrize(
    ("name", "address", "state", "cause"),
    [
        ("state-R-after-qhold", "31", "running", None),
        ("state-R-after-rerun", "31", "running", None),
        ("state-E", "140", "running", None),
        ("state-H-parent", "47", "held", None),
        ("state-array-throttle-directive", "1036[4]", "held", None),
        ("path-missing-dir-doe", "141", "held", Cause.FAULT),
    ],
)
def test_live_states(name, address, state, cause):
    job = parsed(as_dsv(name))[address]
    assert (job.state, job.cause, job.exit_code) == (state, cause, None)


def test_the_waiting_tasks_of_a_held_array_are_held():
    jobs = jobs_of("live-qstat-qselect-json")
    jobs["39[].pbs01"] |= {"job_state": "H", "Hold_Types": "u"}  # as the table in state-array-after-qhold has it
    found = parsed(reply(dsv(jobs)))
    assert [found[f"39[{index}]"].state for index in range(1, 5)] == ["running", "running", "held", "held"]


def test_a_job_behind_a_parent_that_was_deleted_before_it_ran_is_flagged():
    held = as_dsv("dep-afterany-parent-deleted")
    again = reply(held.text, case("qstat-finished-without-x")["stderr"], 35)
    [job] = drive(Pbs().queue(), reply("64.pbs01\n"), held, again).jobs
    assert (job.state, job.cause, job.faulty) == (State.HELD, Cause.NEVER, True)
    assert "held for 50" in job.reason and "release it, or cancel and rerun it" in job.reason


@pytest.mark.parametrize("second", [("state-R", "state-H-depend"), ("down-qstat",), ("empty-json",)])
def test_it_is_not_flagged_unless_a_second_look_agrees(second):
    [job] = drive(Pbs().queue(), reply("37.pbs01\n"), as_dsv("state-H-depend"), as_dsv(*second)).jobs
    assert (job.state, job.cause) == (State.PENDING, None)


def test_a_parent_on_another_server_is_not_taken_for_gone():
    answer = reply(as_dsv("state-H-depend").text.replace("31.pbs01@pbs01", "31.other@other"))
    [job] = drive(Pbs().queue(), reply("37.pbs01\n"), answer).jobs
    assert (job.state, job.after) == (State.PENDING, ((DependencyKind.OK, "31.other"),))


def test_jobs_that_spoil_the_json_are_all_listed():
    jobs = by_address(drive(Pbs().queue(everyone=True), exact("dsv-awkward-jobs")).jobs)
    assert [(job.name, job.user, job.workdir) for job in jobs.values()] == [
        ("good", "pbsuser", "/home/pbsuser/run"),
        ("nan", "pbsother", "/home/pbsother"),
        ("ok.sh", "pbsuser", "/home/pbsuser/run/b\\d"),
        ("ok.sh", "pbsuser", "/home/pbsuser/run/é名"),
    ]
    assert jobs["1055"].stdout == "/home/pbsuser/run/b\\d/ok.sh.o1055"
    assert jobs["1056"].stdout == "/home/pbsuser/run/é名/ok.sh.o1056"


@pytest.mark.parametrize("name", ["dsv-env-newline", "dsv-env-pipe", "dsv-env-trailing-backslash"])
def test_awkward_variables(name):
    [job] = parsed(exact(name)).values()
    assert (job.state, job.workdir) == (State.HELD, "/home/pbsuser/run")


def test_a_bad_record_is_counted_and_hides_no_other():
    lines = exact("dsv-awkward-jobs").stdout + b"Job Id: 9.pbs01|Job_Name=cut\nnoise\n"
    listing = drive(Pbs().queue(everyone=True), Reply(0, lines))
    assert (len(listing.jobs), listing.unreadable) == (4, 2)


def test_a_new_state_is_unknown():
    [job] = parsed(reply(as_dsv("state-R").text.replace("job_state=R", "job_state=Z"))).values()
    assert (job.state, job.native_state) == (State.UNKNOWN, "Z")


@pytest.mark.parametrize("listed", ["310.head.cluster.example.org", "310.head", "310.head.clu*", "310"])
def test_a_shortened_id_is_the_same_job(listed):
    [job] = parsed(reply(dsv({listed: jobs_of("state-Q-stopped")["33.pbs01"]}))).values()
    assert (job.id, records.full_id(job)) == ("310", "310" if "*" in listed else listed)


def test_addresses():
    texts = ["31", "31.pbs01", "38[]", "38[2].pbs01", "0", "run-7f3k", "38[x]"]
    expected = [("31", None), ("31", None), ("38[]", None), ("38[]", 2), ("0", None), None, None]
    assert [Pbs().parse_address(text) for text in texts] == expected


def test_an_empty_queue_and_a_job_that_ends_between_the_two_commands():
    assert drive(Pbs().queue(), exact("empty-qselect")).jobs == []
    assert drive(Pbs().queue(everyone=True), exact("empty-dsv")).jobs == []
    listing = drive(Pbs().queue(), reply("41.pbs01\n34.pbs01\n"), as_dsv("qstat-mixed-finished-without-x"))
    assert [job.id for job in listing.jobs] == ["34"]


@pytest.mark.parametrize(
    ("op", "answers"),
    [
        (lambda: Pbs().queue(), [exact("down-qselect")]),
        (lambda: Pbs().queue(), [reply("a banner\n")]),
        (lambda: Pbs().queue(), [exact("qselect-u"), as_dsv("down-qstat")]),
        (lambda: Pbs().queue(everyone=True), [as_dsv("down-qstat")]),
        (lambda: Pbs().queue(everyone=True), [exact("live-qstat-u-f")]),
        (lambda: Pbs().history(["144"]), [as_dsv("history-off-x")]),
        (lambda: Pbs().recent(1), [exact("history-off-qselect-x")]),
        (lambda: Pbs().nodes(), [exact("down-pbsnodes")]),
    ],
)
def test_a_failure_is_never_an_empty_list(op, answers):
    with pytest.raises(Inconclusive):
        drive(op(), *answers)


@pytest.mark.parametrize(
    ("name", "past", "found"),
    [
        ("live", False, {"69", "70", "71", "669[]"}),
        ("mixed", False, {"69", "70"}),
        ("mixed-history", True, {"69", "0", "14[]"}),
        ("all-gone", False, set()),
        ("all-finished", False, set()),
    ],
)
def test_many_jobs_are_asked_for_over_one_connection(name, past, found):
    command, sent = case(name := f"many-ids-grouped-{name}")["command"], []
    listing = drive(Pbs().fetch(shlex.split(command.partition(" dsv ")[2]), past=past), exact(name), sent=sent)
    assert [each.label for each in sent] == [command]
    assert {job.id for job in listing.checked("qstat").jobs} == found


def test_recent():
    jobs = drive(Pbs().recent(7), exact("qselect-x-u"), as_dsv("state-R", "final-exit0", "final-exit3"))
    assert [job.id for job in jobs] == ["41", "42"]


@pytest.mark.parametrize(
    ("name", "address", "path"),
    [
        ("path-array-index", "127[2]", "logs/arr.2.out"),
        ("state-B-throttled", "39[4]", "thr.o39.4"),
        ("path-directory", "132", "logs/132.pbs01.OU"),
        ("path-array-dir", "131[2]", "logs/131[2].pbs01.OU"),
        ("path-colon", "138", "logs/a:b.out"),
        ("path-jobid-variable", "133", "logs/v.$PBS_JOBID.out"),
        ("path-space-dquoted", "134", "my dir/b.out"),
    ],
)
def test_logs_are_where_pbs_put_them(name, address, path):
    waiting = {"job_state": "Q", "array_indices_remaining": "1-4"}  # the arrays were recorded without their tasks
    jobs = parsed(reply(dsv({job_id: job | waiting for job_id, job in jobs_of(name).items()})))
    assert Pbs().log_path(jobs[address], "out") == f"/home/pbsuser/run/{path}"
    assert name == "state-B-throttled" or f"{path}:" in case("output-files-listing")["stdout"]


def test_nodes():
    [node] = drive(Pbs().nodes(), exact("nodes-json-busy"))
    assert (node.name, node.cpus, node.free_cpus, node.memory - node.free_memory) == ("pbs01", 16, 11, 100)
    [node] = drive(Pbs().nodes(), reply(exact("nodes-json-busy").text.replace('"free"', '"offline"')))
    assert (node.state, node.free_cpus, node.free_memory) == ("offline", 0, 0)


def test_a_quote_in_a_nodes_comment_hides_no_node():
    invented = exact("nodes-json-busy").text.replace('"pcpus"', '"comment":"the "new" rack",\n"pcpus"')
    assert [node.name for node in drive(Pbs().nodes(), reply(invented))] == ["pbs01"]


def as_text(name, key):
    """A JSON recording in the plain form of `qstat -f`."""
    found = json.loads(case(name)["stdout"])[key].items()
    lines = (f"{key}: {title}\n" + "".join(f"    {k} = {v}\n" for k, v in each.items()) for title, each in found)
    return reply("\n".join(lines))


def test_queues_and_the_array_limit():
    assert drive(Pbs().choices(), as_text("queues-json", "Queue")) == {"queue": ["routeq", "small", "stopped", "workq"]}
    assert drive(Pbs().array_limit(), as_text("server-json", "Server")) == 10000


def test_other_sites_jobs(samples):
    jobs = parsed(reply(dsv(jobs_in_text((samples / "pbspro/qstat_f_dependencies.txt").read_text()))))
    assert [jobs[each].state for each in ("68350", "69301", "69302")] == ["pending", "running", "pending"]
    assert jobs["68350"].reason == "Node is in an ineligible state: offline"
    job = jobs["69301"]
    assert (job.hosts, job.nodes, job.cpus, job.account) == ("b141,b142,b143,b144", 4, 64, "lsu")
    assert job.stderr == job.stdout == f"{job.workdir}/Cu-dbp.o69301"
    assert jobs["69302"].after == ((DependencyKind.OK, "69301"),)
    for name in ("running", "several"):
        listed = json.loads((samples / f"pbspro/qstat_json_23.06_{name}.json").read_text())["Jobs"]
        assert [job.raw_id for job in parsed(reply(dsv(listed))).values()] == list(listed)


def test_other_sites_failures(samples):
    data = json.loads((samples / "pbspro/qstat_json_connection_refused.reply.json").read_text())
    table = reply((samples / "pbspro/qstat_u_json_mixed_with_table.txt").read_text())
    for answer in (reply(data["stdout"], data["stderr"], data["exit_code"]), table):
        with pytest.raises(Inconclusive):
            drive(Pbs().queue(everyone=True), answer)
