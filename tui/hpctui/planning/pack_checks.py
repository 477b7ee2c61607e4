"""Checks that tasks can share allocations, as `pack` asks."""

from collections.abc import Iterator, Mapping

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration
from hpctui.schedulers.base import Scheduler


def pack_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Yield what keeps the attempt's tasks from sharing allocations."""
    task, allocation = plan.task_spec(attempt), plan.spec(attempt)
    if not attempt.pack_size:
        return
    if (task.nodes or 1) > 1 or (task.tasks or task.tasks_per_node or 1) > 1 or task.steps:
        yield Problem(("pack",), "a packed task is one process on one node; remove `pack`, or `nodes` and `tasks`")
    if scheduler.keeps_own_logs(task):
        yield Problem(("pack",), "each packed task has a log of its own; name a folder in `logs`, and no other log")
    yield from _time_problems(allocation, plan.site.limits(allocation).max_time)


def long_pack_problems(plan: Plan, longest: Mapping[str, int]) -> Iterator[Problem]:
    """Yield a problem for each pack that asks for more time than the scheduler says its queue allows."""
    for attempt in (attempt for attempt in plan.attempts if attempt.pack_size):
        allocation = plan.spec(attempt)
        limits = [longest.get(queue) for queue in (allocation.queue or "").split(",")]
        if not allocation.qos and all(limits):  # a QOS may lift the limit
            found = _time_problems(allocation, max(filter(None, limits)))
            yield from (problem.under("jobs", attempt.job) for problem in found)


def _time_problems(allocation: JobSpec, limit: int | None) -> Iterator[Problem]:
    if allocation.time and limit and allocation.time > limit:
        past = f"a pack would ask for {allocation.time}, past the queue's time limit of {Duration(limit)}"
        yield Problem(("pack",), f"{past}; pack fewer tasks, or run more at once")
