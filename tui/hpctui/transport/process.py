"""Starts programs on this machine, and reads their output."""

import asyncio
import os
import signal
import socket
from asyncio.subprocess import PIPE
from contextlib import suppress
from typing import Self, cast

from hpctui.model.errors import Unreachable
from hpctui.model.shell import Reply
from hpctui.model.text import printable
from hpctui.transport.login import BUFFER_BYTES

CAPTURE_TIMEOUT = 60


class Subprocess(asyncio.SubprocessProtocol):
    """A `Channel` to a program on this machine. The program has its own session, to keep it from our terminal."""

    _transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(BUFFER_BYTES)
        self.stderr = asyncio.StreamReader()
        self._exited = asyncio.Event()
        self._writable = asyncio.Event()
        self._writable.set()

    @classmethod
    async def start(cls, *command: str, env: dict[str, str] | None = None, wire: socket.socket | None = None) -> Self:
        """Start a program, or raise Unreachable. `wire` takes the place of its stdin and stdout."""
        data = wire.fileno() if wire else PIPE
        try:
            _, process = await asyncio.get_running_loop().subprocess_exec(
                cls, *command, stdin=data, stdout=data, stderr=PIPE, env=env, start_new_session=True
            )
        except OSError as error:
            raise Unreachable(f"can't run {command[0]}: {error.strerror}; is it installed and on PATH?") from error
        return process

    def write(self, data: bytes) -> None:
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(data)

    async def drain(self) -> None:
        await self._writable.wait()

    def end_input(self) -> None:
        if self._stdin:
            self._stdin.close()

    @property
    def running(self) -> bool:
        """Whether the program has not exited yet."""
        return not self._exited.is_set()

    async def wait(self) -> int | None:
        """Wait for the program to exit, and return its exit code."""
        await self._exited.wait()
        return self._transport.get_returncode()

    def send_signal(self, number: int) -> None:
        """Send a signal to the program's whole process group, if the program is still running."""
        if self.running:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)

    async def close(self) -> None:
        """End the program: close its stdin, then send SIGTERM and SIGKILL, with up to a second's wait after each."""
        self.end_input()
        for number in (signal.SIGTERM, signal.SIGKILL, 0):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), 1)
            self.send_signal(number)

    @property
    def _stdin(self) -> asyncio.WriteTransport | None:
        return cast(asyncio.WriteTransport | None, self._transport.get_pipe_transport(0))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        if stdout := self._transport.get_pipe_transport(1):
            self.stdout.set_transport(stdout)
        if self._stdin:
            self._stdin.set_write_buffer_limits(BUFFER_BYTES, BUFFER_BYTES)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.stdout if fd == 1 else self.stderr).feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd:
            (self.stdout if fd == 1 else self.stderr).feed_eof()
        else:
            self._writable.set()

    def process_exited(self) -> None:
        self._exited.set()
        # Its last output may still be in the pipes, but what it left running could hold them open for ever.
        asyncio.get_running_loop().call_later(0.5, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()


async def capture(*command: str) -> Reply:
    """Run a program with no input, and return its exit code and output."""
    process = await Subprocess.start(*command)
    try:
        process.end_input()
        async with asyncio.timeout(CAPTURE_TIMEOUT):
            return Reply(await process.wait() or 0, await process.stdout.read(), await process.stderr.read())
    except TimeoutError:
        raise Unreachable(f"`{' '.join(command[:2])}` did not finish in {CAPTURE_TIMEOUT} s") from None
    finally:
        await process.close()


def last_stderr_lines(stderr: bytes, count: int = 1) -> str:
    """Return the last `count` lines of a program's stderr, joined into one line for a message."""
    lines = filter(None, map(str.strip, stderr.decode(errors="replace").splitlines()))
    return printable("; ".join(list(lines)[-count:]))
