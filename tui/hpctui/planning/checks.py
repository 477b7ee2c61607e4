"""Finds the requests in a plan that its scheduler or site cannot honour."""

import re
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import asdict, replace

from hpctui.files.yaml.problems import KeyPath
from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.spec import JobSpec
from hpctui.planning.directives import directive_problems, renumbering_problems
from hpctui.planning.file_checks import creates_problems
from hpctui.planning.limits import limit_problems
from hpctui.planning.pack_checks import pack_problems
from hpctui.planning.retry_checks import retry_problems
from hpctui.planning.slips import slip_warnings
from hpctui.planning.task_checks import doubtful_requests
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.native import flags


def plan_problems(plan: Plan, scheduler: Scheduler) -> list[Problem]:
    """Return the errors and warnings of all the plan's jobs. Any error must stop the submission."""
    if meant := plan.workflow.verbatim_for:
        return [Problem((), f"this file is for {meant}, and cannot run on {scheduler.name}")] * (
            meant != scheduler.name
        )
    found = [*attempt_problems(plan, plan.attempts, scheduler), *renumbering_problems(plan, scheduler)]
    if plan.number == 1 or plan.edited:
        found += [*doubtful_requests(plan.workflow), *creates_problems(plan)]
    return list(dict.fromkeys(found))


def attempt_problems(plan: Plan, attempts: Iterable[Attempt], scheduler: Scheduler) -> list[Problem]:
    """Return the problems that these attempts of the plan have by themselves."""
    attempts = {(attempt.job, attempt.request): attempt for attempt in attempts}.values()
    parameters = {name for job in plan.workflow.jobs.values() for name in job.parameter_names}
    found = [
        problem.under("jobs", attempt.job)
        for attempt in attempts
        for problem in _request_problems(plan, attempt, scheduler)
    ]
    for attempt in {attempt.job: attempt for attempt in attempts}.values():
        found += (each.under("jobs", attempt.job) for each in _job_problems(plan, attempt, scheduler, parameters))
    return found


def _request_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Yield the problems with what the attempt asks for, which may differ from the job's other attempts."""
    spec = plan.spec(attempt)
    yield from (Problem((key,), why) for key, why in scheduler.refused_keys.items() if getattr(spec, key))
    yield from (Problem((key,), why, warning=True) for key, why in scheduler.ignored_keys.items() if getattr(spec, key))
    yield from scheduler.problems(spec, plan.site)
    yield from limit_problems(spec, plan.site)
    yield from pack_problems(plan, attempt, scheduler)
    yield from retry_problems(plan, attempt, scheduler)


def _job_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler, parameters: Collection[str]) -> Iterator[Problem]:
    spec = plan.spec(attempt)
    if spec.image and spec.conda_environment:
        yield Problem(("conda",), "can't go with a container; keep one of the two, and write `none` for the other")
    paths = _paths(spec, scheduler)
    yield from slip_warnings(spec, paths, plan.workflow.scripts.get(spec.script or "", ""), parameters)
    # A rerun cannot change the rest, and an earlier version may have accepted it.
    if plan.number == 1 or attempt.job in plan.edited:
        yield from (problem for key, path in paths for problem in _path_problems(spec, key, path))
        yield from _script_array_problems(spec)
        yield from scheduler.placement_problems(plan, attempt)
    yield from directive_problems(plan, attempt, scheduler)
    yield from _rejected_flag_problems(plan, attempt, scheduler)


def _paths(spec: JobSpec, scheduler: Scheduler) -> list[tuple[KeyPath, str]]:
    """Return each of the job's paths on the cluster, with its key."""
    paths: list[tuple[KeyPath, str]] = [
        ((key,), path) for key in ("cwd", "logs", "container", "conda") if (path := getattr(spec, key))
    ]
    paths += (((key,), path) for key in ("reads", "creates") for path in getattr(spec, key))
    native = spec.native.get(scheduler.name, {})
    return paths + [
        ((scheduler.name, key), path) for key in scheduler.options.path_keys for path in native.get(key) or ()
    ]


def _path_problems(spec: JobSpec, key: KeyPath, path: str) -> Iterator[Problem]:
    """Report a path that begins with `~`, or that some task's parameters turn into one that it was not meant to be.

    A parameter that begins a path may be an absolute path itself.
    """
    if not path.startswith("/") and any(not start for start in spec.fillings(path.partition("/")[0])):
        yield Problem(key, f'"{path}" begins with a parameter that is empty in some task; give it a value, such as "."')
        return
    for filled in (each for each in spec.fillings(path) if "~" in each or ".." in each or not each.isprintable()):
        if filled.startswith("~"):
            yield Problem(key, f'"{filled}" is relative to the workdir, and only `workdir` expands ~ and variables')
        elif filled.split("/").count("..") > path.split("/").count(".."):
            yield Problem(
                key,
                f'{_place(spec, path, filled)}a parameter leads this out of its folder, to "{filled}";'
                ' give it a value without ".."',
            )
        elif re.search(r"[\x00-\x1f\x7f]", filled):
            yield Problem(
                key,
                f'{_place(spec, path, filled)}a parameter puts a line break or a tab in this path: "{filled}";'
                " remove it",
            )
        else:
            continue
        return


def _place(spec: JobSpec, path: str, filled: str) -> str:
    """The start of a message that names the row of a table which makes this of a path."""
    return f"{spec.place(spec.each_filled(path).index(filled))}: " if spec.sheet else ""


def _script_array_problems(spec: JobSpec) -> Iterator[Problem]:
    """Report a script's own array that does not match the job's tasks, so that some would be left out or repeated."""
    if spec.array and (own := replace(spec, array=None).indices) and own != spec.indices:
        message = f"its directives make the array {spec.array}, but the job's own keys make {own}; keep one of the two"
        yield Problem(("script",), message)


def _rejected_flag_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Report each directive that the site refuses, under the job key that produces it."""
    spec, site = plan.spec(attempt), plan.site

    def used(spec: JobSpec) -> set[str]:
        return {flag.name for flag in flags(scheduler.directives(plan, attempt, spec), site.rejects)}

    for flag in sorted(used(spec).intersection(site.rejects)) if site.rejects else ():
        given = (key for key, value in asdict(spec).items() if value and isinstance(value, int | str))
        key = next((key for key in given if flag not in used(replace(spec, **{key: None}))), scheduler.name)
        yield Problem((key,), f"{site.name} refuses jobs with {flag}; leave this out")
