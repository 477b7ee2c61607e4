"""Planning a workflow for a cluster, and having the cluster check it. Nothing is submitted."""

import asyncio
import re

from msgspec import Struct, field
from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem
from hpctui.model.job import LIVE
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer.choosing import ChosenFiles, choose_files
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import plan_problems
from hpctui.planning.file_checks import creates_problems
from hpctui.planning.globs import expand_globs
from hpctui.planning.pack_checks import long_pack_problems
from hpctui.planning.plans import first_plan, new_run_id
from hpctui.planning.sharing import overlap_problems, workdir_problems
from hpctui.planning.syntax import syntax_warnings
from hpctui.runfolder.workdirs import find_workdir
from hpctui.tracking.dispatch import destination
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

MAX_DRY_RUNS = 8
_REQUEST_KEYS = "queue account qos time memory nodes tasks tasks_per_node cpus gpus".split()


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


async def propose(
    session: ClusterSession, workflow: Workflow, run_id: str | None = None, *, defaults: bool = True
) -> Proposal:
    """Plan a workflow, check it against the cluster, and return the proposal. Nothing is submitted.

    Without `defaults`, its jobs get none from the site or the settings.
    """
    snapshot = await poll(session)
    arrays = any(job.indices or job.script for job in (*workflow.jobs.values(), workflow.defaults))
    to = await destination(session, arrays=arrays)
    if not defaults:
        site, cluster = replace(to.site, defaults=JobSpec()), replace(to.cluster, defaults=JobSpec())
        to = replace(to, site=site, cluster=cluster)
    while not run_id:
        run_id = new_run_id(workflow.name)
        run_id = None if await run_id_in_use(session, run_id) else run_id
    workdir, files = session.settings.workdir_of(workflow), await asyncio.to_thread(choose_files, workflow)
    workflow = await session.drive(expand_globs(workflow, workdir, files.files), slow=True)
    if workflow.verbatim_for == session.scheduler.name:
        there = await session.drive(find_workdir(workdir, create=True))
        jobs = await session.drive(session.scheduler.verbatim_jobs_on_cluster(workflow, there), slow=True)
        workflow = replace(workflow, jobs=jobs)
    plan = await asyncio.to_thread(first_plan, workflow, to, run_id, session.now())
    found = await check_plan(session, plan, workdir, files)
    forecasts = await _dry_runs(session, plan) if all(problem.warning for problem in found) else {}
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
    return Proposal(plan, workdir, found, forecasts, live_namesakes, files, to)


async def check_plan(session: ClusterSession, plan: Plan, workdir: str, files: ChosenFiles | None) -> list[Problem]:
    """Return the problems of a plan on this cluster. With `files`, its workflow is new or edited, and uploads those."""
    found = await asyncio.to_thread(plan_problems, plan, session.scheduler)
    if any(attempt.pack_size for attempt in plan.attempts):
        found += long_pack_problems(plan, await session.drive(session.scheduler.longest_times()))
    if files is not None:
        found += [*overlap_problems(plan, files.files), *(creates_problems(plan, files.files) if files.files else ())]
        found += await session.drive(workdir_problems(plan, session.scheduler, workdir, files.files))
        found += await session.drive(syntax_warnings(plan.workflow))
    return list(dict.fromkeys(found))


async def run_id_in_use(session: ClusterSession, run_id: str) -> bool:
    """Whether the snapshot or the store has this id.

    Among a thousand runs of one name, two random ids often collide.
    """
    return run_id in session.snapshot.runs or bool(await asyncio.to_thread(session.store.clusters_of, run_id))


async def _dry_runs(session: ClusterSession, plan: Plan) -> dict[str, Forecast]:
    """Return the scheduler's forecast for each distinct request, by job name.

    So a mistyped queue stops the whole workflow before any of it is submitted.
    """
    distinct: dict[object, Attempt] = {}
    for attempt in plan.attempts if plan.has_scripts else ():
        spec = plan.spec(attempt)
        distinct.setdefault((*(getattr(spec, key) for key in _REQUEST_KEYS), str(spec.native)), attempt)
    run, scheduler = PlannedRun("", (plan,)), session.scheduler
    forecasts: dict[str, Forecast] = {}
    for attempt in list(distinct.values())[:MAX_DRY_RUNS]:
        if not (attempt.job in forecasts and forecasts[attempt.job].remark):
            forecasts[attempt.job] = await session.drive(scheduler.dry_run(scheduler.script(run, attempt)))
    return forecasts
