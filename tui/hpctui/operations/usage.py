"""What tasks use, from their own samples or else from the scheduler."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.usage import FIRST_SAMPLE_DUE, Sample
from hpctui.runfolder.usage import read_samples
from hpctui.tracking.session import ClusterSession

MAX_ASKED = 50
"""Of how many tasks at once the scheduler is asked."""


async def task_samples(session: ClusterSession, tasks: Sequence[JobStatus], *, whole: bool) -> list[list[Sample]]:
    """Return the samples of each of these single tasks. Without `whole`, only the last is read."""
    own = [(run, task) for task in tasks if task.started and (run := session.run_of(task))]
    read = await session.drive(read_samples(own, whole=whole), slow=True, quiet=True)
    found = {id(task): samples for (_, task), samples in zip(own, read, strict=True)}
    lacking = [task for task in tasks if not found.get(id(task)) and _scheduler_may_know(session, task)]
    for task in lacking[:MAX_ASKED]:
        if sample := await _schedulers_sample(session, task):
            found[id(task)] = [sample]
    return [found.get(id(task), []) for task in tasks]


async def peak_memory(session: ClusterSession, tasks: Sequence[tuple[PlannedRun, JobStatus]]) -> list[int | None]:
    """Return the most MiB that each of these started tasks has used, by its samples or by the scheduler."""
    alone = {id(task): task for run, task in tasks if task.state in ENDED and not run.attempts[task.token].pack_size}
    scheduler, reported = session.scheduler, {}
    with suppress(Inconclusive):  # as without accounting
        reported = await session.drive(scheduler.peak_memory(sorted({task.id for task in alone.values()})), slow=True)
    peaks, read = [], await session.drive(read_samples(tasks, whole=False), slow=True)
    for (run, task), samples in zip(tasks, read, strict=True):
        told = reported.get(scheduler.address(session.with_slots(task, run)), 0) if id(task) in alone else 0
        sampled = (samples[-1].peak_memory or 0) >> 20 if samples else 0
        peaks.append(max(told, sampled, task.memory_used or 0) or None)
    return peaks


def _scheduler_may_know(session: ClusterSession, task: JobStatus) -> bool:
    run, is_young = session.run_of(task), session.now() - (task.started or 0) < FIRST_SAMPLE_DUE
    if not (task.started and task.id and session.known_scheduler) or task.log_ends:
        return False
    return not run or not (run.attempts[task.token].pack_size or (task.state is State.RUNNING and is_young))


async def _schedulers_sample(session: ClusterSession, task: JobStatus) -> Sample | None:
    scheduler, job = session.scheduler, session.with_slots(task)
    now, since = int(task.ended or session.now()), task.started or 0
    try:
        if task.state is State.RUNNING:
            if sample := await session.drive(scheduler.live_usage(job, Sample(now, since)), slow=True, quiet=True):
                return replace(sample, cpu_percent=sample.mean_cpu_percent)
        else:
            job = await session.drive(scheduler.inspect(job), slow=True, quiet=True)
    except Unreachable:
        raise
    except Inconclusive:
        return None
    if not (job.cpu_used or job.memory_used):
        return None
    sample = Sample(now, since, job.cpu_used, peak_memory=job.memory_used and job.memory_used << 20)
    return replace(sample, cpu_percent=sample.mean_cpu_percent)


def continued(known: Sequence[Sample], read: Sequence[Sample]) -> list[Sample]:
    """Return a task's samples after a new reading. The scheduler gives only one, which is added to those before."""
    if not (known and read) or read[-1].host:
        return list(read or known)
    before, sample = known[-1], read[-1]
    with suppress(TypeError, ZeroDivisionError):
        spent = sample.cpu_seconds - before.cpu_seconds  # type: ignore[operator]
        sample = replace(sample, cpu_percent=round(100 * spent / (sample.time - before.time)) if spent >= 0 else None)
    return [*known[-400:], sample]
