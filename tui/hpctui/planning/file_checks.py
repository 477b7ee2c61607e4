"""Checks the files that tasks say they create."""

import posixpath
from collections.abc import Collection, Iterable, Iterator

from hpctui.model.errors import Problem
from hpctui.model.paths import folders_above, is_within
from hpctui.model.run import RUNS, Plan, PlannedRun


def created_paths(run: PlannedRun, jobs: Iterable[str] | None = None) -> dict[str, tuple[str, int]]:
    """Return the job and the index of a task that creates each path."""
    return {
        path: (name, index)
        for name in (run.workflow.jobs if jobs is None else jobs)
        if run.workflow.jobs[name].creates
        for index, paths in zip(
            run.workflow.task_files[name].positions, run.workflow.task_files[name].creates, strict=True
        )
        for path in paths
    }


def creates_problems(plan: Plan, uploaded: Collection[str] = ()) -> Iterator[Problem]:
    """Yield the first fault in each job's `creates`: a path that two tasks create, or that would be moved in error."""
    run, makers, folders = PlannedRun("", (plan,)), dict[str, tuple[str, int]](), dict[str, tuple[str, int]]()
    uploaded = {*uploaded, *(folder for name in uploaded for folder in folders_above(name))}
    in_use = _paths_in_use(plan) if plan.workflow.tracks_results else {}

    def fault(name: str) -> str | None:
        files = run.workflow.task_files[name]
        for index, creates, reads in zip(files.positions, files.creates, files.reads, strict=True):
            for path in creates:
                above = folders_above(path)
                other = makers.get(path) or folders.get(path) or next(filter(None, map(makers.get, above)), None)
                if other and other != (name, index):
                    tasks = (run.task_name(job, run.tasks_of(job, at)) for job, at in (other, (name, index)))
                    return f'{" and ".join(tasks)} would both create "{path}"; give each task paths of its own'
                if (
                    path in (".", "..", "/")
                    or path.partition("/")[0] == RUNS
                    or "*" in "".join(plan.workflow.jobs[name].creates)
                ):
                    return f'"{path}" is not one file or folder of the task\'s own; name each that it creates'
                if path in uploaded or any(is_within(each, path) for each in reads):
                    return f'"{path}" is also uploaded or read, but its old version is moved away; write a new file'
                if key := in_use.get(path):
                    return f'"{path}" would be moved away before each try, but `{key}` needs it; name what is in it'
                makers[path] = name, index
                for folder in above:
                    folders.setdefault(folder, (name, index))
        return None

    for name, spec in plan.workflow.jobs.items():
        if spec.creates and (message := fault(name)):
            yield Problem(("jobs", name, "creates"), message)


def _paths_in_use(plan: Plan) -> dict[str, str]:
    """Return the log folders and the links of `share`, with the folders above them, each with its key."""
    paths = dict.fromkeys((folder for attempt in plan.attempts for folder in plan.log_folders(attempt)), "logs")
    paths |= dict.fromkeys(plan.workflow.share if plan.own_folder else (), "share")
    return {each: key for path, key in paths.items() for each in folders_above(f"{posixpath.normpath(path)}/")}
