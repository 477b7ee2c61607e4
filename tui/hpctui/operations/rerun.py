"""Submitting again what failed, and what comes after it."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import Problem, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import BAD, ENDED, Cause, JobStatus, State, task_count, tasks_by_job
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.selection import same_attempts
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.text import first_few, printable
from hpctui.model.workflow import layered
from hpctui.operations.earlier_logs import keep_earlier_logs
from hpctui.operations.proposal import check_plan
from hpctui.operations.rerun_outside import plan_outside, rerun_outside
from hpctui.operations.reuse import require_no_rival, uploaded_digests
from hpctui.operations.submit import send_last_plan, turn_to_submit
from hpctui.operations.transfer.upload import upload
from hpctui.operations.transfer.verifying import drifted_uploads
from hpctui.operations.update import Update, find_update
from hpctui.planning.edits import Edits
from hpctui.planning.last_request import last_request
from hpctui.planning.plans import next_plan
from hpctui.planning.reuse import file_keys
from hpctui.runfolder.alterations import read_alterations
from hpctui.schedulers.native import is_replaced_warning
from hpctui.schedulers.resubmission import Resubmission
from hpctui.state.diagnosis import better_request, lacks_cause, largest_request
from hpctui.tracking.advancing import remove_obsolete_jobs
from hpctui.tracking.causes import with_causes
from hpctui.tracking.destination import destination
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


class Rerun(Struct, frozen=True):
    """What would run again, for one run or one outside job."""

    session: ClusterSession
    chosen: list[JobStatus]
    following: list[JobStatus] = []
    """The jobs that run again only because they come after a chosen one."""
    outside: Resubmission | None = None
    """What repeats an outside job."""
    update: Update | None = None
    """What has changed on this machine since a run was submitted."""

    @property
    def suggestion(self) -> JobSpec:
        """A request with more memory or time, where lack of it was the cause."""
        return largest_request([better_request(job) for job in self.chosen if job.state in BAD])


async def plan_rerun(session: ClusterSession, jobs: Sequence[JobStatus], force: bool) -> Rerun:
    """Return what would run again for these jobs, which are of one run or of one outside job.

    That is what failed or, with `force`, all that has ended.
    """
    ended = [job for job in jobs if job.state in (ENDED if force else BAD)]
    if not ended:
        if unknown := next((job for job in jobs if job.state is State.UNKNOWN), None):
            raise Refused(f"it is not known how {session.label(unknown)} ended; cancel it, and then rerun it")
        live = next((job for job in jobs if job.state not in ENDED), None)
        why = (
            f"{session.label(live)} is {live.state}"
            if live
            else "--force, or R in the dashboard, repeats what has succeeded"
        )
        raise Refused(f"nothing here has {'ended' if force else 'failed'}; {why}")
    if not jobs[0].run:
        ended, outside = await plan_outside(session, ended)
        explained = await with_causes(session, [job for job in ended if lacks_cause(job)])
        return Rerun(session, [*explained, *(job for job in ended if not lacks_cause(job))], outside=outside)
    status = session.snapshot.runs[jobs[0].run]
    if status.run.workflow.verbatim_for and len(status.jobs) > 1:
        # Its scheduler runs all of a DAG that it is not told is done, and must not be told so of anything else.
        ended += (job for job in status.rows if job.state is not State.DONE and job not in ended)
    chosen = [job for job in ended if job.state is not State.BLOCKED]
    tasks = _with_descendants(status.run, ended)
    again = [job.only(found) for job in status.rows if (found := job.indices & tasks.get(job.name, IndexSet()))]
    _require_rerunnable(session, status, again, tasks)
    roots = tasks_by_job(chosen)
    following = [job.only(rest) for job in again if (rest := job.indices - roots.get(job.name, IndexSet()))]
    return Rerun(session, chosen, following, update=await find_update(session, status, tasks))


def _with_descendants(run: PlannedRun, failed: Sequence[JobStatus]) -> dict[str, IndexSet]:
    """Return the failed tasks and all tasks that depend on them, by job name."""
    own = tasks_by_job(failed)
    tasks: dict[str, IndexSet] = {}
    for name in run.workflow.order():
        if found := own.get(name, IndexSet()) | run.dependents(name, tasks):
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
    planned: Rerun, request: JobSpec, warn: Callable[[str], object], lacking_only: bool, on_conflict: OnConflict
) -> RunStatus:
    """Submit a planned rerun, with its update if it has one, and return the status of its run.

    The failed jobs get the `memory` and `time` of `request`. With `lacking_only`, if some jobs ran out of one of these,
    only they get it.
    """
    async with turn_to_submit(planned.session):
        return await _rerun_in_turn(planned, request, warn, lacking_only, on_conflict)


async def _rerun_in_turn(
    planned: Rerun, request: JobSpec, warn: Callable[[str], object], lacking_only: bool, on_conflict: OnConflict
) -> RunStatus:
    session, listed = planned.session, [*planned.chosen, *planned.following]
    snapshot = await poll(session, [listed[0].run])
    now = same_attempts(snapshot, listed)
    if task_count(job for job in now if job.state in ENDED) != task_count(listed):
        raise Refused("these jobs have changed meanwhile; look at them again")
    if planned.outside:
        return await rerun_outside(session, planned.chosen, planned.outside, request)

    status = snapshot.runs[listed[0].run]
    await remove_obsolete_jobs(session, status)
    plan = await _next_plan(planned, status.run, request, lacking_only)
    if plan.workflow.verbatim_for:
        await _require_same_tasks(session, status.run, plan)
    problems = await check_plan(
        session, plan, status.run.shared_workdir, planned.update.files if planned.update else None
    )
    _report_problems(problems, plan, request, warn)
    run = PlannedRun(status.run.workdir, (*status.run.plans, plan))
    require_no_rival(session, run)
    drifted = []
    if planned.update:
        run = await upload(session, run, planned.update.files, on_conflict, warn)
    elif drifted := await drifted_uploads(session, status.run):
        warn(printable(f"warning: changed on the cluster since the upload, and used as it is: {first_few(drifted)}"))
    if plan.workflow.tracks_results and (planned.update or drifted):
        digests = await uploaded_digests(session, run) | dict.fromkeys(drifted, run.id)
        run = PlannedRun(run.workdir, (*status.run.plans, replace(run.plans[-1], file_keys=file_keys(plan, digests))))
    await keep_earlier_logs(session, listed, run.id)
    return await send_last_plan(session, run)


async def _next_plan(planned: Rerun, run: PlannedRun, request: JobSpec, lacking_only: bool) -> Plan:
    """Return the rerun's plan. Each job is as it last was, then as it was edited, and then as `request` says."""
    session, edits = planned.session, planned.update.edits if planned.update else Edits(run.workflow)
    jobs, notes = dict(run.workflow.jobs), await session.drive(read_alterations(run))
    rows = grouped_by((*planned.chosen, *planned.following), lambda job: job.name)
    jobs |= {name: edits.applied(name, last_request(run, own, notes, session.scheduler)) for name, own in rows.items()}
    failed = [job for job in planned.chosen if job.state in BAD]
    for key, cause in (("memory", Cause.MEMORY), ("time", Cause.TIME)):
        lacking = [job for job in failed if job.cause is cause and lacking_only]
        for name in {job.name for job in lacking or failed or planned.chosen}:
            change = JobSpec(**{key: getattr(request, key)})
            changed = layered(session.scheduler.without_rivals(jobs[name], change.given_keys), change)
            jobs[name] = replace(changed, varying=jobs[name].varying)
    tasks = tasks_by_job([*planned.chosen, *planned.following])
    to = await destination(session, arrays=any(jobs[name].indices for name in rows))
    return next_plan(run, replace(edits.workflow, jobs=jobs), tasks, to, session.now(), edits.after)


async def _require_same_tasks(session: ClusterSession, run: PlannedRun, plan: Plan) -> None:
    """Raise unless a file that goes in as it is still has the run's jobs in their places. Lists may change."""
    now = await session.drive(session.scheduler.verbatim_jobs_on_cluster(plan.workflow, run.workdir), slow=True)
    again = {attempt.job: attempt.indices for attempt in plan.attempts}

    def outline(jobs: Mapping[str, JobSpec]) -> object:
        return {
            name: (
                set(job.parents),
                job.verbatim.numbering,
                [None if at in again.get(name, ()) else item for at, item in enumerate(job.verbatim.tasks)],
            )
            for name, job in jobs.items()
            if job.verbatim
        }

    if outline(now) != outline(run.workflow.jobs):
        file = plan.workflow.verbatim_file
        raise Refused(f"{file} now makes other jobs than it did, so none can be repeated; submit it as a new run")


def _report_problems(problems: Sequence[Problem], plan: Plan, request: JobSpec, warn: Callable[[str], object]) -> None:
    """Raise the errors, and give the warnings that are new: those on the request, and on the edited jobs."""
    if errors := [problem for problem in problems if not problem.warning]:
        raise Refused("\n".join(map(str, errors)))
    for problem in problems:
        asked_for = problem.path[-1] in request.given_keys
        if asked_for and is_replaced_warning(problem):
            raise Refused(f"{problem}; change that directive, and add --update")
        if asked_for or not plan.edited.keys().isdisjoint(problem.path[1:2]):
            warn(f"warning: {problem}")
