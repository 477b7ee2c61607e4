"""Reading users' own #$ scripts."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hpctui.schedulers.gridengine.amounts import seconds
from hpctui.schedulers.gridengine.request import MAIL_LETTERS, NAME, line, settings, value_of
from hpctui.schedulers.kit import Array, Duration, ImportedScript, JobSpec, in_folder

_DIRECTIVE = re.compile(r"^#\$[ \t]*(-.*?)[ \t\r]*$\n?", re.MULTILINE)
"""qsub obeys one anywhere in a script."""
_IMPLIED = ("-cwd", "-V", "-terse")
"""What every job gets from hpctui."""


def read(script: str) -> ImportedScript | None:
    """Parse a #$ script into a job, or return None if it has no directives.

    Directives in a here-document are meant for another job.
    """
    top = re.split(r"(?m)^(?=[^#\n]*<<)", script, maxsplit=1)[0]
    if not (found := list(_DIRECTIVE.finditer(top))):
        return None
    given = settings(each[1].expandtabs(1) for each in found)
    keys: dict[str, Any] = {"email_on": ()} if "-M" in given and "-m" not in given else {}
    for name in given.keys() & _READERS.keys():
        with suppress(ValueError):
            keys |= _READERS[name](value_of(given[name]))
            del given[name]
    for name in given.keys() & {"-i", "-o", "-e"} if "cwd" in keys else ():
        given[name] = line(name, in_folder(keys["cwd"], value_of(given[name])))
    if "-S" in given and _is_interpreter(value_of(given["-S"]), script):
        del given["-S"]
    directives = [text for name, text in given.items() if name not in _IMPLIED]
    native = {"special_exit_codes": True} | ({"directives": directives} if directives else {})
    body = re.sub(r"\A(\s*#.*\n)*", "", _DIRECTIVE.sub("", top) + script[len(top) :]).strip("\n") + "\n"
    name, header = keys.pop("name", None), tuple(each[0].rstrip() for each in found)
    return ImportedScript(name, JobSpec(run=body, native={NAME: native}, **keys), header)


def _is_interpreter(shell: str, script: str) -> bool:
    """Whether hpctui would run the script with this shell too. It goes by the #! line, and else takes bash."""
    first = script.partition("\n")[0] if script.startswith("#!") else "bash"
    named = {posixpath.basename(word) for word in first.split()}
    return posixpath.basename(shell) in named or ({posixpath.basename(shell)} | named) <= {"sh", "bash"}


def _matched(pattern: str, value: str) -> str:
    if not re.fullmatch(pattern, value):
        raise ValueError(value)
    return value


def _mail(value: str) -> dict[str, Any]:
    letters = _matched("n|[bea,]+", value)
    return {"email_on": tuple(event for event, letter in MAIL_LETTERS.items() if letter in letters)}


_READERS: dict[str, Callable[[str], dict[str, Any]]] = {
    "-N": lambda value: {"name": value},
    "-q": lambda value: {"queue": value},
    "-M": lambda value: {"email": value},
    "-m": _mail,
    "-h": lambda value: {"hold": not _matched("", value)},
    "-t": lambda value: {"array": Array.parse(_matched(r"[1-9][0-9]*(-[0-9]+(:[0-9]+)?)?", value))},
    "-tc": lambda value: {"max_parallel": int(_matched("[1-9][0-9]*", value))},
    "-wd": lambda value: {"cwd": _matched("[^$~][^$]*", value)},
    "-l h_rt": lambda value: {"time": Duration.parse(f"{seconds(value)}s")},
}
