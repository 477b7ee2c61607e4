"""Decides which of the scheduler's rows are those of a run's attempts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.script_path import parse_script_path
from hpctui.model.snapshot import RunStatus
from hpctui.runfolder.records import Records

MAX_CLOCK_SLACK = 120
"""The most seconds by which the clocks of any two of a cluster's hosts are taken to differ."""
_SUBMIT_SLACK = MAX_CLOCK_SLACK + 180
"""Seconds by which the scheduler's time of a submission may be later than ours."""


def attempt_id(attempt: Attempt, records: Records, last: Iterable[JobStatus]) -> str:
    """Return the attempt's id in the scheduler, or "". If the receipt lacks it, a record or an earlier row gives it."""
    if (receipt := records.receipts.get(attempt.claim)) and receipt.id:
        return receipt.id
    own = (*records.tasks.get(attempt.token, {}).values(), *records.declined.get(attempt.token, {}).values())
    return next((each.id for each in own if each.id), "") or next((job.id for job in last if job.id), "")


def rows_by_token(
    run: PlannedRun,
    records: Records,
    last: Sequence[JobStatus],
    rows: Iterable[JobStatus],
    others: Iterable[JobStatus] = (),
) -> dict[str, list[JobStatus]]:
    """Return those of the scheduler's rows that are the run's, by token or claim. `last` are the run's earlier rows.

    The path of a row's script settles it. The id must do where the scheduler gives no path, or a site submits a copy.
    But if some row has the path, also among the scheduler's `others`, only one with that time of submission will do.
    """
    found: dict[str, list[JobStatus]] = defaultdict(list)
    unmarked: dict[str, list[JobStatus]] = defaultdict(list)
    for job in rows:
        if not (path := parse_script_path(job.script)):
            unmarked[job.id].append(job)
        elif path[1] == run.id:
            found[path[2]].append(job)
    before: dict[str, list[JobStatus]] = defaultdict(list)
    for job in last if unmarked else ():
        before[job.token].append(job)
    proven: dict[str, set[int | None]] = defaultdict(set)
    for job in chain(*found.values(), others) if unmarked else ():
        if (path := parse_script_path(job.script)) and path[1] == run.id:
            proven[path[2]].add(job.submitted)
    for token, attempt in run.attempts.items() if unmarked else ():
        if attempt.claim == token and (same_id := unmarked.get(attempt_id(attempt, records, before[token]))):
            marked = proven[token]
            found[token] += (
                job
                for job in same_id
                if (not marked or job.submitted in marked) and _fits(job, run, attempt, records, before[token])
            )
    return found


def unmarked_rows_of_runs(
    statuses: Collection[RunStatus], records: Mapping[str, Records], rows: Iterable[JobStatus]
) -> Iterator[tuple[str, JobStatus]]:
    """Yield the run's id with each of the scheduler's rows that is a run's, although its script does not say so."""
    by_id: dict[str, list[JobStatus]] = defaultdict(list)
    for job in rows if statuses else ():
        if not parse_script_path(job.script):
            by_id[job.id].append(job)
    for status in statuses if by_id else ():
        own, seen = records.get(status.run.id, Records()), [*status.earlier, *status.rows]
        ids = {job.id for job in seen} | {receipt.id for receipt in own.receipts.values()}
        if same_id := [job for each in ids & by_id.keys() for job in by_id[each]]:
            found = rows_by_token(status.run, own, seen, same_id)
            yield from ((status.run.id, job) for jobs in found.values() for job in jobs)


def _fits(job: JobStatus, run: PlannedRun, attempt: Attempt, records: Records, last: Sequence[JobStatus]) -> bool:
    """Whether a row with the attempt's id fits its name, place and time. Schedulers reuse ids.

    A requeue gives a job a new time of submission, but never one after its last end. A task cannot succeed
    without a record of its start, so a success needs that, or an earlier row with the script's path.
    """
    plan = run.plan(attempt)
    spec = plan.spec(attempt)
    if job.workdir not in ("", run.workdir) and not spec.cwd:
        return False
    if (job.script or job.state not in ENDED) and job.name != attempt.job and not spec.script:
        return False
    tasks = attempt.tasks_in_slots(job.tasks) if attempt.tasks and job.tasks else attempt.indices
    own = [record for index, record in records.tasks.get(attempt.token, {}).items() if index in tasks]
    rows = [row for row in last if row.indices & tasks]
    seen = [row for row in rows if row.native_state and row.submitted == job.submitted]
    if (
        job.state is State.DONE
        and not own
        and not any(row.state is State.DONE or parse_script_path(row.script) for row in seen)
    ):
        return False
    if seen or not job.submitted:
        return True
    if (ends := [record.ended or 0 for record in own] or [row.ended or 0 for row in rows]) and all(ends):
        latest = max(ends)
    else:
        receipt = records.receipts.get(attempt.claim)
        times = [receipt.sent if receipt else plan.created, *(row.submitted or 0 for row in rows)]
        latest = max([*times, *(record.started for record in own)]) + _SUBMIT_SLACK
    return plan.created - MAX_CLOCK_SLACK <= job.submitted <= latest
