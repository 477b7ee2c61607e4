"""Reading the causes of failures from the ends of logs."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.job import JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.shell import Command, words
from hpctui.model.snapshot import RunStatus
from hpctui.state.diagnosis import lacks_cause
from hpctui.tracking.session import ClusterSession

MAX_LOGS_READ = 500
"""The most logs that one poll reads for a run."""


async def with_causes(
    session: ClusterSession, jobs: Sequence[JobStatus], run: PlannedRun | None = None
) -> list[JobStatus]:
    """Return the jobs with the causes that the ends of their stderr logs show.

    Some causes show only there, such as running out of memory on a node without cgroups.
    """
    stderr_causes = session.scheduler.stderr_causes
    if not jobs or not stderr_causes:
        return list(jobs)
    paths = words(session.log_path(job, "err", run) or "/dev/null" for job in jobs)
    script = f"for file in {paths}; do [[ -f $file ]] && tail -c 2000 <\"$file\" | tr -d '\\0'; printf '\\0'; done"
    tails = (await session.run(Command(script, label="read the ends of failed jobs' logs"))).text.split("\0")
    causes = (next((cause for text, cause in stderr_causes.items() if text in tail), None) for tail in tails)
    return [replace(job, cause=cause) for job, cause in zip(jobs, causes, strict=False)]


async def with_new_causes(session: ClusterSession, status: RunStatus, before: RunStatus) -> RunStatus:
    """Return the run's status with the causes of the tasks that have failed since `before`."""
    seen = {(job.token, job.tasks, job.native_state) for job in before.rows if job.state is State.FAILED}
    new = [job for job in status.rows if lacks_cause(job) and (job.token, job.tasks, job.native_state) not in seen]
    if not (new := new[:MAX_LOGS_READ]):
        return status
    found = dict(zip(map(id, new), await with_causes(session, new, status.run), strict=True))
    return replace(
        status, jobs={name: tuple(found.get(id(job), job) for job in jobs) for name, jobs in status.jobs.items()}
    )
