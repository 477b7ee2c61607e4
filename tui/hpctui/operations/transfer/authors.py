"""Tells which run wrote a file, by the tasks that were running when it last changed.

A task's record is written as it starts and renamed as it ends, so its two times are by the clock that the results have.
The scheduler's times stand in for a task that was killed, or whose files the scheduler brings back itself.
"""

import re
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import PurePosixPath

from msgspec import Struct

from hpctui.model.job import ENDED
from hpctui.model.paths import folders_above
from hpctui.model.run import RUNS
from hpctui.model.snapshot import RunStatus
from hpctui.model.uploads import Stamp, UploadedFile

_SECOND = 10**9
_SLACK = 2 * _SECOND
"""By how much two machines' clocks, cut to whole seconds, may differ."""
_RECORD = re.compile(rf"(?:^|/){RUNS}/([^/]+)/try\d+/tasks/[^/]+/\d+\.(?:started\.|exit\.\d+\.(\d+)\.(\d+)\.)")


class Doubt(Struct, frozen=True):
    """Why a file may not be a run's result."""

    reason: str
    certain: bool
    """Whether it surely is not. One that may be is fetched when the user names it."""
    hides_result: bool
    """Whether the run may have written a file of this name, which the user then lacks."""


_UPLOADED = Doubt("uploaded, and not changed by the run", certain=True, hides_result=False)
_OLDER = Doubt("there before the run started", certain=True, hides_result=False)
_UNTENDED = Doubt("changed while none of the run's jobs was running", certain=False, hides_result=True)


class _Running(IntEnum):
    NO = 0
    MAYBE = 1
    SURELY = 2


class _Spans:
    """Spans of time, in nanoseconds, which may overlap."""

    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        ordered = sorted(spans)
        self.starts = [start for start, _ in ordered]
        self._latest_ends = list(accumulate((end for _, end in ordered), max))

    def __contains__(self, time: int) -> bool:
        begun = bisect_right(self.starts, time)
        return bool(begun) and time <= self._latest_ends[begun - 1]


class _Activity:
    """When the tasks of one run were running."""

    def __init__(self, recorded: list[tuple[int, int]], status: RunStatus | None) -> None:
        self.status = status
        rows = [*status.earlier, *status.rows] if status else []
        reported = [
            (row.started * _SECOND, (row.ended or row.last_seen or row.started) * _SECOND)
            if row.state in ENDED or row.last_seen
            else (row.started * _SECOND, sys.maxsize)
            for row in rows
            if row.started
        ]
        self._surely = _Spans([*recorded, *((start + _SLACK, end - _SLACK) for start, end in reported)])
        self._maybe = _Spans((start - _SLACK, end + _SLACK) for start, end in [*recorded, *reported])

    def at(self, time: int) -> _Running:
        """Return whether a task was running at this time."""
        return _Running.SURELY if time in self._surely else _Running(time in self._maybe)

    def began_by(self, time: int) -> bool:
        """Whether a task may have started by this time."""
        return bool(self._maybe.starts) and self._maybe.starts[0] <= time

    def may_write(self, name: str) -> bool:
        """Whether the run's jobs work where this path of the shared workdir is."""
        if not self.status or not self.status.run.plans[0].own_folder:
            return True
        return _matches(name, [self.status.run.id, *self.status.run.workflow.share])


class Authors:
    """Judges whether files are one run's results. `runs` are those that are known here, itself included."""

    def __init__(
        self, run: str, runs: Mapping[str, RunStatus], records: Mapping[str, Stamp], uploads: Mapping[str, UploadedFile]
    ) -> None:
        self._run, self._uploads = runs[run].run, uploads
        recorded = defaultdict[str, list[tuple[int, int]]](list)
        starts = {path.partition(".started.")[0]: stamp for path, stamp in records.items() if ".started." in path}
        for path, stamp in records.items():
            if found := _RECORD.search(path):
                start = starts.get(path.partition(".exit.")[0], stamp)  # a packed task keeps the record of its start
                span = _span(stamp, int(found[3]) - int(found[2]) if found[2] else 0)
                recorded[found[1]].append(span if start is stamp else (start.modified, stamp.modified))
        neighbours = {name for name, each in runs.items() if each.run.shared_workdir == self._run.shared_workdir}
        self._others = {name: _Activity(recorded[name], runs.get(name)) for name in sorted({*neighbours, *recorded})}
        self._own = self._others.pop(run)
        self._submitted = next((stamp.modified for path, stamp in records.items() if path.endswith("/plan.json")), 0)
        files = self._run.workflow.task_files
        self._reused = {
            path
            for attempt in self._run.plans[0].reused
            for index in attempt.indices
            for path in files[attempt.job].creates[files[attempt.job].positions[index]]
        }
        self.bystanders: set[str] = set()
        """Runs of other workflows that were running when a file was written, which is still taken for a result."""

    def doubt(self, name: str, stamp: Stamp) -> Doubt | None:
        """Return why a file in the run's workdir may not be its result, or None if it is."""
        if self._is_as_uploaded(name, stamp):
            return _UPLOADED
        if stamp.changed < self._submitted:
            return None if not self._reused.isdisjoint([name, *folders_above(name)]) else _OLDER
        if self._run.plans[0].own_folder and not _matches(name, self._run.workflow.share):
            return None
        # A job may give a file an old time of modification, and a later chmod gives it a new time of change.
        for time in (stamp.changed, stamp.modified):
            own = self._own.at(time) if time >= self._submitted else _Running.NO
            others = {
                run: running
                for run, each in self._others.items()
                if (running := each.at(time)) and each.may_write(name)
            }
            if (most := max(others.values(), default=_Running.NO)) > own:
                author = " or ".join(run for run, running in others.items() if running == most)
                return Doubt(f"written by {author}", certain=True, hides_result=self._own.began_by(stamp.changed))
            if own:
                return self._contested(name, [run for run, running in others.items() if running == own])
        return _UNTENDED if self._own.began_by(stamp.changed) else _OLDER

    def _is_as_uploaded(self, name: str, stamp: Stamp) -> bool:
        if not (sent := self._uploads.get(name)) or sent.size != stamp.size:
            return False
        if sent.there:
            return sent.there.modified == stamp.modified
        return stamp.modified <= self._submitted or not self._own.at(stamp.modified)

    def _contested(self, name: str, at_once: list[str]) -> Doubt | None:
        if rivals := [run for run in at_once if self._is_rival(self._others[run].status, name)]:
            return Doubt(f"written while {' and '.join(rivals)} ran there too", certain=False, hides_result=True)
        self.bystanders.update(at_once)
        return None

    def _is_rival(self, other: RunStatus | None, name: str) -> bool:
        """Whether another run may write this path too: it has the same workflow or `download`, or is unknown."""
        if not other:
            return True
        return other.run.workflow.name == self._run.workflow.name or _matches(name, other.run.workflow.download)


def _span(record: Stamp, seconds: int) -> tuple[int, int]:
    """Return when a task ran, given its record and the whole seconds that this names. A chmod may have changed it."""
    end = record.modified + seconds * _SECOND
    return record.modified, record.changed if abs(record.changed - end) <= _SLACK else end


def _matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a path is, or is under, one that a pattern matches."""
    plain = (PurePosixPath(pattern).as_posix().replace("**/", "*") for pattern in patterns)
    return any(each == "." or fnmatchcase(f"{name}/", f"{each}/*") for each in plain)
