"""Checks the files that tasks say they create, and how tasks are packed."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from hpctui.model.errors import Problem
from hpctui.model.run import RUNS, Attempt, Plan, PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.model.text import folders_above
from hpctui.model.units import Duration
from hpctui.schedulers.base import Scheduler


def created_paths(run: PlannedRun, jobs: Iterable[str] | None = None) -> dict[str, tuple[str, int]]:
    """Return the job and the index of a task that creates each path."""
    return {
        path: (name, index)
        for name in (run.workflow.jobs if jobs is None else jobs)
        if run.workflow.jobs[name].creates
        for index, paths in zip(
            run.workflow.task_files[name].positions, run.workflow.task_files[name].creates, strict=True
        )
        for path in paths
    }


def creates_problems(plan: Plan, uploaded: Collection[str] = ()) -> Iterator[Problem]:
    """Yield the first fault in each job's `creates`: a path that two tasks create, or that would be moved in error."""
    run, makers, folders = PlannedRun("", (plan,)), dict[str, tuple[str, int]](), dict[str, tuple[str, int]]()
    uploaded = {*uploaded, *(folder for name in uploaded for folder in folders_above(name))}

    def fault(name: str) -> str | None:
        files = run.workflow.task_files[name]
        for index, creates, reads in zip(files.positions, files.creates, files.reads, strict=True):
            for path in creates:
                above = folders_above(path)
                other = makers.get(path) or folders.get(path) or next(filter(None, map(makers.get, above)), None)
                if other and other != (name, index):
                    tasks = (run.task_name(job, run.tasks_of(job, at)) for job, at in (other, (name, index)))
                    return f'{" and ".join(tasks)} would both create "{path}"; give each task paths of its own'
                if (
                    path in (".", "..", "/")
                    or path.partition("/")[0] == RUNS
                    or "*" in "".join(plan.workflow.jobs[name].creates)
                ):
                    return f'"{path}" is not one file or folder of the task\'s own; name each that it creates'
                if path in uploaded or any(f"{each}/".startswith(f"{path}/") for each in reads):
                    return f'"{path}" is also uploaded or read, but its old version is moved away; write a new file'
                makers[path] = name, index
                folders.update(dict.fromkeys(above, (name, index)))
        return None

    for name, spec in plan.workflow.jobs.items():
        if spec.creates and (message := fault(name)):
            yield Problem(("jobs", name, "creates"), message)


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
