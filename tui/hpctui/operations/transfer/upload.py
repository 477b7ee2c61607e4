"""Which of a workflow's files go to the cluster."""

import asyncio
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from hpctui.model.errors import BadInput
from hpctui.model.run import RUNS
from hpctui.model.shell import quote
from hpctui.model.text import plural
from hpctui.model.workflow import Workflow
from hpctui.operations.transfer.fingerprints import fingerprint, remote_fingerprints
from hpctui.operations.transfer.sending import Outgoing, send_files
from hpctui.tracking.session import ClusterSession

Progress = Callable[[str], object]


async def upload(session: ClusterSession, workflow: Workflow, workdir: str, progress: Progress) -> None:
    """Copy the workflow's `upload` files to the workdir, except those that are unchanged."""
    if not workflow.upload:
        return
    home = Path(workflow.folder)
    local = await asyncio.to_thread(lambda: {name: fingerprint(home / name) for name in _upload_names(workflow)})
    remote = await remote_fingerprints(session, workdir, [f"describe {quote(f'./{name}')}" for name in local])
    changed = {name: file for name, file in local.items() if remote.get(name) != file}
    files = [Outgoing(name, (home / name).resolve(), (home / name).stat().st_mode & 0o777) for name in changed]
    await send_files(session, files, workdir)
    progress(f"uploaded {plural(len(changed), 'file')}; {len(local) - len(changed)} unchanged")


def _upload_names(workflow: Workflow) -> Iterator[str]:
    """Yield each file that `upload` names, relative to the workflow's folder."""
    home = Path(workflow.folder)
    for entry in workflow.upload_paths:
        if not (paths := [home / entry] if (home / entry).exists() else sorted(home.glob(entry))):
            raise BadInput(f"upload: there is no {home / entry}")
        for path in paths:
            inside = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
            for file in sorted(inside) if path.is_dir() else [path]:
                if file.is_file() and RUNS not in (relative := file.relative_to(home)).parts:
                    yield relative.as_posix()
