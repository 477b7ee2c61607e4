"""Planning a workflow for a cluster, and having the cluster check it. Nothing is submitted."""

import asyncio
import re
import time
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem, Refused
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
from hpctui.tracking.destination import destination
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession
from hpctui.transport.together import together

MAX_DRY_RUNS = 8
PROPOSAL_FRESH_SECONDS = 3
"""Seconds after which a proposal's workdir, files and live runs are looked at again, as after a question."""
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
    found_workdir: str = ""
    """The workdir's absolute path; empty if it is not there yet."""
    checked_at: float = 0
    """The time at which the look at the files and the workdir began."""

    @property
    def is_fresh(self) -> bool:
        """Whether what it found need not be looked at again."""
        return time.time() - self.checked_at <= PROPOSAL_FRESH_SECONDS

    @property
    def errors(self) -> list[Problem]:
        """The problems that prevent the submission."""
        return [problem for problem in self.problems if not problem.warning]


async def propose(
    session: ClusterSession, workflow: Workflow, run_id: str | None = None, *, workdir: str = "", defaults: bool = True
) -> Proposal:
    """Plan a workflow, check it against the cluster, and return the proposal. Nothing is submitted.

    `workdir` takes the place of the workflow's and the cluster's. Without `defaults`, its jobs get none from the site
    or the settings.
    """
    await session.detect_scheduler()
    arrays = any(job.indices or job.script for job in (*workflow.jobs.values(), workflow.defaults))
    snapshot, to = await together(poll(session), destination(session, arrays=arrays))
    if not defaults:
        site, cluster = replace(to.site, defaults=JobSpec()), replace(to.cluster, defaults=JobSpec())
        to = replace(to, site=site, cluster=cluster)
    while not run_id:
        run_id = new_run_id(workflow.name)
        run_id = None if await run_id_in_use(session, run_id) else run_id
    checked_at, workdir = time.time(), workdir or session.settings.workdir_of(workflow)
    files = await asyncio.to_thread(choose_files, workflow)
    workflow = await session.drive(expand_globs(workflow, workdir, files.files), slow=True)
    if workflow.verbatim_for == session.scheduler.name:
        there = await session.drive(find_workdir(workdir, create=True))
        jobs = await session.drive(session.scheduler.verbatim_jobs_on_cluster(workflow, there), slow=True)
        workflow = replace(workflow, jobs=jobs)
    plan = await asyncio.to_thread(first_plan, workflow, to, run_id, session.now())
    found = await asyncio.to_thread(_problems_found_here, session, plan, files)
    more, forecasts, found_workdir = await together(
        _problems_found_on_cluster(session, plan, workdir, files),
        _dry_runs(session, plan, plan.attempts if plan.has_scripts and _only_warnings(found) else ()),
        _existing_workdir(session, workdir),
    )
    found = list(dict.fromkeys(found + more))
    forecasts = forecasts if _only_warnings(found) else {}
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
    return Proposal(plan, workdir, found, forecasts, live_namesakes, files, to, found_workdir, checked_at)


async def check_plan(session: ClusterSession, plan: Plan, workdir: str, files: ChosenFiles | None) -> list[Problem]:
    """Return the problems of a plan on this cluster. With `files`, its workflow is new or edited, and uploads those."""
    found = await asyncio.to_thread(_problems_found_here, session, plan, files)
    return list(dict.fromkeys(found + await _problems_found_on_cluster(session, plan, workdir, files)))


def _problems_found_here(session: ClusterSession, plan: Plan, files: ChosenFiles | None) -> list[Problem]:
    found = plan_problems(plan, session.scheduler)
    if files is not None:
        found += [*overlap_problems(plan, files.files), *(creates_problems(plan, files.files) if files.files else ())]
    return found


async def _problems_found_on_cluster(
    session: ClusterSession, plan: Plan, workdir: str, files: ChosenFiles | None
) -> list[Problem]:
    found: list[Problem] = []
    if any(attempt.pack_size for attempt in plan.attempts):
        found += long_pack_problems(plan, await session.drive(session.scheduler.longest_times()))
    if files is not None:
        found += await session.drive(workdir_problems(plan, session.scheduler, workdir, files.files))
        found += await session.drive(syntax_warnings(plan.workflow))
    return found


def _only_warnings(problems: Iterable[Problem]) -> bool:
    return all(problem.warning for problem in problems)


async def _existing_workdir(session: ClusterSession, workdir: str) -> str:
    try:
        return await session.drive(find_workdir(workdir, create=False))
    except Refused:
        return ""


async def run_id_in_use(session: ClusterSession, run_id: str) -> bool:
    """Whether the snapshot or the store has this id.

    Among a thousand runs of one name, two random ids often collide.
    """
    return run_id in session.snapshot.runs or bool(await asyncio.to_thread(session.store.clusters_of, run_id))


async def _dry_runs(session: ClusterSession, plan: Plan, attempts: Iterable[Attempt]) -> dict[str, Forecast]:
    """Return the scheduler's forecast for each distinct request among these attempts, by job name.

    So a mistyped queue stops the whole workflow before any of it is submitted.
    """
    distinct: dict[object, Attempt] = {}
    for attempt in attempts:
        spec = plan.spec(attempt)
        distinct.setdefault((*(getattr(spec, key) for key in _REQUEST_KEYS), str(spec.native)), attempt)
    run, scheduler = PlannedRun("", (plan,)), session.scheduler
    forecasts: dict[str, Forecast] = {}
    for attempt in list(distinct.values())[:MAX_DRY_RUNS]:
        if not (attempt.job in forecasts and forecasts[attempt.job].remark):
            forecasts[attempt.job] = await session.drive(scheduler.dry_run(scheduler.script(run, attempt)))
    return forecasts
