"""What a login asks of the user, and who answers."""

from typing import Protocol

from msgspec import Struct


class Question(Struct, frozen=True):
    host: str
    text: str
    """It may have several lines, and has nothing that a terminal would obey."""
    secret: bool = False


class Prompter(Protocol):
    async def ask(self, question: Question) -> str | None:
        """The answer, or None if the user declined."""

    async def confirm(self, question: Question) -> bool: ...
