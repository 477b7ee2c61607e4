"""Asking how files stand on the cluster, and for their checksums, before they are uploaded or fetched."""

import os
import re
from collections.abc import Collection, Iterable

from hpctui.model.errors import Refused
from hpctui.model.shell import Command, Exchange, quote
from hpctui.model.uploads import Stamp

FILE_TIMEOUT = 3600
STAMPS_FUNCTION = """if stat -c %s / &>/dev/null; then format=(-c '%s %.9Y %.9Z %i %f %n//'); else
    format=(-f '%z %Fm %Fc %i %Xp %N//'); fi
stamps() { xargs -0 stat "${format[@]}" -- . 2>/dev/null; (($? < 126)); }"""
"""Defines `stamps`, which prints a stamp for each name on stdin that exists, with GNU's or BSD's stat."""
_STAMP = re.compile(r"(\d+) (-?\d+)\.(\d{9}) (-?\d+)\.(\d{9}) (\d+) (\w+) (.*?)//\n", re.DOTALL)
_DIGEST = re.compile(r"^(\\?)([0-9a-f]{64}) [ *]\./(.*)$", re.MULTILINE)
_UNESCAPED = {"\\": "\\", "n": "\n", "r": "\r"}


def path_list(names: Iterable[str]) -> bytes:
    """Return relative paths as `xargs -0` reads them, and so that none looks like an option."""
    return os.fsencode("".join(f"./{name}\0" for name in names))


def read_stamps(folder: str, names: Iterable[str]) -> Exchange[dict[str, Stamp]]:
    """Return the stamps of those of the names that exist in a folder on the cluster. A link is not followed."""
    script = f"cd {quote(folder)} 2>/dev/null || exit 0\n{STAMPS_FUNCTION}\nstamps"
    reply = yield Command(script, FILE_TIMEOUT, path_list(names), f"look at the files in {folder}")
    if reply.code:
        raise Refused(f"the files in {folder} cannot be listed: {reply.error_message}")
    return parse_stamps(reply.stdout)


def read_digests(folder: str, names: Collection[str]) -> Exchange[dict[str, str]]:
    """Return the SHA-256 of those of some regular files on the cluster that can be read."""
    if not names:
        return {}
    script = f"cd {quote(folder)} && xargs -0 $(type -P sha256sum || echo shasum -a 256) --"
    reply = yield Command(script, FILE_TIMEOUT, path_list(names), f"compare files in {folder}")
    return {
        re.sub(r"\\(.)", lambda match: _UNESCAPED[match[1]], name) if escaped else name: digest
        for escaped, digest, name in _DIGEST.findall(os.fsdecode(reply.stdout))
    }


def parse_stamps(output: bytes) -> dict[str, Stamp]:
    """Return what the shell function `stamps` printed, by name."""
    found = {
        name.removeprefix("./"): Stamp(
            int(size), int(modified + m_part), int(changed + c_part), int(inode), int(mode, 16)
        )
        for size, modified, m_part, changed, c_part, inode, mode, name in _STAMP.findall(os.fsdecode(output))
    }
    if not found.pop(".", None) and output:
        raise Refused("the cluster's `stat` gives no times that can be read; hpctui needs GNU's or BSD's")
    return found
