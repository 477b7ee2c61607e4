"""Running the user's `notify` command."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import msgspec
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.api.job_fields import json_jobs
from hpctui.model.errors import Refused
from hpctui.model.job import State
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.state.events import Event, events_between, failure_event
from hpctui.store.index import Store, StoreError

NOTIFY_TIMEOUT = 30


@asynccontextmanager
async def notifying(
    client: Client, selections: Sequence[Selection], warn: Callable[[str], object], *, just_submitted: bool = False
) -> AsyncIterator[Callable[[], None]]:
    """Run the user's `notify` command for the selections' events, while the context is open.

    It yields a function to call after each poll, and on leaving waits until every event has been sent. With
    `just_submitted`, what has happened to the runs' last plans until now counts too.
    """
    seen = {each.cluster: client.session(each.cluster).snapshot for each in selections}
    for selection in selections if just_submitted else ():
        seen[selection.cluster] = _before_sending(seen[selection.cluster], selection.run)
    due: asyncio.Queue[Event] = asyncio.Queue()

    def queue_events() -> None:
        for cluster, before in seen.items() if client.settings.notify else ():
            seen[cluster] = client.session(cluster).snapshot
            for event in events_between(before, seen[cluster]):
                if any(each.cluster == cluster and each.among(event.jobs) for each in selections):
                    due.put_nowait(event)

    async def send_events() -> None:
        while event := await due.get():
            try:
                await run_notify(client, [event])
            except Refused as error:
                warn(str(error))
            finally:
                due.task_done()

    sender = asyncio.create_task(send_events())
    try:
        yield queue_events
        await due.join()
    finally:
        sender.cancel()


def _before_sending(snapshot: Snapshot, run: str) -> Snapshot:
    """Return the snapshot as it was before the run's last plan was sent."""
    status = snapshot.runs[run]
    last = {attempt.token for attempt in status.run.plans[-1].attempts}
    jobs = {
        name: tuple(replace(job, state=State.WAITING) if job.token in last else job for job in rows)
        for name, rows in status.jobs.items()
    }
    return replace(snapshot, runs=snapshot.runs | {run: replace(status, jobs=jobs)})


def _unannounced_part(store: Store, snapshot: Snapshot, event: Event) -> Event | None:
    """Claim an event, and return what no other process had claimed. Processes may group failed tasks differently."""
    if event.kind == "run_ended":
        names = {repr((event.cluster, sorted({job.attempt_key for job in event.jobs}), event.bad)): event.jobs[0]}
    else:
        tasks = (task for job in event.jobs for task in job.each_task())
        names = {repr((event.cluster, each.attempt_key, each.indices.first, each.state.value)): each for each in tasks}
    try:
        claimed = store.claim_announcements(names)
    except StoreError:  # twice is better than never
        return event
    if len(claimed) == len(names):
        return event
    return failure_event(snapshot, [task for name, task in names.items() if name in claimed]) if claimed else None


async def run_notify(client: Client, events: Sequence[Event]) -> None:
    """Run the user's `notify` command once for each event that no other process here has announced."""
    program, *arguments = client.settings.notify
    for seen in events:
        if not (
            event := await asyncio.to_thread(
                _unannounced_part, client.store, client.session(seen.cluster).snapshot, seen
            )
        ):
            continue
        jobs = json_jobs(client.monitor(event.cluster), event.jobs)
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
