"""The interface of an adapter. Its defaults suit a scheduler that reads directives from the top of a script."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from hpctui.model.capacity import ComputeNode, Forecast
from hpctui.model.errors import Inconclusive, Problem, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, ControlAction, JobStatus
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, PlannedRun, Stream
from hpctui.model.shell import Command, Exchange
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec, NativeOptions
from hpctui.schedulers.script import ScriptDialect, job_script, support_files


class Replies(Struct, frozen=True):
    """POSIX extended patterns that tell the submit command's replies apart, on the cluster.

    A reply that none of them matches is a refusal if the command failed, and doubtful if it did not.
    """

    accepted: str
    """The job was accepted. It matches one line, and its second group is the job's id."""
    full: str = ""
    """A limit on queued jobs: the same submission will pass later."""
    forgotten: str = ""
    """A parent has ended and left the scheduler's memory: the submission will pass without that dependency."""
    doubtful: str = ""
    """The outcome is unknown: the job may have been queued despite the error."""
    refused: str = ""
    """The job was refused, whatever the exit code."""


class Parent(Struct, frozen=True):
    """A live job that a submission must wait for."""

    kind: DependencyKind
    attempt: Attempt
    id: str
    """A shell variable that holds its id, such as `${id3}`: quote with `quote_except`."""


class Listing(Struct, frozen=True):
    """The jobs that one query of the scheduler returned."""

    jobs: list[JobStatus]
    unreadable: int = 0
    """The number of records that could not be parsed."""

    def checked(self, program: str) -> "Listing":
        """Return this listing, or raise Inconclusive if it has only unreadable records.

        That must not pass for an empty queue.
        """
        if self.unreadable and not self.jobs:
            raise Inconclusive(f"{program}'s reply cannot be read")
        return self


class ImportedScript(Struct, frozen=True):
    """A user's native job script, read as a job.

    `spec.run` is its body. Directives that have no portable key are kept as native directives.
    """

    name: str | None
    spec: JobSpec
    header: tuple[str, ...] = ()
    """Its directive lines, as they were written."""


class Scheduler(ABC):
    """The base class of adapters, which build one scheduler's scripts and commands and parse its replies.

    An operation raises Inconclusive if the scheduler gave no answer, and Refused if it cannot be done.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    probe: ClassVar[str]
    """A quick shell test for this scheduler's commands."""
    options: ClassVar[type[NativeOptions]] = NativeOptions
    dialect: ClassVar[ScriptDialect]
    replies: ClassVar[Replies]
    launcher: ClassVar[Launcher | None] = None
    """The launcher to use if the site names none."""
    list_hosts: ClassVar[str | None] = None
    """The shell command that prints a job's hosts, if the site names none."""
    first_slot: ClassVar[int] = 0
    """The lowest array index that the scheduler accepts. A slot is a task's index in the scheduler."""
    submits_whole_plans: ClassVar[bool] = False
    """Whether a plan is one submission, with its dependencies in its files.

    Such a plan is not submitted while it has a live parent.
    """
    cancel_leaves_children_held: ClassVar[bool] = False
    """Whether cancelling a job before it has run leaves the jobs that wait for it held for ever."""

    refused_keys: ClassVar[Mapping[str, str]] = {}
    """Job keys that are an error here, with the reason."""
    ignored_keys: ClassVar[Mapping[str, str]] = {}
    """Job keys that get a warning here, with the reason."""
    unsupported_operations: ClassVar[Mapping[str, str]] = {}
    """The operations that the scheduler lacks (`hold`, `release`, `alter` or `nodes`), with the reason."""
    unsafe_in_paths: ClassVar[str] = ""
    """Characters that the scheduler misreads in the path of the workdir."""
    stderr_causes: ClassVar[Mapping[str, Cause]] = {}
    """Text in a failed job's stderr that tells a cause which the scheduler's own record lacks."""

    # Writing jobs

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        """Yield the job's errors and warnings, other than those of `refused_keys` and `ignored_keys`."""
        yield from ()

    def accepts_indices(self, tasks: IndexSet) -> bool:
        """Whether an array can have these indices. If not, it is renumbered from `first_slot` without gaps."""
        return tasks.first >= self.first_slot

    @abstractmethod
    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        """Return the job's directives, without the dialect's prefix.

        Build them from `spec`, which may hold fewer keys than the plan's own spec.
        """

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        """Whether native directives say where the output goes, so that we must not."""
        return False

    def read(self, text: str) -> ImportedScript | None:
        """Parse a user's job script, or return None if it has none of this scheduler's directives."""
        return None

    def files(self, run: PlannedRun) -> dict[str, str]:
        """Return the text of every file that the run's last plan needs, by path."""
        plan = run.plans[-1]
        return support_files(plan) | {plan.script(each.token): self.script(run, each) for each in plan.attempts}

    def own_script(self, plan: Plan, spec: JobSpec) -> ImportedScript | None:
        """The job's `script`, if it has one with directives for this scheduler."""
        return self.read(plan.workflow.scripts[spec.script]) if spec.script else None

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        """Return the script's lines below `#!`.

        By default the directives of the user's script come first and ours second, because the later of two wins.
        """
        spec = plan.spec(attempt)
        own = self.own_script(plan, spec)
        ours = self.directives(plan, attempt, spec.without(own.spec) if own else spec)
        return [*(own.header if own else ()), *(f"{self.dialect.prefix} {line}" for line in ours)]

    def needs_after_check(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether the job may be started although a parent failed, so that its gate must check `after` too."""
        return self.dialect.weak_after

    def script(self, run: PlannedRun, attempt: Attempt) -> str:
        """Return the text of the attempt's job script."""
        plan = run.plan(attempt)
        own_logs, check_after = self.keeps_own_logs(plan.spec(attempt)), self.needs_after_check(plan, attempt)
        return job_script(
            run, attempt, self.dialect, self.header(plan, attempt), own_logs=own_logs, check_after=check_after
        )

    @abstractmethod
    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        """Return the shell command that submits the attempt's claim.

        It is one simple command, is run in the workdir, and may redirect stdin.
        """

    def array_limit(self) -> Exchange[int | None]:
        """Ask how many slots an array may have, counted from `first_slot`. None means that no limit is known."""
        yield from ()
        return None

    def dry_run(self, script: str) -> Exchange[Forecast]:
        """Ask whether the script would be accepted and when it would start, without submitting it."""
        yield from ()
        return Forecast()

    def choices(self) -> Exchange[dict[str, list[str]]]:
        """Ask which values the user may give for job keys such as `queue`, `account` and `qos`."""
        yield from ()
        return {}

    # Watching jobs

    @abstractmethod
    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        """List the user's (or everyone's) live jobs, and any ended ones that the scheduler lists with them.

        A failed query raises; it never gives an empty list.
        """

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs, as far as the scheduler remembers them."""
        yield from ()
        return []

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """List the user's jobs that ended in the last `days` days."""
        yield from ()
        return []

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        """Return the job with details that are too costly to ask for every job, such as the resources it used."""
        yield from ()
        return job

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        """Fetch the scheduler's stored copy of the job's script."""
        yield from ()
        raise Refused(f"{self.title} does not give a job's script back")

    def nodes(self) -> Exchange[list[ComputeNode]]:
        """List the cluster's compute nodes, with their total and free resources."""
        yield from ()
        return []

    def address(self, job: JobStatus) -> str:
        """Return the id that users know: that of the task if there is just one, or else that of the array."""
        return f"{job.id}[{job.tasks}]" if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        """Split an address into the job's id and the slot, or return None if the text is no address."""
        number, _, slot = text.removesuffix("]").partition("[")
        valid = number.isdecimal() and (not slot or slot.isdecimal())
        return (number, int(slot) if slot else None) if valid else None

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        """The absolute path of one task's log, with the scheduler's patterns filled in; empty if not known."""
        return job.stdout if stream == "out" else job.stderr

    def peek(self, job: JobStatus, stream: Stream) -> Command | None:
        """Return the command that prints a running job's output, where its log file only appears at its end."""
        return None

    # Acting on jobs

    @abstractmethod
    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        """Cancel, hold or release exactly these tasks, in this order.

        Returns the scheduler's error message for each job, or '' where there was none.
        """

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        """Change a pending job's `time`, `memory` and `queue` to those that are set in `changes`."""
        yield from ()
        raise Refused(self.unsupported_operations["alter"])
