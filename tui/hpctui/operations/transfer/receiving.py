"""Receives files from a folder on the cluster, as one tar stream."""

import asyncio
import os
import shutil
import tarfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, cast

from hpctui.model.errors import Refused
from hpctui.model.shell import Command, quote, words
from hpctui.model.text import plural
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.listing import FOLLOWING_STAMPS
from hpctui.operations.transfer.meter import Meter, metered
from hpctui.operations.transfer.sending import STALL_TIMEOUT
from hpctui.runfolder.uploads import parse_stamps
from hpctui.tracking.session import ClusterSession

# The stamps after the stream show which files changed or went meanwhile, for which tar's exit code is too coarse.
_PACK = """cd {folder} || exit
{stamps}
eval "names=($(head -c {size}))"
printf '%s\\0' "${{names[@]}}" | TAR_OPTIONS=--blocking-factor=128 tar -chf - --null --no-recursion -T -
printf '%s\\0' "${{names[@]}}" | stamps"""


async def receive_files(
    session: ClusterSession, folder: str, files: Mapping[str, Stamp], part: Path
) -> tuple[dict[str, Path], dict[str, str]]:
    """Copy files into a local folder, and return where each is, and why any other did not come.

    The copies are named by number, so no name from the cluster decides where anything is written.
    """
    names = os.fsencode(words(f"./{name}" for name in files))
    script = _PACK.format(folder=quote(folder), stamps=FOLLOWING_STAMPS, size=len(names))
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
    if after is None or reply.code:
        cause = reply.error_message if reply.stderr or reply.code else "tar's stream is damaged"
        raise Refused(f"nothing was fetched from {folder}: {cause}")
    changed = {name for name, stamp in files.items() if after.get(name) != stamp}
    faults = {
        name: "changed while being fetched" if name in changed else "not readable on the cluster"
        for name in files
        if name in changed or name not in copies
    }
    return {name: copy for name, copy in copies.items() if name not in faults}, faults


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
        return b"".join(self.pieces(size))

    def seek(self, position: int) -> None:
        """Skip to a later position."""
        for _ in self.pieces(position - self._position):
            pass

    def tell(self) -> int:
        """Return how many bytes have been read."""
        return self._position


def _unpack(
    stream: _Stream, files: Mapping[str, Stamp], part: Path, meter: Meter
) -> tuple[dict[str, Path], dict[str, Stamp] | None]:
    """Write the wanted files of the stream, and return them, with the stamps after it; None if it is damaged."""
    copies: dict[str, Path] = {}
    try:
        with tarfile.TarFile(fileobj=cast(IO[bytes], stream)) as archive:
            while member := archive.next():
                name, twin = member.name.removeprefix("./"), copies.get(member.linkname.removeprefix("./"))
                stamp = files.get(name)
                if not stamp or name in copies or not (member.isreg() or (member.islnk() and twin)):
                    continue
                copy = part / str(len(copies))
                with os.fdopen(os.open(copy, os.O_WRONLY | os.O_CREAT, stamp.mode & 0o777 | 0o600), "wb") as file:
                    if twin:  # tar sends a file that has two names only once.
                        shutil.copyfile(twin, copy)
                        meter.bytes += stamp.size
                    for piece in stream.pieces(member.size):
                        meter.bytes += file.write(piece)
                os.utime(copy, ns=(stamp.modified, stamp.modified))
                copies[name] = copy
                meter.files += 1
                stream.seek(archive.offset)
    except tarfile.TarError:
        stream.seek(1 << 62)
        return {}, None
    rest = stream.read(1 << 62)
    return copies, parse_stamps(rest.lstrip(b"\0")) if rest.startswith(b"\0") else None
