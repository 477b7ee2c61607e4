"""A job as #PBS directives. They are kept by what they set, such as `-q` or `-l walltime`, so nothing is set twice."""

import re
from collections.abc import Collection, Iterable

from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration
from hpctui.schedulers.native import flags
from hpctui.schedulers.pbs import resources
from hpctui.schedulers.pbs.resources import PbsOptions, ProOptions

PBS_PREFIX = "#PBS"
MAIL_LETTERS = {"fail": "a", "begin": "b", "end": "e"}
SIZE_SETTINGS = frozenset(f"-l {name}" for name in resources.SIZE_RESOURCES)
_MEMORY_SETTINGS = {"-l mem", "-l pmem", "-l mppmem"}


def settings(lines: Iterable[str]) -> dict[str, str]:
    """Split directives into one for each setting, keyed like `-q` or `-l walltime`.

    The last wins, as later layers of defaults do.
    """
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
    """Return the value that a directive sets."""
    flag = flags([directive])[0]
    return flag.value.partition("=")[2] if flag.name in ("-l", "-W") else flag.value


def directive(key: str, value: str) -> str:
    """Write a setting and its value as a directive, in double quotes if needed."""
    text = value if re.fullmatch(r"[\w@%+=:,./^-]+", value, re.ASCII) else f'"{value}"'
    return f"{key}={text}" if " " in key else f"{key} {text}"


def requested_settings(spec: JobSpec, site: Site, options: PbsOptions) -> dict[str, str]:
    """Return the directives that the job's keys and its native directives ask for, by setting."""
    raw = settings(options.directives)
    size = {} if sizing_directives(raw, options) else resources.request(spec, site, options)
    mail = "".join(letter for event, letter in MAIL_LETTERS.items() if event in spec.mail_events)
    values = {
        "-q": spec.queue,
        account_key(site): None if site.account_flag == "none" else spec.account,
        "-l walltime": spec.time and Duration(spec.time).clock,
        **{f"-l {name}": value for name, value in size.items()},
        "-l qos": None if isinstance(options, ProOptions) else spec.qos,
        "-p": spec.priority,
        "-M": spec.email,
        "-m": mail or ("n" if spec.email_on == () else None),
    }
    ours = {key: directive(key, str(value)) for key, value in values.items() if value}
    return ours | ({"-h": "-h"} if spec.hold else {}) | raw


def variables(options: PbsOptions) -> list[str]:
    """Return the names of the variables to which the job's -v directives give a value."""
    lists = (
        re.sub(r"""=("[^"]*"|'[^']*')""", "=", flag.value) for flag in flags(options.directives) if flag.name == "-v"
    )
    return [name for text in lists for name in re.findall(r"(?:^|,)\s*([A-Za-z_]\w*)=", text, re.ASCII)]


def without_rivals(spec: JobSpec, keys: Collection[str], options: PbsOptions, scheduler: str) -> JobSpec:
    """Return the job without the directives for its time or memory, if these are among the keys.

    Memory stays as it is beside a directive that asks for nodes, since the `memory` key has no effect there.
    """
    raw = settings(options.directives)
    rivals = {"-l walltime"} if "time" in keys else set()
    if "memory" in keys and set(sizing_directives(raw, options)) <= _MEMORY_SETTINGS:
        rivals |= _MEMORY_SETTINGS
    kept = (line for setting, line in raw.items() if setting not in rivals)
    return spec.with_directives(scheduler, kept) if rivals & raw.keys() else spec


def account_key(site: Site) -> str:
    """Return the setting that names the account at this site."""
    return (site.account_flag or "-A").removesuffix("=")


def sizing_directives(raw: dict[str, str], options: PbsOptions) -> list[str]:
    """Return the native settings that replace our whole request for nodes."""
    beside = {"-l pmem", "-l mppmem"} | ({"-l mem"} if options.resources != "select" else set())
    return sorted(raw.keys() & SIZE_SETTINGS - beside)
