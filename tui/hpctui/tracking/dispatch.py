"""Carrying runs on: sends what is waiting, settles what is unconfirmed, and removes what can never run."""

from collections.abc import Iterator

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, Job, State
from hpctui.model.run import Attempt, Run
from hpctui.model.snapshot import RunView
from hpctui.planning.plans import Destination, next_plan
from hpctui.runfolder.writing import Overtaken, commit_plan, revoke, send
from hpctui.schedulers.batch import LATER, batch
from hpctui.schedulers.dependencies import waits
from hpctui.tracking.poll import poll
from hpctui.tracking.session import Connection

PATIENCE = 45
"""Seconds after which a submission that has not shown up is revoked and sent again."""
HEAD_START = 10
"""Seconds for which a new plan is left to the process that made it."""


async def tend(connection: Connection, view: RunView) -> bool:
    """Takes the next step for a freshly polled run, and returns whether there was one."""
    run, records, now = view.run, connection.records.get(view.run.id), connection.now()
    if not records or records.plans < len(run.plans):
        return False
    await remove_strays(connection, view)
    unconfirmed = (job for job in view.rows if job.state is State.UNCONFIRMED)
    lost = {job.token for job in unconfirmed if now - (job.submitted or now) > PATIENCE}
    if lost:
        await connection.drive(revoke(run, lost))
    elif any(job.token in records.revoked for job in view.rows if job.state is State.WAITING):
        await _plan_again(connection, view)
    elif now - run.plans[-1].created < HEAD_START:
        return False
    else:
        return await send_waiting(connection, run.id)
    await poll(connection, [run.id], ask_queue=False)
    await send_waiting(connection, run.id)
    return connection.records[run.id].revoked != records.revoked or connection.snapshot.runs[run.id].run != run


async def remove_strays(connection: Connection, view: RunView) -> None:
    spared = _awaited(view) if view.strays and connection.scheduler.strands else set()
    # One that is spared starts in its turn, and ends at its gate.
    strays = [job for job in view.strays if job.name not in spared or job.state is State.HELD or job.cause]
    if strays:
        await connection.drive(connection.scheduler.control("cancel", [connection.native(job) for job in strays]))
    if view.stalled:  # removing it would take its running tasks along
        await connection.drive(connection.scheduler.control("release", view.stalled))


def _awaited(view: RunView) -> set[str]:
    """The jobs that come before one which is queued and still wanted."""
    found: set[str] = set()
    for name, rows in reversed(view.jobs.items()):
        if name in found or any(job.state in QUEUED for job in rows):
            found.update(parent for _, parent in view.run.workflow.jobs[name].parents)
    return found


async def destination(connection: Connection, *, arrays: bool) -> Destination:
    await connection.connect()
    limit = await connection.drive(connection.scheduler.array_limit()) if arrays else None
    return Destination(connection.scheduler, connection.site, connection.cluster, limit)


async def commit(connection: Connection, run: Run) -> None:
    """Puts the run's last plan on the cluster. From then on it will be submitted, by this process or another."""
    await connection.drive(commit_plan(run, connection.scheduler.files(run)))


async def _plan_again(connection: Connection, view: RunView) -> None:
    """Revoked attempts get new tokens, and so do the unsent ones, whose gates name them."""
    waiting = {name: [job.indices for job in jobs if job.state is State.WAITING] for name, jobs in view.jobs.items()}
    tasks = {name: IndexSet.union(sets) for name, sets in waiting.items() if sets}
    # Another process may be sending the unsent ones right now; only what we revoke can be replaced.
    tokens = {job.token for job in view.rows if job.state is State.WAITING}
    await connection.drive(revoke(view.run, tokens))
    fresh = (await poll(connection, [view.run.id], ask_queue=False)).runs[view.run.id]
    if fresh.run != view.run or not tokens <= connection.records[view.run.id].revoked:
        return
    to = await destination(connection, arrays=any(job.tasks for job in view.rows))
    plan = next_plan(view.run, view.run.workflow, tasks, to, connection.now())
    try:
        await commit(connection, Run(view.run.workdir, (*view.run.plans, plan)))
    except Overtaken:
        return


async def send_waiting(connection: Connection, run_id: str) -> bool:
    """Submits all that has room and whose parents are accounted for. Returns whether anything was sent."""
    tried: set[str] = set()
    while attempts := list(_sendable(connection, view := connection.snapshot.runs[run_id])):
        if attempts[0].claim in tried:
            break
        tried.add(attempts[0].claim)
        live = {job.token: job.id for job in view.rows if job.state in QUEUED and job.id}
        awaited = {parent.token for attempt in attempts for _, parent in waits(view.run, attempt)}
        # With nothing of the user's in the queue, an array that is over the submit limit would wait for ever.
        patient = len(attempts[0].indices) == 1 or _queued(connection) > 0
        text = batch(
            connection.scheduler, view.run, attempts, {t: live[t] for t in awaited & live.keys()}, patient=patient
        )
        reply = await connection.drive(send(view.run, text, len(attempts)))
        rows = (await poll(connection, [run_id], ask_queue=False)).runs[run_id].rows
        claimed = attempts[0].claim in connection.records[run_id].claims
        if reply.code == LATER:
            return claimed
        if reply.code and not claimed:
            raise Refused(reply.complaint)
        if reply.code and any(job.state in (State.WAITING, State.UNCONFIRMED) for job in rows):
            await poll(connection, [run_id])  # the queue may show a doubtful job, and the parents of the rest
    return bool(tried)


def _queued(connection: Connection) -> int:
    """The user's tasks that count against a submit limit."""
    snapshot = connection.snapshot
    strays = (job for view in snapshot.runs.values() for job in view.strays)
    counted = QUEUED | {State.UNCONFIRMED}
    return sum(job.size for job in (*snapshot.all_jobs(), *strays) if job.state in counted and snapshot.owns(job))


def _accounted(parent: Job, whole_plans: bool) -> bool:
    """It has ended, or the scheduler can be told to wait for it: it refuses a parent that it has forgotten."""
    return parent.state in ENDED or (parent.state in QUEUED and not whole_plans and not parent.last_seen)


def _sendable(connection: Connection, view: RunView) -> Iterator[Attempt]:
    run, whole = view.run, connection.scheduler.whole_plans
    rows: dict[str, list[Job]] = {}
    for job in view.rows:
        rows.setdefault(job.token, []).append(job)
    revoked = connection.records[run.id].revoked
    waiting = [run.attempts[token] for token, jobs in rows.items() if any(job.state is State.WAITING for job in jobs)]
    if not waiting or any(job.state is State.UNCONFIRMED for job in view.rows):
        return
    limit = connection.cluster.max_jobs
    room = limit - _queued(connection) if limit else float("inf")
    going: dict[str, Attempt] = {}
    for attempt in waiting:
        parents = (job for _, parent in waits(run, attempt) if parent.token not in going for job in rows[parent.token])
        if attempt.token in revoked or not all(_accounted(job, whole) for job in parents):
            continue
        size = 0 if whole else min(len(attempt.indices), limit or 0)
        if room < max(size, 1):
            break
        room -= size
        going[attempt.token] = attempt
    held_back = {attempt.claim for attempt in waiting if attempt.token not in going}
    yield from (attempt for attempt in going.values() if attempt.claim not in held_back)
