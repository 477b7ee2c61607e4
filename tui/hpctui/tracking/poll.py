"""One poll of a cluster: reads the queue, the records and the history, and publishes the next snapshot."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from hpctui.model.errors import Error, Inconclusive, Unreachable
from hpctui.model.job import ENDED, LIVE, TERMINATED, JobStatus, State
from hpctui.model.run import PlannedRun
from hpctui.model.script_path import parse_script_path
from hpctui.model.selection import newest_of_each_id
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.spec import DependencyKind
from hpctui.model.text import plural
from hpctui.runfolder.reading import read_hints, read_runs
from hpctui.runfolder.records import Records
from hpctui.state.attempt_state import Clock
from hpctui.state.identity import unmarked_rows_of_runs
from hpctui.state.outside_jobs import reconcile_outside, vanished_tasks, without_empty_array_records
from hpctui.state.reconcile import reconcile_run
from hpctui.tracking.causes import with_new_causes
from hpctui.tracking.known_runs import RECENT_SECONDS, KnownRuns
from hpctui.tracking.session import ClusterSession
from hpctui.transport.together import alone, together

HISTORY_DELAY = 3600
"""Seconds after a job's end for which the scheduler's history is asked about it again."""


async def poll(session: ClusterSession, runs: Collection[str] = (), *, ask_queue: bool = True) -> Snapshot:
    """Poll the cluster, and publish and return the new snapshot.

    `runs` are read again even if they have ended. On an error, the last snapshot is marked stale and the error raised.
    """
    async with session.lock:
        try:
            return session.publish(await _Poll(session).next_snapshot(runs, ask_queue))
        except Error as error:
            session.publish(replace(session.snapshot, error=str(error)))
            raise


async def take_own_records(session: ClusterSession, run_id: str, records: Records) -> None:
    """Publish the snapshot that follows from a new run's records, as this process has just made them.

    It spares the round trips of a poll. What the jobs have done meanwhile shows in the next one.
    """
    async with session.lock:
        session.records[run_id] = records
        steps = _Poll(session)
        rows_by_run, _ = await asyncio.to_thread(steps.group_queue_by_run, ())
        session.publish(await steps.reconciled({run_id: records}, rows_by_run, session.clock(), ask_queue=False))


class _Poll:
    """The steps of one poll."""

    def __init__(self, session: ClusterSession) -> None:
        self.session, self.known = session, KnownRuns(session)

    async def next_snapshot(self, runs: Collection[str], ask_queue: bool) -> Snapshot:
        """Return the next snapshot. Without `ask_queue`, the scheduler's last listing is used again."""
        session = self.session
        await session.detect_scheduler()
        await self.known.load_since(time.time() - RECENT_SECONDS)
        await (self.list_queue() if ask_queue else session.connect())
        clock = session.clock()
        rows_by_run, workdirs = await asyncio.to_thread(self.group_queue_by_run, runs)
        records = await self.read_folders(runs, rows_by_run, workdirs, clock)
        return await self.reconciled(records, rows_by_run, clock, ask_queue)

    async def reconciled(
        self, records: Mapping[str, Records], rows_by_run: dict[str, list[JobStatus]], clock: Clock, ask_queue: bool
    ) -> Snapshot:
        """Return the snapshot that follows from these runs' records, the queue and, with `ask_queue`, the history."""
        session, last = self.session, self.session.snapshot
        await asyncio.to_thread(self.add_unmarked_rows, rows_by_run)
        for run, own in records.items():
            ids = {claim: receipt.id for claim, receipt in own.receipts.items() if receipt.id}
            rows_by_run[run] += await session.drive(
                session.scheduler.carried_jobs(self.known.statuses[run].run, ids, rows_by_run[run])
            )
        queue, gone = await asyncio.to_thread(self.outside_rows, rows_by_run)

        def reconcile(history: Sequence[JobStatus]) -> dict[str, RunStatus]:
            return {
                run: reconcile_run(status.run, records[run], rows_by_run[run], history, status, clock)
                for run, status in self.known.statuses.items()
                if run in records
            }

        statuses = await asyncio.to_thread(reconcile, ())
        edges = {job.id: tuple(dict.fromkeys(last.edges.get(job.id, ()) + job.after)) for job in queue if job.after}
        unseen = _unseen_parents(edges, last, chain(session.queue, gone))
        dags = _dags_that_moved(last, queue, gone)
        history = await self.read_history(statuses, gone, unseen | dags, clock) if ask_queue else []
        statuses = await asyncio.to_thread(reconcile, history) if history else statuses
        for run, status in statuses.items():
            await self.known.save_if_changed(await with_new_causes(session, status, self.known.statuses[run]))

        outside = await asyncio.to_thread(reconcile_outside, queue, gone, history, clock) if ask_queue else last.outside
        if dags:
            outside = outside + vanished_tasks([job for job in history if job.dag in dags], outside)
        if parents := newest_of_each_id([job for job in history if job.id in unseen]):
            outside = outside + parents
            edges |= {job.id: job.after for job in parents if job.after}
        return replace(
            last,
            runs=self.known.statuses,
            elsewhere=self.known.elsewhere,
            outside=outside,
            edges=last.edges | edges,
            notices=tuple(dict.fromkeys(self.known.notices)),
            taken=clock.now if ask_queue else last.taken,
            error="" if ask_queue else last.error,
        )

    async def list_queue(self) -> None:
        """Connect, and give the session a new listing."""
        session = self.session
        _, listing = await together(session.connect(), session.drive(session.scheduler.queue(session.everyone)))
        session.queue = listing.jobs
        for job_id in () if session.everyone else sorted(session.followed):
            found = await session.drive(session.scheduler.find(job_id))
            session.queue = session.queue + [job for job in found if not session.snapshot.owns(job)]
        if listing.unreadable:
            self.known.notices.append(f"{plural(listing.unreadable, 'record')} in the queue could not be read")

    def group_queue_by_run(self, runs: Collection[str]) -> tuple[dict[str, list[JobStatus]], dict[str, str]]:
        """Return the queue's rows for each run, and the workdirs of the runs that are not loaded yet."""
        rows_by_run, workdirs, snapshot = defaultdict(list), {}, self.session.snapshot
        for job in self.session.queue:
            if (found := parse_script_path(job.script)) and snapshot.owns(job):
                workdir, run, _ = found
                rows_by_run[run].append(job)
                if (
                    run not in self.known.statuses
                    and run not in self.known.elsewhere
                    and (job.state in LIVE or run in runs)
                ):
                    workdirs[run] = workdir or job.workdir
        return rows_by_run, workdirs

    def add_unmarked_rows(self, rows_by_run: dict[str, list[JobStatus]]) -> None:
        """Add the queue's rows that only their ids show to be a run's, as where a site submits copies of scripts."""
        own = filter(self.session.snapshot.owns, self.session.queue)
        for run, job in unmarked_rows_of_runs(self.known.statuses.values(), self.session.records, own):
            rows_by_run[run].append(job)

    async def read_folders(
        self,
        runs: Collection[str],
        rows_by_run: Mapping[str, list[JobStatus]],
        workdirs: Mapping[str, str],
        clock: Clock,
    ) -> dict[str, Records]:
        """Read the folders of the active, changed, requested and newly found runs, and return their records."""
        session, statuses = self.session, self.known.statuses
        await self.known.load(workdirs)
        wanted: dict[str, tuple[str, PlannedRun | None]] = {
            run: (workdir, None) for run, workdir in workdirs.items() if run not in statuses
        }
        await self.known.set_aside_foreign_runs()
        for run, status in statuses.items():
            recent = any(
                job.state is State.UNKNOWN and clock.now - (job.last_seen or 0) < RECENT_SECONDS for job in status.rows
            )
            if run in runs or status.live or recent or any(job.state in LIVE for job in rows_by_run[run]):
                wanted[run] = (status.run.workdir, status.run)
        ended = (status.run for run, status in statuses.items() if run not in wanted)
        for run, hint in (await session.drive(read_hints(ended), quiet=True)).items():
            if hint and hint != statuses[run].hint:
                wanted[run] = (statuses[run].run.workdir, statuses[run].run)
        if not wanted:
            return {}
        found, faults = await session.drive(
            read_runs(wanted, session.records, clock.now, session.scheduler.replies.retrying)
        )
        self.known.notices += faults
        for run, (planned, records) in found.items():
            statuses[run] = replace(statuses[run], run=planned) if run in statuses else RunStatus(planned)
            session.records[run] = records
        await self.known.set_aside_foreign_runs()
        return {run: records for run, (_, records) in found.items() if run in statuses}

    def outside_rows(self, rows_by_run: Mapping[str, list[JobStatus]]) -> tuple[list[JobStatus], list[JobStatus]]:
        """Return the queue's rows that belong to no run, and the user's outside jobs that have left the queue."""
        session, last = self.session, self.session.snapshot
        in_runs = {id(job) for run, jobs in rows_by_run.items() if run in self.known.statuses for job in jobs}
        listed = without_empty_array_records(session.queue, last.outside)
        queue = [job for job in listed if id(job) not in in_runs] if in_runs else listed
        return queue, [
            job for job in vanished_tasks(last.outside, listed) if last.owns(job) or job.id in session.followed
        ]

    async def read_history(
        self, statuses: Mapping[str, RunStatus], gone: Sequence[JobStatus], unseen: set[str], clock: Clock
    ) -> list[JobStatus]:
        """Return the history of jobs whose end the scheduler has not reported, for as long as an answer may come."""
        ids = {
            job.id
            for job in gone
            if job.state not in ENDED and clock.now - (job.last_seen or clock.now) < HISTORY_DELAY
        }
        for run, status in statuses.items():
            last = self.known.statuses[run]
            known = {(job.token, job.tasks) for job in (*last.earlier, *last.rows) if job.state in ENDED}
            records = self.session.records[run]
            for job in (*(status.earlier if status.earlier != last.earlier else ()), *status.rows):
                # A packed task ends before its allocation, which matters only if it took the task along.
                own_end = job.reused or (status.run.attempts[job.token].pack_size and job.exit_code != TERMINATED)
                end_unreported = job.last_seen or (job.state in ENDED and not job.native_state and not own_end)
                is_new = (job.token, job.tasks) not in known
                # With neither our script nor a record, the row may be of a later job that got the same id.
                unproven = job.state in ENDED and job.started and not parse_script_path(job.script)
                unproven = unproven and job.indices.first not in records.tasks.get(job.token, ())
                if (end_unreported and (clock.now - (job.ended or 0) < HISTORY_DELAY or is_new)) or (
                    unproven and is_new
                ):
                    receipt = records.receipts.get(status.run.attempts[job.token].claim)
                    ids.add(receipt.id if receipt and receipt.id else job.id)
        try:
            with alone():  # or accounting that hangs would fail the commands beside it
                return await self.session.drive(self.session.scheduler.history(sorted((ids | unseen) - {""})))
        except Unreachable:
            raise
        except Inconclusive as error:
            self.known.notices.append(f"no job history, so outcomes come from the jobs' own records: {error}")
            return []


def _dags_that_moved(last: Snapshot, queue: Sequence[JobStatus], gone: Sequence[JobStatus]) -> set[str]:
    """Return the ids of the outside DAGs in which nodes may have come and gone unseen."""
    live = {(job.id, job.reason) for job in queue if job.nodes_of_dag}
    moved = live.difference((job.id, job.reason) for job in last.outside if job.nodes_of_dag) if live else live
    return {id for id, _ in moved} | {job.id for job in gone if job.nodes_of_dag and job.state not in ENDED}


def _unseen_parents(
    edges: Mapping[str, Iterable[tuple[DependencyKind, str]]], last: Snapshot, listed: Iterable[JobStatus]
) -> set[str]:
    """Return the ids of parents that new outside jobs name, and that left the queue before a poll saw them."""
    named = {parent for child, parents in edges.items() if child not in last.edges for _, parent in parents}
    own = (job for status in last.runs.values() for job in status.rows)
    return named.difference(job.id for job in chain(listed, own)) if named else named
