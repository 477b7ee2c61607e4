"""An attempt's dependencies: those that the scheduler enforces, and the gate.

The gate is shell code that runs before a job's work, and checks in the parents' records what the scheduler cannot.
"""

from collections.abc import Callable, Iterator

from hpctui.model.indices import IndexSet
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import braces
from hpctui.model.spec import DependencyKind
from hpctui.model.workflow import Workflow


def cache_per_workflow(find: Callable[[Workflow], set[str]]) -> Callable[[Workflow], set[str]]:
    """Decorate a function of a workflow so that it keeps its last result.

    Every job of a workflow asks for that result. `functools.cache` will not do, as a workflow cannot be hashed.
    """
    last: tuple[Workflow | None, set[str]] = (None, set())

    def cached(workflow: Workflow) -> set[str]:
        nonlocal last
        if (known := last)[0] is not workflow:
            known = last = (workflow, find(workflow))
        return known[1]

    return cached


@cache_per_workflow
def awaited_jobs(workflow: Workflow) -> set[str]:
    """Return the jobs that must end, well or not, for some other job to run.

    The scheduler may neither drop them nor leave them pending.
    """
    found: set[str] = set()
    for name in reversed(workflow.order()):
        parents = workflow.jobs[name].parents
        found.update(
            parent for kind, parent in parents if name in found or kind in (DependencyKind.ANY, DependencyKind.FAILED)
        )
    return found


def native_dependencies(run: PlannedRun, attempt: Attempt) -> Iterator[tuple[DependencyKind, Attempt]]:
    """Yield the kind and the parent of each dependency that the scheduler is to enforce.

    Where the scheduler cannot express the exact rule, the job waits for the parent's end and the gate checks the rule.
    """
    plan = run.plan(attempt)
    spec = plan.spec(attempt)
    for kind, name in spec.parents:
        for parent, tasks in run.latest[name]:
            if kind is DependencyKind.EACH and not tasks & attempt.indices:
                continue
            exact = {
                DependencyKind.OK: tasks == parent.indices,
                DependencyKind.ANY: True,
                DependencyKind.EACH: tasks == parent.indices == attempt.indices,
                DependencyKind.FAILED: len(spec.after_failed) == len(run.latest[name]) == 1,
            }
            yield (kind if exact[kind] else DependencyKind.ANY), parent
    if spec.throttle:  # the parts of a split array take turns, or each would have the whole allowance
        parts = [part for part, _ in run.latest[attempt.job] if part.number == attempt.number]
        if attempt in parts[1:]:
            yield DependencyKind.ANY, parts[parts.index(attempt) - 1]


def gate(run: PlannedRun, attempt: Attempt, *, check_after: bool) -> list[str]:
    """Return the shell conditions on the parents' records that must all hold for the job to do its work.

    `check_after` checks plain `after` too.
    """
    spec = run.plan(attempt).spec(attempt)
    conditions = [
        _record_check("hpctui_succeeded", parent, tasks)
        for name in spec.after
        for parent, tasks in run.latest[name]
        if check_after or tasks != parent.indices
    ]
    conditions += [
        _record_check("hpctui_twin_succeeded", parent, tasks & attempt.indices)
        for name in spec.after_each
        for parent, tasks in run.latest[name]
        if tasks & attempt.indices
    ]
    return [*conditions, _handler_condition(run, attempt.job)] if spec.after_failed else conditions


def _record_check(function: str, parent: Attempt, tasks: IndexSet) -> str:
    return f"{function} try{parent.number}/tasks/{parent.token} {braces(tasks)}"


def _handler_condition(run: PlannedRun, handler: str) -> str:
    """The shell condition that an `after_failed` job must run: one of the jobs that it names has failed."""
    return "{ " + " || ".join(_failure_condition(run, name) for name in run.workflow.jobs[handler].after_failed) + "; }"


def _failure_condition(run: PlannedRun, name: str) -> str:
    """The shell condition that the job neither succeeded nor was skipped."""
    unsuccessful = " || ".join(f"! {_record_check('hpctui_succeeded', *piece)}" for piece in run.latest[name])
    conditions = [
        f"{{ {unsuccessful}; }}",
        *(_handler_condition(run, handler) for handler in _upstream_handlers(run, name)),
    ]
    return conditions[0] if len(conditions) == 1 else "{ " + " && ".join(conditions) + "; }"


def _upstream_handlers(run: PlannedRun, name: str) -> list[str]:
    """The `after_failed` jobs whose skipping also skips this job."""
    jobs, seen = run.workflow.jobs, {name}
    for each in reversed(run.latest):
        if each in seen:
            seen.update(jobs[each].after, jobs[each].after_each)
    return sorted(each for each in seen if jobs[each].after_failed)
