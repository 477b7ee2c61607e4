"""Terminals on the cluster, and joining one to the terminal that hpctui runs in.

termios and tty are imported where they are used, so that on Windows hpctui gets as far as pointing to WSL.
"""

import asyncio
import os
import signal
from contextlib import suppress
from typing import Protocol, Self

from hpctui.model.errors import Unreachable


class Terminal(Protocol):
    """A command that runs in a terminal of its own."""

    async def read(self) -> bytes:
        """Return what it shows next, or nothing once it has ended."""

    def write(self, data: bytes) -> None:
        """Type into it."""

    def resize(self, size: os.terminal_size) -> None:
        """Change its size."""

    async def close(self) -> int:
        """End it if it still runs, and return its exit code."""


class ProcessTerminal:
    """The `Terminal` of a program on this machine."""

    def __init__(self, process: asyncio.subprocess.Process, master: int) -> None:
        self._process, self._master, self._typed = process, master, bytearray()
        self._exit, self._news = asyncio.create_task(process.wait()), asyncio.Event()
        self._exit.add_done_callback(lambda _: self._news.set())

    @classmethod
    async def start(cls, size: os.terminal_size, *command: str) -> Self:
        """Start a program in a new terminal, or raise Unreachable."""
        master, slave = os.openpty()
        try:
            _set_size(master, size)
            os.set_blocking(master, False)
            process = await asyncio.create_subprocess_exec(*command, stdin=slave, preexec_fn=lambda: os.login_tty(0))
        except OSError as error:
            os.close(master)
            raise Unreachable(f"can't run {command[0]}: {error.strerror}") from error
        finally:
            os.close(slave)
        return cls(process, master)

    async def read(self) -> bytes:
        loop = asyncio.get_running_loop()
        while True:
            ended = self._exit.done()
            try:
                return os.read(self._master, 1 << 16)
            except BlockingIOError:
                if ended:  # what it left running may hold the terminal open
                    return b""
            except OSError:
                return b""
            self._news.clear()
            loop.add_reader(self._master, self._news.set)
            try:
                await self._news.wait()
            finally:
                loop.remove_reader(self._master)

    def write(self, data: bytes) -> None:
        self._typed += data
        loop = asyncio.get_running_loop()
        try:
            del self._typed[: os.write(self._master, self._typed)]
        except OSError as error:
            if not isinstance(error, BlockingIOError):
                self._typed.clear()
        loop.add_writer(self._master, self.write, b"") if self._typed else loop.remove_writer(self._master)

    def resize(self, size: os.terminal_size) -> None:
        _set_size(self._master, size)

    async def close(self) -> int:
        await asyncio.wait([self._exit], timeout=1)
        asyncio.get_running_loop().remove_writer(self._master)
        os.close(self._master)  # which hangs up on it
        if not (await asyncio.wait([self._exit], timeout=3))[0]:
            os.killpg(self._process.pid, signal.SIGKILL)
        code = await self._exit
        return 128 - code if code < 0 else code


def _set_size(descriptor: int, size: os.terminal_size) -> None:
    import termios

    termios.tcsetwinsize(descriptor, (size.lines, size.columns))


async def join(terminal: Terminal) -> int:
    """Give our terminal to this one until its command ends, and return the exit code. Every key goes to it."""
    import termios
    import tty

    loop, before = asyncio.get_running_loop(), termios.tcgetattr(0)

    def typed() -> None:
        terminal.write(data) if (data := os.read(0, 4096)) else loop.remove_reader(0)

    async def follow_size() -> None:  # by looking, as the dashboard has its own handler for the signal
        size = None
        while True:
            if size != (size := os.get_terminal_size(0)):
                terminal.resize(size)
            await asyncio.sleep(0.2)

    following = asyncio.create_task(follow_size())
    tty.setraw(0, termios.TCSANOW)
    loop.add_reader(0, typed)
    try:
        with os.fdopen(1, "wb", closefd=False) as screen:
            while data := await terminal.read():
                screen.write(data)
                screen.flush()
                await asyncio.sleep(0)  # or endless output would keep ctrl+c from being read
    finally:
        following.cancel()
        loop.remove_reader(0)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)
        code = await terminal.close()
    return code
