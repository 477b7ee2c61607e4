"""Reading the causes of failures from the ends of logs."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.job import Job, State
from hpctui.model.run import Run
from hpctui.model.shell import Command, words
from hpctui.model.snapshot import RunView
from hpctui.state.diagnosis import unexplained
from hpctui.tracking.session import Connection

MAX_READS = 500
"""Logs that one poll looks into."""


async def with_causes(connection: Connection, jobs: Sequence[Job], run: Run | None = None) -> list[Job]:
    """Some causes show only in a job's stderr, such as running out of memory on a node without cgroups."""
    last_words = connection.scheduler.last_words
    if not jobs or not last_words:
        return list(jobs)
    paths = words(connection.log_path(job, "err", run) or "/dev/null" for job in jobs)
    script = f"for file in {paths}; do [[ -f $file ]] && tail -c 2000 <\"$file\" | tr -d '\\0'; printf '\\0'; done"
    tails = (await connection.run(Command(script, label="read the ends of failed jobs' logs"))).text.split("\0")
    causes = (next((cause for text, cause in last_words.items() if text in tail), None) for tail in tails)
    return [replace(job, cause=cause) for job, cause in zip(jobs, causes, strict=False)]


async def diagnosed(connection: Connection, view: RunView, before: RunView) -> RunView:
    """The view, with the causes of tasks that have failed since."""
    seen = {(job.token, job.tasks, job.native_state) for job in before.rows if job.state is State.FAILED}
    new = [job for job in view.rows if unexplained(job) and (job.token, job.tasks, job.native_state) not in seen]
    if not (new := new[:MAX_READS]):
        return view
    found = dict(zip(map(id, new), await with_causes(connection, new, view.run), strict=True))
    return replace(
        view, jobs={name: tuple(found.get(id(job), job) for job in jobs) for name, jobs in view.jobs.items()}
    )
