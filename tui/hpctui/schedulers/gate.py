"""The gate: shell code that runs before a job's work, and checks in the parents' records what the scheduler cannot."""

from collections.abc import Iterator, Sequence

from hpctui.model.indices import IndexSet
from hpctui.model.memo import keeping_last_result
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import braces
from hpctui.model.workflow import Workflow
from hpctui.runfolder.task_data import task_data_command, task_data_files
from hpctui.schedulers.dependencies import is_whole


def gate(run: PlannedRun, attempt: Attempt, *, check_after: bool) -> list[str]:
    """Return the shell conditions on the parents' records that must all hold for the job to do its work.

    `check_after` checks plain `after` too.
    """
    spec = run.plan(attempt).spec(attempt)
    conditions = [
        _record_check(parent, braces(tasks))
        for name in spec.after
        for parent, tasks in run.latest[name]
        if not parent.origin and (check_after or not is_whole(parent, tasks))
    ]
    conditions += [
        _same_index_check(run, attempt, name) or task_data_command(_partners_name(run, attempt, name))
        for name in spec.after_each
    ]
    if spec.after_any or spec.after_failed:  # these would take a try for the last, if hpctui must submit the next
        conditions += (
            f"hpctui_no_try_due try{parent.number}/tasks/{parent.token} {braces(tasks)}"
            for name in _ancestors_that_start_again(run, attempt.job)
            for parent, tasks in run.latest[name]
        )
    return [*conditions, _handler_condition(run, attempt.job)] if spec.after_failed else conditions


def is_per_task(condition: str) -> bool:
    """Whether a condition of a gate differs from task to task."""
    return "$HPCTUI_INDEX" in condition or "hpctui_task_line" in condition


def _ancestors_that_start_again(run: PlannedRun, name: str) -> list[str]:
    jobs = run.workflow.jobs
    if not _jobs_that_start_again(run.workflow):
        return []
    above = {parent for _, parent in jobs[name].parents}
    for each in reversed(run.latest):
        if each in above:
            above.update(parent for _, parent in jobs[each].parents)
    return sorted(above & _jobs_that_start_again(run.workflow))


@keeping_last_result
def _jobs_that_start_again(workflow: Workflow) -> set[str]:
    return {name for name, job in workflow.jobs.items() if job.starts_again}


def gate_files(run: PlannedRun) -> dict[str, str]:
    """Return the files in which the gates of the run's last plan look up each task's partners, by path."""
    plan = run.plans[-1]
    files: dict[str, str] = {}
    for attempt in plan.attempts:
        for name in plan.spec(attempt).after_each:
            if not _same_index_check(run, attempt, name):
                files |= task_data_files(plan, _partners_name(run, attempt, name), _partner_checks(run, attempt, name))
    return files


def partner_groups(
    run: PlannedRun, attempt: Attempt, name: str
) -> Iterator[tuple[Sequence[int], list[tuple[Attempt, IndexSet]]]]:
    """Yield the attempt's tasks in groups that have the same partners in the job `name`, with those by attempt."""
    pairing = run.pairings[attempt.job][name]
    needed = pairing.partners(attempt.indices)
    pieces = [(parent, tasks) for parent, tasks in run.latest[name] if tasks & needed]
    for children, partners in pairing.groups(attempt.indices):
        yield children, [(parent, found) for parent, tasks in pieces if (found := partners & tasks)]


def _same_index_check(run: PlannedRun, attempt: Attempt, name: str) -> str | None:
    """The condition for `after_each`, if every task's partner has the task's own index and all are in one attempt."""
    if run.pairings[attempt.job][name].by_index:
        for parent, tasks in run.latest[name]:
            if not attempt.indices - tasks:
                return _record_check(parent, '"$HPCTUI_INDEX"')
    return None


def _partners_name(run: PlannedRun, attempt: Attempt, name: str) -> str:
    return f"{attempt.token}.partners{run.workflow.jobs[attempt.job].after_each.index(name) + 1}"


def _partner_checks(run: PlannedRun, attempt: Attempt, name: str) -> dict[int, str]:
    """Each task's condition on its partners. A group's is written once, and its other tasks refer to that."""
    checks = {}
    for (first, *others), partners in partner_groups(run, attempt, name):
        checks[first] = " && ".join(_record_check(parent, braces(tasks)) for parent, tasks in partners)
        checks |= dict.fromkeys(others, task_data_command(_partners_name(run, attempt, name), first))
    return checks


def _record_check(parent: Attempt, indices: str) -> str:
    return "true" if parent.origin else f"hpctui_succeeded try{parent.number}/tasks/{parent.token} {indices}"


def _handler_condition(run: PlannedRun, handler: str) -> str:
    """The shell condition that an `after_failed` job must run: one of the jobs that it names has failed."""
    return "{ " + " || ".join(_failure_condition(run, name) for name in run.workflow.jobs[handler].after_failed) + "; }"


def _failure_condition(run: PlannedRun, name: str) -> str:
    """The shell condition that the job neither succeeded nor was skipped."""
    unsuccessful = " || ".join(f"! {_record_check(parent, braces(tasks))}" for parent, tasks in run.latest[name])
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
