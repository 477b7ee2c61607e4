"""Finds a run's feeders in the queue, and says in each waiting row what will submit it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from hpctui.model.job import QUEUED, JobStatus, State
from hpctui.model.run import Plan
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.records import Records
from hpctui.state.attempt_state import NO_FEEDER_REASON, Clock


def with_feeders(
    status: RunStatus, records: Records, queued: Mapping[str, Sequence[JobStatus]], clock: Clock
) -> RunStatus:
    """Return the status with its live feeders. One that has nothing left to submit is obsolete."""
    run = status.run
    plans = [plan for plan in run.plans if plan.feeder in records.claims or plan.feeder in records.unsent]
    if not plans:
        return status
    live = {plan.number: job for plan in plans if (job := _live_feeder(plan, records, queued, clock))}
    unsent = (job for job in status.rows if job.state in (State.WAITING, State.UNCONFIRMED))
    needed = {run.attempts[job.token].number for job in unsent}

    def explained(row: JobStatus) -> JobStatus:
        plan = run.plan(run.attempts[row.token])
        if row.state is not State.WAITING or row.retry_due or plan not in plans:
            return row
        said = "" if row.reason == NO_FEEDER_REASON else f"; {row.reason}"
        if feeder := live.get(plan.number):
            return replace(row, reason=f"job {feeder.id} submits it in its turn{said}")
        return replace(row, reason=f"{NO_FEEDER_REASON}, as {_why_no_feeder(plan, records)}{said}")

    return replace(
        status,
        jobs={name: tuple(map(explained, rows)) for name, rows in status.jobs.items()},
        feeders=tuple(job for number, job in live.items() if number in needed),
        obsolete_jobs=(
            *status.obsolete_jobs,
            *(job for number, job in live.items() if number not in needed and job.native_state),
        ),
    )


def _live_feeder(
    plan: Plan, records: Records, queued: Mapping[str, Sequence[JobStatus]], clock: Clock
) -> JobStatus | None:
    """The plan's feeder as the queue lists it or, if it went in since the queue was listed, as its receipt has it."""
    listed, receipt = queued.get(plan.feeder, ()), records.receipts.get(plan.feeder)
    if not listed and receipt and receipt.id and receipt.sent + 1 >= (clock.last_poll or clock.now):
        listed = [JobStatus(receipt.id, "", State.PENDING)]
    return next((replace(job, run=plan.run, token=plan.feeder) for job in listed if job.state in QUEUED), None)


def _why_no_feeder(plan: Plan, records: Records) -> str:
    receipt = records.receipts.get(plan.feeder)
    if not receipt:
        return "there is no room for a job that would submit it"
    if receipt.id:
        return f"job {receipt.id}, which was to submit it, has ended"
    return f"the job that would submit it was not accepted ({' '.join(receipt.reply.split())})"
