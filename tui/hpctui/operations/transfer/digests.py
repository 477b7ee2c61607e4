"""The checksums of files on this machine."""

import hashlib
from collections.abc import Mapping
from pathlib import Path


def names_matching_digests(folder: Path, digests: Mapping[str, str]) -> set[str]:
    """Return the names of those files in a folder that have the given SHA-256."""
    return {name for name, digest in digests.items() if file_digest(folder / name) == digest}


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's contents, in hex."""
    with path.open("rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
