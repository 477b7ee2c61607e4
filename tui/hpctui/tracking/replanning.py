"""The plan for tasks that hpctui sends anew by itself: those whose submission was lost, and those with a try due."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.batches import grouped_by
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, tasks_by_job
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
    jobs, retries = dict(run.workflow.jobs), dict[str, Requests]()
    for name, rows in grouped_by(waiting, lambda job: job.name).items():
        # The time in the row of a retry has grown, and is no alteration.
        spec = last_request(run, [replace(job, time_limit=None) for job in rows], notes, to.scheduler)
        jobs[name] = replace(spec, hold=None) if any(job.earlier_tries for job in rows) else spec
        retries |= {name: found} if (found := _retry_requests(run, rows, spec)) else {}
    tasks = tasks_by_job(job for job in waiting if not _is_retry(run, job))
    return next_plan(run, replace(run.workflow, jobs=jobs), tasks, to, now, given=retries)


def _is_retry(run: PlannedRun, job: JobStatus) -> bool:
    return job.retry_due or "tried" in dict(run.attempts[job.token].request)


def _retry_requests(run: PlannedRun, rows: Sequence[JobStatus], spec: JobSpec) -> Requests:
    """Return the retries among one job's rows, by their requests. What was altered takes the place of a parameter."""
    altered = {key: str(value) for key in spec.varying if (value := getattr(spec, key)) is not None}

    def request(job: JobStatus) -> Request:
        attempt = run.attempts[job.token]
        attempt = replace(attempt, request=tuple((dict(attempt.request) | altered).items()))
        return next_request(run.plan(attempt), attempt, job) if job.retry_due else attempt.request

    groups = grouped_by((job for job in rows if _is_retry(run, job)), request)
    return {each: spec.indices and IndexSet.union(job.indices for job in own) for each, own in groups.items()}
