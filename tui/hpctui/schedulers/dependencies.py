"""What an attempt waits for in the scheduler, and the gate that checks what the scheduler cannot."""

from collections.abc import Callable, Iterator

from hpctui.model.indices import IndexSet
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import braces
from hpctui.model.spec import DependencyKind
from hpctui.model.workflow import Workflow


def per_workflow(find: Callable[[Workflow], set[str]]) -> Callable[[Workflow], set[str]]:
    """Keeps the last answer, as every job of a workflow asks for it. A workflow cannot be hashed."""
    last: tuple[Workflow | None, set[str]] = (None, set())

    def remembered(workflow: Workflow) -> set[str]:
        nonlocal last
        if (known := last)[0] is not workflow:
            known = last = (workflow, find(workflow))
        return known[1]

    return remembered


@per_workflow
def awaited(workflow: Workflow) -> set[str]:
    """The jobs that must end, well or not, for some other job to run. They may be neither dropped nor left pending."""
    found: set[str] = set()
    for name in reversed(workflow.order()):
        parents = workflow.jobs[name].parents
        found.update(
            parent for kind, parent in parents if name in found or kind in (DependencyKind.ANY, DependencyKind.FAILED)
        )
    return found


def waits(run: PlannedRun, attempt: Attempt) -> Iterator[tuple[DependencyKind, Attempt]]:
    """Native dependencies. Where the exact rule has no native form, it waits for the end and the gate judges."""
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
    """Shell conditions on the parents' records, which must all hold. `check_after` checks plain `after` too."""
    spec = run.plan(attempt).spec(attempt)
    conditions = [
        _check("hpctui_succeeded", parent, tasks)
        for name in spec.after
        for parent, tasks in run.latest[name]
        if check_after or tasks != parent.indices
    ]
    conditions += [
        _check("hpctui_twin_succeeded", parent, tasks & attempt.indices)
        for name in spec.after_each
        for parent, tasks in run.latest[name]
        if tasks & attempt.indices
    ]
    return [*conditions, _needed(run, attempt.job)] if spec.after_failed else conditions


def _check(function: str, parent: Attempt, tasks: IndexSet) -> str:
    return f"{function} try{parent.number}/tasks/{parent.token} {braces(tasks)}"


def _needed(run: PlannedRun, handler: str) -> str:
    return "{ " + " || ".join(_ended_badly(run, name) for name in run.workflow.jobs[handler].after_failed) + "; }"


def _ended_badly(run: PlannedRun, name: str) -> str:
    """It did not succeed, and it was not skipped either."""
    lacking = " || ".join(f"! {_check('hpctui_succeeded', *piece)}" for piece in run.latest[name])
    conditions = [f"{{ {lacking}; }}", *(_needed(run, handler) for handler in _handlers(run, name))]
    return conditions[0] if len(conditions) == 1 else "{ " + " && ".join(conditions) + "; }"


def _handlers(run: PlannedRun, name: str) -> list[str]:
    """The `after_failed` jobs that take this one with them when they are skipped."""
    jobs, seen = run.workflow.jobs, {name}
    for each in reversed(run.latest):
        if each in seen:
            seen.update(jobs[each].after, jobs[each].after_each)
    return sorted(each for each in seen if jobs[each].after_failed)
