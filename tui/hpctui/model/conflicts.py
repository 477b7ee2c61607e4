"""The question that is asked before a file is replaced that somebody may still need."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from hpctui.model.errors import BadInput, Refused
from hpctui.model.text import printable

MAX_LISTED = 20
Resolution = Literal["replace", "keep"]


class Conflict(Struct, frozen=True):
    """A file that is in the way, and why it is not simply replaced."""

    path: str
    reason: str


class ConflictQuestion(Struct, frozen=True):
    """Some conflicts, and the ways to go on. Stopping is always possible."""

    title: str
    """Such as "2 files here differ from the results of align-7f3k"."""
    conflicts: list[Conflict]
    choices: dict[Resolution, str]
    """What each answer does. Its flag has the answer's name."""
    if_stopped: str
    """Such as "nothing was fetched"."""

    def lines(self) -> list[str]:
        """Return the title, and an aligned line for each of the first conflicts."""
        shown = [(printable(each.path), each.reason) for each in self.conflicts[:MAX_LISTED]]
        width = min(50, max(len(path) for path, _ in shown))
        more = [f"  and {len(self.conflicts) - len(shown):,} more"] * (len(self.conflicts) > len(shown))
        return [f"{self.title}:", *(f"  {path:<{width}}  {reason}" for path, reason in shown), *more]

    def refusal(self) -> Refused:
        """Return the error for when nobody can be asked. It lists the conflicts, and the flags that answer."""
        flags = "".join(f"; --{answer} {does}" for answer, does in self.choices.items())
        return Refused("\n".join([*self.lines(), self.if_stopped + flags]))


Ask = Callable[[ConflictQuestion], Awaitable[Resolution | None]]
"""Puts the question to the user, and returns the answer, or None to stop."""
OnConflict = Resolution | Ask | None
"""An answer that was given beforehand, a way to ask for one, or None if nobody can be asked."""


def answer_given(*, replace: bool, keep: bool = False) -> Resolution | None:
    """Return the answer that the user gave beforehand, if any."""
    if replace and keep:
        raise BadInput("replace and keep exclude each other; give one of them")
    return "replace" if replace else "keep" if keep else None


async def decide(question: ConflictQuestion, on_conflict: OnConflict) -> Resolution:
    """Return one of the question's choices, or raise Refused. That lists the conflicts, unless the user saw them."""
    if callable(on_conflict):
        if answer := await on_conflict(question):
            return answer
        raise Refused(question.if_stopped)
    if on_conflict and on_conflict in question.choices:
        return on_conflict
    raise question.refusal()
