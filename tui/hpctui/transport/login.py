"""What each way of reaching a cluster provides: byte streams to a login shell."""

from typing import Protocol

LOGIN_SHELL = ("bash", "-l", "-s")
"""Plain words, which tcsh, zsh and fish pass on unchanged."""

LOGIN_TIMEOUT = 60
"""Seconds that a server may take over one step of a login."""


class ByteSource(Protocol):
    async def read(self, n: int) -> bytes:
        """Some bytes, or none once the stream has ended for whatever reason."""


class Channel(Protocol):
    @property
    def stdout(self) -> ByteSource: ...

    @property
    def stderr(self) -> ByteSource: ...

    def write(self, data: bytes) -> None:
        """Queues bytes for the shell's stdin. They are dropped if it has gone."""

    async def close(self) -> None:
        """Ends the shell's stdin, and lets go of it within seconds even if it does not exit."""


class Login(Protocol):
    """One login."""

    async def open(self) -> Channel: ...

    async def alive(self) -> bool: ...

    async def close(self) -> None: ...
