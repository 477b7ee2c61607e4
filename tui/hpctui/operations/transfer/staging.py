"""The folder on the cluster in which an upload is put together, before any of it takes its place."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress

from hpctui.model.batches import batches
from hpctui.model.errors import Error, Refused
from hpctui.model.shell import Command, quote, script_via_stdin, words
from hpctui.model.text import printable
from hpctui.operations.transfer.choosing import ChosenFiles
from hpctui.runfolder.file_stamps import FILE_TIMEOUT
from hpctui.tracking.session import ClusterSession

REMOVE_STALE_STAGES = "find . -maxdepth 1 -name '.hpctui-part-????????' -mmin +1440 -exec rm -rf {} + 2>/dev/null"
"""Removes from the current folder what uploads left that lost their link more than a day ago."""


@asynccontextmanager
async def stage_in(session: ClusterSession, folder: str) -> AsyncIterator[str]:
    """Yield an unused path in a folder on the cluster. What is there is removed after an error, if the link allows."""
    stage = f"{folder}/.hpctui-part-{secrets.token_hex(4)}"
    try:
        yield stage
    except BaseException:
        await remove_folder(session, stage)
        raise


async def remove_folder(session: ClusterSession, folder: str) -> None:
    """Try to remove a folder that holds nothing but an upload of this process."""
    with suppress(Error, TimeoutError):
        if session.link.connected:
            await asyncio.wait_for(session.run(Command(f"rm -rf -- {quote(folder)}"), slow=True), 10)


def folder_lines(chosen: ChosenFiles, names: Iterable[str]) -> Iterator[str]:
    """Yield shell lines that make these folders in the current one. They follow the umask, unless they are closed."""
    names = list(names)
    yield from in_batches("mkdir -p --", names)
    yield from in_batches("chmod -- go=", [name for name in names if chosen.folders.get(name)])


def in_batches(command: str, names: list[str], last: str = "") -> Iterator[str]:
    """Yield shell lines that run a command on the names, a limited number at a time, and exit if it fails."""
    for batch in batches(names, 200):
        yield f"{command} {words(batch)} {last} || exit"


async def run_step(session: ClusterSession, lines: Iterable[str], folder: str) -> bytes:
    """Run one step of an upload to a folder, and return its output, or raise if it fails."""
    reply = await session.run(script_via_stdin(lines, f"put the upload in {folder}", FILE_TIMEOUT), slow=True)
    if reply.code:
        raise Refused(printable(f"nothing was submitted, as the upload to {folder} failed: {reply.error_message}"))
    return reply.stdout
