"""Reading and writing the user's text files."""

import os
import re
import shutil
from pathlib import Path

from hpctui.files.yaml.tree import MAX_CHARACTERS, TOO_LARGE
from hpctui.model.errors import BadInput
from hpctui.model.text import printable

_PIPES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def resolved(path: str | Path, folder: Path = Path()) -> Path:
    """Return a typed path with `~` expanded, and joined to `folder` if it is relative."""
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def folder_of(path: Path) -> str:
    """Return the folder that a workflow file's paths are relative to. For a pipe, that is the current folder."""
    folder = str(Path.cwd() if path.parent in _PIPES else path.absolute().parent)
    try:
        folder.encode()
    except UnicodeEncodeError:
        raise BadInput(printable(f"{folder}: this folder's name is not UTF-8 text; rename it")) from None
    return folder


def name_of(path: Path) -> str:
    """Return the name of a workflow's file in `folder_of(path)`, or "" for a pipe or a file that does not exist."""
    return printable(path.name) if path.parent not in _PIPES and os.path.isfile(path) else ""  # noqa: PTH113


def read_text(path: Path, limit: int = MAX_CHARACTERS) -> str:
    """Return a UTF-8 file's text, with no byte-order mark and with line feeds for its line ends, or raise BadInput.

    A carriage return within a line stays, as a script may hold one to remove it from its data.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise BadInput(printable(f"{path}: can't read it: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise BadInput(printable(f"{path}: this is not UTF-8 text; save it as UTF-8")) from None
    if len(text) > limit:
        too_large = TOO_LARGE if limit == MAX_CHARACTERS else f"this is larger than the limit of {limit // 10**6} MB"
        raise BadInput(printable(f"{path}: {too_large}"))
    return re.sub(r"(?<!\r)\r++(?:\n|\Z)" if "\n" in text else "\r", "\n", text)


def write_text(path: Path, text: str) -> None:
    """Replace the file whole or not at all. It keeps its mode, and a symlink to it stays one."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".hpctui-{os.urandom(6).hex()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("x", encoding="utf-8", newline="")
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(printable(f"{path}: can't write it: {error.strerror}")) from None
