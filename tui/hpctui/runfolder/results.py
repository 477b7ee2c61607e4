"""The records by which a later run can tell that a task's results are up to date. results.sh writes them.

There is one for each set of paths that a task creates. It holds the task's key, the stamps of what it read as it
started, an empty line, the stamps of what it left, and `done`. So a task that starts withdraws the last one.
"""

import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hpctui.model.run import RUNS, Plan
from hpctui.model.shell import Command, Exchange, quote_path
from hpctui.runfolder.file_stamps import FILE_TIMEOUT
from hpctui.runfolder.shell import result_stamp_functions

_RESULTS = f"{RUNS}/.results-$UID"


class ResultKey(NamedTuple):
    """All that a task's results depend on, as checksums, and which task it is."""

    work: str
    uploads: str
    """The uploaded files that any task may depend on."""
    reads: str
    """The uploaded files that it names."""
    parents: str
    origin: str
    """`RUN/TOKEN` of its attempt."""
    task: str
    """Its index there."""


class Result(NamedTuple):
    """The record of a task that has succeeded. The stamps are by path."""

    key: ResultKey
    read: dict[str, str]
    created: dict[str, str]


def results_folder(plan: Plan) -> str:
    """Return the shell word for the folder of the records, in a job that is in its workdir."""
    return f'"$PWD/{"../" * plan.own_folder}{_RESULTS}"'


def read_results(workdir: str, names: Collection[str]) -> Exchange[dict[str, Result | None]]:
    """Return those of the named records that a shared workdir has. That of a task that did not succeed is None."""
    script = f"cd -- {quote_path(workdir)}/{_RESULTS} 2>/dev/null || exit 0\nxargs grep -sHa '' --; true"
    reply = yield Command(script, FILE_TIMEOUT, "\n".join([*names, "none"]).encode(), "read the records of results")
    texts: dict[str, list[str]] = {}
    for line in os.fsdecode(reply.checked().stdout).split("\n")[:-1]:
        name, _, text = line.partition(":")
        texts.setdefault(name, []).append(text)
    return {name: _parse(lines) for name, lines in texts.items()}


def read_result_stamps(workdir: str, paths: Collection[str]) -> Exchange[dict[str, str]]:
    """Return the stamp of each of these paths that exists, as a task's record would have it."""
    script = f"""cd -- {quote_path(workdir)} 2>/dev/null || cd /dev/fd
{result_stamp_functions()}
set -f; IFS=$'\\n'; paths=($(cat)); unset IFS
hpctui_stamps "${{paths[@]}}\""""
    reply = yield Command(script, FILE_TIMEOUT, os.fsencode("\n".join(paths)), "look at the files of tasks")
    return _stamps(os.fsdecode(reply.checked().stdout).split("\n")[:-1])


def _parse(lines: list[str]) -> Result | None:
    key = lines[0].split()
    if lines[-1] != "done" or lines.count("") != 1 or len(key) != len(ResultKey._fields):
        return None
    middle = lines.index("")
    return Result(ResultKey(*key), _stamps(lines[1:middle]), _stamps(lines[middle + 1 : -1]))


def _stamps(lines: Iterable[str]) -> dict[str, str]:
    return {path: stamp for stamp, _, path in (line.partition(" ") for line in lines)}
