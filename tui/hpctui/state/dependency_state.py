"""Which tasks of a job can never run, given how its parents stand."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.job import BAD, ENDED, LIVE, JobStatus, State
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec


class UnrunnableTasks(Struct, frozen=True):
    state: State
    tasks: IndexSet
    reason: str


def unrunnable_tasks(spec: JobSpec, rows: Mapping[str, Sequence[JobStatus]]) -> UnrunnableTasks | None:
    """Not being needed comes before being blocked, as it does in the jobs' own gates."""
    every = spec.indices or ONLY_TASK
    watched = [job for name in spec.after_failed for job in rows[name]]
    if watched and all(job.state in ENDED - BAD for job in watched):
        return UnrunnableTasks(State.SKIPPED, every, f"not needed: {', '.join(spec.after_failed)} did not fail")
    for name in (*spec.after, *spec.after_each):
        if any(job.state is State.SKIPPED for job in rows[name]):
            return UnrunnableTasks(State.SKIPPED, every, f"not needed: {name} was skipped")
    for name in spec.after:
        if bad := next((job for job in rows[name] if job.state in BAD), None):
            return UnrunnableTasks(State.BLOCKED, every, _because(bad))
    twins = [job for name in spec.after_each for job in rows[name] if job.state in BAD]
    if tasks := IndexSet.union(job.indices for job in twins) & every:
        return UnrunnableTasks(State.BLOCKED, tasks, _because(twins[0]))
    return None


def _because(parent: JobStatus) -> str:
    return f"{parent.name} {'failed' if parent.state is State.FAILED else f'was {parent.state}'}"


def stuck_jobs(view: RunStatus) -> set[str]:
    """Jobs that need the user: held for a fault, kept back for a parent whose outcome is unknown, or behind those."""
    stuck: set[str] = set()
    for name, rows in view.jobs.items():
        parents = {parent for _, parent in view.run.workflow.jobs[name].parents}
        unknown = any(job.state is State.UNKNOWN for parent in parents for job in view.jobs[parent])
        live = [job for job in rows if job.state in LIVE]
        if live and all(
            job.faulty or (parents & stuck and job.started is None) or (unknown and job.state is State.WAITING)
            for job in live
        ):
            stuck.add(name)
    return stuck
