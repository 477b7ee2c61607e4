"""What a workflow's jobs used in its earlier runs, and the request that would have fitted."""

import asyncio
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.job import LIVE, Cause, JobStatus, State
from hpctui.model.run import run_id_prefix
from hpctui.model.snapshot import RunStatus
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural
from hpctui.model.units import Duration, Memory, brief_bytes
from hpctui.operations.usage import peak_memory
from hpctui.state.diagnosis import better_request, largest_request
from hpctui.state.grouping import split_into_tasks
from hpctui.store.index import StoreError
from hpctui.tracking.session import ClusterSession

MAX_RUNS = 3
MAX_TASKS_READ = 500
"""Of how many of a job's tasks the samples are read: those that ran longest."""


class PastUsage(Struct, frozen=True):
    """The most that any task of one job needed in earlier runs, and a request with a margin above that."""

    job: str
    tasks: int
    seconds: int
    peak_memory_bytes: int | None
    fitting_time: Duration | None
    fitting_memory: Memory | None

    @property
    def fitting(self) -> dict[str, str]:
        """The keys of the fitting request, as they are typed."""
        return {key: str(value) for key in ("time", "memory") if (value := getattr(self, f"fitting_{key}"))}

    def beside(self, request: JobSpec | None) -> "PastUsage":
        """Return it without the part of the fitting request that this one has already."""
        time = None if request and request.time == self.fitting_time else self.fitting_time
        memory = None if request and request.memory == self.fitting_memory else self.fitting_memory
        return replace(self, fitting_time=time, fitting_memory=memory)

    @property
    def used(self) -> str:
        """What it used, in words."""
        memory = f", {brief_bytes(self.peak_memory_bytes)}" if self.peak_memory_bytes else ""
        return Duration(self.seconds).brief + memory

    def __str__(self) -> str:
        fitting = ", ".join(f"{key}: {value}" for key, value in self.fitting.items())
        used = f"{self.job} used at most {self.used} in {plural(self.tasks, 'earlier task')}"
        return used + f"; {fitting} would fit" * bool(fitting)


async def past_usage(session: ClusterSession, workflow: str) -> dict[str, PastUsage]:
    """Return by name what the jobs used in the last runs of the workflow with this name."""
    tasks: dict[str, list[tuple[RunStatus, JobStatus]]] = {}
    for status in await asyncio.to_thread(_last_runs, session, workflow):
        for name, rows in status.jobs.items():
            if any(job.state in LIVE for job in rows):  # the tasks that end first are the short ones
                continue
            telling = (job for job in rows if job.started and (job.state is State.DONE or _ran_out(job)))
            tasks.setdefault(name, []).extend((status, task) for task in split_into_tasks(telling))
    read = [
        pair for own in tasks.values() for pair in sorted(own, key=lambda pair: -_seconds(pair[1]))[:MAX_TASKS_READ]
    ]
    found = await peak_memory(session, [(status.run, task) for status, task in read])
    peaks = {id(task): peak for (_, task), peak in zip(read, found, strict=True)}

    def with_peak(task: JobStatus) -> JobStatus:
        return replace(task, memory_used=peaks.get(id(task), task.memory_used))

    specs = {name: own[-1][0].run.workflow.jobs[name] for name, own in tasks.items() if own}
    return {name: _summary(name, spec, [with_peak(task) for _, task in tasks[name]]) for name, spec in specs.items()}


def _last_runs(session: ClusterSession, workflow: str) -> list[RunStatus]:
    prefix = run_id_prefix(workflow)
    with suppress(StoreError):
        ids = [run for run in session.store.run_ids(session.name, 0) if run.rpartition("-")[0] == prefix]
        loaded = (session.snapshot.runs.get(run) or session.store.load(session.name, run) for run in ids[-MAX_RUNS:])
        return [status for status in loaded if status]
    return []


def _ran_out(task: JobStatus) -> bool:
    return task.state is State.FAILED and task.cause in (Cause.MEMORY, Cause.TIME)


def _seconds(task: JobStatus) -> int:
    return task.elapsed(0) or 0


def _summary(name: str, spec: JobSpec, tasks: list[JobStatus]) -> PastUsage:
    """A task that ran out of one thing does not tell how much it needs of the other, which then stays as it is."""
    largest, causes = largest_request([better_request(task) for task in tasks]), {task.cause for task in tasks}
    time, memory = largest.time, largest.memory
    peak = max(task.memory_used or 0 for task in tasks)
    if spec.checkpoints or "time" in spec.varying or causes - {None} == {Cause.MEMORY}:
        time = None
    if "memory" in spec.varying or causes - {None} == {Cause.TIME}:
        memory = None
    return PastUsage(name, len(tasks), max(map(_seconds, tasks)), peak << 20 or None, time, memory)
