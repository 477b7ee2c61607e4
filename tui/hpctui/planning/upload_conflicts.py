"""Decides what an upload may do to each file that is on the cluster already."""

import stat
from enum import Enum, auto

from msgspec import Struct

from hpctui.model.uploads import Stamp, UploadedFile

GONE = "was uploaded earlier, and is gone here"
NO_FOLDER = "is not a folder on the cluster"


class UploadStep(Enum):
    """What an upload does with a file that is no conflict."""

    LEAVE = auto()
    REPLACE = auto()
    CHANGE_MODE = auto()


class Occupant(Struct, frozen=True, gc=False):
    """What the cluster has in a file's place."""

    stamp: Stamp
    digest: str
    """Its checksum; empty if it is no regular file, or its size shows that it is neither ours nor the earlier one."""
    earlier: UploadedFile | None
    """What the last upload found or put there."""

    @property
    def is_ours(self) -> bool:
        """Whether an earlier upload put it there, and it is unchanged since."""
        return bool(self.earlier and self.earlier.source and self.digest == self.earlier.digest)


def step_for(there: Occupant, digest: str, mode: int) -> UploadStep | str:
    """Return what to do with a file on the cluster, or why it is a conflict. The rest describes the local file."""
    if not stat.S_ISREG(there.stamp.mode):
        kind = {stat.S_IFLNK: "a link", stat.S_IFDIR: "a folder"}.get(stat.S_IFMT(there.stamp.mode), "no regular file")
        return f"is {kind} on the cluster"
    if there.digest and there.digest == digest:
        run_bit_differs = (there.stamp.mode ^ mode) & stat.S_IXUSR
        if there.earlier and there.is_ours:
            return UploadStep.CHANGE_MODE if run_bit_differs or there.earlier.mode != mode else UploadStep.LEAVE
        return "differs in whether it is executable" if run_bit_differs else UploadStep.LEAVE
    if there.is_ours:
        return UploadStep.REPLACE
    if there.earlier and there.earlier.source:
        return "was changed on the cluster"
    return "differs, and no upload put it there"
