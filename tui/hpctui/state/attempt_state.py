"""The state of one attempt's tasks, from the best source that speaks of each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, Cause, JobStatus, State
from hpctui.model.run import Attempt, PlannedRun
from hpctui.runfolder.records import Records, TaskRecord

REQUEUE_GRACE = 30
"""Seconds for which a job that lost its node is expected back."""
MAX_REVOKED = 3
"""After so many submissions that never arrived, a job counts as not submitted."""
FOLDER_WRITE_TIMEOUT = 130
"""Seconds within which a new run's folder is written, if it ever is."""
UNWRITTEN_REASON = "hpctui was stopped before it had written the run's folder"
_BEING_WRITTEN = "its folder is not on the cluster yet"
MISSING_REASON = "not in the queue; waiting for a record of its end"
_REQUEUE_CAUSES = (Cause.NODE, Cause.PREEMPTED)


class Clock(Struct, frozen=True):
    now: float
    last_poll: float | None
    grace: float
    """Seconds for which a job may be missing before it is unknown: queues drop rows, and records come late."""


def allow_for_requeue(job: JobStatus, now: float) -> JobStatus:
    """Schedulers show a node failure or a preemption for a moment before they requeue the job."""
    if job.cause in _REQUEUE_CAUSES and job.ended and now - job.ended < REQUEUE_GRACE:
        reason = f"{job.cause}; it may be requeued"
        return replace(job, state=State.PENDING, cause=None, reason=reason, started=None, ended=None, exit_code=None)
    return job


def mark_missing(job: JobStatus, clock: Clock) -> JobStatus:
    """A job that has left the queue is not thereby done."""
    last_seen = job.last_seen or int(clock.last_poll or 1)
    if clock.now - last_seen < clock.grace:
        return job if job.last_seen else replace(job, last_seen=last_seen, reason=MISSING_REASON)
    reason = "gone from the queue, with no record of how it ended"
    return replace(job, state=State.UNKNOWN, last_seen=last_seen, reason=reason, cause=None, native_state="")


def _once(jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
    """Of several rows for a task, the latest; of a job's components, the first, which leads the others."""
    seen = IndexSet()
    for job in sorted(jobs, key=lambda job: (-(job.started or 0), len(job.id), job.id)):
        if tasks := job.indices - seen:
            seen |= tasks
            yield job.only(tasks)


class Evidence(Struct, frozen=True, kw_only=True):
    """All that is known of one attempt. `queue` and `history` are as the scheduler gave them."""

    run: PlannedRun
    attempt: Attempt
    records: Records
    queue: Sequence[JobStatus]
    history: Sequence[JobStatus]
    carrier: JobStatus | None
    carrier_removed: bool
    last: Sequence[JobStatus]
    clock: Clock

    def rows(self, wanted: IndexSet) -> list[JobStatus]:
        """Each task once."""
        rows: list[JobStatus] = []
        for source in self._withdrawn() if self.records.withdrawn(self.attempt) else self._sources():
            if not (found := [job.only(tasks) for job in source if (tasks := job.indices & wanted)]):
                continue
            covered = IndexSet.union(job.indices for job in found)
            rows += found if len(covered) == sum(job.size for job in found) else _once(found)
            if not (wanted := wanted - covered):
                break
        return sorted(rows, key=lambda job: job.indices.first)

    def _sources(self) -> Iterator[Iterable[JobStatus]]:
        """Best first."""
        yield (self.ours(job) for job in self.queue if job.state not in ENDED)
        # An outcome is kept once seen, as schedulers forget and rewrite them. Only a requeue brings a later one.
        ours = (job for job in self.last if job.state in ENDED and job.cause is not Cause.REFUSED)
        kept = [job for job in ours if not self._outdated(job)]
        ends = {job.tasks: job.ended or 0 for job in kept if job.native_state}
        ended = [self.ours(job) for job in self.queue if job.state in ENDED]
        yield self._judged(job for job in ended if job.started and job.started > ends.get(job.tasks, job.started))
        yield (job for job in kept if job.native_state)
        yield self._judged(ended)
        yield self._judged(self.ours(job) for job in self.history if job.size == 1)
        yield self._judged(self.ours(job) for job in self.history if job.size > 1)
        yield (job for job in kept if job.started)
        yield (self._recorded(index, record) for index, record in self.started.items() if record.ended)
        yield (job for job in kept if job.state not in (State.BLOCKED, State.SKIPPED))  # the parents decide those
        yield self._noted()
        yield from self._unaccounted()

    def _withdrawn(self) -> Iterator[Iterable[JobStatus]]:
        """If such a job did reach the scheduler, how it fares there says nothing about the work."""
        yield self._noted()
        receipt, revoked = self.records.receipts.get(self.attempt.claim), self.records.revoked
        lost = (each for each in self.run.attempts.values() if each.token in revoked and each.job == self.attempt.job)
        if self.attempt.token in revoked and sum(each.claim in self.records.claims for each in lost) < MAX_REVOKED:
            yield [self._row(State.WAITING, self.attempt.indices, "its submission never arrived; it is sent again")]
        yield [self._not_submitted(receipt.reply if receipt else "")]

    def _noted(self) -> list[JobStatus]:
        return [self._row(State.CANCELLED, self.cancelled, id=self.id)] if self.cancelled else []

    def _outdated(self, job: JobStatus) -> bool:
        """The task has started again since this end, as after a requeue that accounting has yet to hear of."""
        record = self.started.get(job.indices.first) if job.size == 1 else None
        slack = 0 if job.cause in _REQUEUE_CAUSES or not job.native_state else 60  # the nodes' clocks may differ
        return bool(record and job.ended and job.started and record.started > job.ended + slack)

    @property
    def started(self) -> dict[int, TaskRecord]:
        return self.records.tasks.get(self.attempt.token, {})

    @property
    def cancelled(self) -> IndexSet:
        return self.records.cancelled.get(self.attempt.token, IndexSet())

    @property
    def id(self) -> str:
        """From the receipt or, if that was lost, from wherever the job has shown itself."""
        receipt = self.records.receipts.get(self.attempt.claim)
        if receipt and receipt.id:
            return receipt.id
        ids = chain((record.id for record in self.started.values()), (job.id for job in self.last))
        return next(filter(None, ids), "")

    def ours(self, job: JobStatus) -> JobStatus:
        attempt = self.attempt
        tasks = attempt.tasks and (attempt.in_slots(job.tasks) if job.tasks else attempt.tasks)
        return replace(job, name=attempt.job, tasks=tasks, run=self.run.id, token=attempt.token)

    def _judged(self, jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
        """The scheduler knows why a task ended, and the task's own record knows its exit code best."""
        for job in filterfalse(self._outdated, self._narrowed(jobs)):
            record = self.started.get(job.indices.first) if job.size == 1 else None
            if record and record.code is not None and record.started >= (job.started or 0) - 60:
                requeued = not job.started and (job.submitted or 0) > record.started
                if record.code == 0 and job.state is State.CANCELLED and not requeued:  # it had finished its work
                    job = replace(job, state=State.DONE, reason="")
                elif record.code != 0 and job.state is State.DONE:
                    job = replace(job, state=State.FAILED)
                job = replace(job, exit_code=record.code) if record.code or job.state is State.DONE else job
            elif not record and job.state is not State.DONE and not job.indices - self.cancelled:
                job = replace(job, state=State.CANCELLED, exit_code=None, reason="", cause=None)
            yield allow_for_requeue(job, self.clock.now)

    def _narrowed(self, jobs: Iterable[JobStatus]) -> Iterator[JobStatus]:
        """The row of an array's cancelled rest may name no tasks. It says nothing of those that have run."""
        for job in jobs:
            if job.size == 1 or job.state is not State.CANCELLED or job.started:
                yield job
            elif tasks := job.indices - IndexSet.of(self.started):
                yield job.only(tasks)

    def _recorded(self, index: int, record: TaskRecord) -> JobStatus:
        row = replace(self._row(State.RUNNING, IndexSet.of([index]), id=record.id), started=record.started)
        if record.code is None:
            return replace(row, last_seen=record.started)
        state = State.DONE if record.code == 0 else State.CANCELLED if index in self.cancelled else State.FAILED
        return replace(row, state=state, exit_code=record.code, ended=record.ended)

    def _unaccounted(self) -> Iterator[Iterable[JobStatus]]:
        """Tasks of which neither the scheduler nor an exit record speaks."""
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
            yield (mark_missing(self._recorded(index, record), self.clock) for index, record in self.started.items())
            yield [mark_missing(replace(self._row(State.PENDING, every, id=self.id), last_seen=sent), self.clock)]
        elif receipt:
            yield [self._row(State.UNCONFIRMED, every, "sent, but the scheduler's answer was lost or is not in yet")]
        elif self.records.plans >= self.attempt.number:
            yield [self._row(State.WAITING, every, "not sent yet; goes in while the dashboard or `wait` runs")]
        else:
            yield [self._without_folder()]

    def _without_folder(self) -> JobStatus:
        """Nothing is sent before the folder has been seen. Once it has, anything may have happened."""
        every, now = self.attempt.indices, self.clock.now
        if self.attempt.number > 1 or any(job.reason not in (UNWRITTEN_REASON, _BEING_WRITTEN) for job in self.last):
            since = next((job.last_seen for job in self.last if job.last_seen), int(now))
            return replace(self._row(State.UNKNOWN, every, f"{self.run.folder} is not there"), last_seen=since)
        if now - self.run.plans[0].created < FOLDER_WRITE_TIMEOUT:
            return self._row(State.UNCONFIRMED, every, _BEING_WRITTEN)
        return self._not_submitted(UNWRITTEN_REASON)

    def _not_submitted(self, reply: str) -> JobStatus:
        reason = " ".join(reply.split("\n")) or "the scheduler never answered"
        return replace(self._row(State.FAILED, self.attempt.indices, reason), cause=Cause.REFUSED)

    def _row(self, state: State, tasks: IndexSet, reason: str = "", id: str = "") -> JobStatus:
        attempt, receipt = self.attempt, self.records.receipts.get(self.attempt.claim)
        spec = self.run.plan(attempt).spec(attempt)
        return JobStatus(
            id, attempt.job, state, attempt.tasks and tasks, reason=reason,
            submitted=receipt.sent if receipt else None,
            queue=spec.queue or "", time_limit=spec.time and int(spec.time), memory=spec.memory and int(spec.memory),
            run=self.run.id, token=attempt.token,
        )  # fmt: skip
