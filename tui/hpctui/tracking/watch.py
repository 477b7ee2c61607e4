"""Following a cluster for as long as the dashboard or `wait` runs."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive, LoginFailed, Refused
from hpctui.model.snapshot import Snapshot
from hpctui.runfolder.reading import read_hints
from hpctui.store.index import StoreError
from hpctui.tracking.advancing import advance_run
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

MIN_POLL_DELAY = 0.5
"""Seconds to the next poll after an action, or a start or end in one of our runs. It doubles up to `poll`."""
SNAPSHOT_FRESH_SECONDS = 3
"""Seconds for which a poll that came before the watch stands for its first."""
HINT_INTERVAL = 1.0
"""Seconds between checks of the runs' folders for changes (hints). These cost the scheduler nothing."""
MAX_QUICK_POLLS = 30
"""Polls that may come quickly within a minute; a run that changes all the time is then polled more slowly."""


async def watch(
    session: ClusterSession,
    runs: Collection[str] = (),
    *,
    advancing: bool = True,
    halt: Callable[[], bool] = lambda: False,
) -> AsyncIterator[Snapshot]:
    """Poll and advance runs without end, and yield the snapshot after every poll, also a failed one.

    A failed login is raised. With `runs`, only those runs are advanced; none is while `halt()` is true.
    """
    delay = MIN_POLL_DELAY
    polls: deque[float] = deque(maxlen=MAX_QUICK_POLLS)
    while True:
        session.poll_requested.clear()
        began = time.monotonic()
        polls.append(began)
        try:
            if len(polls) > 1 or runs or session.now() - (session.snapshot.taken or 0) > SNAPSHOT_FRESH_SECONDS:
                await poll(session, runs)
            if len(polls) == 1 and not runs and all(each.finished for each in session.snapshot.runs.values()):
                delay = session.settings.poll  # nothing is about to happen
            if advancing and not halt() and await _advance_runs(session, runs):
                delay = MIN_POLL_DELAY
        except Inconclusive as error:
            session.publish(replace(session.snapshot, error=str(error)))
            if isinstance(error, LoginFailed):  # retrying a login could lock the account
                raise
            delay = max(delay, 2)
        # A slow scheduler is asked less often, whatever the hints say.
        busy = len(polls) == MAX_QUICK_POLLS and began - polls[0] < 60
        min_delay = max(session.site.min_poll or 0, min(5 * (time.monotonic() - began), 10), 5 * busy)
        yield session.snapshot
        woken = await _pause(session, max(delay, min_delay), min_delay)
        delay = MIN_POLL_DELAY if woken else min(delay * 2, session.settings.poll)


async def _advance_runs(session: ClusterSession, runs: Collection[str]) -> bool:
    """Advance these runs, or all unfinished ones, and return whether any took a step."""
    acted = False
    for run, status in list(session.snapshot.runs.items()):
        if not status.finished and (run in runs or not runs):
            try:
                acted |= await advance_run(session, status)
            except Refused as error:
                notices = (*session.snapshot.notices, f"{run}: {error}")
                session.publish(replace(session.snapshot, notices=notices))
    return acted


async def _live_runs_changed(session: ClusterSession) -> bool:
    """Whether a task of a live run has started or ended since the last poll."""
    live = {run: status for run, status in session.snapshot.runs.items() if status.live}
    hints = await session.drive(read_hints(status.run for status in live.values()), quiet=True)
    return any(hint != live[run].hint for run, hint in hints.items())


async def _has_new_runs(session: ClusterSession) -> bool:
    """Whether another hpctui on this machine has submitted a run that the snapshot lacks."""
    with suppress(StoreError):
        stored = await asyncio.to_thread(session.store.run_ids, session.name, time.time() - 60)
        return bool(set(stored) - session.snapshot.runs.keys() - session.snapshot.elsewhere.keys())
    return False


async def _pause(session: ClusterSession, seconds: float, min_delay: float) -> bool:
    """Sleep until the next poll, and return whether an action or a changed hint cut the pause short."""
    began, store_changed = time.monotonic(), session.store.changed_at()
    while (waited := time.monotonic() - began) < seconds:
        with suppress(TimeoutError):
            await asyncio.wait_for(session.poll_requested.wait(), min(HINT_INTERVAL, seconds - waited))
            return True
        if time.monotonic() - began >= min_delay and not session.snapshot.error:
            try:
                if store_changed != (store_changed := session.store.changed_at()) and await _has_new_runs(session):
                    return True
                if await _live_runs_changed(session):
                    return True
            except Inconclusive:
                return False
    return False
