"""Picks a command's reply out of a shell's output, by random markers. See frames.sh for the cluster's half."""

import asyncio
import io

from hpctui.model.shell import Reply
from hpctui.transport.requests import new_token

REPLY_LIMIT = 128 << 20
"""Bytes of stdout, and of stderr, that one command may return."""


class _Section:
    """The part of a reply that comes on one stream, between the frame's markers."""

    def __init__(self, token: str) -> None:
        self._begin, self._end = f"{token}<".encode(), f"{token}>".encode()
        self.data = io.BytesIO()  # unlike a bytearray, it gives its bytes without a copy
        self.begun = asyncio.Event()
        self.code: int | None = None
        self._held = b""
        """The last bytes, which may be the start of a marker, or the exit code before one."""

    def feed(self, chunk: bytes) -> None:
        """Take in the stream's next bytes, and keep those that are between the markers."""
        if self.code is not None:
            return
        chunk = self._held + chunk
        if not self.begun.is_set() and (at := chunk.find(self._begin)) >= 0:
            chunk = chunk[at + len(self._begin) :]
            self.begun.set()
        hold = len(self._end) + 3
        self._held = chunk[-hold:]
        if not self.begun.is_set():
            return
        if (at := chunk.find(self._end)) >= 0:
            self.code = int(chunk[at - 3 : at])
            self.data.write(chunk[: at - 3])
        else:  # what cannot be part of a marker is not held back, as a pipe's reader may be waiting for it
            self._held = self._held[len(self._held.rstrip(b"0123456789abcdef")) :]
            self.data.write(chunk[: len(chunk) - len(self._held)])


class Frame:
    """The reply to one request, collected as it arrives."""

    def __init__(self, token: str = "") -> None:
        self.token = token or new_token()
        self.sections = (_Section(self.token), _Section(self.token))
        self.over = asyncio.Event()

    async def feed(self, stream: int, chunk: bytes) -> None:
        """Take in the next bytes of stdout (stream 0) or stderr (stream 1)."""
        if not self.over.is_set():
            self.sections[stream].feed(chunk)
            if self.too_big or all(section.code is not None for section in self.sections):
                self.over.set()

    @property
    def too_big(self) -> bool:
        """Whether either stream has passed the limit for a reply."""
        return any(section.data.tell() > REPLY_LIMIT for section in self.sections)

    def reply(self) -> Reply | None:
        """Return the reply, or None if it is incomplete."""
        out, err = self.sections
        if out.code is None or err.code is None:
            return None
        return Reply(out.code, out.data.getvalue(), err.data.getvalue())

    def abandon(self) -> None:
        """Wake all who wait for this reply, as it will never come."""
        self.over.set()
        self.sections[0].begun.set()
