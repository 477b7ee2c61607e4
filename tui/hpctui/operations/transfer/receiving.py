"""Receives files from a folder on the cluster, as one tar stream."""

import asyncio
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Self, cast

from hpctui.model.errors import Refused
from hpctui.model.shell import Command, quote, words
from hpctui.model.text import plural
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.digests import names_matching_digests
from hpctui.operations.transfer.listing import FOLLOWING_STAMPS
from hpctui.operations.transfer.meter import Meter, metered
from hpctui.operations.transfer.sending import STALL_TIMEOUT
from hpctui.runfolder.file_stamps import parse_stamps, read_digests
from hpctui.tracking.session import ClusterSession

# The stamps after the stream show which files changed or went meanwhile, for which tar's exit code is too coarse.
_PACK = """cd {folder} || exit
{stamps}
eval "names=($(head -c {size}))"
printf '%s\\0' "${{names[@]}}" | TAR_OPTIONS=--blocking-factor=128 tar -chf - --null --no-recursion -T -
complained=$?
printf '%s\\0' "${{names[@]}}" | stamps || exit
((complained == 0)) || exit {code}"""
_TAR_COMPLAINED = 99
_BLOCK = 512
_PLAIN_FILE = re.compile(rb"(?P<name>.{100}).{24}(?P<size>[0-7]{11})[\0 ].{20}0.{100}ustar.{83}\0.{166}", re.DOTALL)
"""The ustar header of a regular file whose name has no prefix."""


async def receive_files(session: ClusterSession, folder: str, files: Mapping[str, Stamp], part: Path) -> dict[str, str]:
    """Copy files to the same paths in an empty local folder, and return why any of them is not there.

    Only regular files with these very names are written, whatever else the stream holds.
    """
    names = os.fsencode(words(f"./{name}" for name in files))
    script = _PACK.format(folder=quote(folder), stamps=FOLLOWING_STAMPS, size=len(names), code=_TAR_COMPLAINED)
    command = Command(script, STALL_TIMEOUT, names, f"fetch {plural(len(files), 'file')} from {folder}")
    loop, unpacking = asyncio.get_running_loop(), None
    total_bytes = sum(stamp.size for stamp in files.values())
    try:
        async with metered(session, "fetching", len(files), total_bytes) as meter, session.pipe(command) as pipe:
            stream = _Stream(lambda: asyncio.run_coroutine_threadsafe(pipe.read(), loop).result())
            unpacking = asyncio.create_task(asyncio.to_thread(_unpack, stream, files, part, meter))
            copies, after = await asyncio.shield(unpacking)
            reply = await pipe.finish()
    finally:
        if unpacking:  # The pipe is closed, so it ends soon. Until then it writes in the folder.
            await asyncio.gather(unpacking, return_exceptions=True)
    if after is None or reply.code not in (0, _TAR_COMPLAINED):
        cause = reply.error_message if reply.stderr or reply.code else "tar's stream is damaged"
        raise Refused(f"nothing was fetched from {folder}: {cause}")
    changed = {name for name, stamp in files.items() if after.get(name) != stamp}
    intact = copies - changed
    if reply.code:  # tar sends zeros for what it cannot read
        digests = await session.drive(read_digests(folder, sorted(intact)), slow=True)
        intact = await asyncio.to_thread(names_matching_digests, part, {name: digests.get(name, "") for name in intact})
    faults = {
        name: "changed while being fetched" if name in changed else "not readable on the cluster"
        for name in files
        if name not in intact
    }
    for name in faults.keys() & copies:
        (part / name).unlink()
    return faults


class _Stream:
    """A pipe's output as a file that can only be read forwards. tarfile's own copies each byte several times."""

    def __init__(self, next_chunk: Callable[[], bytes]) -> None:
        self._next_chunk, self._chunk, self._position = next_chunk, memoryview(b""), 0

    def pieces(self, size: int) -> Iterator[memoryview]:
        """Yield the next `size` bytes, or as many as there are."""
        while size > 0:
            self._chunk = self._chunk or memoryview(self._next_chunk())
            if not self._chunk:
                return
            piece, self._chunk = self._chunk[:size], self._chunk[size:]
            self._position += len(piece)
            size -= len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        """Return the next `size` bytes, or as many as there are."""
        if size <= len(self._chunk):
            piece, self._chunk, self._position = self._chunk[:size], self._chunk[size:], self._position + size
            return bytes(piece)
        return b"".join(self.pieces(size))

    def peek(self, size: int) -> bytes:
        """Return up to `size` of the next bytes that have arrived, and leave them to be read."""
        return bytes(self._chunk[:size])

    def seek(self, position: int) -> None:
        """Skip to a later position."""
        for _ in self.pieces(position - self._position):
            pass

    def tell(self) -> int:
        """Return how many bytes have been read."""
        return self._position


class _Member(tarfile.TarInfo):
    """An entry of the stream. Of a plain file, only the name and the size are read, as parsing the rest is slow."""

    @classmethod
    def fromtarfile(cls, tarfile: tarfile.TarFile) -> Self:
        stream = cast(_Stream, tarfile.fileobj)
        if not (plain := _PLAIN_FILE.fullmatch(stream.peek(_BLOCK))):
            return super().fromtarfile(tarfile)
        stream.read(_BLOCK)
        member = cls(os.fsdecode(plain["name"].partition(b"\0")[0]))
        member.size, member.offset_data = int(plain["size"], 8), stream.tell()
        tarfile.offset = member.offset_data + member.size + -member.size % _BLOCK
        return member


def _unpack(
    stream: _Stream, files: Mapping[str, Stamp], part: Path, meter: Meter
) -> tuple[set[str], dict[str, Stamp] | None]:
    """Write the wanted files of the stream, and return them, with the stamps after it; None if it is damaged."""
    copies: set[str] = set()
    for folder in {name.rpartition("/")[0] for name in files}:
        (part / folder).mkdir(parents=True, exist_ok=True)
    try:
        with tarfile.TarFile(fileobj=cast(IO[bytes], stream), tarinfo=_Member) as archive:
            while member := archive.next():
                name, twin = member.name.removeprefix("./"), member.linkname.removeprefix("./")
                stamp = files.get(name)
                if not stamp or name in copies or not (member.isreg() or (member.islnk() and twin in copies)):
                    continue
                copies.add(name)
                _write(f"{part}/{name}", stamp, stream.pieces(member.size), meter)
                if member.islnk():  # tar sends a file that has two names only once.
                    shutil.copy2(part / twin, part / name)
                    meter.bytes += stamp.size
                meter.files += 1
                stream.seek(archive.offset)
    except tarfile.TarError:
        stream.seek(1 << 62)
        return set(), None
    rest = stream.read(1 << 62)
    return copies, parse_stamps(rest.lstrip(b"\0")) if rest.startswith(b"\0") else None


def _write(path: str, stamp: Stamp, pieces: Iterator[memoryview], meter: Meter) -> None:
    """Make a file with a stamp's mode and time. A file object would double the cost of a small one."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stamp.mode & 0o777 | 0o600)
    try:
        for piece in pieces:
            meter.bytes += len(piece)
            written = 0
            while written < len(piece):
                written += os.write(file, piece[written:])
        os.utime(file, ns=(stamp.modified, stamp.modified))
    finally:
        os.close(file)
