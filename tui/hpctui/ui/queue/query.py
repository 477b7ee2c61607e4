"""The filter: words, and terms like `state:failed queue:gpu,debug`."""

from collections.abc import Callable, Sequence

from hpctui.model.job import JobStatus, State

_FIELDS: dict[str, Callable[[JobStatus], str]] = {
    "state": lambda job: job.state,
    "queue": lambda job: job.queue,
    "name": lambda job: job.name,
    "id": lambda job: job.id,
    "run": lambda job: job.run,
    "user": lambda job: job.user,
    "account": lambda job: job.account,
    "node": lambda job: job.hosts,
}


def matching(query: str, cluster: str, jobs: Sequence[JobStatus]) -> Sequence[JobStatus]:
    """Return the jobs that match every term.

    A key's value matches at the start, so that the list narrows as it is typed.
    """
    for term in query.lower().split():
        key, colon, value = term.partition(":")
        values = tuple(filter(None, value.split(","))) or ("",)
        if colon and key == "cluster":
            jobs = jobs if cluster.lower().startswith(values) else ()
        elif colon and (field := _FIELDS.get(key)):
            jobs = [job for job in jobs if field(job).lower().startswith(values)]
        else:
            states = {state for state in State if state.startswith(term)}
            jobs = [
                job
                for job in jobs
                if term in f"{job.name} {job.id} {job.run} {job.queue} {job.hosts} {job.cause or ''}".lower()
                or job.state in states
            ]
    return jobs
