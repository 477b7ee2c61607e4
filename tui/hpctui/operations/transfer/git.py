"""Asks git about a folder on this machine."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

from hpctui.model.errors import Refused

_STATUS = "--no-optional-locks --literal-pathspecs status --porcelain=v2 -z --branch --no-renames"
_LISTED = "--untracked-files=normal --ignored=matching --ignore-submodules=untracked"


class GitStatus(Struct, frozen=True):
    """What git says of a folder. The paths are absolute, and a folder stands for all that it holds."""

    commit: str = ""
    modified: bool = False
    untracked: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()


def git_status(folder: Path) -> GitStatus:
    """Return what git says of a folder. One that is in no repository, or is ignored as a whole, has an empty status."""
    if not (top := next((each for each in (folder, *folder.parents) if _is_checkout(each)), None)):
        return GitStatus()
    command = ["git", *_STATUS.split(), *_LISTED.split(), "--", str(folder.relative_to(top))]
    try:
        reply = subprocess.run(command, cwd=top, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.strerror if isinstance(error, OSError) else os.fsdecode(error.stderr).partition("\n")[0]
        raise Refused(f"git cannot say what it ignores in {folder} ({cause}); name the paths in `upload`") from None
    lines = os.fsdecode(reply.stdout).split("\0")
    untracked, ignored = (frozenset(str(top / line[2:]) for line in lines if line[:1] == mark) for mark in "?!")
    if not ignored.isdisjoint(map(str, (folder, *folder.parents))):
        return GitStatus()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ") and "(" not in line), "")
    return GitStatus(commit, any(line[:1] in ("1", "u") for line in lines), untracked, ignored)


def _is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")  # noqa: PTH113 (these never raise)
