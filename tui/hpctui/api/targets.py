"""Finding the jobs that a TARGET names: RUN, RUN/JOB, RUN/JOB[3], ID or CLUSTER:ID."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from hpctui.api.client import Workspace
from hpctui.api.report import Found
from hpctui.model.errors import BadInput, Error, Inconclusive, Refused
from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import JobStatus
from hpctui.model.snapshot import RunStatus
from hpctui.model.spelling import choose_from, nearest
from hpctui.runfolder.reading import read_runs
from hpctui.runfolder.workdirs import find_run
from hpctui.store.index import StoreError
from hpctui.tracking.history import load_outside
from hpctui.tracking.poll import add_run, poll
from hpctui.tracking.session import ClusterSession, NoScheduler

_RUN = re.compile(r"[A-Za-z0-9_-]+-[a-z0-9]{4}")


class Target(Struct, frozen=True):
    """A run, a job of it, or a job from outside; `jobs` gives it as the connection's snapshot has it now."""

    connection: ClusterSession
    run: str = ""
    name: str = ""
    id: str = ""
    tasks: IndexSet | None = None

    @property
    def whole_run(self) -> bool:
        return bool(self.run) and not self.name

    def jobs(self) -> list[JobStatus]:
        snapshot = self.connection.snapshot
        if not self.run:
            jobs: Sequence[JobStatus] = [job for job in snapshot.outside if job.id == self.id]
        elif view := snapshot.runs.get(self.run):
            jobs = view.jobs.get(self.name, ()) if self.name else view.rows
        else:
            jobs = ()
        if self.tasks is None:
            return list(jobs)
        return [job.only(tasks) for job in jobs if (tasks := job.indices & self.tasks)]

    def has(self, connection: ClusterSession, job: JobStatus) -> bool:
        named = job.run == self.run and (self.name in ("", job.name) if self.run else job.id == self.id)
        return connection is self.connection and named and (self.tasks is None or bool(job.indices & self.tasks))


def by_cluster(targets: Sequence[Target]) -> list[Found]:
    """In the order of the targets, and each task once, even if several name it."""
    found: dict[ClusterSession, list[JobStatus]] = {target.connection: [] for target in targets}
    seen: dict[object, IndexSet] = defaultdict(IndexSet)
    for target in targets:
        for job in target.jobs():
            key = (target.connection, job.run, job.token, job.id, job.submitted)
            if tasks := job.indices - seen[key]:
                seen[key] |= tasks
                found[target.connection].append(job.only(tasks))
    return list(found.items())


def label(connection: ClusterSession, job: JobStatus) -> str:
    """What to call a job in a message; for our own jobs it is also a TARGET."""
    if job.run:
        return f"{job.run}/{job.name}{'' if job.tasks is None else f'[{job.tasks}]'}"
    several = f" [{job.tasks}]" if job.size > 1 else ""
    return f"{connection.address(job)}{several} ({job.name})"


async def resolve(workspace: Workspace, texts: Sequence[str]) -> list[Target]:
    """Polls each cluster that is involved."""
    places = [await _place(workspace, text) for text in texts]
    silent: dict[ClusterSession, Inconclusive] = {}
    for connection in dict.fromkeys(connection for candidates, _ in places for connection in candidates):
        runs = {rest.partition("/")[0] for candidates, rest in places if connection in candidates}
        try:
            for run in filter(_RUN.fullmatch, runs):
                await _load(connection, run)
            await poll(connection, runs)
        except Inconclusive as error:
            silent[connection] = error
    targets = []
    for text, (candidates, rest) in zip(texts, places, strict=True):
        found = {each: some for each in candidates if each not in silent and (some := await _find(each, rest))}
        errors = [silent[each] for each in candidates if each in silent]
        if errors and not found:
            raise errors[0]
        if errors and not _RUN.fullmatch(rest.partition("/")[0]):  # the cluster that gave no answer may use this id too
            raise Inconclusive(f"{errors[0]}; to do without it, write {next(iter(found)).name}:{text}")
        if not found:
            raise _not_found(rest, candidates)
        if len(set(map(_queue_of, found))) > 1:
            choices = " or ".join(f"{each.name}:{text}" for each in found)
            raise BadInput(f"{text} is on several clusters; write {choices}")
        targets += found[min(found, key=lambda each: each.name not in workspace.settings.clusters)]
    return targets


def _queue_of(connection: ClusterSession) -> object:
    """Equal for two names of one cluster, as when a host was used with -c before the settings named it."""
    cluster = connection.settings
    return cluster.host, cluster.ssh_config, cluster.setup, connection.scheduler.name


def _not_found(text: str, candidates: Sequence[ClusterSession]) -> Error:
    run = text.partition("/")[0]
    runs = {name: view.run for each in candidates for name, view in each.snapshot.runs.items()}
    message = f"there is no run or job {text} on {' or '.join(each.name for each in candidates)}"
    if run in runs:
        return Refused(f"{message}; it was submitted to the scheduler {runs[run].plans[0].scheduler}")
    return Refused(f"{message}; {choose_from(run, runs)}" if nearest(run, runs) else message)


async def _place(workspace: Workspace, text: str) -> tuple[list[ClusterSession], str]:
    """The clusters that may have the target, and the target without its cluster."""
    if prefixed := re.fullmatch(r"([^/:\[]+):(.+)", text, re.DOTALL):
        return [workspace.connection(prefixed[1])], prefixed[2]
    try:
        stored = [] if workspace.chosen else workspace.store.clusters_of(text.partition("/")[0])
    except StoreError:  # the poll reports it, and the run's folder will do
        stored = []
    return await with_schedulers([workspace.connection(name) for name in stored or workspace.names()]), text


async def with_schedulers(connections: list[ClusterSession]) -> list[ClusterSession]:
    """Leaves out this machine if it has no scheduler and there are others to ask."""
    usable = []
    for connection in connections:
        try:
            if not connection.settings.host:
                await connection.connect()
            usable.append(connection)
        except NoScheduler as error:
            if len(connections) == 1 or error.found:
                raise
    return usable


async def _load(connection: ClusterSession, run: str) -> None:
    """From the store or, if it was submitted from another machine, from its folder."""
    if run in connection.snapshot.runs:
        return
    try:
        view = await asyncio.to_thread(connection.store.load, connection.name, run)
    except StoreError:
        view = None
    if not view and (workdir := await connection.drive(find_run(run, connection.settings.workdir or "."))):
        found, faults = await connection.drive(read_runs({run: (workdir, None)}, {}, connection.now()))
        if faults:
            raise Refused(faults[0])
        view = RunStatus(found[run][0]) if found else None
    if view:
        await add_run(connection, view)


async def _find(connection: ClusterSession, text: str) -> list[Target]:
    run, _, name = text.partition("/")
    if view := connection.snapshot.runs.get(run):
        # Two schedulers may share a file system, and neither knows which of the other's jobs are live.
        return [_in_run(connection, view, name)] if view.run.plans[0].scheduler == connection.scheduler.name else []
    if not (address := _address(connection, text)):
        return []
    job_id, slots = address
    own = [
        Target(connection, job.run, job.name, tasks=job.tasks and tasks)
        for view in connection.snapshot.runs.values()
        for job in view.rows
        if job.id in (job_id, text)
        and (
            tasks := job.indices
            if slots is None or text in (job.id, job.raw_id)  # a task that is a job of its own has no slot in its id
            else job.indices & view.run.attempts[job.token].in_slots(slots)
        )
    ]
    outside = Target(connection, id=job_id, tasks=slots)
    if own and not outside.jobs():
        # Ids are reused, and stand for the last job that got them.
        newest = max(own, key=lambda target: max(job.submitted or 0 for job in target.jobs()))
        return [target for target in own if target.run == newest.run]
    await load_outside(connection, job_id)
    return [outside] if outside.jobs() else []


def _address(connection: ClusterSession, text: str) -> tuple[str, IndexSet | None] | None:
    """The id, and the slots of one task or of several, as in `200_[5-40%4]`."""
    if address := connection.scheduler.parse_address(text):
        return address[0], None if address[1] is None else IndexSet.of([address[1]])
    several = re.fullmatch(r"([^\[]+?)_?\[(.+)\]", text)
    if several and (address := connection.scheduler.parse_address(several[1])) and address[1] is None:
        return address[0], _indices(several[2])
    return None


def _indices(text: str) -> IndexSet:
    try:
        return Array.parse(text).indices
    except ValueError as error:
        raise BadInput(str(error)) from error


def _in_run(connection: ClusterSession, view: RunStatus, name: str) -> Target:
    tasks = None
    if name and name not in view.jobs and (indexed := re.fullmatch(r"(.+)\[([^\[]+)\]", name)):
        name, tasks = indexed[1], _indices(indexed[2])
    if name and name not in view.jobs:
        raise BadInput(f'{view.run.id} has no job "{name}"; {choose_from(name, view.jobs)}')
    if tasks is not None:
        indices = view.run.workflow.jobs[name].indices
        if tasks - (indices or IndexSet()):
            raise BadInput(f"{view.run.id}/{name} " + (f"has the tasks {indices}" if indices else "is not an array"))
    return Target(connection, view.run.id, name, tasks=tasks)
