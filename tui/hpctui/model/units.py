"""Time, memory and GPUs, as people write them."""

import math
import re
from decimal import Decimal
from typing import Self

from hpctui.model.scalar import Scalar

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)"
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = rf"{_NUMBER} *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
_MEBIBYTES: dict[str, Decimal | int] = {"k": Decimal(1) / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2}
_LIKELY_GIGABYTES = 256


class Duration(int, Scalar):
    """A length of time in whole seconds."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a time like `90m`, `1h30m` or `2-00:00:00`. Zero, and ambiguous forms like `1:30`, are errors."""
        typed = text.strip().lower()
        if clock := re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,6}):([0-9]{1,2}):([0-9]{1,2})", typed):
            days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
            total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        elif re.fullmatch(f"(?:{_SPAN})+", typed):
            total = math.ceil(sum(Decimal(n) * _SECONDS[unit[0]] for n, unit in re.findall(_SPAN, typed)))
        elif re.fullmatch("0+", typed):
            total = 0
        elif re.fullmatch(_NUMBER, typed):
            raise ValueError(f'"{text}" could be {typed}m or {typed}s; write one of those')
        elif pair := re.fullmatch(r"([0-9]{1,6}):([0-9]{1,2})", typed):
            large, small = map(int, pair.groups())
            raise ValueError(f'"{text}" could be {large}h{small}m or {large}m{small}s; write one of those')
        else:
            raise ValueError(f'"{text}" is not a time; write it like 90m, 1h30m, 2d, 12:00:00 or 2-00:00:00')
        if not total:
            raise ValueError("a time must be above zero; leave it out to get the default")
        return cls(total)

    @property
    def parts(self) -> list[str]:
        """The units that are not zero, largest first: ['1h', '30m']."""
        days, rest = divmod(int(self), 86400)
        counts = {"d": days, "h": rest // 3600, "m": rest // 60 % 60, "s": rest % 60}
        return [f"{count}{unit}" for unit, count in counts.items() if count] or ["0s"]

    @property
    def brief(self) -> str:
        """The two largest units, like `1d 2h`."""
        return " ".join(self.parts[:2])

    @property
    def clock(self) -> str:
        """The time as HH:MM:SS. The hours may exceed 24."""
        return f"{self // 3600:02}:{self // 60 % 60:02}:{self % 60:02}"

    def __str__(self) -> str:
        return "".join(self.parts)


class Memory(int, Scalar):
    """An amount of memory in whole mebibytes."""

    doubt = ""
    """A warning, if the amount was typed as a number with no unit that is more likely to be meant as gigabytes."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse an amount like `500M` or `1.5G`, rounding up. Units are binary, and a bare number is in MiB."""
        match = re.fullmatch(rf"{_NUMBER} *(?:([kmgt])(?:i?b?))?", text.strip().lower())
        if not match:
            raise ValueError(f'"{text}" is not an amount of memory; write it like 500M, 4G or 1.5G')
        memory = cls(math.ceil(Decimal(match[1]) * _MEBIBYTES[match[2] or ""]))
        if not match[2] and 0 < memory <= _LIKELY_GIGABYTES:
            memory.doubt = f"{match[1]} with no unit is {memory}; write {match[1]}G if you mean gigabytes"
        return memory

    @property
    def brief(self) -> str:
        """The amount rounded for display, like `1.5G`."""
        return f"{self / 1024:.1f}".removesuffix(".0") + "G" if self >= 1024 else f"{self:d}M"

    def __str__(self) -> str:
        return f"{self // 1024}G" if self and self % 1024 == 0 else f"{self:d}M"


class Gpus(str, Scalar):
    """A request for GPUs per node, like `2` or `a100:2`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a number of GPUs, with an optional model before a colon."""
        if not re.fullmatch(r"(?:[\w.+-]+:)?[0-9]{1,6}", text.strip(), re.ASCII):
            raise ValueError(f'"{text}" is not a number of GPUs; write it like 2 or a100:2')
        return cls(text.strip())

    @property
    def number(self) -> int:
        """The number of GPUs per node."""
        return int(self.rpartition(":")[2])

    @property
    def model(self) -> str:
        """The GPU model, or "" for any."""
        return self.rpartition(":")[0]


def brief_bytes(amount: int) -> str:
    """Return an amount of memory in use, given in bytes, as `Memory.brief` writes it. The least is 1M."""
    return Memory(max(1, amount >> 20)).brief
