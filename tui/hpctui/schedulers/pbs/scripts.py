"""Users' own #PBS scripts: what they ask for, and their directives where a job asks for something else."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration
from hpctui.schedulers.native import FlagReader, filter_directives, read_array, read_hold, read_script, text_reader
from hpctui.schedulers.pbs import resources
from hpctui.schedulers.pbs.amounts import seconds
from hpctui.schedulers.pbs.request import MAIL_LETTERS, PBS_PREFIX, SIZE_SETTINGS, settings, value_of
from hpctui.schedulers.writer import ImportedScript

_ONLY_IN = {
    "pbs": re.compile(r"^(-J|-l (select|place)=)", re.MULTILINE),
    "torque": re.compile(r"^(-[tdw]|-l (procs|feature)=|-l nodes=.*:gpus=)", re.MULTILINE),
}


def read(script: str, scheduler: str) -> ImportedScript | None:
    """Parse a #PBS script into a job. Returns None if it has no directives, or if only the other dialect accepts it."""
    if not (found := read_script(script, scheduler, PBS_PREFIX, {})):
        return None
    given = header_settings(found.header)
    dialects = [name for name, mark in _ONLY_IN.items() if mark.search("\n".join(given.values()))] or list(_ONLY_IN)
    if scheduler not in dialects:
        return None
    keys: dict[str, Any] = {"email_on": ("fail",)} if "-M" in given and "-m" not in given else {}
    for key in given.keys() & _READERS.keys():
        with suppress(ValueError):
            keys |= _READERS[key](value_of(given[key]))
            del given[key]
    options: dict[str, Any] = {}
    with suppress(ValueError):
        values = {key[3:]: value_of(line) for key, line in given.items() if key.startswith("-l ")}
        size, options = resources.read(values, torque=scheduler == "torque")
        keys |= size
        given = {key: line for key, line in given.items() if key not in SIZE_SETTINGS}
    # What either dialect would accept is kept for both, since the script does not say which it is for.
    native = {name: {"directives": list(given.values())} for name in dialects if given}
    if options and not given.keys() & SIZE_SETTINGS:
        for name in dialects if options.get("resources") == "mpp" else [scheduler]:
            native[name] = options | native.get(name, {})
    return ImportedScript(keys.pop("name", None), JobSpec(run=found.spec.run, native=native, **keys), found.header)


def header_settings(header: Iterable[str]) -> dict[str, str]:
    """Return the directives in a script's #PBS lines, by setting."""
    return settings(line.removeprefix(PBS_PREFIX).strip().expandtabs(1) for line in header)


def without_settings(header: Iterable[str], keys: Collection[str]) -> list[str]:
    """Return the #PBS lines without the directives for these settings."""

    def split(line: str) -> list[str]:
        return [f"{PBS_PREFIX} {directive}" for directive in header_settings([line]).values()]

    return list(filter_directives(header, split, lambda line: header_settings([line]).keys().isdisjoint(keys)))


def _mail(letters: str) -> dict[str, tuple[str, ...]]:
    if letters != "n" and not (letters and set(letters) <= set(MAIL_LETTERS.values())):
        raise ValueError(letters)
    return {"email_on": tuple(event for event in ("begin", "end", "fail") if MAIL_LETTERS[event] in letters)}


_READERS: dict[str, FlagReader] = {
    "-N": text_reader("name"),
    "-q": text_reader("queue"),
    "-A": text_reader("account"),
    "-M": text_reader("email"),
    "-m": _mail,
    "-p": lambda value: {"priority": int(value)},
    "-h": read_hold,
    "-J": read_array,
    "-t": read_array,
    "-l walltime": lambda value: {"time": Duration.parse(f"{seconds(value)}s")},
}
