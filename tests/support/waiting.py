"""Tests wait on conditions, never for a fixed time."""

import asyncio
import inspect
import time


async def until(condition, timeout=60, explain=lambda: ""):
    """Returns the first true value of `condition`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"still not so after {timeout} s\n{explain()}"
        await asyncio.sleep(_pause(deadline - timeout, 0.05))


def eventually(condition, timeout=90, explain=lambda: ""):
    """The same for tests that are not async, whose conditions are whole commands."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s\n{explain()}"
        time.sleep(_pause(deadline - timeout, 0.4))
    return value


def _pause(began, least):
    """The pauses of a long wait grow, as each look takes a core from the other tests."""
    return max(least, min((time.monotonic() - began) / 8, 5 * least))
