"""Running the user's `notify` command."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import msgspec
from msgspec.structs import replace

from hpctui.api.client import Workspace
from hpctui.api.report import json_jobs
from hpctui.api.targets import Target
from hpctui.model.errors import Refused
from hpctui.model.job import State
from hpctui.model.snapshot import Snapshot
from hpctui.state.events import Event, events_between

NOTIFY_TIMEOUT = 30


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
            for event in events_between(before, connection.snapshot):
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
