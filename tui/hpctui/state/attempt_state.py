"""Decides the state of each task of one attempt, from the most reliable source that mentions the task."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import (
    ENDED,
    NODE_CLOCK_SLACK,
    QUEUED,
    Cause,
    JobStatus,
    State,
    only_tasks,
    task_count,
    without_tasks,
)
from hpctui.model.run import Attempt, PlannedRun
from hpctui.runfolder.records import Records, TaskRecord
from hpctui.state.identity import attempt_id

REQUEUE_GRACE = 30
"""Seconds to wait for a job to be requeued after a node failure or a preemption."""
MISSING_GRACE = 60
"""Seconds, on top of the poll interval, for which a job may be missing before it is unknown."""
MAX_REVOKED = 3
"""How many submissions of a job may get lost before the job fails as not submitted."""
FOLDER_WRITE_TIMEOUT = 130
"""Seconds to wait for a new run's folder to appear."""
UNWRITTEN_REASON = "hpctui was stopped before it had written the run's folder"
_BEING_WRITTEN_REASON = "its folder is not on the cluster yet"
MISSING_REASON = "not in the queue; waiting for a record of its end"
NO_FEEDER_REASON = "not sent yet; goes in while the dashboard or `wait` runs"
_PURGED_REASON = "no record says whether it ran; its folder may have been purged"
_DECLINED_REASON = "did no work, as it could not find the records of its parents; rerun it"
_REQUEUE_CAUSES = (Cause.NODE, Cause.PREEMPTED)


class Clock(Struct, frozen=True):
    """The times of this poll and the previous one, and the grace period for missing jobs."""

    now: float
    last_poll: float | None
    grace: float
    """Seconds for which a job may be missing before it is unknown: queues drop rows, and records come late."""


def allow_for_requeue(job: JobStatus, now: float) -> JobStatus:
    """Show a job as pending for a short while after a node failure or a preemption.

    Schedulers report such a job as ended for a moment before they requeue it.
    """
    if job.cause in _REQUEUE_CAUSES and job.ended and now - job.ended < REQUEUE_GRACE:
        reason = f"{job.cause}; it may be requeued"
        return replace(job, state=State.PENDING, cause=None, reason=reason, started=None, ended=None, exit_code=None)
    return job


def mark_missing(job: JobStatus, clock: Clock) -> JobStatus:
    """Keep a vanished job's state for the grace period, then mark it unknown.

    Leaving the queue does not prove that a job is done. A new process counts from its first poll.
    """
    last_seen = job.last_seen or int(clock.last_poll or clock.now)
    if clock.now - last_seen < clock.grace:
        return job if job.last_seen else replace(job, last_seen=last_seen, reason=MISSING_REASON)
    reason = "gone from the queue, with no record of how it ended"
    return replace(job, state=State.UNKNOWN, last_seen=last_seen, reason=reason, cause=None, native_state="")


def _joined_lines(reply: str) -> str:
    return " ".join(reply.split("\n"))


def _one_row_per_task(jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
    """Drop repeated tasks, keeping the row that started last.

    Among the components of one job, the first is kept, because it leads the others.
    """
    seen = IndexSet()
    for job in sorted(jobs, key=lambda job: (-(job.started or 0), len(job.id), job.id)):
        if tasks := job.indices - seen:
            seen |= tasks
            yield job.only(tasks)


class Evidence(Struct, frozen=True, kw_only=True):
    """Everything that is known about one attempt. `queue` and `history` are the scheduler's rows, unchanged."""

    run: PlannedRun
    attempt: Attempt
    records: Records
    queue: Sequence[JobStatus]
    history: Sequence[JobStatus]
    carrier: JobStatus | None
    """The live job that submits this attempt, as DAGMan does, if there is one."""
    carrier_removed: bool
    last: Sequence[JobStatus]
    """The attempt's rows from the previous poll."""
    clock: Clock

    def rows(self, wanted: IndexSet) -> list[JobStatus]:
        """Return rows that hold each wanted task exactly once, taken from the best source that mentions it."""
        if self.attempt.origin:
            reason = f"up to date, from {self.attempt.origin.partition('/')[0]}"
            return [replace(self._row(State.DONE, wanted, reason), reused=True, submitted=self.run.plans[0].created)]
        rows: list[JobStatus] = []
        for source in self._sources_if_withdrawn() if self.records.withdrawn(self.attempt) else self._sources():
            if not (found := only_tasks(source, wanted)):
                continue
            covered = IndexSet.union(job.indices for job in found)
            rows += found if len(covered) == task_count(found) else _one_row_per_task(found)
            if not (wanted := wanted - covered):
                break
        return sorted(self._with_declined_reason(rows), key=lambda job: job.indices.first)

    def _with_declined_reason(self, rows: Iterable[JobStatus]) -> Iterator[JobStatus]:
        """Say why the tasks failed that stopped at their gate. Where the parents explain it, that replaces this."""
        declined = IndexSet.of(self.declined.keys() - self.started.keys())
        for job in rows:
            if job.state is State.FAILED and (tasks := job.indices & declined):
                yield replace(job.only(tasks), reason=_DECLINED_REASON, exit_code=None, cause=None)
                yield from without_tasks([job], tasks)
            else:
                yield job

    def _sources(self) -> Iterator[Iterable[JobStatus]]:
        """Yield the rows of each source of evidence, the most reliable source first."""
        yield (self.as_run_row(job) for job in self.queue if job.state not in ENDED)
        # Schedulers forget and rewrite outcomes, so one that was seen is kept. Only a requeue replaces it.
        outcomes = (job for job in self.last if job.state in ENDED and job.cause is not Cause.REFUSED)
        kept = [job for job in outcomes if not self._restarted_since(job)]
        ends = {job.tasks: job.ended or 0 for job in kept if job.native_state}
        ended = [self.as_run_row(job) for job in self.queue if job.state in ENDED]
        yield self._corrected_by_records(
            job for job in ended if job.started and job.started > ends.get(job.tasks, job.started)
        )
        yield (job for job in kept if job.native_state)
        yield self._corrected_by_records(ended)
        yield self._corrected_by_records(self.as_run_row(job) for job in self.history if job.size == 1)
        yield self._corrected_by_records(self.as_run_row(job) for job in self.history if job.size > 1)
        yield (job for job in kept if job.started)
        yield (self._row_from_record(index, record) for index, record in self.started.items() if record.ended)
        yield (job for job in kept if job.state not in (State.BLOCKED, State.SKIPPED))  # parents decide those
        yield self._cancelled_rows()
        yield self._declined_rows()
        yield from self._fallback_sources()

    def _declined_rows(self) -> Iterator[JobStatus]:
        """Yield a row for each task that stopped at its gate."""
        for index, record in self.declined.items():
            if index not in self.started:
                yield replace(self._row(State.FAILED, IndexSet.of([index]), id=record.id), ended=record.started)

    def _sources_if_withdrawn(self) -> Iterator[Iterable[JobStatus]]:
        """Yield the sources for an attempt that was revoked or refused.

        The scheduler is not among them: even if the job reached it, the job does no work.
        """
        yield self._cancelled_rows()
        receipt, revoked = self.records.receipts.get(self.attempt.claim), self.records.revoked
        lost = (each for each in self.run.attempts.values() if each.token in revoked and each.job == self.attempt.job)
        again = self.attempt.token in revoked and (self._has_tickets or self._was_waiting)
        accepted = {claim for claim, each in self.records.receipts.items() if each.id}
        if again and sum(each.claim in self.records.claims - accepted for each in lost) < MAX_REVOKED:
            yield [self._row(State.WAITING, self.attempt.indices, "its submission never arrived; it is sent again")]
        yield [self._not_submitted_row(receipt.reply if receipt else "")]

    def _cancelled_rows(self) -> list[JobStatus]:
        """Return a row for the tasks that have a cancel note, if there are any."""
        return [self._row(State.CANCELLED, self.cancelled, id=self.id)] if self.cancelled else []

    def _restarted_since(self, job: JobStatus) -> bool:
        """Whether the task started again after this row's end. Accounting may learn of a requeue late."""
        record = self.started.get(job.indices.first) if job.size == 1 else None
        slack = 0 if job.cause in _REQUEUE_CAUSES or not job.native_state else NODE_CLOCK_SLACK
        return bool(record and job.ended and job.started and record.started > job.ended + slack)

    @property
    def started(self) -> dict[int, TaskRecord]:
        """The latest record of each task that has started, by index."""
        return self.records.tasks.get(self.attempt.token, {})

    @property
    def declined(self) -> dict[int, TaskRecord]:
        """The record of each task that stopped at its gate, by index."""
        return self.records.declined.get(self.attempt.token, {})

    @property
    def _has_tickets(self) -> bool:
        """Whether the folder can prove that the attempt was not sent. In format 1, only our own last status can."""
        return self.run.plan(self.attempt).format > 1

    @property
    def _was_waiting(self) -> bool:
        return any(job.state is State.WAITING for job in self.last)

    @property
    def cancelled(self) -> IndexSet:
        """The tasks that have a cancel note."""
        return self.records.cancelled.get(self.attempt.token, IndexSet())

    @property
    def id(self) -> str:
        """The attempt's id in the scheduler, or ""."""
        return attempt_id(self.attempt, self.records, self.last)

    def as_run_row(self, job: JobStatus) -> JobStatus:
        """Return a scheduler's row with the run's id, token and job name, and with task indices for its slots."""
        attempt = self.attempt
        tasks = attempt.tasks and (attempt.tasks_in_slots(job.tasks) if job.tasks else attempt.tasks)
        plan = self.run.plan(attempt)
        if (margin := plan.time_margin(attempt)) and plan.task_spec(attempt).time and margin < (job.time_limit or 0):
            job = replace(job, time_limit=(job.time_limit or 0) - margin)
        return replace(job, name=attempt.job, tasks=tasks, run=self.run.id, token=attempt.token)

    def _corrected_by_records(self, jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
        """Correct the scheduler's ended rows with the tasks' exit records and cancel notes.

        The scheduler knows best why a task ended, and the task's own record knows its exit code best.
        """
        for job in filterfalse(self._restarted_since, self._without_started_tasks(jobs)):
            record = self.started.get(job.indices.first) if job.size == 1 else None
            if record and record.code is not None and record.started >= (job.started or 0) - NODE_CLOCK_SLACK:
                requeued = not job.started and (job.submitted or 0) > record.started
                if record.code == 0 and job.state is State.CANCELLED and not requeued:  # it had finished its work
                    job = replace(job, state=State.DONE, reason="")
                elif record.code != 0 and job.state is State.DONE:
                    job = replace(job, state=State.FAILED)
                job = replace(job, exit_code=record.code) if record.code or job.state is State.DONE else job
            elif not record and job.state is not State.DONE and not job.indices - self.cancelled:
                job = replace(job, state=State.CANCELLED, exit_code=None, reason="", cause=None)
            elif not record and job.state is State.DONE and self.run.plan(self.attempt).task_spec(self.attempt).creates:
                job = self._with_files_unchecked(job)
            yield allow_for_requeue(job, self.clock.now)

    def _with_files_unchecked(self, job: JobStatus) -> JobStatus:
        """Return the row of a task that exited with 0 where it could not see its files. Its carrier checks those."""
        if self.carrier:
            return replace(job, state=State.RUNNING, ended=None, exit_code=None, reason="its files are being checked")
        if self.carrier_removed:
            return replace(job, state=State.CANCELLED, reason="removed with its DAG before its files were checked")
        return job

    def _without_started_tasks(self, jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
        """Remove tasks that have started from the row for the cancelled rest of an array.

        That row may name no tasks, and so seem to cover them all.
        """
        for job in jobs:
            if job.size == 1 or job.state is not State.CANCELLED or job.started:
                yield job
            elif tasks := job.indices - IndexSet.of(self.started):
                yield job.only(tasks)

    def _row_from_record(self, index: int, record: TaskRecord) -> JobStatus:
        """Return a task's row as its start or exit record alone describes it."""
        row = replace(self._row(State.RUNNING, IndexSet.of([index]), id=record.id), started=record.started)
        if record.code is None:
            return replace(row, last_seen=record.started)
        state = State.DONE if record.code == 0 else State.CANCELLED if index in self.cancelled else State.FAILED
        return replace(row, state=state, exit_code=record.code, ended=record.ended)

    def _fallback_sources(self) -> Iterator[Iterable[JobStatus]]:
        """Yield rows for the tasks that neither the scheduler nor an exit record mentions."""
        every, receipt = self.attempt.indices, self.records.receipts.get(self.attempt.claim)
        if self.carrier:
            yield (
                mark_missing(job, self.clock)
                for job in self.last
                if job.id and job.native_state and job.state in QUEUED
            )
            yield [self._row(State.HELD if self.carrier.state is State.HELD else State.PENDING, every)]
        if self.carrier_removed:
            queued = IndexSet.union(job.indices for job in self.last if job.id not in ("", self.id))
            if tasks := every - queued - IndexSet.of(self.started):
                yield [self._row(State.CANCELLED, tasks, "removed with its DAG")]
        if self.id:
            yield (mark_missing(job, self.clock) for job in self.last if job.state in QUEUED or job.last_seen)
            sent = receipt.sent if receipt else 1
            yield (
                mark_missing(self._row_from_record(index, record), self.clock) for index, record in self.started.items()
            )
            yield [mark_missing(replace(self._row(State.PENDING, every, id=self.id), last_seen=sent), self.clock)]
        else:
            yield [self._row_without_id()]

    def _row_without_id(self) -> JobStatus:
        """Return the row for an attempt that the scheduler is not known to have.

        A row that is waiting or unconfirmed leads to a submission, so each of these needs proof that it did not run.
        """
        attempt, records, every = self.attempt, self.records, self.attempt.indices
        if receipt := records.receipts.get(attempt.claim):
            if receipt.retrying:
                return self._row(State.WAITING, every, _joined_lines(receipt.reply))
            row = self._row(State.UNCONFIRMED, every, "sent, but the scheduler's answer was lost or is not in yet")
            if attempt.token in records.unstarted:
                return row
            since = min([receipt.sent, *(job.last_seen for job in self.last if job.last_seen)])
            return mark_missing(replace(row, last_seen=since), self.clock)
        if attempt.number not in records.plans:
            return self._row_without_folder()
        if attempt.claim in records.unsent if self._has_tickets else self._was_waiting:
            said = f"the scheduler has no room: {reply}" if (reply := records.unsent.get(attempt.claim)) else ""
            return self._row(State.WAITING, every, said or NO_FEEDER_REASON)
        return self._unknown_row(_PURGED_REASON)

    def _unknown_row(self, reason: str) -> JobStatus:
        since = next((job.last_seen for job in self.last if job.last_seen), int(self.clock.now))
        return replace(self._row(State.UNKNOWN, self.attempt.indices, reason), last_seen=since)

    def _row_without_folder(self) -> JobStatus:
        """Return the row for an attempt whose plan is not on the cluster.

        Nothing is submitted before the folder has been seen, so a folder that never appeared means "not submitted". If
        it was seen and is now gone, the state is unknown.
        """
        every, now = self.attempt.indices, self.clock.now
        if self.attempt.number > 1 or any(
            job.reason not in (UNWRITTEN_REASON, _BEING_WRITTEN_REASON) for job in self.last
        ):
            return self._unknown_row(f"{self.run.folder} is not there")
        if now - self.run.plans[0].created < FOLDER_WRITE_TIMEOUT:
            return self._row(State.UNCONFIRMED, every, _BEING_WRITTEN_REASON)
        return self._not_submitted_row(UNWRITTEN_REASON)

    def _not_submitted_row(self, reply: str) -> JobStatus:
        reason = _joined_lines(reply) or "the scheduler never answered"
        return replace(self._row(State.FAILED, self.attempt.indices, reason), cause=Cause.REFUSED)

    def _row(self, state: State, tasks: IndexSet, reason: str = "", id: str = "") -> JobStatus:
        attempt, receipt = self.attempt, self.records.receipts.get(self.attempt.claim)
        spec = self.run.plan(attempt).task_spec(attempt)
        return JobStatus(
            id, attempt.job, state, attempt.tasks and tasks, reason=reason,
            submitted=receipt.sent if receipt else None,
            queue=spec.queue or "", time_limit=spec.time and int(spec.time), memory=spec.memory and int(spec.memory),
            run=self.run.id, token=attempt.token,
        )  # fmt: skip
