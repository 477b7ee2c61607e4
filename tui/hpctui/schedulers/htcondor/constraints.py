"""ClassAd expressions that pick jobs."""

from collections.abc import Sequence

from hpctui.model.indices import IndexSet
from hpctui.model.job import Job


def among(attributes: Sequence[str], numbers: set[int]) -> str:
    listed = ",".join(map(str, sorted(numbers)))
    return " || ".join(f"member({name} ?: -1, {{{listed}}})" for name in attributes)


def identity(job: Job) -> str:
    """Never the id alone: another access point has other jobs under the same numbers."""
    if job.token:
        script = f"/{job.run}/try[0-9]+/scripts/{job.token.replace('.', '[.]')}[.][a-z]+$"
        return f'regexp("{script}", HpctuiScript ?: "")'
    return f"ClusterId == {job.id} && QDate == {job.submitted or 'QDate'}"


def selection(alike: Sequence[Job]) -> str:
    """A constraint for exactly these tasks of one job."""
    first = alike[0]
    if first.tasks is None:
        return f"({identity(first)})"
    ranges = IndexSet.union(job.indices for job in alike).ranges
    slot = "(HpctuiSlot ?: ProcId)"
    terms = [f"{slot} >= {low} && {slot} <= {high}" for low, high in ranges if low < high]
    if single := [str(low) for low, high in ranges if low == high]:
        terms.append(f"member({slot}, {{{','.join(single)}}})")
    return f"({identity(first)} && ({' || '.join(terms)}))"
