"""A job as #BSUB directives."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Literal

from hpctui.launchers.layout import step_nodes
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec, NativeOptions, SingleLine
from hpctui.schedulers import native
from hpctui.schedulers.native import Flag

DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*BSUB[ \t]+(-.*?)[ \t\r]*$", re.MULTILINE)
"""A #BSUB line. bsub obeys one anywhere in a script."""
LONG_FLAGS = (
    "-Ep -Ip -Is -IS -ISp -ISs -IX -Jd -Lp -Ne -We -XF -Zs -alloc_flags -app -ar -clusters -cn_cu -cn_mem "
    "-core_isolation -csm -cwd -data -datachk -datagrp -env -eo -eptl -ext -freq -gpu -hl -hostfile -is -jobaff -jsdl "
    "-jsm -json -ln_mem -ln_slots -mig -network -nnodes -notify -oo -outdir -pack -ptl -rcacct -rn -rnc -sla -smt -sp "
    "-stage -step_cgroup -ti -tty -ul -wa -wt -yaml"
).split()


class LsfOptions(NativeOptions, frozen=True, omit_defaults=True):
    """The keys under `lsf` in a job."""

    script_by: Literal["stdin", "path"] = "stdin"
    whole_nodes: bool = False
    alloc_flags: tuple[SingleLine, ...] = ()
    hosts: tuple[SingleLine, ...] = ()
    clusters: tuple[SingleLine, ...] = ()


def options_of(spec: JobSpec) -> LsfOptions:
    """Return the job's `lsf` keys."""
    return spec.options("lsf", LsfOptions)


def flags(lines: Iterable[str]) -> list[Flag]:
    """Split #BSUB directives into flags.

    bsub knows no escapes, so a value that holds a single quote needs double ones.
    """
    found = native.flags(lines, LONG_FLAGS)
    return [Flag(f.name, f.value, line(f.name, f.value)) if "'\"'\"'" in f.text else f for f in found]


def native_flags(spec: JobSpec) -> list[Flag]:
    """Return the flags in the job's `lsf.directives`."""
    return flags(options_of(spec).directives)


def line(flag: str, value: object = "") -> str:
    """Write a flag and its value as a directive, in double quotes if needed."""
    plain = re.fullmatch(r"[\w@%+=:,./-]*", str(value), re.ASCII)
    return f"{flag} {value}".rstrip() if plain else f'{flag} "{value}"'


def topics(flag: Flag) -> set[str]:
    """Return the topics of a flag: the things that it sets, such as `-q` or the `span` of -R.

    Each topic is stated only once, since versions of LSF differ on which of two statements wins.
    """
    if flag.name == "-R":
        patterns = {"span": r"\bspan\[", "mem": r"\brusage\[[^\]]*\bmem\b|\bselect\[\s*mem\s*>=?[\s\w.]*]"}
        return {topic for topic, pattern in patterns.items() if re.search(pattern, flag.value)}
    return {{"-nnodes": "-n", "-oo": "-o", "-Ne": "-N"}.get(flag.name, flag.name)}


def stated_topics(given: Iterable[Flag]) -> set[str]:
    """Return all the topics that these flags set."""
    return {topic for flag in given for topic in topics(flag)}


def without_rivals(spec: JobSpec, keys: Collection[str]) -> JobSpec:
    """Return the job without the directives for its time or memory, if these are among the keys."""
    rivals = {topic for key in keys for topic in {"time": ("-W",), "memory": ("-M", "mem")}.get(key, ())}
    if not rivals & stated_topics(given := native_flags(spec)):
        return spec

    def kept(flag: Flag) -> str:
        if not rivals & topics(flag):
            return flag.text
        rest = re.sub(r"(\brusage\[(?:[^\]]*[:,])?)\s*mem\s*=[^\]:,]*[:,]?", r"\1", flag.value)
        rest = re.sub(r"\s*(rusage\[\s*]|select\[\s*mem\s*>=?[\s\w.]*])", "", re.sub(r"[:,]\s*]", "]", rest)).strip()
        return line("-R", rest) if flag.name == "-R" and rest else ""

    return spec.with_directives("lsf", filter(None, map(kept, given)))


def request(spec: JobSpec, site: Site) -> list[str]:
    """Return the directives for the job's keys, without those whose topic a native directive sets."""
    taken = stated_topics(native_flags(spec))
    if "-n" in taken:
        taken.add("span")
    if taken & {"-M", "mem"}:
        taken |= {"-M", "mem"}
    wanted = {topic: value for topic, (_, value) in by_topic(spec, site).items() if topic not in taken}
    # OpenLava takes only one -R.
    if sections := [wanted.pop(topic) for topic in ("mem", "span") if topic in wanted]:
        wanted["-R"] = line("-R", " ".join(sections))
    return list(wanted.values())


def by_topic(spec: JobSpec, site: Site) -> dict[str, tuple[str, str]]:
    """Return what the job's keys ask for, by topic: the key, and its directive or section of -R."""
    own, events, account = options_of(spec), spec.mail_events, site.account_flag or "-P"
    values = [
        ("queue", "-q", spec.queue),
        ("account", account, None if account == "none" else spec.account),
        ("time", "-W", spec.time and format_time(spec.time)),
        ("lsf", "-m", " ".join(own.hosts)),
        ("lsf", "-clusters", " ".join(own.clusters)),
        ("lsf", "-alloc_flags", " ".join(own.alloc_flags)),
        ("email", "-u", spec.email),
    ]
    wanted = {flag: (key, line(flag, value)) for key, flag, value in values if value}
    if "begin" in events:
        wanted["-B"] = ("email_on", "-B")
    if {"end", "fail"}.intersection(events):
        wanted["-N"] = ("email_on", "-N" if "end" in events else "-Ne")
    if spec.hold:
        wanted["-H"] = ("hold", "-H")
    if own.whole_nodes:
        return wanted | {"-n": ("nodes", f"-nnodes {spec.nodes or 1}")}
    return wanted | _resources(spec, site)


def _resources(spec: JobSpec, site: Site) -> dict[str, tuple[str, str]]:
    """The topics for slots, memory and GPUs. LSF counts slots, which land on any hosts unless a span says otherwise."""
    cpus, tasks = spec.cpus or 1, spec.tasks or (spec.tasks_per_node or 1) * (spec.nodes or 1)
    # Steps can only be given their places on a known number of hosts.
    room = spec.tasks_per_node or (tasks if tasks == 1 or spec.steps else None)
    if nodes := spec.nodes or (room and math.ceil(tasks / room)):
        steps = zip(spec.steps, step_nodes(spec, site), strict=False)
        even = spec.tasks_per_node or math.ceil(tasks / nodes)
        per_node = max([even, *(math.ceil(step.tasks / count) for step, count in steps)]) * cpus
        slots, span = nodes * per_node, "hosts=1" if nodes == 1 else f"ptile={per_node}"
    else:
        slots, span = tasks * cpus, f"block={cpus}" if cpus > 1 else ""
    key = next((key for key in ("tasks", "tasks_per_node", "nodes", "cpus") if getattr(spec, key)), None)
    wanted = {"-n": (key, f"-n {slots}")} if key else {}
    if key and span and slots > 1:
        wanted["span"] = (key, f"span[{span}]")
    if spec.memory:
        # A bare number is in the site's unit, and a site may reserve per slot. It may also apply -M to the whole job.
        # Some farms refuse a reservation without the selection.
        amount = f"{spec.memory:d}MB"
        wanted["mem"] = ("memory", f"select[mem>={amount}] rusage[mem={amount}{'/host' if slots > 1 else ''}]")
        if nodes:
            wanted["-M"] = ("memory", f"-M {spec.memory * nodes}MB")
    if spec.gpus and spec.gpus.number:
        model = f":gmodel={spec.gpus.model}" if spec.gpus.model else ""
        wanted["-gpu"] = ("gpus", f'-gpu "num={spec.gpus.number}:j_exclusive=yes{model}"')
    return wanted


def format_time(time: int) -> str:
    """Write seconds as `H:MM`, rounded up to whole minutes."""
    return "{}:{:02}".format(*divmod(math.ceil(time / 60), 60))
