"""Reading what a selection has made: its logs and its graph."""

from collections.abc import AsyncIterator, Callable

from hpctui.api.client import Client
from hpctui.api.workflows import GraphFormat
from hpctui.model.errors import Refused
from hpctui.model.job import LIVE, JobStatus
from hpctui.model.run import Stream
from hpctui.model.selection import Selection
from hpctui.operations.log_stream import follow_log, stream_logs
from hpctui.state.grouping import split_into_tasks


def log_bytes(
    client: Client,
    selection: Selection,
    *,
    stderr: bool,
    tail: int | None,
    follow: bool,
    warn: Callable[[str], object],
    attempt: int | None = None,
) -> AsyncIterator[bytes]:
    """Yield the selected tasks' logs or, with `follow`, one task's log until it has ended.

    With `attempt`, they are the logs of that try, counted from 1.
    """
    session = client.session(selection.cluster)
    stream: Stream = "err" if stderr else "out"
    jobs = selection.jobs if attempt is None else _numbered_tries(client, selection, attempt)
    if follow and (attempt is None or any(job.state in LIVE for job in jobs)):
        return follow_log(session, selection, stream, tail, warn)
    return stream_logs(session, jobs, stream, tail, warn)


def _numbered_tries(client: Client, selection: Selection, number: int) -> list[JobStatus]:
    """Return that try of each selected task that has had so many, or raise if none has."""
    tries = [client.monitor(selection.cluster).tries_of(task) for task in split_into_tasks(selection.jobs)]
    if not 1 <= number <= (most := max(map(len, tries))):
        raise Refused(f"{selection.title} has no try {number}; its last is try {most}")
    return [each[number - 1] for each in tries if len(each) >= number]


def graph_around(client: Client, selection: Selection, format: GraphFormat) -> str:
    """Return the DAG of the selection's run, or the one around its outside job."""
    # Drawing needs Rich, which the other commands should not wait for.
    from hpctui.drawing.export import pipeline_as
    from hpctui.drawing.pipelines import pipeline_of

    session = client.session(selection.cluster)
    if not (pipeline := pipeline_of(session.snapshot, selection.run, selection.jobs[0].id)):
        raise Refused(f"there is no run or job {selection.title} on {session.name}")
    return pipeline_as(format, pipeline, session.now())
