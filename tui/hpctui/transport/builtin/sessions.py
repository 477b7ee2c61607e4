"""Login shells on an open connection."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import cast

import asyncssh

from hpctui.model.shell import words
from hpctui.model.text import printable
from hpctui.transport import LOGIN_SHELL
from hpctui.transport.host_config import HostConfig
from hpctui.transport.login import BUFFER_BYTES, LOGIN_TIMEOUT, NoShell

_WINDOW_BYTES = 8 << 20
"""How much the server may send ahead. asyncssh renews a window only when half of it is used."""


class _SessionChannel(asyncssh.SSHClientSession[bytes]):
    """The `Channel` to a login shell in one SSH session."""

    _channel: asyncssh.SSHClientChannel[bytes]

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(BUFFER_BYTES)
        self.stderr = asyncio.StreamReader()
        self._ended = asyncio.Event()
        self._writable = asyncio.Event()
        self._writable.set()

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            self._channel.write(data)

    async def drain(self) -> None:
        await self._writable.wait()

    def end_input(self) -> None:
        self._channel.write_eof()

    async def close(self) -> None:
        self.end_input()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), 1)
        self._channel.abort()

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan
        chan.set_write_buffer_limits(BUFFER_BYTES, BUFFER_BYTES)
        self.stdout.set_transport(cast(asyncio.ReadTransport, chan))

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes, datatype: int | None) -> None:
        (self.stderr if datatype else self.stdout).feed_data(data)

    def exit_status_received(self, status: int) -> None:
        # Its last output may still be on its way, but what it left running could hold the session open for ever.
        asyncio.get_running_loop().call_later(0.5, self._channel.close)

    def exit_signal_received(self, signal: str, core_dumped: bool, msg: str, lang: str) -> None:
        self.exit_status_received(-1)

    def connection_lost(self, exc: Exception | None) -> None:
        self.stdout.feed_eof()
        self.stderr.feed_eof()
        self._ended.set()
        self._writable.set()


class _SessionTerminal:
    """The `Terminal` of one SSH session."""

    def __init__(self, process: asyncssh.SSHClientProcess[bytes]) -> None:
        self._process = process

    async def read(self) -> bytes:
        with suppress(OSError, asyncssh.Error):
            return await self._process.stdout.read(1 << 16)
        return b""

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self._process.stdin.write(data)

    def resize(self, size: os.terminal_size) -> None:
        with suppress(OSError):
            self._process.change_terminal_size(*size)

    async def close(self) -> int:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait_closed(), 1)
        self._process.channel.abort()
        code = self._process.returncode
        return 255 if code is None else 128 - code if code < 0 else code  # as ssh does


class BuiltinLogin:
    """The `Login` that opens its shells as sessions of one asyncssh connection."""

    borrowed = False

    def __init__(
        self, connection: asyncssh.SSHClientConnection, destination: HostConfig, cleanup: AsyncExitStack
    ) -> None:
        self._connection = connection
        self._destination = destination
        self._cleanup = cleanup

    async def open(self) -> _SessionChannel:
        session = _SessionChannel()
        env = self._destination.options.get("setenv", [])
        try:
            async with asyncio.timeout(LOGIN_TIMEOUT):
                await self._connection.create_session(
                    lambda: session,
                    " ".join(LOGIN_SHELL),
                    env=env,
                    encoding=None,
                    request_pty=False,
                    window=_WINDOW_BYTES,
                )
        except (OSError, asyncssh.Error) as error:
            cause = printable(str(error)) or "it did not answer in time"
            raise NoShell(f"can't start a shell on {self._destination.alias}: {cause}") from error
        return session

    async def open_terminal(self, command: Sequence[str], size: os.terminal_size) -> _SessionTerminal:
        env, kind = self._destination.options.get("setenv", []), os.environ.get("TERM", "xterm")
        try:
            async with asyncio.timeout(LOGIN_TIMEOUT):
                process: asyncssh.SSHClientProcess[bytes] = await self._connection.create_process(
                    words(command), env=env, encoding=None, request_pty="force", term_type=kind, term_size=tuple(size)
                )
        except (OSError, asyncssh.Error) as error:
            cause = printable(str(error)) or "it did not answer in time"
            raise NoShell(f"can't start a terminal on {self._destination.alias}: {cause}") from error
        return _SessionTerminal(process)

    async def alive(self) -> bool:
        return not self._connection.is_closed()

    async def close(self) -> None:
        await self._cleanup.aclose()


async def hang_up(connection: asyncssh.SSHClientConnection) -> None:
    """Close a connection, and abort it if that takes more than a second."""
    connection.close()
    try:
        await asyncio.wait_for(connection.wait_closed(), 1)
    except TimeoutError:
        connection.abort()
