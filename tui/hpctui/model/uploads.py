"""What a run uploaded: in brief for its plan, and file by file for the record beside the plan."""

import os
from typing import NamedTuple

from msgspec import Struct

_SECOND = 10**9


class Stamp(NamedTuple):
    """How a file stands on a disk. Any change to the file changes this, as nobody can set `changed` back."""

    size: int
    modified: int
    changed: int
    """The times at which its contents and its inode last changed, in nanoseconds."""
    inode: int
    mode: int
    """Its type and permissions, as in `st_mode`."""

    @classmethod
    def of(cls, state: os.stat_result) -> "Stamp":
        """Return the stamp of a file on this machine."""
        return cls(state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino, state.st_mode)

    def as_proof(self, taken: int = 0) -> "Stamp | None":
        """Return the stamp if any later write would change it, else None. One in the same tick of the clock may not.

        `taken` is a time at or before which the stamp was taken, by the disk's clock.
        """
        tick = _SECOND // 50 if self.changed % _SECOND else 2 * _SECOND
        return self if abs(self.changed - self.modified) > tick or taken > self.changed + tick else None


class UploadedFile(Struct, frozen=True, array_like=True, gc=False):
    """One file of an upload, with how it stood on both sides. A stamp is None where it would prove nothing."""

    digest: str
    """The SHA-256 of its contents, in hex."""
    size: int
    mode: int
    """The permissions that its copy was to have."""
    here: Stamp | None
    there: Stamp | None
    source: str = ""
    """The local folder that it was sent from; empty if the cluster had the file already."""


class Uploaded(Struct, frozen=True, omit_defaults=True):
    """What one plan uploaded, in brief."""

    files: int
    size: int
    commit: str = ""
    """The git commit that the workflow's folder was at, if it is in a repository."""
    dirty: bool = False
    """Whether the files differed from that commit."""
    kept: tuple[str, ...] = ()
    """The first few of the conflicting files that `--keep` left as they were on the cluster."""
    kept_count: int = 0
    conflicts: int = 0
    """How many files on the cluster were not as an upload had left them."""
