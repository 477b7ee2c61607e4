"""The filter: words, and terms like `state:failed queue:gpu,debug`."""

from collections.abc import Callable, Mapping, Sequence

from hpctui.model.job import JobStatus, State
from hpctui.model.labels import TaskLabels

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


def _other_words(job: JobStatus) -> str:
    return f"{job.title} {job.run} {job.hosts} {job.cause or ''}".lower()


def matching(
    query: str, cluster: str, jobs: Sequence[JobStatus], labels: Mapping[str, TaskLabels] | None = None
) -> Sequence[JobStatus]:
    """Return the jobs that match every term.

    A key's value matches at the start, so that the list narrows as it is typed. With a run's `labels`, a word also
    picks the tasks that have it in their label or parameters.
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
            own = {name: each.containing(term) for name, each in (labels or {}).items()}
            jobs = [
                job if whole else job.only(tasks)
                for job in jobs
                if (
                    whole := term in f"{job.name} {job.id} {job.queue}".lower()
                    or job.state in states
                    or ((job.title or job.run or job.hosts or job.cause) and term in _other_words(job))
                )
                or (own and (tasks := job.indices & own[job.name]))
            ]
    return jobs
