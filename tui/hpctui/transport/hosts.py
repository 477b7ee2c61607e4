"""The hosts that the user's ssh_config names."""

import glob
import re
import shlex
from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path

_LINE = re.compile(r"^[ \t]*(host|include)[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)


def configured_hosts() -> list[str]:
    """Return the host aliases that are not patterns, in the order of ~/.ssh/config and of those that it includes."""
    return list(dict.fromkeys(_aliases(Path(expanduser("~/.ssh/config")), set())))  # noqa: PTH111


def _aliases(file: Path, seen: set[Path]) -> Iterator[str]:
    try:
        text = file.read_text("utf-8-sig", "replace")
    except OSError:
        return
    if file.resolve() in seen:
        return
    seen.add(file.resolve())
    for keyword, rest in _LINE.findall(text):
        try:
            words = shlex.split(rest, comments=True)
        except ValueError:
            continue
        for word in words:
            if keyword.lower() == "include":
                # ssh looks in ~/.ssh, wherever the including file is.
                pattern = Path(glob.escape(str(Path.home())), word[2:] if word.startswith("~/") else Path(".ssh", word))
                for name in sorted(glob.glob(str(pattern))):  # noqa: PTH207
                    yield from _aliases(Path(name), seen)
            elif re.fullmatch(r"[^-*?!][^*?]*", word):
                yield word
