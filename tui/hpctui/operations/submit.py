"""Submitting a workflow as a new run."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

from msgspec.structs import replace

from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import Error, Interrupted, Refused
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.text import plural
from hpctui.operations.proposal import Proposal, run_id_in_use
from hpctui.operations.reuse import ReusePolicy, find_reusable, require_no_rival, uploaded_digests
from hpctui.operations.transfer.choosing import choose_files
from hpctui.operations.transfer.local_files import local_digests
from hpctui.operations.transfer.staging import remove_folder
from hpctui.operations.transfer.upload import upload
from hpctui.planning.attempts import Destination
from hpctui.planning.plans import with_reuse
from hpctui.planning.reuse import Decision
from hpctui.planning.sharing import overlap_problems
from hpctui.runfolder.uploads import ledger_path, read_record
from hpctui.runfolder.workdirs import find_workdir
from hpctui.runfolder.writing import PlanConflict, RunFolderUnwritable
from hpctui.tracking.advancing import resend_stranded
from hpctui.tracking.dispatch import send_waiting, write_plan
from hpctui.tracking.known_runs import forget_run
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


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
    if await run_id_in_use(session, proposal.plan.run):
        raise Refused(f"nothing was submitted, because there is a run {proposal.plan.run} already")
    workdir = proposal.found_workdir if proposal.is_fresh else ""
    workdir = workdir or await session.drive(find_workdir(proposal.workdir, create=True))
    if unsafe := set(workdir) & set(session.scheduler.unsafe_in_paths + "\n"):
        scheduler = session.scheduler.title
        raise Refused(f"{scheduler} misreads {min(unsafe)!r} in a path; choose another workdir than {workdir}")
    if not proposal.plan.workflow.tracks_results:
        return await _upload_and_send(session, proposal, workdir, progress, on_conflict, policy)
    async with turn_to_submit(session):
        await poll(session)
        require_no_rival(session, PlannedRun(proposal.plan.workdir_in(workdir), (proposal.plan,)))
        return await _upload_and_send(session, proposal, workdir, progress, on_conflict, policy)


def turn_to_submit(session: ClusterSession) -> AbstractAsyncContextManager[None]:
    """Return a context in which no other hpctui of this machine repeats a job, or submits one that creates files.

    So the second of two such submissions sees the first.
    """
    return session.store.turn(f"{session.name} results")


async def preview_reuse(session: ClusterSession, proposal: Proposal, policy: ReusePolicy) -> Decision:
    """Return what a submission would find up to date, if its upload meets no conflict. Nothing is written."""
    plan, files, digests = proposal.plan, proposal.files, {}
    if plan.workflow.tracks_results:
        workdir = proposal.found_workdir or proposal.workdir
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
    if plan.workflow.upload_paths and not proposal.is_fresh:
        await poll(session)
        files = await asyncio.to_thread(choose_files, plan.workflow)
        if problem := next(overlap_problems(plan, files.files), None):
            raise Refused(str(problem))
    run = await upload(session, PlannedRun(plan.workdir_in(workdir), (plan,)), files, on_conflict, progress)
    if plan.workflow.tracks_results:
        run = PlannedRun(run.workdir, (await _without_up_to_date(session, run, proposal.destination, policy),))
        if reused := sum(len(attempt.indices) for attempt in run.plans[0].reused):
            left = sum(len(attempt.indices) for attempt in run.plans[0].attempts)
            progress(f"{plural(reused, 'task')} up to date; {left:,} to run")
    scripts = proposal.scripts if run.plans[0] is plan else {}
    run = PlannedRun(run.workdir, (replace(run.plans[0], created=int(session.now())),))
    await asyncio.to_thread(session.store.save, session.name, RunStatus(run))
    try:
        return await send_last_plan(session, run, scripts)
    except (RunFolderUnwritable, PlanConflict):
        await forget_run(session, run.id)
        if plan.own_folder:
            await remove_folder(session, run.workdir)
        raise
    except asyncio.CancelledError:  # ctrl+c: name the run, or the dashboard would send it without the user knowing
        progress(str(Interrupted(run.id, "interrupted")))
        raise


async def send_last_plan(session: ClusterSession, run: PlannedRun, files: Mapping[str, str] = {}) -> RunStatus:
    """Write the run's last plan to the cluster, send the jobs that have room, and return the run's status."""
    written = False
    try:
        await write_plan(session, run, files)
        written = True
        if len(run.plans) > 1:
            await poll(session, [run.id], ask_queue=False)
        await send_waiting(session, run.id)
        await resend_stranded(session, run.id)
    except Error as error:
        if not written and isinstance(error, (RunFolderUnwritable, PlanConflict)):
            raise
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
