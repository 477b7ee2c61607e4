"""Commands for a cluster's shell, their replies, and the quoting that keeps users' text as text."""

import re
import shlex
from collections.abc import Generator, Iterable, Mapping
from typing import TypeVar

from msgspec import Struct

from hpctui.model.errors import Inconclusive
from hpctui.model.indices import IndexSet

T = TypeVar("T")

_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


class Command(Struct, frozen=True):
    """A bash script to run on a cluster. It runs in a subshell, so it may `cd`, `export` and `exit`."""

    script: str
    timeout: float = 60
    stdin: bytes = b""
    label: str = ""
    """A description to show in the list of commands, in place of the script."""


class Reply(Struct, frozen=True):
    """The exit code and output of a command."""

    code: int
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def text(self) -> str:
        """The standard output as text, with invalid bytes replaced."""
        return self.stdout.decode(errors="replace")

    @property
    def error_message(self) -> str:
        """The command's error message: the end of its stderr, or else of its stdout, or else its exit code.

        Bash names the line of the command in which it failed, which tells a user nothing and is left out.
        """
        text = (self.stderr or self.stdout).decode(errors="replace").strip()[-1000:]
        return re.sub(r"(?m)^(?:main|environment|\S*bash): line [0-9]+: ", "", text) or f"exit code {self.code}"

    def checked(self) -> "Reply":
        """Return this reply, or raise `Inconclusive` if the command failed."""
        if self.code:
            raise Inconclusive(self.error_message)
        return self


Exchange = Generator[Command, Reply, T]
"""A generator that yields commands, is sent their replies and returns a value. It does no I/O of its own."""


def quote(text: str) -> str:
    """Quote text as one bash word on one line.

    Line breaks are escaped, so that a scheduler that scans the script never takes a user's line for a directive.
    """
    if "\n" not in text and "\r" not in text:
        return shlex.quote(text)
    return "$'" + text.replace("\\", r"\\").replace("'", r"\'").replace("\n", r"\n").replace("\r", r"\r") + "'"


def words(texts: Iterable[str]) -> str:
    """Quote each text as one bash word, and join the words with spaces."""
    return " ".join(map(quote, texts))


def quote_except(text: str, variables: Iterable[str] | None = None) -> str:
    """Quote text as one bash word in which only `$NAME` and `${NAME}` expand.

    If `variables` is given, only those names expand.
    """
    names = None if variables is None else set(variables)
    word, at = "", 0
    for match in _VARIABLE.finditer(text):
        name = match[1] or match[2]
        if names is None or name in names:
            word += (quote(text[at : match.start()]) if match.start() > at else "") + f'"${{{name}}}"'
            at = match.end()
    return word + (quote(text[at:]) if text[at:] or not word else "")


def variables_in(text: str) -> list[str]:
    """Return the names that the text uses as `$NAME` or `${NAME}`."""
    return [match[1] or match[2] for match in _VARIABLE.finditer(text)]


def with_values(text: str, values: Mapping[str, str]) -> str:
    """Return the text with each `$NAME` and `${NAME}` replaced that has one of these values."""
    return _VARIABLE.sub(lambda match: values.get(match[1] or match[2], match[0]), text)


def quote_path(path: str) -> str:
    """Quote a path as one bash word in which only a leading `~` and `$VARIABLES` expand."""
    home = re.match(r"~(?:[A-Za-z_][\w.-]*)?(/|\Z)", path, re.ASCII)
    if not home:
        return quote_except(path)
    return home[0] + (quote_except(path[home.end() :]) if path[home.end() :] else "")


def quote_glob(pattern: str) -> str:
    """Quote a pattern as one bash word in which only its wildcards expand."""
    parts = re.split(r"(\*+|\?|\[[\w!-]+\])", pattern)
    return "".join(part if at % 2 else quote(part) for at, part in enumerate(parts) if part)


def braces(indices: IndexSet) -> str:
    """Return words that bash expands to the indices, like `{1..9} 20`."""
    return " ".join(str(low) if low == high else f"{{{low}..{high}}}" for low, high in indices.ranges)


def script_via_stdin(lines: Iterable[str], label: str, timeout: float = 120) -> Command:
    """Return a command that sends a long script through stdin, which is faster.

    The braces make a truncated script a syntax error, so that no part of it runs.
    """
    return Command('eval "$(cat)"', timeout, "\n".join(["{ :", *lines, "}"]).encode(errors="surrogateescape"), label)
