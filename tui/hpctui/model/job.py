"""A job as it was last seen."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Literal

from msgspec import Struct, structs

from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.spec import DependencyKind
from hpctui.model.text import plural

ControlAction = Literal["cancel", "hold", "release"]
NODE_CLOCK_SLACK = 60
"""Seconds by which the time in a task's record or on its files may differ from the scheduler's."""
LOG_END = (2**62, 2**62)
"""Places beyond the end of any stdout and stderr."""
LATE_LOG_GRACE = 90
"""Seconds after a job's end in which a shared file system may still deliver its log."""


class State(StrEnum):
    """The state of a job. A group of jobs is in the first of these states that any of them is in."""

    RUNNING = "running"
    UNCONFIRMED = "unconfirmed"
    SUSPENDED = "suspended"
    HELD = "held"
    PENDING = "pending"
    WAITING = "waiting"
    UNKNOWN = "unknown"
    FAILED = "failed"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    DONE = "done"
    SKIPPED = "skipped"

    @property
    def glyph(self) -> str:
        """The character that stands beside the state's word."""
        return _GLYPHS[self]


_GLYPHS = dict(zip(State, "▶◌◫‖◷…?✗⊘⊗✓↷", strict=True))

QUEUED = frozenset({State.PENDING, State.HELD, State.RUNNING, State.SUSPENDED})
"""The states of jobs that are live in the scheduler."""
LIVE = QUEUED | {State.WAITING, State.UNCONFIRMED}
GOOD = frozenset({State.DONE, State.SKIPPED})
BAD = frozenset({State.FAILED, State.CANCELLED, State.BLOCKED})
ENDED = GOOD | BAD
"""`unknown` is neither live nor ended."""
TERMINATED = 143
"""The exit code of a task that SIGTERM ended."""


class Cause(StrEnum):
    """Why a job failed or is stuck, where more is known than an exit code."""

    MEMORY = "out of memory"
    TIME = "time limit"
    NODE = "node failure"
    PREEMPTED = "preempted"
    INTERRUPTED = "interrupted"
    """The scheduler stopped it and started it again, as after a node failure, a preemption or a requeue."""
    CHECKPOINT = "stopped at a checkpoint"
    REFUSED = "not submitted"
    NEVER = "can never start"
    """It is pending, and will be until its request changes."""
    FAULT = "held for a fault"
    """Any held job with a cause counts as a failure; this is the cause when no other fits."""


class JobStatus(Struct, gc=False, omit_defaults=True):
    """One job, or those tasks of an array that share everything here. Never changed once it is shared.

    Times are epoch seconds, amounts of memory MiB. Text that the scheduler did not give is empty.
    """

    id: str
    """The scheduler's id; for array tasks, that of the array."""
    name: str
    state: State
    tasks: IndexSet | None = None
    """Adapters give the scheduler's indices; in a snapshot, our own jobs have the workflow's."""
    raw_id: str = ""
    """The id of a task, where the scheduler gives it one of its own."""
    native_state: str = ""
    reason: str = ""
    """Why it is in its state, in plain words."""
    cause: Cause | None = None
    exit_code: int | None = None
    """128 + N after signal N."""

    submitted: int | None = None
    started: int | None = None
    ended: int | None = None
    expected: int | None = None
    """The scheduler's estimate of a pending job's start."""

    user: str = ""
    queue: str = ""
    account: str = ""
    hosts: str = ""
    nodes: int | None = None
    cpus: int | None = None
    """Over all nodes."""
    gpus: int | None = None
    """Over all nodes."""
    memory: int | None = None
    """Per node."""
    time_limit: int | None = None
    throttle: int | None = None
    cpu_used: int | None = None
    memory_used: int | None = None
    after: tuple[tuple[DependencyKind, str], ...] = ()
    """The ids that the scheduler says it waits for."""

    workdir: str = ""
    script: str = ""
    """The path of the submitted script. Ours hold the token, which is how a job is known to be ours."""
    stdout: str = ""
    stderr: str = ""
    """As the scheduler gives them, patterns and all."""
    eligible: bool = False
    """Whether the scheduler says that some of these pending tasks wait for no other job."""

    dag: str = ""
    """The id of the job that submitted it, as DAGMan does. Its name is then that of its node."""
    nodes_of_dag: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For such a job itself: each of its nodes, with the node's parents."""
    title: str = ""
    """What to show in place of a name that says nothing."""

    # Adapters leave these alone.
    run: str = ""
    token: str = ""
    reused: bool = False
    """Whether it is done because an earlier task's results were up to date."""
    last_seen: int | None = None
    """Set once a live job is missing from the queue with no record of its end."""
    earlier_tries: tuple["JobStatus", ...] = ()
    """The task's tries before this one, within the same attempt."""
    try_note: str = ""
    """Which try this is, if not the first: "try 2 of 3, 8G"."""
    log_starts: tuple[int, int] = (0, 0)
    """The sizes of stdout and stderr when this try began. An attempt's tries share its logs."""
    log_ends: tuple[int, int] | None = None
    """Set on a row that stands for one try alone: its logs are only the bytes between the starts and these."""
    retry_due: bool = False
    """Whether it waits for hpctui to submit it anew, as it, or a task before it, is to get another try."""
    exception: str = ""
    """The name of the exception with which a failed task's stderr ends."""

    @property
    def key(self) -> tuple[str, str]:
        """Says which job this is: rows with one key are of the same job, in any snapshot and after a rerun."""
        return self.run, self.name if self.run else self.id or f"{self.dag}/{self.name}"

    @property
    def attempt_key(self) -> tuple[str, ...]:
        """The key, and which submission of that job this is. Ids are reused, so outside jobs go by more than theirs."""
        return (self.run, self.name, self.token) if self.run else ("", self.id, self.user, self.name, self.workdir)

    @property
    def indices(self) -> IndexSet:
        """The indices of its tasks; 0 alone for a job that is no array."""
        return ONLY_TASK if self.tasks is None else self.tasks

    @property
    def size(self) -> int:
        """The number of its tasks."""
        return 1 if self.tasks is None else len(self.tasks)

    @property
    def faulty(self) -> bool:
        """Whether it ended badly, or the scheduler holds it for a fault."""
        return self.state in BAD or (self.state is State.HELD and self.cause is not None)

    def only(self, indices: IndexSet) -> "JobStatus":
        """Return the same row, for only some of its tasks."""
        return self if self.tasks is None or self.tasks == indices else structs.replace(self, tasks=indices)

    def each_task(self) -> Iterator["JobStatus"]:
        """Yield a row for each of its tasks."""
        return (self.only(IndexSet.of([index])) for index in self.indices)

    def each_try(self) -> list["JobStatus"]:
        """Return a row for each try of this task in its attempt, oldest first."""
        if not self.earlier_tries:
            return [self]
        tries = [*self.earlier_tries, structs.replace(self, earlier_tries=())]
        ends = [*(each.log_starts for each in tries[1:]), LOG_END]
        # Without records of where a try's output begins, each has the whole log.
        return [
            structs.replace(each, log_ends=end if any(end) else None) for each, end in zip(tries, ends, strict=True)
        ]

    def elapsed(self, now: float) -> int | None:
        """Return the seconds for which it has run, or None if that is not known."""
        end = now if self.state in QUEUED else self.ended
        return None if self.started is None or end is None else max(0, int(end) - self.started)


def only_tasks(jobs: Iterable[JobStatus], tasks: IndexSet) -> list[JobStatus]:
    """Return the parts of the rows that hold these tasks."""
    return [job.only(found) for job in jobs if (found := job.indices & tasks)]


def without_tasks(jobs: Iterable[JobStatus], tasks: IndexSet) -> list[JobStatus]:
    """Return the parts of the rows that hold other tasks than these."""
    return [job.only(rest) for job in jobs if (rest := job.indices - tasks)]


def task_count(jobs: Iterable[JobStatus]) -> int:
    """Return how many tasks these rows stand for."""
    return sum(job.size for job in jobs)


def count_in_words(jobs: Collection[JobStatus]) -> str:
    """Return "3 jobs", or "3 tasks" if any of these rows is of an array."""
    return plural(task_count(jobs), "job" if all(job.tasks is None for job in jobs) else "task")


def tally(jobs: Iterable[JobStatus]) -> dict[State, int]:
    """Count tasks by state, in the order of `State`; so the first key is the state of the group."""
    counts = Counter[State]()
    for job in jobs:
        counts[job.state] += job.size
    return {state: counts[state] for state in State if state in counts}


def counts_line(counts: Mapping[State, int]) -> str:
    """Return counts by state in words: "2 running, 5 done"."""
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def tasks_by_job(jobs: Iterable[JobStatus]) -> dict[str, IndexSet]:
    """Return the indices of these rows' tasks, by the job's name."""
    sets = defaultdict(list)
    for job in jobs:
        sets[job.name].append(job.indices)
    return {name: IndexSet.union(each) for name, each in sets.items()}
