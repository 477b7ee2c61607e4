"""Gives each sweep over a glob its values: the matching files, as the run's jobs will find them."""

import os
import posixpath
from collections.abc import Collection
from fnmatch import fnmatchcase

from msgspec.structs import replace

from hpctui.model.errors import BadTasks, Problem
from hpctui.model.run import RUNS
from hpctui.model.shell import Exchange, quote_glob, quote_path, script_via_stdin
from hpctui.model.workflow import Workflow, is_shared


def expand_globs(workflow: Workflow, workdir: str, uploaded: Collection[str]) -> Exchange[Workflow]:
    """Return the workflow with the sorted matches of its globs, or raise BadTasks for a glob that is of no use."""
    layers = {("defaults",): workflow.defaults} | {("jobs", name): job for name, job in workflow.jobs.items()}
    if not (patterns := list(dict.fromkeys(each for spec in layers.values() for each in spec.globs.values()))):
        return workflow
    lines = [
        "shopt -s nullglob; shopt -s globstar 2>/dev/null",
        f"arrived=; cd -- {quote_path(workdir)} 2>/dev/null && arrived=yes",
        """list() { for each; do [[ -e $each && ($arrived || $each == /*) ]] && printf '%s\\0' "$each"; done; }""",
        *(f"list {quote_glob(each)}; printf '//\\0'" for each in patterns),
    ]
    reply = (yield script_via_stdin(lines, f"match {', '.join(patterns)}", 600)).checked()
    listings = (listing.split("\0")[:-1] for listing in os.fsdecode(reply.stdout).split("//\0"))
    on_cluster = {  # hpctui's own folder holds old versions of results
        pattern: [path for path in listing if RUNS in pattern or RUNS not in path.split("/")]
        for pattern, listing in zip(patterns, listings, strict=False)
    }
    found = {each: _matches(each, workflow, on_cluster[each], uploaded) for each in patterns}

    problems, filled = [], {}
    for path, spec in layers.items():
        for name, pattern in spec.globs.items():
            if fault := _fault(pattern, found[pattern], bool(on_cluster[pattern]), workdir):
                problems.append(Problem((*path, "sweep", name), fault))
        values = {name: found[pattern] for name, pattern in spec.globs.items()}
        filled[path] = replace(spec, sweep=spec.sweep | values)
    jobs = {name: filled["jobs", name] for name in workflow.jobs}
    if problems:
        raise BadTasks(problems)
    return replace(workflow, defaults=filled["defaults",], jobs=jobs)


def _matches(pattern: str, workflow: Workflow, on_cluster: list[str], uploaded: Collection[str]) -> tuple[str, ...]:
    """Return what the pattern matches after the upload. A run's own folder has only what is uploaded or shared."""
    if workflow.wants_own_folder:
        on_cluster = [path for path in on_cluster if path.startswith("/") or is_shared(workflow, path)]
    parts, end = posixpath.normpath(pattern).split("/"), "/" * pattern.endswith("/")
    depth = None if "**" in parts else len(parts)
    arriving = {"/".join(name.split("/")[:depth]) for name in uploaded if not end or name.count("/") >= len(parts)}
    own = ("./" * pattern.startswith("./") + name + end for name in arriving if _fits(name.split("/"), parts))
    return tuple(sorted({*on_cluster, *own}))


def _fits(names: list[str], parts: list[str]) -> bool:
    """Whether a path fits a pattern as bash sees it, both in parts. A wildcard passes over hidden names."""
    if not (names and parts):
        return not names and parts in ([], ["**"])
    visible = not names[0].startswith(".") or parts[0].startswith(".")
    if parts[0] == "**":
        return _fits(names, parts[1:]) or (visible and _fits(names[1:], parts))
    return visible and fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])


def _fault(pattern: str, matches: tuple[str, ...], in_workdir: bool, workdir: str) -> str:
    if not matches and in_workdir:
        return f'"{pattern}" matches only in the workdir, and jobs start in a snapshot; list its folder in `share`'
    if not matches:
        return f'"{pattern}" matches nothing in {workdir}, and nothing that is uploaded'
    odd = next((path for path in matches if not path.isprintable()), None)
    return f'"{pattern}" matches "{odd}", which is not one line of UTF-8 text; rename that' if odd else ""
