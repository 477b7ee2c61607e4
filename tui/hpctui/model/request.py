"""The keys of a job that may differ from task to task, and how their values are read."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from hpctui.model.units import Duration, Gpus, Memory

Request = tuple[tuple[str, str], ...]
"""Keys with their values as text: what some of a job's tasks ask for, in place of the job's own."""


def whole_number(text: str, least: int | None = 1) -> int:
    """Parse a whole number of at least `least`, or raise a ValueError that says how to write one."""
    if not re.fullmatch(r"[-+]?[0-9]{1,15}(\.0+)?", text.strip()):
        raise ValueError(f'"{text}" is not a whole number; write it with digits only, like 4')
    if least is not None and int(float(text)) < least:
        raise ValueError(f"must be {least} or more")
    return int(float(text))


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line, with no tab")
    return text


NAME_KEYS = ("queue", "account", "qos")
REQUEST_KEYS: dict[str, Callable[[str], object]] = {
    "time": Duration.parse,
    "memory": Memory.parse,
    "gpus": Gpus.parse,
    **dict.fromkeys(("cpus", "nodes", "tasks", "tasks_per_node"), whole_number),
    "priority": lambda text: whole_number(text, None),
    **dict.fromkeys(NAME_KEYS, _one_line),
}


@lru_cache(4096)
def request_values(request: Request) -> dict[str, Any]:
    """Return a request's values by key, or raise a ValueError that says how to write one."""
    return {key: REQUEST_KEYS.get(key, str)(text) for key, text in request}
