"""Where a job's logs are: where its run or its scheduler put them, or where a rerun has kept them."""

import posixpath

from msgspec.structs import replace

from hpctui.model.job import JobStatus
from hpctui.model.run import RUNS, PlannedRun, Stream
from hpctui.tracking.session import ClusterSession


def log_path(session: ClusterSession, job: JobStatus, stream: Stream, run: PlannedRun | None = None) -> str:
    """Return the log path of the job's first task; empty if it has no log, or its place is not known."""
    run = run or session.run_of(job)
    copy = run and len(run.plans) > 1 and log_copy_path(session, job, stream, run.id, run)
    if run and copy and run.is_replaced(job.token, job.indices.first):
        return copy
    return _written_log_path(session, job, stream, run)


def log_copy_path(session: ClusterSession, job: JobStatus, stream: Stream, run_id: str, run: PlannedRun | None) -> str:
    """Return where a rerun in `run_id` keeps a log that it would write over; empty for any other log."""
    if run and not (session.known_scheduler and session.known_scheduler.keeps_own_logs(run.spec_of(job.token))):
        return ""
    path = _written_log_path(session, job, stream, run)
    if not path or path != _written_log_path(session, replace(job, id="0", raw_id="0"), stream, run):
        return ""
    name = (job.token or f"job-{job.id}") + ("" if job.tasks is None else f".{job.indices.first}")
    suffix = "out" if path == _written_log_path(session, job, "out", run) else "err"
    return posixpath.join(run.workdir if run else job.workdir, RUNS, run_id, "logs", f"{name}.{suffix}")


def _written_log_path(session: ClusterSession, job: JobStatus, stream: Stream, run: PlannedRun | None) -> str:
    path = ""
    if run:
        attempt = run.attempts[job.token]
        plan = run.plan(attempt)
        if not (session.known_scheduler and session.known_scheduler.keeps_own_logs(plan.spec(attempt))):
            path = run.log(attempt, job.indices.first, stream)
        elif job.id:
            job = session.known_scheduler.with_own_logs(job, run, attempt)
    if not path and session.known_scheduler:
        path = session.known_scheduler.log_path(session.with_slots(job, run), stream)
    return "" if path == "/dev/null" else path
