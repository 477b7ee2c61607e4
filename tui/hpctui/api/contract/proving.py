"""Running the contract's points on a cluster, and taking away what they leave."""

import posixpath
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.api.contract.points import POINTS
from hpctui.api.contract.trial import JOB_TIME, Point, Trial
from hpctui.api.jobs import AsyncRun
from hpctui.model.errors import Error, Inconclusive, Unreachable
from hpctui.model.results import Check
from hpctui.model.selection import Selection
from hpctui.model.shell import Command, quote
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural
from hpctui.runfolder.workdirs import find_workdir

_KEPT_DEFAULTS = ("queue", "account", "qos", "memory", "native")
"""Those of a cluster's defaults that a job may need to be accepted. The others could make a tiny job large."""
_LEAVING_TIME = 120


def announcement(client: Client, name: str) -> list[str]:
    """Return lines that say which jobs a proof submits."""
    settings = client.session(name).settings
    sizes = {
        each.name: sum(len(job.task_indices) for job in each.workflow(".").workflow.jobs.values()) for each in POINTS
    }
    where = "".join(f", {key} {value}" for key in _KEPT_DEFAULTS[:4] if (value := getattr(settings.defaults, key)))
    workdir = settings.workdir or ("your home folder" if settings.host else "the current folder")
    return [
        f"This submits {sum(sizes.values())} tasks to {name}, and a few of them twice, one point after the other.",
        f"Each asks for one CPU and {JOB_TIME}{where}. Most end within seconds.",
        f"They work in a new folder in {workdir}, which is removed afterwards.",
        *(f"  {point.name:<15}{plural(sizes[point.name], 'task'):<10}{point.promise}" for point in POINTS),
    ]


async def prove(client: Client, name: str, points: Sequence[Point] = POINTS) -> AsyncIterator[Check]:
    """Try each point on the cluster, and yield how it went."""
    session = client.session(name)
    await session.connect()
    workdir = await session.drive(find_workdir(session.settings.workdir or ".", create=True))
    with _plain_settings(client, name):
        for point in points:
            trial = Trial(client, name, posixpath.join(workdir, f"hpctui-proof-{secrets.token_hex(4)}"))
            if lack := await _why_not(trial, point):
                yield Check(point.name, f"not tried: {lack}", Error(lack), optional=True)
                continue
            try:
                await trial.submit(point)
                await point.check(trial)
                result = Check(point.name, point.promise)
            except Unreachable:
                raise
            except Error as error:
                result = Check(point.name, str(error), error, f"It should hold that: {point.promise}")
            finally:
                left = await _clean_up(trial)
            yield result
            if left:
                yield Check("clean up", str(left), left, f"cancel what still runs in {trial.folder}, and remove that")


async def _why_not(trial: Trial, point: Point) -> str:
    """Why the scheduler cannot do what the point needs, or ""."""
    scheduler = trial.session.scheduler
    try:
        if point.needs == "history":
            await trial.session.drive(scheduler.recent(1))
    except Inconclusive as error:
        return str(error)
    return scheduler.unsupported_operations.get(point.needs, "")


@contextmanager
def _plain_settings(client: Client, name: str) -> Iterator[None]:
    """Set aside the defaults that tiny jobs do not need, and the `notify` command."""
    session = client.session(name)
    settings, own = client.settings, session.settings
    client.settings = replace(settings, notify=())
    session.settings = replace(own, defaults=JobSpec(**{key: getattr(own.defaults, key) for key in _KEPT_DEFAULTS}))
    try:
        yield
    finally:
        client.settings, session.settings = settings, own


async def _clean_up(trial: Trial) -> Error | None:
    """Cancel and forget the trial's run, and remove its folder. Returns what kept that from being done."""
    session = trial.session
    try:
        for id in [id for id, status in session.snapshot.runs.items() if status.run.workdir == trial.folder]:
            run = AsyncRun(trial.client, Selection.of_run(session.snapshot, id))
            with suppress(Error):  # if anything is still live, `clean` says so
                await run.cancel()
            await run.wait(_LEAVING_TIME)
            await run.clean(forget=True)
        (await session.run(Command(f"rm -rf -- {quote(trial.folder)}"))).checked()
    except Error as error:
        return error
    return None
