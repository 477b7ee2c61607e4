"""Why a job failed."""

import math
import signal
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.job import Cause, Job, State
from hpctui.model.run import Run
from hpctui.model.shell import Command, words
from hpctui.model.snapshot import RunView
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory
from hpctui.operations.connection import Connection

MAX_READS = 500
"""Logs that one poll looks into."""


def why(job: Job) -> str:
    """The shortest true account of a job's state; empty where the state says it all."""
    if job.state is not State.FAILED:
        return job.reason
    if job.cause:
        return f"{job.cause}: {job.reason}" if job.cause is Cause.REFUSED else job.cause
    if job.exit_code and job.exit_code - 128 in set(signal.Signals):
        return f"killed by {signal.Signals(job.exit_code - 128).name} (exit code {job.exit_code})"
    known = {126: " (not executable)", 127: " (command not found)"}
    return f"exit code {job.exit_code}{known.get(job.exit_code, '')}" if job.exit_code else job.reason


def unexplained(job: Job) -> bool:
    return job.state is State.FAILED and not job.cause and job.started is not None and job.size == 1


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


def better_request(job: Job) -> JobSpec:
    """Twice what was too little or, for a job that ended well, what it used and half as much again."""
    if job.cause is Cause.MEMORY and job.memory:
        return JobSpec(memory=Memory(2 * job.memory))
    if job.cause is Cause.TIME and job.time_limit:
        return JobSpec(time=Duration(2 * job.time_limit))
    if job.state is not State.DONE:
        return JobSpec()
    time = Duration(_rounded_up(1.5 * (job.elapsed(0) or 0), 300))
    memory = Memory(_rounded_up(1.5 * job.memory_used, 256)) if job.memory_used and (job.nodes or 1) == 1 else None
    return JobSpec(time=time, memory=memory)


def _rounded_up(amount: float, step: int) -> int:
    return max(1, math.ceil(amount / step)) * step
