"""Things worth telling the user: a job has failed, or a run has ended."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import GOOD, Job, State, tally
from hpctui.model.snapshot import Snapshot
from hpctui.operations.diagnose import why
from hpctui.operations.report import counts_line, json_jobs
from hpctui.operations.targets import Target
from hpctui.operations.workspace import Workspace

NOTIFY_TIMEOUT = 30


class Event(Struct, frozen=True):
    kind: Literal["job_failed", "run_ended"]
    cluster: str
    message: str
    jobs: Sequence[Job]

    @property
    def bad(self) -> bool:
        return any(job.state not in GOOD for job in self.jobs)


def events(before: Snapshot, after: Snapshot) -> list[Event]:
    """Only what happened between two polls: not what had failed before we looked, or came with the history."""
    if before.taken is None:
        return []
    found: list[Event] = []
    for run, view in after.runs.items():
        if (old := before.runs.get(run)) and old is not view:
            found += _failures(after, old.rows, view.rows)
            if old.live and not view.live:
                found.append(
                    Event("run_ended", after.cluster, f"{run} ended: {counts_line(tally(view.rows))}", view.rows)
                )
    if after.taken != before.taken and after.outside != before.outside:
        recent = [job for job in after.outside if _failed(job) and (job.ended or before.taken) >= before.taken - 60]
        found += _failures(after, before.outside, recent) if recent else ()
    return found


def _failed(job: Job) -> bool:
    return job.state is State.FAILED or (job.state is State.HELD and job.faulty)


def _failures(snapshot: Snapshot, before: Sequence[Job], after: Sequence[Job]) -> Iterator[Event]:
    known = {(job.token or job.id, job.tasks) for job in before if _failed(job)}
    groups: dict[tuple[str, str], list[Job]] = {}
    for job in after:
        if _failed(job) and snapshot.owns(job) and (job.token or job.id, job.tasks) not in known:
            name = f"{job.run}/{job.name}" if job.run else f"{job.id} ({job.name})"
            groups.setdefault((name, why(job)), []).append(job)
    for (name, cause), jobs in groups.items():
        tasks = "" if jobs[0].tasks is None else f"[{IndexSet.union(job.indices for job in jobs)}]"
        yield Event("job_failed", snapshot.cluster, f"{name}{tasks} {jobs[0].state}: {cause}", jobs)


@asynccontextmanager
async def notifying(
    workspace: Workspace, targets: Sequence[Target], warn: Callable[[str], object], *, new: bool = False
) -> AsyncIterator[Callable[[], None]]:
    """Gives a function to call after each poll, and ends once `notify` has had all of the targets' events.

    With `new`, what has happened to the runs' last plans until now counts too.
    """
    seen = {target.connection: target.connection.snapshot for target in targets}
    for target in targets if new else ():
        seen[target.connection] = _unsent(seen[target.connection], target.run)
    due: asyncio.Queue[Event] = asyncio.Queue()

    def look() -> None:
        for connection, before in seen.items() if workspace.settings.notify else ():
            seen[connection] = connection.snapshot
            for event in events(before, connection.snapshot):
                if any(target.has(connection, job) for target in targets for job in event.jobs):
                    due.put_nowait(event)

    async def tell() -> None:
        while event := await due.get():
            try:
                await run_notify(workspace, [event])
            except Refused as error:
                warn(str(error))
            finally:
                due.task_done()

    telling = asyncio.create_task(tell())
    try:
        yield look
        await due.join()
    finally:
        telling.cancel()


def _unsent(snapshot: Snapshot, run: str) -> Snapshot:
    view = snapshot.runs[run]
    last = {attempt.token for attempt in view.run.plans[-1].attempts}
    jobs = {
        name: tuple(replace(job, state=State.WAITING) if job.token in last else job for job in rows)
        for name, rows in view.jobs.items()
    }
    return replace(snapshot, runs=snapshot.runs | {run: replace(view, jobs=jobs)})


async def run_notify(workspace: Workspace, burst: Sequence[Event]) -> None:
    """Runs the user's `notify` command once for each event."""
    program, *arguments = workspace.settings.notify
    for event in burst:
        jobs = json_jobs([(workspace.connection(event.cluster), event.jobs)])
        data = {
            "event": event.kind,
            "cluster": event.cluster,
            "run": event.jobs[0].run or None,
            "message": event.message,
            "jobs": jobs,
        }
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(program, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise Refused(f"notify: {program}: {error.strerror}") from error
        try:
            _, errors = await asyncio.wait_for(process.communicate(msgspec.json.encode(data) + b"\n"), NOTIFY_TIMEOUT)
        except TimeoutError:
            raise Refused(f"notify: {program} did not end within {NOTIFY_TIMEOUT} s") from None
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise Refused(f"notify: {program} failed: {errors.decode(errors='replace')[-300:] or process.returncode}")
