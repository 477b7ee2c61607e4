"""Starting the job that submits a run's waiting jobs while no hpctui process runs."""

from collections.abc import Sequence

from hpctui.model.job import State
from hpctui.model.run import Attempt
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.writing import send_batch
from hpctui.schedulers.feeder import can_be_fed, feeder_batch
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


def unsent_attempts(session: ClusterSession, status: RunStatus) -> list[Attempt]:
    """Return the run's waiting attempts that have a ticket."""
    tokens = dict.fromkeys(job.token for job in status.rows if job.state is State.WAITING and not job.retry_due)
    unsent = session.records[status.run.id].unsent
    return [attempt for attempt in map(status.run.attempts.__getitem__, tokens) if attempt.claim in unsent]


def exceeds_submit_limit(attempts: Sequence[Attempt], queued: int) -> bool:
    """Whether the scheduler will not take all these attempts, so that a feeder must get its place before them."""
    limits = {attempt.ceiling.jobs for attempt in attempts} - {0}
    return any(
        queued + sum(len(each.slots()) for each in attempts if each.ceiling.jobs == limit) > limit for limit in limits
    )


async def start_feeders(session: ClusterSession, status: RunStatus, attempts: Sequence[Attempt]) -> None:
    """Submit a feeder for each plan with one of these attempts, unless it has had one. There may be no room for it."""
    run, claims = status.run, session.records[status.run.id].claims
    firsts = {
        attempt.number: attempt for attempt in reversed(attempts) if can_be_fed(session.scheduler, run, attempt)
    }.values()
    # Under a limit of 1, the feeder would take the only place.
    wanted = [each for each in firsts if run.plan(each).feeder not in claims and each.ceiling.jobs != 1]
    if not (wanted and session.scheduler.list_jobs):
        return
    for attempt in wanted:
        text = feeder_batch(session.scheduler, run, attempt, session.settings.max_jobs)
        await session.drive(send_batch(run, [attempt], text, session.scheduler.replies.retrying))
    await poll(session, [run.id], ask_queue=False)
