"""Sends files to a folder on the cluster, as one tar stream."""

import asyncio
import hashlib
import io
import os
import re
import tarfile
from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files as package_files

from hpctui.model.errors import Refused
from hpctui.model.shell import Command, quote
from hpctui.model.text import plural
from hpctui.model.uploads import Stamp
from hpctui.operations.transfer.choosing import ChosenFiles, LocalFile
from hpctui.operations.transfer.meter import Meter, metered
from hpctui.tracking.session import ClusterSession

CHUNK_BYTES = 1 << 20
STALL_TIMEOUT = 600
"""Seconds for which a transfer may stand still."""

UNPACK = package_files(__package__).joinpath("unpack.sh").read_text()


async def send_chosen(session: ClusterSession, chosen: ChosenFiles, names: Collection[str], to: str) -> dict[str, str]:
    """Send some of the chosen files into a folder on the cluster, and return their checksums."""
    return await send_files(session, {name: chosen.files[name] for name in names}, to)


async def send_files(session: ClusterSession, files: Mapping[str, LocalFile], folder: str) -> dict[str, str]:
    """Put files under these names into a folder on the cluster, which is made if need be. Return each one's SHA-256.

    They take their names, and replace what has them, only once all have arrived. They keep their times of change, in
    whole seconds. The folders above them follow the umask.
    """
    if not files:
        return {}
    total_bytes = sum(file.state.st_size for file in files.values())
    label = f"upload {plural(len(files), 'file')} to {folder}"
    command = Command(f"{UNPACK}\nunpack {quote(folder)}", STALL_TIMEOUT, label=label)
    async with metered(session, "uploading", len(files), total_bytes) as meter, session.pipe(command) as pipe:
        session.link.expect_slow_command()  # the upload's next step
        archive = _Archive(files, meter)
        while not pipe.ended and (chunk := await asyncio.to_thread(archive.read)):
            await pipe.write(chunk)
        if (reply := await pipe.finish()).code:
            cause = reply.stderr.decode(errors="replace").strip().partition("\n")[0] or reply.error_message
            cause = re.sub("Wrote only .*", "No space left on the disk, or in your quota", cause)  # GNU tar's words
            raise Refused(f"nothing was submitted, as the upload to {folder} failed: {cause}")
    return archive.digests


class _Archive:
    """The tar stream of some files, which is made as it is read."""

    def __init__(self, files: Mapping[str, LocalFile], meter: Meter) -> None:
        self.digests: dict[str, str] = {}
        self._meter, self._pieces = meter, self._all_pieces(files)

    def read(self) -> bytes:
        """Return the stream's next chunk, or nothing at its end."""
        pieces, size = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size + len(piece)) >= CHUNK_BYTES:
                break
        return b"".join(pieces)

    def _all_pieces(self, files: Mapping[str, LocalFile]) -> Iterator[bytes]:
        for name, file in files.items():
            try:
                yield from self._entry(name, file)
            except OSError as error:
                raise Refused(f"{file.path} cannot be read: {error.strerror}") from error
            self._meter.files += 1
        yield tarfile.TarInfo("whole").tobuf(tarfile.GNU_FORMAT) + bytes(2 * tarfile.BLOCKSIZE)

    def _entry(self, name: str, file: LocalFile) -> Iterator[bytes]:
        header = tarfile.TarInfo(f"files/{name}")
        header.mode, header.mtime, header.size = file.mode, file.state.st_mtime_ns // 10**9, file.state.st_size
        yield header.tobuf(tarfile.GNU_FORMAT)  # Unlike pax, it carries a name's bytes as they are.
        digest, left = hashlib.sha256(), header.size
        with io.FileIO(file.path) as stream:
            while left and (data := stream.read(min(left, CHUNK_BYTES))):
                left -= len(data)
                self._meter.bytes += len(data)
                digest.update(data)
                yield data
            if left or Stamp.of(os.fstat(stream.fileno())) != Stamp.of(file.state):
                raise Refused(f"{file.path} changed while it was being uploaded; try again once nothing writes to it")
        self.digests[name] = digest.hexdigest()
        yield bytes(-header.size % tarfile.BLOCKSIZE)
