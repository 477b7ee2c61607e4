"""Builds the plans of a run: the first from a workflow, and one more for each rerun."""

import itertools
import secrets
from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from hpctui.launchers.layout import with_task_layout
from hpctui.model.errors import BadTasks
from hpctui.model.indices import IndexSet
from hpctui.model.request import Request
from hpctui.model.run import PLAN_FORMAT, Attempt, Plan, PlannedRun, run_id_prefix
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.text import slug
from hpctui.model.workflow import Workflow, layered
from hpctui.planning.attempts import Destination, Requests, job_attempts, written_requests
from hpctui.planning.task_checks import task_problems
from hpctui.schedulers.base import Scheduler


def new_run_id(name: str) -> str:
    """Return a run id made of the workflow's name and four random characters."""
    return f"{run_id_prefix(name)}-{''.join(secrets.choice('23456789abcdefghjkmnpqrstuvwxyz') for _ in range(4))}"


def first_plan(workflow: Workflow, to: Destination, run_id: str, now: float) -> Plan:
    """Return the plan for a new run, with all defaults applied and attempts for all its jobs, or raise BadTasks."""
    workflow = resolved_workflow(workflow, to)
    plan = Plan(
        run=run_id, number=1, created=int(now), scheduler=to.scheduler.name, site=_site(to), workflow=workflow,
        own_folder=workflow.wants_own_folder, attempts=(),
    )  # fmt: skip
    return _with_attempts(plan, {name: written_requests(job, job.indices) for name, job in workflow.jobs.items()}, to)


def next_plan(
    run: PlannedRun,
    workflow: Workflow,
    tasks: Mapping[str, IndexSet],
    to: Destination,
    now: float,
    edited: Mapping[str, JobSpec] | None = None,
    given: Mapping[str, Requests] | None = None,
) -> Plan:
    """Return the plan for a rerun of `tasks`, which are given by job name. `edited` is as in `Plan`.

    Where a job has both a value and parameters for a key, these tasks get the value, and the job keeps the parameters.
    `given` has further jobs, with their tasks by request.
    """
    jobs, edited = workflow.jobs, dict(edited or {})
    requests = {name: _next_requests(run, name, jobs[name], each, edited.get(name)) for name, each in tasks.items()}
    requests |= given or {}
    jobs = {name: replace(job, **dict.fromkeys(job.varying)) for name, job in jobs.items()}
    plan = replace(
        run.plans[-1], number=len(run.plans) + 1, created=int(now), workflow=replace(workflow, jobs=jobs),
        format=PLAN_FORMAT, uploaded=None, edited=edited, reused=(),
    )  # fmt: skip
    return _with_attempts(plan, requests, to)


def with_reuse(plan: Plan, reused: list[Attempt], to: Destination) -> Plan:
    """Return a first plan in which these attempts stand for results that are up to date, and only the rest is sent."""
    requests, stems, numbers = {}, _file_stems(plan.workflow), defaultdict[str, int](int)
    for name, job in plan.workflow.jobs.items():
        if left := job.task_indices - IndexSet.union(each.indices for each in reused if each.job == name):
            requests[name] = written_requests(job, job.indices and left)
    for at, attempt in enumerate(reused):
        numbers[attempt.job] += 1
        token = f"{stems[attempt.job]}.reused{numbers[attempt.job]}"
        reused[at] = replace(attempt, token=token, claim=token)
    return _with_attempts(replace(plan, reused=tuple(reused)), requests, to)


def resolved_workflow(workflow: Workflow, to: Destination) -> Workflow:
    """Return the workflow with each job complete: with its script's directives, all defaults, and its task layout.

    Raises BadTasks if the cells of a table or the matches of a glob do not make valid tasks.
    """
    site = _site(to)
    if workflow.verbatim_for:  # defaults would make other jobs of it, but they may say which command submits
        native = layered(site.defaults, to.cluster.defaults).native
        return replace(workflow, jobs={name: replace(job, native=native) for name, job in workflow.jobs.items()})
    if workflow.scripts:
        jobs = {name: _with_script_directives(job, workflow, to.scheduler) for name, job in workflow.jobs.items()}
        workflow = replace(workflow, defaults=JobSpec(), jobs=jobs)
    workflow = workflow.with_defaults(site.defaults, to.cluster.defaults)
    if errors := task_problems(workflow):
        raise BadTasks(errors)
    jobs = {name: to.scheduler.as_by_hand(job) if job.script else job for name, job in workflow.jobs.items()}
    return replace(
        workflow, jobs={name: job if job.varying else with_task_layout(job, site) for name, job in jobs.items()}
    )


def _site(to: Destination) -> Site:
    launcher, list_hosts = to.site.launcher or to.scheduler.launcher, to.site.list_hosts or to.scheduler.list_hosts
    return replace(to.site, launcher=launcher, list_hosts=list_hosts)


def _with_script_directives(job: JobSpec, workflow: Workflow, scheduler: Scheduler) -> JobSpec:
    """Return a job with the workflow's defaults and its script's directives.

    The directives override the defaults, unless the script is one of those. The job's own keys override both.
    """
    whole = layered(workflow.defaults, job)
    if not (native := scheduler.read(workflow.scripts[whole.script]) if whole.script else None):
        return whole
    below, above = (workflow.defaults, job) if job.script else (JobSpec(), whole)
    return layered(below, scheduler.without_rivals(native.spec, above.given_keys | set(above.varying)), above)


def _next_requests(run: PlannedRun, name: str, spec: JobSpec, tasks: IndexSet, edited: JobSpec | None) -> Requests:
    """Return the tasks by their next request: the job's own value, or else an edited cell's, or else their last."""
    if not spec.varying:
        return {(): spec.indices and tasks}

    def by_task(requests: Requests) -> dict[int, dict[str, str]]:
        return {index: values for request, own in requests.items() if (values := dict(request)) for index in own or ()}

    last = {index: dict(attempt.request) for attempt, own in run.latest[name] for index in own & tasks}
    written = by_task(written_requests(spec, tasks))
    before = by_task(written_requests(run.as_written[name], tasks)) if edited else written
    groups = defaultdict[Request, list[int]](list)
    for index, cells in written.items():
        kept = {
            key: last[index].get(key, cell) for key, cell in cells.items() if before.get(index, {}).get(key) == cell
        }
        given = {key: str(value) for key in cells if (value := getattr(spec, key)) is not None}
        groups[tuple((cells | kept | given).items())].append(index)
    return {request: IndexSet.of(indices) for request, indices in groups.items()}


def _with_attempts(plan: Plan, requests: Mapping[str, Requests], to: Destination) -> Plan:
    """Return the plan with attempts for these tasks, parents first, and with what it must know of `to`."""
    suffix = f".try{plan.number}" if plan.number > 1 else ""
    claim = f"all.plan{plan.number}" if to.scheduler.submits_whole_plans else ""
    stems, attempts = _file_stems(plan.workflow), []
    for name in filter(requests.__contains__, plan.workflow.order()):
        whole = Attempt(stems[name] + suffix, name, plan.number, claim)
        attempts += job_attempts(whole, plan.workflow.jobs[name], requests[name], to, plan.site)
    # A carrier keeps to the scheduler's own limit too, under which it takes a place itself.
    limits = [to.cluster.max_jobs, *(max(1, each.ceiling.jobs - 1) for each in attempts if claim and each.ceiling.jobs)]
    return replace(
        plan, attempts=tuple(attempts), max_jobs=min(filter(None, limits), default=None), controller=to.controller,
        checks_after=to.checks_after,
    )  # fmt: skip


def _file_stems(workflow: Workflow) -> dict[str, str]:
    """Return a distinct file name for each job, even on a file system that ignores case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in workflow.jobs:
        candidates = itertools.chain([slug(name)], (f"{slug(name)}_{n}" for n in itertools.count(2)))
        stems[name] = next(stem for stem in candidates if stem.lower() not in taken)
        taken.add(stems[name].lower())
    return stems
