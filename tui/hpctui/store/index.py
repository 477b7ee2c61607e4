"""A local SQLite index of the runs that this user has submitted or seen.

It is only a cache: the runs' folders on the clusters are authoritative.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from hpctui.model.errors import Error
from hpctui.model.job import JobStatus
from hpctui.model.run import PlannedRun
from hpctui.model.scalar import from_json, to_json
from hpctui.model.snapshot import RunStatus

STORE_FORMAT = 1
# The `settled` column holds `RunStatus.finished`. Its name is part of the stored format.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS runs (
    cluster TEXT, id TEXT, settled INTEGER, changed REAL, run BLOB, jobs BLOB, PRIMARY KEY (cluster, id));
PRAGMA user_version = {STORE_FORMAT};
"""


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
        row = (cluster, status.run.id, status.finished, time.time(), to_json(status.run), to_json(status.jobs))
        with self._open() as db:
            db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    def load(self, cluster: str, run: str) -> RunStatus | None:
        """Return a run's saved status, or None if there is none."""
        with self._open() as db:
            row = db.execute("SELECT run, jobs FROM runs WHERE cluster = ? AND id = ?", (cluster, run)).fetchone()
            return (
                RunStatus(from_json(row[0], PlannedRun), from_json(row[1], dict[str, tuple[JobStatus, ...]]))
                if row
                else None
            )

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
            db.execute("DELETE FROM runs WHERE cluster = ? AND id = ?", (cluster, run))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.path, timeout=10)) as db, db:
                (found,) = db.execute("PRAGMA user_version").fetchone()
                if found > STORE_FORMAT:
                    raise StoreError(f"{self.path} was written by a newer hpctui; upgrade this one")
                if not found:
                    db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.OperationalError) as error:
            remedy = "another hpctui is using it; try again" if "locked" in str(error) else "check the disk and quota"
            raise StoreError(f"{self.path}: {error}; {remedy}") from error
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            remedy = "move it away: runs are found again from their folders on the cluster"
            raise StoreDamaged(f"{self.path} is damaged ({error}); {remedy}") from error
