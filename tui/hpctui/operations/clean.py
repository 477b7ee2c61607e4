"""Removing the scripts, logs and uploads of ended jobs. Only files whose exact paths are known are removed."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from hpctui.model.batches import batches
from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import LIVE, JobStatus, State, tasks_by_job
from hpctui.model.paths import is_within
from hpctui.model.results import FileKind
from hpctui.model.run import PlannedRun, Stream
from hpctui.model.selection import same_attempts
from hpctui.model.shell import quote, script_via_stdin, words
from hpctui.operations.transfer.removing import (
    empty_folder_lines,
    mark_cleaned_line,
    own_folder_lines,
)
from hpctui.operations.transfer.verifying import unchanged_uploads
from hpctui.runfolder.uploads import UPLOADS_FOLDER
from hpctui.state.identity import MAX_CLOCK_SLACK
from hpctui.tracking.advancing import remove_obsolete_jobs
from hpctui.tracking.known_runs import forget_run
from hpctui.tracking.log_paths import log_path
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

_STREAMS: dict[FileKind, Stream] = {"stdout": "out", "stderr": "err"}


class Cleanable(Struct, frozen=True):
    """The files that can be cleaned for some jobs, each with its kinds. One file may be both stdout and stderr."""

    session: ClusterSession
    jobs: Sequence[JobStatus]
    files: dict[str, frozenset[FileKind]]
    force: bool

    def paths(self, kinds: Collection[FileKind]) -> list[str]:
        """Return the files that hold nothing but these kinds."""
        return [path for path, holds in self.files.items() if holds <= set(kinds)]


async def cleanable(
    session: ClusterSession, jobs: Sequence[JobStatus], *, force: bool = False, uploads: bool = False
) -> Cleanable:
    """Find the jobs' scripts and logs that exist and that no other job uses. `force` allows jobs of unknown state.

    With `uploads`, also find the unchanged uploads in the own folders of runs that are cleaned whole.
    """
    _require_own_and_ended(session, [*jobs, *_latest_rows(session, jobs)], force)
    named: dict[str, set[FileKind]] = defaultdict(set)
    ends: dict[str, float] = {}
    for task in (each for job in jobs if not job.run for each in job.each_task()):
        for kind, stream in _STREAMS.items():
            path = log_path(session, task, stream)
            named[path].add(kind)
            ends[path] = max(ends.get(path, 0), task.ended or math.inf)
    runs = [session.snapshot.runs[run].run for run in dict.fromkeys(job.run for job in jobs if job.run)]
    for run in runs:
        for path, kind in _log_files(run, [job for job in jobs if job.run == run.id]):
            named[path].add(kind)
    scripts = {run.path(f"{plan.folder}/scripts"): run for run in runs for plan in run.plans}

    folders = {*scripts, *(posixpath.dirname(path) for path in named if path.startswith("/"))}
    existing = await _files_in(session, folders, runs)
    unneeded = {run.id: _unneeded_scripts(run, jobs) for run in runs}
    for path in existing:
        folder, name = posixpath.split(path)
        if folder in scripts and _script_owner(name, scripts[folder]) in unneeded[scripts[folder].id]:
            named[path].add("scripts")
    files = {path: frozenset(named[path]) for path in existing if path in named}
    for run in (run for run in runs if uploads and unneeded[run.id] >= run.attempts.keys()):
        files |= dict.fromkeys(await unchanged_uploads(session, run), frozenset({"uploads"}))
    spared = _logs_in_use(session, jobs) | await _rewritten_files(session, {p: ends[p] for p in files if p in ends})
    return Cleanable(session, jobs, {path: files[path] for path in sorted(files.keys() - spared)}, force)


async def clean(found: Cleanable, kinds: Collection[FileKind]) -> list[str]:
    """Remove `found.paths(kinds)`, if the jobs are still ended, and return the removed paths."""
    session = found.session
    snapshot = await poll(session, {job.run for job in found.jobs})
    _require_own_and_ended(session, same_attempts(snapshot, found.jobs), found.force)
    in_use = _logs_in_use(session, found.jobs)
    paths = [path for path in found.paths(kinds) if path not in in_use]
    runs = [snapshot.runs[run].run for run in {job.run for job in found.jobs if job.run}]
    listed, before, after = {path for path in paths if "uploads" in found.files[path]}, [], []
    for run in (run for run in runs if any(path.startswith(f"{run.workdir}/") for path in listed)):
        if still_unchanged := listed.intersection(await unchanged_uploads(session, run)):
            _require_own_and_ended(session, snapshot.runs[run.id].rows, found.force)
            before.append(mark_cleaned_line(run))
            after += empty_folder_lines(run, still_unchanged)
            listed -= still_unchanged
    paths = [path for path in paths if path not in listed]
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[posixpath.dirname(path)].append(posixpath.basename(path))
    lines = [
        f"{_cd_command(folder, runs)} && rm -f -- {words(batch)} || exit"
        for folder, names in by_folder.items()
        for batch in batches(names, 500)
    ]
    reply = await session.run(
        script_via_stdin([*before, *lines, *after, "true"], f"remove {len(paths)} files", 600), slow=True
    )
    if reply.code:
        raise Refused(f"not every file was removed: {reply.error_message}")
    return paths


async def forget(session: ClusterSession, run_id: str, *, force: bool = False) -> bool:
    """Remove a cleaned run's records and its store entry, and return whether its folder is gone too.

    The folder stays if it holds files that hpctui did not write.
    """
    status = (await poll(session, [run_id])).runs[run_id]
    _require_own_and_ended(session, status.rows, force)
    await remove_obsolete_jobs(session, status)
    if status.carriers:  # it is about to leave, but without its files it would be started again for ever
        await session.drive(session.scheduler.control("cancel", status.carriers))
    plans = words(f"try{plan.number}" for plan in status.run.plans)
    lines = [
        f"[[ -e {quote(status.run.folder)} ]] || exit 0",
        f"{_cd_command(status.run.folder, [status.run])} || exit 1",
        f"rm -rf -- {plans} {UPLOADS_FOLDER} .stage-* && rm -f changed || exit 1",
        f"rmdir logs 2>/dev/null; cd .. && rmdir {run_id} 2>/dev/null || exit 2",
        *(own_folder_lines(status.run) if status.run.plans[0].own_folder else ()),
    ]
    reply = await session.run(script_via_stdin(lines, f"forget {run_id}", 600), slow=True)
    if reply.code == 1:
        raise Refused(f"{status.run.folder} cannot be removed: {reply.error_message}")
    await forget_run(session, run_id)
    return reply.code == 0


def _require_own_and_ended(session: ClusterSession, jobs: Sequence[JobStatus], force: bool) -> None:
    """Raise unless every job is the user's and has ended. With `force`, an unknown state counts as ended."""
    for job in jobs:
        if not session.snapshot.owns(job):
            raise Refused(f"{session.label(job)} belongs to {job.user}")
        if job.state in LIVE:
            raise Refused(f"{session.label(job)} is {job.state}; clean it once it has ended, or cancel it first")
        if job.state is State.UNKNOWN and not force:
            raise Refused(f"it is not known that {session.label(job)} has ended; `hpctui clean --force` cleans it")


def _latest_rows(session: ClusterSession, jobs: Sequence[JobStatus]) -> Iterator[JobStatus]:
    """Yield the current rows of the same tasks. The files of all attempts are cleaned, and one attempt may be new."""
    for run in {job.run for job in jobs if job.run}:
        for name, tasks in tasks_by_job([job for job in jobs if job.run == run]).items():
            yield from (job for job in session.snapshot.runs[run].jobs[name] if job.indices & tasks)


def _log_files(run: PlannedRun, jobs: Sequence[JobStatus]) -> Iterator[tuple[str, FileKind]]:
    """Yield the path and kind of each log of every attempt at these tasks. The scheduler's report counts as stderr."""
    selected = tasks_by_job(jobs)
    for attempt in run.attempts.values():
        plan, tasks = run.plan(attempt), attempt.indices & selected.get(attempt.job, IndexSet())
        if plan.spec(attempt).keeps_logs and not attempt.origin:
            for index in tasks:
                yield run.path(plan.log(attempt, index, "out")), "stdout"
                yield run.path(plan.log(attempt, index, "err")), "stderr"
            for slot in attempt.slots(attempt.in_whole_slots(tasks)):
                yield run.path(plan.log(attempt, slot, "report")), "stderr"


def _script_owner(name: str, run: PlannedRun) -> str:
    """Return the token or claim that a file in the scripts folder belongs to.

    A scheduler that takes a whole plan at once may add its own files there, named after the claim.
    """
    whole = (
        plan.attempts[0].claim for plan in run.plans if plan.attempts and plan.attempts[0].claim not in run.attempts
    )
    return next((claim for claim in whole if name.startswith(f"{claim}.")), name.rpartition(".")[0])


def _unneeded_scripts(run: PlannedRun, jobs: Sequence[JobStatus]) -> set[str]:
    """Return the tokens and claims all of whose tasks are being cleaned."""
    selected = tasks_by_job([job for job in jobs if job.run == run.id])
    needed = [each for each in run.attempts.values() if each.indices - selected.get(each.job, IndexSet())]
    names = {each.token: {each.token, each.claim, run.plan(each).feeder} for each in run.attempts.values()}
    return set[str]().union(*names.values()).difference(*(names[each.token] for each in needed))


def _logs_in_use(session: ClusterSession, jobs: Sequence[JobStatus]) -> set[str]:
    """Return the logs that a live or later job writes to. Outside jobs may share a log, as with `-o out.txt`."""
    if all(job.run for job in jobs):
        return set()
    last = max(job.ended or math.inf for job in jobs)
    others = (job for job in session.snapshot.all_jobs() if job.state in LIVE or (job.ended or 0) > last)
    return {log_path(session, job, stream) for job in others for stream in _STREAMS.values()}


async def _rewritten_files(session: ClusterSession, ends: Mapping[str, float]) -> set[str]:
    """Return the files that may hold something else: those written well after their job's end, or of unknown date."""
    if not (paths := list(ends)):
        return set()
    lines = ["if stat -c %Y / &>/dev/null; then set -- -c '%Y %n'; else set -- -f '%m %N'; fi"]  # GNU's, or BSD's
    lines += (f'stat "$@" -- {words(batch)}' for batch in batches(paths, 100))
    reply = await session.run(script_via_stdin(lines, "date the files to clean"), slow=True)
    if not (written := re.findall(r"(?ms)^(\d+) (/.*?)\n(?=\d+ /|\Z)", reply.text)):
        raise Refused(f"nothing was removed, as `stat` cannot tell when the logs were written: {reply.error_message}")
    return set(paths) - {path for time, path in written if int(time) <= ends.get(path, 0) + MAX_CLOCK_SLACK}


def _cd_command(folder: str, runs: Sequence[PlannedRun]) -> str:
    """Return a command that changes to the folder. It fails at a link in a run's folder, which could lead out of it."""
    checks = []
    for run in runs:
        part = folder
        while is_within(part, run.folder):
            checks.append(f"[[ ! -L {quote(part)} ]]")
            part = posixpath.dirname(part)
    return " && ".join([*checks, f"cd {quote(folder)}"])


async def _files_in(session: ClusterSession, folders: Collection[str], runs: Sequence[PlannedRun]) -> list[str]:
    """Return the regular files in these folders that the user owns."""
    each = """for file in * .*; do [[ -f $file && ! -L $file && -O $file ]] && printf '%s\\0' "$folder/$file"; done"""
    lines = [f"folder={quote(folder.rstrip('/'))}; {_cd_command(folder, runs)} && {each}" for folder in folders]
    return (await session.run(script_via_stdin([*lines, "true"], "list files to clean"), slow=True)).text.split("\0")[
        :-1
    ]
