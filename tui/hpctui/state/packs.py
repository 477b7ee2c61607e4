"""Decides the states of tasks that share allocations. The scheduler knows only those, so the records come first."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.job import BAD, ENDED, TERMINATED, Cause, JobStatus, State, only_tasks
from hpctui.state.attempt_state import Evidence, allow_for_requeue

_OVERDUE = 124
"""The exit code of a task that was stopped at its own time limit."""


class PackEvidence(Evidence, frozen=True):
    """Everything that is known about an attempt whose tasks are packed."""

    def _sources(self) -> Iterator[Iterable[JobStatus]]:
        allocations = [allow_for_requeue(self.as_run_row(job), self.clock.now) for job in (*self.queue, *self.history)]
        kept = [job for job in self.last if job.state in ENDED and job.cause is not Cause.REFUSED]
        ends = {index: record for index, record in self.started.items() if record.ended}
        stopped = {index for index, record in ends.items() if record.code == TERMINATED and index not in self.cancelled}
        yield self._recorded_ends(ends.keys() - stopped, kept)
        unstarted = self.attempt.indices - IndexSet.of(self.started)
        yield only_tasks(self._cancelled_rows(), unstarted)
        yield self._declined_rows()
        # A task that was stopped with its allocation starts again if that is requeued.
        idle = unstarted | IndexSet.of(stopped)
        yield (row for job in allocations if job.state not in ENDED for row in self._in_live_allocation(job, idle))
        yield (job for job in kept if job.native_state and job.state not in (State.BLOCKED, State.SKIPPED))
        yield (row for job in allocations if job.state in BAD for row in self._in_lost_allocation(job, unstarted))
        yield self._recorded_ends(stopped, kept)
        yield (job for job in kept if job.state not in (State.BLOCKED, State.SKIPPED))
        yield self._cancelled_rows()
        yield from self._fallback_sources()

    def _recorded_ends(self, tasks: Iterable[int], kept: list[JobStatus]) -> Iterator[JobStatus]:
        """Yield a row for each of these tasks, from its exit record. One that is as it was keeps its object."""
        before = {job.indices.first: job for job in kept if job.size == 1}
        limit = self.run.plan(self.attempt).task_spec(self.attempt).time
        for index in tasks:
            record, row = self.started[index], before.get(index)
            if not row or (row.ended, row.exit_code) != (record.ended, record.code):
                row = self._row_from_record(index, record)
                if record.code == _OVERDUE and limit and (row.elapsed(0) or 0) >= limit:
                    row = replace(row, cause=Cause.TIME)
            yield row

    def _in_live_allocation(self, allocation: JobStatus, idle: IndexSet) -> Iterator[JobStatus]:
        row = self._as_task(allocation)
        if allocation.state is not State.RUNNING:
            yield row
            return
        if waiting := allocation.indices & idle:
            yield replace(row.only(waiting), state=State.PENDING, started=None, reason="waits for its turn in its pack")
        yield from self._begun(row, allocation.indices - idle)

    def _in_lost_allocation(self, allocation: JobStatus, unstarted: IndexSet) -> Iterator[JobStatus]:
        """Yield the tasks that an allocation took along.

        Exit code 1 only says that some task failed by itself, so the others' records are waited for.
        """
        recent = self.clock.now - (allocation.ended or 0) < self.clock.grace
        if allocation.exit_code == 1 and not allocation.cause and recent:
            return
        row = self._as_task(allocation)
        if waiting := allocation.indices & unstarted:
            reason = allocation.reason if allocation.state is State.CANCELLED else "its pack ended before its turn"
            yield replace(row.only(waiting), started=None, cause=None, exit_code=None, reason=reason)
        yield from self._begun(row, allocation.indices - unstarted)

    def _begun(self, row: JobStatus, tasks: IndexSet) -> Iterator[JobStatus]:
        """Yield the allocation's row for each of these tasks that has not ended by itself, with its own start."""
        for index in tasks:
            if self.started[index].code in (None, TERMINATED):
                yield replace(row.only(IndexSet.of([index])), started=self.started[index].started)

    def _as_task(self, allocation: JobStatus) -> JobStatus:
        """Return an allocation's row with one task's request, and without what the allocation used."""
        spec = self.run.plan(self.attempt).task_spec(self.attempt)
        return replace(
            allocation, time_limit=spec.time and int(spec.time), memory=spec.memory and int(spec.memory),
            cpus=spec.cpus or 1, gpus=spec.gpus.number if spec.gpus else None, cpu_used=None, memory_used=None,
        )  # fmt: skip
