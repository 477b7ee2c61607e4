"""A user's limits, fair share, and the hours that their jobs have held."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from msgspec.structs import replace

from hpctui.model.account import Account, Charge, Hours
from hpctui.model.batches import grouped_by
from hpctui.model.errors import Inconclusive, Unreachable
from hpctui.model.job import QUEUED, JobStatus
from hpctui.state.grouping import split_into_tasks
from hpctui.tracking.history import load_history
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


async def account(session: ClusterSession, days: int) -> Account:
    """Return the user's standing, and their hours in the last `days` days."""
    await session.connect()
    standing = await session.drive(session.scheduler.standing(), slow=True)
    hidden, charges, now = standing.hidden, None, int(session.now())
    try:
        charges = await session.drive(session.scheduler.charges(days), slow=True)
    except Unreachable:
        raise
    except Inconclusive as error:
        hidden = [*hidden, f"The hours are only those of jobs that hpctui has seen, as accounting is hidden: {error}"]
    if charges is None:
        await poll(session)
        with suppress(Inconclusive):
            await load_history(session, days)
        charges = list(_charges_of_rows(session, now))
    since = now - days * 86400
    charges = [replace(each, start=max(each.start, since)) for each in charges if each.end > since]
    return Account(
        cluster=session.name, days=days, limits=standing.limits, fair_share=standing.fair_share,
        fair_share_meaning=standing.fair_share_meaning, accounts=_hours_by(charges, lambda each: each.account),
        runs=_hours_by(charges, lambda each: each.run), by_day=list(_hours_by_day(charges, since, now)), hidden=hidden,
    )  # fmt: skip


def _charges_of_rows(session: ClusterSession, now: int) -> Iterator[Charge]:
    """Yield a charge for each try of each task that the snapshot has."""
    snapshot = session.snapshot
    rows: list[JobStatus] = [job for status in snapshot.runs.values() for job in status.earlier]
    rows += filter(snapshot.owns, snapshot.all_jobs())
    for task in split_into_tasks(job for job in rows if job.started or job.earlier_tries):
        for each in task.each_try():
            if each.started and (end := now if each.state in QUEUED else each.ended):
                yield Charge(task.account, task.run, each.started, end, task.cpus or 1, task.gpus or 0)


def _hours(name: str, charges: Sequence[Charge], start: float = 0, end: float = float("inf")) -> Hours:
    spans = [(each, max(0, min(each.end, end) - max(each.start, start)) / 3600) for each in charges]
    return Hours(
        name, *(round(sum(getattr(each, key) * hours for each, hours in spans), 4) for key in ("cpus", "gpus"))
    )


def _hours_by(charges: Sequence[Charge], name_of: Callable[[Charge], str]) -> list[Hours]:
    groups = grouped_by(charges, name_of)
    return sorted((_hours(name, own) for name, own in groups.items()), key=lambda each: -each.cpu_hours)


def _hours_by_day(charges: Sequence[Charge], since: int, now: int) -> Iterator[Hours]:
    by_day = defaultdict(list)
    for each in charges:
        for day in _days(each.start, each.end):
            by_day[day].append(each)
    for day in _days(since, now):
        start, end = (datetime.combine(each, time()).timestamp() for each in (day, day + timedelta(1)))
        yield _hours(day.isoformat(), by_day[day], start, end)


def _days(start: int, end: int) -> list[date]:
    first = date.fromtimestamp(start)
    return [first + timedelta(number) for number in range((date.fromtimestamp(end) - first).days + 1)]
