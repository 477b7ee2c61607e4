"""Edits the jobs in a workflow's text. `stem` is the stem of its file, which names a single job at the top.

The functions that run on each keystroke are cached, so that for a long text a thread can compute them ahead. Callers
must not change their results.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from hpctui.compose.fields import FormField
from hpctui.files.document import get_value, lookup, rename_key, set_value
from hpctui.files.jobs import job_paths, nest_single_job
from hpctui.files.keys import identity
from hpctui.files.yaml.dialect import PathStep
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.splice import line_start
from hpctui.files.yaml.tree import parse
from hpctui.files.yaml.writer import Plain
from hpctui.model.errors import BadInput
from hpctui.model.spec import DependencyKind
from hpctui.model.text import printable

Parents = Mapping[str, Sequence[DependencyKind]]
"""The jobs that one job waits for, with the kinds of dependency on each."""


_paths = lru_cache(maxsize=8)(job_paths)


@lru_cache(maxsize=4)
def values_of(text: str) -> Plain:
    """Return the value of the whole text, or None while the text is not YAML."""
    with suppress(BadFile):
        return get_value(text, [])
    return None


def jobs_of(text: str, stem: str) -> dict[str, tuple[PathStep, ...]]:
    """Return each job's path in the text, by name. There are none while the text is not YAML."""
    try:
        return _paths(text, stem)
    except BadFile:
        return {}


def free_name(text: str, stem: str, like: str = "job") -> str:
    """Return a name that no job has: `like`, with a number at its end if that is needed."""
    taken, base = jobs_of(text, stem), re.sub(r"[0-9]+\Z", "", like) or "job"
    return next(name for n in itertools.count(1) if (name := f"{base}{n if n > 1 else ''}") not in taken)


def add_job(text: str, stem: str, name: str, keys: Mapping[str, Plain]) -> str:
    """Return the text with a new job after the others."""
    text = nest_single_job(text, stem)
    if isinstance(jobs := lookup(values_of(text), ["jobs"]), list):
        return set_value(text, ["jobs", len(jobs)], {"name": name, **keys})
    return set_value(text, ["jobs", name], keys)


def duplicate_job(text: str, stem: str, name: str, new: str) -> str:
    """Return the text with a copy of a job, named `new`."""
    text = nest_single_job(text, stem)
    job = get_value(text, _paths(text, stem)[name])
    keys = {key: value for key, value in job.items() if identity(key) != "name"} if isinstance(job, dict) else {}
    return add_job(text, stem, new, keys)


@lru_cache(maxsize=2)
def rename_job(text: str, stem: str, name: str, new: str) -> str:
    """Return the text with a job renamed, also in the dependencies of the jobs that wait for it."""
    paths = _paths(text, stem)
    if new == name:
        return text
    if not new or "/" in new or printable(new) != new:
        raise BadInput("a job needs a name, without / or a control character")
    if new in paths:
        raise BadInput(f'there is a job "{new}" already')
    if not paths[name] or isinstance(paths[name][-1], int):
        text = set_value(text, [*paths[name], "name"], new)
    else:
        text = rename_key(text, paths[name], new)
    return _replace_parent(text, stem, name, [new])


def delete_job(text: str, stem: str, name: str) -> str:
    """Return the text without a job, and without the dependencies on it."""
    text = _replace_parent(nest_single_job(text, stem), stem, name, [])
    paths = _paths(text, stem)
    for other, path in paths.items():
        if isinstance(path[-1], int) and not get_value(text, [*path, "name"]):  # or it would take on another's name
            text = set_value(text, [*path, "name"], other)
    return set_value(text, paths[name] if len(paths) > 1 else ["jobs"], None)


@lru_cache(maxsize=2)
def set_field(text: str, stem: str, name: str | None, field: FormField, typed: str) -> str:
    """Return the text with a field set to what was typed: in the job `name`, or in the workflow if that is None.

    A job still exists after its last key is emptied.
    """
    text = field.put(text, () if name is None else _paths(text, stem)[name], typed)
    return text if name is None or name in _paths(text, stem) else add_job(text, stem, name, {})


def _replace_parent(text: str, stem: str, name: str, instead: list[str]) -> str:
    """Replace `name` with the names in `instead`, in the dependencies of every job.

    Each edit parses all the text that it is given. So if several jobs wait for this one, each is edited in its own
    lines, provided that those can be read apart from the rest.
    """
    paths, parents = _paths(text, stem), parents_of(text, stem)
    children = [child for child in paths if name in parents[child]]
    if len(children) > 1:
        wanted = {
            child: {new: kinds for old, kinds in its.items() for new in (instead if old == name else [old])}
            for child, its in parents.items()
        }
        with suppress(BadInput, ValueError):
            head, *pieces = _cut_between_jobs(text)
            result = head
            for job, piece in zip(paths, pieces, strict=True):
                if name in parents[job]:
                    (path,) = job_paths(head + piece, stem).values()
                    piece = _replace_parent_in_job(head + piece, path, name, instead).removeprefix(head)
                result += piece
            if result.count(head) == 1 and parents_of(result, stem) == wanted:
                return result
    for child in children:
        text = _replace_parent_in_job(text, paths[child], name, instead)
    return text


def _cut_between_jobs(text: str) -> list[str]:
    """Split the text into what is above the first job, and each job's lines.

    Raises ValueError if the jobs are between brackets.
    """
    (jobs,) = (node for key, node in parse(text, "draft").pairs if identity(key.text) == "jobs" and not node.style)
    starts = [line_start(text, node.start) for node in jobs.children[:: 2 if jobs.kind == "mapping" else 1]]
    return [text[start:end] for start, end in itertools.pairwise([0, *starts, len(text)])]


def _replace_parent_in_job(text: str, path: Sequence[PathStep], name: str, instead: list[str]) -> str:
    """Replace `name` with the names in `instead`, in the dependencies of the job at the path."""
    for kind in DependencyKind:
        if name in (listed := _listed(get_value(text, [*path, kind]))):
            names = [new for old in listed for new in (instead if old == name else [old])]
            text = set_value(text, [*path, kind.value], names or None)
    return text


def _listed(value: Plain) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if each and isinstance(each, str)]


@lru_cache(maxsize=4)
def parents_of(text: str, stem: str) -> dict[str, dict[str, list[DependencyKind]]]:
    """Return the parents of each job, with the kinds of dependency on each. The text may have faults."""
    found: dict[str, dict[str, list[DependencyKind]]] = {}
    whole = values_of(text)
    jobs = lookup(whole, ["jobs"])
    for name, path in jobs_of(text, stem).items():
        job = jobs[path[-1]] if path else whole  # type: ignore[index]
        keys = {identity(key): value for key, value in job.items()} if isinstance(job, dict) else {}
        found[name] = {}
        for kind in DependencyKind:
            for parent in _listed(keys.get(kind)):
                found[name].setdefault(parent, []).append(kind)
    return found


def descendants(parents: Mapping[str, Parents], name: str) -> set[str]:
    """Return the job and all that wait for it, directly or not. Any of them would make a cycle as its parent."""
    children: dict[str, list[str]] = {}
    for child, its_parents in parents.items():
        for parent in its_parents:
            children.setdefault(parent, []).append(child)
    found, todo = {name}, [name]
    while todo:
        fresh = set(children.get(todo.pop(), ())) - found
        found |= fresh
        todo += fresh
    return found


def set_parents(text: str, stem: str, name: str, parents: Parents) -> str:
    """Return the text with a job's dependencies replaced, or raise BadInput if that would make a cycle."""
    known = parents_of(text, stem)
    if cyclic := descendants(known, name) & (parents.keys() - known[name].keys()):
        raise BadInput(f'"{name}" can\'t wait for "{min(cyclic)}": that would make a cycle')
    path = _paths(text, stem)[name]
    for kind in DependencyKind:
        names = [parent for parent, kinds in parents.items() if kind in kinds]
        if set(names) != set(_listed(get_value(text, [*path, kind]))):
            text = set_value(text, [*path, kind.value], names or None)
    return text
