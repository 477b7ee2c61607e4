"""Planning a workflow for a cluster, and having the cluster check it. Nothing is submitted."""

import asyncio
import re
import time
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem, Refused
from hpctui.model.job import LIVE
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer.choosing import ChosenFiles, choose_files
from hpctui.planning.attempts import Destination
from hpctui.planning.checks import attempt_problems, plan_problems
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
_DRY_RUN_KEYS = "queue account qos time memory nodes tasks tasks_per_node cpus gpus".split()


class Proposal(Struct, frozen=True):
    """A workflow's plan, checked against its cluster. No file has been written to the cluster yet."""

    plan: Plan
    workdir: str
    """The workdir as the user wrote it, not yet resolved on the cluster."""
    problems: list[Problem]
    forecasts: dict[str, Forecast]
    live_namesakes: list[str]
    """Live runs of the same workflow."""
    files: ChosenFiles
    destination: Destination
    found_workdir: str
    """The workdir's absolute path; empty if it is not there yet."""
    checked_at: float
    """The time at which the look at the files and the workdir began."""
    scripts: dict[str, str]
    """The plan's files, by path. There are none yet where an upload or earlier results may still change the plan."""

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
    if workflow.upload_paths:
        session.link.expect_slow_command()
    files = await asyncio.to_thread(choose_files, workflow)
    workflow = await session.drive(expand_globs(workflow, workdir, files.files), slow=True)
    if workflow.verbatim_for == session.scheduler.name:
        # The scheduler tries the file in its workdir, so that is made now.
        there = await session.drive(find_workdir(workdir, create=True))
        jobs = await session.drive(session.scheduler.verbatim_jobs_on_cluster(workflow, there), slow=True)
        workflow = replace(workflow, jobs=jobs)
    plan = await asyncio.to_thread(first_plan, workflow, to, run_id, session.now())
    trials = await asyncio.to_thread(_trial_scripts, session, plan)
    # A large DAG takes about a round trip to check and render, so that is done while the cluster answers.
    more, forecasts, found_workdir, (found, scripts) = await together(
        _problems_found_on_cluster(session, plan, workdir, files),
        _dry_runs(session, trials),
        _existing_workdir(session, workdir),
        asyncio.to_thread(_check_and_render, session, plan, files),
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
    return Proposal(plan, workdir, found, forecasts, live_namesakes, files, to, found_workdir, checked_at, scripts)


async def check_plan(session: ClusterSession, plan: Plan, workdir: str, files: ChosenFiles | None) -> list[Problem]:
    """Return the problems of a plan on this cluster. With `files`, its workflow is new or edited, and uploads those."""
    found = await asyncio.to_thread(_problems_found_here, session, plan, files)
    return list(dict.fromkeys(found + await _problems_found_on_cluster(session, plan, workdir, files)))


def _problems_found_here(session: ClusterSession, plan: Plan, files: ChosenFiles | None) -> list[Problem]:
    found = plan_problems(plan, session.scheduler)
    if files is not None:
        found += [*overlap_problems(plan, files.files), *(creates_problems(plan, files.files) if files.files else ())]
    return found


def _check_and_render(session: ClusterSession, plan: Plan, files: ChosenFiles) -> tuple[list[Problem], dict[str, str]]:
    """Return the problems that show without the cluster, and the `scripts` of a proposal."""
    found, workflow = _problems_found_here(session, plan, files), plan.workflow
    is_final = _only_warnings(found) and not (plan.own_folder or workflow.upload_paths or workflow.tracks_results)
    return found, session.scheduler.files(PlannedRun("", (plan,))) if is_final else {}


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


def _trial_scripts(session: ClusterSession, plan: Plan) -> list[tuple[str, str]]:
    """Return a job's name and script for each of the plan's first distinct requests, unless one has an error."""
    distinct: dict[object, Attempt] = {}
    for attempt in plan.attempts if plan.has_scripts else ():
        spec = plan.spec(attempt)
        distinct.setdefault((*(getattr(spec, key) for key in _DRY_RUN_KEYS), str(spec.native)), attempt)
    attempts, run, scheduler = list(distinct.values())[:MAX_DRY_RUNS], PlannedRun("", (plan,)), session.scheduler
    is_sound = _only_warnings(attempt_problems(plan, attempts, scheduler))
    return [(attempt.job, scheduler.script(run, attempt)) for attempt in attempts if is_sound]


async def _dry_runs(session: ClusterSession, scripts: Sequence[tuple[str, str]]) -> dict[str, Forecast]:
    """Return the scheduler's forecast for each of these jobs: the first with a remark, or else the last.

    So a mistyped queue stops the whole workflow before any of it is submitted.
    """
    answers = await together(*(session.drive(session.scheduler.dry_run(script)) for _, script in scripts))
    forecasts: dict[str, Forecast] = {}
    for (name, _), answer in zip(scripts, answers, strict=True):
        if not (name in forecasts and forecasts[name].remark):
            forecasts[name] = answer
    return forecasts
