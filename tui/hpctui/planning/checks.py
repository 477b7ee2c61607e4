"""What a scheduler or a site cannot honour in a plan."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import variables_in
from hpctui.model.spec import JobSpec
from hpctui.planning.limits import limit_problems
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.native import flags
from hpctui.schedulers.registry import SCHEDULERS


def plan_problems(plan: Plan, scheduler: Scheduler) -> list[Problem]:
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
