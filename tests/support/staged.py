"""A dashboard on invented snapshots and a stopped clock, for tests of what the screen does with them."""

import asyncio
import time
from contextlib import asynccontextmanager

from hpctui.files.settings import config_path
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus, State
from hpctui.model.snapshot import Snapshot
from tests.support.dashboard import dashboard

NOW = 1_800_000_000


def job(id, name, state, tasks=None, **fields):
    fields = {"user": "ada", "submitted": NOW - 20_000 + int(id or 0) % 1000, "queue": "batch"} | fields
    return JobStatus(id, name, State(state), tasks and IndexSet.parse(tasks), **fields)


def publish(screen, cluster="alpha", **fields):
    snapshot = Snapshot(**{"cluster": cluster, "user": "ada", "taken": NOW - 2} | fields)
    screen.app.client.session(cluster).publish(snapshot)


@asynccontextmanager
async def staged(monkeypatch, size=(120, 36), clusters=("alpha",), settings="", **options):
    async def never(*_, **__):
        await asyncio.Event().wait()
        yield

    async def always(*_):
        return True

    monkeypatch.setattr("hpctui.tracking.watch.watch", never)
    monkeypatch.setattr("hpctui.operations.rerun_outside.can_rerun_outside", always)
    monkeypatch.setattr(time, "time", lambda: NOW)
    monkeypatch.setattr(time, "localtime", lambda at=NOW: time.gmtime(at))
    config_path(None).parent.mkdir(parents=True, exist_ok=True)
    config_path(None).write_text(
        f"clusters: {{{', '.join(f'{name}: {{scheduler: slurm}}' for name in clusters)}}}\n{settings}"
    )
    async with dashboard(size, **options) as screen:
        await screen.pilot.pause()
        yield screen
