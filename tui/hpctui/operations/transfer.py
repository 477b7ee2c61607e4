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
_SWEEP = "find {}/ -maxdepth 1 -type f -name '.hpctui-????????.part' -mmin +20 -delete 2>/dev/null"
"""Removes what a killed upload left. One that is under way adds to its part more often than that."""
_WALK = """walk() {
    local each
    if [[ -d $1 && ! -L $1 ]]; then for each in "$1"/*; do walk "$each"; done; else describe "$1"; fi
}"""


class FileFingerprint(Struct, frozen=True):
    """Two files that are equal need no transfer."""

    digest: str
    size: int
    runnable: bool


class _Meter:
    """Reports at most once a second."""

    def __init__(self, verb: str, files: Sequence[FileFingerprint], progress: Progress) -> None:
        self._verb, self._progress, self._total = verb, progress, sum(file.size for file in files)
        self._moved, self._said = 0, time.monotonic()

    def add(self, name: str, size: int) -> None:
        self._moved += size
        if time.monotonic() - self._said > 1:
            self._said = time.monotonic()
            self._progress(f"{self._verb} {name}: {self._moved / 1e6:,.0f} of {self._total / 1e6:,.0f} MB")


async def upload(session: ClusterSession, workflow: Workflow, workdir: str, progress: Progress) -> None:
    if not workflow.upload:
        return
    home = Path(workflow.folder)
    here = await asyncio.to_thread(lambda: {name: _describe(home / name) for name in _uploads(workflow)})
    folders = {posixpath.dirname(f"./{name}") for name in here}
    calls = [*(_SWEEP.format(quote(each)) for each in folders), *(f"describe {quote(f'./{name}')}" for name in here)]
    there = await _listing(session, workdir, calls)
    changed = {name: file for name, file in here.items() if there.get(name) != file}
    meter = _Meter("uploading", list(changed.values()), progress)
    for name, file in changed.items():
        await _put(session, home / name, posixpath.join(workdir, name), file, meter)
    progress(f"uploaded {plural(len(changed), 'file')}; {len(here) - len(changed)} unchanged")


def _uploads(workflow: Workflow) -> Iterator[str]:
    home = Path(workflow.folder)
    for entry in workflow.upload:
        if not (paths := [home / entry] if (home / entry).exists() else sorted(home.glob(entry))):
            raise BadInput(f"upload: there is no {home / entry}")
        for path in paths:
            inside = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
            for file in sorted(inside) if path.is_dir() else [path]:
                if file.is_file() and RUNS not in (relative := file.relative_to(home)).parts:
                    yield relative.as_posix()


async def _put(session: ClusterSession, source: Path, target: str, file: FileFingerprint, meter: _Meter) -> None:
    """Into a part file, which takes the target's name only when it is whole."""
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
    """Into the workflow file's folder or, for another machine's run, the current one. Returns the files that came."""
    if not run.workflow.download:
        raise Refused(f"{run.id} has no `download` key, so there is nothing to fetch; its files are in {run.workdir}")
    home = Path(run.workflow.folder).absolute() if Path(run.workflow.folder).is_dir() else Path.cwd()
    there: dict[str, FileFingerprint] = {}
    unmatched = []
    for entry in run.workflow.download:
        found = await _listing(session, run.workdir, [f'for each in ./{_pattern(entry)}; do walk "$each"; done'])
        there |= found
        unmatched += [] if found else [entry]
    missing = f"nothing in {run.workdir} matches {', '.join(unmatched)}"
    if not there:
        raise Refused(missing)
    if unmatched:
        progress(f"warning: {missing}")
    targets = {name: _inside(home, name) for name in there}
    here = await asyncio.to_thread(lambda: {name: _describe(path) for name, path in targets.items() if path.is_file()})
    changed = {name: file for name, file in there.items() if here.get(name) != file}
    meter = _Meter("fetching", list(changed.values()), progress)
    for name, file in changed.items():
        try:
            await _get(session, run.path(name), targets[name], file, meter)
        except OSError as error:
            raise Refused(f"{targets[name]} cannot be written: {error.strerror}") from error
    progress(f"fetched {plural(len(changed), 'file')} into {home}; {len(there) - len(changed)} unchanged")
    return [targets[name] for name in changed]


def _pattern(entry: str) -> str:
    """Only the wildcards are left to the shell."""
    parts = re.split(r"(\*+|\?|\[[\w!-]+\])", entry.rstrip("/"))
    return "".join(part if at % 2 else quote(part) for at, part in enumerate(parts) if part)


def _inside(home: Path, name: str) -> Path:
    if name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise Refused(f"the cluster named {name}, which is outside {home}; nothing was fetched")
    if not (home / name).parent.resolve().is_relative_to(home.resolve()):
        raise Refused(f"{home / name} is behind a link that leads out of {home}; nothing was fetched")
    return home / name


async def _get(session: ClusterSession, source: str, target: Path, file: FileFingerprint, meter: _Meter) -> None:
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


def _describe(path: Path) -> FileFingerprint:
    try:
        with path.open("rb") as stream:
            return FileFingerprint(
                hashlib.file_digest(stream, "sha256").hexdigest(), stream.tell(), os.access(path, os.X_OK)
            )
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from error


async def _listing(session: ClusterSession, workdir: str, calls: Iterable[str]) -> dict[str, FileFingerprint]:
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
