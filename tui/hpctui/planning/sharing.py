"""Checks what a run's own folder takes from the workdir around it."""

import posixpath
from collections.abc import Collection, Iterator

from hpctui.model.errors import Problem
from hpctui.model.paths import is_within
from hpctui.model.run import RUNS, Plan, PlannedRun
from hpctui.model.shell import Exchange, quote, quote_path, script_via_stdin
from hpctui.planning.file_checks import created_paths
from hpctui.runfolder.links import shared_paths
from hpctui.schedulers.base import Scheduler

MAX_INPUTS_CHECKED = 1000


def overlap_problems(plan: Plan, uploaded: Collection[str]) -> Iterator[Problem]:
    """Yield a problem for each path in `share` whose place is taken, as by an uploaded file."""
    for path in shared_paths(plan.workflow) if plan.own_folder else ():
        if path.partition("/")[0] in (".", RUNS):
            yield Problem(("share",), f'"{path}" cannot be linked; name files and folders of yours in the workdir')
        elif name := next((name for name in uploaded if is_within(name, path) or is_within(path, name)), None):
            yield Problem(("share",), f'"{path}" overlaps the upload of {name}; list it in `ignore`, or unshare it')


def workdir_problems(
    plan: Plan, scheduler: Scheduler, workdir: str, uploaded: Collection[str]
) -> Exchange[list[Problem]]:
    """Return a problem for each `share` that the workdir lacks, and for each input that only the workdir has."""
    if not plan.own_folder:
        return []
    created = created_paths(PlannedRun("", (plan,)))
    shared, tops = shared_paths(plan.workflow), {name.partition("/")[0] for name in uploaded}
    tests = {f"! -e {quote(path)}": Problem(("share",), f'there is no "{path}" in {workdir}') for path in shared}
    for key, path in _inputs(plan, scheduler):
        if len(tests) >= MAX_INPUTS_CHECKED:
            break
        if (
            path in uploaded
            or path in created
            or any(is_within(path, each) or is_within(each, path) for each in shared)
        ):
            continue
        if path.partition("/")[0] not in tops or not any(is_within(name, path) for name in uploaded):
            message = f'"{path}" is only in the workdir, and jobs start in a snapshot; list it in `share`'
            tests.setdefault(f"-e {quote(path)}", Problem(key, message))
    if not tests:
        return []
    lines = [f"cd -- {quote_path(workdir)} 2>/dev/null || {{ seq 0 {len(shared)} | sed '$d'; exit; }}"]
    lines += (f"[[ {test} ]] && echo {number}" for number, test in enumerate(tests))
    reply = yield script_via_stdin([*lines, "true"], f"look in {workdir}")
    problems = list(tests.values())
    return [problems[int(number)] for number in reply.checked().text.split()]


def _inputs(plan: Plan, scheduler: Scheduler) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each relative path that a job is known to need, with its key."""
    for name, spec in plan.workflow.jobs.items():
        written = [(key, path) for key, text in scheduler.input_paths(spec) for path in spec.fillings(text)]
        written += [(("conda",), path) for path in spec.fillings(spec.conda_environment or "") if "/" in path]
        for path in dict.fromkeys(path for paths in plan.workflow.task_files[name].reads for path in paths):
            written.append((("container",) if path == spec.image else ("reads",), path))
        for key, path in written:
            if (path := posixpath.normpath(path)) != "." and not path.startswith(("/", "../")):
                yield ("jobs", name, *key), path
