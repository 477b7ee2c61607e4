"""From a workflow to a plan and the files that it submits. Nothing here needs a connection."""

import itertools
import secrets
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import asdict, replace

from hpctui.launchers.layout import fit
from hpctui.launchers.limits import problems as limit_problems
from hpctui.model.errors import Problem
from hpctui.model.indices import IndexSet
from hpctui.model.run import Attempt, Plan, Run
from hpctui.model.settings import Cluster
from hpctui.model.shell import variables_in
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.text import slug
from hpctui.model.workflow import Workflow, layered
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.native import flags
from hpctui.schedulers.registry import SCHEDULERS


class Destination(Struct, frozen=True):
    """Where a workflow is to run."""

    scheduler: Scheduler
    site: Site = Site()
    cluster: Cluster = Cluster()
    array_limit: int | None = None


def new_run_id(name: str) -> str:
    return f"{slug(name)[:40]}-{''.join(secrets.choice('23456789abcdefghjkmnpqrstuvwxyz') for _ in range(4))}"


def first_plan(workflow: Workflow, to: Destination, run_id: str, now: float) -> Plan:
    launcher, list_hosts = to.site.launcher or to.scheduler.launcher, to.site.list_hosts or to.scheduler.list_hosts
    site = replace(to.site, launcher=launcher, list_hosts=list_hosts)
    jobs = {name: _with_script(job, workflow, to.scheduler) for name, job in workflow.jobs.items()}
    workflow = replace(workflow, jobs=jobs).with_defaults(site.defaults, to.cluster.defaults)
    workflow = replace(workflow, jobs={name: fit(job, site) for name, job in workflow.jobs.items()})
    plan = Plan(
        run=run_id, number=1, created=int(now), scheduler=to.scheduler.name, site=site, workflow=workflow,
        max_jobs=to.cluster.max_jobs, attempts=(),
    )  # fmt: skip
    return _with_attempts(plan, {name: job.indices for name, job in workflow.jobs.items()}, to)


def next_plan(run: Run, workflow: Workflow, tasks: Mapping[str, IndexSet], to: Destination, now: float) -> Plan:
    """Another try at some tasks of some jobs."""
    last = run.plans[-1]
    plan = replace(last, number=last.number + 1, created=int(now), workflow=workflow, max_jobs=to.cluster.max_jobs)
    return _with_attempts(plan, {name: workflow.jobs[name].indices and each for name, each in tasks.items()}, to)


def _with_script(job: JobSpec, workflow: Workflow, scheduler: Scheduler) -> JobSpec:
    """A native script's directives beat the defaults, and the job's own keys beat them."""
    native = scheduler.read(workflow.scripts[job.script]) if job.script else None
    return layered(native.spec, job) if native else job


def _with_attempts(plan: Plan, tasks: Mapping[str, IndexSet | None], to: Destination) -> Plan:
    suffix = f".try{plan.number}" if plan.number > 1 else ""
    stems = _stems(plan.workflow)
    attempts = []
    for name in filter(tasks.__contains__, plan.workflow.order()):
        indices = tasks[name]
        parts = list(_parts(indices, to)) if indices else [None]
        for at, part in enumerate(parts, 1):
            token = stems[name] + suffix + (f".part{at}" if len(parts) > 1 else "")
            attempt = Attempt(
                token, name, plan.number, f"all.plan{plan.number}" if to.scheduler.whole_plans else token, part
            )
            attempts.append(_numbered(attempt, to))
    return replace(plan, attempts=tuple(attempts))


def _stems(workflow: Workflow) -> dict[str, str]:
    """A distinct file name for each job, also where the file system ignores case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in workflow.jobs:
        candidates = itertools.chain([slug(name)], (f"{slug(name)}_{n}" for n in itertools.count(2)))
        stems[name] = next(stem for stem in candidates if stem.lower() not in taken)
        taken.add(stems[name].lower())
    return stems


def _parts(tasks: IndexSet, to: Destination) -> Iterator[IndexSet]:
    """An array that is over a limit is split."""
    limits = [to.array_limit, to.site.max_array, None if to.scheduler.whole_plans else to.cluster.max_jobs]
    size = min(filter(None, [*limits, len(tasks)]))
    if size == len(tasks):
        yield tasks
        return
    indices = iter(tasks)
    while part := IndexSet.of(itertools.islice(indices, size)):
        yield part


def _numbered(attempt: Attempt, to: Destination) -> Attempt:
    """Tasks keep their indices where the scheduler accepts them."""
    first, tasks = to.scheduler.first_slot, attempt.tasks
    limit = to.array_limit or to.site.max_array
    if tasks is None or (to.scheduler.takes(tasks) and (limit is None or tasks.last < first + limit)):
        return attempt
    if len(tasks.ranges) == 1:
        return replace(attempt, shift=first - tasks.first)
    return replace(attempt, shift=first, packed=True)


def problems(plan: Plan, scheduler: Scheduler) -> list[Problem]:
    """All that the scheduler or the site cannot honour. Errors must stop the submission."""
    attempts = {attempt.job: attempt for attempt in plan.attempts}
    return [
        problem.under("jobs", name)
        for name, attempt in attempts.items()
        for problem in _problems(plan, attempt, scheduler)
    ]


def _problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    spec = plan.spec(attempt)
    yield from (Problem((key,), why) for key, why in scheduler.refuses.items() if getattr(spec, key))
    yield from (Problem((key,), why, warning=True) for key, why in scheduler.ignores.items() if getattr(spec, key))
    yield from scheduler.problems(spec, plan.site)
    yield from limit_problems(spec, plan.site)
    yield from _unexpanded(spec)
    if spec.script and not scheduler.read(text := plan.workflow.scripts[spec.script]):
        for other in (each for each in SCHEDULERS.values() if each().read(text)):
            message = f"its directives are for {other.title}, and have no effect here; `hpctui import` converts them"
            yield Problem(("script",), message, warning=True)
            break
    yield from _rejected(plan, attempt, scheduler)


def _unexpanded(spec: JobSpec) -> Iterator[Problem]:
    """Text that a shell would expand, and that here stays as it is."""
    for key, path, replaced in (("cwd", spec.cwd, ("HPCTUI_INDEX", *spec.sweep)), ("logs", spec.logs, ())):
        if path and (path.startswith("~") or set(variables_in(path)).difference(replaced)):
            message = "this is relative to the workdir, and only `workdir` expands ~ and variables"
            yield Problem((key,), message, warning=not path.startswith("~"))
    for name, value in spec.env.items():
        if value.startswith("~/") or variables_in(value):
            message = "~ and variables are not expanded here; for that, write `export NAME=...` in `setup`"
            yield Problem(("env", name), message, warning=True)


def _rejected(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Directives that the site refuses, each under the key without which it would not be there."""
    spec, site = plan.spec(attempt), plan.site

    def used(spec: JobSpec) -> set[str]:
        return {flag.name for flag in flags(scheduler.directives(plan, attempt, spec), site.rejects)}

    for flag in sorted(used(spec).intersection(site.rejects)) if site.rejects else ():
        given = (key for key, value in asdict(spec).items() if value and isinstance(value, int | str))
        key = next((key for key in given if flag not in used(replace(spec, **{key: None}))), scheduler.name)
        yield Problem((key,), f"{site.name} refuses jobs with {flag}; leave this out")
