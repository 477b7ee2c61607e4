"""Finds the requests in a plan that its scheduler or site cannot honour."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import variables_in
from hpctui.model.spec import JobSpec
from hpctui.planning.directives import directive_problems, renumbering_problems
from hpctui.planning.limits import limit_problems
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.native import flags


def plan_problems(plan: Plan, scheduler: Scheduler) -> list[Problem]:
    """Return the errors and warnings of all the plan's jobs. Any error must stop the submission."""
    attempts = {attempt.job: attempt for attempt in plan.attempts}
    return [
        problem.under("jobs", name)
        for name, attempt in attempts.items()
        for problem in _job_problems(plan, attempt, scheduler)
    ] + list(renumbering_problems(plan, scheduler))


def _job_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    spec = plan.spec(attempt)
    yield from (Problem((key,), why) for key, why in scheduler.refused_keys.items() if getattr(spec, key))
    yield from (Problem((key,), why, warning=True) for key, why in scheduler.ignored_keys.items() if getattr(spec, key))
    yield from scheduler.problems(spec, plan.site)
    yield from limit_problems(spec, plan.site)
    yield from _unexpanded_text_problems(spec)
    yield from directive_problems(plan, attempt, scheduler)
    yield from _rejected_flag_problems(plan, attempt, scheduler)


def _unexpanded_text_problems(spec: JobSpec) -> Iterator[Problem]:
    """Report a `~` or a variable in a key where it is not expanded."""
    for key, path, replaced in (("cwd", spec.cwd, ("HPCTUI_INDEX", *spec.sweep)), ("logs", spec.logs, ())):
        if path and (path.startswith("~") or set(variables_in(path)).difference(replaced)):
            message = "this is relative to the workdir, and only `workdir` expands ~ and variables"
            yield Problem((key,), message, warning=not path.startswith("~"))
    for name, value in spec.env.items():
        if value.startswith("~/") or variables_in(value):
            message = "~ and variables are not expanded here; for that, write `export NAME=...` in `setup`"
            yield Problem(("env", name), message, warning=True)


def _rejected_flag_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Report each directive that the site refuses, under the job key that produces it."""
    spec, site = plan.spec(attempt), plan.site

    def used(spec: JobSpec) -> set[str]:
        return {flag.name for flag in flags(scheduler.directives(plan, attempt, spec), site.rejects)}

    for flag in sorted(used(spec).intersection(site.rejects)) if site.rejects else ():
        given = (key for key, value in asdict(spec).items() if value and isinstance(value, int | str))
        key = next((key for key in given if flag not in used(replace(spec, **{key: None}))), scheduler.name)
        yield Problem((key,), f"{site.name} refuses jobs with {flag}; leave this out")
