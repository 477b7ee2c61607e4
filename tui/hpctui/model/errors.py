"""Failures that users are told about, each with the exit code of the commands."""

from msgspec import Struct


class Error(Exception):
    """The base of all errors that users are told about. Its text says what happened, where, and what to do."""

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


class TimedOut(Inconclusive, TimeoutError):
    """Jobs were still live when the time to wait for them was over."""


class NotSubmitted(Refused):
    """The run exists, but the scheduler refused some or all of its jobs."""

    def __init__(self, run: str, message: str) -> None:
        super().__init__(message)
        self.run = run


class LoginFailed(Unreachable):
    """The login failed, and trying again needs the user: it would prompt, or could lock the account."""


class Problem(Struct, frozen=True):
    """What is wrong with one key of a file. A warning does not stop a submission."""

    path: tuple[str, ...]
    message: str
    warning: bool = False

    def under(self, *keys: str) -> "Problem":
        """Return the same problem, with these keys in front of its path."""
        return Problem((*keys, *self.path), self.message, self.warning)

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}: {self.message}" if self.path else self.message


class NoScheduler(BadInput):
    """No scheduler was named, and the cluster has none or several. `found` lists those that it has."""

    def __init__(self, message: str, found: list[str]) -> None:
        super().__init__(message)
        self.found = found


class Interrupted(Inconclusive):
    """The run exists, and it is not known how much of it went in."""

    def __init__(self, run: str, cause: Exception | str) -> None:
        super().__init__(
            f"{cause}\n{run} may be partly submitted; do not submit the file again."
            f" `hpctui wait {run}` or the dashboard carries it on, and `hpctui cancel {run}` takes it back"
        )
        self.run = run


class BadTasks(BadInput):
    """Raised when a workflow's tasks cannot be planned. Whoever has its file adds the lines of the `problems`."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems
