"""How a state is decided. The queue's and the history's rows are invented."""

import random
import subprocess
from importlib import resources

import pytest
from msgspec.structs import replace

from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.runfolder.records import Receipt, Records
from hpctui.schedulers.htcondor.adapter import HTCondor
from hpctui.schedulers.slurm.adapter import Slurm
from hpctui.state.attempt_state import Clock
from hpctui.state.outside_jobs import reconcile_outside
from hpctui.state.reconcile import reconcile_run
from hpctui.state.stuck import stuck_jobs

T = 1_800_000_000


def unsent(token):
    """The files of an attempt that has not been submitted."""
    return {f"unsent/{token}/unsent", f"tasks/{token}", f"tasks/{token}/unstarted"}


class Story:
    """A run of `a` and its child `b`, polled step by step. `a` was accepted as job 77."""

    def __init__(self, **a):
        jobs = {"a": JobSpec(run="true", **a), "b": JobSpec(run="true", after=("a",))}
        self.run = PlannedRun("/w", (first_plan(Workflow(name="x", jobs=jobs), Destination(Slurm()), "x-2345", T),))
        self.paths = {"plan.json", "tasks/a", "claims/a", *unsent("b")}
        self.receipts = {"a": Receipt(T, "accepted", "77")}
        self.view = self.now = None

    def row(self, state, **fields):
        script = self.run.path(self.run.plans[0].script("a"))
        return JobStatus("77", "a", state, **{"native_state": state.upper(), "submitted": T, "script": script} | fields)

    def poll(self, seconds, queue=(), history=()):
        records = replace(Records.parse([f"try1/{path}" for path in self.paths]), receipts=self.receipts)
        self.view = reconcile_run(self.run, records, queue, history, self.view, Clock(T + seconds, self.now, 90))
        self.now, self.a, self.b = T + seconds, self.view.jobs["a"][0], self.view.jobs["b"][0]
        return self.a.state, self.b.state

    def record(self, started, ended=None, code=0):
        end = f"exit.{code}.{T + started}.{T + ended}" if ended else f"started.{T + started}"
        self.paths.add(f"tasks/a/0.{end}.77")


@pytest.fixture
def story():
    return Story()


def test_last_years_job_with_the_same_id_is_not_ours(story):
    old = JobStatus("77", "a", State.DONE, native_state="COMPLETED", submitted=T - 3 * 10**7, workdir="/w")
    assert story.poll(1, history=[old]) == ("pending", "waiting")
    assert story.poll(30, [story.row(State.PENDING)], [old]) == ("pending", "waiting")
    gone = JobStatus("77", "plain", State.RUNNING, submitted=T)
    assert [job.state for job in reconcile_outside([], [gone], [old], Clock(T + 30, T, 90))] == ["running"]


@pytest.mark.parametrize("cause", [Cause.PREEMPTED, Cause.NODE])
def test_a_requeued_job_never_shows_as_failed_and_its_child_waits(story, cause):
    story.record(1, 10, 143)
    assert story.poll(5, [story.row(State.RUNNING, started=T + 1)]) == ("running", "waiting")
    assert story.poll(11, [story.row(State.FAILED, cause=cause, started=T + 1, ended=T + 10)]) == ("pending", "waiting")
    assert story.poll(20, [story.row(State.PENDING)]) == ("pending", "waiting")
    story.record(200, 210)
    assert story.poll(211, [story.row(State.DONE, started=T + 200, ended=T + 210)]) == ("done", "waiting")
    assert story.a.exit_code == 0


def test_a_preempted_job_that_never_returns_ends_as_preempted(story):
    queue = [story.row(State.FAILED, cause=Cause.PREEMPTED, started=T + 1, ended=T + 10)]
    assert story.poll(11, queue) == ("pending", "waiting")
    assert story.poll(60, queue) == ("failed", "blocked")
    assert story.a.cause is Cause.PREEMPTED


@pytest.mark.parametrize("seen_failed", [False, True])
def test_a_later_start_beats_an_old_end_in_accounting_or_in_memory(story, seen_failed):
    old = story.row(State.FAILED, cause=Cause.NODE, started=T + 1, ended=T + 10, script="")
    story.record(1)
    if seen_failed:
        assert story.poll(60, history=[old]) == ("failed", "blocked")
    story.record(200, 210)
    assert story.poll(900, history=[old]) == ("done", "waiting")


@pytest.mark.parametrize("submitted, state", [(T, "done"), (T + 10, "cancelled")])
def test_a_job_that_requeued_itself_and_was_cancelled_while_it_waited_is_not_done(story, submitted, state):
    story.record(1, 10)
    assert story.poll(20, [story.row(State.CANCELLED, submitted=submitted, ended=T + 11)])[0] == state


@pytest.mark.parametrize(
    "names, good",
    [
        (["exit.0.10.11"], True),
        (["exit.143.10.11", "exit.0.20.21"], True),
        (["started.10", "exit.0.10.11"], True),
        (["exit.0.10.11", "exit.3.20.21"], False),
        (["exit.0.10.11", "started.20"], False),
        ([], False),
    ],
)
@pytest.mark.parametrize("indices", ["1", "1 10"])
def test_a_gate_goes_by_a_tasks_last_start(tmp_path, names, good, indices):
    plan = tmp_path / "try1"
    (plan / "tasks/a").mkdir(parents=True)
    (plan / "track.sh").write_text(resources.files("hpctui.runfolder").joinpath("track.sh").read_text())
    for name in ["10.exit.0.30.31", *(f"1.{name}" for name in names)]:
        (plan / f"tasks/a/{name}.77").touch()
    script = f"source ./track.sh; hpctui_succeeded try1/tasks/a {indices}"
    gate = subprocess.run(["bash", "-c", script], cwd=plan, capture_output=True, text=True)
    assert (gate.returncode == 0, gate.stderr) == (good, "")


def test_one_empty_reply_changes_no_state(story):
    running = [story.row(State.RUNNING, started=T + 1)]
    story.record(1)
    assert [story.poll(5, running), story.poll(35), story.poll(65, running)] == [("running", "waiting")] * 3
    assert story.a.last_seen is None


def test_a_record_that_comes_late_is_waited_for_and_is_never_a_failure(story):
    story.poll(5, [story.row(State.RUNNING, started=T + 1)])
    assert story.poll(10) == ("running", "waiting")
    assert "waiting for a record" in story.a.reason
    story.record(1, 8)
    assert story.poll(50) == ("done", "waiting")


def test_the_schedulers_word_needs_no_record(story):
    assert story.poll(10, [story.row(State.DONE, started=T + 1, ended=T + 8)]) == ("done", "waiting")


def test_with_no_record_at_all_the_outcome_is_unknown_and_wait_gives_up(story):
    story.poll(5, [story.row(State.RUNNING, started=T + 1)])
    assert (story.poll(30), stuck_jobs(story.view, story.now)) == (("running", "waiting"), set())
    assert (story.poll(120), stuck_jobs(story.view, story.now)) == (("unknown", "waiting"), {"b"})
    assert "not known how a ended" in story.b.reason


@pytest.mark.parametrize("landed", [State.PENDING, State.RUNNING, State.FAILED])
def test_a_revoked_job_that_lands_late_says_nothing_about_the_work(story, landed):
    story.receipts["a"] = Receipt(T, "doubtful")
    story.paths.add("tasks/a/unstarted")
    assert story.poll(5) == ("unconfirmed", "waiting")
    story.paths = story.paths - {"tasks/a", "tasks/a/unstarted"} | {"revoked/a"}
    assert story.poll(60, [story.row(landed)]) == ("waiting", "waiting")
    assert len(story.view.obsolete_jobs) == (landed is State.PENDING)


@pytest.mark.parametrize("half", [{"revoked/a"}, {"tasks/a"}])
def test_half_a_revocation_is_none(story, half):
    story.receipts["a"] = Receipt(T, "doubtful")
    story.paths ^= half
    assert story.poll(60) == ("unconfirmed", "waiting")


def test_an_exit_record_beats_a_cancellation_that_came_too_late(story):
    story.receipts["a"] = Receipt(T, "")
    story.paths.add("cancelled/a.0-0")
    assert story.poll(5) == ("cancelled", "blocked")
    story.record(4, 6)
    assert story.poll(10) == ("done", "waiting")


def test_a_folder_that_was_never_written_is_told_from_one_that_went_away(story):
    story.paths, story.receipts = set(), {}
    assert story.poll(5) == ("unconfirmed", "unconfirmed")
    assert (*story.poll(200), story.a.cause) == ("failed", "blocked", Cause.REFUSED)
    story.paths = {"plan.json", *unsent("a"), *unsent("b")}
    assert story.poll(210) == ("waiting", "waiting")
    story.paths = set()
    assert story.poll(220) == ("unknown", "unknown")


def test_a_job_with_no_ticket_and_no_receipt_is_unknown_even_if_it_was_waiting(story):
    assert story.poll(5)[1] == "waiting"
    story.paths -= {"unsent/b/unsent"}
    assert story.poll(10)[1] == "unknown"


def test_a_lost_submission_is_unknown_without_proof_that_it_never_started(story):
    story.receipts["a"] = Receipt(T, "doubtful")
    assert (story.poll(5)[0], story.poll(100)[0]) == ("unconfirmed", "unknown")
    story.paths.add("tasks/a/unstarted")
    assert story.poll(110)[0] == "unconfirmed"


def test_a_new_process_gives_a_job_that_has_just_vanished_the_whole_grace(story):
    story.poll(5000, [story.row(State.RUNNING, started=T + 1)])
    story.now = None
    assert [story.poll(at)[0] for at in (5002, 5090, 5093)] == ["running", "running", "unknown"]


@pytest.mark.parametrize("script", ["", "/w/other.sh", "/w/hpctui-runs/y-2345/try1/scripts/a.sh"])
@pytest.mark.parametrize(("code", "later", "state"), [(7, State.DONE, "failed"), (0, State.FAILED, "done")])
def test_a_later_job_with_the_same_id_name_and_folder_is_not_ours(story, script, code, later, state):
    story.record(1, 2, code)
    other = story.row(later, script=script, workdir="/w", submitted=T + 9, started=T + 9, ended=T + 10)
    assert story.poll(20, [replace(other, state=State.RUNNING)], [other])[0] == state


def test_a_copy_of_the_script_is_known_by_its_id_and_name(story):
    copy = story.row(State.HELD, script="/tmp/copy.Xq3")
    assert story.poll(500, [replace(copy, name="another")])[0] == "unknown"
    assert story.poll(510, [copy])[0] == "held"


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        (["1.exit.0.10.11.77"], 0),
        (["1.exit.3.10.11.77"], 1),
        (["1.declined.10.77"], 1),
        (["unstarted"], 1),
        (["../../cancelled/a.0-5"], 1),
        (["../../cancelled/a.2-5"], 2),
        (["1.started.10.77"], 2),
        (["1.exit.3.10.11.77", "1.started.20.77"], 2),
        (["2.exit.3.10.11.77"], 2),
    ],
)
def test_a_gate_waits_only_for_a_record_that_may_yet_come(tmp_path, names, outcome):
    plan = tmp_path / "try1"
    for folder in ("tasks/a", "cancelled"):
        (plan / folder).mkdir(parents=True)
    (plan / "track.sh").write_text(resources.files("hpctui.runfolder").joinpath("track.sh").read_text())
    for name in names:
        (plan / "tasks/a" / name).write_text("text\n")
    late = "sleep() { echo waited; echo >tasks/a/1.exit.0.30.31.77; }"
    script = f"source ./track.sh; {late}; hpctui_patience=60; hpctui_succeeded try1/tasks/a 1"
    gate = subprocess.run(["bash", "-c", script], cwd=plan, capture_output=True, text=True)
    assert (gate.returncode, gate.stdout, gate.stderr) == (outcome == 1, "waited\n" * (outcome == 2), "")


@pytest.mark.parametrize("seed", range(20))
def test_each_task_has_exactly_one_row_whatever_the_sources_say(seed):
    chance, story = random.Random(seed), Story(array=Array("1-12"))
    states = [State.PENDING, State.RUNNING, State.DONE, State.FAILED, State.CANCELLED]

    def rows(states):
        tasks = (IndexSet.of(chance.sample(range(15), chance.randint(1, 5))) for _ in range(chance.randint(0, 4)))
        return [story.row(chance.choice(states), tasks=each) for each in tasks]

    for step in range(1, 10):
        story.paths.add(f"tasks/a/{chance.randint(1, 12)}.exit.{chance.randint(0, 1)}.{T + step}.{T + step}.77")
        story.poll(40 * step, rows(states), rows(states[2:]))
        assert sorted(index for job in story.view.jobs["a"] for index in job.indices) == list(range(1, 13))


@pytest.mark.parametrize("where", ["queue", "history"])
def test_a_namesake_that_got_the_id_within_seconds_never_makes_a_task_done(story, where):
    story.poll(1, [story.row(State.RUNNING, script="", submitted=T + 1, started=T + 1)])
    namesake = story.row(State.DONE, script="", submitted=T + 1, started=T + 1, ended=T + 2, exit_code=0)
    assert story.poll(3, **{where: [namesake]})[0] is not State.DONE
    assert story.poll(200, **{where: [namesake]})[0] is State.UNKNOWN


def test_our_own_row_in_the_history_beats_a_namesake_in_the_queue(story):
    namesake = story.row(State.FAILED, script="", submitted=T + 9, started=T + 9, ended=T + 9, exit_code=1)
    assert story.poll(10, [namesake], [story.row(State.CANCELLED, ended=T + 5)])[0] is State.CANCELLED


def test_a_receipt_whose_first_line_was_purged_keeps_its_verdict_and_does_not_restart_the_grace(story):
    assert Receipt.parse("\nhpctui: accepted 77\n", T) == Receipt(T, "accepted", "77")
    for seconds, state in ((0, State.UNCONFIRMED), (100, State.UNKNOWN), (101, State.UNKNOWN)):
        story.receipts = {"a": Receipt.parse("\nhpctui: doubtful\n", T + seconds)}
        assert story.poll(seconds)[0] is state


@pytest.mark.parametrize(("code", "state"), [(0, State.DONE), (1, State.FAILED)])
def test_a_task_is_not_done_before_its_dag_has_checked_the_files_that_it_creates(code, state):
    workflow = Workflow(name="x", jobs={"a": JobSpec(run="true", creates=("out",))})
    run = PlannedRun("/w", (plan := first_plan(workflow, Destination(HTCondor()), "x-2345", T),))
    claim = plan.attempts[0].claim
    dag = JobStatus("76", "x", State.RUNNING, submitted=T, script=run.path(plan.script(claim, "dag")))
    node = JobStatus("77", "a", State.DONE, native_state="Completed", submitted=T, script=run.path(plan.script("a")))

    def poll(last, *paths):
        records = Records.parse([f"try1/{path}" for path in ("plan.json", "tasks/a", f"claims/{claim}", *paths)])
        records.receipts = {claim: Receipt(T, "accepted", "76")}
        return reconcile_run(run, records, [dag], [node], last, Clock(T + 9, T, 90))

    first = poll(None)
    assert [job.state for job in first.jobs["a"]] == [State.RUNNING]
    assert [job.state for job in poll(first, f"tasks/a/0.exit.{code}.{T}.{T + 5}.77").jobs["a"]] == [state]


@pytest.mark.parametrize(
    ("eligible", "seconds", "stuck"), [(False, 20, {"a"}), (True, 999, {"a"}), (False, 999, {"a", "b"})]
)
def test_a_task_whose_partner_is_done_is_stuck_only_if_the_scheduler_does_not_let_it_go(eligible, seconds, stuck):
    tasks = Array.parse("1-2")
    jobs = {"a": JobSpec(run="true", array=tasks), "b": JobSpec(run="true", array=tasks, after_each=("a",))}
    run = PlannedRun("/w", (first_plan(Workflow(name="x", jobs=jobs), Destination(Slurm()), "x-2345", T),))
    held = JobStatus("77", "a", State.HELD, IndexSet.of([1]), cause=Cause.FAULT)
    done = JobStatus("77", "a", State.DONE, IndexSet.of([2]), ended=T)
    children = JobStatus("78", "b", State.PENDING, tasks.indices, eligible=eligible)
    assert stuck_jobs(RunStatus(run, {"a": (held, done), "b": (children,)}), T + seconds) == stuck


@pytest.mark.parametrize(("other", "stuck"), [(State.RUNNING, {"a"}), (State.DONE, {"a", "c"})])
def test_a_task_whose_partner_is_done_is_not_stuck_while_another_parent_runs(other, stuck):
    tasks = Array.parse("1-2")
    child = JobSpec(run="true", array=tasks, after_each=("a",), after=("b",))
    jobs = {"a": JobSpec(run="true", array=tasks), "b": JobSpec(run="true"), "c": child}
    run = PlannedRun("/w", (first_plan(Workflow(name="x", jobs=jobs), Destination(Slurm()), "x-2345", T),))
    held = JobStatus("77", "a", State.HELD, IndexSet.of([1]), cause=Cause.FAULT)
    done = JobStatus("77", "a", State.DONE, IndexSet.of([2]), ended=T)
    children = JobStatus("79", "c", State.PENDING, tasks.indices, eligible=False)
    rows = {"a": (held, done), "b": (JobStatus("78", "b", other),), "c": (children,)}
    assert stuck_jobs(RunStatus(run, rows), T + 999) == stuck
