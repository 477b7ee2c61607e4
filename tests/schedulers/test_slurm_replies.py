"""Slurm's replies. Unless they are `recorded` they are invented, in the form of 24.11."""

import json
import random
import re
import subprocess
from contextlib import suppress
from datetime import datetime

import pytest

from hpctui.model.errors import Inconclusive
from hpctui.model.indices import IndexSet
from hpctui.model.job import GOOD, Cause, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.selection import newest_of_each_id
from hpctui.model.shell import Reply, quote
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.runfolder.layout import layout_lines, task_folder_lines
from hpctui.runfolder.records import Receipt
from hpctui.runfolder.writing import RETRY_LATER_EXIT_CODE
from hpctui.schedulers.batch import submit_script
from hpctui.schedulers.slurm import records, separator
from hpctui.schedulers.slurm.adapter import Slurm
from hpctui.schedulers.slurm.queue_command import QUEUE_FIELDS
from hpctui.schedulers.slurm.states import node_state
from tests.support.replay import drive, recorded, reply

QUEUED = dict.fromkeys(QUEUE_FIELDS, "(null)") | {
    "ArrayJobID": "101", "ArrayTaskID": "N/A", "JobID": "101", "State": "RUNNING", "Reason": "None", "exit_code": "0:0",
    "SubmitTime": "1700000000", "StartTime": "1700000010", "EndTime": "1700000070", "TimeLimit": "1:00",
    "tres-alloc": "cpu=1,mem=100M,node=1", "UserName": "alice", "NodeList": "n1", "WorkDir": "/w", "Name": "fit",
}  # fmt: skip
PAST = dict.fromkeys([*records.HISTORY_FIELDS, "SubmitLine", "StdOut", "StdErr"], "") | {
    "JobID": "101", "JobIDRaw": "101", "State": "COMPLETED", "ExitCode": "0:0", "Submit": "1700000000",
    "Start": "1700000010", "End": "1700000070", "NodeList": "n1", "WorkDir": "/w", "JobName": "fit",
}  # fmt: skip
RECORDED_MARK = "\x1fQZQZQ"
AWKWARD = ["|", "\n", "\x1f", "$\n", " ", "%", "é", "999|x|RUNNING", "CLUSTER: x\n", "\r", ":", ",", "a"]


@pytest.fixture
def adapter():
    return Slurm()


def squeue(*rows):
    return "".join(separator.TEXT.join((QUEUED | row).values()) + separator.TEXT + "$\n" for row in rows)


def sacct(*rows, fields=PAST):
    return "".join("".join((PAST | row)[name] + separator.TEXT for name in fields) + "\n" for row in rows)


def listing(adapter, *rows):
    return drive(adapter.queue(), reply(squeue(*rows)))


def test_a_record_that_cannot_be_read_is_counted(adapter):
    found = listing(adapter, {}, {"ArrayJobID": "???"}, {"ArrayJobID": "103"})
    assert ([job.id for job in found.jobs], found.unreadable) == (["101", "103"], 1)
    cut = drive(adapter.queue(), reply(squeue({}, {"ArrayJobID": "102"})[:-20]))
    assert (len(cut.jobs), cut.unreadable) == (1, 1)


@pytest.mark.parametrize(
    ("native", "state", "cause", "reason"),
    [
        ("CANCELLED by 1001", State.CANCELLED, None, "by user 1001"),
        ("CANCELLED by 0", State.CANCELLED, None, "by user 0"),
        ("OUT_OF_ME+", State.FAILED, Cause.MEMORY, ""),
        ("SOME_NEW_STATE", State.UNKNOWN, None, "Slurm reports SOME_NEW_STATE"),
        ("COMPLET+", State.UNKNOWN, None, "Slurm reports COMPLET+"),
    ],
)
def test_a_state_with_a_suffix_or_cut_short(adapter, native, state, cause, reason):
    [job] = listing(adapter, {"State": native}).jobs
    assert (job.state, job.cause, job.reason, job.native_state) == (state, cause, reason, native)


def test_a_range_that_was_cut_short_is_not_taken_for_whole(adapter):
    found = listing(adapter, {}, {"ArrayJobID": "200", "ArrayTaskID": "1,3,5,7..."})
    assert (len(found.jobs), found.unreadable) == (1, 1)


def test_no_version_is_asked_for_json_and_an_older_sacct_gives_the_same_rows(adapter):
    sent = []
    drive(adapter.queue(), reply(), sent=sent)
    new = drive(adapter.history(["101"]), reply(sacct({})), sent=sent)
    refusal = reply(stderr='sacct: error: Invalid field requested: "StdOut"\n', code=1)
    old = drive(adapter.history(["101"]), refusal, reply(sacct({}, fields=list(PAST)[:-2])), sent=sent)
    oldest = drive(adapter.history(["101"]), refusal, reply(sacct({}, fields=list(PAST)[:-3])), sent=sent)
    assert oldest == old == new != []
    assert not [command for command in sent if "--json" in command.script]


def test_the_hours_are_asked_for_again_where_sacct_has_no_submit_line(adapter):
    sent, invented = [], reply(stderr='sacct: error: Invalid field requested: "SubmitLine"\n', code=1)
    assert drive(adapter.charges(1), invented, reply("1000\n"), sent=sent) == []
    assert ["SubmitLine" in command.script for command in sent] == [True, False]


def test_22_05_gives_wait_statuses_and_fills_in_the_default_log(adapter, monkeypatch):
    monkeypatch.setattr(separator, "TEXT", RECORDED_MARK)
    jobs = drive(adapter.queue(), recorded("slurm/squeue-22.05")).jobs
    assert {(job.name, job.exit_code, adapter.log_path(job, "err")) for job in jobs} == {
        ("three", 3, "/home/bob/r/slurm-134.out"),
        ("high", 200, "/home/bob/r/slurm-135.out"),
        ("killed", 137, "/home/bob/r/slurm-136.out"),
        ("ok", 0, "/home/bob/r/slurm-137.out"),
        ("many", 1, "/home/bob/r/slurm-138_1.out"),
        ("many", 2, "/home/bob/r/slurm-138_2.out"),
    }


@pytest.mark.parametrize(("version", "gated"), [("22.05.8", True), ("24.11.5", False), ("", True)])
def test_a_child_checks_its_parent_where_slurm_would_take_a_forgotten_one_for_done(adapter, version, gated):
    """The lines are as the real `scontrol show config` of 24.11 printed them; the other versions are invented."""
    config = f"ClusterName             = testbed\nSLURM_VERSION           = {version}\n"
    to = Destination(adapter, checks_after=drive(adapter.trusts_forgotten_parents(), reply(config)))
    jobs = {"a": JobSpec(run="x"), "b": JobSpec(run="x", after=("a",))}
    plan = first_plan(Workflow(name="x", jobs=jobs), to, "x-2345", 0)
    assert ("hpctui_succeeded" in adapter.script(PlannedRun("/w", (plan,)), plan.attempts[1])) == gated


def test_22_05_has_a_history_without_logs(adapter, monkeypatch):
    monkeypatch.setattr(separator, "TEXT", RECORDED_MARK)
    refusal = recorded("slurm/sacct-22.05-no-log-fields")  # twice, as the reply was recorded without SubmitLine
    jobs = drive(adapter.history(["134"]), refusal, refusal, recorded("slurm/sacct-22.05"))
    codes = {adapter.address(job): job.exit_code for job in jobs}
    assert codes == {"134": 3, "135": 200 - 128, "136": 137, "137": 0, "138_1": 1, "138_2": 2}


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("sbatch --ignore-pbs --dependency=afterok:1 hpctui-runs/a.sh", "/w/hpctui-runs/a.sh"),
        ("/usr/bin/sbatch -HN2 -n 4 --qos capped --exclusive /x/job.sh -a b", "/x/job.sh"),
        ("sbatch --wrap echo job.sh", ""),
        ("sbatch -H", ""),
        ("srun -n 2 ./a.out", ""),
    ],
)
def test_the_history_has_the_path_of_the_script(adapter, line, script):
    assert drive(adapter.history(["101"]), reply(sacct({"SubmitLine": line})))[0].script == script


def test_the_history_has_every_job_that_got_an_id_and_only_the_last_start_of_each(adapter):
    starts = [
        ("a", "FAILED"),
        ("b", "NODE_FAIL"),
        ("b", "COMPLETED"),
        ("b", "REVOKED"),
        ("c", "FAILED"),
        ("c", "PENDING"),
    ]
    rows = [
        {"SubmitLine": f"sbatch {name}", "State": state, "Submit": str(at)} for at, (name, state) in enumerate(starts)
    ]
    jobs = drive(adapter.history(["101"]), reply(sacct(*rows)))
    assert [(job.script, job.state) for job in jobs] == [("/w/a", State.FAILED), ("/w/b", State.DONE)]
    assert newest_of_each_id(jobs) == jobs[1:]


@pytest.mark.parametrize("name", ["slurm-%j.out", "slurm-%A_%a.out", "slurm-102.out"])
def test_the_default_log_of_a_task_in_a_folder_with_a_percent_sign(adapter, name):
    row = {"ArrayTaskID": "7", "JobID": "102", "WorkDir": "/5%a", "STDOUT": f"/5%a/{name}"}
    assert adapter.log_path(listing(adapter, row).jobs[0], "out") == "/5%a/slurm-101_7.out"


def test_an_outcome_needs_no_window_and_no_window_is_over_a_week(adapter):
    sent = []
    drive(adapter.history(["101"]), reply(), sent=sent)
    assert " -S " not in sent.pop().script
    drive(adapter.recent(30), *[reply()] * 5, sent=sent)
    windows = [tuple(map(int, re.search(r"-S now-(\d+)days -E now-(\d+)days", each.script).groups())) for each in sent]
    assert all(start - end < 7 for start, end in windows)
    assert sorted(day for start, end in windows for day in range(end, start)) == list(range(30))


@pytest.mark.parametrize(
    "answer",
    [
        reply(stderr="slurm_load_jobs error: Socket timed out on send/recv operation\n", code=1),
        reply("CLUSTER: north\n", "slurm_load_jobs error: Unable to contact slurm controller (connect failure)\n"),
        reply("CLUSTER: north\nJOBID PARTITION\n101 batch\n"),
        reply("JOBID PARTITION\n101 batch\n"),
    ],
)
def test_a_failure_is_never_an_empty_queue(adapter, answer):
    with pytest.raises(Inconclusive):
        drive(adapter.queue(), answer)


@pytest.mark.parametrize(
    ("pattern", "name"), [("%x-%A.%N.log", "fit-300.n04.log"), ("%x_%3a.out", "fit_007.out"), ("100%%.out", "100%.out")]
)
def test_patterns_in_a_logs_path(adapter, pattern, name):
    row = {"ArrayJobID": "300", "ArrayTaskID": "7", "NodeList": "n[04-05]", "STDOUT": pattern}
    hosts = [reply("n04 n04.example.org\n")] * ("%N" in pattern)
    assert adapter.log_path(drive(adapter.queue(), reply(squeue(row)), *hosts).jobs[0], "out") == f"/w/{name}"


@pytest.mark.parametrize(("version", "name"), [("25.11.0", "02-s8FW5PNB2GC900"), ("24.11.5", "%2r-%S")])
def test_the_restart_count_and_sluid_in_a_logs_path_are_asked_for_once(adapter, version, name):
    queue = reply(squeue({"STDOUT": "%2r-%S"}))
    drive(adapter.queue(), queue, reply(f"slurm {version}\n101|1700000010|2|s8FW5PNB2GC900\n"))
    assert adapter.log_path(drive(adapter.queue(), queue).jobs[0], "out") == f"/w/{name}"


def test_a_job_that_another_cluster_of_the_federation_took_is_live_until_that_one_says_otherwise(adapter):
    def state(here, answer):
        return drive(adapter.queue(), reply(squeue(here)), answer).jobs[0].state

    def siblings(*rows):
        return reply("".join(f"101{separator.TEXT}{squeue(row)}" for row in rows))

    revoked, silence = {"State": "REVOKED", "NodeList": ""}, reply(stderr="Unable to contact slurm controller", code=1)
    assert state(revoked, silence) == state(revoked, siblings(revoked)) == State.RUNNING
    assert state(revoked | {"StartTime": "N/A"}, silence) == State.PENDING
    assert state(revoked, siblings(revoked, {"State": "FAILED"})) == State.FAILED


@pytest.mark.parametrize(
    ("queue", "reason", "cause"),
    [
        ("short", "PartitionTimeLimit", Cause.NEVER),
        ("short,long", "PartitionTimeLimit", None),
        ("short,long", "QOSMaxWallDurationPerJobLimit", None),
        ("short,long", "DependencyNeverSatisfied", Cause.NEVER),
    ],
)
def test_a_job_that_does_not_fit_one_of_its_queues_can_start_in_another(adapter, queue, reason, cause):
    assert listing(adapter, {"State": "PENDING", "Partition": queue, "Reason": reason}).jobs[0].cause is cause


def test_many_scattered_tasks_are_cancelled_in_arguments_that_linux_takes(adapter):
    tasks, sent = IndexSet.parse("1-99999:2"), []
    exchange = adapter.control("cancel", [JobStatus("101", "a", State.PENDING, tasks)])
    with suppress(StopIteration):
        while True:
            sent.append(exchange.send(reply() if sent else None))
    assert max(len(each.script) for each in sent) < 128 * 1024
    assert IndexSet.union(IndexSet.parse(re.search(r"\[(.*)]", each.label)[1]) for each in sent) == tasks


@pytest.mark.parametrize("seed", range(20))
def test_any_text_in_names_and_paths_comes_back_exactly(adapter, seed):
    chance = random.Random(seed)
    texts = [["".join(chance.choices(AWKWARD, k=chance.randint(0, 6))) for _ in "ab"] for _ in range(20)]
    ids = [{"ArrayJobID": str(n), "JobID": str(n), "JobIDRaw": str(n)} for n in range(20)]
    rows = [id | {"Name": name, "JobName": name, "WorkDir": path} for id, (name, path) in zip(ids, texts, strict=True)]
    queue = listing(adapter, *({key: row[key] for key in row.keys() & QUEUED.keys()} for row in rows)).jobs
    for jobs in (queue, drive(adapter.history(["1"]), reply(sacct(*rows)))):
        assert [(job.id, job.name, job.workdir) for job in jobs] == [(str(n), *each) for n, each in enumerate(texts)]


@pytest.mark.parametrize("seed", range(20))
def test_damaged_replies_never_crash_and_never_make_a_success(adapter, seed):
    chance = random.Random(seed)
    odd = ["", "N/A", "INVALID", "-1", "1e999", "²", "[", "=", "mem=", "node=0", "1-", "inf", "9" * 5000, "1:inf", "+"]

    def damaged(row):
        return {"State": "FAILED"} | {name: chance.choice(odd) for name in chance.sample(sorted(row), 2)}

    found = listing(adapter, {}, *({"Name": str(n)} | damaged(QUEUED) | {"Command": str(n)} for n in range(100)))
    assert len(found.jobs) + found.unreadable == 101
    past = sacct(*(damaged(PAST) for _ in range(100))).encode()
    past = drive(adapter.history(["1"]), Reply(0, past[: chance.randrange(len(past))] + b"\xff"))
    assert not [job for job in (*found.jobs, *past) if job.state in GOOD]


@pytest.mark.parametrize("seed", range(10))
def test_any_set_of_tasks_is_read_and_cancelled_exactly(adapter, seed):
    tasks = IndexSet.of(random.Random(seed).sample(range(300), 100))
    [job] = listing(adapter, {"ArrayTaskID": f"{tasks}%4"}).jobs
    drive(adapter.control("cancel", [job]), reply(), sent=(sent := []))
    assert (job.tasks, job.throttle, sent[0].label) == (tasks, 4, f"scancel '101_[{tasks}]'")


def submitted(folder, text, code=0, *, before=""):
    """The exit code of the real batch, and its last receipt, when sbatch answers so. It may accept a job `before`."""
    jobs = dict.fromkeys(["0", "a"] if before else ["a"], JobSpec(run="true"))
    plan = first_plan(Workflow(name="x", jobs=jobs), Destination(Slurm()), "x-2345", 0)
    lines = [*layout_lines(plan, plan.folder), *task_folder_lines(plan, plan.folder)]
    subprocess.run(["bash", "-c", "\n".join(lines)], cwd=folder, check=True)
    submission = submit_script(Slurm(), PlannedRun("", (plan,)), plan.attempts, {})
    answer = f"[[ $* == */0.sh ]] && echo {quote(before)} && return; printf %s {quote(text)}; return {code}"
    script = f"sbatch() {{ {answer}; }}\n{submission}"
    code = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True).returncode
    path = folder / plan.folder / "claims/a"
    return code, path.exists() and Receipt.parse(path.read_text(), 0)


@pytest.mark.parametrize(
    "text",
    [
        "160;north\n",
        "Submitted batch job 160 on cluster north2\n",
        "sbatch: warning: your project ends in 2025\nSubmitted batch job 160\n",
        "Submitted batch job 160\nHours left in\n2025\n",
        "Submitted batch job 160\r\n",
        "160",
    ],
)
def test_the_id_is_found_among_noise(tmp_path, text):
    code, receipt = submitted(tmp_path, text)
    assert (code, receipt.verdict, receipt.id) == (0, "accepted", "160")


@pytest.mark.parametrize(("text", "code"), [("", 0), ("160\n", 1), ("", 137), ("Socket timed out\n", 1), ("1\n2\n", 0)])
def test_an_unclear_answer_is_doubtful(tmp_path, text, code):
    assert submitted(tmp_path, text, code)[1].verdict == "doubtful"


@pytest.mark.parametrize("before", ["Submitted batch job 5", "Submitted batch job 5 on cluster 5", "5"])
@pytest.mark.parametrize(
    ("text", "code", "verdict", "id"),
    [
        ("Submitted batch job 160\n", 0, "accepted", "160"),
        ("Submitted batch job 160\r\n", 0, "accepted", "160"),
        ("Submitted batch job 160 on cluster 7\n", 0, "accepted", "160"),
        ("Submitted batch job 5 on cluster 7\n", 0, "accepted", "5"),
        ("Submitted batch job 160\nHours left in\n2025\n", 0, "accepted", "160"),
        ("Submitted batch job 160\n", 1, "doubtful", ""),
        ("Submitted batch job 160 times\n", 0, "doubtful", ""),
        ("Submitted batch job \n", 0, "doubtful", ""),
        ("1\n2\n", 0, "doubtful", ""),
    ],
)
def test_an_answer_is_judged_the_same_after_any_earlier_one(tmp_path, before, text, code, verdict, id):
    _, receipt = submitted(tmp_path, text, code, before=before)
    assert (receipt.verdict, receipt.id) == (verdict, id)


@pytest.mark.parametrize(("name", "id"), [("cluster", "75168975"), ("with_notice", "7787232")])
def test_real_answers_of_other_sites(samples, tmp_path, name, id):
    assert submitted(tmp_path, (samples / f"slurm/sbatch_parsable_{name}.txt").read_text())[1].id == id


def test_a_real_submit_limit_gives_the_claim_back(samples, tmp_path):
    real = json.loads((samples / "slurm/sbatch_qos_submit_limit.reply.json").read_text())
    assert submitted(tmp_path, real["stderr"], real["exit_code"]) == (RETRY_LATER_EXIT_CODE, False)


def test_real_objections_of_scancel_reach_their_job(samples, adapter):
    real = json.loads((samples / "slurm/scancel_replies.json").read_text())
    for at, id, words in [(2, "1", "permission denied"), (4, "269", "already completing"), (5, "2675", "Invalid job")]:
        answer = reply(real[at]["stdout"], real[at]["stderr"], real[at]["exit_code"])
        said = drive(
            adapter.control("cancel", [JobStatus(id, "a", State.RUNNING), JobStatus("7", "b", State.RUNNING)]), answer
        )
        assert (words in said[0], said[1]) == (True, "")


def test_real_values_of_a_large_site(samples, adapter):
    """The sample has other columns than we ask for, so its values are put into ours."""
    rows = []
    for line in (samples / "slurm/squeue_2025_arrays_dependencies.txt").read_text().splitlines():
        values = line.split("|#")
        array, _, tasks = values[2].partition("_")
        places = {
            "JobID": 3,
            "TimeLimit": 5,
            "State": 9,
            "NodeList": 15,
            "Dependency": 16,
            "Reason": 27,
            "tres-alloc": 28,
        }
        rows.append(
            {"ArrayJobID": array, "ArrayTaskID": tasks.strip("[]")} | {k: values[at] for k, at in places.items()}
        )
    first, task, _, blocked, pending = listing(adapter, *rows).jobs
    assert (first.time_limit, first.cpus, first.gpus, first.memory) == (14 * 86400, 24, 2, None)
    assert (adapter.address(task), task.raw_id) == ("42953390_320", "42953598")
    assert (blocked.cause, blocked.after) == (Cause.NEVER, ((DependencyKind.OK, "22783211"),))
    assert (pending.size, pending.throttle, pending.memory) == (2, 1, 65561)


def test_real_history_of_a_large_site(samples, adapter):
    header, _, text = (samples / "slurm/sacct_P_multiline_submitline.txt").read_text().partition("\n")
    names = header.split("|#")
    whole = re.findall(rf"((?:(?s:.*?)\|#){{{len(names) - 1}}}.*)\n?", text)
    rows = [dict(zip(names, record.split("|#"), strict=True)) for record in whole]
    for row in rows:
        row |= {key: str(int(datetime.fromisoformat(row[key]).timestamp())) for key in ("Submit", "Start", "End")}
    jobs = drive(adapter.history(["1"]), reply(sacct(*(row for row in rows if "." not in row["JobID"]))))
    assert [(job.id, job.state, job.exit_code, job.gpus) for job in jobs] == [("201729", State.FAILED, 6, 1024)]


@pytest.mark.parametrize(("native", "words"), [("idle", "idle"), ("idle~", "idle, powered off")])
def test_a_sign_after_a_nodes_state_is_put_in_words(native, words):
    assert node_state(native) == words
