"""Failures that users are told about, each with the exit code of the commands."""

from msgspec import Struct


class Error(Exception):
    """Its text says what happened, where, and what to do."""

    exit_code = 1


class Refused(Error):
    """An action that hpctui or the scheduler would not carry out."""


class BadInput(Error):
    """Bad usage or a bad file."""

    exit_code = 2


class Inconclusive(Error):
    """The cluster gave no usable answer, so nothing can be concluded."""

    exit_code = 3


class Unreachable(Inconclusive):
    """The link to the cluster is down."""


class LoginFailed(Unreachable):
    """Trying again needs the user: it would prompt, or could lock the account."""


class Problem(Struct, frozen=True):
    """What is wrong with one key of a file. A warning does not stop a submission."""

    path: tuple[str, ...]
    message: str
    warning: bool = False

    def under(self, *keys: str) -> "Problem":
        return Problem((*keys, *self.path), self.message, self.warning)

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}: {self.message}" if self.path else self.message
