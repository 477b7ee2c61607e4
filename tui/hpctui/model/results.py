"""What operations hand back, for the commands and the dashboard to show."""

from typing import Literal

from msgspec import Struct

from hpctui.model.errors import Error
from hpctui.model.job import JobStatus

FileKind = Literal["scripts", "stdout", "stderr", "uploads"]
FILE_KINDS: tuple[FileKind, ...] = ("scripts", "stdout", "stderr", "uploads")
"""The kinds of file that `clean` can remove."""
DEFAULT_KINDS = FILE_KINDS[:3]
"""Those that it removes unless some are chosen. A rerun needs the uploads."""


class Outcome(Struct, frozen=True):
    """What cancelling, holding, releasing or altering did to one job."""

    job: JobStatus
    ok: bool
    text: str


class Check(Struct, frozen=True):
    """One step of `doctor`, with what it found and, if it failed, how to mend it."""

    step: str
    finding: str
    error: Error | None = None
    remedy: str = ""
    optional: bool = False
    """Whether hpctui works although this step fails."""

    @property
    def ok(self) -> bool:
        """Whether hpctui can work, as far as this step goes."""
        return self.error is None or self.optional


class LogPiece(Struct, frozen=True):
    """Some bytes of a log, and where they stand in it."""

    start: int
    data: bytes
    size: int
    """The size of the whole file."""
    inode: str = ""

    @property
    def end(self) -> int:
        """The offset after the last byte."""
        return self.start + len(self.data)


class ExecutedCommand(Struct, frozen=True):
    """A command that hpctui ran on a cluster."""

    at: float
    seconds: float
    text: str
    outcome: str
