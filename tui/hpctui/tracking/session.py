"""One cluster in use: its link, its scheduler, and what is known of its jobs."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from msgspec.structs import replace

from hpctui.model.capacity import CeilingRule
from hpctui.model.errors import Error, NoScheduler
from hpctui.model.job import JobStatus
from hpctui.model.prompts import Prompter
from hpctui.model.results import ExecutedCommand
from hpctui.model.run import PlannedRun
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Exchange, Reply, quote
from hpctui.model.site import Site
from hpctui.model.snapshot import Snapshot
from hpctui.model.transfer import TransferProgress
from hpctui.runfolder.records import Records
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.registry import BUILT_IN_SCHEDULER, SCHEDULERS, working_adapters
from hpctui.state.attempt_state import MISSING_GRACE, Clock
from hpctui.store.index import Store
from hpctui.transport.link import Link
from hpctui.transport.pipe import Pipe
from hpctui.transport.together import alone

T = TypeVar("T")


class ClusterSession:
    """One cluster in use. It runs commands over the link, and holds the scheduler and the last snapshot."""

    def __init__(
        self, name: str, settings: ClusterSettings, site: Site, store: Store, prompter: Prompter | None
    ) -> None:
        self.name, self.settings, self.site, self.store = name, settings, site, store
        self.link = Link(settings, prompter)
        self.executed: deque[ExecutedCommand] = deque(maxlen=200)
        named = settings.scheduler or site.scheduler
        self._scheduler = SCHEDULERS[named]() if named else None
        self._controller: str | None = None
        self._ceilings: tuple[CeilingRule, ...] | None = None

        self.snapshot = Snapshot(cluster=name)
        self.on_snapshot: Callable[[Snapshot], object] = lambda _: None
        self.on_transfer: Callable[[TransferProgress], object] = lambda _: None
        """Told how far each upload or fetch has come."""
        self.on_reply: Callable[[Command, Reply], object] = lambda *_: None
        self.everyone = False
        """Whether polls list other users' jobs too."""
        self.followed: set[str] = set()
        """The ids of other users' jobs that were named as targets, which polls list in any case."""
        self.queue: list[JobStatus] = []
        """The scheduler's last listing, unchanged."""
        self.records: dict[str, Records] = {}
        self.lock = asyncio.Lock()
        """Held while the next snapshot is made."""
        self.poll_requested = asyncio.Event()
        """Set after an action, to end the pause of `watch`."""

    @property
    def scheduler(self) -> Scheduler:
        """The cluster's scheduler. Unless the settings or the site name it, `connect` must have run."""
        assert self._scheduler, "connect() detects it"
        return self._scheduler

    @property
    def known_scheduler(self) -> Scheduler | None:
        """The cluster's scheduler, or None if it has not been detected yet."""
        return self._scheduler

    @property
    def poll_interval(self) -> int:
        """The seconds between two polls of an idle cluster."""
        return max(self.settings.poll, self.site.min_poll or 0)

    def use_scheduler(self, scheduler: str) -> None:
        """Choose the cluster's scheduler by its name."""
        self._scheduler = SCHEDULERS[scheduler]()

    def now(self) -> float:
        """Return the time by the cluster's clock."""
        return time.time() + self.snapshot.skew

    def clock(self) -> Clock:
        """Return the times by which the next snapshot's states are judged."""
        return Clock(self.now(), self.snapshot.taken, MISSING_GRACE + self.poll_interval)

    def earliest_now_ns(self) -> int:
        """Return the earliest that it can be by the cluster's clock, in nanoseconds. `now` may be off by 2 s."""
        return int((self.now() - 2) * 1e9)

    def publish(self, snapshot: Snapshot) -> Snapshot:
        """Make this the current snapshot, hand it to the subscriber, and return it."""
        self.snapshot = snapshot
        self.on_snapshot(snapshot)
        return snapshot

    async def detect_scheduler(self) -> None:
        """Connect if the scheduler is not known yet."""
        if not self._scheduler:
            await self.connect()

    async def connect(self) -> None:
        """Log in, and learn the user's name, the cluster's clock and, if need be, the scheduler."""
        if self.snapshot.user:
            return
        candidates = () if self._scheduler else working_adapters()
        probes = (f"(eval {quote(each.probe)}) >/dev/null 2>&1 && echo {quote(each.name)}" for each in candidates)
        reply = await self.run(Command("\n".join(["id -un; date +%s", *probes, "true"]), label="look around"))
        user, clock, *found = reply.checked().text.splitlines()
        if not self._scheduler:
            if len(found) != 1:
                raise NoScheduler(self._how_to_choose(found), found)
            self.use_scheduler(found[0])
        if abs(skew := int(clock) - time.time()) > 2:  # or the reply had to wait for a slow one in its request
            with alone():
                skew = int((await self.run(Command("date +%s"))).checked().text) - time.time()
        self.snapshot = replace(self.snapshot, user=user, skew=skew if abs(skew) > 2 else 0)

    async def controller_name(self) -> str:
        """Return the name that tells this queue from others that share its file system; empty if it is not known."""
        if self._controller is None:
            self._controller = await self.drive(self.scheduler.controller_name())
        return self._controller

    async def ceilings(self) -> tuple[CeilingRule, ...]:
        """Return the scheduler's limits on the user's jobs. It is asked once."""
        if self._ceilings is None:
            self._ceilings = tuple(await self.drive(self.scheduler.ceilings()))
        return self._ceilings

    def _how_to_choose(self, found: list[str]) -> str:
        place = self.settings.host or "this machine"
        if found:
            return f"{place} has {', '.join(found[:-1])} and {found[-1]}; choose one with `scheduler:` in the settings"
        return (
            f"no scheduler was found on {place}; use `-c HOST` for a cluster over SSH, `-c {BUILT_IN_SCHEDULER}` to"
            " run jobs right here, or `setup: [module load ...]` in the settings if it is behind a module"
        )

    async def run(self, command: Command, *, slow: bool = False, quiet: bool = False) -> Reply:
        """Run a command on the cluster, and return its reply. Unless `quiet`, it is listed in `executed`."""
        at, outcome = time.time(), "interrupted"
        try:
            reply = await self.link.run(command, slow=slow)
            outcome = f"exit {reply.code}" if reply.code else "ok"
            self.on_reply(command, reply)
            return reply
        except Error as error:
            outcome = str(error)
            raise
        finally:
            if not quiet:
                self.executed.append(ExecutedCommand(at, time.time() - at, command.label or command.script, outcome))

    @asynccontextmanager
    async def pipe(self, command: Command, *, alongside: bool = False) -> AsyncIterator[Pipe]:
        """Start a command whose input and output flow as raw bytes, and yield its pipe. It is listed in `executed`."""
        at, outcome = time.time(), "interrupted"
        try:
            async with self.link.pipe(command, alongside=alongside) as pipe:
                yield pipe
            outcome = "ok"
        except Error as error:
            outcome = str(error)
            raise
        finally:
            self.executed.append(ExecutedCommand(at, time.time() - at, command.label, outcome))

    async def drive(self, exchange: Exchange[T], *, slow: bool = False, quiet: bool = False) -> T:
        """Run an exchange's commands, and return its value.

        A large reply is parsed in a thread, so that the screen never waits.
        """
        step = _next_step(exchange, None)
        while isinstance(step, Command):
            reply = await self.run(step, slow=slow, quiet=quiet)
            step = (
                await asyncio.to_thread(_next_step, exchange, reply)
                if len(reply.stdout) > 50_000
                else _next_step(exchange, reply)
            )
        return step[0]

    def run_of(self, job: JobStatus) -> PlannedRun | None:
        """Return the run that a job belongs to; None for an outside job."""
        status = self.snapshot.runs.get(job.run)
        return status.run if status else None

    def is_packed(self, job: JobStatus) -> bool:
        """Whether the job's tasks share allocations, so that the scheduler knows none of them by itself."""
        run = self.run_of(job)
        return bool(run and run.attempts[job.token].pack_size)

    def with_slots(self, job: JobStatus, run: PlannedRun | None = None) -> JobStatus:
        """Return the job with the scheduler's indices (slots) in place of the workflow's."""
        run = run or self.run_of(job)
        attempt = run.attempts.get(job.token) if run else None
        return replace(job, tasks=attempt.slots(job.tasks)) if attempt and attempt.renumbered else job

    def address(self, job: JobStatus) -> str:
        """Return the id by which the scheduler's users know a job; empty if it has none."""
        return self._scheduler.address(self.with_slots(job)) if job.id and self._scheduler else job.id

    def label(self, job: JobStatus) -> str:
        """Return what to call a job in a message. For a run's job, that is also a target."""
        if job.run:
            return f"{job.run}/{self.snapshot.task_name(job)}"
        several = f" [{job.tasks}]" if job.size > 1 else ""
        return f"{self.address(job)}{several} ({job.name})"


def _next_step(exchange: Exchange[T], reply: Reply | None) -> Command | tuple[T]:
    """Give an exchange a reply, and return its next command, or its final value in a tuple."""
    try:
        return next(exchange) if reply is None else exchange.send(reply)
    except StopIteration as end:
        return (end.value,)
