"""Decides from the states of a job's parents which of its tasks must wait, and which can never run."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from hpctui.model.indices import IndexSet
from hpctui.model.job import BAD, ENDED, JobStatus, State
from hpctui.model.pairing import Pairing
from hpctui.model.run import PlannedRun
from hpctui.model.spec import JobSpec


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
    every = spec.task_indices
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


def tasks_behind(
    run: PlannedRun, name: str, rows: Mapping[str, Sequence[JobStatus]], counts: Callable[[JobStatus], bool]
) -> IndexSet:
    """Return the job's tasks that wait for a row that counts. The rows are given by their job's name."""
    parents = (parent for _, parent in run.workflow.jobs[name].parents if parent in rows)
    counted = {parent: [job.indices for job in rows[parent] if counts(job)] for parent in parents}
    return run.dependents(name, {parent: IndexSet.union(tasks) for parent, tasks in counted.items() if tasks})


def _blocked_reason(parent: JobStatus) -> str:
    return f"{parent.name} {'failed' if parent.state is State.FAILED else f'was {parent.state}'}"
