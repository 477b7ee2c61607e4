"""Older jobs, on request."""

import time

from hpctui.operations.connection import Connection
from hpctui.operations.poll import recall
from hpctui.operations.targets import add_ended


async def load_history(connection: Connection, days: int) -> None:
    await recall(connection, time.time() - days * 86400)
    await connection.connect()
    await add_ended(connection, await connection.drive(connection.scheduler.recent(days), slow=True))
