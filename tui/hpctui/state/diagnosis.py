"""Explains why a job failed, and suggests a better request for it."""

import math
import signal

from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory


def reason_for(job: JobStatus) -> str:
    """Return a short explanation of the job's state, or "" if the state needs none."""
    if job.state is not State.FAILED:
        return job.reason
    if job.cause:
        return f"{job.cause}: {job.reason}" if job.cause is Cause.REFUSED else job.cause
    if job.exit_code and job.exit_code - 128 in set(signal.Signals):
        return f"killed by {signal.Signals(job.exit_code - 128).name} (exit code {job.exit_code})"
    known = {126: " (not executable)", 127: " (command not found)"}
    return f"exit code {job.exit_code}{known.get(job.exit_code, '')}" if job.exit_code else job.reason


def lacks_cause(job: JobStatus) -> bool:
    """Whether this is a single task that started and then failed for no known cause."""
    return job.state is State.FAILED and not job.cause and job.started is not None and job.size == 1


def better_request(job: JobStatus) -> JobSpec:
    """Suggest a time and memory for the job's next attempt.

    A limit that the job hit is doubled. A job that succeeded gets 1.5 times what it used.
    """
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
