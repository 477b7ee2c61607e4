"""Counts what a transfer has moved, and tells the session's subscriber."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hpctui.model.transfer import TransferProgress
from hpctui.tracking.session import ClusterSession

REPORT_INTERVAL = 0.25


class Meter:
    """The files and bytes that have been moved so far. A thread may count them."""

    files = 0
    bytes = 0


@asynccontextmanager
async def metered(session: ClusterSession, title: str, total_files: int, total_bytes: int) -> AsyncIterator[Meter]:
    """Yield a meter, which is reported at intervals, and a last time on leaving."""
    meter, started = Meter(), time.monotonic()

    def report(*, over: bool) -> None:
        seconds = time.monotonic() - started
        session.on_transfer(
            TransferProgress(id(meter), title, total_files, total_bytes, meter.files, meter.bytes, seconds, over)
        )

    async def keep_reporting() -> None:
        while True:
            await asyncio.sleep(REPORT_INTERVAL)
            report(over=False)

    reporting = asyncio.create_task(keep_reporting())
    try:
        yield meter
    finally:
        reporting.cancel()
        report(over=True)
