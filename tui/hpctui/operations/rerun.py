"""Submitting again what failed, and what comes after it."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.job import BAD, ENDED, Cause, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.selection import same_attempts
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import layered
from hpctui.operations.earlier_logs import keep_earlier_logs
from hpctui.operations.rerun_outside import plan_outside, rerun_outside
from hpctui.operations.submit import send_last_plan
from hpctui.planning.checks import plan_problems
from hpctui.planning.last_request import last_request
from hpctui.planning.plans import next_plan
from hpctui.runfolder.alterations import read_alterations
from hpctui.schedulers.native import is_replaced
from hpctui.schedulers.resubmission import Resubmission
from hpctui.state.diagnosis import better_request, lacks_cause
from hpctui.tracking.causes import with_causes
from hpctui.tracking.dispatch import destination, remove_obsolete_jobs
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


class Rerun(Struct, frozen=True):
    """What would run again, for one run or one outside job."""

    session: ClusterSession
    failed: list[JobStatus]
    following: list[JobStatus] = []
    """The jobs that run again only because they come after a failed one."""
    outside: Resubmission | None = None
    """What repeats an outside job."""

    @property
    def suggestion(self) -> JobSpec:
        """A request with more memory or time, where lack of it was the cause."""
        return largest_request([better_request(job) for job in self.failed])


def largest_request(requests: Sequence[JobSpec]) -> JobSpec:
    """Return a request with the most memory and the longest time among these."""
    return JobSpec(
        memory=max((each.memory for each in requests if each.memory), default=None),
        time=max((each.time for each in requests if each.time), default=None),
    )


async def plan_rerun(session: ClusterSession, jobs: Sequence[JobStatus]) -> Rerun:
    """Return what would run again for these jobs, which are of one run or of one outside job."""
    failed = [job for job in jobs if job.state in BAD]
    if not failed:
        if unknown := next((job for job in jobs if job.state is State.UNKNOWN), None):
            raise Refused(f"it is not known how {session.label(unknown)} ended; cancel it, and then rerun it")
        live = next((job for job in jobs if job.state not in ENDED), None)
        raise Refused("nothing here has failed" + (f"; {session.label(live)} is {live.state}" if live else ""))
    if not jobs[0].run:
        failed, outside = await plan_outside(session, failed)
        explained = await with_causes(session, [job for job in failed if lacks_cause(job)])
        return Rerun(session, [*explained, *(job for job in failed if not lacks_cause(job))], outside=outside)
    status = session.snapshot.runs[jobs[0].run]
    root_failures = [job for job in failed if job.state is not State.BLOCKED]
    tasks = _with_descendants(status.run, failed)
    again = [job.only(found) for job in status.rows if (found := job.indices & tasks.get(job.name, IndexSet()))]
    _require_rerunnable(session, status, again, tasks)
    roots = {
        job.name: IndexSet.union(each.indices for each in root_failures if each.name == job.name)
        for job in root_failures
    }
    following = [job.only(rest) for job in again if (rest := job.indices - roots.get(job.name, IndexSet()))]
    return Rerun(session, root_failures, following)


def _with_descendants(run: PlannedRun, failed: Sequence[JobStatus]) -> dict[str, IndexSet]:
    """Return the failed tasks and all tasks that depend on them, by job name."""
    own: dict[str, list[IndexSet]] = {}
    for job in failed:
        own.setdefault(job.name, []).append(job.indices)
    tasks: dict[str, IndexSet] = {}
    for name in run.workflow.order():
        spec = run.workflow.jobs[name]
        every = spec.indices or ONLY_TASK
        sets = [
            run.pairings[name][parent].dependents(tasks[parent]) if kind is DependencyKind.EACH else every
            for kind, parent in spec.parents
            if parent in tasks
        ]
        if found := IndexSet.union([*own.get(name, ()), *sets]):
            tasks[name] = found
    return tasks


def _require_rerunnable(
    session: ClusterSession, status: RunStatus, again: Sequence[JobStatus], tasks: dict[str, IndexSet]
) -> None:
    """Raise if a task to rerun has not ended, or would be blocked again by a failed parent that is not rerun."""
    for job in again:
        if job.state not in ENDED:
            raise Refused(f"{session.label(job)} would run again, but it is {job.state}; wait for it, or cancel it")
    roots = [name for name in tasks if not any(parent in tasks for _, parent in status.run.workflow.jobs[name].parents)]
    if all(job.state is State.BLOCKED for job in again if job.name in roots):
        stuck = next(job for job in again if job.name in roots)
        if any(
            job.state in BAD
            for _, parent in status.run.workflow.jobs[stuck.name].parents
            for job in status.jobs[parent]
        ):
            raise Refused(f"{session.label(stuck)} is blocked because {stuck.reason}; rerun that, or the whole run")


async def rerun(
    planned: Rerun, changes: JobSpec, warn: Callable[[str], object], lacking_only: bool = False
) -> RunStatus:
    """Submit a planned rerun, and return the status of its run.

    The failed jobs get the `memory` and `time` of `changes`. With `lacking_only`, if some jobs ran out of one of these,
    only they get it.
    """
    session, listed = planned.session, [*planned.failed, *planned.following]
    snapshot = await poll(session, [listed[0].run])
    now = same_attempts(snapshot, listed)
    if sum(job.size for job in now if job.state in ENDED) != sum(job.size for job in listed):
        raise Refused("these jobs have changed meanwhile; look at them again")
    if planned.outside:
        return await rerun_outside(session, planned.failed, planned.outside, changes)

    status = snapshot.runs[listed[0].run]
    await remove_obsolete_jobs(session, status)
    jobs, notes = dict(status.run.workflow.jobs), await session.drive(read_alterations(status.run))
    rows: dict[str, list[JobStatus]] = {}
    for job in listed:
        rows.setdefault(job.name, []).append(job)
    jobs |= {name: last_request(status.run, own, notes, session.scheduler) for name, own in rows.items()}
    for key, cause in (("memory", Cause.MEMORY), ("time", Cause.TIME)):
        lacking = [job for job in planned.failed if job.cause is cause and lacking_only]
        for name in {job.name for job in lacking or planned.failed}:
            change = JobSpec(**{key: getattr(changes, key)})
            jobs[name] = layered(session.scheduler.without_rivals(jobs[name], change.given_keys), change)
    tasks = {name: IndexSet.union(job.indices for job in own) for name, own in rows.items()}
    target = await destination(session, arrays=any(job.tasks for job in listed))
    plan = next_plan(status.run, replace(status.run.workflow, jobs=jobs), tasks, target, session.now())
    found = plan_problems(plan, session.scheduler)
    if errors := [problem for problem in found if not problem.warning]:
        raise Refused("\n".join(map(str, errors)))
    for problem in found:
        if (problem.path[-1] == "memory" and changes.memory) or (problem.path[-1] == "time" and changes.time):
            if is_replaced(problem):
                raise Refused(f"{problem}; change that directive, and submit the file again")
            warn(f"warning: {problem}")
    await keep_earlier_logs(session, listed, status.run.id)
    return await send_last_plan(session, PlannedRun(status.run.workdir, (*status.run.plans, plan)))
