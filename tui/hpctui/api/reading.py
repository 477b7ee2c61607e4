"""Reading what a selection has made: its logs, its results and its graph."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path

from hpctui.api.client import Client
from hpctui.api.workflows import GraphFormat
from hpctui.model.errors import BadInput, Refused
from hpctui.model.run import Stream
from hpctui.model.selection import Selection
from hpctui.operations.log_stream import follow_log, stream_logs
from hpctui.operations.transfer.fetch import download


def log_bytes(
    client: Client, selection: Selection, *, stderr: bool, tail: int | None, follow: bool, warn: Callable[[str], object]
) -> AsyncIterator[bytes]:
    """Yield the selected tasks' logs or, with `follow`, one task's log until it has ended."""
    session = client.session(selection.cluster)
    stream: Stream = "err" if stderr else "out"
    if follow:
        return follow_log(session, selection, stream, tail)
    return stream_logs(session, selection.jobs, stream, tail, warn)


async def fetch_results(client: Client, selection: Selection, progress: Callable[[str], object]) -> list[Path]:
    """Bring the `download` files of the selection's run to this machine, and return those that came."""
    if not selection.run:
        raise BadInput(f"{selection.title} is not a run of hpctui, so it has no `download` files")
    session = client.session(selection.cluster)
    return await download(session, session.snapshot.runs[selection.run].run, progress)


def graph_around(client: Client, selection: Selection, format: GraphFormat) -> str:
    """Return the DAG of the selection's run, or the one around its outside job."""
    # Drawing needs Rich, which the other commands should not wait for.
    from hpctui.drawing.export import pipeline_as
    from hpctui.drawing.pipelines import pipeline_of

    session = client.session(selection.cluster)
    if not (pipeline := pipeline_of(session.snapshot, selection.run, selection.jobs[0].id)):
        raise Refused(f"there is no run or job {selection.title} on {session.name}")
    return pipeline_as(format, pipeline, session.now())
