"""The records of what was uploaded, and the stamps that tell whether a file on the cluster is still that."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Mapping

import msgspec

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS, Plan, PlannedRun
from hpctui.model.shell import Command, Exchange, quote
from hpctui.model.uploads import Stamp, UploadedFile

FILE_TIMEOUT = 3600
Record = dict[str, UploadedFile]
"""Uploaded files by their paths in the workdir. A name that is not UTF-8 is as `os.fsdecode` gives it."""

STAMPS_FUNCTION = """if stat -c %s / &>/dev/null; then format=(-c '%s %.9Y %.9Z %i %f %n//'); else
    format=(-f '%z %Fm %Fc %i %Xp %N//'); fi
stamps() { xargs -0 stat "${format[@]}" -- . 2>/dev/null; (($? < 126)); }"""
"""Defines `stamps`, which prints a stamp for each name on stdin that exists, with GNU's or BSD's stat."""
_STAMP = re.compile(r"(\d+) (-?\d+)\.(\d{9}) (-?\d+)\.(\d{9}) (\d+) (\w+) (.*?)//\n", re.DOTALL)


def record_path(plan: Plan) -> str:
    """Return the path of the list of files that a plan uploaded, relative to the workdir."""
    return f"{RUNS}/{plan.run}/uploads/try{plan.number}"


def read_uploads(run: PlannedRun) -> Exchange[Record]:
    """Return the files of the run's latest upload. It is empty if there was none, or its record was purged."""
    plans = [plan for plan in run.plans if plan.uploaded]
    return (yield from read_record(run.path(record_path(plans[-1])))) if plans else {}


def read_record(path: str) -> Exchange[Record]:
    """Return the record in a file on the cluster. It is empty if that is missing, damaged or another user's."""
    reply = yield Command(f"[[ -O {quote(path)} ]] && cat {quote(path)}", FILE_TIMEOUT, label=f"read {path}")
    return decode_record(reply.stdout)


def encode_record(record: Mapping[str, UploadedFile]) -> bytes:
    """Return a record as the bytes of its file."""
    return gzip.compress(msgspec.msgpack.encode((name_list(record), list(record.values()))), 1)


def decode_record(data: bytes) -> Record:
    """Return the record that a file holds; an empty one if the file is damaged."""
    try:
        names, files = msgspec.msgpack.decode(gzip.decompress(data), type=tuple[bytes, list[UploadedFile]])
        return dict(zip(os.fsdecode(names).split("\0")[:-1], files, strict=True))
    except (OSError, EOFError, ValueError, zlib.error, msgspec.DecodeError):
        return {}


def name_list(names: Iterable[str]) -> bytes:
    """Return names as `xargs -0` and `tar --null` read them."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def read_stamps(folder: str, names: Iterable[str]) -> Exchange[dict[str, Stamp]]:
    """Return the stamps of those of the names that exist in a folder on the cluster. A link is not followed."""
    script = f"cd {quote(folder)} 2>/dev/null || exit 0\n{STAMPS_FUNCTION}\nstamps"
    reply = yield Command(script, FILE_TIMEOUT, name_list(names), f"look at the files in {folder}")
    if reply.code:
        raise Refused(f"the files in {folder} cannot be listed: {reply.error_message}")
    return parse_stamps(reply.stdout)


def parse_stamps(output: bytes) -> dict[str, Stamp]:
    """Return what the shell function `stamps` printed, by name."""
    found = {
        name: Stamp(int(size), int(modified + m_part), int(changed + c_part), int(inode), int(mode, 16))
        for size, modified, m_part, changed, c_part, inode, mode, name in _STAMP.findall(os.fsdecode(output))
    }
    if not found.pop(".", None) and output:
        raise Refused("the cluster's `stat` gives no times that can be read; hpctui needs GNU's or BSD's")
    return found
