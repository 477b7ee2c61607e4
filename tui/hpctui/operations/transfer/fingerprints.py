"""Checksums of files, here and on the cluster."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.shell import quote, script_via_stdin
from hpctui.tracking.session import ClusterSession

_DESCRIBE = """describe() {
    local sum
    [[ -f $1 && $1 != */.hpctui-????????.part ]] || return 0
    sum=$(sha256sum <"$1" 2>/dev/null || shasum -a 256 <"$1") || exit
    printf '%s %s %s %s\\0' "${sum%% *}" $(wc -c <"$1") $([[ -x $1 ]] && echo x || echo -) "$1"
}"""
_WALK = """walk() {
    local each
    if [[ -d $1 && ! -L $1 ]]; then for each in "$1"/*; do walk "$each"; done; else describe "$1"; fi
}"""


class FileFingerprint(Struct, frozen=True):
    """A file's checksum, size and executable bit. A file with the same fingerprint on both sides needs no transfer."""

    digest: str
    size: int
    runnable: bool


def fingerprint(path: Path) -> FileFingerprint:
    """Return the fingerprint of a file on this machine."""
    try:
        with path.open("rb") as stream:
            return FileFingerprint(
                hashlib.file_digest(stream, "sha256").hexdigest(), stream.tell(), os.access(path, os.X_OK)
            )
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from error


async def remote_fingerprints(
    session: ClusterSession, workdir: str, calls: Iterable[str]
) -> dict[str, FileFingerprint]:
    """Run these calls of `describe` and `walk` in the workdir, and return each file's fingerprint by its name."""
    lines = [
        f"cd {quote(workdir)} || exit",
        "shopt -s nullglob dotglob; shopt -s globstar 2>/dev/null",
        _DESCRIBE,
        _WALK,
        *calls,
    ]
    reply = await session.run(script_via_stdin(lines, "compare files", 3600), slow=True)
    if reply.code:
        raise Refused(f"the files in {workdir} cannot be listed: {reply.error_message}")
    fields = (os.fsdecode(record).split(" ", 3) for record in reply.stdout.split(b"\0")[:-1])
    return {
        name.removeprefix("./"): FileFingerprint(digest, int(size), mode == "x") for digest, size, mode, name in fields
    }
