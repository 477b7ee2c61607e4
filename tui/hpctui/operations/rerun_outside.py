"""Submitting again, as a new run, a job that hpctui did not submit."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive, Refused, Unreachable
from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import BAD, GOOD, LIVE, JobStatus, State, only_tasks, without_tasks
from hpctui.model.run import RUNS
from hpctui.model.script_path import parse_script_path
from hpctui.model.shell import words
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow, layered
from hpctui.operations.earlier_logs import keep_earlier_logs
from hpctui.operations.proposal import propose
from hpctui.operations.submit import submit
from hpctui.planning.opening import safe_name
from hpctui.schedulers.resubmission import Resubmission
from hpctui.tracking.lookup import find_target
from hpctui.tracking.session import ClusterSession

_RUN_IN_SCRIPT = re.compile(rf"^source {RUNS}/([^/]+)/try[0-9]+/track\.sh", re.MULTILINE)
_SHOWN_KEYS = ("queue", "account", "qos", "time", "memory", "cpus", "gpus")


async def plan_outside(session: ClusterSession, failed: list[JobStatus]) -> tuple[list[JobStatus], Resubmission]:
    """Return those failed tasks of an outside job that no run has repeated yet, and what would repeat them."""
    failed = _not_repeated(session, failed)
    again = await session.drive(session.scheduler.resubmission(failed[0]), slow=True)
    _require_outside(session, failed[0], again.script)
    doubts = list(again.doubts)
    if unstarted := [job for job in failed if job.started is None]:
        for kind, parent in dict.fromkeys(
            [*again.after, *failed[0].after, *session.snapshot.edges.get(failed[0].id, ())]
        ):
            doubts += await _check_parent(session, unstarted, kind, parent)
    return failed, replace(again, doubts=tuple(doubts))


async def can_rerun_outside(session: ClusterSession, job: JobStatus) -> bool:
    """Whether this failed outside job has a script that the scheduler gives back, and was not repeated yet."""
    try:
        _not_repeated(session, [job])
        _require_outside(session, job, await session.drive(session.scheduler.stored_script(job), slow=True))
    except (Refused, Inconclusive):
        return False
    return True


def _not_repeated(session: ClusterSession, failed: list[JobStatus]) -> list[JobStatus]:
    """Return the tasks that no run has repeated; raise if there are none, or if they are another user's."""
    first = failed[0]
    if not session.snapshot.owns(first):
        raise Refused(f"{session.label(first)} belongs to {first.user}")
    for row in _repeats(session, first):
        failed = without_tasks(failed, row.indices)
        if not failed:
            raise Refused(f"{session.label(first)} was submitted again already, as {row.run}; rerun that")
    return failed


def _repeats(session: ClusterSession, job: JobStatus) -> Iterator[JobStatus]:
    """Yield the rows of the runs that repeat tasks of this outside job."""
    for run, status in session.snapshot.runs.items():
        for name, spec in status.run.workflow.jobs.items():
            if (spec.repeats or spec.script) == _identity(job):  # format 1 named the script so
                yield from status.jobs.get(name) or [JobStatus("", name, State.WAITING, spec.indices, run=run)]


def _identity(job: JobStatus) -> str:
    """Return the name by which the run that repeats an outside job is known for that later."""
    return f"job-{job.id}-{job.submitted}"


def _require_outside(session: ClusterSession, job: JobStatus, script: str) -> None:
    """Raise if the job is a run's. That run may have rerun it already, and would not know of a rerun from outside."""
    path, tracked = parse_script_path(job.script), _RUN_IN_SCRIPT.search(script)
    if run := (tracked and tracked[1]) or (path and path[1]):
        raise Refused(f"{session.label(job)} is a job of the run {run}; rerun that")


async def _check_parent(
    session: ClusterSession, children: Sequence[JobStatus], kind: DependencyKind, parent_id: str
) -> list[str]:
    """Raise unless a parent of tasks that never started has ended as they need. Returns a doubt if that is unknown."""
    try:
        found = await find_target(session, parent_id)
    except Unreachable:
        raise
    except Inconclusive:
        found = None
    rows = list(found.latest(session.snapshot).jobs) if found else []
    if rows and not rows[0].run and kind is not DependencyKind.FAILED:
        repeats = list(_repeats(session, rows[0]))
        repeated = IndexSet.union(job.indices for job in repeats)
        rows = [*repeats, *without_tasks(rows, repeated)]
    if kind is DependencyKind.EACH and any(job.tasks for job in rows):
        wanted = IndexSet.union(job.indices for job in children)
        rows = only_tasks(rows, wanted)

    child = session.label(children[0])
    if bad := next(
        (job for job in rows if job.state in BAD and kind in (DependencyKind.OK, DependencyKind.EACH)), None
    ):
        raise Refused(f"{child} needs {session.label(bad)} to succeed, which is {bad.state}; rerun that first")
    if live := next((job for job in rows if job.state in LIVE), None):
        raise Refused(f"{child} comes after {session.label(live)}, which is {live.state}; rerun it once that has ended")
    if kind is DependencyKind.FAILED and rows and all(job.state in GOOD for job in rows):
        raise Refused(f"{child} was to run only if {session.label(rows[0])} failed, which it did not")
    unknown = not rows or any(job.state is State.UNKNOWN for job in rows)
    return [f"it came after job {parent_id}, and it is not known how that ended"] * unknown


def describe(session: ClusterSession, failed: Sequence[JobStatus], again: Resubmission) -> list[str]:
    """Return lines that say what would run, and why it may not be the same job."""
    imported, request = session.scheduler.read(again.script), again.request
    keys = ", ".join(f"{key} {value}" for key in _SHOWN_KEYS if (value := getattr(request, key)))
    return [
        f"{session.label(failed[0])} may not run as it did:",
        *(f"- {doubt}" for doubt in again.doubts),
        *[f"It was submitted with: {again.command_line}"] * bool(again.command_line),
        f"Its script would run in {failed[0].workdir}, with",
        f"  the arguments {words(request.args)}" if request.args else "  no arguments",
        *(f"  {line}" for line in (*(imported.header if imported else ()), keys) if line),
    ]


async def rerun_outside(
    session: ClusterSession, failed: Sequence[JobStatus], again: Resubmission, changes: JobSpec
) -> RunStatus:
    """Submit these tasks of an outside job as a new run. The settings' defaults stay out, as the job never had them."""
    if _not_repeated(session, list(failed)) != list(failed):
        raise Refused(f"some tasks of {session.label(failed[0])} were submitted again meanwhile; look at them again")
    first, imported = failed[0], session.scheduler.read(again.script)
    in_script = imported.spec if imported else JobSpec()
    path = again.request.script or _identity(first)
    spec = JobSpec(
        repeats=_identity(first),
        script_on_cluster=posixpath.normpath(posixpath.join(first.workdir, path)),
        cwd="." if in_script.cwd else None,  # the job's workdir is that folder already
        hold=False if in_script.hold else None,
    )
    if first.tasks:
        tasks, throttle = IndexSet.union(job.indices for job in failed), first.throttle or in_script.throttle
        known = IndexSet.union(job.indices for job in session.snapshot.outside if job.id == first.id)
        whole = in_script.array if in_script.array and not known - in_script.array.indices else Array(known | tasks)
        spec = replace(spec, array=Array(f"{tasks}%{throttle}" if throttle else tasks), whole_array=whole)
    name = safe_name(first.name)[:100]
    jobs = {name: layered(replace(again.request, script=path), spec, changes)}
    workflow = Workflow(name=name, jobs=jobs, scripts={path: again.script})
    proposal = await propose(session, workflow, workdir=first.workdir, defaults=False)
    await keep_earlier_logs(session, failed, proposal.plan.run)
    return await submit(session, proposal)
