"""Which runs a cluster's snapshot holds: adding them from the store or their folders, saving and forgetting them."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from hpctui.model.run import PlannedRun
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.runfolder.layout import first_records
from hpctui.runfolder.reading import read_runs
from hpctui.state.reconcile import reconcile_run
from hpctui.store.index import StoreDamaged, StoreError
from hpctui.tracking.session import ClusterSession

RECENT_SECONDS = 24 * 3600
"""Seconds for which a run that has ended is shown without being asked for."""

T = TypeVar("T")


class KnownRuns:
    """A working copy of the snapshot's runs, which is kept in step with the store as far as that works."""

    def __init__(self, session: ClusterSession) -> None:
        self.session = session
        self.statuses = dict(session.snapshot.runs)
        self.elsewhere = dict(session.snapshot.elsewhere)
        self.notices: list[str] = []
        self._store_works = True

    async def load(self, runs: Iterable[str]) -> None:
        """Add those of these runs that are new here and that the store has.

        The store goes before a run's folder, as only it knows from which file on this machine the run was submitted.
        """
        for run in runs:
            is_new = run not in self.statuses and run not in self.elsewhere
            if is_new and (status := await self._call_store(self.session.store.load, run)):
                self.statuses[run] = status

    async def load_since(self, since: float) -> None:
        """Add the stored runs that are unfinished or have changed after `since`."""
        await self.load(await self._call_store(self.session.store.run_ids, since) or ())

    async def save_if_changed(self, status: RunStatus) -> None:
        """Take a run's new status, and save it in the store, if it has changed."""
        if status != self.statuses.get(status.run.id):
            self.statuses[status.run.id] = status
            await self._call_store(self.session.store.save, status)

    async def set_aside_foreign_runs(self) -> None:
        """Take out the runs of other queues. Clusters may share a file system, and neither knows the other's jobs."""
        session = self.session
        for run, status in list(self.statuses.items()):
            plan = status.run.plans[-1]
            if plan.scheduler != session.scheduler.name:
                self.elsewhere[run] = f"the scheduler {plan.scheduler}"
            elif plan.controller and await session.controller_name() not in ("", plan.controller):
                self.elsewhere[run] = f"{plan.controller}, and this is {await session.controller_name()}"
            else:
                continue
            del self.statuses[run]

    async def _call_store(self, call: Callable[..., T], argument: object) -> T | None:
        """Return the result of a store call about this cluster, or None if it fails.

        Runs can be tracked without the store, and a locked one is waited for only once.
        """
        try:
            return await asyncio.to_thread(call, self.session.name, argument) if self._store_works else None
        except StoreError as error:
            self.notices.append(str(error))
            self._store_works = isinstance(error, StoreDamaged)
            return None


async def load_stored_runs(session: ClusterSession, since: float | None = None) -> Snapshot:
    """Add the stored runs to the snapshot as they were last seen, without asking the cluster."""
    async with session.lock:
        known = KnownRuns(session)
        await known.load_since(time.time() - RECENT_SECONDS if since is None else since)
        return session.publish(replace(session.snapshot, runs=known.statuses))


async def add_from_store(session: ClusterSession, runs: Iterable[str]) -> None:
    """Add those of these runs that the store has to the snapshot, without telling the subscriber."""
    async with session.lock:
        known = KnownRuns(session)
        await known.load(runs)
        session.snapshot = replace(session.snapshot, runs=known.statuses)


async def add_from_folders(session: ClusterSession, workdirs: Mapping[str, str]) -> list[str]:
    """Add the runs with these ids and workdirs in the same way, and return a message for each that is unreadable."""
    wanted = {run: (workdir, None) for run, workdir in workdirs.items() if run not in session.snapshot.runs}
    found, faults = await session.drive(read_runs(wanted, {}, session.now())) if wanted else ({}, [])
    async with session.lock:
        added = {run_id: RunStatus(run) for run_id, (run, _) in found.items() if run_id not in session.snapshot.runs}
        session.snapshot = replace(session.snapshot, runs=session.snapshot.runs | added)
    return faults


def first_status(session: ClusterSession, run: PlannedRun) -> RunStatus:
    """Return the status of a new run whose folder has just been written."""
    return reconcile_run(run, first_records(run.plans[0]), (), (), None, session.clock())


async def publish_new_run(session: ClusterSession, status: RunStatus) -> None:
    """Save and publish the `first_status` of a run."""
    async with session.lock:
        session.records[status.run.id] = first_records(status.run.plans[0])
        known = KnownRuns(session)
        await known.save_if_changed(status)
        session.publish(replace(session.snapshot, runs=known.statuses))


async def forget_run(session: ClusterSession, run_id: str) -> None:
    """Remove a run from the store and the snapshot."""
    async with session.lock:
        await asyncio.to_thread(session.store.forget, session.name, run_id)
        runs = {run: status for run, status in session.snapshot.runs.items() if run != run_id}
        session.publish(replace(session.snapshot, runs=runs))
