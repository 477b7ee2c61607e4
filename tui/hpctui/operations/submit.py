"""Submitting a workflow as a new run."""

import asyncio
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Error, Interrupted, Problem, Refused
from hpctui.model.job import LIVE
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.snapshot import RunStatus
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer import upload
from hpctui.planning.checks import plan_problems
from hpctui.planning.plans import first_plan, new_run_id
from hpctui.planning.syntax import syntax_warnings
from hpctui.runfolder.workdirs import find_workdir
from hpctui.runfolder.writing import PlanConflict, RunFolderUnwritable
from hpctui.tracking.dispatch import destination, send_waiting, write_plan
from hpctui.tracking.poll import add_run, forget_run, poll
from hpctui.tracking.session import ClusterSession

MAX_DRY_RUNS = 8


class Proposal(Struct, frozen=True):
    """A workflow that has been checked against its cluster. Nothing is there yet."""

    plan: Plan
    workdir: str
    """As the user wrote it."""
    problems: list[Problem]
    forecasts: dict[str, Forecast] = {}
    live_namesakes: list[str] = []
    """Live runs of the same workflow."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.warning]


def workdir_of(workflow: Workflow, session: ClusterSession) -> str:
    return workflow.workdir or session.settings.workdir or "."


async def propose(session: ClusterSession, workflow: Workflow, run_id: str | None = None) -> Proposal:
    snapshot = await poll(session)
    arrays = any(job.indices or job.script for job in (*workflow.jobs.values(), workflow.defaults))
    to = await destination(session, arrays=arrays)
    while not run_id:
        run_id = new_run_id(workflow.name)
        run_id = None if await _run_id_in_use(session, run_id) else run_id
    plan = await asyncio.to_thread(first_plan, workflow, to, run_id, session.now())
    found = await asyncio.to_thread(plan_problems, plan, session.scheduler)
    forecasts = await _dry_runs(session, plan) if all(problem.warning for problem in found) else {}
    found += await session.drive(syntax_warnings(plan.workflow))
    for name, forecast in forecasts.items():
        if forecast.remark:
            message = f"{session.scheduler.title} says: {forecast.remark}"
            found.append(Problem(("jobs", name), message, warning=not forecast.refused))
    if inherited := sorted({variable for forecast in forecasts.values() for variable in forecast.inherited}):
        found.append(Problem((), f"your login environment adds {', '.join(inherited)}", warning=True))
    live_namesakes = [
        run
        for run, view in snapshot.runs.items()
        if view.run.workflow.name == workflow.name and any(job.state in LIVE for job in view.rows)
    ]
    return Proposal(plan, workdir_of(workflow, session), found, forecasts, live_namesakes)


async def _run_id_in_use(session: ClusterSession, run_id: str) -> bool:
    """Among a thousand runs of one name, two often draw the same id."""
    return run_id in session.snapshot.runs or bool(await asyncio.to_thread(session.store.clusters_of, run_id))


async def _dry_runs(session: ClusterSession, plan: Plan) -> dict[str, Forecast]:
    """One for each distinct request, so that a mistyped queue stops the whole workflow before any of it goes in."""
    distinct: dict[object, Attempt] = {}
    for attempt in plan.attempts:
        spec = plan.spec(attempt)
        request = (spec.queue, spec.account, spec.qos, spec.time, spec.memory, spec.nodes, spec.gpus, str(spec.native))
        distinct.setdefault(request, attempt)
    run, scheduler = PlannedRun("", (plan,)), session.scheduler
    return {
        attempt.job: await session.drive(scheduler.dry_run(scheduler.script(run, attempt)))
        for attempt in list(distinct.values())[:MAX_DRY_RUNS]
    }


async def submit(
    session: ClusterSession, proposal: Proposal, progress: Callable[[str], object] = lambda _: None
) -> RunStatus:
    if proposal.errors:
        raise Refused("\n".join(map(str, proposal.errors)))
    if await _run_id_in_use(session, proposal.plan.run):
        raise Refused(f"nothing was submitted, because there is a run {proposal.plan.run} already")
    workdir = await session.drive(find_workdir(proposal.workdir, create=True))
    if unsafe := set(workdir) & set(session.scheduler.unsafe_in_paths + "\n"):
        scheduler = session.scheduler.title
        raise Refused(f"{scheduler} misreads {min(unsafe)!r} in a path; choose another workdir than {workdir}")
    await upload(session, proposal.plan.workflow, workdir, progress)
    run = PlannedRun(workdir, (replace(proposal.plan, created=int(session.now())),))
    await asyncio.to_thread(session.store.save, session.name, RunStatus(run))
    try:
        return await send_last_plan(session, run)
    except (RunFolderUnwritable, PlanConflict):
        await forget_run(session, run.id)
        raise
    except asyncio.CancelledError:  # ctrl+c; the dashboard would carry on a run that the user knows nothing of
        progress(str(Interrupted(run.id, "interrupted")))
        raise


async def send_last_plan(session: ClusterSession, run: PlannedRun) -> RunStatus:
    """Commits and sends the run's last plan."""
    try:
        await write_plan(session, run)
        if len(run.plans) == 1:
            await add_run(session, RunStatus(run))
        await poll(session, [run.id], ask_queue=False)
        await send_waiting(session, run.id)
    except (RunFolderUnwritable, PlanConflict):
        raise
    except Error as error:
        raise Interrupted(run.id, error) from error
    finally:
        session.nudged.set()
    return session.snapshot.runs[run.id]


def scheduler_remarks(session: ClusterSession, view: RunStatus) -> list[str]:
    """What the submit command said besides the ids, such as a site's warnings."""
    receipts = session.records[view.run.id].receipts
    claims = {attempt.claim for attempt in view.run.plans[-1].attempts}
    accepted = (receipts[claim] for claim in sorted(claims & receipts.keys()) if receipts[claim].id)
    lines = (line for receipt in accepted for line in receipt.reply.splitlines() if receipt.id not in line)
    return list(dict.fromkeys(line for line in lines if "warn" in line.lower() or "error:" in line.lower()))
