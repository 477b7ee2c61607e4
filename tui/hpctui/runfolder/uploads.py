"""The records of what was uploaded, and the stamps that tell whether a file on the cluster is still that."""

import gzip
import os
import zlib
from collections.abc import Mapping

import msgspec

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS, Plan, PlannedRun
from hpctui.model.shell import Command, Exchange, quote
from hpctui.model.text import slug
from hpctui.model.uploads import UploadedFile
from hpctui.runfolder.file_stamps import FILE_TIMEOUT

UPLOADS_FOLDER = "uploads"
"""The folder, in a run's folder, that has a record for each plan that uploaded."""
UploadRecord = dict[str, UploadedFile]
"""Uploaded files by their paths in the workdir. A name that is not UTF-8 is as `os.fsdecode` gives it."""


def record_path(plan: Plan) -> str:
    """Return the path of the list of files that a plan uploaded, relative to the workdir."""
    return f"{RUNS}/{plan.run}/{UPLOADS_FOLDER}/try{plan.number}"


def cleaned_path(run: PlannedRun) -> str:
    """Return the path, relative to the workdir, of the note that `clean` has removed the run's uploaded files."""
    return f"{RUNS}/{run.id}/{UPLOADS_FOLDER}/cleaned"


def ledger_path(user: str) -> str:
    """Return the path of the record of all that a user's uploads found or put in a workdir, relative to it."""
    return f"{RUNS}/.uploads-{slug(user)}"


def read_uploads(run: PlannedRun) -> Exchange[UploadRecord]:
    """Return the files of the run's latest upload. It is empty if there was none, or its record was purged."""
    plans = [plan for plan in run.plans if plan.uploaded]
    return (yield from read_record(run.path(record_path(plans[-1])))) if plans else {}


def read_record(path: str) -> Exchange[UploadRecord]:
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


def decode_record(data: bytes) -> UploadRecord:
    """Return the record that a file holds; an empty one if the file is damaged."""
    try:
        names, files = msgspec.msgpack.decode(gzip.decompress(data), type=tuple[bytes, list[UploadedFile]])
        return dict(zip(os.fsdecode(names).split("\0")[:-1], files, strict=True))
    except (OSError, EOFError, ValueError, zlib.error, msgspec.DecodeError):
        return {}
