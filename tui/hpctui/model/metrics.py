"""Numbers that are read from tasks' logs."""

import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

MAX_POINTS = 64
_BARS = "▁▂▃▄▅▆▇█"


class Series(Struct, frozen=True, array_like=True, gc=False):
    """The values of one metric in one log: the last, and evenly spaced earlier ones."""

    last: float
    points: tuple[float, ...] = ()
    count: int = 0
    step: int = 1
    """How many values each of the points stands for."""

    def extended(self, values: list[float]) -> "Series":
        """Return the series with these values after its own. It never has more than `MAX_POINTS` points."""
        points, step = [*self.points, *values[-self.count % self.step :: self.step]], self.step
        while len(points) > MAX_POINTS:
            points, step = points[::2], 2 * step
        return Series(values[-1], tuple(points), self.count + len(values), step)

    def sparkline(self, width: int) -> str:
        """Return the course of the values in at most so many cells; "" for a single one."""
        course = [*self.points, *[self.last] * bool((self.count - 1) % self.step)]
        values = [value for value in course if abs(value) < float("inf")]
        if len(values) < 2 or width < 2:
            return ""
        if len(values) > width:
            values = [values[round(at * (len(values) - 1) / (width - 1))] for at in range(width)]
        low, span = min(values), max(values) - min(values)
        return "".join(_BARS[round((value - low) / span * 7) if span else 3] for value in values)


class Reading(Struct, frozen=True, array_like=True, gc=False):
    """How far one log has been read, and what was found in it."""

    inode: int = 0
    end: int = 0
    found: dict[str, Series] = {}

    def after(self, text: str, size: int, patterns: Mapping[str, str]) -> "Reading":
        """Return the reading after the log's next whole lines, which took `size` bytes."""
        found = dict(self.found)
        for name, pattern in patterns.items():
            if values := _numbers(re.findall(pattern, text, re.MULTILINE)):
                found[name] = found.get(name, Series(0)).extended(values)
        return Reading(self.inode, self.end + size, found)


TaskMetrics = dict[tuple[str, int], dict[str, Series]]
"""The metrics of a run's tasks, by their tokens and indices."""


def pattern_fault(pattern: str) -> str | None:
    """Return why a text is no pattern for a metric, or None if it is one."""
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        return f"is no regular expression: {error}"
    return None if groups == 1 else r"needs one pair of parentheses, around the number, like 'loss=(\S+)'"


def _numbers(texts: list[str]) -> list[float]:
    """Return those of the texts that are numbers. Punctuation after one, as `\\S+` takes it along, is passed over."""
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(float(text.rstrip(",;:%)]}'\"").removesuffix(".")))
    return numbers
