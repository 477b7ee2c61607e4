"""Properties of the state rules, on simulated runs. All the scheduler's rows are invented.

A simulation knows what really happened to each task. The evidence that it gives is always true of some earlier
moment, but may be late, lost, repeated or out of order.
"""

from collections import defaultdict
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import ENDED, Cause, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import first_plan
from hpctui.runfolder.records import Receipt, Records
from hpctui.schedulers.slurm.adapter import Slurm
from hpctui.state.attempt_state import Clock
from hpctui.state.reconcile import reconcile_run

T = 1_800_000_000
GRACE = 90


@dataclass(frozen=True)
class Ending:
    """One way for a task to leave its node or the queue."""

    state: State
    code: int | None = None
    """The code in the exit record, or None if the task could not write one."""
    cause: Cause | None = None
    starts: bool = True
    cancel_note: bool = False


SUCCESS = Ending(State.DONE, 0)
INTERRUPTIONS = [Ending(State.FAILED, None, Cause.NODE), Ending(State.FAILED, 143, Cause.PREEMPTED)]
DROPPED = Ending(State.CANCELLED, starts=False)
ENDINGS = [
    *[SUCCESS] * 6,
    *INTERRUPTIONS,
    DROPPED,
    Ending(State.FAILED, 1),
    Ending(State.FAILED, None, Cause.MEMORY),
    Ending(State.FAILED, 143, Cause.TIME),
    Ending(State.CANCELLED, 143, cancel_note=True),
    Ending(State.CANCELLED, None),
    Ending(State.CANCELLED, starts=False, cancel_note=True),
    Ending(State.CANCELLED, 0, cancel_note=True),  # cancelled just after it had finished its work
]


@dataclass(frozen=True)
class Execution:
    """One turn of a task, from its start to its end. A requeued task has several."""

    start: int
    end: int
    ending: Ending


class Simulation:
    """The true history of a run, and the evidence that exists at any moment of it."""

    def __init__(self, run, chance):
        self.run = run
        self.ids = {token: str(70 + at) for at, token in enumerate(run.attempts)}
        self.executions = {}
        for name in run.workflow.order():
            for index in run.workflow.jobs[name].indices or [0]:
                self.executions[name, index] = self._simulate(name, index, chance)
        self.end = max((turns[-1].end for turns in self.executions.values() if turns), default=T)

    def _simulate(self, name, index, chance):
        """Return a task's executions. There are none if it stays pending forever."""
        now, may_run = T, True
        for kind, parent in self.run.workflow.jobs[name].parents:
            tasks = [task for task in self.executions if task[0] == parent]
            tasks = [task for task in tasks if kind is not DependencyKind.EACH or task[1] == index]
            if not all(self.executions[task] for task in tasks):
                return []
            now = max([now, *(self.executions[task][-1].end for task in tasks)])
            good = all(self.succeeded(task, now) for task in tasks)
            may_run &= kind is DependencyKind.ANY or good != (kind is DependencyKind.FAILED)
        if chance.random() < (0.05 if may_run else 0.5):
            return []
        requeues = chance.choices(INTERRUPTIONS, k=chance.choice([0, 0, 0, 1, 2]))
        turns = []
        for ending in [*requeues, chance.choice(ENDINGS)] if may_run else [DROPPED]:
            start = now + chance.choice([1, 20, 200])
            now = start + chance.choice([0, 20, 200])
            turns.append(Execution(start, now, ending))
        return turns

    def succeeded(self, task, now):
        return any(turn.ending.code == 0 and turn.end <= now for turn in self.executions[task])

    def _tasks(self):
        for attempt in self.run.attempts.values():
            for index in attempt.indices:
                yield attempt, index, self.executions[attempt.job, index]

    def rows(self, now):
        """Return the scheduler's rows. Tasks of an array that agree in everything share a row."""
        groups = defaultdict(list)
        for attempt, index, turns in self._tasks():
            groups[attempt.token, *self._shown(turns, now)].append(index)
        rows = []
        for (token, state, cause, started, ended), indices in groups.items():
            attempt = self.run.attempts[token]
            row = JobStatus(
                self.ids[token], token, state, attempt.tasks and attempt.slots(IndexSet.of(indices)),
                native_state=state.upper(), cause=cause, submitted=T, started=started, ended=ended,
                workdir=self.run.workdir, script=self.run.path(self.run.plans[0].script(token)),
            )  # fmt: skip
            rows.append(row)
        return rows

    @staticmethod
    def _shown(turns, now):
        for turn in turns:
            ending, started = turn.ending, turn.start if turn.ending.starts else None
            if started and started <= now < turn.end:
                return State.RUNNING, None, started, None
            if turn.end == now or (turn.end < now and turn is turns[-1]):
                return ending.state, ending.cause, started, turn.end
        return State.PENDING, None, None, None

    def paths(self, now):
        """Return the records and cancel notes in the run's folder."""
        paths = []
        for attempt, index, turns in self._tasks():
            token, job_id = attempt.token, self.ids[attempt.token]
            for turn in turns:
                if turn.ending.cancel_note and turn.end <= now:
                    paths.append(f"cancelled/{token}.{index}-{index}")
                if turn.ending.code is not None and turn.end <= now:
                    paths.append(f"tasks/{token}/{index}.exit.{turn.ending.code}.{turn.start}.{turn.end}.{job_id}")
                elif turn.ending.starts and turn.start <= now:
                    paths.append(f"tasks/{token}/{index}.started.{turn.start}.{job_id}")
        return paths

    def layout(self):
        return ["plan.json", *(f"{folder}/{token}" for token in self.ids for folder in ("claims", "tasks"))]

    def receipts(self):
        return [(token, Receipt(T, "accepted", job_id)) for token, job_id in self.ids.items()]

    def lookalikes(self):
        """Return successes of other jobs: with the same id a year ago or on another cluster, or the same token."""
        rows = [replace(row, state=State.DONE, cause=None, started=T, ended=T + 1) for row in self.rows(T)]
        old = T - 3 * 10**7
        return [
            *(replace(row, script="", submitted=old, started=old, ended=old + 1) for row in rows),
            *(replace(row, script="", workdir="/elsewhere") for row in rows),
            *(replace(row, id="9", script=row.script.replace(self.run.id, "x-6789")) for row in rows),
        ]


@st.composite
def simulations(draw):
    jobs = {}
    for name in "abc"[: draw(st.integers(1, 3))]:
        array = draw(st.sampled_from([None, None, "1", "0-2", "1-4", "3,5-6,9"]))
        parents = defaultdict(tuple)
        for parent, spec in jobs.items():
            kinds = [kind for kind in DependencyKind if kind is not DependencyKind.EACH or (array and spec.array)]
            if kind := draw(st.sampled_from([None, *kinds])):
                parents[kind.value] += (parent,)
        jobs[name] = JobSpec(run="true", array=array and Array(array), **parents)
    # A low limit splits arrays and renumbers their tasks.
    destination = Destination(Slurm(), array_limit=draw(st.sampled_from([None, 3])))
    plan = first_plan(Workflow(name="x", jobs=jobs), destination, "x-2345", T)
    return Simulation(PlannedRun("/w", (plan,)), draw(st.randoms(use_true_random=True)))


def records_of(paths, receipts):
    return replace(Records.parse([f"try1/{path}" for path in paths]), receipts=dict(receipts))


def garbled(items, chance):
    """Return the items in any order, with none, some or all of them lost, and some repeated."""
    kept = chance.choice([0, 0.5, 1, 1])
    items = [item for item in items if chance.random() < kept for _ in range(chance.choice([1, 1, 2]))]
    return chance.sample(items, len(items))


def unreliable_polls(truth, chance):
    """Yield the time and the run's status after each of several polls with garbled evidence."""
    changes = [time for turns in truth.executions.values() for turn in turns for time in (turn.start, turn.end)]
    moments = sorted({T, *changes, truth.end + 40, truth.end + 500})

    def delayed(source, now):
        earlier = [moment for moment in moments if moment <= now]
        times = chance.choice([[now], chance.choices(earlier), chance.choices(earlier, k=2)])
        return garbled([item for time in times for item in source(time)], chance)

    status = last_poll = None
    for now in sorted(chance.choices(moments, k=8)):
        unanswered = [(token, Receipt(T, chance.choice(["", "doubtful"]))) for token in truth.ids]
        receipts = [*garbled(unanswered, chance), *garbled(truth.receipts(), chance)]
        records = records_of([*garbled(truth.layout(), chance), *delayed(truth.paths, now)], receipts)
        ended = [row for row in delayed(truth.rows, now) if row.state in ENDED]
        # Accounting may leave out the script, and name no tasks for the cancelled rest of an array.
        ended = [replace(row, script="") for row in ended] if chance.random() < 0.5 else ended
        ended = [replace(row, tasks=None) if not row.started and chance.random() < 0.5 else row for row in ended]
        history = [*garbled(truth.lookalikes(), chance), *ended]
        queue = delayed(truth.rows, now)
        status = reconcile_run(truth.run, records, queue, history, status, Clock(now, last_poll, GRACE))
        last_poll = now
        yield now, status


def tasks_in(rows):
    return sorted((row.name, index) for row in rows for index in row.indices)


def done_tasks(status):
    return tasks_in(row for row in status.rows if row.state is State.DONE)


@settings(max_examples=250)
@given(simulations(), st.randoms(use_true_random=True))
def test_no_task_is_done_unless_it_has_exited_with_0(truth, chance):
    for now, status in unreliable_polls(truth, chance):
        assert [task for task in done_tasks(status) if not truth.succeeded(task, now)] == []


@given(simulations(), st.randoms(use_true_random=True))
def test_every_task_is_in_exactly_one_row(truth, chance):
    for _, status in unreliable_polls(truth, chance):
        assert tasks_in(status.rows) == sorted(truth.executions)


@given(simulations(), st.randoms(use_true_random=True))
def test_no_loss_of_evidence_makes_a_task_that_was_sent_wait_to_be_sent_again(truth, chance):
    for _, status in unreliable_polls(truth, chance):
        assert tasks_in(row for row in status.rows if row.state is State.WAITING) == []


@given(simulations(), st.booleans())
def test_with_all_its_records_a_task_that_exited_with_0_is_done(truth, accounting):
    now = truth.end + 500
    records = records_of([*truth.layout(), *truth.paths(now)], truth.receipts())
    queue = [row for row in truth.rows(now) if row.state not in ENDED]
    history = [task for row in truth.rows(now) if accounting and row.state in ENDED for task in row.each_task()]
    status = reconcile_run(truth.run, records, queue, history, None, Clock(now, None, GRACE))
    assert done_tasks(status) == sorted(task for task in truth.executions if truth.succeeded(task, now))
