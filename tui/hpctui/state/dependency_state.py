"""Decides from the states of a job's parents which of its tasks can never run."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.job import BAD, ENDED, LIVE, JobStatus, State
from hpctui.model.pairing import Pairing
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import DependencyKind, JobSpec


class UnrunnableTasks(Struct, frozen=True):
    """Tasks that will never run, with the state (blocked or skipped) and the reason to show for them."""

    state: State
    tasks: IndexSet
    reason: str


def unrunnable_tasks(
    spec: JobSpec, pairings: Mapping[str, Pairing], rows: Mapping[str, Sequence[JobStatus]]
) -> UnrunnableTasks | None:
    """Return the job's tasks that can never run, given its pairings and its parents' rows, both by the parent's name.

    Skipped wins over blocked, as it does in the check that each job script makes before its work.
    """
    every = spec.indices or ONLY_TASK
    watched = [job for name in spec.after_failed for job in rows[name]]
    if watched and all(job.state in ENDED - BAD for job in watched):
        return UnrunnableTasks(State.SKIPPED, every, f"not needed: {', '.join(spec.after_failed)} did not fail")
    for name in (*spec.after, *spec.after_each):
        if any(job.state is State.SKIPPED for job in rows[name]):
            return UnrunnableTasks(State.SKIPPED, every, f"not needed: {name} was skipped")
    for name in spec.after:
        if bad := next((job for job in rows[name] if job.state in BAD), None):
            return UnrunnableTasks(State.BLOCKED, every, _blocked_reason(bad))
    blocked, reason = IndexSet(), ""
    for name, pairing in pairings.items():
        bad_rows = [job for job in rows[name] if job.state in BAD]
        if tasks := pairing.dependents(IndexSet.union(job.indices for job in bad_rows)):
            partners = pairing.partners(IndexSet.of([tasks.first]))
            blocked |= tasks
            reason = reason or _blocked_reason(next(job for job in bad_rows if job.indices & partners))
    return UnrunnableTasks(State.BLOCKED, blocked, reason) if blocked else None


def tasks_after_retries(
    spec: JobSpec, pairings: Mapping[str, Pairing], rows: Mapping[str, Sequence[JobStatus]]
) -> IndexSet:
    """Return the job's tasks that come after a task which waits for hpctui to submit it anew."""
    found = []
    for kind, name in spec.parents:
        if due := [job.indices for job in rows[name] if job.retry_due]:
            by_task = kind is DependencyKind.EACH
            found.append(pairings[name].dependents(IndexSet.union(due)) if by_task else spec.task_indices)
    return IndexSet.union(found)


def _blocked_reason(parent: JobStatus) -> str:
    return f"{parent.name} {'failed' if parent.state is State.FAILED else f'was {parent.state}'}"


def stuck_jobs(status: RunStatus) -> set[str]:
    """Return the names of the jobs that cannot go on without the user.

    They are held for a fault, wait for a parent whose outcome is unknown, or wait for another stuck job.
    """
    stuck: set[str] = set()
    for name, rows in status.jobs.items():
        parents = {parent for _, parent in status.run.workflow.jobs[name].parents}
        unknown = any(job.state is State.UNKNOWN for parent in parents for job in status.jobs[parent])
        live = [job for job in rows if job.state in LIVE]
        if live and all(
            job.faulty or (parents & stuck and job.started is None) or (unknown and job.state is State.WAITING)
            for job in live
        ):
            stuck.add(name)
    return stuck
