"""Compares a run's workflow with its file as that is now, and takes the edits that a rerun can take."""

import difflib
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import asdict, replace

from hpctui.files.workflow import dump_workflow
from hpctui.model.indices import IndexSet
from hpctui.model.run import PlannedRun
from hpctui.model.sheet import Sheet
from hpctui.model.shell import variables_in
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.text import first_few
from hpctui.model.workflow import TRANSFER_KEYS, Workflow

_PARENT_KEYS = tuple(kind.value for kind in DependencyKind)


class Edits(Struct, frozen=True):
    """What was edited in a run's workflow, for a rerun of some of its jobs."""

    workflow: Workflow
    """The run's workflow, with the file's keys about files and the text of its scripts."""
    before: dict[str, JobSpec] = {}
    after: dict[str, JobSpec] = {}
    """These two have the edited jobs that run again, as the file had them, and with the edits that can be taken."""
    diff: list[str] = []
    not_taken: list[str] = []
    """A sentence on each edit that a rerun passes over."""
    obstacles: list[str] = []
    """A sentence on each edit without which the others would be wrong."""

    def applied(self, name: str, spec: JobSpec) -> JobSpec:
        """Return a job's last request with its edits. What was not edited stays, such as memory that a rerun raised."""
        if name not in self.after:
            return spec
        before = asdict(self.before[name])
        return replace(spec, **{key: value for key, value in asdict(self.after[name]).items() if value != before[key]})


def find_edits(run: PlannedRun, now: Workflow, again: Mapping[str, IndexSet]) -> Edits:
    """Compare a run with its workflow as it is now, with all defaults. `again` has the tasks that would run again."""
    old, written = run.workflow, run.as_written
    not_taken = [f"the job {name} is new, and is not added" for name in now.jobs if name not in written]
    not_taken += (f"the job {name} is no longer in the file, and stays as it was" for name in written.keys() - now.jobs)
    not_taken += (
        f"`{key}` has changed, and stays as it was"
        for key in ("name", "cluster", "workdir")
        if getattr(now, key) != getattr(old, key)
    )
    file_keys = {key: getattr(now, key) for key in TRANSFER_KEYS}
    before, after, obstacles, scripts = {}, {}, [], dict[str, tuple[str, str]]()
    if now.wants_own_folder != run.plans[0].own_folder and run.plans[0].format > 1:
        file_keys = {}
        if now.upload_paths == old.upload_paths:
            not_taken.append("whether the run has a snapshot cannot change, so the keys about files stay as they were")
        else:
            obstacles.append("the change to `upload` would move the run into or out of a folder of its own")
    for name in filter(now.jobs.__contains__, written):
        was, job = written[name], now.jobs[name]
        taken, passed_over = _takeable(was, job)
        not_taken += (f"{name}: {sentence}" for sentence in passed_over)
        text = _script_text(run, name)
        unlike = set(job.parameter_names) != set(was.parameter_names) or taken.indices != was.indices
        if name in again and not unlike and (dropped := again[name] & _dropped_tasks(taken, job)):
            obstacles.append(
                f"{run.task_name(name, dropped)} would run with parameters that you have changed or removed"
            )
        if taken == was and not unlike and text == now.scripts.get(job.script or ""):
            continue
        if name not in again:
            not_taken.append(f"{name} has changed, but does not run again; --force repeats what has succeeded")
        elif unlike:
            obstacles.append(f"{name} now has other parameters or another kind of tasks")
        else:
            before[name], after[name] = was, taken
            scripts |= {job.script: (text or "", now.scripts[job.script])} if job.script else {}
    workflow = replace(old, **file_keys, scripts=old.scripts | {path: new for path, (_, new) in scripts.items()})
    diff = list(_diff(old.file or "workflow", _as_text(old, before), _as_text(workflow, after)))
    sheets = {job.sheet.name: (before[name].sheet, job.sheet) for name, job in after.items() if job.sheet}
    diff += (line for path, both in sheets.items() for line in _diff(path or "table", *map(_rows_as_text, both)))
    diff += (line for path, texts in scripts.items() for line in _diff(path, *texts))
    return Edits(workflow, before, after, diff, not_taken, obstacles)


def _takeable(was: JobSpec, job: JobSpec) -> tuple[JobSpec, list[str]]:
    """Return the edited job with the tasks and parents that it had, and a sentence on each edit that this undoes."""
    passed_over = []
    if set(job.parents) != set(was.parents):
        passed_over.append("its dependencies have changed, and stay as they were")
    for name in was.sweep.keys() & job.sweep.keys() - job.globs.keys():
        for word, values, others in (("new", job, was), ("gone", was, job)):
            if differing := [value for value in values.sweep[name] if value not in others.sweep[name]]:
                passed_over.append(f"{name}={first_few(differing)} is {word}, but its tasks stay as they were")
    kept = {key: getattr(was, key) for key in (*_PARENT_KEYS, "sweep", "globs", "replicates", "whole_array", "repeats")}
    if was.sheet and job.sheet and was.sheet.columns.keys() == job.sheet.columns.keys():
        kept["sheet"] = _matched_rows(was, job, passed_over)
    moved = any(line != old and line in was.each for line, old in zip(job.each, was.each, strict=False))
    if was.each and job.each and (moved or len(job.each) != len(was.each)):
        passed_over.append("lines of `each` were added, removed or moved, so all stay as they were")
        kept["each"] = was.each
    elif not job.parameter_names and not was.parameter_names and job.indices != was.indices:
        passed_over.append("its tasks have changed, and stay as they were")
    if not (job.array and was.array and job.indices == was.indices):
        kept["array"] = was.array
    return replace(job, **kept), passed_over


def _dropped_tasks(taken: JobSpec, job: JobSpec) -> IndexSet:
    """Return the tasks of a run's job whose parameters no task has in the file."""
    names = taken.parameter_names
    if not names:
        return IndexSet()
    now = set(job.parameter_values(names).values())
    return IndexSet.of(index for index, values in taken.parameter_values(names).items() if values not in now)


def _matched_rows(was: JobSpec, job: JobSpec, passed_over: list[str]) -> Sheet:
    """Return the old rows of a table with the cells that only resources use as they are now. Name the other changes."""
    sheet = was.sheet or Sheet()
    old, new = sheet.columns, (job.sheet or sheet).columns
    in_resources = {name for spec in (was, job) for text in spec.varying.values() for name in variables_in(text)}
    names = [name for name in old if name not in in_resources or name in job.identifying_names]
    before, now = (
        {key: at for at, key in enumerate(zip(*map(each.__getitem__, names), strict=True))} for each in (old, new)
    )
    added, removed = ({key[0] for key in one.keys() - other.keys()} for one, other in ((now, before), (before, now)))
    for word, rows in (("is new", added - removed), ("has changed", added & removed), ("is gone", removed - added)):
        if rows:
            passed_over.append(f"the row {first_few(sorted(rows))} {word}; only a new submission takes that")
    columns = {name: list(cells) for name, cells in old.items()}
    for key in before.keys() & now.keys():
        for name in old.keys() - names:
            columns[name][before[key]] = new[name][now[key]]
    return replace(sheet, columns={name: tuple(cells) for name, cells in columns.items()})


def _script_text(run: PlannedRun, name: str) -> str | None:
    """Return the text of the native script that a job was last submitted with, if it has one."""
    workflow = run.plan(run.latest[name][-1][0]).workflow
    return workflow.scripts.get(workflow.jobs[name].script or "")


def _as_text(workflow: Workflow, jobs: dict[str, JobSpec]) -> str:
    return dump_workflow(replace(workflow, jobs=jobs))


def _rows_as_text(sheet: Sheet | None) -> str:
    return "\n".join(map(",".join, zip(*sheet.columns.values(), strict=True))) if sheet else ""


def _diff(name: str, old: str, new: str) -> Iterator[str]:
    """Yield the name of a file that has changed, and then its changed lines, with a few around them."""
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[3:]
    yield from [f"{name}:"] * bool(lines)
    yield from (" …" if line.startswith("@@") else line for line in lines)
