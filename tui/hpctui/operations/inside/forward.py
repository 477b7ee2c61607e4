"""A port of a job's node on this machine's loopback, for this user alone."""

import asyncio
import base64
import itertools
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from importlib import resources
from urllib.parse import urlsplit

from hpctui.model.errors import BadInput, Error, Refused
from hpctui.model.job import JobStatus
from hpctui.model.run import STREAMS
from hpctui.model.shell import Command
from hpctui.operations.inside.shell import WITHOUT_END, inside
from hpctui.operations.logs import read_log
from hpctui.tracking.session import ClusterSession
from hpctui.transport.peers import is_own_connection
from hpctui.transport.pipe import Pipe

LOOPBACK = "127.0.0.1"
_MOST_UNREAD = 64 << 20
"""Bytes that may wait for one connection's reader before the others are held up too."""
_HALF_CLOSED = 10
"""Seconds of silence after which a connection that has ended its input is closed. The relay cannot pass that end on."""
_URL = re.compile(r"https?://[\w.\[\]:-]+:[0-9]{2,5}(?:[/?][\w./?=&%#+~-]*)?", re.ASCII)


class Forward:
    """An open forward. It ends with its job, its link, or `close`."""

    def __init__(self, session: ClusterSession, task: JobStatus, port: int, logged_url: str) -> None:
        self.cluster, self.job, self.port, self.local_port = session.name, session.label(task), port, 0
        self._session, self._task, self._logged = session, task, urlsplit(logged_url or "http:///")
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._received: dict[int, int] = {}
        self._numbers, self._cleanup = itertools.count(), AsyncExitStack()
        self._pipe: Pipe
        self._serving: asyncio.Task[None]

    @property
    def url(self) -> str:
        """Its address here, with the path and token of the URL that the job's log has for the port."""
        return self._logged._replace(netloc=f"{LOOPBACK}:{self.local_port}").geturl()

    @property
    def is_open(self) -> bool:
        """Whether it still takes connections."""
        return not self._serving.done()

    async def wait(self) -> None:
        """Wait until it has ended."""
        await asyncio.wait([self._serving])

    async def close(self) -> None:
        """End it, with its connections."""
        self._serving.cancel()
        await self.wait()

    async def open(self, local_port: int | None) -> None:
        """Start the relay in the job, and listen here: on `local_port`, or the job's port if free, or else any."""
        relay = f"port={self.port}\n{resources.files(__package__).joinpath('relay.sh').read_text('utf-8')}"
        command = Command(inside(self._session, self._task, relay), WITHOUT_END, label=f"forward to {self.job}")
        async with AsyncExitStack() as cleanup:
            self._pipe = await cleanup.enter_async_context(self._session.pipe(command, alongside=True))
            lines = _lines(self._pipe)
            async for line in lines:
                if line == b"ready":
                    break
            else:
                raise Refused(f"{self.job} cannot be reached: {(await self._pipe.finish()).error_message}")
            cleanup.callback((await self._listen(local_port)).close)
            self._cleanup = cleanup.pop_all()
        self._serving = asyncio.create_task(self._serve(lines))
        await asyncio.sleep(0)  # a task that is cancelled before its start would not clean up

    async def _listen(self, wanted: int | None) -> asyncio.Server:
        # Where the job runs on this machine, its server has the port itself, or is about to take it.
        same = [self.port] * bool(self._session.settings.host)
        for port in [wanted] if wanted else [*same, 0]:
            try:
                server = await asyncio.start_server(self._accept, LOOPBACK, port)
            except OSError as error:
                cause = error
            else:
                self.local_port = server.sockets[0].getsockname()[1]
                return server
        raise Refused(f"port {wanted} of this machine cannot be used ({cause.strerror}); choose another")

    async def _serve(self, lines: AsyncIterator[bytes]) -> None:
        """Hand what the relay prints to the connections, until it ends."""
        async with self._cleanup:
            self._cleanup.callback(self._hang_up)
            async for line in lines:
                number, _, data = line.partition(b" ")
                if not (number.isdigit() and (writer := self._writers.get(int(number)))) or writer.is_closing():
                    continue
                self._received[int(number)] += 1
                writer.write(base64.b64decode(data)) if data else writer.close()
                if writer.transport.get_write_buffer_size() > _MOST_UNREAD:
                    with suppress(OSError):
                        await writer.drain()

    def _hang_up(self) -> None:
        for writer in self._writers.values():
            writer.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = next(self._numbers)
        try:
            if await is_own_connection(writer.get_extra_info("peername"), writer.get_extra_info("sockname")):
                self._writers[number], self._received[number] = writer, 0
                with suppress(OSError, Error):
                    await self._pass_on(number, reader, writer)
        finally:
            writer.close()
            if self._writers.pop(number, None) and not self._pipe.ended:
                del self._received[number]
                with suppress(Error):
                    await self._pipe.write(b"close %d\n" % number)

    async def _pass_on(self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await self._pipe.write(b"open %d\n" % number)
        while data := await reader.read(1 << 18):
            await self._pipe.write(b"data %d %d\n%s" % (number, len(data), data))
        seen = -1
        while not writer.is_closing() and seen != (seen := self._received[number]):
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(writer.wait_closed()), _HALF_CLOSED)


async def _lines(pipe: Pipe) -> AsyncIterator[bytes]:
    rest = b""
    while data := await pipe.read():
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield line


async def open_forward(session: ClusterSession, task: JobStatus, port: int, local_port: int | None = None) -> Forward:
    """Forward a port of a running task's node to this machine."""
    if not all(isinstance(each, int) and 0 < each < 65536 for each in (port, local_port or port)):
        raise BadInput("a port is a number from 1 to 65535")
    forward = Forward(session, task, port, (await logged_urls(session, task)).get(port, ""))
    await forward.open(local_port)
    return forward


async def logged_urls(session: ClusterSession, task: JobStatus) -> dict[int, str]:
    """Return the last URL for each port that the start or the end of the task's logs names."""
    found: dict[int, str] = {}
    for (which, stream), from_start in itertools.product(enumerate(STREAMS), (True, False)):
        piece = await read_log(session, task, stream, task.log_starts[which] if from_start else None, 1 << 16)
        for url in _URL.findall(piece.data.decode(errors="replace")) if piece else ():
            with suppress(ValueError):
                parts = urlsplit(url.rstrip("."))
                parts = parts._replace(query="") if url.endswith("=...") else parts  # Jupyter masks a given token
                if parts.port and (parts.query or not urlsplit(found.get(parts.port, "")).query):
                    found[parts.port] = parts.geturl()
    return found
