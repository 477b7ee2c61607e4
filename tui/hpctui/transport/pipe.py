"""A command whose input and output flow as raw bytes while it runs, however many there are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.shell import Reply
from hpctui.transport.frames import Frame
from hpctui.transport.login import BUFFER_BYTES, Channel


class PipeFrame(Frame):
    """A reply whose stdout is taken as it arrives. The shell's output is held up while too much of it waits."""

    def __init__(self) -> None:
        super().__init__()
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    async def feed(self, stream: int, chunk: bytes) -> None:
        await super().feed(stream, chunk)
        self._arrived.set()
        if stream == 0 and self.sections[0].data.tell() >= BUFFER_BYTES and not self.over.is_set():
            self._taken.clear()
            await self._taken.wait()

    async def take(self) -> bytes:
        """Return the output that has arrived since the last call, or none once there will be no more."""
        waiting = self.sections[0].data
        while not waiting.tell() and not self.over.is_set():
            self._arrived.clear()
            await self._arrived.wait()
        data = waiting.getvalue()
        waiting.seek(0)
        waiting.truncate()
        self._taken.set()
        return data

    def abandon(self) -> None:
        super().abandon()
        self._arrived.set()
        self._taken.set()


class Pipe:
    """The input and output of a running command. Each call may wait for `timeout` seconds."""

    def __init__(self, channel: Channel, frame: PipeFrame, place: str, timeout: float) -> None:
        self._channel, self._frame, self._place, self._timeout = channel, frame, place, timeout

    @property
    def ended(self) -> bool:
        """Whether the command has ended or the link is lost, so that writing is of no more use."""
        return self._frame.over.is_set()

    async def write(self, data: bytes) -> None:
        """Add to the command's input, and wait until there is room for more."""
        self._channel.write(data)
        async with self._deadline():
            await self._channel.drain()

    async def read(self) -> bytes:
        """Return the command's next output, or none once it has ended or the link is lost. `finish` tells which."""
        async with self._deadline():
            return await self._frame.take()

    def end_input(self) -> None:
        """End the command's input, while its output is still to be read."""
        self._channel.end_input()

    async def finish(self) -> Reply:
        """End the command's input, and return its reply. Output of any size must have been read before."""
        self.end_input()
        async with self._deadline():
            await self._frame.over.wait()
        if not (reply := self._frame.reply()):
            raise Unreachable(f"lost the connection to {self._place}")
        return reply

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timeout):
                yield
        except TimeoutError:
            raise Inconclusive(f"a transfer got no answer from {self._place} in {self._timeout:g} s") from None
