"""Moving a workflow's files to the cluster and back, through the shell."""

import asyncio
import hashlib
import os
import posixpath
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from hpctui.model.errors import BadInput, Error, Refused
from hpctui.model.run import RUNS, PlannedRun
from hpctui.model.shell import Command, quote, script_via_stdin
from hpctui.model.text import plural
from hpctui.model.workflow import Workflow
from hpctui.tracking.session import ClusterSession

Progress = Callable[[str], object]
TRANSFER_BYTES = 4 << 20

_DESCRIBE = """describe() {
    local sum
    [[ -f $1 && $1 != */.hpctui-????????.part ]] || return 0
    sum=$(sha256sum <"$1" 2>/dev/null || shasum -a 256 <"$1") || exit
    printf '%s %s %s %s\\0' "${sum%% *}" $(wc -c <"$1") $([[ -x $1 ]] && echo x || echo -) "$1"
}"""
_REMOVE_STALE_PARTS = "find {}/ -maxdepth 1 -type f -name '.hpctui-????????.part' -mmin +20 -delete 2>/dev/null"
"""Removes the part files of killed uploads. A live upload writes to its part more often than every 20 minutes."""
_WALK = """walk() {
    local each
    if [[ -d $1 && ! -L $1 ]]; then for each in "$1"/*; do walk "$each"; done; else describe "$1"; fi
}"""


class FileFingerprint(Struct, frozen=True):
    """A file's checksum, size and executable bit. A file with the same fingerprint on both sides needs no transfer."""

    digest: str
    size: int
    runnable: bool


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


async def upload(session: ClusterSession, workflow: Workflow, workdir: str, progress: Progress) -> None:
    """Copy the workflow's `upload` files to the workdir, except those that are unchanged."""
    if not workflow.upload:
        return
    home = Path(workflow.folder)
    local = await asyncio.to_thread(lambda: {name: _fingerprint(home / name) for name in _upload_names(workflow)})
    folders = {posixpath.dirname(f"./{name}") for name in local}
    calls = [
        *(_REMOVE_STALE_PARTS.format(quote(each)) for each in folders),
        *(f"describe {quote(f'./{name}')}" for name in local),
    ]
    remote = await _remote_fingerprints(session, workdir, calls)
    changed = {name: file for name, file in local.items() if remote.get(name) != file}
    meter = _Meter("uploading", list(changed.values()), progress)
    for name, file in changed.items():
        await _upload_file(session, home / name, posixpath.join(workdir, name), file, meter)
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


async def _upload_file(
    session: ClusterSession, source: Path, target: str, file: FileFingerprint, meter: _Meter
) -> None:
    """Upload one file into a part file, which takes the target's name only when it is whole."""
    folder = posixpath.dirname(target)
    part, digest = quote(f"{folder}/.hpctui-{secrets.token_hex(4)}.part"), hashlib.sha256()
    add = f"mkdir -p {quote(folder)} && cat >>{part}"
    finish = f"""{add} || exit
[[ -d {quote(target)} ]] && echo 'it is a folder there' >&2 && exit 1
(($(wc -c <{part}) == {file.size})) || exit
chmod {"+x" if file.runnable else "a-x"} {part} && mv -f {part} {quote(target)}"""
    try:
        with source.open("rb") as stream:
            for start in range(0, file.size or 1, TRANSFER_BYTES):
                digest.update(data := await asyncio.to_thread(stream.read, TRANSFER_BYTES))
                last = start + TRANSFER_BYTES >= file.size
                if last and digest.hexdigest() != file.digest:
                    raise Refused(f"nothing was submitted, because {source} changed while it was being uploaded")
                reply = await session.run(Command(finish if last else add, 600, data, f"upload {target}"), slow=True)
                if reply.code:
                    raise Refused(f"nothing was submitted, because {target} cannot be written: {reply.error_message}")
                meter.add(source.name, len(data))
    except BaseException:
        with suppress(Error, TimeoutError):
            if session.link.connected:
                await asyncio.wait_for(session.run(Command(f"rm -f {part}"), slow=True), 10)
        raise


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
        found = await _remote_fingerprints(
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
        lambda: {name: _fingerprint(path) for name, path in targets.items() if path.is_file()}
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


def _fingerprint(path: Path) -> FileFingerprint:
    try:
        with path.open("rb") as stream:
            return FileFingerprint(
                hashlib.file_digest(stream, "sha256").hexdigest(), stream.tell(), os.access(path, os.X_OK)
            )
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from error


async def _remote_fingerprints(
    session: ClusterSession, workdir: str, calls: Iterable[str]
) -> dict[str, FileFingerprint]:
    """Run these calls of `describe` and `walk` in the workdir, and return each file's fingerprint by its name."""
    lines = [
        f"cd {quote(workdir)} || exit",
        "shopt -s nullglob dotglob; shopt -s globstar 2>/dev/null",
        _DESCRIBE,
        _WALK,
        *calls,
    ]
    reply = await session.run(script_via_stdin(lines, "compare files", 3600), slow=True)
    if reply.code:
        raise Refused(f"the files in {workdir} cannot be listed: {reply.error_message}")
    fields = (os.fsdecode(record).split(" ", 3) for record in reply.stdout.split(b"\0")[:-1])
    return {
        name.removeprefix("./"): FileFingerprint(digest, int(size), mode == "x") for digest, size, mode, name in fields
    }
