"""What PBS or Torque cannot honour in a job."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from hpctui.model.errors import Problem
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.schedulers.native import USE_ARRAY, USE_WAIT, USE_WORKDIR, replaced_warning, untrackable_problems
from hpctui.schedulers.pbs import resources
from hpctui.schedulers.pbs.request import account_key, settings, sizing_directives
from hpctui.schedulers.pbs.resources import PbsOptions, ProOptions, TorqueOptions

_UNTRACKABLE = {
    "-J": USE_ARRAY,
    "-t": USE_ARRAY,
    "-d": USE_WORKDIR,
    "-w": USE_WORKDIR,
    "-I": "hpctui runs batch jobs only",
    "-z": "hpctui needs the id that qsub prints",
    "-W block": USE_WAIT,
}


def problems(spec: JobSpec, site: Site, options: PbsOptions, scheduler: str) -> Iterator[Problem]:
    """Yield the job's errors and warnings on PBS or Torque."""
    raw, path = settings(options.directives), (scheduler, "directives")
    yield from untrackable_problems(scheduler, spec, raw, _UNTRACKABLE, "-W depend")
    if "-S" in raw and not re.search(r"/(ba)?sh$", raw["-S"]):
        yield Problem(path, "-S must name bash, which tracks the job; name another shell in the script's #! line")
    if isinstance(options, ProOptions) and len(spec.indices or ()) > 1 and re.search(r"""n["']?$""", raw.get("-r", "")):
        yield Problem(
            path, "PBS takes no array with -r n; leave it out, and write `retry: 0` so that no task works twice"
        )
    if "@" in (spec.queue or "") + raw.get("-q", ""):
        remedy = "add it to the settings as a cluster, with `setup: [export PBS_SERVER=NAME PBS_DEFAULT=NAME]`"
        yield Problem(("queue",), f"jobs on another server cannot be followed from this one; {remedy}")
    yield from _text_problems(spec, site, options)
    if not -1024 <= (spec.priority or 0) <= 1023:
        yield Problem(("priority",), "this must be from -1024 to 1023")
    if "fail" in (spec.email_on or ()) and "end" not in spec.mail_events and not spec.script:
        message = "`fail` sends mail only if the scheduler aborts the job; add `end` to hear of a bad exit code"
        yield Problem(("email_on",), message, warning=True)
    yield from _override_warnings(spec, site, options, raw)
    if not sizing_directives(raw, options):
        yield from resources.problems(spec, site, options, scheduler)


def _text_problems(spec: JobSpec, site: Site, options: PbsOptions) -> Iterator[Problem]:
    torque = isinstance(options, TorqueOptions)
    # In the value of -l or -W, a comma starts another setting. Torque expands variables in a log's path.
    special = {"qos": "," * torque, "account": "," * (" " in account_key(site)), "logs": "$" * torque}
    if spec.indices and spec.varies(spec.logs or ""):  # no #PBS line holds such a folder
        spec = replace(spec, logs=None)
    for key in ("queue", "account", "qos", "email", "logs"):
        text = getattr(spec, key) or ""
        if found := next((each for each in text if each in "\"'\\#" + special.get(key, "")), None):
            yield Problem((key,), f"a #PBS line cannot hold {found}; leave that character out")
        elif text.startswith("-"):
            yield Problem((key,), "on a #PBS line, a value that starts with - reads like a flag; choose another")
    if re.match(r"[^/]*:|.*\^", spec.logs or ""):
        yield Problem(("logs",), "qsub reads : and ^ in this path as its own syntax; choose another folder")
    elif not torque and not (spec.logs or "").isascii():
        yield Problem(("logs",), "qsub takes only ASCII characters in this path; choose another folder")


def _override_warnings(spec: JobSpec, site: Site, options: PbsOptions, raw: dict[str, str]) -> Iterator[Problem]:
    conflicting = {
        "queue": "-q", "account": account_key(site), "time": "-l walltime", "qos": "-l qos",
        "priority": "-p", "email": "-M", "email_on": "-m", "hold": "-h",
        "memory": "-l pmem" if "-l pmem" in raw else "-l mem",
    }  # fmt: skip
    for sizing in sizing_directives(raw, options)[:1]:
        conflicting |= dict.fromkeys(resources.SIZE_KEYS, sizing)
    for key, conflict in conflicting.items():
        if conflict in raw and getattr(spec, key) is not None:
            yield replaced_warning(key, raw[conflict])
