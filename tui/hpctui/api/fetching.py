"""Bringing a run's results to this machine."""

import os
from collections.abc import Sequence
from pathlib import Path

from hpctui.api.client import Client
from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import BadInput
from hpctui.model.selection import Selection
from hpctui.operations.transfer.fetch import FetchReport, default_folder, fetch


async def fetch_results(
    client: Client,
    selection: Selection,
    paths: Sequence[str] = (),
    to: str | os.PathLike[str] | None = None,
    on_conflict: OnConflict = None,
) -> FetchReport:
    """Bring the results of the selection's run here: those among `paths`, or else its `download` files."""
    if not selection.run:
        raise BadInput(f"{selection.title} is not a run of hpctui, so it has no results to fetch")
    session = client.session(selection.cluster)
    run = session.snapshot.runs[selection.run].run
    folder = default_folder(run) if to is None else Path(to).expanduser().absolute()
    return await fetch(session, run, paths, folder, on_conflict)


def fetch_defaults(client: Client, selection: Selection) -> tuple[str, Sequence[str], Path]:
    """Return the workdir of the selection's run, its `download` patterns, and the folder that they go into."""
    run = client.session(selection.cluster).snapshot.runs[selection.run].run
    return run.workdir, run.workflow.download, default_folder(run)
