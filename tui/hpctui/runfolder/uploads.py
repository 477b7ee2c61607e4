"""The records of what was uploaded, and the stamps that tell whether a file on the cluster is still that."""

import gzip
import os
import re
import zlib
from collections.abc import Collection, Iterable, Mapping

import msgspec

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS, Plan, PlannedRun
from hpctui.model.shell import Command, Exchange, quote
from hpctui.model.text import slug
from hpctui.model.uploads import Stamp, UploadedFile

FILE_TIMEOUT = 3600
RECORDS = "uploads"
"""The folder, in a run's folder, that has a record for each plan that uploaded."""
Record = dict[str, UploadedFile]
"""Uploaded files by their paths in the workdir. A name that is not UTF-8 is as `os.fsdecode` gives it."""

STAMPS_FUNCTION = """if stat -c %s / &>/dev/null; then format=(-c '%s %.9Y %.9Z %i %f %n//'); else
    format=(-f '%z %Fm %Fc %i %Xp %N//'); fi
stamps() { xargs -0 stat "${format[@]}" -- . 2>/dev/null; (($? < 126)); }"""
"""Defines `stamps`, which prints a stamp for each name on stdin that exists, with GNU's or BSD's stat."""
_STAMP = re.compile(r"(\d+) (-?\d+)\.(\d{9}) (-?\d+)\.(\d{9}) (\d+) (\w+) (.*?)//\n", re.DOTALL)
_DIGEST = re.compile(r"^(\\?)([0-9a-f]{64}) [ *]\./(.*)$", re.MULTILINE)
_UNESCAPED = {"\\": "\\", "n": "\n", "r": "\r"}


def record_path(plan: Plan) -> str:
    """Return the path of the list of files that a plan uploaded, relative to the workdir."""
    return f"{RUNS}/{plan.run}/{RECORDS}/try{plan.number}"


def cleaned_path(run: PlannedRun) -> str:
    """Return the path, relative to the workdir, of the note that `clean` has removed the run's uploaded files."""
    return f"{RUNS}/{run.id}/{RECORDS}/cleaned"


def ledger_path(user: str) -> str:
    """Return the path of the record of all that a user's uploads found or put in a workdir, relative to it."""
    return f"{RUNS}/.uploads-{slug(user)}"


def read_uploads(run: PlannedRun) -> Exchange[Record]:
    """Return the files of the run's latest upload. It is empty if there was none, or its record was purged."""
    plans = [plan for plan in run.plans if plan.uploaded]
    return (yield from read_record(run.path(record_path(plans[-1])))) if plans else {}


def read_record(path: str) -> Exchange[Record]:
    """Return the record in a file on the cluster. It is empty if that is missing, damaged or another user's."""
    reply = yield Command(f"[[ -O {quote(path)} ]] && cat {quote(path)}", FILE_TIMEOUT, label=f"read {path}")
    return decode_record(reply.stdout)


def write_record(path: str, data: bytes) -> Exchange[None]:
    """Write an encoded record, whole or not at all. Only the user can read it."""
    script = f"""file={quote(path)}
mkdir -p "${{file%/*}}" && part=$(mktemp "${{file%/*}}/.part-XXXXXXXX") || exit
cat >"$part" && mv -f "$part" "$file" || {{ rm -f "$part"; exit 1; }}"""
    reply = yield Command(script, FILE_TIMEOUT, data, f"write {path}")
    if reply.code:
        raise Refused(f"nothing was submitted, because {path} cannot be written: {reply.error_message}")


def encode_record(record: Mapping[str, UploadedFile]) -> bytes:
    """Return a record as the bytes of its file."""
    return gzip.compress(msgspec.msgpack.encode((os.fsencode("\0".join([*record, ""])), list(record.values()))), 1)


def decode_record(data: bytes) -> Record:
    """Return the record that a file holds; an empty one if the file is damaged."""
    try:
        names, files = msgspec.msgpack.decode(gzip.decompress(data), type=tuple[bytes, list[UploadedFile]])
        return dict(zip(os.fsdecode(names).split("\0")[:-1], files, strict=True))
    except (OSError, EOFError, ValueError, zlib.error, msgspec.DecodeError):
        return {}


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
