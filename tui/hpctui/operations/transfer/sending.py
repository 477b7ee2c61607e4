"""Sends files to a folder on the cluster, as one tar stream."""

import asyncio
import hashlib
import io
import os
import re
import stat
import tarfile
from collections.abc import Iterator, Sequence
from importlib.resources import files as package_files

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.shell import Command, quote
from hpctui.model.text import plural
from hpctui.operations.transfer.meter import Meter, metered
from hpctui.tracking.session import ClusterSession

CHUNK_BYTES = 1 << 20
STALL_TIMEOUT = 600
"""Seconds for which a transfer may stand still."""

UNPACK = package_files(__package__).joinpath("unpack.sh").read_text()


class Outgoing(Struct, frozen=True):
    """A file, link or folder to send. A link goes as a link, and a folder without what it holds."""

    name: str
    """Its path inside the folder on the cluster."""
    source: str
    """Its path here. Making a `Path` of each would slow an upload of many small files."""
    mode: int
    """Its permissions there, whatever the umask. A folder that is there already keeps its own."""
    seen: os.stat_result | None = None
    """Its `lstat`, if the caller has one. The file must not have changed since."""


class ChangedWhileRead(Refused):
    """A file changed before all of it had been read, so none of the files arrived."""

    def __init__(self, source: str) -> None:
        super().__init__(f"{source} changed while it was being uploaded; try again once nothing writes to it")


async def send_files(
    session: ClusterSession, files: Sequence[Outgoing], folder: str, *, hashed: bool = False
) -> dict[str, str]:
    """Put files into a folder on the cluster, which is made if need be. With `hashed`, return each one's SHA-256.

    They take their names, and replace what has them, only once all have arrived. They keep their times of change, in
    whole seconds. Folders that are not listed follow the umask.
    """
    if not files:
        return {}
    states = await asyncio.to_thread(lambda: [file.seen or _state(file.source) for file in files])
    total_files = sum(not stat.S_ISDIR(state.st_mode) for state in states)
    total_bytes = sum(state.st_size for state in states if stat.S_ISREG(state.st_mode))
    label = f"upload {plural(total_files, 'file')} to {folder}"
    command = Command(f"{UNPACK}\nunpack {quote(folder)}", STALL_TIMEOUT, label=label)
    async with metered(session, "uploading", total_files, total_bytes) as meter, session.pipe(command) as pipe:
        archive = _Archive(files, states, meter, hashed)
        while not pipe.ended and (chunk := await asyncio.to_thread(archive.read)):
            await pipe.write(chunk)
        if (reply := await pipe.finish()).code:
            cause = reply.stderr.decode(errors="replace").strip().partition("\n")[0] or reply.error_message
            cause = re.sub("Wrote only .*", "No space left on the disk, or in your quota", cause)  # GNU tar's words
            raise Refused(f"nothing was submitted, as the upload to {folder} failed: {cause}")
    return archive.digests


class _Archive:
    """The tar stream of some files, which is made as it is read."""

    def __init__(self, files: Sequence[Outgoing], states: Sequence[os.stat_result], meter: Meter, hashed: bool) -> None:
        self.digests: dict[str, str] = {}
        self._meter, self._hashed = meter, hashed
        self._pieces = self._all_pieces(files, states)

    def read(self) -> bytes:
        """Return the stream's next chunk, or nothing at its end."""
        pieces, size = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size + len(piece)) >= CHUNK_BYTES:
                break
        return b"".join(pieces)

    def _all_pieces(self, files: Sequence[Outgoing], states: Sequence[os.stat_result]) -> Iterator[bytes]:
        for file, state in zip(files, states, strict=True):
            try:
                yield from self._entry(file, state)
            except OSError as error:
                raise _unreadable(file.source, error) from error
            self._meter.files += not stat.S_ISDIR(state.st_mode)
        yield tarfile.TarInfo("whole").tobuf(tarfile.GNU_FORMAT) + bytes(2 * tarfile.BLOCKSIZE)

    def _entry(self, file: Outgoing, state: os.stat_result) -> Iterator[bytes]:
        header = tarfile.TarInfo(f"files/{file.name}")
        header.mode, header.mtime = file.mode, state.st_mtime_ns // 10**9
        if stat.S_ISREG(state.st_mode):
            header.size = state.st_size
        elif stat.S_ISLNK(state.st_mode):
            header.type, header.linkname = tarfile.SYMTYPE, os.readlink(file.source)  # noqa: PTH115
        elif stat.S_ISDIR(state.st_mode):
            header.type, header.mode = tarfile.DIRTYPE, file.mode | 0o700  # Or it could not be moved.
        else:
            raise Refused(f"{file.source} cannot be uploaded, as it is not a file, a link or a folder")
        yield header.tobuf(tarfile.GNU_FORMAT)  # Unlike pax, it carries a name's bytes as they are.
        if header.isreg():
            yield from self._contents(file, state)

    def _contents(self, file: Outgoing, state: os.stat_result) -> Iterator[bytes]:
        digest, left = hashlib.sha256(), state.st_size
        with io.FileIO(file.source) as stream:
            while left and (data := stream.read(min(left, CHUNK_BYTES))):
                left -= len(data)
                self._meter.bytes += len(data)
                if self._hashed:
                    digest.update(data)
                yield data
            if left or _version(os.fstat(stream.fileno())) != _version(state):
                raise ChangedWhileRead(file.source)
        if self._hashed:
            self.digests[file.name] = digest.hexdigest()
        yield bytes(-state.st_size % tarfile.BLOCKSIZE)


def _version(state: os.stat_result) -> tuple[int, ...]:
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def _state(source: str) -> os.stat_result:
    try:
        return os.lstat(source)
    except OSError as error:
        raise _unreadable(source, error) from error


def _unreadable(source: str, error: OSError) -> Refused:
    return Refused(f"{source} cannot be read: {error.strerror}")
