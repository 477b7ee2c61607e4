"""Commands for a cluster's shell, their replies, and the quoting that keeps users' text as text."""

import re
import shlex
from collections.abc import Generator, Iterable
from typing import TypeVar

from msgspec import Struct

from hpctui.model.errors import Inconclusive
from hpctui.model.indices import IndexSet

T = TypeVar("T")

_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


class Command(Struct, frozen=True):
    """Bash text. It runs in a subshell, so it may `cd`, `export` and `exit`."""

    script: str
    timeout: float = 60
    stdin: bytes = b""
    label: str = ""
    """What the list of commands shows, where the script would say little."""


class Reply(Struct, frozen=True):
    code: int
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """What the command said about its failure."""
        return (self.stderr or self.stdout).decode(errors="replace").strip()[-1000:] or f"exit code {self.code}"

    def checked(self) -> "Reply":
        if self.code:
            raise Inconclusive(self.complaint)
        return self


Exchange = Generator[Command, Reply, T]
"""An operation yields commands, is sent their replies and returns a value. It does no I/O of its own."""


def quote(text: str) -> str:
    """One word on one line: a scheduler that scans a script for directives never sees a line that is the user's."""
    if "\n" not in text and "\r" not in text:
        return shlex.quote(text)
    return "$'" + text.translate(_ESCAPES) + "'"


def words(texts: Iterable[str]) -> str:
    return " ".join(map(quote, texts))


def quote_except(text: str, variables: Iterable[str] | None = None) -> str:
    """One word in which only `$NAME` and `${NAME}` expand: for the given names, or for all."""
    names = None if variables is None else set(variables)
    word, at = "", 0
    for match in _VARIABLE.finditer(text):
        name = match[1] or match[2]
        if names is None or name in names:
            word += (quote(text[at : match.start()]) if match.start() > at else "") + f'"${{{name}}}"'
            at = match.end()
    return word + (quote(text[at:]) if text[at:] or not word else "")


def variables_in(text: str) -> list[str]:
    return [match[1] or match[2] for match in _VARIABLE.finditer(text)]


def quote_path(path: str) -> str:
    """One word in which a leading `~` and `$VARIABLES` expand, and nothing else."""
    home = re.match(r"~(?:[A-Za-z_][\w.-]*)?(/|\Z)", path, re.ASCII)
    if not home:
        return quote_except(path)
    return home[0] + (quote_except(path[home.end() :]) if path[home.end() :] else "")


def braces(indices: IndexSet) -> str:
    """Words that bash expands to the indices: `{1..9} 20`."""
    return " ".join(str(low) if low == high else f"{{{low}..{high}}}" for low, high in indices.ranges)


def script_via_stdin(lines: Iterable[str], label: str, timeout: float = 120) -> Command:
    """Sends its text as data, which is faster, and in braces, so that half of it never runs."""
    return Command('eval "$(cat)"', timeout, "\n".join(["{ :", *lines, "}"]).encode(), label)
