"""Bringing a run's results to this machine."""

import asyncio
import hashlib
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from hpctui.model.errors import Refused
from hpctui.model.run import PlannedRun
from hpctui.model.shell import Command, quote
from hpctui.model.text import plural
from hpctui.operations.transfer.fingerprints import FileFingerprint, fingerprint, remote_fingerprints
from hpctui.tracking.session import ClusterSession

Progress = Callable[[str], object]
TRANSFER_BYTES = 4 << 20


class _Meter:
    """Counts the bytes of a transfer, and reports its progress at most once a second."""

    def __init__(self, verb: str, files: Sequence[FileFingerprint], progress: Progress) -> None:
        self._verb, self._progress, self._total = verb, progress, sum(file.size for file in files)
        self._moved, self._reported_at = 0, time.monotonic()

    def add(self, name: str, size: int) -> None:
        """Count `size` more bytes of the file `name`."""
        self._moved += size
        if time.monotonic() - self._reported_at > 1:
            self._reported_at = time.monotonic()
            self._progress(f"{self._verb} {name}: {self._moved / 1e6:,.0f} of {self._total / 1e6:,.0f} MB")


async def download(session: ClusterSession, run: PlannedRun, progress: Progress) -> list[Path]:
    """Fetch a run's `download` files that have changed, and return their paths.

    They go into the workflow file's folder or, for another machine's run, the current one.
    """
    if not run.workflow.download:
        raise Refused(f"{run.id} has no `download` key, so there is nothing to fetch; its files are in {run.workdir}")
    home = Path(run.workflow.folder).absolute() if Path(run.workflow.folder).is_dir() else Path.cwd()
    remote: dict[str, FileFingerprint] = {}
    unmatched = []
    for entry in run.workflow.download:
        found = await remote_fingerprints(
            session, run.workdir, [f'for each in ./{_quote_glob(entry)}; do walk "$each"; done']
        )
        remote |= found
        unmatched += [] if found else [entry]
    missing = f"nothing in {run.workdir} matches {', '.join(unmatched)}"
    if not remote:
        raise Refused(missing)
    if unmatched:
        progress(f"warning: {missing}")
    targets = {name: _path_inside(home, name) for name in remote}
    local = await asyncio.to_thread(
        lambda: {name: fingerprint(path) for name, path in targets.items() if path.is_file()}
    )
    changed = {name: file for name, file in remote.items() if local.get(name) != file}
    meter = _Meter("fetching", list(changed.values()), progress)
    for name, file in changed.items():
        try:
            await _download_file(session, run.path(name), targets[name], file, meter)
        except OSError as error:
            raise Refused(f"{targets[name]} cannot be written: {error.strerror}") from error
    progress(f"fetched {plural(len(changed), 'file')} into {home}; {len(remote) - len(changed)} unchanged")
    return [targets[name] for name in changed]


def _quote_glob(entry: str) -> str:
    """Quote a pattern for the shell, except for its wildcards."""
    parts = re.split(r"(\*+|\?|\[[\w!-]+\])", entry.rstrip("/"))
    return "".join(part if at % 2 else quote(part) for at, part in enumerate(parts) if part)


def _path_inside(home: Path, name: str) -> Path:
    """Return `home / name`, or raise if that leads out of `home`."""
    if name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise Refused(f"the cluster named {name}, which is outside {home}; nothing was fetched")
    if not (home / name).parent.resolve().is_relative_to(home.resolve()):
        raise Refused(f"{home / name} is behind a link that leads out of {home}; nothing was fetched")
    return home / name


async def _download_file(
    session: ClusterSession, source: str, target: Path, file: FileFingerprint, meter: _Meter
) -> None:
    """Download one file, which replaces the target only if its checksum is right."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hpctui-") as folder:
        part, digest = Path(folder, "part"), hashlib.sha256()
        with part.open("wb") as stream:
            for start in range(0, file.size, TRANSFER_BYTES):
                script = f"tail -c +{start + 1} <{quote(source)} | head -c {min(TRANSFER_BYTES, file.size - start)}"
                data = (await session.run(Command(script, 600, label=f"fetch {source}"), slow=True)).stdout
                digest.update(data)
                await asyncio.to_thread(stream.write, data)
                meter.add(target.name, len(data))
        if digest.hexdigest() != file.digest:
            raise Refused(f"{source} changed while it was being fetched; fetch again once its job has ended")
        mode = part.stat().st_mode
        part.chmod(mode | (mode & 0o444) >> 2 if file.runnable else mode)
        part.replace(target)
