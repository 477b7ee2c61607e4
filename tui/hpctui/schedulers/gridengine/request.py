"""A job as #$ directives. They are kept by what they set, such as `-q` or `-l h_rt`, so that nothing is set twice."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta

from hpctui.schedulers.kit import (
    Duration,
    JobSpec,
    NativeOptions,
    Problem,
    Site,
    flags,
    replaced_warning,
    untrackable_problems,
)

NAME = "gridengine"
PREFIX = "#$"
MAIL_LETTERS = {"begin": "b", "end": "e", "fail": "a"}
Name = Annotated[str, Meta(pattern=r"^[\w.*-]+\Z")]

_LONG_FLAGS = (
    "-ac -ar -binding -ckpt -clear -cwd -dc -dl -hard -hold_jid -hold_jid_ad -jc -js -jsv -masterq -notify -now -pe"
    " -pty -sc -shell -soft -sync -tc -terse -verify -wd"
).split()
_REPEATABLE = ("", "-v", "-ac", "-dc", "-jsv")
_UNTRACKABLE = {
    "-t": "use the `array` key, with plain numbers, so that hpctui knows the tasks",
    "-wd": "use the `cwd` key, with a plain path",
    "-sync": "use `hpctui submit --wait`",
    "-verify": "use `hpctui submit --dry-run`",
    "-clear": "it would also clear what hpctui sets",
    "-S": "name the script's interpreter in its #! line instead",
}


class GridEngineOptions(NativeOptions, frozen=True, omit_defaults=True):
    """The keys under `gridengine` in a job. Each site has its own names for these things."""

    node_environment: Name = "smp"
    mpi_environment: Name = "mpi"
    memory_resource: Name = "h_vmem"
    gpu_resource: Name = "gpu"
    special_exit_codes: bool = False


def options_of(spec: JobSpec) -> GridEngineOptions:
    """Return the job's `gridengine` keys."""
    return spec.options(NAME, GridEngineOptions)


def settings(lines: Iterable[str]) -> dict[str, str]:
    """Split directives into one for each setting. The last wins, as in qsub.

    A wish after `-soft` carries that switch with it, so that it cannot soften what follows.
    """
    found, soft = {}, False
    for flag in flags(lines, _LONG_FLAGS):
        if flag.name in ("-soft", "-hard"):
            soft = flag.name == "-soft"
        elif soft and flag.name in ("-l", "-q", "-masterq"):
            found[f"-soft {flag.text}"] = f"-soft {flag.text} -hard"
        elif flag.name == "-l":
            found |= {f"-l {part.partition('=')[0]}": line("-l", part) for part in re.findall(r"[^,\s]+", flag.value)}
        else:
            found[flag.text if flag.name in _REPEATABLE else flag.name] = flag.text
    return found


def value_of(directive: str) -> str:
    """Return the value that a directive sets."""
    flag = flags([directive], _LONG_FLAGS)[0]
    return flag.value.partition("=")[2] if flag.name == "-l" else flag.value


def line(flag: str, value: object) -> str:
    """Write a flag and its value as a directive, in double quotes if needed."""
    return f"{flag} {value}" if re.fullmatch(r"[\w@%+=:,./*$-]+", str(value), re.ASCII) else f'{flag} "{value}"'


def slots(spec: JobSpec) -> int:
    """Return the number of slots that the job's keys ask for."""
    return (spec.tasks or (spec.tasks_per_node or 1) * (spec.nodes or 1)) * (spec.cpus or 1)


def slots_on_a_node(spec: JobSpec) -> int:
    """Return the slots among which a node's memory is shared: those of the keys, or else of a native `-pe`."""
    native = re.search(r"([0-9]+)$", settings(options_of(spec).directives).get("-pe", ""))
    return max(1, math.ceil((int(native[1]) if native else slots(spec)) / (spec.nodes or 1)))


def by_key(spec: JobSpec, site: Site, top_priority: int = 0) -> dict[str, str]:
    """Return the directive for each job key that is set."""
    own, account = options_of(spec), site.account_flag or "-P"
    on_one_node = spec.nodes == 1 or slots(spec) == (spec.cpus or 1)
    size_key = next((key for key in ("tasks", "tasks_per_node", "nodes") if getattr(spec, key)), "cpus")
    mail = "".join(letter for event, letter in MAIL_LETTERS.items() if event in spec.mail_events)
    wanted = {
        "queue": spec.queue and line("-q", spec.queue),
        "account": spec.account and account != "none" and line(account, spec.account),
        "time": spec.time and f"-l h_rt={Duration(spec.time).clock}",
        "memory": spec.memory and f"-l {own.memory_resource}={math.ceil(spec.memory / slots_on_a_node(spec))}M",
        "gpus": spec.gpus and spec.gpus.number and f"-l {own.gpu_resource}={spec.gpus.number}",
        size_key: slots(spec) > 1
        and f"-pe {own.node_environment if on_one_node else own.mpi_environment} {slots(spec)}",
        # Users may only lower a priority.
        "priority": (below := (spec.priority or 0) - top_priority) and f"-p {max(-1023, below)}",
        "email": spec.email and line("-M", spec.email),
        "email_on": (mail or spec.email_on == ()) and f"-m {mail or 'n'}",
        "hold": spec.hold and "-h",
        "max_parallel": spec.throttle and f"-tc {spec.throttle}",
    }
    return {key: text for key, text in wanted.items() if isinstance(text, str) and text}


def rivals(spec: JobSpec, site: Site) -> dict[str, str]:
    """Return the native settings that take the place of job keys, by the key."""
    native = settings(options_of(spec).directives)
    return {key: name for key, text in by_key(spec, site).items() for name in settings([text]) if name in native}


def problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Yield the job's errors and warnings on Grid Engine."""
    native = settings(options_of(spec).directives)
    yield from untrackable_problems(NAME, spec, native, _UNTRACKABLE, "-hold_jid")
    yield from untrackable_problems(NAME, spec, native, {}, "-hold_jid_ad")
    yield from (replaced_warning(key, native[name]) for key, name in rivals(spec, site).items())
    if native.get("-w", "").endswith(("v", "p")):
        yield Problem((NAME, "directives"), f"{native['-w']} submits nothing; use `hpctui submit --dry-run`")
    for key in ("queue", "account", "email"):
        if re.search(r"""["'\\#]|^-""", getattr(spec, key) or ""):
            yield Problem((key,), "a #$ line cannot hold a quote, \\ or #, nor a leading -; choose another value")
    for key, texts in (("run", [spec.run or ""] * (not spec.script)), ("setup", spec.setup)):
        if any(re.search(r"(?m)^#\$", text) for text in texts):
            yield Problem((key,), "qsub takes any line that begins with #$ for a directive; put a blank before it")
    if spec.memory == 0:
        yield Problem(("memory",), "Grid Engine has no request for all of a node's memory; give an amount")
    if (spec.nodes or 1) > 1:
        message = f"Grid Engine counts only slots, and the environment {options_of(spec).mpi_environment} places them"
        yield Problem(("nodes",), message, warning=True)
    if spec.gpus and spec.gpus.model:
        yield Problem(("gpus",), "each site has its own resource for the model; add it as a directive", warning=True)
    if "fail" in (spec.email_on or ()) and "end" not in spec.mail_events and not spec.script:
        message = "`fail` sends mail only if the scheduler aborts the job; add `end` to hear of a bad exit code"
        yield Problem(("email_on",), message, warning=True)
