"""A job as #PBS directives. They are kept by what they set, such as `-q` or `-l walltime`, so nothing is set twice."""

import re
from collections.abc import Iterable, Iterator

from hpctui.model.errors import Problem
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration
from hpctui.schedulers.native import flags
from hpctui.schedulers.pbs import resources
from hpctui.schedulers.pbs.resources import Options, ProOptions

PREFIX = "#PBS"
MAIL = {"fail": "a", "begin": "b", "end": "e"}
SIZE = frozenset(f"-l {name}" for name in resources.NAMES)

_UNWRITABLE = re.compile(r"""["'\\#]""")
_UNTRACKABLE = {
    "-J": "use the `array` key, so that hpctui knows the tasks",
    "-t": "use the `array` key, so that hpctui knows the tasks",
    "-d": "use the `workdir` or `cwd` key",
    "-w": "use the `workdir` or `cwd` key",
    "-I": "hpctui runs batch jobs only",
    "-z": "hpctui needs the id that qsub prints",
    "-W block": "use `hpctui submit --wait`",
}


def settings(lines: Iterable[str]) -> dict[str, str]:
    """One directive for each thing that the lines set. The last wins, as later layers of defaults do."""
    found = {}
    for flag in flags(lines):
        plain = flag.name == "-l" and not re.search(r"""["'\s]""", flag.text[2:].strip())
        for part in re.split(r",(?=[\w.-]+=)", flag.value) if plain else [flag.value]:
            if flag.name in ("-l", "-W"):
                found[f"{flag.name} {part.partition('=')[0]}"] = f"-l {part}" if plain else flag.text
            else:
                found[flag.text if flag.name in ("-v", "") else flag.name] = flag.text
    return found


def value_of(directive: str) -> str:
    flag = flags([directive])[0]
    return flag.value.partition("=")[2] if flag.name in ("-l", "-W") else flag.value


def directive(key: str, value: str) -> str:
    text = value if re.fullmatch(r"[\w@%+=:,./^-]+", value, re.ASCII) else f'"{value}"'
    return f"{key}={text}" if " " in key else f"{key} {text}"


def asked(spec: JobSpec, site: Site, options: Options) -> dict[str, str]:
    """What the job's keys and its native directives ask for."""
    raw = settings(options.directives)
    size = {} if _sized_by(raw, options) else resources.request(spec, site, options)
    mail = "".join(letter for event, letter in MAIL.items() if event in spec.mail_events)
    values = {
        "-q": spec.queue,
        _account_key(site): None if site.account_flag == "none" else spec.account,
        "-l walltime": spec.time and Duration(spec.time).clock,
        **{f"-l {name}": value for name, value in size.items()},
        "-l qos": None if isinstance(options, ProOptions) else spec.qos,
        "-p": spec.priority,
        "-M": spec.email,
        "-m": mail or ("n" if spec.email_on == () else None),
    }
    ours = {key: directive(key, str(value)) for key, value in values.items() if value}
    return ours | ({"-h": "-h"} if spec.hold else {}) | raw


def _account_key(site: Site) -> str:
    return (site.account_flag or "-A").removesuffix("=")


def _sized_by(raw: dict[str, str], options: Options) -> list[str]:
    """The native directives that take the place of our whole request for nodes."""
    beside = {"-l pmem", "-l mppmem"} | ({"-l mem"} if options.resources != "select" else set())
    return sorted(raw.keys() & SIZE - beside)


def problems(spec: JobSpec, site: Site, options: Options, scheduler: str) -> Iterator[Problem]:
    raw, path = settings(options.directives), (scheduler, "directives")
    for key in sorted(raw.keys() & _UNTRACKABLE.keys()):
        yield Problem(path, f"{key} cannot be used here: {_UNTRACKABLE[key]}")
    if "-W depend" in raw and any(spec.parents):
        yield Problem(path, "-W depend would be replaced by the job's `after` keys; use one or the other")
    if "-S" in raw and not re.search(r"/(ba)?sh$", raw["-S"]):
        yield Problem(path, "-S must name bash, which tracks the job; name another shell in the script's #! line")
    if "@" in (spec.queue or "") + raw.get("-q", ""):
        remedy = "add it to the settings as a cluster, with `setup: [export PBS_SERVER=NAME PBS_DEFAULT=NAME]`"
        yield Problem(("queue",), f"jobs on another server cannot be followed from this one; {remedy}")
    for key in ("queue", "account", "qos", "email", "logs"):
        if found := _UNWRITABLE.search(getattr(spec, key) or ""):
            yield Problem((key,), f"a #PBS line cannot hold {found[0]}; leave that character out")
    if re.match(r"[^/]*:|.*\^", spec.logs or ""):
        yield Problem(("logs",), "qsub reads : and ^ in this path as its own syntax; choose another folder")
    if not -1024 <= (spec.priority or 0) <= 1023:
        yield Problem(("priority",), "this must be from -1024 to 1023")
    if "fail" in (spec.email_on or ()) and "end" not in spec.mail_events and not spec.script:
        message = "`fail` sends mail only if the scheduler aborts the job; add `end` to hear of a bad exit code"
        yield Problem(("email_on",), message, warning=True)
    yield from _replaced(spec, site, options, raw)
    if not _sized_by(raw, options):
        yield from resources.problems(spec, site, options, scheduler)


def _replaced(spec: JobSpec, site: Site, options: Options, raw: dict[str, str]) -> Iterator[Problem]:
    rivals = {
        "queue": "-q", "account": _account_key(site), "time": "-l walltime", "qos": "-l qos",
        "priority": "-p", "email": "-M", "email_on": "-m", "memory": "-l pmem" if "-l pmem" in raw else "-l mem",
    }  # fmt: skip
    for sizing in _sized_by(raw, options)[:1]:
        rivals |= dict.fromkeys(resources.KEYS, sizing)
    for key, rival in rivals.items():
        if rival in raw and getattr(spec, key):
            yield Problem((key,), f"the directive `{raw[rival]}` takes the place of this", warning=True)
