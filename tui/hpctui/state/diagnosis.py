"""Explains why a job failed, and suggests a better request for it."""

import math
import re
import signal
from collections.abc import Sequence

from hpctui.model.job import Cause, JobStatus, State
from hpctui.model.spec import JobSpec
from hpctui.model.units import Duration, Memory

_OWN_COMPLAINT = re.compile(r"(?m)^hpctui: (?:nothing was run: )?(it (?:reads|exited with 0,) .*)\s*\Z")


def reason_for(job: JobStatus) -> str:
    """Return a short explanation of the job's state, with which try it is, or "" if there is nothing to say."""
    if not job.try_note:
        return _cause_or_reason(job)
    parts = (job.try_note, _cause_or_reason(job))
    return "; ".join(filter(None, reversed(parts) if job.state is State.FAILED else parts))


def _cause_or_reason(job: JobStatus) -> str:
    if job.state is not State.FAILED:
        return job.reason
    if job.cause is Cause.CHECKPOINT and job.try_note:  # its earlier tries have no note
        return f"{job.cause}, and `checkpoint.times` is used up, so rerun it to go on"
    if job.cause:
        return f"{job.cause}: {job.reason}" if job.cause is Cause.REFUSED else job.cause
    if job.exit_code and job.exit_code - 128 in set(signal.Signals):
        return f"killed by {signal.Signals(job.exit_code - 128).name} (exit code {job.exit_code})"
    if job.exit_code and job.exception:
        return job.exception + f" (exit code {job.exit_code})" * job.exception.isidentifier()
    known = {126: " (not executable)", 127: " (command not found)"}
    return f"exit code {job.exit_code}{known.get(job.exit_code, '')}" if job.exit_code else job.reason


def start_estimate(job: JobStatus, now: float) -> str:
    """Return when the scheduler expects a pending job to start, or "" if it does not say or that is about now."""
    return f"starts in ~{Duration(job.expected - now).parts[0]}" if job.expected and job.expected > now + 30 else ""


def last_exception(stderr: str) -> str:
    """Return the name of the exception in the last lines of a log, or "". A launcher may add lines of its own.

    Where hpctui's script has failed the task, it is that script's complaint.
    """
    if own := _OWN_COMPLAINT.search(stderr):
        return own[1][:200]
    end = "\n".join(stderr.rstrip().splitlines()[-4:])
    return ["", *re.findall(r"(?m)^(?:\[rank\d+]: )?(?:\w+\.)*(\w{1,50}(?:Error|Exception))(?::|$)", end)][-1]


def lacks_cause(job: JobStatus) -> bool:
    """Whether this is a single task that started and then failed for no known cause."""
    return job.state is State.FAILED and not job.cause and job.started is not None and job.size == 1


def better_request(job: JobStatus) -> JobSpec:
    """Suggest a time and memory for the job's next attempt.

    That is 1.5 times what it used and, for a limit that it hit, at least twice the limit.
    """
    elapsed, used = job.elapsed(0) or 0, job.memory_used or 0
    if job.cause is Cause.MEMORY and job.memory:
        return JobSpec(memory=Memory(max(2 * job.memory, _with_margin(used, 64) if used > job.memory else 0)))
    if job.cause is Cause.TIME and job.time_limit:
        return JobSpec(
            time=Duration(max(2 * job.time_limit, _with_margin(elapsed, 60) if elapsed > 2 * job.time_limit else 0))
        )
    if job.state is not State.DONE:
        return JobSpec()
    memory = Memory(_with_margin(used, 256, job.memory)) if used and (job.nodes or 1) == 1 else None
    return JobSpec(time=Duration(_with_margin(elapsed, 300, job.time_limit)), memory=memory)


def _with_margin(used: int, step: int, asked: int | None = None) -> int:
    """Return 1.5 times what was used, rounded up to a step, but not beyond a request that had that margin."""
    rounded = max(1, math.ceil(1.5 * used / step)) * step
    return min(rounded, asked) if asked and 1.5 * used <= asked else rounded


def largest_request(requests: Sequence[JobSpec]) -> JobSpec:
    """Return a request with the most memory and the longest time among these."""
    return JobSpec(
        memory=max((each.memory for each in requests if each.memory), default=None),
        time=max((each.time for each in requests if each.time), default=None),
    )
