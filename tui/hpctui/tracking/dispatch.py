"""Writing a run's plans to the cluster, and sending the jobs that wait."""

import asyncio
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, JobStatus, State
from hpctui.model.memo import keeping_last_result
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.notes import restore_successes
from hpctui.runfolder.records import Records
from hpctui.runfolder.writing import RETRY_LATER_EXIT_CODE, commit_plan, send_batch
from hpctui.schedulers.batch import submit_script
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.schedulers.feeder import ends_before_its_last_try
from hpctui.schedulers.writer import FEEDER_NAME
from hpctui.tracking.feeding import exceeds_submit_limit, start_feeders, unsent_attempts
from hpctui.tracking.known_runs import first_status, publish_new_run
from hpctui.tracking.poll import poll, take_own_records
from hpctui.tracking.session import ClusterSession

_submit_script = keeping_last_result(submit_script)


def needs_new_plan(run: PlannedRun, records: Records, token: str) -> bool:
    """Whether a waiting attempt cannot be sent as it is: it has lost its task folder, or its plan has no tickets."""
    return token not in records.folders or run.plan(run.attempts[token]).format == 1


async def write_plan(session: ClusterSession, run: PlannedRun, files: Mapping[str, str] = {}) -> None:
    """Put the run's last plan on the cluster. From then on it will be submitted, by this process or another.

    `files` are the plan's, if they are rendered already. A new run joins the snapshot, with its jobs waiting.
    """
    if run.plans[-1].attempts and not files:
        files = await asyncio.to_thread(session.scheduler.files, run)
    writing = session.drive(commit_plan(run, files))
    if len(run.plans) > 1:
        await writing
    else:
        _, status = await asyncio.gather(writing, asyncio.to_thread(_prepare_to_send, session, run))
        await publish_new_run(session, status)


def _prepare_to_send(session: ClusterSession, run: PlannedRun) -> RunStatus:
    """Return the status that a new run has once it is written, and have the batch of all its jobs ready.

    For a large DAG, the two take as long as the cluster takes to write.
    """
    if attempts := list(run.plans[0].attempts):
        _submit_script(session.scheduler, run, attempts, {}, patient=True, max_jobs=None)
    return first_status(session, run)


async def send_waiting(session: ClusterSession, run_id: str) -> bool:
    """Submit the waiting attempts that have room, leave the rest to a feeder, and return whether any was sent."""
    status = session.snapshot.runs[run_id]
    unsent = [] if session.scheduler.submits_whole_plans else unsent_attempts(session, status)
    if unsent and exceeds_submit_limit(unsent, _queued_tasks(session)):
        await start_feeders(session, status, unsent)
    sent = await _send_in_turn(session, run_id)
    status, records = session.snapshot.runs[run_id], session.records[run_id]
    in_doubt = any(job.state in (State.UNCONFIRMED, State.UNKNOWN) or job.retry_due for job in status.rows)
    if not in_doubt and not any(receipt.retrying for receipt in records.receipts.values()):
        await start_feeders(session, status, unsent_attempts(session, status))
    return sent


async def _send_in_turn(session: ClusterSession, run_id: str) -> bool:
    if not session.settings.max_jobs:
        return await _send_batches(session, run_id)
    if not any(_sendable_attempts(session, session.snapshot.runs[run_id])):
        return False
    async with session.store.turn(session.name):  # or two processes would each fill the same room
        await poll(session, [run_id], ask_queue=False)
        return await _send_batches(session, run_id)


async def _send_batches(session: ClusterSession, run_id: str) -> bool:
    tried: set[tuple[str, bool]] = set()
    while attempts := list(_sendable_attempts(session, status := session.snapshot.runs[run_id])):
        # A limit that is met a second time, with nothing of the user's in the queue, would be waited for for ever.
        patient = (attempts[0].claim, True) not in tried or _queued_tasks(session) > 0
        if (attempts[0].claim, patient) in tried:
            break
        tried.add((attempts[0].claim, patient))
        await restore_lost_records(session, status)
        live = {job.token: job.id for job in status.rows if job.state in QUEUED and job.id}
        awaited = {parent.token for attempt in attempts for _, parent in native_dependencies(status.run, attempt)}
        is_fed = any(each.feeders for each in session.snapshot.runs.values())
        text = _submit_script(
            session.scheduler, status.run, attempts, {token: live[token] for token in awaited & live.keys()},
            patient=patient or is_fed, max_jobs=session.settings.max_jobs if is_fed else None,
        )  # fmt: skip
        batch = send_batch(status.run, attempts, text, session.scheduler.replies.retrying)
        reply, receipts = await session.drive(batch)
        known = session.records[run_id]
        known = session.records[run_id] = replace(known, receipts=known.receipts | receipts)  # no poll reads them again
        if not reply.code and not known.claims and receipts.keys() == known.unsent.keys():  # the whole run went in
            await take_own_records(session, run_id, replace(known, unsent={}, claims=set(receipts)))
        else:
            await poll(session, [run_id], ask_queue=False)
        rows = session.snapshot.runs[run_id].rows
        claimed = attempts[0].claim in session.records[run_id].claims
        if reply.code == RETRY_LATER_EXIT_CODE:
            if claimed or _queued_tasks(session) or not patient:
                return claimed
        elif reply.code and not claimed:
            raise Refused(reply.error_message)
        if reply.code and any(job.state in (State.WAITING, State.UNCONFIRMED) for job in rows):
            await poll(session, [run_id])  # the queue may show an unconfirmed job, and the waiting jobs' parents
    return any(claim in session.records[run_id].claims for claim, _ in tried)


async def restore_lost_records(session: ClusterSession, status: RunStatus) -> None:
    """Write again the records of successes that the gates of unstarted tasks will look for, if they are gone."""
    run, records = status.run, session.records[status.run.id]
    unstarted = {job.name for job in status.rows if job.state in (State.WAITING, State.PENDING, State.HELD)}
    lost = []
    for name in {parent for child in unstarted for _, parent in run.workflow.jobs[child].parents}:
        for job in status.jobs[name]:
            for index in job.indices if job.state is State.DONE and not job.reused else ():
                record = records.tasks.get(job.token, {}).get(index)
                if not record or (record.code is None and record.started <= (job.ended or 0)):
                    started = record.started if record else job.started or run.plans[0].created
                    lost.append(replace(job.only(IndexSet.of([index])), started=started, ended=job.ended or started))
    if lost:
        await session.drive(restore_successes(run, lost))


def _queued_tasks(session: ClusterSession) -> int:
    """Count the user's tasks that count against a submit limit. A pack is one."""
    snapshot = session.snapshot
    obsolete_jobs = (job for status in snapshot.runs.values() for job in status.obsolete_jobs)
    obsolete_jobs = (job for job in obsolete_jobs if job.name != FEEDER_NAME)
    counted = QUEUED | {State.UNCONFIRMED}
    queued = (job for job in (*snapshot.all_jobs(), *obsolete_jobs) if job.state in counted and snapshot.owns(job))
    attempts = grouped_by(queued, lambda job: job.attempt_key).values()
    return sum(len(IndexSet.union(session.with_slots(job).indices for job in rows)) for rows in attempts)


def _can_depend_on(session: ClusterSession, run: PlannedRun, parent: JobStatus) -> bool:
    """Whether the parent has ended, or the scheduler can wait for it. Schedulers reject an id they have forgotten."""
    waits = not session.scheduler.submits_whole_plans and not ends_before_its_last_try(
        session.scheduler, run, parent.name
    )
    return parent.state in ENDED or (parent.state in QUEUED and waits and not parent.last_seen)


def _sendable_attempts(session: ClusterSession, status: RunStatus) -> Iterator[Attempt]:
    """Yield the waiting attempts that can be submitted now. There are none while a submission is under way."""
    run, whole = status.run, session.scheduler.submits_whole_plans
    rows, records = grouped_by(status.rows, lambda job: job.token), session.records[run.id]
    waiting = [
        run.attempts[token]
        for token, jobs in rows.items()
        if any(job.state is State.WAITING and not job.retry_due for job in jobs)
    ]
    retrying = any(receipt.retrying for receipt in records.receipts.values())
    if not waiting or retrying or any(job.state is State.UNCONFIRMED for job in status.rows):
        return
    limit, taken = session.settings.max_jobs or 0, 0
    room = limit - _queued_tasks(session) if limit else 0
    sendable: dict[str, Attempt] = {}
    for attempt in waiting:
        parents = (
            job
            for _, parent in native_dependencies(run, attempt)
            if parent.token not in sendable or ends_before_its_last_try(session.scheduler, run, parent.job)
            for job in rows[parent.token]
        )
        if needs_new_plan(run, records, attempt.token) or not all(_can_depend_on(session, run, job) for job in parents):
            continue
        # A whole plan keeps to the limit by itself, so it never takes more room than that.
        size = min(len(attempt.slots()), limit - taken if whole else limit)
        if limit and taken + size > room:
            break
        taken += size
        sendable[attempt.token] = attempt
    held_back = {attempt.claim for attempt in waiting if attempt.token not in sendable}
    yield from (attempt for attempt in sendable.values() if attempt.claim not in held_back)
