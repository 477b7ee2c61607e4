"""Directives that users wrote, in their own scripts or under a scheduler's `directives`."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from hpctui.model.errors import Problem
from hpctui.model.indices import Array
from hpctui.model.spec import JobSpec
from hpctui.schedulers.writer import ImportedScript

FlagReader = Callable[[str], Mapping[str, Any]]
"""A function from a flag's value to the job keys (and `name`) that mean exactly the same.

It raises ValueError if there are none. Tuples from several flags are joined.
"""

USE_ARRAY = "use the `array` key, so that hpctui knows the tasks"
USE_WORKDIR = "use the `workdir` or `cwd` key"
USE_WAIT = "use `hpctui submit --wait`"

_REPLACES = "takes the place of this"
_NO_QUOTING = re.compile(r"[\w =:,./%-]*")


class Flag(Struct, frozen=True):
    """One flag of a directive, with its value."""

    name: str
    value: str
    text: str
    """The flag with its value, written so that it can be a directive of its own."""


def flags(lines: Iterable[str], long_names: Collection[str] = ()) -> list[Flag]:
    """Split directives like `-N2 --time=1 -p debug # why` into flags.

    `long_names` are the flags that have one dash and several letters.
    """
    found = []
    for line in lines:
        try:
            tokens = line.split() if _NO_QUOTING.fullmatch(line) else shlex.split(line, comments=True)  # shlex is slow
        except ValueError:  # an open quote: leave it to the scheduler to refuse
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


def read_script(text: str, scheduler: str, prefix: str, readers: Mapping[str, FlagReader]) -> ImportedScript | None:
    """Parse a job script's directives into job keys, or return None if it has none.

    Directives count up to the first command. Those that no reader accepts are kept as native directives.
    """
    lines = text.split("\n")
    top = next((at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")), len(lines))
    header = [line.rstrip() for line in lines[:top] if line.startswith((f"{prefix} ", f"{prefix}\t", f"{prefix}-"))]
    if not header:
        return None
    keys: dict[str, Any] = {}
    given = flags(line.removeprefix(prefix).strip().expandtabs(1) for line in header)
    # A word that is no flag, such as `hetjob`, may change what the flags after it apply to.
    taken = _readable_flags(given, readers) if all(flag.name.startswith("-") for flag in given) else set()
    for flag in filter(taken.__contains__, given):
        for key, value in readers[flag.name](flag.value).items():
            keys[key] = tuple(dict.fromkeys([*keys.get(key, ()), *value])) if isinstance(value, tuple) else value
    kept = [flag.text for flag in given if flag not in taken]
    body = "\n".join(lines[top:]).strip("\n") + "\n"
    name = keys.pop("name", None)
    native = {scheduler: {"directives": kept}} if kept else {}
    return ImportedScript(name, JobSpec(run=body, native=native, **keys), tuple(header))


def _readable_flags(given: list[Flag], readers: Mapping[str, FlagReader]) -> set[Flag]:
    """The flags that the readers can turn into job keys.

    A flag that is given twice is read both times or not at all, as their order decides which counts.
    """
    failed_readers = set()
    for flag in given:
        try:
            readers[flag.name](flag.value)
        except (KeyError, ValueError):
            failed_readers.add(readers.get(flag.name))
    return {flag for flag in given if readers.get(flag.name) not in failed_readers}


def filter_directives(
    lines: Iterable[str], split: Callable[[str], list[str]], keep: Callable[[str], bool]
) -> Iterator[str]:
    """Yield the lines without the directives that `keep` rejects. A line that loses none stays as it was written."""
    for line in lines:
        directives = split(line)
        yield from [line] if all(map(keep, directives)) else filter(keep, directives)


def untrackable_problems(
    scheduler: str, spec: JobSpec, given: Collection[str], remedies: Mapping[str, str], dependency: str = ""
) -> Iterator[Problem]:
    """Yield an error for each `given` flag with which hpctui would lose track of the job.

    `dependency` is the scheduler's flag for `after`.
    """
    path = (scheduler, "directives")
    for name in sorted(remedies.keys() & given):
        yield Problem(path, f"{name} cannot be used here: {remedies[name]}")
    if dependency and dependency in given and any(spec.parents):
        yield Problem(path, f"{dependency} would be replaced by the job's `after` keys; use one or the other")


def replaced_warning(key: str, directive: str) -> Problem:
    """Return the warning that a native directive overrides a job key."""
    return Problem((key,), f"the directive `{directive}` {_REPLACES}", warning=True)


def is_replaced_warning(problem: Problem) -> bool:
    """Whether a problem is a `replaced_warning`."""
    return problem.message.endswith(_REPLACES)


def in_folder(folder: str, path: str) -> str:
    """Return a directive's path as seen from the workdir, where the script has it relative to a folder of its own."""
    return path if path.startswith(("$HOME", "~")) else posixpath.join(folder, path)


def count_reader(key: str) -> FlagReader:
    """Return a reader that gives `key` a positive whole number."""

    def read(value: str) -> dict[str, int]:
        if int(value) < 1:
            raise ValueError(value)
        return {key: int(value)}

    return read


def text_reader(key: str) -> FlagReader:
    """Return a reader that gives `key` the flag's value unchanged."""
    return lambda value: {key: value}


def read_array(value: str) -> dict[str, Array]:
    """Read an array flag's value as the `array` key."""
    return {"array": Array.parse(value)}


def read_hold(value: str) -> dict[str, bool]:
    """Read a hold flag, which takes no value, as the `hold` key."""
    if value:  # further flags, as in -HN2
        raise ValueError(value)
    return {"hold": True}
