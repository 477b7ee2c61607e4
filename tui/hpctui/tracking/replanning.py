"""The plan for tasks that hpctui sends anew by itself: those whose submission was lost, and those with a try due."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, task_count
from hpctui.model.request import Request
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.spec import JobSpec
from hpctui.planning.attempts import Destination, Requests
from hpctui.planning.last_request import last_request
from hpctui.planning.plans import next_plan
from hpctui.runfolder.alterations import Alteration
from hpctui.state.tries import next_request


def plan_for_waiting(
    run: PlannedRun, waiting: Sequence[JobStatus], notes: Sequence[Alteration], to: Destination, now: float
) -> Plan:
    """Return the next plan, in which these tasks ask for what they were last given.

    A retry keeps what has grown, and its count of tries, also if its own submission was lost.
    """
    jobs, requests = dict(run.workflow.jobs), dict[str, Requests]()
    # The time in the row of a retry has grown, and is no alteration.
    for name, rows in grouped_by((replace(job, time_limit=None) for job in waiting), lambda job: job.name).items():
        written, last = jobs[name], last_request(run, rows, notes, to.scheduler)
        spec = last if task_count(rows) == len(written.task_indices) else written  # or its other tasks would change
        jobs[name] = replace(spec, hold=None if any(job.earlier_tries for job in rows) else last.hold)
        groups = defaultdict[Request, list[IndexSet]](list)
        for job in rows:
            groups[_request(run, job, last_request(run, [job], notes, to.scheduler), spec)].append(job.indices)
        requests[name] = {request: spec.indices and IndexSet.union(tasks) for request, tasks in groups.items()}
    return next_plan(run, replace(run.workflow, jobs=jobs), {}, to, now, given=requests)


def _request(run: PlannedRun, job: JobStatus, last: JobSpec, spec: JobSpec) -> Request:
    """Return what a row's tasks ask for in place of their job's `spec`. `last` is the job with their alterations."""
    attempt, written = run.attempts[job.token], run.workflow.jobs[job.name]
    request = dict(attempt.request)
    for key in ("time", "memory", "queue"):
        value = getattr(last, key)
        if value != getattr(written, key) and (key in request or value != getattr(spec, key)):
            request[key] = str(value)
    attempt = replace(attempt, request=tuple(request.items()))
    return next_request(run.plan(attempt), attempt, job) if job.retry_due else attempt.request
