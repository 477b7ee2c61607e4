"""The indices of array tasks, kept as ranges so that 100,000 tasks cost as much as one."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

from hpctui.model.scalar import Scalar

MAX_TASKS = 1_000_000
_PART = re.compile(r"([0-9]{1,10})(?: *- *([0-9]{1,10})(?: *: *([0-9]{1,10}))?)?")


class IndexSet(Scalar):
    """An immutable set of whole numbers. `ranges` are sorted, inclusive and never adjacent."""

    __slots__ = ("ranges",)

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        merged: list[tuple[int, int]] = []
        for low, high in sorted(ranges):
            if merged and low <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
            else:
                merged.append((low, high))
        self.ranges = tuple(merged)

    @classmethod
    def of(cls, indices: Iterable[int]) -> Self:
        """Return the set of these indices."""
        return cls((index, index) for index in indices)

    @classmethod
    def union(cls, sets: Iterable["IndexSet"]) -> Self:
        """Return the set of the indices that are in any of these sets."""
        return cls(span for each in sets for span in each.ranges)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse indices and ranges with optional steps, like `0-9,20-40:5`."""
        ranges: list[tuple[int, int]] = []
        for part in filter(None, map(str.strip, text.split(","))):
            if re.search(r"[0-9]{11}", part):
                raise ValueError(f'"{part[:40]}" is too large; an array can have at most {MAX_TASKS:,} tasks')
            if not (match := _PART.fullmatch(part)):
                raise ValueError(f'"{part}" is not an index or a range; write it like 1-100 or 0-9,20-40:5')
            low, high, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
            if high < low or not step:
                raise ValueError(f'"{part}" holds no index; put the lower end first, and use a step of 1 or more')
            if step == 1:
                ranges.append((low, high))
            elif len(ranges) + (high - low) // step > MAX_TASKS:
                raise ValueError(f"an array can have at most {MAX_TASKS:,} tasks")
            else:
                ranges += ((index, index) for index in range(low, high + 1, step))
        return cls(ranges)

    @property
    def first(self) -> int:
        """The lowest index. The set must not be empty."""
        return self.ranges[0][0]

    @property
    def last(self) -> int:
        """The highest index. The set must not be empty."""
        return self.ranges[-1][1]

    def positions(self, members: "IndexSet") -> "IndexSet":
        """Return the places of these members in the set's order, counted from 0."""
        places, below = list[tuple[int, int]](), 0
        for low, high in self.ranges:
            shift = below - low
            places += (
                (max(start, low) + shift, min(end, high) + shift) for start, end in members._overlapping(low, high)
            )
            below += high - low + 1
        return IndexSet(places)

    def at_positions(self, places: "IndexSet") -> "IndexSet":
        """Return the members that have these places in the set's order, counted from 0."""
        members, below = list[tuple[int, int]](), 0
        for low, high in self.ranges:
            last = below + high - low
            found = places._overlapping(below, last)
            members += ((max(start, below) - below + low, min(end, last) - below + low) for start, end in found)
            below = last + 1
        return IndexSet(members)

    def as_range(self) -> str | None:
        """Return the indices as one range, perhaps with a step, like `1-9:2`; None if they are not evenly spaced."""
        if len(self.ranges) < 2:
            return str(self)
        step = self.ranges[1][0] - self.first
        even = all(span == (self.first + at * step,) * 2 for at, span in enumerate(self.ranges))
        return f"{self.first}-{self.last}:{step}" if even else None

    def with_step(self) -> str:
        """Return the indices as text, like `1-99:2` if they are evenly spaced and that is shorter."""
        return min(str(self), self.as_range() or str(self), key=len)

    def split_text(self, longest: int) -> Iterator["IndexSet"]:
        """Yield the set in parts, none of which takes more than `longest` characters to write."""
        start, length = 0, -1
        for at, (low, high) in enumerate(self.ranges):
            width = len(f",{low}" if low == high else f",{low}-{high}")
            if length + width > longest:
                yield IndexSet(self.ranges[start:at])
                start, length = at, -1
            length += width
        yield IndexSet(self.ranges[start:])

    def shifted(self, by: int) -> "IndexSet":
        """Return the set with `by` added to each index."""
        return IndexSet((low + by, high + by) for low, high in self.ranges) if by else self

    def __or__(self, other: "IndexSet") -> "IndexSet":
        return IndexSet(self.ranges + other.ranges)

    def __and__(self, other: "IndexSet") -> "IndexSet":
        return IndexSet(
            (max(low, start), min(high, end))
            for low, high in self.ranges
            for start, end in other._overlapping(low, high)
        )

    def __sub__(self, other: "IndexSet") -> "IndexSet":
        kept = []
        for low, high in self.ranges:
            for start, end in other._overlapping(low, high):
                if start > low:
                    kept.append((low, start - 1))
                low = end + 1
            if low <= high:
                kept.append((low, high))
        return IndexSet(kept)

    def _overlapping(self, low: int, high: int) -> tuple[tuple[int, int], ...]:
        """Return the ranges that have an index from `low` to `high`."""
        start = bisect_right(self.ranges, low - 1, key=lambda span: span[1])
        return self.ranges[start : bisect_right(self.ranges, high, key=lambda span: span[0])]

    def __contains__(self, index: int) -> bool:
        return bool(self._overlapping(index, index))

    def __iter__(self) -> Iterator[int]:
        return (index for low, high in self.ranges for index in range(low, high + 1))

    def __len__(self) -> int:
        return sum(high - low + 1 for low, high in self.ranges)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexSet) and self.ranges == other.ranges

    def __hash__(self) -> int:
        return hash(self.ranges)

    def __str__(self) -> str:
        return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in self.ranges)

    def __repr__(self) -> str:
        return f"IndexSet({self})"


ONLY_TASK = IndexSet.of([0])
"""The indices of a job that is not an array, wherever tasks are counted or recorded."""


class Array(str, Scalar):
    """A job's `array` value: its indices and, after `%`, how many tasks may run at once, like `0-9,20-40:5%4`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse an array, which needs from 1 to `MAX_TASKS` indices."""
        array = cls(text.strip())
        if not re.fullmatch(r"[^%]*(% *[1-9][0-9]{0,8})?", array):
            raise ValueError(f'"{text}" needs a number above zero after %, like 1-100%10')
        if not array.indices:
            raise ValueError("an array needs indices, like 1-100")
        if len(array.indices) > MAX_TASKS:
            raise ValueError(f"an array can have at most {MAX_TASKS:,} tasks")
        return array

    @cached_property
    def indices(self) -> IndexSet:
        """The indices of the array's tasks."""
        return IndexSet.parse(self.partition("%")[0])

    @property
    def step(self) -> int:
        """The first step that is written, or 1. That is what Slurm tells the tasks."""
        written = re.search(r": *([0-9]+)", self)
        return int(written[1]) if written else 1

    @property
    def throttle(self) -> int | None:
        """How many tasks may run at once, or None for no limit."""
        return int(self.partition("%")[2] or 0) or None
