"""Adds a task's tries to its row, and decides whether hpctui must give it the next one itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LOG_END, QUEUED, TERMINATED, Cause, JobStatus, State, without_tasks
from hpctui.model.request import Request
from hpctui.model.retry import CHECKPOINT
from hpctui.model.run import Attempt, Plan
from hpctui.model.snapshot import RunStatus
from hpctui.model.units import Duration, Memory
from hpctui.runfolder.records import TaskRecord, TryRecord
from hpctui.state.attempt_state import Evidence

DUE_REASON = "its next try goes in while the dashboard or `wait` runs"
_MOST_TRIES = 10_000
_CAUSES = {"memory": Cause.MEMORY, "time": Cause.TIME, "node": Cause.INTERRUPTED, CHECKPOINT: Cause.CHECKPOINT}
_WORDS = {cause: word for word, cause in _CAUSES.items()} | {Cause.NODE: "node", Cause.PREEMPTED: "node"}


def rows_with_tries(evidence: Evidence, wanted: IndexSet) -> list[JobStatus]:
    """Return the evidence's rows, with a row of its own for each task that has records of tries."""
    token = evidence.attempt.token
    counted, starts = evidence.records.tries.get(token, {}), evidence.records.starts.get(token, {})
    if not (counted or starts):
        return evidence.rows(wanted)
    evidence = _without_past_tries(evidence)
    recorded, rows = IndexSet.of(counted.keys() | starts.keys()), list[JobStatus]()
    for row in evidence.rows(wanted):
        rows += without_tasks([row], recorded)
        for index in row.indices & recorded:
            task = row.only(IndexSet.of([index]))
            if index in counted:
                rows.append(_with_counted_tries(evidence, task, _in_order(counted[index])))
            else:
                rows.append(_with_starts(task, [each for _, each in sorted(starts[index].items())]))
    return list(_with_passed_over(evidence, rows))


def _in_order(records: Mapping[int, TryRecord]) -> list[TryRecord]:
    """A task's tries, oldest first. One whose record was purged still counts."""
    numbers = range(1, min(max(records), _MOST_TRIES))
    return [*(records.get(number) or TryRecord(number, 0, 0, 0, 0, 0) for number in numbers), records[max(records)]]


def _without_past_tries(evidence: Evidence) -> Evidence:
    """Drop what speaks of tries that another has followed, where a carrier submits each try as a new job."""
    token, records = evidence.attempt.token, evidence.records
    if evidence.attempt.claim == token:
        return evidence
    past = {
        index: {_job_of(each.id) for each in own.values() if each.again}
        for index, own in records.tries.get(token, {}).items()
    }
    ids = set[str]().union(*past.values())

    def current(jobs: Iterable[JobStatus]) -> list[JobStatus]:
        return [job for job in jobs if _job_of(job.id) not in ids or (job.state in QUEUED and job in evidence.queue)]

    started = {index: each for index, each in evidence.started.items() if _job_of(each.id) not in past.get(index, ())}
    return replace(
        evidence, queue=current(evidence.queue), history=current(evidence.history), last=current(evidence.last),
        records=replace(records, tasks={token: started}),
    )  # fmt: skip


def _job_of(id: str) -> str:
    return id.partition(".")[0]


def _with_starts(task: JobStatus, starts: Sequence[TaskRecord]) -> JobStatus:
    """Return the row of a task that the scheduler has started more than once, by rules of its own."""
    earlier = (
        _past_try(
            task, each.started, each.ended, each.code, Cause.INTERRUPTED if each.code in (None, TERMINATED) else None
        )
        for each in (starts[:-1] if task.started else starts)
    )
    return replace(task, earlier_tries=tuple(earlier))


def _past_try(task: JobStatus, started: int, ended: int | None, code: int | None, cause: Cause | None) -> JobStatus:
    return JobStatus(
        task.id, task.name, State.DONE if code == 0 else State.FAILED, task.tasks, task.raw_id, cause=cause,
        exit_code=code, submitted=task.submitted, started=started or None, ended=ended, queue=task.queue,
        memory=task.memory, time_limit=task.time_limit, workdir=task.workdir, stdout=task.stdout, stderr=task.stderr,
        run=task.run, token=task.token,
    )  # fmt: skip


def _with_request(task: JobStatus, record: TryRecord) -> JobStatus:
    memory, time = record.memory or task.memory, record.time or task.time_limit
    return replace(task, memory=memory, time_limit=time, log_starts=(record.stdout_start, record.stderr_start))


def _with_counted_tries(evidence: Evidence, task: JobStatus, records: Sequence[TryRecord]) -> JobStatus:
    """Return the row of a task whose tries are counted."""
    last, attempt = records[-1], evidence.attempt
    tries = [
        _with_request(_past_try(task, each.started, each.ended, each.code, _CAUSES.get(each.cause)), each)
        for each in records
    ]
    if attempt.claim != attempt.token:
        tries = [replace(row, id=_job_of(each.id), raw_id=each.id) for row, each in zip(tries, records, strict=True)]
    if last.again and (task.state is not State.FAILED or evidence.carrier):
        return _between_tries(evidence, task, tries)
    task = replace(_with_request(task, last), earlier_tries=tuple(tries[:-1]))
    if task.started and not evidence.carrier:
        task = replace(task, started=last.started) if len(records) > 1 else task
    if task.state in (State.DONE, State.FAILED) and not last.cause and evidence.carrier and not attempt.pack_size:
        return replace(
            task, state=State.RUNNING, cause=None, exit_code=None, ended=None, reason="its end is being judged"
        )
    if task.state in (State.DONE, State.FAILED) and last.code:
        cause = _CAUSES.get(last.cause) or task.cause
        task = replace(task, state=State.FAILED, exit_code=last.code, cause=cause, started=task.started or last.started)
    # A script that could not start again, or that was killed, leaves the next try to hpctui.
    if task.state is not State.FAILED or (last.cause and not last.again):
        return task
    if not last.cause:
        task = replace(task, cause=task.cause or (Cause.MEMORY if task.exit_code == 137 else None))
    if not last.again and not (task.cause and _may_retry(evidence.run.plan(attempt), attempt, task)):
        return task
    following = _between_tries(evidence, task, [*tries[:-1], replace(task, earlier_tries=())])
    if evidence.carrier or following.state is State.CANCELLED:
        return following
    return replace(awaiting_retry(following, DUE_REASON), earlier_tries=following.earlier_tries, log_starts=LOG_END)


def _between_tries(evidence: Evidence, task: JobStatus, tries: Sequence[JobStatus]) -> JobStatus:
    """Return the row of a task whose next try has not begun."""
    memory, time = _next_amounts(evidence.run.plan(evidence.attempt), evidence.attempt, tries[-1])
    task = replace(
        task, earlier_tries=tuple(tries), log_starts=LOG_END, started=None, exit_code=None, hosts="",
        memory=memory or tries[-1].memory, time_limit=time or tries[-1].time_limit,
    )  # fmt: skip
    is_alone = not evidence.attempt.pack_size
    if task.state is State.CANCELLED or (task.indices & evidence.cancelled and not (is_alone and task.state in QUEUED)):
        return replace(task, state=State.CANCELLED, cause=None, last_seen=None, ended=task.ended or tries[-1].ended)
    if task.state is State.RUNNING or task.state in ENDED:
        return replace(task, state=State.PENDING, cause=None, ended=None, reason=task.reason * bool(task.last_seen))
    return task


def _with_passed_over(evidence: Evidence, rows: Sequence[JobStatus]) -> Iterator[JobStatus]:
    """Yield the rows. Packed tasks that never got their turn go in again with those that hpctui tries again."""
    attempt = evidence.attempt
    due = attempt.tasks_in_slots(attempt.slots(IndexSet.union(row.indices for row in rows if row.retry_due)))
    for row in rows:
        idle = attempt.pack_size and row.state is State.FAILED and not row.started and row.native_state
        if idle and (tasks := row.indices & due - IndexSet.of(evidence.declined)):
            yield awaiting_retry(row.only(tasks), DUE_REASON)
            yield from without_tasks([row], tasks)
        else:
            yield row


def awaiting_retry(row: JobStatus, reason: str) -> JobStatus:
    """Return the row as one that waits for hpctui to submit its tasks anew."""
    return JobStatus(
        "", row.name, State.WAITING, row.tasks, reason=reason, queue=row.queue, memory=row.memory,
        time_limit=row.time_limit, run=row.run, token=row.token, retry_due=True,
    )  # fmt: skip


def as_they_ended(rows: Iterable[JobStatus]) -> Iterator[JobStatus]:
    """Yield the rows, but for one that waits for a retry the failed try before it, if there was one."""
    for row in rows:
        if not row.retry_due:
            yield row
        elif row.earlier_tries:
            yield replace(row.earlier_tries[-1], earlier_tries=row.earlier_tries[:-1])


def _causes(plan: Plan, attempt: Attempt, tries: Iterable[JobStatus]) -> list[str]:
    """The causes of these tries of a task, after those of the tries that hpctui followed with this attempt."""
    return [
        *plan.task_spec(attempt).tried.split(),
        *(_WORDS.get(each.cause or Cause.FAULT, "failure") for each in tries),
    ]


def _may_retry(plan: Plan, attempt: Attempt, failed: JobStatus) -> bool:
    *before, cause = _causes(plan, attempt, [*failed.earlier_tries, failed])
    retry = plan.task_spec(attempt).retry
    allowed = retry and retry.covers(cause) and retry.left_after(before) > 0
    return bool(allowed) and None not in _next_amounts(plan, attempt, failed)


def _next_amounts(plan: Plan, attempt: Attempt, failed: JobStatus) -> tuple[int | None, int | None]:
    """The memory and time of the try after this one: 0 if that is not known, and None if there is no more of it."""
    retry, most = plan.task_spec(attempt).retry, plan.growth_limits(attempt)
    memory, time = failed.memory or 0, failed.time_limit or 0
    if retry and failed.cause is Cause.MEMORY:
        return retry.memory.applied(memory, most.memory), time
    return memory, retry.time.applied(time, most.time) if retry and failed.cause is Cause.TIME else time


def next_request(plan: Plan, attempt: Attempt, due: JobStatus) -> Request:
    """Return what a task that waits for a retry is to ask for, with the causes of all its tries."""
    request = dict(attempt.request) | {"tried": " ".join(_causes(plan, attempt, due.earlier_tries))}
    if due.earlier_tries:
        memory, time = _next_amounts(plan, attempt, due.earlier_tries[-1])
        grown = {each.cause for each in due.earlier_tries}
        request |= {"memory": str(Memory(memory))} if memory and Cause.MEMORY in grown else {}
        request |= {"time": str(Duration(time))} if time and Cause.TIME in grown else {}
    return tuple(request.items())


def with_try_notes(status: RunStatus) -> RunStatus:
    """Return the status with a note in each row of a task that has started again by itself."""

    def noted(row: JobStatus) -> JobStatus:
        attempt = status.run.attempts[row.token]
        plan = status.run.plan(attempt)
        if not (causes := _causes(plan, attempt, row.earlier_tries)):
            return row
        number, spec = len(status.tries_of(row)), plan.task_spec(attempt)
        most = f" of {number + spec.retry.left_after(causes)}" if spec.retry and not spec.checkpoints else ""
        amounts = [Memory(row.memory).brief] if row.memory and "memory" in causes else []
        amounts += [str(Duration(row.time_limit))] if row.time_limit and "time" in causes else []
        return replace(row, try_note=", ".join([f"try {number}{most}", *amounts]))

    specs = status.run.workflow.jobs
    return replace(
        status,
        jobs={
            name: tuple(noted(row) if row.earlier_tries or specs[name].counts_tries else row for row in rows)
            for name, rows in status.jobs.items()
        },
    )
