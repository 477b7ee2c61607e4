"""Directives that users wrote, in their own scripts or under a scheduler's `directives`."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from hpctui.model.errors import Problem
from hpctui.model.indices import Array
from hpctui.model.spec import JobSpec
from hpctui.schedulers.base import Imported

Reader = Callable[[str], Mapping[str, Any]]
"""Gives the job keys (and `name`) that mean exactly what a flag's value does, or raises ValueError. Tuples add up."""

USE_ARRAY = "use the `array` key, so that hpctui knows the tasks"
USE_WORKDIR = "use the `workdir` or `cwd` key"
USE_WAIT = "use `hpctui submit --wait`"

_PLAIN = re.compile(r"[\w =:,./%-]*")


class Flag(Struct, frozen=True):
    name: str
    value: str
    text: str
    """The flag with its value, fit to stand as a directive of its own."""


def flags(lines: Iterable[str], long_names: Collection[str] = ()) -> list[Flag]:
    """Splits directives like `-N2 --time=1 -p debug # why`. `long_names` are whole flags with one dash."""
    found = []
    for line in lines:
        try:
            tokens = line.split() if _PLAIN.fullmatch(line) else shlex.split(line, comments=True)  # shlex is slow
        except ValueError:  # an open quote: the scheduler is the judge of that
            found.append(Flag("", "", line))
            continue
        groups: list[list[str]] = []
        for token in tokens:
            if not groups or (token.startswith("-") and not token[1:2].isdigit()):
                groups.append([])
            groups[-1].append(token)
        for head, *rest in groups:
            if head.startswith("--"):
                name, _, joined = head.partition("=")
            else:
                name, joined = (head, "") if head in long_names else (head[:2], head[2:])
            text = line if len(groups) == 1 and "#" not in line else shlex.join([head, *rest])
            found.append(Flag(name, " ".join(filter(None, [joined, *rest])), text))
    return found


def read_script(
    text: str, scheduler: str, prefix: str, readers: Mapping[str, Reader], long_names: Collection[str] = ()
) -> Imported | None:
    """Directives count up to the first command. Those that no reader takes are kept as they are."""
    lines = text.split("\n")
    top = next((at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")), len(lines))
    header = [line.rstrip() for line in lines[:top] if line.startswith((f"{prefix} ", f"{prefix}\t", f"{prefix}-"))]
    if not header:
        return None
    keys: dict[str, Any] = {}
    given = flags((line.removeprefix(prefix).strip().expandtabs(1) for line in header), long_names)
    # A word that is no flag, such as `hetjob`, may change what the flags after it apply to.
    taken = _readable(given, readers) if all(flag.name.startswith("-") for flag in given) else set()
    for flag in filter(taken.__contains__, given):
        for key, value in readers[flag.name](flag.value).items():
            keys[key] = tuple(dict.fromkeys([*keys.get(key, ()), *value])) if isinstance(value, tuple) else value
    kept = [flag.text for flag in given if flag not in taken]
    body = "\n".join(lines[top:]).strip("\n") + "\n"
    name = keys.pop("name", None)
    native = {scheduler: {"directives": kept}} if kept else {}
    return Imported(name, JobSpec(run=body, native=native, **keys), tuple(header))


def _readable(given: list[Flag], readers: Mapping[str, Reader]) -> set[Flag]:
    """A flag that is given twice is read both times or not at all, as their order decides which counts."""
    beaten = set()
    for flag in given:
        try:
            readers[flag.name](flag.value)
        except (KeyError, ValueError):
            beaten.add(readers.get(flag.name))
    return {flag for flag in given if readers.get(flag.name) not in beaten}


def standing(lines: Iterable[str], split: Callable[[str], list[str]], stands: Callable[[str], bool]) -> Iterator[str]:
    """The lines as they were written, but for those of their directives that no longer stand."""
    for line in lines:
        directives = split(line)
        yield from [line] if all(map(stands, directives)) else filter(stands, directives)


def untrackable(
    scheduler: str, spec: JobSpec, given: Collection[str], remedies: Mapping[str, str], dependency: str = ""
) -> Iterator[Problem]:
    """The `given` flags with which hpctui would lose track of the job. `dependency` is the flag for `after`."""
    path = (scheduler, "directives")
    for name in sorted(remedies.keys() & given):
        yield Problem(path, f"{name} cannot be used here: {remedies[name]}")
    if dependency and dependency in given and any(spec.parents):
        yield Problem(path, f"{dependency} would be replaced by the job's `after` keys; use one or the other")


def replaced(key: str, directive: str) -> Problem:
    return Problem((key,), f"the directive `{directive}` takes the place of this", warning=True)


def count(key: str) -> Reader:
    def read(value: str) -> dict[str, int]:
        if int(value) < 1:
            raise ValueError(value)
        return {key: int(value)}

    return read


def text(key: str) -> Reader:
    return lambda value: {key: value}


def array(value: str) -> dict[str, Array]:
    return {"array": Array.parse(value)}


def hold(value: str) -> dict[str, bool]:
    if value:  # further flags, as in -HN2
        raise ValueError(value)
    return {"hold": True}
