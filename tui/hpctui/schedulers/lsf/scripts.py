"""Reading users' own #BSUB scripts. A directive becomes a job key only if that key is written back as the same."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from hpctui.model.indices import Array
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Gpus, Memory
from hpctui.schedulers.lsf import request
from hpctui.schedulers.native import Flag, FlagReader, filter_directives, in_folder, read_hold, text_reader
from hpctui.schedulers.writer import ImportedScript

JobKeys = dict[str, Any]

_MAIL = {"-B": ("begin",), "-N": ("end", "fail"), "-Ne": ("fail",)}
_AMOUNT = r"[0-9.]+ ?[MGT]B?"


def read(script: str) -> ImportedScript | None:
    """Parse a #BSUB script into a job, or return None if it has no directives.

    Directives count after commands too, but those in a here-document are meant for another job.
    """
    document = re.search(r"(?m)^[^#\n]*<<", script)
    top, rest = (script[: document.start()], script[document.start() :]) if document else (script, "")
    if not (lines := request.DIRECTIVE.findall(top)):
        return None
    given = request.flags(line.expandtabs(1) for line in lines)
    keys, kept = _resources(given)
    for flag in list(kept):
        with suppress(KeyError, ValueError):
            keys |= _READERS[flag.name](flag.value)
            kept.remove(flag)
    if "cwd" in keys:
        files = ("-i", "-is", "-o", "-oo", "-e", "-eo")
        moved = {f: request.line(f.name, in_folder(keys["cwd"], f.value)) for f in kept if f.name in files}
        kept = [request.flags([moved[flag]])[0] if flag in moved else flag for flag in kept]
    events = tuple(dict.fromkeys(event for flag in given for event in _MAIL.get(flag.name, ())))
    if events or "email" in keys:
        keys["email_on"] = events
    directives = [flag.text for flag in kept if flag.name not in _MAIL]
    native = {"directives": directives, "whole_nodes": keys.pop("whole_nodes", False)}
    native = {key: value for key, value in native.items() if value}
    body = re.sub(r"\A(\s*#.*\n)*", "", re.sub(request.DIRECTIVE.pattern + r"\n?", "", top, flags=re.MULTILINE) + rest)
    name = keys.pop("name", None)
    spec = JobSpec(run=body.strip("\n") + "\n", native={"lsf": native} if native else {}, **keys)
    return ImportedScript(name, spec, tuple(found[0].rstrip() for found in request.DIRECTIVE.finditer(top)))


def header(script: ImportedScript, ours: Sequence[str]) -> list[str]:
    """Return the script's own directives, then ours. Where ours ask for something else, they replace the script's."""
    implied = [*request.request(script.spec, Site()), *request.options_of(script.spec).directives]
    if script.name:
        implied.append(request.line("-J", script.name + _array_suffix(script.spec.array)))
    new = request.flags(line for line in ours if line not in implied)
    replaced = request.stated_topics([*new, *request.flags(line for line in implied if line not in ours)])

    if script.spec.cwd:  # the job goes there by itself, and the paths of its files are now from the workdir
        replaced |= {"-cwd", "-i", "-is", "-o", "-e", "-eo"}

    def is_kept(line: str) -> bool:
        return not request.stated_topics(request.flags([line])) & replaced

    written = request.DIRECTIVE.findall("\n".join(script.header))
    kept = filter_directives(written, lambda line: [flag.text for flag in request.flags([line])], is_kept)
    return [*kept, *(line for line in ours if line not in implied or not is_kept(line))]


def _array_suffix(array: Array | None) -> str:
    return f"[{array.indices}]{f'%{array.throttle}' if array.throttle else ''}" if array else ""


def _resources(given: list[Flag]) -> tuple[JobKeys, list[Flag]]:
    """The job keys for slots, span and memory, and the flags that are left. The three only make sense together."""
    for names in (("-n", "-R", "-M"), ("-n", "-R"), ("-n",)):
        allowed = (
            rf"span\[\w+=[0-9]+\]|(select\[mem>=({_AMOUNT})\] (?=rusage\[mem=\2))?rusage\[mem={_AMOUNT}(/host)?\]"
            if "-M" in names
            else r"span\[\w+=[0-9]+\]"
        )
        taken = [
            flag
            for flag in given
            if flag.name in names and (flag.name != "-R" or not re.sub(allowed, "", flag.value).strip())
        ]
        for keys in _candidate_keys(taken):
            if _normalized(request.flags(request.request(JobSpec(**keys), Site()))) == _normalized(taken):
                return keys, [flag for flag in given if flag not in taken]
    return {}, list(given)


def _candidate_keys(taken: list[Flag]) -> Iterator[JobKeys]:
    asked = " ".join(f"{flag.name} {flag.value}" for flag in taken)
    with suppress(ValueError):
        keys: JobKeys = {"memory": Memory.parse(found[1])} if (found := re.search(rf"mem=({_AMOUNT})", asked)) else {}
        if not (slots := re.search(r"-n ([1-9][0-9]*)", asked)):
            yield keys
            return
        yield keys | {"tasks": int(slots[1])}
        yield keys | {"cpus": int(slots[1])}
        if (tile := re.search(r"ptile=([1-9][0-9]*)", asked)) and (nodes := int(slots[1]) // int(tile[1])):
            yield keys | {"nodes": nodes, "tasks_per_node": int(tile[1])}


def _normalized(flags: list[Flag]) -> set[str]:
    parts = {f"{flag.name} {part}" for flag in flags for part in re.split(r"(?<=\])\s+", flag.value)}
    parts = {part for part in parts if not part.startswith("-R select[")}  # it is written with every reservation
    return {re.sub(r"[0-9]+(\.[0-9]+)? ?[MGT]B?", lambda found: str(Memory.parse(found[0])), part) for part in parts}


def _matched(pattern: str, value: str) -> re.Match[str]:
    if not (found := re.fullmatch(pattern, value)):
        raise ValueError(value)
    return found


def _name(value: str) -> JobKeys:
    name, tasks, throttle = _matched(r"([^\[]+)(?:\[(.+)\](%[0-9]+)?)?", value).groups("")
    return {"name": name} | ({"array": Array.parse(tasks + throttle)} if tasks else {})


def _time(value: str) -> JobKeys:
    hours, minutes = _matched(r"(?:([0-9]+):)?([0-9]+)", value).groups("0")
    return {"time": Duration.parse(f"{hours}h{minutes}m")}


def _gpus(value: str) -> JobKeys:
    number, model = _matched(r"num=([1-9][0-9]*):j_exclusive=yes(?::gmodel=([^:]+))?", value).groups()
    return {"gpus": Gpus.parse(f"{model}:{number}" if model else number)}


_READERS: dict[str, FlagReader] = {
    "-J": _name,
    "-q": text_reader("queue"),
    "-P": text_reader("account"),
    "-u": text_reader("email"),
    "-W": _time,
    "-cwd": lambda value: {"cwd": _matched("[^%$~]+", value)[0]},
    "-H": read_hold,
    "-gpu": _gpus,
    "-nnodes": lambda value: {"nodes": int(_matched("[1-9][0-9]*", value)[0]), "whole_nodes": True},
}
