"""When a task starts again by itself: after a failure, or after a checkpoint. runfolder/tries.sh has the same rules."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal, Self, get_args

from msgspec import Meta, Struct

from hpctui.model.scalar import Scalar
from hpctui.model.units import Duration, Memory

RetryCause = Literal["failure", "memory", "time", "node"]
CHECKPOINT = "checkpoint"
"""The cause of a try that ended after the checkpoint signal."""
TIME_MARGIN = 60
"""Seconds that a task asks for on top of its `time` if it stops itself at that, to have time to start again."""


class Growth(str, Scalar):
    """The factor by which a request grows, like `1.5x`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a factor from 1x to 100x."""
        if not (
            found := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,2})?) *[x\N{MULTIPLICATION SIGN}]?", text.strip().lower())
        ):
            raise ValueError(
                f'"{text}" is not a factor; write it like 2x or 1.5x, or give a limit in max_memory or max_time'
            )
        if not 1 <= Decimal(found[1]) <= 100:
            raise ValueError(f'"{text}" must be from 1x, which asks for the same again, to 100x')
        return cls(f"{found[1]}x")

    @property
    def percent(self) -> int:
        """The factor in hundredths."""
        return int(Decimal(self.removesuffix("x")) * 100)

    def applied(self, amount: int, most: int) -> int | None:
        """Return the grown amount, or None if it should grow but cannot. An amount or a limit of 0 is not known."""
        if not amount or self.percent == 100:
            return amount
        grown = -(-amount * self.percent // 100)
        return grown if not most else min(grown, most) if most > amount else None


class Retry(Struct, frozen=True, omit_defaults=True):
    """How often, after which causes and with how much more a failed task is tried again."""

    times: Annotated[int, Meta(ge=0, le=100)]
    on: tuple[RetryCause, ...] = get_args(RetryCause)
    memory: Growth = Growth("2x")
    time: Growth = Growth("2x")
    max_memory: Memory | None = None
    max_time: Duration | None = None

    def covers(self, cause: str) -> bool:
        """Whether a first failure for this cause is tried again."""
        return self.times > 0 and cause in self.on

    def left_after(self, causes: Sequence[str]) -> int:
        """Return how many more tries may follow the one that comes after tries with these causes."""
        return self.times - sum(cause != CHECKPOINT for cause in causes)


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    """The signal that tells the work to save and exit, how long before its limit, and how often it may start again."""

    signal: Literal["USR1", "USR2", "TERM", "HUP", "none"] = "USR1"
    before: Duration | None = None
    times: Annotated[int, Meta(ge=1, le=1000)] = 20

    def lead(self, time: int) -> int:
        """Return the seconds between the signal and the limit. By default that is 5 minutes, or a fifth of the time."""
        return self.before or min(300, time // 5)
