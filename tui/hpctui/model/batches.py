"""Cutting a long list into pieces, as for commands that take only so many arguments."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Yield the items in order, at most `size` at a time."""
    return (items[at : at + size] for at in range(0, len(items), size))
