"""Submitting a workflow as a new run."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import Error, Interrupted, Problem, Refused
from hpctui.model.job import LIVE
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural
from hpctui.model.workflow import Workflow
from hpctui.operations.reuse import ReusePolicy, find_reusable, require_no_rival, uploaded_digests
from hpctui.operations.transfer.choosing import ChosenFiles, choose_files
from hpctui.operations.transfer.local_files import local_digests
from hpctui.operations.transfer.staging import remove_folder
from hpctui.operations.transfer.upload import upload
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.file_checks import creates_problems, long_pack_problems
from hpctui.planning.globs import expand_globs
from hpctui.planning.plans import first_plan, new_run_id, with_reuse
from hpctui.planning.reuse import Decision
from hpctui.planning.sharing import overlap_problems, workdir_problems
from hpctui.planning.syntax import syntax_warnings
from hpctui.runfolder.uploads import ledger_path, read_record
from hpctui.runfolder.workdirs import find_workdir
from hpctui.runfolder.writing import PlanConflict, RunFolderUnwritable
from hpctui.tracking.dispatch import destination, resend_stranded, send_waiting, write_plan
from hpctui.tracking.poll import add_run, forget_run, poll
from hpctui.tracking.session import ClusterSession

MAX_DRY_RUNS = 8
FRESH_FOR = 3 * 10**9
"""The nanoseconds after which a proposal's files and live runs are looked at again, as after a question."""


class Proposal(Struct, frozen=True):
    """A workflow's plan, checked against its cluster. Nothing has been written to the cluster yet."""

    plan: Plan
    workdir: str
    """The workdir as the user wrote it, not yet resolved on the cluster."""
    problems: list[Problem]
    forecasts: dict[str, Forecast] = {}
    live_namesakes: list[str] = []
    """Live runs of the same workflow."""
    files: ChosenFiles = field(default_factory=lambda: ChosenFiles(0))
    destination: Destination | None = None

    @property
    def errors(self) -> list[Problem]:
        """The problems that prevent the submission."""
        return [problem for problem in self.problems if not problem.warning]


def workdir_of(workflow: Workflow, session: ClusterSession) -> str:
    """Return the workflow's workdir, or else the cluster's, or else "."."""
    return workflow.workdir or session.settings.workdir or "."


async def propose(
    session: ClusterSession, workflow: Workflow, run_id: str | None = None, *, defaults: bool = True
) -> Proposal:
    """Plan a workflow, check it against the cluster, and return the proposal. Nothing is submitted.

    Without `defaults`, its jobs get none from the site or the settings.
    """
    snapshot = await poll(session)
    arrays = any(job.indices or job.script for job in (*workflow.jobs.values(), workflow.defaults))
    target = await destination(session, arrays=arrays)
    if not defaults:
        site, cluster = replace(target.site, defaults=JobSpec()), replace(target.cluster, defaults=JobSpec())
        target = replace(target, site=site, cluster=cluster)
    while not run_id:
        run_id = new_run_id(workflow.name)
        run_id = None if await _run_id_in_use(session, run_id) else run_id
    workdir, files = workdir_of(workflow, session), await asyncio.to_thread(choose_files, workflow)
    workflow = await session.drive(expand_globs(workflow, workdir, files.files), slow=True)
    if workflow.verbatim_for == session.scheduler.name:
        there = await session.drive(find_workdir(workdir, create=True))
        jobs = await session.drive(session.scheduler.verbatim_jobs_on_cluster(workflow, there), slow=True)
        workflow = replace(workflow, jobs=jobs)
    plan = await asyncio.to_thread(first_plan, workflow, target, run_id, session.now())
    found = await asyncio.to_thread(plan_problems, plan, session.scheduler)
    found += [*overlap_problems(plan, files.files), *(creates_problems(plan, files.files) if files.files else ())]
    if any(attempt.pack_size for attempt in plan.attempts):
        found += long_pack_problems(plan, await session.drive(session.scheduler.longest_times()))
    found = list(dict.fromkeys(found))
    found += await session.drive(workdir_problems(plan, session.scheduler, workdir, files.files))
    forecasts = await _dry_runs(session, plan) if all(problem.warning for problem in found) else {}
    found += await session.drive(syntax_warnings(plan.workflow))
    for name, forecast in forecasts.items():
        if forecast.remark:
            message = f"{session.scheduler.title} says: {forecast.remark}"
            # A pack asks for more than anyone typed, so one that cannot start now is not left to wait for ever.
            too_large = plan.workflow.jobs[name].pack and re.search("(?i)time limit|memory|configuration", message)
            found.append(Problem(("jobs", name), message, warning=not (forecast.refused or too_large)))
    if inherited := sorted({variable for forecast in forecasts.values() for variable in forecast.inherited}):
        found.append(Problem((), f"your login environment adds {', '.join(inherited)}", warning=True))
    live_namesakes = [
        run
        for run, status in snapshot.runs.items()
        if status.run.workflow.name == workflow.name and any(job.state in LIVE for job in status.rows)
    ]
    return Proposal(plan, workdir, found, forecasts, live_namesakes, files, target)


async def _run_id_in_use(session: ClusterSession, run_id: str) -> bool:
    """Whether the snapshot or the store has this id.

    Among a thousand runs of one name, two random ids often collide.
    """
    return run_id in session.snapshot.runs or bool(await asyncio.to_thread(session.store.clusters_of, run_id))


async def _dry_runs(session: ClusterSession, plan: Plan) -> dict[str, Forecast]:
    """Return the scheduler's forecast for each distinct request, by job name.

    So a mistyped queue stops the whole workflow before any of it is submitted.
    """
    distinct: dict[object, Attempt] = {}
    for attempt in () if plan.workflow.verbatim_for else plan.attempts:
        spec = plan.spec(attempt)
        request = (spec.queue, spec.account, spec.qos, spec.time, spec.memory, spec.nodes, spec.gpus, str(spec.native))
        distinct.setdefault(request, attempt)
    run, scheduler = PlannedRun("", (plan,)), session.scheduler
    forecasts: dict[str, Forecast] = {}
    for attempt in list(distinct.values())[:MAX_DRY_RUNS]:
        if not (attempt.job in forecasts and forecasts[attempt.job].remark):
            forecasts[attempt.job] = await session.drive(scheduler.dry_run(scheduler.script(run, attempt)))
    return forecasts


async def submit(
    session: ClusterSession,
    proposal: Proposal,
    progress: Callable[[str], object] = lambda _: None,
    on_conflict: OnConflict = None,
    policy: ReusePolicy = "usual",
) -> RunStatus:
    """Upload a proposal's files, save it as a new run, send its jobs, and return the run's status."""
    if proposal.errors:
        raise Refused("\n".join(map(str, proposal.errors)))
    if await _run_id_in_use(session, proposal.plan.run):
        raise Refused(f"nothing was submitted, because there is a run {proposal.plan.run} already")
    workdir = await session.drive(find_workdir(proposal.workdir, create=True))
    if unsafe := set(workdir) & set(session.scheduler.unsafe_in_paths + "\n"):
        scheduler = session.scheduler.title
        raise Refused(f"{scheduler} misreads {min(unsafe)!r} in a path; choose another workdir than {workdir}")
    if not proposal.plan.workflow.tracks_results:
        return await _upload_and_send(session, proposal, workdir, progress, on_conflict, policy)
    async with session.store.turn(f"{session.name} results"):  # so that each of two submissions sees the other
        await poll(session)
        require_no_rival(session, PlannedRun(proposal.plan.workdir_in(workdir), (proposal.plan,)))
        return await _upload_and_send(session, proposal, workdir, progress, on_conflict, policy)


async def preview_reuse(session: ClusterSession, proposal: Proposal, policy: ReusePolicy) -> Decision:
    """Return what a submission would find up to date, if its upload meets no conflict. Nothing is written."""
    plan, files, digests = proposal.plan, proposal.files, {}
    if plan.workflow.tracks_results:
        workdir = proposal.workdir
        with suppress(Refused):
            workdir = await session.drive(find_workdir(workdir, create=False))
        await asyncio.to_thread(require_no_rival, session, PlannedRun(plan.workdir_in(workdir), (plan,)))
        if files.files:
            ledger = await session.drive(read_record(f"{workdir}/{ledger_path(session.snapshot.user)}"), slow=True)
            digests = await asyncio.to_thread(local_digests, files, files.files, ledger)
    return (await find_reusable(session, plan, proposal.workdir, digests, policy))[1]


async def _without_up_to_date(session: ClusterSession, run: PlannedRun, to: Destination, policy: ReusePolicy) -> Plan:
    """Return the first plan of a run whose files are uploaded, with only the tasks that have to run.

    After a conflict it is not known what earlier tasks ran with.
    """
    uploaded = run.plans[0].uploaded
    digests = await uploaded_digests(session, run)
    policy = "never" if uploaded and uploaded.conflicts and policy == "usual" else policy
    plan, decision = await find_reusable(session, run.plans[0], run.shared_workdir, digests, policy)
    return await asyncio.to_thread(with_reuse, plan, decision.reused, to) if decision.reused else plan


async def _upload_and_send(
    session: ClusterSession,
    proposal: Proposal,
    workdir: str,
    progress: Callable[[str], object],
    on_conflict: OnConflict,
    policy: ReusePolicy,
) -> RunStatus:
    plan, files = proposal.plan, proposal.files
    if plan.workflow.upload_paths and time.time_ns() - files.seen_at > FRESH_FOR:
        await poll(session)
        files = await asyncio.to_thread(choose_files, plan.workflow)
        if problem := next(overlap_problems(plan, files.files), None):
            raise Refused(str(problem))
    run = await upload(session, PlannedRun(plan.workdir_in(workdir), (plan,)), files, on_conflict, progress)
    if plan.workflow.tracks_results and proposal.destination:
        run = PlannedRun(run.workdir, (await _without_up_to_date(session, run, proposal.destination, policy),))
        if reused := sum(len(attempt.indices) for attempt in run.plans[0].reused):
            left = sum(len(attempt.indices) for attempt in run.plans[0].attempts)
            progress(f"{plural(reused, 'task')} up to date; {left:,} to run")
    run = PlannedRun(run.workdir, (replace(run.plans[0], created=int(session.now())),))
    await asyncio.to_thread(session.store.save, session.name, RunStatus(run))
    try:
        return await send_last_plan(session, run)
    except (RunFolderUnwritable, PlanConflict):
        await forget_run(session, run.id)
        if plan.own_folder:
            await remove_folder(session, run.workdir)
        raise
    except asyncio.CancelledError:  # ctrl+c: name the run, or the dashboard would send it without the user knowing
        progress(str(Interrupted(run.id, "interrupted")))
        raise


async def send_last_plan(session: ClusterSession, run: PlannedRun) -> RunStatus:
    """Write the run's last plan to the cluster, send the jobs that have room, and return the run's status."""
    try:
        await write_plan(session, run)
        if len(run.plans) == 1:
            await add_run(session, RunStatus(run))
        await poll(session, [run.id], ask_queue=False)
        await send_waiting(session, run.id)
        await resend_stranded(session, run.id)
    except (RunFolderUnwritable, PlanConflict):
        raise
    except Error as error:
        raise Interrupted(run.id, error) from error
    finally:
        session.poll_requested.set()
    return session.snapshot.runs[run.id]


def scheduler_remarks(session: ClusterSession, status: RunStatus) -> list[str]:
    """Return the warnings and errors that the submit command printed for accepted jobs, such as a site's warnings."""
    receipts = session.records[status.run.id].receipts
    claims = {attempt.claim for attempt in status.run.plans[-1].attempts}
    accepted = (receipts[claim] for claim in sorted(claims & receipts.keys()) if receipts[claim].id)
    lines = (line for receipt in accepted for line in receipt.reply.splitlines() if receipt.id not in line)
    return list(dict.fromkeys(line for line in lines if "warn" in line.lower() or "error:" in line.lower()))
