"""Computes a run's new states from its last ones, the queue, the history and its records."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.indices import IndexSet
from hpctui.model.job import BAD, LIVE, JobStatus, State, only_tasks, without_tasks
from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.records import Records
from hpctui.state.attempt_state import REQUEUE_GRACE, Clock, Evidence
from hpctui.state.dependency_state import UnrunnableTasks, tasks_behind, unrunnable_tasks
from hpctui.state.earlier import earlier_rows
from hpctui.state.feeders import with_feeders
from hpctui.state.identity import rows_by_token
from hpctui.state.packs import PackEvidence
from hpctui.state.tries import as_they_ended, awaiting_retry, rows_with_tries, with_try_notes


def reconcile_run(
    run: PlannedRun,
    records: Records,
    queue: Sequence[JobStatus],
    history: Sequence[JobStatus],
    last: RunStatus | None,
    clock: Clock,
) -> RunStatus:
    """Return the run's status after a poll. `queue` and `history` may hold other jobs' rows too."""
    latest = list(as_they_ended(last.rows)) if last else []
    seen = [*last.earlier, *latest] if last else []
    queued, past = rows_by_token(run, records, seen, queue, history), rows_by_token(run, records, seen, history)
    status = _latest_attempts(run, records, queued, past, latest, clock)

    def rows_of(earlier_run: PlannedRun) -> list[JobStatus]:
        # A rerun writes cancel notes for all that it replaces, so the notes say nothing of how those tasks ended.
        judged = _latest_attempts(earlier_run, replace(records, cancelled={}), queued, past, (), clock)
        return list(as_they_ended(judged.rows))

    status = replace(status, earlier=earlier_rows(run, records, seen, rows_of), hint=records.hint)
    return with_try_notes(with_feeders(status, records, queued, clock))


def _latest_attempts(
    run: PlannedRun,
    records: Records,
    queued: dict[str, list[JobStatus]],
    past: dict[str, list[JobStatus]],
    last: Sequence[JobStatus],
    clock: Clock,
) -> RunStatus:
    """Return the status of each task's latest attempt. The scheduler's rows are given by token."""
    before = grouped_by(last, lambda job: job.token)
    claims = {attempt.claim for attempt in run.attempts.values()} - run.attempts.keys()
    carriers = {claim: job for claim in claims for job in queued[claim] if job.state in LIVE}
    removed = {claim for claim in claims for job in past[claim] if job.state is State.CANCELLED}

    jobs: dict[str, tuple[JobStatus, ...]] = {}
    obsolete_jobs: list[JobStatus] = []
    optional: set[str] = set()
    for name, pieces in run.latest.items():
        spec = run.workflow.jobs[name]
        unrunnable = unrunnable_tasks(spec, run.pairings[name], jobs)
        awaited = [parent for _, parent in spec.parents if any(job.state in LIVE for job in jobs[parent])]
        if spec.after_failed or optional.intersection([*spec.after, *spec.after_each]):
            optional.add(name)
        following = tasks_behind(run, name, jobs, lambda job: job.retry_due)
        rows: list[JobStatus] = []
        for attempt, wanted in pieces:
            evidence = (PackEvidence if attempt.pack_size else Evidence)(
                run=run, attempt=attempt, records=records, queue=queued[attempt.token], history=past[attempt.token],
                carrier=carriers.get(attempt.claim), carrier_removed=attempt.claim in removed,
                last=before[attempt.token], clock=clock,
            )  # fmt: skip
            unstarted = wanted - IndexSet.of(evidence.started.keys() | records.tries.get(attempt.token, {}).keys())
            for row in rows_with_tries(evidence, wanted):
                for part in _mark_unrunnable(row, unrunnable, unstarted - evidence.cancelled):
                    rows += _mark_following(part, following & unstarted - evidence.cancelled) if following else [part]
            if not records.withdrawn(attempt):
                unwanted = evidence.cancelled | (unrunnable.tasks if unrunnable else IndexSet())
                obsolete_jobs += _obsolete_jobs(evidence, attempt.in_whole_slots(unstarted & unwanted))
            if awaited and name in optional:
                rows = [_pending_until_parents_end(row, unstarted - evidence.cancelled, clock) for row in rows]
        unknown = [parent for _, parent in spec.parents if any(job.state is State.UNKNOWN for job in jobs[parent])]
        if awaited or unknown:
            behind = tasks_behind(run, name, jobs, lambda job: job.state in LIVE) if spec.after_each else None
            rows = [part for row in rows for part in _with_waiting_reason(row, awaited, unknown, behind)]
        jobs[name] = tuple(sorted(rows, key=lambda job: job.indices.first))
    current = {attempt.token for pieces in run.latest.values() for attempt, _ in pieces}
    for token in queued.keys() & run.attempts.keys():
        if token not in current or records.withdrawn(run.attempts[token]):
            obsolete_jobs += (
                replace(job, run=run.id) for job in queued[token] if job.state in (State.PENDING, State.HELD)
            )
    live_carriers = tuple(replace(job, run=run.id, token=claim) for claim, job in carriers.items())
    return RunStatus(run, jobs, live_carriers, obsolete_jobs=tuple(obsolete_jobs))


def _with_waiting_reason(
    row: JobStatus, awaited: Sequence[str], unknown: Sequence[str], behind: IndexSet | None
) -> list[JobStatus]:
    """Name in the row's reason the parents that it waits for.

    With `after_each`, only the tasks `behind` have live partners. Others that the scheduler has let go keep its reason.
    """
    if unknown and row.state is State.WAITING:
        return [replace(row, reason=f"it is not known how {unknown[0]} ended; cancel that, and then rerun it")]
    tasks = row.indices & behind if row.eligible and behind is not None else row.indices
    if not (awaited and tasks) or row.state is not State.PENDING or row.cause:
        return [row]
    # While a parent lives, a start time is only the earliest that the user allowed.
    marked = replace(row.only(tasks), reason=f"waits for {', '.join(dict.fromkeys(awaited))}", expected=None)
    return _with_rest(marked, row)


def _mark_unrunnable(row: JobStatus, unrunnable: UnrunnableTasks | None, unstarted: IndexSet) -> list[JobStatus]:
    """Mark the row's unstarted, unrunnable tasks as blocked or skipped, splitting the row if needed.

    Their parents explain them better than whatever the scheduler did with them.
    """
    if not unrunnable or row.state is State.DONE or not (tasks := row.indices & unrunnable.tasks & unstarted):
        return [row]
    marked = replace(row.only(tasks), state=unrunnable.state, reason=unrunnable.reason, cause=None, exit_code=None)
    marked = replace(marked, started=None, last_seen=None, hosts="")
    return _with_rest(marked, row)


def _mark_following(row: JobStatus, following: IndexSet) -> list[JobStatus]:
    """Mark the row's tasks that go in anew behind a parent's next try, whatever the scheduler did with them."""
    if row.state in (State.DONE, State.BLOCKED, State.SKIPPED) or not (tasks := row.indices & following):
        return [row]
    marked = awaiting_retry(row.only(tasks), "goes in with the next try of a job before it")
    return _with_rest(marked, row)


def _with_rest(part: JobStatus, row: JobStatus) -> list[JobStatus]:
    """Return a changed part of a row, and the row's other tasks as they were."""
    return [part, *without_tasks([row], part.indices)]


def _pending_until_parents_end(row: JobStatus, unstarted: IndexSet, clock: Clock) -> JobStatus:
    """Keep an optional job pending for a short while after the scheduler dropped it unstarted.

    A scheduler may drop a job that is not needed before its parent shows as ended, and that is no failure.
    """
    just_dropped = row.state in BAD - {State.BLOCKED} and clock.now - (row.ended or 0) < REQUEUE_GRACE
    return replace(row, state=State.PENDING, ended=None) if just_dropped and not row.indices - unstarted else row


def _obsolete_jobs(evidence: Evidence, unwanted: IndexSet) -> list[JobStatus]:
    """Return the rows of the unwanted tasks that still wait in the queue."""
    waiting = (evidence.as_run_row(job) for job in evidence.queue if job.state in (State.PENDING, State.HELD))
    return only_tasks(waiting, unwanted) if unwanted else []
