"""Advancing runs: sends waiting jobs, replaces lost submissions, and cancels jobs that can never run."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, LIVE, QUEUED, JobStatus, State
from hpctui.model.request import Request
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.planning.attempts import Destination
from hpctui.planning.last_request import last_request
from hpctui.planning.plans import next_plan
from hpctui.runfolder.alterations import note_alterations, read_alterations
from hpctui.runfolder.notes import restore_successes, revoke
from hpctui.runfolder.records import Records
from hpctui.runfolder.writing import RETRY_LATER_EXIT_CODE, PlanConflict, commit_plan, send_batch
from hpctui.schedulers.batch import submit_script
from hpctui.schedulers.dependencies import awaited_jobs, native_dependencies
from hpctui.schedulers.writer import FEEDER_NAME
from hpctui.state.stranded import attempts_behind, deleted_whole, has_exiting_parent, stranded_attempts
from hpctui.state.tries import next_request
from hpctui.tracking.feeding import exceeds_submit_limit, start_feeders, unsent_attempts
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

SUBMIT_TIMEOUT = 45
"""Seconds after which a submission that has not shown up is revoked and sent again."""
HEAD_START = 10
"""Seconds for which a new plan is left to the process that made it."""
EXIT_TIMEOUT = 30
"""Seconds for which a submission waits for a parent whose script has ended to leave the queue."""


async def advance_run(session: ClusterSession, status: RunStatus) -> bool:
    """Take the next step for a freshly polled run, and return whether there was one."""
    run, records, now = status.run, session.records.get(status.run.id), session.now()
    if not records or len(run.plans) not in records.plans:
        return False
    await remove_obsolete_jobs(session, status)
    await _restore_lost_records(session, status)
    unconfirmed = (job for job in status.rows if job.state is State.UNCONFIRMED and job.token in records.unstarted)
    lost = {job.token for job in unconfirmed if now - (job.submitted or now) > SUBMIT_TIMEOUT}
    if lost:
        await session.drive(revoke(run, lost))
    elif stranded := _stranded(session, status):
        await take_back(session, status, stranded)
    elif any(job.retry_due for job in status.rows):
        await _plan_retries(session, status)
    elif any(_needs_new_plan(run, records, job.token) for job in status.rows if job.state is State.WAITING):
        await _replan_waiting(session, status)
    elif now - run.plans[-1].created < HEAD_START:
        return False
    else:
        return await send_waiting(session, run.id)
    await poll(session, [run.id], ask_queue=False)
    await send_waiting(session, run.id)
    return session.records[run.id].revoked != records.revoked or session.snapshot.runs[run.id].run != run


def _stranded(session: ClusterSession, status: RunStatus) -> set[str]:
    if not session.scheduler.cancel_leaves_children_held:
        return set()
    return stranded_attempts(status, session.records[status.run.id], session.now())


async def take_back(session: ClusterSession, status: RunStatus, tokens: Collection[str]) -> None:
    """Revoke attempts that the scheduler has accepted, so that they are sent anew. One that is held goes in held."""
    rows = [job for job in status.rows if job.token in tokens and job.native_state and not job.cause]
    for state in (State.HELD, State.PENDING):
        hold = state is State.HELD
        if other := [job for job in rows if job.state is state and bool(status.run.spec_of(job.token).hold) != hold]:
            await session.drive(note_alterations(status.run, other, JobSpec(hold=hold)))
    await session.drive(revoke(status.run, tokens, even_accepted=True))


async def resend_stranded(session: ClusterSession, run_id: str) -> None:
    """Send anew the jobs that have just lost their parents, on a scheduler that would never start them.

    A parent that is leaving the queue is waited for, as only then does it show what becomes of its children.
    """
    jobs = session.snapshot.runs[run_id].run.workflow.jobs.values()
    if not (session.scheduler.cancel_leaves_children_held and any(any(job.parents) for job in jobs)):
        return
    deadline = session.now() + EXIT_TIMEOUT
    while True:
        status, records = (await poll(session, [run_id])).runs[run_id], session.records[run_id]
        if _stranded(session, status) or any(job.token in records.revoked for job in status.rows if job.state in LIVE):
            if not await advance_run(session, status):
                return
        elif has_exiting_parent(status, records) and session.now() < deadline:
            await asyncio.sleep(1)
        else:
            return


def _needs_new_plan(run: PlannedRun, records: Records, token: str) -> bool:
    """Whether a waiting attempt cannot be sent as it is: it has lost its task folder, or its plan has no tickets."""
    return token not in records.folders or run.plan(run.attempts[token]).format == 1


async def remove_obsolete_jobs(session: ClusterSession, status: RunStatus) -> None:
    """Cancel the run's queued jobs that are no longer wanted, and release carriers that are held needlessly."""
    spared = _awaited_jobs(status) if status.obsolete_jobs and session.scheduler.cancel_leaves_children_held else set()
    # Cancelling an awaited job would leave its children held. It starts in its turn instead, and ends at its gate.
    obsolete_jobs = [
        job
        for job in status.obsolete_jobs
        if job.name not in spared or job.state is State.HELD or job.cause or not job.token
    ]
    await take_back_children(session, status, obsolete_jobs)
    if obsolete_jobs:
        await session.drive(session.scheduler.control("cancel", [session.with_slots(job) for job in obsolete_jobs]))
    if status.needlessly_held_carriers:  # cancelling a carrier would also cancel its running tasks
        await session.drive(session.scheduler.control("release", status.needlessly_held_carriers))


async def take_back_children(session: ClusterSession, status: RunStatus, doomed: Sequence[JobStatus]) -> None:
    """Take back the jobs that the scheduler would never start once it has deleted these."""
    if doomed and session.scheduler.cancel_leaves_children_held:
        records = session.records[status.run.id]
        if children := attempts_behind(status, records, deleted_whole(status, records, doomed)):
            await take_back(session, status, children)


def _awaited_jobs(status: RunStatus) -> set[str]:
    """Return the names of the ancestors of the jobs that are queued and still wanted."""
    found: set[str] = set()
    for name, rows in reversed(status.jobs.items()):
        if name in found or any(job.state in QUEUED for job in rows):
            found.update(parent for _, parent in status.run.workflow.jobs[name].parents)
    return found


async def destination(session: ClusterSession, *, arrays: bool) -> Destination:
    """Connect, and return what planning must know of the cluster. With `arrays`, that includes its array limit."""
    await session.connect()
    scheduler = session.scheduler
    return Destination(
        scheduler, session.site, session.settings,
        array_limit=await session.drive(scheduler.array_limit()) if arrays else None,
        controller=await session.controller_name(),
        checks_after=await session.drive(scheduler.trusts_forgotten_parents()), ceilings=await session.ceilings(),
    )  # fmt: skip


async def write_plan(session: ClusterSession, run: PlannedRun) -> None:
    """Put the run's last plan on the cluster. From then on it will be submitted, by this process or another."""
    files = await asyncio.to_thread(session.scheduler.files, run) if run.plans[-1].attempts else {}
    await session.drive(commit_plan(run, files))


async def _replan_waiting(session: ClusterSession, status: RunStatus) -> None:
    """Write a new plan for the waiting tasks.

    Revoked attempts need new tokens, and so do the unsent ones, whose gates name the revoked tokens.
    """
    waiting = {name: [job.indices for job in jobs if job.state is State.WAITING] for name, jobs in status.jobs.items()}
    tasks = {name: IndexSet.union(sets) for name, sets in waiting.items() if sets}
    # Another process may be sending the unsent ones right now; only what we revoke can be replaced.
    tokens = {job.token for job in status.rows if job.state is State.WAITING}
    await session.drive(revoke(status.run, tokens))
    fresh = (await poll(session, [status.run.id], ask_queue=False)).runs[status.run.id]
    if fresh.run != status.run or not tokens <= session.records[status.run.id].revoked:
        return
    target = await destination(session, arrays=any(job.tasks for job in status.rows))
    run, notes = status.run, await session.drive(read_alterations(status.run))
    rows = {name: [job for job in status.jobs[name] if job.state is State.WAITING] for name in tasks}
    jobs = run.workflow.jobs | {name: last_request(run, own, notes, session.scheduler) for name, own in rows.items()}
    plan = next_plan(run, replace(run.workflow, jobs=jobs), tasks, target, session.now())
    with suppress(PlanConflict):
        await write_plan(session, PlannedRun(status.run.workdir, (*status.run.plans, plan)))


async def _plan_retries(session: ClusterSession, status: RunStatus) -> None:
    """Write a new plan for the tasks that could not start their next try themselves, and for what comes after them."""
    run, groups = status.run, defaultdict[str, dict[Request, list[IndexSet]]](dict)
    for job in (job for job in status.rows if job.retry_due):
        attempt = run.attempts[job.token]
        groups[job.name].setdefault(next_request(run.plan(attempt), attempt, job), []).append(job.indices)
    specs = run.workflow.jobs
    requests = {
        name: {request: specs[name].indices and IndexSet.union(sets) for request, sets in own.items()}
        for name, own in groups.items()
    }
    released = {job.name: replace(specs[job.name], hold=None) for job in status.rows if job.earlier_tries}
    target = await destination(session, arrays=any(job.tasks for job in status.rows))
    plan = next_plan(run, replace(run.workflow, jobs=specs | released), {}, target, session.now(), given=requests)
    with suppress(PlanConflict):
        await write_plan(session, PlannedRun(run.workdir, (*run.plans, plan)))


async def send_waiting(session: ClusterSession, run_id: str) -> bool:
    """Submit the waiting attempts that have room, leave the rest to a feeder, and return whether any was sent."""
    status = session.snapshot.runs[run_id]
    unsent = [] if session.scheduler.submits_whole_plans else unsent_attempts(session, status)
    if unsent and exceeds_submit_limit(unsent, _queued_tasks(session)):
        await start_feeders(session, status, unsent)
    sent = await _send_in_turn(session, run_id)
    status, records = session.snapshot.runs[run_id], session.records[run_id]
    unsettled = any(job.state in (State.UNCONFIRMED, State.UNKNOWN) or job.retry_due for job in status.rows)
    if not unsettled and not any(receipt.retrying for receipt in records.receipts.values()):
        await start_feeders(session, status, unsent_attempts(session, status))
    return sent


async def _send_in_turn(session: ClusterSession, run_id: str) -> bool:
    if not any(_sendable_attempts(session, session.snapshot.runs[run_id])):
        return False
    if not session.settings.max_jobs:
        return await _send_batches(session, run_id)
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
        await _restore_lost_records(session, status)
        live = {job.token: job.id for job in status.rows if job.state in QUEUED and job.id}
        awaited = {parent.token for attempt in attempts for _, parent in native_dependencies(status.run, attempt)}
        is_fed = any(each.feeders for each in session.snapshot.runs.values())
        text = submit_script(
            session.scheduler, status.run, attempts, {token: live[token] for token in awaited & live.keys()},
            patient=patient or is_fed, max_jobs=session.settings.max_jobs if is_fed else None,
        )  # fmt: skip
        reply = await session.drive(send_batch(status.run, attempts, text, session.scheduler.replies.retrying))
        rows = (await poll(session, [run_id], ask_queue=False)).runs[run_id].rows
        claimed = attempts[0].claim in session.records[run_id].claims
        if reply.code == RETRY_LATER_EXIT_CODE:
            if claimed or _queued_tasks(session) or not patient:
                return claimed
        elif reply.code and not claimed:
            raise Refused(reply.error_message)
        if reply.code and any(job.state in (State.WAITING, State.UNCONFIRMED) for job in rows):
            await poll(session, [run_id])  # the queue may show an unconfirmed job, and the waiting jobs' parents
    return any(claim in session.records[run_id].claims for claim, _ in tried)


async def _restore_lost_records(session: ClusterSession, status: RunStatus) -> None:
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
    slots = defaultdict(list)
    for job in (*snapshot.all_jobs(), *obsolete_jobs):
        if job.state in counted and snapshot.owns(job):
            slots[job.attempt_key].append(session.with_slots(job).indices)
    return sum(len(IndexSet.union(each)) for each in slots.values())


def _can_depend_on(session: ClusterSession, run: PlannedRun, parent: JobStatus) -> bool:
    """Whether the parent has ended, or the scheduler can wait for it. Schedulers reject an id they have forgotten."""
    waits = not session.scheduler.submits_whole_plans and not _ends_before_its_last_try(session, run, parent.name)
    return parent.state in ENDED or (parent.state in QUEUED and waits and not parent.last_seen)


def _ends_before_its_last_try(session: ClusterSession, run: PlannedRun, name: str) -> bool:
    """Whether the scheduler may kill the job with a try left, and then start a job that waits for its end."""
    retry = run.workflow.jobs[name].retry
    may_be_killed = retry and session.scheduler.retries_need_client and any(map(retry.covers, ("memory", "node")))
    return bool(may_be_killed) and name in awaited_jobs(run.workflow)


def _sendable_attempts(session: ClusterSession, status: RunStatus) -> Iterator[Attempt]:
    """Yield the waiting attempts that can be submitted now. There are none while a submission is under way."""
    run, whole = status.run, session.scheduler.submits_whole_plans
    rows: dict[str, list[JobStatus]] = {}
    for job in status.rows:
        rows.setdefault(job.token, []).append(job)
    records = session.records[run.id]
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
            if parent.token not in sendable or _ends_before_its_last_try(session, run, parent.job)
            for job in rows[parent.token]
        )
        if _needs_new_plan(run, records, attempt.token) or not all(
            _can_depend_on(session, run, job) for job in parents
        ):
            continue
        # A whole plan keeps to the limit by itself, so it never takes more room than that.
        size = min(len(attempt.slots()), limit - taken if whole else limit)
        if limit and taken + size > room:
            break
        taken += size
        sendable[attempt.token] = attempt
    held_back = {attempt.claim for attempt in waiting if attempt.token not in sendable}
    yield from (attempt for attempt in sendable.values() if attempt.claim not in held_back)
