"""A cache for functions whose arguments cannot be hashed, such as workflows and runs."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def keeping_last_result(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a pure function so that a call with the same arguments as the last one costs nothing."""
    last: tuple[object, T] | None = None

    def cached(*arguments: P.args, **keywords: P.kwargs) -> T:
        nonlocal last
        known, given = last, (arguments, keywords)
        result = known[1] if known and known[0] == given else function(*arguments, **keywords)
        last = (given, result)  # the same objects compare at once, and equal copies slowly
        return result

    return cached
