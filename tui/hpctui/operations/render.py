"""Saving a submission's files, to submit them without hpctui."""

import hashlib
import os
import tempfile
from pathlib import Path

from hpctui.model.conflicts import Conflict, ConflictQuestion
from hpctui.model.errors import Refused
from hpctui.model.run import Plan
from hpctui.model.scalar import to_json
from hpctui.model.text import plural
from hpctui.operations.transfer.arriving import keep_beside

_RECORD = ".hpctui-rendered"
"""Lists the checksum and path of each file that a rendering wrote."""


def rendering_conflicts(plan: Plan, files: dict[str, str], folder: Path) -> ConflictQuestion | None:
    """Return the question about the files that are in the way, if any are. An unchanged earlier rendering's are not."""
    try:
        written = _written(folder)
        conflicts = [
            Conflict(path, "changed since it was rendered" if path in written else "not from an earlier rendering")
            for path, data in _contents(plan, files).items()
            if os.path.lexists(there := folder / path)
            and not (there.is_file() and _digest(there.read_bytes()) in (written.get(path), _digest(data)))
        ]
    except OSError as error:
        raise Refused(f"{error.filename} cannot be read: {error.strerror}") from error
    title = f"The rendering would replace {plural(len(conflicts), 'file')} in {folder}"
    choice = "saves it, and keeps each of yours beside the new one, as NAME.~1~"
    return ConflictQuestion(title, conflicts, {"replace": choice}, "nothing was saved") if conflicts else None


def save_rendering(plan: Plan, files: dict[str, str], folder: Path, *, replace: bool) -> None:
    """Write a plan's files into a folder, for the user alone. With `replace`, what is in the way is kept."""
    question = rendering_conflicts(plan, files, folder)
    if question and not replace:
        raise question.refusal()
    contents, in_the_way = _contents(plan, files), {each.path for each in question.conflicts} if question else set()
    try:
        written = _written(folder) | {path: _digest(data) for path, data in contents.items()}
        contents[_RECORD] = "".join(f"{digest}  {path}\n" for path, digest in written.items()).encode()
        for path in contents:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".hpctui-part-") as part:
            copies = {path: Path(part, str(number)) for number, path in enumerate(contents)}
            for path, copy in copies.items():
                copy.write_bytes(contents[path])
                copy.chmod(0o700 if path == "submit.sh" else 0o600)
            for path, copy in copies.items():
                if path in in_the_way:
                    keep_beside(folder / path)
                copy.replace(folder / path)
    except OSError as error:
        raise Refused(f"cannot save in {folder}: {error.strerror}") from error


def _contents(plan: Plan, files: dict[str, str]) -> dict[str, bytes]:
    return {path: text.encode(errors="surrogateescape") for path, text in files.items()} | {"plan.json": to_json(plan)}


def _written(folder: Path) -> dict[str, str]:
    lines = (folder / _RECORD).read_text("utf-8", "replace").splitlines() if (folder / _RECORD).exists() else []
    return {path: digest for digest, _, path in (line.partition("  ") for line in lines)}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
