"""A shell in a subprocess: on this machine, or behind the system's ssh."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path
from typing import Self, cast

from hpctui.model.errors import Unreachable
from hpctui.model.shell import quote
from hpctui.transport.connection import LOGIN_SHELL


class Subprocess(asyncio.SubprocessProtocol):
    """A channel to a program in a session of its own, which keeps it away from our terminal."""

    _transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader()
        self.stderr = asyncio.StreamReader()
        self._exited = asyncio.Event()

    @classmethod
    async def start(cls, *command: str, env: dict[str, str] | None = None) -> Self:
        try:
            _, process = await asyncio.get_running_loop().subprocess_exec(
                cls, *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True
            )
        except OSError as error:
            raise Unreachable(f"can't run {command[0]}: {error.strerror}; is it installed and on PATH?") from error
        return process

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def wait(self) -> int | None:
        await self._exited.wait()
        return self._transport.get_returncode()

    def send_signal(self, number: int) -> None:
        """Signals its whole process group."""
        if not self._exited.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)

    async def close(self) -> None:
        self._stdin.close()
        for number in (signal.SIGTERM, signal.SIGKILL, 0):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), 1)
            self.send_signal(number)

    @property
    def _stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.stdout if fd == 1 else self.stderr).feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd:
            (self.stdout if fd == 1 else self.stderr).feed_eof()

    def process_exited(self) -> None:
        self._exited.set()
        # Its last words may still be in the pipes, but what it left running could hold them open for ever.
        asyncio.get_running_loop().call_later(0.5, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()


class ThisMachine:
    async def open(self) -> Subprocess:
        return await Subprocess.start(*LOGIN_SHELL)

    async def alive(self) -> bool:
        return True

    async def close(self) -> None:
        pass


def surroundings() -> str:
    """Bash text that brings back what a profile may change: our folder, and the PATH of an activated environment."""
    try:
        folder = Path.cwd()
    except OSError as error:
        raise Unreachable(f"can't use the current folder: {error.strerror}") from error
    return f'export PATH={quote(os.environ.get("PATH") or os.defpath)}:"$PATH"; builtin cd -- {quote(str(folder))}'
