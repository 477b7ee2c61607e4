"""One point of the contract as it is tried on a cluster, in a folder of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec import Struct

from hpctui.api.client import Client
from hpctui.api.jobs import AsyncJob, AsyncRun, ignore, job_handles, submitted_run
from hpctui.api.submitting import prepare_submission
from hpctui.api.workflows import load_workflow
from hpctui.files.workflow import WorkflowFile
from hpctui.model.errors import Refused, TimedOut
from hpctui.model.job import LIVE
from hpctui.model.shell import Command, quote
from hpctui.tracking.lookup import find_target

POINT_TIMEOUT = 3600
"""Seconds for which a point waits for its jobs, which may stand in a real queue."""
JOB_TIME = "10m"
MARK = 'mktemp "ran.$NAME${HPCTUI_INDEX-}.XXXXXX"'
"""Shell text that leaves a file for each start. Appends to one file from several hosts may overwrite each other."""
UNTIL_GO = "until [[ $(ls) == *go.now* ]]; do sleep 0.2; done"
"""Shell text that waits for `Trial.go`. A listing shows a new file sooner than a test for its name."""


class Unmet(Refused):
    """Raised when a scheduler did something else than the contract says."""


class Point(Struct, frozen=True):
    """One promise of the contract: its jobs, and the steps that check it once they are submitted."""

    name: str
    promise: str
    jobs: Mapping[str, Mapping[str, Any]]
    check: Callable[["Trial"], Awaitable[None]]
    needs: str = ""
    """An operation that the scheduler may lack, as in `Scheduler.unsupported_operations`."""

    def workflow(self, folder: str) -> WorkflowFile:
        """Return its workflow. Each job has its name in $NAME and, unless it says otherwise, only leaves a mark."""
        jobs = {
            name: {"time": JOB_TIME, **job, "env": {"NAME": name} | job.get("env", {})}
            | ({} if job.keys() & {"run", "command", "each"} else {"run": MARK})
            for name, job in self.jobs.items()
        }
        return load_workflow({"name": f"proof-{self.name}", "workdir": folder, "jobs": jobs})


class Trial:
    """A point's run, with the ways to look at it."""

    run: AsyncRun

    def __init__(self, client: Client, cluster: str, folder: str) -> None:
        self.client, self.session, self.folder = client, client.session(cluster), folder
        self.monitor = client.monitor(cluster)

    async def submit(self, point: Point) -> None:
        """Submit the point's jobs."""
        submission = await prepare_submission(self.client, self.session.name, point.workflow(self.folder))
        submission.checked()
        await submission.send(ignore)
        self.run = submitted_run(self.client, submission.selection(), [])

    async def sh(self, script: str) -> str:
        """Run shell text in the folder, and return its output."""
        return (await self.session.run(Command(f"cd {quote(self.folder)} || exit\n{script}"))).checked().text

    async def go(self) -> None:
        """Let the jobs go on that wait with `UNTIL_GO`."""
        await self.sh("touch go.now")

    async def starts(self) -> list[str]:
        """Return the tasks that have left a mark since the last call, once for each start, in order of their names."""
        names = await self.sh("ls | grep '^ran[.]'; rm -f ran.*")
        return sorted(name.split(".")[1] for name in names.splitlines())

    async def files(self) -> set[str]:
        """Return the paths of all files in the folder."""
        return {path.removeprefix("./") for path in (await self.sh("find . -type f")).splitlines()}

    async def jobs(self) -> dict[str, AsyncJob]:
        """Return the tasks by `name` or `name[index]`."""
        return {job.name + f"[{job.index}]" * (job.index is not None): job for job in await self.run.jobs()}

    async def find(self, target: str) -> list[AsyncJob]:
        """Return the tasks that a target names on this cluster."""
        found = await find_target(self.session, target)
        return job_handles(self.client, self.session.name, found.jobs if found else ())

    async def states(self) -> dict[str, str]:
        """Return the state of each task."""
        return {name: str(job.state) for name, job in (await self.jobs()).items()}

    async def reaches(self, wanted: Mapping[str, str]) -> None:
        """Wait until these tasks have these states."""
        deadline = self.session.now() + POINT_TIMEOUT
        while not wanted.items() <= (states := await self.states()).items():
            if not any(states[name] in LIVE for name in wanted if states[name] != wanted[name]):
                expect("the states", {name: states[name] for name in wanted}, wanted)
            if self.session.now() > deadline:
                raise TimedOut(f"waited in vain for {wanted}")
            await asyncio.sleep(min(10, self.session.poll_interval / 4))

    async def ends(self, not_done: Mapping[str, str] = {}) -> None:
        """Wait for the run's end, at which these tasks must have these states, and all others be done."""
        await self.run.wait(POINT_TIMEOUT)
        states = {name: state for name, state in (await self.states()).items() if state != "done"}
        expect("the tasks that are not done", states, not_done)


def expect(what: str, found: object, wanted: object) -> None:
    """Raise Unmet unless the two are equal."""
    if found != wanted:
        raise Unmet(f"{what}: expected {wanted}, but got {found}")
