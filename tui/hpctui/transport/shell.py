"""Runs commands in one long-lived bash."""

import asyncio
from collections.abc import Iterable

from hpctui.model.errors import BadInput, Inconclusive, Unreachable
from hpctui.model.shell import Command, Reply
from hpctui.model.text import printable
from hpctui.transport import frames, requests
from hpctui.transport.frames import Frame
from hpctui.transport.login import ByteSource, Channel, NoShell
from hpctui.transport.pipe import Pipe, PipeFrame
from hpctui.transport.process import last_stderr_lines

START_TIMEOUT = 120
"""Seconds for the login profile, and for each setup line."""
STOP_TIMEOUT = 30
"""Seconds for a shell to show that it has stopped a command, before it is given up."""


class Taken(Exception):
    """The shell was taken for a pipe before the command's turn came. The command has not run."""


class Shell:
    """One long-lived bash, which runs one command at a time. `place` names its machine in messages."""

    def __init__(self, channel: Channel, place: str) -> None:
        self.alive = True
        self._taken = False
        self._channel = channel
        self._place = place
        self._greeting, self._frame = Frame(), Frame()
        self._stderr = b""
        self._turn = asyncio.Lock()
        self._stopping: asyncio.Task[None] | None = None
        self._listening = asyncio.create_task(self._listen())

    async def start(self, setup: Iterable[str]) -> None:
        """Wait for the login profile to finish, then run the setup lines in the shell itself.

        If there are none, a command may be sent meanwhile.
        """
        has_tools = requests.source(self._greeting.token, "[[ $_hpctui_head && $_hpctui_decode ]]")
        self._channel.write(requests.opening() + has_tools)
        try:
            await asyncio.wait_for(self._greeting.over.wait(), START_TIMEOUT)
        except TimeoutError:
            raise NoShell(f"the login profile on {self._place} did not finish in {START_TIMEOUT} s") from None
        if not (tools := self._greeting.reply()):
            cause = last_stderr_lines(self._stderr) or "the link broke, or the login profile exits or reads its input"
            raise NoShell(f"bash ended as it started on {self._place}: {cause}")
        if tools.code:
            raise Unreachable(f"head and a base64 that decodes are not on the login PATH of {self._place}")
        for line in setup:
            failed = f"setup `{printable(line)}` failed on {self._place}"
            try:
                reply = await self._source(line)
            except TimeoutError:
                raise Unreachable(f"{failed}: it did not finish in {START_TIMEOUT} s") from None
            if not reply or reply.code:
                raise Unreachable(f"{failed}: {reply.error_message if reply else 'it ended the shell'}")

    async def run(self, command: Command) -> Reply:
        """Run a command once the earlier ones have ended, and return its reply.

        Raises Inconclusive if it times out or returns too much, and Unreachable if the shell ends.
        """
        if "\0" in command.script:
            raise BadInput("a command can't hold a NUL character")
        async with self._turn:
            await self._wait_until_free()
            frame = Frame()
            self._send(frame, requests.run(frame.token, command))
            try:
                await self._greeting.over.wait()
                async with asyncio.timeout(command.timeout):
                    await frame.over.wait()
            except TimeoutError:
                raise Inconclusive(
                    f"{_name(command)} got no answer from {self._place} in {command.timeout:g} s"
                ) from None
            finally:
                if not (reply := frame.reply()):
                    self._stopping = asyncio.create_task(self._stop(frame, command.timeout if command.stdin else 0))
            if frame.too_big:
                raise Inconclusive(f"{_name(command)} returned more than the limit of {frames.REPLY_LIMIT >> 20} MiB")
            if not reply:
                raise Unreachable(f"lost the connection to {self._place}")
            self._frame = Frame()  # or a large reply stays in memory until the next command
            return reply

    async def pipe(self, command: Command) -> Pipe:
        """Start a command once the earlier ones have ended, and return its pipe. It is the shell's last command."""
        async with self._turn:
            await self._wait_until_free()
            self._taken = True
            frame = PipeFrame()
            self._send(frame, requests.pipe(frame.token, command))
            return Pipe(self._channel, frame, self._place, command.timeout)

    async def close(self) -> None:
        """End the shell. A command that is still waiting for its reply raises Unreachable."""
        self._give_up()
        await self._channel.close()
        self._listening.cancel()
        await asyncio.wait([task for task in (self._listening, self._stopping) if task])

    async def _wait_until_free(self) -> None:
        if self._taken:
            raise Taken
        if self._stopping:
            await asyncio.shield(self._stopping)

    async def _source(self, line: str) -> Reply | None:
        """Run a line in the shell itself, and return its reply, or None if it ended the shell."""
        frame = Frame()
        self._send(frame, requests.source(frame.token, line))
        async with asyncio.timeout(START_TIMEOUT):
            await frame.over.wait()
        return frame.reply()

    async def _stop(self, unfinished: Frame, upload_time: float) -> None:
        """Stop a command that has not finished, and close the shell if it does not confirm that in time."""
        frame = Frame()
        await self._greeting.over.wait()
        try:
            async with asyncio.timeout(STOP_TIMEOUT + upload_time):
                # Until the reply begins, `head` may be reading stdin, and some versions read more than asked.
                await unfinished.sections[0].begun.wait()
                self._send(frame, requests.stop(frame.token))
                await frame.over.wait()
        except TimeoutError:
            self._give_up()
            await self._channel.close()

    def _send(self, frame: Frame, request: bytes) -> None:
        self._frame = frame
        if self.alive:
            self._channel.write(request)
        else:
            frame.abandon()

    async def _listen(self) -> None:
        try:
            await asyncio.gather(self._pump(0, self._channel.stdout), self._pump(1, self._channel.stderr))
        finally:
            self._give_up()

    async def _pump(self, stream: int, reader: ByteSource) -> None:
        while chunk := await reader.read(1 << 20):
            await self._greeting.feed(stream, chunk)
            await self._frame.feed(stream, chunk)
            if stream:
                self._stderr = (self._stderr + chunk)[-1000:]

    def _give_up(self) -> None:
        self.alive = False
        self._greeting.abandon()
        self._frame.abandon()


def _name(command: Command) -> str:
    text = command.label or command.script.strip()
    return f"`{printable(text if len(text) <= 40 else text[:39] + '…')}`"
