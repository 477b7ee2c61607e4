"""Following a cluster for as long as the dashboard or `wait` runs."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import LoginFailed, Refused, Unsettled
from hpctui.model.snapshot import Snapshot
from hpctui.runfolder.reading import read_hints
from hpctui.tracking.dispatch import tend
from hpctui.tracking.poll import poll
from hpctui.tracking.session import Connection

QUICK = 0.5
"""Seconds to the next poll after an action, or a start or end in one of our runs. It doubles up to `poll`."""
HINT = 1.0
"""Seconds between looks at the runs' folders, which cost the scheduler nothing."""
BURST = 30
"""Polls that may come quickly within a minute; a run that changes all the time is then polled more slowly."""


async def watch(
    connection: Connection,
    runs: Collection[str] = (),
    *,
    tending: bool = True,
    halt: Callable[[], bool] = lambda: False,
) -> AsyncIterator[Snapshot]:
    """Yields after every poll, also a failed one, but not a failed login.

    With `runs`, only those are carried on; and none is while `halt()` holds.
    """
    delay, hints = QUICK, b""
    polls: deque[float] = deque(maxlen=BURST)
    while True:
        connection.nudged.clear()
        began = time.monotonic()
        polls.append(began)
        try:
            hints = await _hints(connection)
            await poll(connection, runs)
            if tending and not halt() and await _tend(connection, runs):
                delay = QUICK
        except Unsettled as error:
            connection.publish(replace(connection.snapshot, error=str(error)))
            if isinstance(error, LoginFailed):  # never in a loop: it could lock the account
                raise
            delay = max(delay, 2)
        # A slow scheduler is asked less often, whatever the hints say.
        busy = len(polls) == BURST and began - polls[0] < 60
        floor = max(connection.site.min_poll or 0, min(5 * (time.monotonic() - began), 10), 5 * busy)
        yield connection.snapshot
        woken = await _pause(connection, max(delay, floor), floor, hints)
        delay = QUICK if woken else min(delay * 2, connection.cluster.poll)


async def _tend(connection: Connection, runs: Collection[str]) -> bool:
    acted = False
    for run, view in list(connection.snapshot.runs.items()):
        if not view.settled and (run in runs or not runs):
            try:
                acted |= await tend(connection, view)
            except Refused as error:
                notices = (*connection.snapshot.notices, f"{run}: {error}")
                connection.publish(replace(connection.snapshot, notices=notices))
    return acted


async def _hints(connection: Connection) -> bytes:
    live = [view.run for view in connection.snapshot.runs.values() if view.live]
    return await connection.drive(read_hints(live), quiet=True) if live else b""


async def _pause(connection: Connection, seconds: float, floor: float, hints: bytes) -> bool:
    """Returns whether an action or a hint cut it short."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        with suppress(TimeoutError):
            await asyncio.wait_for(connection.nudged.wait(), min(HINT, seconds - waited))
            return True
        if time.monotonic() - began >= floor and not connection.snapshot.error:
            try:
                if await _hints(connection) != hints:
                    return True
            except Unsettled:
                return False
    return False
