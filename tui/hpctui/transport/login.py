"""What each way of reaching a cluster provides: byte streams to a login shell."""

import os
from collections.abc import Sequence
from typing import Protocol

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.transport.terminal import Terminal

LOGIN_TIMEOUT = 60
"""Seconds that a server may take over one step of a login."""

BUFFER_BYTES = 1 << 20
"""About how much a channel queues in each direction before it makes the sender wait."""


class KerberosWanted(LoginFailed):
    """The built-in client was refused by a server that takes Kerberos, which only the system's ssh speaks."""


class NoShell(Unreachable):
    """The login went through, but its shell did not start."""


class ByteSource(Protocol):
    """A stream that bytes can be read from."""

    async def read(self, n: int) -> bytes:
        """Return up to `n` bytes, or none once the stream has ended for whatever reason."""


class Channel(Protocol):
    """The stdin, stdout and stderr of one login shell."""

    @property
    def stdout(self) -> ByteSource:
        """The shell's standard output."""

    @property
    def stderr(self) -> ByteSource:
        """The shell's standard error."""

    def write(self, data: bytes) -> None:
        """Queue bytes for the shell's stdin. They are dropped if the shell has ended."""

    async def drain(self) -> None:
        """Wait until little of what was written is still queued, or the shell has ended."""

    def end_input(self) -> None:
        """Close the shell's stdin, after what is queued."""

    async def close(self) -> None:
        """Close the shell's stdin, and return within seconds even if the shell does not exit."""


class Login(Protocol):
    """One authenticated connection to a machine, on which shells can be opened."""

    borrowed: bool
    """Whether it is a connection that the user opened."""

    async def open(self) -> Channel:
        """Start a login shell, and return its channel."""

    async def open_terminal(self, command: Sequence[str], size: os.terminal_size) -> Terminal:
        """Start a command in a terminal. Its words must need no more than single quotes."""

    async def alive(self) -> bool:
        """Whether the connection is still up."""

    async def close(self) -> None:
        """End the connection, unless it is one that the user opened."""
