"""Reading the causes of failures from the ends of logs."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from hpctui.model.batches import batches
from hpctui.model.job import JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.shell import script_via_stdin, words
from hpctui.model.snapshot import RunStatus
from hpctui.state.diagnosis import lacks_cause, last_exception
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.session import ClusterSession

LOGS_PER_COMMAND = 500
# end FILE FIRST_BYTE_OF_THE_TRY REPORT
_PRINT_END = r"""end() {
    [[ -f $1 ]] && if (($2 > 1)); then tail -c "+$2" | tail -c 2000; else tail -c 2000; fi <"$1" | tr -d '\0'
    [[ -f $3 ]] && tail -c 2000 <"$3" | tr -d '\0'
    printf '\0'
}"""


async def with_causes(
    session: ClusterSession, jobs: Sequence[JobStatus], run: PlannedRun | None = None
) -> list[JobStatus]:
    """Return the jobs with the causes and exceptions that the ends of their stderr logs show.

    Some causes show only there, such as running out of memory on a node without cgroups.
    """
    stderr_causes = session.scheduler.stderr_causes
    tails: list[str] = []
    for some in batches(jobs, LOGS_PER_COMMAND):
        files = (
            (log_path(session, job, "err", run), str(job.log_starts[1] + 1), _report(session, job, run)) for job in some
        )
        calls = (f"end {words(each)}" for each in files)
        reply = await session.run(script_via_stdin([_PRINT_END, *calls], "read the ends of failed jobs' logs"))
        tails += reply.checked().text.split("\0")[: len(some)]
    causes = (next((cause for text, cause in stderr_causes.items() if text in tail), None) for tail in tails)
    return [
        replace(
            job,
            cause=cause,
            exception=last_exception(tail),
            memory_used=session.scheduler.memory_reached(tail) or job.memory_used,
        )
        for job, cause, tail in zip(jobs, causes, tails, strict=False)
    ]


def _report(session: ClusterSession, job: JobStatus, run: PlannedRun | None) -> str:
    if not (run := run or session.run_of(job)):
        return ""
    attempt = run.attempts[job.token]
    path = session.scheduler.report_file(run.plan(attempt), attempt, session.with_slots(job, run).indices.first)
    return path and run.path(path)


def _shares_a_failure(job: JobStatus) -> bool:
    """Whether the row stands for several tasks that ran and failed, each of which has a log of its own."""
    return job.size > 1 and lacks_cause(next(job.each_task()))


def _apart(job: JobStatus) -> Iterable[JobStatus]:
    return job.each_task() if _shares_a_failure(job) else [job]


async def with_new_causes(session: ClusterSession, status: RunStatus, before: RunStatus) -> RunStatus:
    """Return the run's status with the causes of the tasks that have failed since `before`."""
    failed = (job for job in (*before.earlier, *before.rows) if job.state is State.FAILED)
    seen = {(job.token, job.tasks, job.native_state) for job in failed}
    if any(map(_shares_a_failure, status.rows)):
        apart = {name: tuple(task for job in jobs for task in _apart(job)) for name, jobs in status.jobs.items()}
        status = replace(status, jobs=apart)
    lacking = filter(lacks_cause, (*status.earlier, *status.rows))
    if not (new := [job for job in lacking if (job.token, job.tasks, job.native_state) not in seen]):
        return status
    found = dict(zip(map(id, new), await with_causes(session, new, status.run), strict=True))
    jobs = {name: tuple(found.get(id(job), job) for job in jobs) for name, jobs in status.jobs.items()}
    return replace(status, jobs=jobs, earlier=tuple(found.get(id(job), job) for job in status.earlier))
