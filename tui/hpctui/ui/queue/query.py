"""The filter: words, and terms like `state:failed queue:gpu,debug`."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from hpctui.model.job import JobStatus, State
from hpctui.model.labels import TaskLabels
from hpctui.ui.queue.rows import QueueRow

_FIELDS: dict[str, Callable[[QueueRow], str]] = {
    "cluster": lambda row: row.cluster,
    "state": lambda row: row.job.state,
    "queue": lambda row: row.job.queue,
    "name": lambda row: row.job.name,
    "id": lambda row: row.job.id,
    "run": lambda row: row.job.run,
    "user": lambda row: row.job.user,
    "account": lambda row: row.job.account,
    "node": lambda row: row.job.hosts,
}


def note_words(rows: Iterable[QueueRow]) -> None:
    """Give each row its `words`. This takes longer than a search, so it is done once."""
    for row in rows:
        if not row.words:
            job = row.job
            row.words = f"{job.name} {job.id} {job.queue} {job.title} {job.run} {job.hosts} {job.cause or ''}".lower()


def matching(query: str, rows: list[QueueRow], labels: Mapping[str, TaskLabels] | None = None) -> list[QueueRow]:
    """Return those of these single jobs' rows that match every term.

    A key's value matches at the start, so that the list narrows as it is typed. With a run's `labels`, a word also
    picks the tasks that have it in their label or parameters.
    """
    for term in query.lower().split():
        key, colon, value = term.partition(":")
        if colon and (field := _FIELDS.get(key)):
            values = tuple(filter(None, value.split(","))) or ("",)
            rows = [row for row in rows if field(row).lower().startswith(values)]
        else:
            note_words(rows)
            states = {state for state in State if state.startswith(term)}
            own = {name: each.containing(term) for name, each in (labels or {}).items()}
            rows = [
                row if whole else QueueRow(row.cluster, row.job.only(tasks))
                for row in rows
                if (whole := term in row.words or (states and row.job.state in states))
                or (own and (tasks := row.job.indices & own[row.job.name]))
            ]
    return rows


def matching_jobs(
    query: str, cluster: str, jobs: Sequence[JobStatus], labels: Mapping[str, TaskLabels] | None = None
) -> Sequence[JobStatus]:
    """Return the `matching` ones among the jobs of a run, an array or a DAG, which have no rows of their own."""
    return [row.job for row in matching(query, [QueueRow(cluster, job) for job in jobs], labels)] if query else jobs
