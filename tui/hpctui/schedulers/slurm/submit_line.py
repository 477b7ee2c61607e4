"""Reading the command line that accounting keeps of a job: its words joined with spaces, and without their quotes."""

import posixpath
from collections.abc import Callable

from msgspec import Struct

_SHORT_SWITCHES = "hHIkOQsvVW"
_LONG_SWITCHES = (
    "--consolidate-segments --contiguous --exclusive --get-user-env --hold --ignore-pbs --immediate --nice --no-kill "
    "--no-requeue --oom-kill-step --overcommit --oversubscribe --parsable --propagate --quiet --reboot --requeue "
    "--share --spread-job --spread-segments --stepmgr --test-only --use-min-nodes --verbose --wait"
).split()
"""The options of sbatch that do not take the next word as their value."""


class SubmitLine(Struct, frozen=True):
    """A command line, split as sbatch would if no word had a space in it."""

    program: str
    options: list[tuple[str, str | None]]
    """Each option's name as it was typed, and its value if it has one."""
    script: str
    """Empty if the script came from stdin or from `--wrap`."""
    arguments: list[str]

    @classmethod
    def parse(cls, line: str, script: Callable[[str], bool] = lambda _: True) -> "SubmitLine":
        """Split a line. `--wrap` takes all the rest, as its end cannot be told.

        A word between the options that `script` does not accept belongs to the value before it.
        """
        program, *words = line.split(" ")
        words.reverse()
        options: list[tuple[str, str | None]] = []
        while words:
            if words[-1] == "--":
                words.pop()
                break
            if words[-1].startswith("-"):
                options.append(_take_option(words))
            elif options and options[-1][1] is not None and not script(words[-1]):
                options[-1] = (options[-1][0], f"{options[-1][1]} {words.pop()}")
            else:
                break
        path, *arguments = words[::-1] or [""]
        return cls(posixpath.basename(program), options, path, arguments)


def _take_option(words: list[str]) -> tuple[str, str | None]:
    """Remove the next option from the end of the reversed words, and return its name and value."""
    word = words.pop()
    if word.startswith("--"):
        name, joined, value = word.partition("=")
        is_switch = any(switch.startswith(name) for switch in _LONG_SWITCHES)
    else:
        name, value = word[:2], word[2:]
        is_switch, joined = name[1:] in _SHORT_SWITCHES, value
        if is_switch and value and name != "-k":  # further options, as in -HN2
            words.append(f"-{value}")
            return name, None
    if not joined:
        if is_switch or not words:
            return name, None
        value = words.pop()
    while name == "--wrap" and words:
        value += f" {words.pop()}"
    return name, value
