"""Decides which of a run's live jobs cannot go on without the user."""

from collections.abc import Sequence

from hpctui.model.job import LIVE, JobStatus, State
from hpctui.model.snapshot import RunStatus
from hpctui.state.dependency_state import tasks_behind

RELEASE_GRACE = 60
"""Seconds that a scheduler may take to let a task go whose partners have ended."""


def stuck_jobs(status: RunStatus, now: float) -> set[str]:
    """Return the names of the jobs that cannot go on without the user.

    They are held for a fault, or wait for such tasks, for another stuck job, or for a parent whose outcome is unknown.
    """
    stuck: set[str] = set()
    for name, rows in status.jobs.items():
        parents = {parent for _, parent in status.run.workflow.jobs[name].parents}
        unknown = any(job.state is State.UNKNOWN for parent in parents for job in status.jobs[parent])
        live = [job for job in rows if job.state in LIVE]
        behind = parents & stuck and not _can_pass(status, name, parents, stuck, now)
        behind = behind or _has_no_turn_left(status, live)
        if live and all(
            job.faulty or (behind and job.started is None) or (unknown and job.state is State.WAITING) for job in live
        ):
            stuck.add(name)
    return stuck


def _can_pass(status: RunStatus, name: str, parents: set[str], stuck: set[str], now: float) -> bool:
    """Whether a task of the job has no live partner in its stuck parents, and the scheduler has let it go or yet may.

    Only the scheduler's word tells, once the other parents have ended: some wait for the whole parent, and Slurm looks
    at only a few tasks at a time.
    """
    rows = {parent: status.jobs[parent] for parent in parents & stuck}
    behind = tasks_behind(status.run, name, rows, lambda job: job.state in LIVE)
    free = [job for job in status.jobs[name] if job.state is State.PENDING and job.indices - behind]
    waits_for_others = any(job.state in LIVE for parent in parents - stuck for job in status.jobs[parent])
    if not free or waits_for_others or any(job.eligible for job in free):
        return bool(free)
    return now - max(job.ended or 0 for job in status.rows) < RELEASE_GRACE


def _has_no_turn_left(status: RunStatus, live: Sequence[JobStatus]) -> bool:
    """Whether tasks that are held for a fault use up the array's throttle. DAGMan counts each job that it submitted."""
    held = [job for job in live if job.faulty]
    throttle = status.carriers and held and status.run.spec_of(held[0].token).throttle
    return bool(throttle and len({job.raw_id for job in held}) >= throttle)
