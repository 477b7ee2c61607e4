"""Checks the rules that hold between the keys of a job, and between the jobs of a workflow."""

import math
import re
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from hpctui.files.reader import Reader
from hpctui.files.variables import variable_fault
from hpctui.files.yaml.problems import KeyPath
from hpctui.model.indices import MAX_TASKS
from hpctui.model.metrics import pattern_fault
from hpctui.model.pairing import Pairing
from hpctui.model.spec import WORK_KEYS, DependencyKind, JobSpec
from hpctui.model.spelling import spelling_advice
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow, layered

_ARRAY_KEYS = ("array", "replicates", "sweep", "each")
_MAX_CYCLES_REPORTED = 10
NOTHING_TO_RUN = f"has nothing to run; give it one of {', '.join(WORK_KEYS)}"


def check_workflow(reader: Reader, workflow: Workflow) -> None:
    """Report to the reader each fault in a workflow's paths, defaults, jobs and dependencies."""
    for key, where in (("upload", "this file's folder"), ("share", "the workdir"), ("download", "the workdir")):
        for path in getattr(workflow, key) or ():
            if not path or re.match("/|~[^/]*/|~$", path) or ".." in PurePosixPath(path).parts:
                reader.report((key,), f'"{path}" is not inside {where}; write a relative path, without ".."')
    _check_defaults(reader, workflow.defaults, ("defaults",))
    complete = {name: _check_job(reader, name, job, workflow.defaults) for name, job in workflow.jobs.items()}
    for name, job in workflow.jobs.items():
        for kind, parent in job.parents:
            if parent not in workflow.jobs:
                reader.report(("jobs", name, kind.value), _unknown_parent(reader, parent, name, workflow.jobs))
            elif kind is DependencyKind.EACH:
                _check_pairing(reader, name, parent, complete)
    _check_cycles(reader, workflow.jobs)


def check_shared_defaults(reader: Reader, defaults: JobSpec, path: KeyPath) -> None:
    """Report each fault in the defaults of a cluster or a site, which apply to every workflow."""
    _check_defaults(reader, defaults, path)
    for key in _given(reader, defaults, path, (*WORK_KEYS, *_ARRAY_KEYS, "table", "reads", "creates")):
        reader.report((*path, key), "can't be a default for every workflow; put it in the workflow's file")


def _check_defaults(reader: Reader, defaults: JobSpec, path: KeyPath) -> None:
    _check_layer(reader, defaults, path)
    for kind in dict(defaults.parents):
        reader.report((*path, kind.value), "a dependency can't be a default; put it in each job that waits")


def _check_layer(reader: Reader, spec: JobSpec, path: KeyPath) -> None:
    """Report the faults that a job or a set of defaults has by itself, before the two are combined."""
    for keys in [*_variable_keys(spec), *(("sweep", name) for name in spec.sweep)]:
        if fault := variable_fault(keys[-1], is_parameter=keys[0] == "sweep"):
            reader.report((*path, *keys), fault)
    for name, pattern in spec.metrics.items():
        if fault := pattern_fault(pattern):
            reader.report((*path, "metrics", name), fault)
    _check_parameter_clashes(reader, spec, path, spec.parameter_names)
    for at, step in enumerate(spec.steps):
        if not step.command and (*path, "steps", str(at)) not in reader.faulty:
            reader.report((*path, "steps", str(at)), "needs command")
    for name, values in spec.sweep.items():
        if not values and (*path, "sweep", name) not in reader.faulty:
            reader.report((*path, "sweep", name), "has no values; list them, like [1, 2]")
    for keys in (WORK_KEYS, _ARRAY_KEYS):
        if len(given := _given(reader, spec, path, keys)) > 1:
            reader.report((*path, given[1]), f"can't go with {given[0]}; keep one of {', '.join(keys)}")


def _variable_keys(spec: JobSpec) -> list[KeyPath]:
    """Return the key of each variable to which the job gives one value."""
    in_launcher = spec.launcher.env if spec.launcher else {}
    return [*(("env", name) for name in spec.env), *(("launcher", "env", name) for name in in_launcher)]


def _check_parameter_clashes(reader: Reader, spec: JobSpec, path: KeyPath, parameters: Collection[str]) -> None:
    """Report each variable that is also a parameter. One from an earlier layer is no clash: the parameter wins."""
    for keys in _variable_keys(spec):
        if keys[-1] in parameters:
            reader.report((*path, *keys), "is also a parameter; keep one of the two")


def _given(reader: Reader, spec: JobSpec, path: KeyPath, keys: tuple[str, ...]) -> list[str]:
    """Return those of `keys` that are set. One with a faulty value counts, so that a mistake is not reported twice."""
    return [key for key in keys if getattr(spec, key) or (*path, key) in reader.faulty]


def _check_job(reader: Reader, name: str, job: JobSpec, defaults: JobSpec) -> JobSpec | None:
    """Report a job's faults, and return it with the defaults if it is an array, or None if a fault hides its tasks."""
    path = ("jobs", name)
    if not name.strip() or "/" in name or printable(name) != name:
        reader.report(path, "a job's name can't be empty, or hold / or a control character; rename it")
    _check_layer(reader, job, path)
    _check_parameter_clashes(
        reader, job, path, (defaults.parameter_names if job.sheet is None else list(defaults.sweep))
    )
    work = _given(reader, job, path, WORK_KEYS) or _given(reader, defaults, ("defaults",), WORK_KEYS)
    if not work and reader.unread.isdisjoint([path, *((*path, key) for key in WORK_KEYS)]):
        reader.report(path, NOTHING_TO_RUN)
    elif work and job.args and {"command", "script"}.isdisjoint(work):
        reader.report((*path, "args"), f"goes with command or script only; write the arguments in {work[0]}")

    own = _given(reader, job, path, _ARRAY_KEYS)
    inherited = [key for key in _given(reader, defaults, ("defaults",), _ARRAY_KEYS) if key != "each" or key in work]
    if own and (clash := [key for key in inherited if key not in own]):
        reader.report((*path, own[0]), f"can't go with the {clash[0]} in defaults; move that to the jobs that need it")
    if any((*layer, key) in reader.faulty for layer in (path, ("defaults",)) for key in (*_ARRAY_KEYS, "table")):
        return None
    whole = layered(defaults, job) if own or inherited or defaults.sheet else job
    if whole.sheet:
        _check_table(reader, whole, path)
    if max(whole.replicates or 0, math.prod(map(len, whole.sweep.values())) * len(whole.sheet or "1")) > MAX_TASKS:
        reader.report((*path, (own or inherited)[0]), f"an array can have at most {MAX_TASKS:,} tasks")
        return None
    return whole


def _check_table(reader: Reader, job: JobSpec, path: KeyPath) -> None:
    """Report what cannot go with the table of a job, which has its defaults."""
    for key in ("array", "replicates", "each"):
        if getattr(job, key):
            reader.report((*path, key), "can't go with a table; write `table: none` for a job that does not use it")
    for name in filter((job.sheet.columns if job.sheet else {}).__contains__, job.sweep):
        reader.report((*path, "sweep", name), "is also a column of the table; rename one of the two")


def _unknown_parent(reader: Reader, parent: str, child: str, names: Collection[str]) -> str:
    if len(parts := parent.replace(",", " ").split()) > 1 and all(part in names for part in parts):
        remedy = f"for several, write [{', '.join(parts)}]"
    elif reader.suggests and len(names) > 1:
        remedy = spelling_advice(parent, (name for name in names if name != child))
    else:
        remedy = "name a job of this file"
    return f'there is no job "{parent}"; {remedy}'


def _check_pairing(reader: Reader, name: str, parent: str, jobs: dict[str, JobSpec | None]) -> None:
    """Report an `after_each` for which some task has no partner in the parent."""
    path = ("jobs", name, DependencyKind.EACH.value)
    ours, theirs = jobs[name], jobs[parent]
    if ours is None or theirs is None:
        return
    if not ours.indices or not theirs.indices:
        single = parent if ours.indices else name
        reader.report(path, f'pairs the tasks of two arrays, but "{single}" is no array; use after')
    elif not (ours.globs or theirs.globs) and (fault := Pairing(ours, theirs).fault(parent)):
        reader.report(path, fault)


def _check_cycles(reader: Reader, jobs: dict[str, JobSpec]) -> None:
    parents = {name: {parent: kind for kind, parent in job.parents} for name, job in jobs.items()}
    for _ in range(_MAX_CYCLES_REPORTED):
        try:
            return TopologicalSorter(parents).prepare()
        except CycleError as error:
            cycle = error.args[1]
        kind = parents[cycle[1]].pop(cycle[0])
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-10:]]
        reader.report(("jobs", cycle[1], kind.value), f"makes a cycle: {' -> '.join(shown)}; remove one of its links")
    return None
