"""Finds the most that a job's queue can give it."""

from collections.abc import Iterable, Sequence

from hpctui.model.capacity import Ceiling, CeilingRule
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec


def ceiling_for(spec: JobSpec, rules: Sequence[CeilingRule], site: Site) -> Ceiling:
    """Return the lowest of the ceilings for this job. Time and memory are given only for one with retries.

    A limit below what the job asks for is passed over: either another overrides it, or the job never starts.
    """
    found = [
        rule.ceiling
        for rule in rules
        if _names(rule.queues, spec.queue) and _names(rule.qos, spec.qos) and _names(rule.accounts, spec.account)
    ]
    jobs = _lowest((each.jobs for each in found), 1)
    if not (spec.retry and spec.retry.times):
        return Ceiling(jobs=jobs)
    return Ceiling(
        _lowest([*(each.time for each in found), site.limits(spec).max_time], spec.time),
        _lowest([*(each.memory for each in found), site.node_of(spec).memory], spec.memory),
        jobs,
        kills_shell=spec.retry.covers("memory") and any(each.kills_shell for each in found),
    )


def _names(listed: tuple[str, ...] | None, given: str | None) -> bool:
    return listed is None or any(name in listed for name in (given or "").split(","))


def _lowest(limits: Iterable[int | None], asked: int | None) -> int:
    return min((int(limit) for limit in limits if limit and limit >= (asked or 0)), default=0)
