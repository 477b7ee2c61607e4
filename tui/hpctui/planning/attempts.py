"""Divides the tasks of a job into attempts: by what they ask for, and within the scheduler's limits on arrays."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from hpctui.launchers.layout import with_task_layout
from hpctui.model.capacity import CeilingRule
from hpctui.model.indices import IndexSet
from hpctui.model.request import Request, request_values
from hpctui.model.run import Attempt
from hpctui.model.settings import ClusterSettings
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.planning.ceilings import ceiling_for
from hpctui.schedulers.base import Scheduler

Requests = Mapping[Request, IndexSet | None]
"""Some tasks of a job, by what they ask for in place of the job's own. A job that is no array has None."""


class Destination(Struct, frozen=True):
    """Where a workflow is to run: the scheduler, the site, the cluster's settings, and what it says of itself."""

    scheduler: Scheduler
    site: Site = Site()
    cluster: ClusterSettings = ClusterSettings()
    array_limit: int | None = None
    controller: str = ""
    checks_after: bool = False
    """These two are as in `Plan`."""
    ceilings: tuple[CeilingRule, ...] = ()


def written_requests(spec: JobSpec, tasks: IndexSet | None) -> Requests:
    """Return these tasks by the request that their parameters give them."""
    if not (spec.varying and spec.indices and tasks):
        return {(): tasks}
    groups = defaultdict(list)
    for index, *values in zip(spec.indices, *map(spec.each_filled, spec.varying.values()), strict=True):
        groups[tuple(zip(spec.varying, values, strict=True))].append(index)
    alike = defaultdict[Request, list[int]](list)
    for request, indices in groups.items():
        alike[tuple((key, str(value)) for key, value in request_values(request).items())] += indices
    return {request: found for request, indices in alike.items() if (found := tasks & IndexSet.of(indices))}


def job_attempts(whole: Attempt, spec: JobSpec, requests: Requests, to: Destination, site: Site) -> list[Attempt]:
    """Return the attempts that hold these tasks of a job. `whole` is the one attempt that would hold them all."""
    if spec.verbatim:
        return [replace(whole, tasks=tasks) for tasks in requests.values()]
    pack_size = spec.pack.tasks if spec.pack and spec.indices else 0
    parts = [
        replace(whole, tasks=part, request=_with_layout(request, spec, site), pack_size=pack_size, ceiling=ceiling)
        for request, tasks in requests.items()
        for ceiling in [ceiling_for(replace(spec, **request_values(request)), to.ceilings, site)]
        for part in (_split_array(tasks, pack_size, to, ceiling.jobs) if tasks else [None])
    ]
    for at, part in enumerate(parts, 1):
        token = whole.token + f".part{at}" * (len(parts) > 1)
        parts[at - 1] = _with_slots(replace(part, token=token, claim=whole.claim or token), to)
    return parts


def _with_layout(request: Request, spec: JobSpec, site: Site) -> Request:
    """Add the numbers of tasks and nodes that follow from a request."""
    if not request:
        return request
    asked = replace(spec, **request_values(request))
    laid_out = with_task_layout(asked, site)
    added = (key for key in ("tasks", "nodes") if getattr(laid_out, key) != getattr(asked, key))
    return (*request, *((key, str(getattr(laid_out, key))) for key in added))


def _split_array(tasks: IndexSet, pack_size: int, to: Destination, submit_limit: int) -> Iterator[IndexSet]:
    """Split an array's tasks into parts that are within every size limit.

    A feeder takes one place under the scheduler's submit limit. Two parts share the rest, to keep it filled.
    """
    limits = [to.array_limit, to.site.max_array]
    if not to.scheduler.submits_whole_plans:
        fits = not submit_limit or len(tasks) <= (submit_limit - 1) * (pack_size or 1)
        limits += [to.cluster.max_jobs, None if fits else max(1, (submit_limit - 1) // 2)]
    size = min([*(limit * (pack_size or 1) for limit in limits if limit), len(tasks)])
    indices, longest = iter(tasks), None if pack_size else to.scheduler.longest_index_list
    for _ in range(0, len(tasks), size):
        part = tasks if size == len(tasks) else IndexSet.of(itertools.islice(indices, size))
        if longest and _keeps_indices(part, to) and len(part.with_step()) > longest:
            yield from part.split_text(longest)
        else:
            yield part


def _keeps_indices(tasks: IndexSet, to: Destination) -> bool:
    """Whether the scheduler takes an array with these very indices."""
    limit = to.array_limit or to.site.max_array
    return to.scheduler.accepts_indices(tasks) and (limit is None or tasks.last < to.scheduler.first_slot + limit)


def _with_slots(attempt: Attempt, to: Destination) -> Attempt:
    """Choose the attempt's slots. Tasks keep their own indices if the scheduler accepts those."""
    first, tasks = to.scheduler.first_slot, attempt.tasks
    if tasks is None or (_keeps_indices(tasks, to) and not attempt.pack_size):
        return attempt
    if len(tasks.ranges) == 1 and not attempt.pack_size:
        return replace(attempt, shift=first - tasks.first)
    return replace(attempt, shift=first, gapless=True)
