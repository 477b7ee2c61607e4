"""What a login asks of the user or tells them, and who answers."""

import logging
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from msgspec import Struct


class Question(Struct, frozen=True):
    """One question of a login. Its texts may have several lines, and have nothing that a terminal would obey."""

    host: str
    text: str
    secret: bool = False
    context: str = ""
    """The notices since the last question, for a prompter on which they are no longer in sight."""


class Notice(Struct, frozen=True):
    """Text of a login that takes no answer, such as a banner or "Enter 482 in your app"."""

    host: str
    text: str

    def __str__(self) -> str:
        return f"({self.host}) {self.text}" if "\n" not in self.text else f"({self.host})\n{self.text}"


class Prompter(Protocol):
    """Whoever puts a login's questions and notices to the user."""

    async def ask(self, question: Question) -> str | None:
        """Return the answer, or None if the user declined."""

    async def confirm(self, question: Question) -> bool:
        """Return whether the user answers yes."""

    def show(self, notice: Notice) -> AbstractContextManager[object]:
        """Show a notice at once. The context is left when the login asks something, or ends."""


def log_notice(notice: Notice) -> AbstractContextManager[object]:
    """Show a notice as a warning of the logger `hpctui`, which by default goes to stderr."""
    logging.getLogger("hpctui").warning("%s", notice)
    return nullcontext()
