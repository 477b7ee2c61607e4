"""The dependencies of an attempt that the scheduler enforces. gate.py checks the rest."""

from collections.abc import Iterator

from hpctui.model.indices import IndexSet
from hpctui.model.memo import keeping_last_result
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.spec import DependencyKind
from hpctui.model.workflow import Workflow


@keeping_last_result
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
        pairing = run.pairings[attempt.job][name] if kind is DependencyKind.EACH else None
        partners = pairing.partners(attempt.indices) if pairing else None
        for parent, tasks in run.latest[name]:
            if parent.origin or (partners is not None and not tasks & partners):
                continue
            exact = {
                DependencyKind.OK: is_whole(parent, tasks),
                DependencyKind.ANY: True,
                DependencyKind.EACH: pairing
                and pairing.by_index
                and is_whole(parent, tasks)
                and tasks == attempt.indices
                and not attempt.pack_size,
                DependencyKind.FAILED: len(spec.after_failed) == len(run.latest[name]) == 1 and not parent.pack_size,
            }
            yield (kind if exact[kind] else DependencyKind.ANY), parent
    if spec.throttle:  # the parts of a split array take turns, or each would have the whole allowance
        parts = [part for part, _ in run.latest[attempt.job] if not part.origin]
        before = parts[: parts.index(attempt)] if attempt in parts else []
        same_plan = [part for part in before if part.number == attempt.number]
        yield from ((DependencyKind.ANY, part) for part in (before if spec.max_parallel else same_plan[-1:]))


def is_whole(parent: Attempt, tasks: IndexSet) -> bool:
    """Whether the scheduler's word on the parent is its word on just these tasks."""
    return tasks == parent.indices and not parent.pack_size
