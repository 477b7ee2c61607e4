"""One look at a cluster: gathers the queue, the records and the history, and publishes the next snapshot."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from hpctui.model.errors import Error, Inconclusive, Unreachable
from hpctui.model.job import ENDED, LIVE, JobStatus, State
from hpctui.model.run import PlannedRun, parse_script_path
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.spec import DependencyKind
from hpctui.model.text import plural
from hpctui.runfolder.reading import read_runs
from hpctui.runfolder.records import Records
from hpctui.state.attempt_state import Clock
from hpctui.state.reconcile import reconcile_outside, reconcile_run, vanished_tasks, without_empty_array_records
from hpctui.store.index import StoreDamaged, StoreError
from hpctui.tracking.causes import with_new_causes
from hpctui.tracking.session import ClusterSession

RECENT_SECONDS = 24 * 3600
"""Seconds for which a run that has ended is shown without being asked for."""

T = TypeVar("T")


async def poll(session: ClusterSession, runs: Collection[str] = (), *, ask_queue: bool = True) -> Snapshot:
    """`runs` are read again even if they have ended. A failure keeps the last snapshot, marked stale, and is raised."""
    async with session.lock:
        try:
            return session.publish(await _Poll(session).next(runs, ask_queue))
        except Error as error:
            session.publish(replace(session.snapshot, error=str(error)))
            raise


async def load_stored_runs(session: ClusterSession, since: float | None = None) -> Snapshot:
    """Adds the stored runs as they were last seen, without asking the cluster."""
    async with session.lock:
        look = _Poll(session)
        await look.load_stored_runs(time.time() - RECENT_SECONDS if since is None else since)
        return session.publish(replace(session.snapshot, runs=look.views))


async def add_run(session: ClusterSession, view: RunStatus) -> None:
    async with session.lock:
        session.snapshot = replace(session.snapshot, runs=session.snapshot.runs | {view.run.id: view})


async def forget_run(session: ClusterSession, run_id: str) -> None:
    """Takes a run out of the store and the snapshot."""
    async with session.lock:
        await asyncio.to_thread(session.store.forget, session.name, run_id)
        runs = {run: view for run, view in session.snapshot.runs.items() if run != run_id}
        session.publish(replace(session.snapshot, runs=runs))


class _Poll:
    def __init__(self, session: ClusterSession) -> None:
        self.session = session
        self.views = dict(session.snapshot.runs)
        self.notices: list[str] = []
        self.store_works = True

    async def next(self, runs: Collection[str], ask_queue: bool) -> Snapshot:
        session = self.session
        await session.connect()
        last = session.snapshot
        await self.load_stored_runs(time.time() - RECENT_SECONDS)
        if ask_queue:
            listing = await session.drive(session.scheduler.queue(session.everyone))
            session.queue = listing.jobs
            if listing.unreadable:
                self.notices.append(f"{plural(listing.unreadable, 'record')} in the queue could not be read")
        clock = Clock(session.now(), last.taken, 60 + session.poll_interval)

        ours, workdirs = await asyncio.to_thread(self.sort_queue, runs)
        records = await self.read_folders(runs, ours, workdirs, clock)
        queue, gone = await asyncio.to_thread(self.outsiders, ours)

        def reconcile(history: Sequence[JobStatus]) -> dict[str, RunStatus]:
            return {
                run: reconcile_run(view.run, records[run], ours[run], history, view, clock)
                for run, view in self.views.items()
                if run in records
            }

        views = await asyncio.to_thread(reconcile, ())
        edges = {job.id: tuple(dict.fromkeys(last.edges.get(job.id, ()) + job.after)) for job in queue if job.after}
        unseen = _unseen_parents(edges, last, chain(session.queue, gone))
        history = await self.history(views, gone, unseen, clock) if ask_queue else []
        views = await asyncio.to_thread(reconcile, history) if history else views
        for run, view in views.items():
            await self.keep(await with_new_causes(session, view, self.views[run]))

        outside = await asyncio.to_thread(reconcile_outside, queue, gone, history, clock) if ask_queue else last.outside
        if parents := [job for job in history if job.id in unseen]:
            outside = outside + parents
            edges |= {job.id: job.after for job in parents if job.after}
        return replace(
            last,
            runs=self.views,
            outside=outside,
            edges=last.edges | edges,
            notices=tuple(dict.fromkeys(self.notices)),
            taken=clock.now if ask_queue else last.taken,
            error="" if ask_queue else last.error,
        )

    async def load_stored_runs(self, since: float) -> None:
        store, name = self.session.store, self.session.name
        for run in await self.stored(store.run_ids, name, since) or ():
            if run not in self.views and (view := await self.stored(store.load, name, run)):
                self.views[run] = view

    async def stored(self, call: Callable[..., T], *arguments: object) -> T | None:
        """A poll can do without the store, and waits for a locked one only once."""
        try:
            return await asyncio.to_thread(call, *arguments) if self.store_works else None
        except StoreError as error:
            self.notices.append(str(error))
            self.store_works = isinstance(error, StoreDamaged)
            return None

    def sort_queue(self, runs: Collection[str]) -> tuple[dict[str, list[JobStatus]], dict[str, str]]:
        """The rows of each run, and the workdirs of runs that we have not met."""
        ours, workdirs, snapshot = defaultdict(list), {}, self.session.snapshot
        for job in self.session.queue:
            if (found := parse_script_path(job.script)) and snapshot.owns(job):
                workdir, run, _ = found
                ours[run].append(job)
                if run not in self.views and (job.state in LIVE or run in runs):
                    workdirs[run] = workdir or job.workdir
        return ours, workdirs

    async def read_folders(
        self, runs: Collection[str], ours: Mapping[str, list[JobStatus]], workdirs: Mapping[str, str], clock: Clock
    ) -> dict[str, Records]:
        session = self.session
        wanted: dict[str, tuple[str, PlannedRun | None]] = {run: (workdir, None) for run, workdir in workdirs.items()}
        for run, view in self.views.items():
            recent = any(
                job.state is State.UNKNOWN and clock.now - (job.last_seen or 0) < RECENT_SECONDS for job in view.rows
            )
            active = run in runs or view.live or recent or any(job.state in LIVE for job in ours[run])
            if active and view.run.plans[0].scheduler == session.scheduler.name:
                wanted[run] = (view.run.workdir, view.run)
        if not wanted:
            return {}
        found, faults = await session.drive(read_runs(wanted, session.records, clock.now))
        self.notices += faults
        for run, (whole, records) in found.items():
            self.views[run] = replace(self.views[run], run=whole) if run in self.views else RunStatus(whole)
            session.records[run] = records
        return {run: records for run, (_, records) in found.items()}

    def outsiders(self, ours: Mapping[str, list[JobStatus]]) -> tuple[list[JobStatus], list[JobStatus]]:
        """The queue's rows that belong to no run, and our own such jobs that have left it."""
        session, last = self.session, self.session.snapshot
        taken = {id(job) for run, jobs in ours.items() if run in self.views for job in jobs}
        listed = without_empty_array_records(session.queue, last.outside)
        queue = [job for job in listed if id(job) not in taken] if taken else listed
        return queue, [job for job in vanished_tasks(last.outside, listed) if last.owns(job)]

    async def history(
        self, views: Mapping[str, RunStatus], gone: Sequence[JobStatus], unseen: set[str], clock: Clock
    ) -> list[JobStatus]:
        """Asks about jobs whose end the scheduler has not told us, for as long as an answer may still come."""
        ids = {job.id for job in gone if job.state not in ENDED and clock.now - (job.last_seen or clock.now) < 3600}
        for run, view in views.items():
            known = {(job.token, job.tasks) for job in self.views[run].rows if job.state in ENDED}
            receipts = self.session.records[run].receipts
            for job in view.rows:
                untold = job.last_seen or (job.state in ENDED and not job.native_state)
                if untold and (clock.now - (job.ended or 0) < 3600 or (job.token, job.tasks) not in known):
                    receipt = receipts.get(view.run.attempts[job.token].claim)
                    ids.add(receipt.id if receipt and receipt.id else job.id)
        try:
            return await self.session.drive(self.session.scheduler.history(sorted((ids | unseen) - {""})))
        except Unreachable:
            raise
        except Inconclusive as error:
            self.notices.append(f"no job history, so outcomes come from the jobs' own records: {error}")
            return []

    async def keep(self, view: RunStatus) -> None:
        if view != self.views[view.run.id]:
            self.views[view.run.id] = view
            await self.stored(self.session.store.save, self.session.name, view)


def _unseen_parents(
    edges: Mapping[str, Iterable[tuple[DependencyKind, str]]], last: Snapshot, listed: Iterable[JobStatus]
) -> set[str]:
    """Those that outside jobs have just named, and that had left the queue before we looked."""
    named = {parent for child, parents in edges.items() if child not in last.edges for _, parent in parents}
    own = (job for view in last.runs.values() for job in view.rows)
    return named.difference(job.id for job in chain(listed, own)) if named else named
