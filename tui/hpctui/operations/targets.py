"""Finding the jobs that a TARGET names: RUN, RUN/JOB, RUN/JOB[3], ID or CLUSTER:ID."""

import asyncio
import difflib
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.errors import BadInput, Refused, Unreachable, Unsettled
from hpctui.model.indices import IndexSet
from hpctui.model.job import Job
from hpctui.model.snapshot import RunView
from hpctui.operations import folder
from hpctui.operations.connection import Connection, NoScheduler
from hpctui.operations.poll import adopt, poll
from hpctui.operations.reconcile import CLOCK_SLACK, vanished
from hpctui.operations.workspace import Workspace
from hpctui.store.index import StoreError

_RUN = re.compile(r"[A-Za-z0-9_-]+-[a-z0-9]{4}")


class Target(Struct, frozen=True):
    """A run, a job of it, or a job from outside; `jobs` gives it as the connection's snapshot has it now."""

    connection: Connection
    run: str = ""
    name: str = ""
    id: str = ""
    tasks: IndexSet | None = None

    @property
    def whole_run(self) -> bool:
        return bool(self.run) and not self.name

    def jobs(self) -> list[Job]:
        snapshot = self.connection.snapshot
        if not self.run:
            jobs: Sequence[Job] = [job for job in snapshot.outside if job.id == self.id]
        elif view := snapshot.runs.get(self.run):
            jobs = view.jobs.get(self.name, ()) if self.name else view.rows
        else:
            jobs = ()
        if self.tasks is None:
            return list(jobs)
        return [job.only(tasks) for job in jobs if (tasks := job.indices & self.tasks)]


def label(connection: Connection, job: Job) -> str:
    """What to call a job in a message; for our own jobs it is also a TARGET."""
    if job.run:
        return f"{job.run}/{job.name}{'' if job.tasks is None else f'[{job.tasks}]'}"
    several = f" [{job.tasks}]" if job.size > 1 else ""
    return f"{connection.address(job)}{several} ({job.name})"


async def resolve(workspace: Workspace, texts: Sequence[str]) -> list[Target]:
    """Polls each cluster that is involved."""
    places = [await _place(workspace, text) for text in texts]
    for connection in {connection for candidates, _ in places for connection in candidates}:
        runs = {rest.partition("/")[0] for candidates, rest in places if connection in candidates}
        for run in filter(_RUN.fullmatch, runs):
            await _load(connection, run)
        await poll(connection, runs)
    targets = []
    for text, (candidates, rest) in zip(texts, places, strict=True):
        found = [target for connection in candidates for target in await _find(connection, rest)]
        clusters = sorted({target.connection.name for target in found})
        if not found:
            raise Refused(f"there is no run or job {text} on {' or '.join(each.name for each in candidates)}")
        if len(clusters) > 1:
            raise BadInput(f"{text} is on several clusters; write {' or '.join(f'{each}:{text}' for each in clusters)}")
        targets += found
    return targets


async def _place(workspace: Workspace, text: str) -> tuple[list[Connection], str]:
    """The clusters that may have the target, and the target without its cluster."""
    if prefixed := re.fullmatch(r"([^/:\[]+):(.+)", text, re.DOTALL):
        return [workspace.connection(prefixed[1])], prefixed[2]
    try:
        stored = [] if workspace.chosen else workspace.store.clusters_of(text.partition("/")[0])
    except StoreError:  # the poll reports it, and the run's folder will do
        stored = []
    return await with_schedulers([workspace.connection(name) for name in stored or workspace.names()]), text


async def with_schedulers(connections: list[Connection]) -> list[Connection]:
    """Leaves out this machine if it has no scheduler and there are others to ask."""
    usable = []
    for connection in connections:
        try:
            if not connection.cluster.host:
                await connection.connect()
            usable.append(connection)
        except NoScheduler as error:
            if len(connections) == 1 or error.found:
                raise
    return usable


async def _load(connection: Connection, run: str) -> None:
    """From the store or, if it was submitted from another machine, from its folder."""
    if run in connection.snapshot.runs:
        return
    try:
        view = await asyncio.to_thread(connection.store.load, connection.name, run)
    except StoreError:
        view = None
    if not view and (workdir := await connection.drive(folder.find_run(run, connection.cluster.workdir or "."))):
        found, faults = await connection.drive(folder.read_runs({run: (workdir, None)}, {}, connection.now()))
        if faults:
            raise Refused(faults[0])
        view = RunView(found[run][0]) if found else None
    if view:
        await adopt(connection, view)


async def _find(connection: Connection, text: str) -> list[Target]:
    run, _, name = text.partition("/")
    if view := connection.snapshot.runs.get(run):
        return [_in_run(connection, view, name)]
    if not (address := connection.scheduler.parse_address(text)):
        return []
    job_id, slot = address
    own = [
        Target(connection, job.run, job.name, tasks=job.tasks and tasks)
        for view in connection.snapshot.runs.values()
        for job in view.rows
        if job.id in (job_id, text)
        and (
            tasks := job.indices
            if slot is None or text in (job.id, job.raw_id)  # a task that is a job of its own has no slot in its id
            else job.indices & view.run.attempts[job.token].in_slots(IndexSet.of([slot]))
        )
    ]
    outside = Target(connection, id=job_id, tasks=None if slot is None else IndexSet.of([slot]))
    if own and not outside.jobs():
        # Ids are reused, and stand for the last job that got them.
        newest = max(own, key=lambda target: max(job.submitted or 0 for job in target.jobs()))
        return [target for target in own if target.run == newest.run]
    await _recall_outside(connection, job_id)
    return [outside] if outside.jobs() else []


def _in_run(connection: Connection, view: RunView, name: str) -> Target:
    tasks = None
    if name and name not in view.jobs and (indexed := re.fullmatch(r"(.+)\[([^\[]+)\]", name)):
        try:
            name, tasks = indexed[1], IndexSet.parse(indexed[2])
        except ValueError as error:
            raise BadInput(str(error)) from error
    if name and name not in view.jobs:
        nearest = difflib.get_close_matches(name, view.jobs, 5, 0)
        raise BadInput(f"{view.run.id} has no job {name}; it has {', '.join(nearest)}")
    if tasks is not None:
        indices = view.run.workflow.jobs[name].indices
        if not tasks or tasks - (indices or IndexSet()):
            raise BadInput(f"{view.run.id}/{name} " + (f"has the tasks {indices}" if indices else "is not an array"))
    return Target(connection, view.run.id, name, tasks=tasks)


async def _recall_outside(connection: Connection, job_id: str) -> None:
    """Adds the job's tasks that have left the queue."""
    listed = Target(connection, id=job_id).jobs()
    if listed and listed[0].tasks is None:
        return
    try:
        past = await connection.drive(connection.scheduler.history([job_id]))
    except Unsettled as error:
        if isinstance(error, Unreachable) or not listed:
            raise
        return
    since = min((job.submitted or 0 for job in listed), default=0) - CLOCK_SLACK  # before that, the id was another's
    await add_ended(connection, [job for job in past if job.id == job_id and (job.ended or since) >= since])


async def add_ended(connection: Connection, past: Sequence[Job]) -> None:
    """Adds outside jobs from the scheduler's history, as far as the snapshot lacks them."""
    async with connection.lock:
        snapshot = connection.snapshot
        own = {job.id for view in snapshot.runs.values() for job in view.rows}
        unique = {(job.id, job.tasks): job for job in past if job.id not in own}
        added = vanished(list(unique.values()), snapshot.outside)
        connection.publish(replace(snapshot, outside=[*snapshot.outside, *added]))
