"""Builds the plans of a run: the first from a workflow, and one more for each rerun."""

import itertools
import secrets
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from hpctui.launchers.layout import with_task_layout
from hpctui.model.indices import IndexSet
from hpctui.model.run import PLAN_FORMAT, Attempt, Plan, PlannedRun
from hpctui.model.settings import ClusterSettings
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.text import slug
from hpctui.model.workflow import Workflow, layered
from hpctui.schedulers.base import Scheduler


class Destination(Struct, frozen=True):
    """Where a workflow is to run: the scheduler, the site, the cluster's settings, and what it says of itself."""

    scheduler: Scheduler
    site: Site = Site()
    cluster: ClusterSettings = ClusterSettings()
    array_limit: int | None = None
    controller: str = ""
    checks_after: bool = False
    """These two are as in `Plan`."""


def new_run_id(name: str) -> str:
    """Return a run id made of the workflow's name and four random characters."""
    return f"{slug(name)[:40]}-{''.join(secrets.choice('23456789abcdefghjkmnpqrstuvwxyz') for _ in range(4))}"


def first_plan(workflow: Workflow, to: Destination, run_id: str, now: float) -> Plan:
    """Return the plan for a new run, with all defaults applied and attempts for all its jobs."""
    workflow = resolved_workflow(workflow, to)
    plan = Plan(
        run=run_id, number=1, created=int(now), scheduler=to.scheduler.name, site=_site(to), workflow=workflow,
        own_folder=workflow.wants_own_folder, attempts=(),
    )  # fmt: skip
    return _with_attempts(plan, {name: job.indices for name, job in workflow.jobs.items()}, to)


def next_plan(run: PlannedRun, workflow: Workflow, tasks: Mapping[str, IndexSet], to: Destination, now: float) -> Plan:
    """Return the plan for a rerun of `tasks`, which are given by job name."""
    plan = replace(
        run.plans[-1], number=len(run.plans) + 1, created=int(now), workflow=workflow, format=PLAN_FORMAT,
        uploaded=None, edited={},
    )  # fmt: skip
    return _with_attempts(plan, {name: workflow.jobs[name].indices and each for name, each in tasks.items()}, to)


def resolved_workflow(workflow: Workflow, to: Destination) -> Workflow:
    """Return the workflow with each job complete: with its script's directives, all defaults, and its task layout."""
    site = _site(to)
    jobs = {name: _with_script_directives(job, workflow, to.scheduler) for name, job in workflow.jobs.items()}
    workflow = replace(workflow, jobs=jobs).with_defaults(site.defaults, to.cluster.defaults)
    jobs = {name: to.scheduler.as_by_hand(job) if job.script else job for name, job in workflow.jobs.items()}
    return replace(workflow, jobs={name: with_task_layout(job, site) for name, job in jobs.items()})


def _site(to: Destination) -> Site:
    launcher, list_hosts = to.site.launcher or to.scheduler.launcher, to.site.list_hosts or to.scheduler.list_hosts
    return replace(to.site, launcher=launcher, list_hosts=list_hosts)


def _with_script_directives(job: JobSpec, workflow: Workflow, scheduler: Scheduler) -> JobSpec:
    """Merge a native script's directives into its job. They override defaults, and the job's own keys override them."""
    native = scheduler.read(workflow.scripts[job.script]) if job.script else None
    return layered(scheduler.without_rivals(native.spec, job.given_keys), job) if native else job


def _with_attempts(plan: Plan, tasks: Mapping[str, IndexSet | None], to: Destination) -> Plan:
    """Return the plan with attempts for these tasks, parents first, and with what it must know of `to`."""
    suffix = f".try{plan.number}" if plan.number > 1 else ""
    stems = _file_stems(plan.workflow)
    attempts = []
    for name in filter(tasks.__contains__, plan.workflow.order()):
        indices = tasks[name]
        parts = list(_split_array(indices, to)) if indices else [None]
        for at, part in enumerate(parts, 1):
            token = stems[name] + suffix + (f".part{at}" if len(parts) > 1 else "")
            attempt = Attempt(
                token, name, plan.number, f"all.plan{plan.number}" if to.scheduler.submits_whole_plans else token, part
            )
            attempts.append(_with_slots(attempt, to))
    return replace(
        plan, attempts=tuple(attempts), max_jobs=to.cluster.max_jobs, controller=to.controller,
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


def _split_array(tasks: IndexSet, to: Destination) -> Iterator[IndexSet]:
    """Split an array's tasks into parts that are within every size limit."""
    limits = [to.array_limit, to.site.max_array, None if to.scheduler.submits_whole_plans else to.cluster.max_jobs]
    size = min(filter(None, [*limits, len(tasks)]))
    indices, longest = iter(tasks), to.scheduler.longest_index_list
    for _ in range(0, len(tasks), size):
        part = tasks if size == len(tasks) else IndexSet.of(itertools.islice(indices, size))
        if longest and _keeps_indices(part, to) and len(part.with_step()) > longest:
            yield from part.split_text(longest)
        else:
            yield part


def _keeps_indices(tasks: IndexSet, to: Destination) -> bool:
    """Whether the scheduler takes an array with these very indices."""
    limit = to.array_limit or to.site.max_array
    return to.scheduler.accepts_indices(tasks) and (limit is None or tasks.last < to.scheduler.first_slot + limit)


def _with_slots(attempt: Attempt, to: Destination) -> Attempt:
    """Choose the attempt's slots. Tasks keep their own indices if the scheduler accepts those."""
    first, tasks = to.scheduler.first_slot, attempt.tasks
    if tasks is None or _keeps_indices(tasks, to):
        return attempt
    if len(tasks.ranges) == 1:
        return replace(attempt, shift=first - tasks.first)
    return replace(attempt, shift=first, packed=True)
