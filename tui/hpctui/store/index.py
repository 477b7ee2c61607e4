"""A local SQLite index of the runs that this user has submitted or seen.

It is only a cache: the runs' folders on the clusters are authoritative.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

import msgspec

from hpctui.model.errors import Error
from hpctui.model.job import JobStatus
from hpctui.model.metrics import Reading
from hpctui.model.run import PlannedRun
from hpctui.model.scalar import from_json, to_json
from hpctui.model.snapshot import RunStatus
from hpctui.model.text import slug

# The `settled` column holds `RunStatus.finished`. Its name is part of the stored format.
_MIGRATIONS = [
    [
        "CREATE TABLE IF NOT EXISTS runs"
        " (cluster TEXT, id TEXT, settled INTEGER, changed REAL, run BLOB, jobs BLOB, PRIMARY KEY (cluster, id))"
    ],
    [
        "ALTER TABLE runs ADD COLUMN earlier BLOB DEFAULT '[]'",
        "ALTER TABLE runs ADD COLUMN hint TEXT DEFAULT ''",
        "CREATE TABLE announced (event TEXT PRIMARY KEY, time REAL)",
        "CREATE TABLE readings (cluster TEXT, id TEXT, logs BLOB, PRIMARY KEY (cluster, id))",
    ],
]
"""The statements that lead to each format of the store, from the one before."""
STORE_FORMAT = len(_MIGRATIONS)
_ANNOUNCED_SECONDS = 7 * 86400


class StoreError(Error):
    """Raised when the store cannot be read or written."""


class StoreDamaged(StoreError):
    """Raised when the store's file, or one entry in it, is corrupt. Other entries may still be readable."""


class Store:
    """The last known status of each run, in an SQLite file.

    Each call is one short transaction, so that several processes can share the file. SQLite's default rollback journal
    is kept: WAL is not safe on the network file systems that hold home folders.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def save(self, cluster: str, status: RunStatus) -> None:
        """Save a run's plans and job states, replacing any earlier entry."""
        parts = (status.run, status.jobs, status.earlier)
        row = (cluster, status.run.id, status.finished, time.time(), *map(to_json, parts), status.hint)
        with self._open() as db:
            db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def load(self, cluster: str, run: str) -> RunStatus | None:
        """Return a run's saved status, or None if there is none."""
        with self._open() as db:
            query = "SELECT run, jobs, earlier, hint FROM runs WHERE cluster = ? AND id = ?"
            if not (row := db.execute(query, (cluster, run)).fetchone()):
                return None
            planned, jobs = from_json(row[0], PlannedRun), from_json(row[1], dict[str, tuple[JobStatus, ...]])
            return RunStatus(planned, jobs, earlier=from_json(row[2], tuple[JobStatus, ...]), hint=row[3])

    def run_ids(self, cluster: str, since: float) -> list[str]:
        """Return the ids of the cluster's runs that are unfinished or changed after `since`, oldest change first."""
        with self._open() as db:
            query = "SELECT id FROM runs WHERE cluster = ? AND (NOT settled OR changed > ?) ORDER BY changed"
            return [run for (run,) in db.execute(query, (cluster, since))]

    def clusters_of(self, run: str) -> list[str]:
        """Return the names of the clusters that have a run with this id."""
        with self._open() as db:
            return [cluster for (cluster,) in db.execute("SELECT cluster FROM runs WHERE id = ?", (run,))]

    def forget(self, cluster: str, run: str) -> None:
        """Remove a run's entry. Its folder on the cluster is not touched."""
        with self._open() as db:
            for table in ("runs", "readings"):
                db.execute(f"DELETE FROM {table} WHERE cluster = ? AND id = ?", (cluster, run))

    def readings(self, cluster: str, run: str) -> dict[str, Reading]:
        """Return how far a run's logs have been read for metrics."""
        with self._open() as db:
            row = db.execute("SELECT logs FROM readings WHERE cluster = ? AND id = ?", (cluster, run)).fetchone()
            return msgspec.msgpack.decode(row[0], type=dict[str, Reading]) if row else {}

    def save_readings(self, cluster: str, run: str, readings: dict[str, Reading]) -> None:
        """Save how far a run's logs have been read."""
        with self._open() as db:
            db.execute("REPLACE INTO readings VALUES (?, ?, ?)", (cluster, run, msgspec.msgpack.encode(readings)))

    def changed_at(self) -> float:
        """Return when any process last wrote to the store, which is cheap to ask; 0 if there is none."""
        with suppress(OSError):
            return self.path.stat().st_mtime
        return 0

    def claim_announcements(self, events: Iterable[str]) -> set[str]:
        """Mark these events as announced, and return those that no process had marked before."""
        with self._open() as db:
            db.execute("DELETE FROM announced WHERE time < ?", (time.time() - _ANNOUNCED_SECONDS,))
            insert = "INSERT OR IGNORE INTO announced VALUES (?, ?)"
            return {event for event in events if db.execute(insert, (event, time.time())).rowcount}

    @asynccontextmanager
    async def turn(self, name: str) -> AsyncIterator[None]:
        """Keep this machine's other processes from taking the turn of this name, while the context is open."""
        with self._errors_explained():
            db = sqlite3.connect(self.path.with_name(f"{slug(name)}.lock"), timeout=0)
        with closing(db):
            with self._errors_explained():
                while not _takes_lock(db):
                    await asyncio.sleep(0.2)
            yield

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._errors_explained(), closing(sqlite3.connect(self.path, timeout=10)) as db, db:
            if _format_of(db) > STORE_FORMAT:
                raise StoreError(f"{self.path} was written by a newer hpctui; upgrade this one")
            if _format_of(db) < STORE_FORMAT:
                db.execute("BEGIN IMMEDIATE")
                for statement in chain.from_iterable(_MIGRATIONS[_format_of(db) :]):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {STORE_FORMAT}")
                db.commit()
            yield db

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            yield
        except (OSError, sqlite3.OperationalError) as error:
            remedy = "another hpctui is using it; try again" if "locked" in str(error) else "check the disk and quota"
            raise StoreError(f"{self.path}: {error}; {remedy}") from error
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            remedy = "move it away: runs are found again from their folders on the cluster"
            raise StoreDamaged(f"{self.path} is damaged ({error}); {remedy}") from error


def _takes_lock(db: sqlite3.Connection) -> bool:
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    return db.in_transaction


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
