"""Waiting for selections to end, and what to tell the user on the way."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct

from hpctui.api.client import Client
from hpctui.api.notify import notifying
from hpctui.model.errors import TimedOut
from hpctui.model.job import LIVE, Cause, JobStatus, State, counts_line, tally
from hpctui.model.selection import Selection, by_cluster
from hpctui.model.snapshot import RunStatus
from hpctui.model.text import plural
from hpctui.operations.wait import wait
from hpctui.state.diagnosis import reason_for
from hpctui.state.grouping import merge_alike
from hpctui.tracking.log_paths import log_path

MAX_FAILURES_SHOWN = 20


class WaitResult(Struct, frozen=True):
    """How the jobs stood when the wait ended. It is true only if all of them ended well."""

    counts: dict[State, int]
    """The number of tasks in each state."""
    exit_code: int
    """The exit code of `hpctui wait`: 0, 1 if a job ended badly, or 3 if an outcome is not known."""
    failures: list[str]
    """The causes and logs of the jobs that did not end well."""

    def __bool__(self) -> bool:
        return self.exit_code == 0


async def wait_for(
    client: Client,
    selections: Sequence[Selection],
    *,
    progress: Callable[[str], object],
    warn: Callable[[str], object],
    timeout: float | None = None,
    fail_fast: bool = False,
    just_submitted: bool = False,
) -> WaitResult:
    """Follow the selections until nothing can go on by itself, and run the user's `notify` command for their events."""
    told: set[str] = set()
    last_counts = ""

    def report() -> None:
        nonlocal told, last_counts
        notify()
        latest = client.latest(selections)
        if (counts := counts_line(tally(_jobs(latest)))) != last_counts:
            progress(last_counts := counts)
        for note in sorted((notes := progress_notes(client, latest)) - told):
            progress(note)
        told = notes

    async with notifying(client, selections, warn, just_submitted=just_submitted) as notify:
        try:
            async with asyncio.timeout(timeout):
                await wait(client.sessions, selections, report, fail_fast=fail_fast)
        except TimeoutError:
            if (counts := tally(_jobs(client.latest(selections)))).keys() & LIVE:
                raise TimedOut(f"timed out, with {counts_line(counts)}") from None
        notify()
    latest = client.latest(selections)
    return WaitResult(tally(_jobs(latest)), _exit_code(latest), _failure_lines(client, latest))


def progress_notes(client: Client, selections: Sequence[Selection]) -> set[str]:
    """Return notes on what keeps these jobs from going on, and on what is wrong with their clusters."""
    notes: set[str] = set()
    for selection in selections:
        session, counts, run = client.session(selection.cluster), tally(selection.jobs), selection.run
        notes.update(session.snapshot.notices)
        if session.snapshot.error:
            notes.add(f"{session.name}: {session.snapshot.error}; trying again")
        sender = f"`hpctui wait {run}` or the dashboard"
        if State.WAITING in counts:
            notes.add(f"{run}: {_who_sends(session.snapshot.runs.get(run), sender)}")
        if State.UNCONFIRMED in counts:
            notes.add(f"{run}: a submission got no answer; do not repeat it, as {sender} settles it")
        for job in merge_alike(job for job in selection.jobs if job.cause is Cause.NEVER):
            notes.add(f"{session.label(job)} {job.cause}: {job.reason}")
        for job in merge_alike(job for job in selection.jobs if job.state is State.HELD and not job.faulty):
            notes.add(f"{session.label(job)} is held, and goes on once it is released")
    return notes


def _who_sends(status: RunStatus | None, sender: str) -> str:
    if status and status.feeders:
        return f"some jobs are kept back until there is room; job {status.feeders[-1].id} submits them, with no hpctui"
    return f"some jobs are kept back, and go in while {sender} runs"


def _jobs(selections: Sequence[Selection]) -> list[JobStatus]:
    return [job for jobs in by_cluster(selections).values() for job in jobs]


def _exit_code(selections: Sequence[Selection]) -> int:
    jobs = _jobs(selections)
    if any(job.state is State.UNKNOWN for job in jobs) or not all(each.jobs for each in selections):
        return 3
    return 1 if any(job.faulty for job in jobs) else 3 if any(job.state in LIVE for job in jobs) else 0


def _failure_lines(client: Client, selections: Sequence[Selection]) -> list[str]:
    """Return the state, cause and log of each job that did not end well, with blocked jobs last."""
    bad = []
    for name, jobs in by_cluster(selections).items():
        jobs = [job for job in jobs if job.faulty or job.state is State.UNKNOWN]
        logless = merge_alike(job for job in jobs if not job.started)
        bad += [(client.session(name), job) for job in (*(job for job in jobs if job.started), *logless)]
    bad.sort(key=lambda pair: pair[1].state is State.BLOCKED)
    lines = []
    for session, job in bad[:MAX_FAILURES_SHOWN]:
        reason, log = reason_for(job), log_path(session, job, "err") if job.started else ""
        lines.append(f"{session.label(job)} {job.state}" + f": {reason}" * bool(reason) + f"\n    {log}" * bool(log))
    if (more := len(bad) - MAX_FAILURES_SHOWN) > 0:
        lines.append(f"and {plural(more, 'other')}; `hpctui status` with the same target lists them")
    return lines
