"""Checks a job's `retry` and `checkpoint` against its other keys."""

from collections.abc import Iterator

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.spec import JobSpec
from hpctui.schedulers.base import Scheduler


def retry_problems(plan: Plan, attempt: Attempt, scheduler: Scheduler) -> Iterator[Problem]:
    """Yield what is wrong with the rules for the attempt's tries, and what of them needs hpctui to be running."""
    spec = plan.task_spec(attempt)
    if plan.number == 1:  # a rerun may ask for more than a retry would
        yield from _growth_problems(spec)
    if own := spec.checkpoints:
        if attempt.pack_size:
            yield Problem(("checkpoint",), "can't go with `pack`, which is for short tasks; keep one of the two")
        elif not spec.time:
            yield Problem(("checkpoint",), "comes before the time limit, so the job needs a `time`")
        elif own.before and own.before >= spec.time:
            yield Problem(("checkpoint", "before"), f"must be shorter than the job's time, which is {spec.time}")
    if spec.starts_again and scheduler.retries_need_client and not _restarts_itself(spec, scheduler):
        key = "retry" if spec.retry and spec.retry.times else "checkpoint"
        message = f"{scheduler.retries_need_client} only while the dashboard or `hpctui wait` runs"
        yield Problem((key,), message, warning=True)


def _restarts_itself(spec: JobSpec, scheduler: Scheduler) -> bool:
    """Whether the job can queue itself again, and its tries need no more: none grows, and none follows a kill."""
    retried = set(spec.retry.on if spec.retry and spec.retry.times else ())
    return bool(scheduler.dialect.again) and retried <= {"failure"}


def _growth_problems(spec: JobSpec) -> Iterator[Problem]:
    for key in ("memory", "time") if spec.retry else ():
        if (asked := getattr(spec, key)) and (most := getattr(spec.retry, f"max_{key}")) and most < asked:
            yield Problem(("retry", f"max_{key}"), f"is less than the job's own {key}, which is {asked}; raise it")
