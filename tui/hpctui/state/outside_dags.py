"""Puts the jobs of an outside DAG together with its nodes."""

from collections import defaultdict
from collections.abc import Iterable

from hpctui.model.job import ENDED, JobStatus, State


def jobs_by_node(dagman: JobStatus, jobs: Iterable[JobStatus]) -> dict[str, list[JobStatus]]:
    """Return the rows of each node's latest job. A node that has had none gets a row with no id, which says why."""
    found: dict[str, list[JobStatus]] = defaultdict(list)
    for job in sorted((job for job in jobs if job.dag == dagman.id), key=lambda job: (len(job.id), job.id)):
        found[job.name] = [*(each for each in found[job.name] if each.id == job.id), job]
    parents, passed, frontier = dict(dagman.nodes_of_dag), set[str](), list(found)
    while frontier:
        new = set(parents.get(frontier.pop(), ())) - passed
        passed |= new
        frontier += new

    def without_job(name: str) -> JobStatus:
        if name in passed or dagman.state is State.DONE:
            state, reason = State.SKIPPED, "DAGMan submitted no job for it"
        elif dagman.state in ENDED:
            state, reason = State.BLOCKED, "DAGMan ended without it"
        else:
            state, reason = State.WAITING, "DAGMan has not submitted it yet"
        return JobStatus("", name, state, reason=reason, user=dagman.user, dag=dagman.id)

    return {name: found.get(name) or [without_job(name)] for name in parents} | found
