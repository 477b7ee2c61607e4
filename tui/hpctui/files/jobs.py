"""Finds the jobs in a workflow's text: under `jobs` as a mapping or a list, or a single one at the top."""

from collections.abc import Sequence
from contextlib import suppress
from textwrap import indent

from hpctui.files.document import get_value
from hpctui.files.keys import ANCHOR_PREFIX, identity
from hpctui.files.shapes import NOT_IN_FILES
from hpctui.files.yaml.dialect import PathStep
from hpctui.files.yaml.problems import BadFile
from hpctui.files.yaml.splice import line_end, line_start
from hpctui.files.yaml.tree import parse, tidy
from hpctui.files.yaml.writer import Plain, format_document, format_inline
from hpctui.model.workflow import Workflow

_WORKFLOW_KEYS = set(Workflow.__struct_fields__) - set(NOT_IN_FILES[Workflow])


def is_job_key(key: str) -> bool:
    """Whether a key at the top of a file that has no `jobs` belongs to its single job."""
    return identity(key) not in _WORKFLOW_KEYS and not key.startswith(ANCHOR_PREFIX)


def with_default_names(names: Sequence[str]) -> list[str]:
    """Return the names of a list of jobs, with each missing one made from its position: job1, job2 and so on."""
    taken, result = set(names), []
    for place, name in enumerate(names, 1):
        given = name or f"job{place}"
        while not name and given in taken:
            given += "_"
        result.append(given)
    return result


def job_paths(text: str, default_name: str) -> dict[str, tuple[PathStep, ...]]:
    """Return each job's path for `get_value` and `set_value`, by name. `default_name` is the stem of the file."""
    top, jobs = get_value(text, []), get_value(text, ["jobs"])
    if isinstance(jobs, dict):
        return {name: ("jobs", name) for name in jobs}
    if isinstance(jobs, list):
        places = [at for at, job in enumerate(jobs) if job != ""]
        names = with_default_names([_name(jobs[at]) for at in places])
        return {name: ("jobs", at) for name, at in zip(names, places, strict=True)}
    if isinstance(top, dict) and "jobs" not in map(identity, top) and any(map(is_job_key, top)):
        return {_name(top) or default_name: ()}
    return {}


def _name(job: Plain) -> str:
    name = next((each for key, each in job.items() if identity(key) == "name"), "") if isinstance(job, dict) else ""
    return name if isinstance(name, str) and name.strip() else ""


def nest_single_job(text: str, default_name: str) -> str:
    """Move a single job and its comments from the top of the text to under `jobs`, so that another can join it."""
    text = tidy(text)
    name = next((name for name, path in job_paths(text, default_name).items() if not path), None)
    top = get_value(text, [])
    if name is None or not isinstance(top, dict):
        return text
    wanted = {key: value for key, value in top.items() if not is_job_key(key)}
    wanted["jobs"] = {name: {key: value for key, value in top.items() if is_job_key(key)}}

    root = parse(text, "draft")
    at = line_start(text, root.start)
    head, margin, job = text[:at], text[at : root.start], ""
    for key, value in root.pairs:
        lines = text[at : line_end(text, value.end) + 1]
        at += len(lines)
        if is_job_key(key.text):
            job += lines
        else:
            head += lines
    job = indent(job, "    ", lambda line: line != "\n")
    moved = f"{head}{margin}jobs:\n{margin}  {format_inline(name, flow=False)}:\n{job}{text[at:]}"
    with suppress(BadFile):
        if get_value(moved, []) == wanted:
            return moved
    # Its lines can't be moved, as when they are between { and }.
    return text[: line_start(text, root.start)] + format_document(wanted)
