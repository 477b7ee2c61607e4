"""Waiting for jobs on the command line, and the exit code that their states call for."""

import asyncio
from collections.abc import Sequence

from hpctui.api.client import Workspace
from hpctui.api.notify import notifying
from hpctui.api.targets import Target, by_cluster, label
from hpctui.cli.output import say
from hpctui.model.job import LIVE, Cause, JobStatus, State, counts_line, tally
from hpctui.model.text import plural
from hpctui.operations.control import merged
from hpctui.operations.wait import wait
from hpctui.state.diagnosis import reason_for

MAX_FAILURES_SHOWN = 20


async def follow(
    workspace: Workspace,
    targets: Sequence[Target],
    *,
    new: bool = False,
    fail_fast: bool = False,
    timeout: int | None = None,
    quiet: bool = False,
) -> int:
    """`new` says that the targets are runs which have just been submitted."""
    said: set[str] = set()
    last_counts = ""

    def progress() -> None:
        nonlocal said, last_counts
        notify()
        if quiet:
            return
        if (counts := counts_line(tally(_jobs(targets)))) != last_counts:
            say(last_counts := counts)
        for note in sorted((notes := _notes(targets)) - said):
            say(note)
        said = notes

    async with notifying(workspace, targets, say, new=new) as notify:
        try:
            async with asyncio.timeout(timeout):
                await wait(targets, progress, fail_fast=fail_fast)
        except TimeoutError:
            if (states := tally(_jobs(targets))).keys() & LIVE:
                say(f"timed out, with {counts_line(states)}")
                return 3
        notify()
        _report_failures(targets)
    states = tally(_jobs(targets))
    if State.UNKNOWN in states or not all(target.jobs() for target in targets):
        return 3
    return 1 if any(job.faulty for job in _jobs(targets)) else 3 if states.keys() & LIVE else 0


def settled_in(target: Target) -> int:
    """Says what has not gone into the scheduler after a submission, and returns the exit code."""
    if waiting := tally(target.jobs()).get(State.WAITING):
        say(f"{target.run}: {sum(job.size for job in target.jobs() if job.id)} submitted, {waiting} not yet")
    for note in sorted(_notes([target])):
        say(note)
    refused = [job for job in target.jobs() if job.cause is Cause.REFUSED]
    for job in refused:
        say(f"{label(target.connection, job)}: {reason_for(job)}")
    if refused and any(job.state in LIVE for job in target.jobs()):
        say(f"the other jobs go on; `hpctui cancel {target.run}` takes them back")
    unsettled = tally(target.jobs()).keys() & {State.WAITING, State.UNCONFIRMED, State.UNKNOWN}
    return 1 if refused else 3 if unsettled else 0


def _jobs(targets: Sequence[Target]) -> list[JobStatus]:
    return [job for _, jobs in by_cluster(targets) for job in jobs]


def _notes(targets: Sequence[Target]) -> set[str]:
    notes: set[str] = set()
    for target in targets:
        snapshot, counts = target.connection.snapshot, tally(target.jobs())
        notes.update(snapshot.notices)
        if snapshot.error:
            notes.add(f"{snapshot.cluster}: {snapshot.error}; trying again")
        carrier = f"`hpctui wait {target.run}` or the dashboard"
        if State.WAITING in counts:
            notes.add(f"{target.run}: some jobs are kept here until there is room, and go in while {carrier} runs")
        if State.UNCONFIRMED in counts:
            notes.add(f"{target.run}: a submission got no answer; do not repeat it, as {carrier} settles it")
        for job in merged([job for job in target.jobs() if job.cause is Cause.NEVER]):
            notes.add(f"{label(target.connection, job)} {job.cause}: {job.reason}")
        for job in merged([job for job in target.jobs() if job.state is State.HELD and not job.faulty]):
            notes.add(f"{label(target.connection, job)} is held, and goes on once it is released")
    return notes


def _report_failures(targets: Sequence[Target]) -> None:
    bad = []
    for connection, jobs in by_cluster(targets):
        jobs = [job for job in jobs if job.faulty or job.state is State.UNKNOWN]
        logless = merged([job for job in jobs if not job.started])
        bad += [(connection, job) for job in (*(job for job in jobs if job.started), *logless)]
    bad.sort(key=lambda pair: pair[1].state is State.BLOCKED)
    for connection, job in bad[:MAX_FAILURES_SHOWN]:
        log = connection.log_path(job, "err") if job.started else ""
        say(
            f"{label(connection, job)} {job.state}"
            + (f": {reason_for(job)}" if reason_for(job) else "")
            + (f"\n    {log}" if log else "")
        )
    if len(bad) > MAX_FAILURES_SHOWN:
        say(f"and {plural(len(bad) - MAX_FAILURES_SHOWN, 'other')}; `hpctui status` with the same target lists them")
