"""ClassAd expressions that pick jobs."""

from collections.abc import Sequence

from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus


def any_attribute_in(attributes: Sequence[str], numbers: set[int]) -> str:
    """Return a constraint that holds if one of the attributes is among the numbers."""
    listed = ",".join(map(str, sorted(numbers)))
    return " || ".join(f"member({name} ?: -1, {{{listed}}})" for name in attributes)


def identity(job: JobStatus) -> str:
    """Return a constraint that matches all tasks of this job and no other job.

    It is never the id alone, because another access point has other jobs under the same numbers.
    """
    if job.token and not job.dag:
        script = f"/{job.run}/try[0-9]+/scripts/{job.token.replace('.', '[.]')}[.][a-z]+$"
        return f'regexp("{script}", HpctuiScript ?: "")'
    return f"ClusterId == {job.id.partition('.')[0]} && QDate == {job.submitted or 'QDate'}"


def selection(alike: Sequence[JobStatus]) -> str:
    """Return a constraint for exactly these tasks of one job."""
    first = alike[0]
    if first.token and first.tasks is None:
        return f"({identity(first)})"
    slot = "HpctuiSlot" if first.token else "ProcId"
    ranges = IndexSet.union(job.indices if job.token else _processes(job) for job in alike).ranges
    terms = [f"{slot} >= {low} && {slot} <= {high}" for low, high in ranges if low < high]
    if single := [str(low) for low, high in ranges if low == high]:
        terms.append(f"member({slot}, {{{','.join(single)}}})")
    return f"({identity(first)} && ({' || '.join(terms)}))"


def _processes(job: JobStatus) -> IndexSet:
    """The job's process numbers. A row of several tasks has no `raw_id`, and its slots are its processes."""
    return IndexSet.parse(job.raw_id.partition(".")[2]) if job.raw_id else job.indices
