"""What LSF cannot honour in a job."""

import re
from collections.abc import Iterator

from hpctui.launchers.launch import crowding_warnings
from hpctui.model.errors import Problem
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.schedulers.lsf.request import DIRECTIVE, by_topic, native_flags, options_of, stated_topics
from hpctui.schedulers.native import USE_ARRAY, USE_WAIT, USE_WORKDIR, replaced_warning, untrackable_problems

_UNTRACKABLE = {"-cwd": USE_WORKDIR, "-K": USE_WAIT, "-pack": "it would submit other jobs"}
_UNTRACKABLE |= dict.fromkeys(("-I", "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX"), "hpctui runs no interactive jobs")


def problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Yield the job's errors and warnings on LSF."""
    yield from _directive_problems(spec, site)
    yield from _text_problems(spec)
    yield from _resource_problems(spec, site)


def _directive_problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    given = native_flags(spec)
    yield from untrackable_problems("lsf", spec, {flag.name for flag in given}, _UNTRACKABLE, "-w")
    if any(flag.name == "-J" and "[" in flag.value for flag in given):
        yield Problem(("lsf", "directives"), f"-J cannot make an array here: {USE_ARRAY}")
    taken = stated_topics(given)
    for topic, (key, _) in by_topic(spec, site).items():
        if (topic in taken and topic not in ("span", "-M")) or (topic == "mem" and "-M" in taken):
            yield Problem((key,), "is left out, because a native directive says the same thing", warning=True)
    if spec.hold is False and "-H" in taken:
        yield replaced_warning("hold", "-H")


def _text_problems(spec: JobSpec) -> Iterator[Problem]:
    texts: dict[tuple[str, ...], str] = {}
    texts |= {(key,): getattr(spec, key) or "" for key in ("queue", "account", "email", "logs")}
    texts |= {("lsf", key): " ".join(getattr(options_of(spec), key)) for key in ("hosts", "clusters", "alloc_flags")}
    for path, text in texts.items():
        if re.search(r'["\\]|^[#-]', text):
            yield Problem(path, 'a #BSUB line cannot carry " or \\, nor a leading # or -; choose another value')
    if "%" in (spec.logs or ""):
        yield Problem(("logs",), "LSF reads % in a log's path as a pattern; choose another folder")
    for key, lines in (("run", [spec.run or ""]), ("each", spec.each), ("setup", spec.setup)):
        if any(map(DIRECTIVE.search, lines)):
            message = "LSF would apply the #BSUB line in it to this job; move it to lsf.directives, or into a file"
            yield Problem((key,), message)


def _resource_problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    if spec.memory == 0:
        yield Problem(("memory",), "LSF has no request for all of a node's memory; give an amount")
    yield from crowding_warnings(spec, site)
    if options_of(spec).whole_nodes and not spec.nodes and (spec.tasks or 1) > 1:
        yield Problem(("nodes",), "is needed with whole_nodes, as the site's profile does not say what a node holds")
