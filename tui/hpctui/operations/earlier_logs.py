"""Keeping the logs that a rerun would write over, as it does where a directive gives a log a fixed name."""

import posixpath
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus
from hpctui.model.run import RUNS
from hpctui.model.shell import script_via_stdin, words
from hpctui.tracking.session import ClusterSession

_KEEP = """keep() { [[ ! -f $1 || ! -s $1 ]] || { mkdir -p -- "${2%/*}" && cp -p -- "$1" "$2"; } || exit; }"""


async def keep_earlier_logs(session: ClusterSession, jobs: Sequence[JobStatus], run_id: str) -> None:
    """Copy these ended jobs' own logs into the folder of the run that repeats them, or raise if that fails."""
    if copies := dict(copy for job in jobs if job.started for copy in _copies(session, job, run_id)):
        lines = [_KEEP, *(f"keep {words(copy)}" for copy in copies.items())]
        reply = await session.run(script_via_stdin(lines, "keep the earlier logs", timeout=600), slow=True)
        if reply.code:
            raise Refused(
                f"nothing was submitted, because a log that it would replace cannot be kept: {reply.error_message}"
            )


def _copies(session: ClusterSession, job: JobStatus, run_id: str) -> Iterator[tuple[str, str]]:
    """Yield the path of each of the job's logs whose name does not change with its id, and the path of its copy."""
    run = session.run_of(job)
    if run and not session.scheduler.keeps_own_logs(run.plan(run.attempts[job.token]).spec(run.attempts[job.token])):
        return
    folder = posixpath.join(run.workdir if run else job.workdir, RUNS, run_id, "logs")
    for task in job.each_task():
        name = (job.token or f"job-{job.id}") + ("" if task.tasks is None else f".{task.tasks}")
        for stream in ("err", "out"):  # one file for both is kept as the second
            path = session.log_path(task, stream)
            if path and path == session.log_path(replace(task, id="0", raw_id="0"), stream):
                yield path, f"{folder}/{name}.{stream}"
