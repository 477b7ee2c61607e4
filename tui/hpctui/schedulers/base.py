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
from hpctui.schedulers.script import Dialect, job_script, support_files


class Replies(Struct, frozen=True):
    """POSIX extended patterns that tell the submit command's replies apart, on the cluster.

    A reply that none of them matches is a refusal if the command failed, and doubtful if it did not.
    """

    accepted: str
    """Matches one line; the second group is the id."""
    full: str = ""
    """A limit on queued jobs: the same submission will pass later."""
    forgotten: str = ""
    """A parent has ended and left the scheduler's memory: the submission will pass without that dependency."""
    doubtful: str = ""
    """The job may have gone in all the same."""
    refused: str = ""


class Parent(Struct, frozen=True):
    """A live job that a submission must wait for."""

    kind: DependencyKind
    attempt: Attempt
    id: str
    """A shell variable that holds its id, such as `${id3}`: quote with `quote_except`."""


class Listing(Struct, frozen=True):
    jobs: list[JobStatus]
    unreadable: int = 0
    """Records that could not be parsed."""

    def checked(self, program: str) -> "Listing":
        """Nothing but bad records is no answer, rather than an empty queue."""
        if self.unreadable and not self.jobs:
            raise Inconclusive(f"{program}'s reply cannot be read")
        return self


class Imported(Struct, frozen=True):
    """A native job script as a job: `run` is its body, and directives without a portable key are native ones."""

    name: str | None
    spec: JobSpec
    header: tuple[str, ...] = ()
    """Its directive lines, as they were written."""


class Scheduler(ABC):
    """An operation raises Unsettled if the scheduler gave no answer, and Refused if it cannot be done."""

    name: ClassVar[str]
    title: ClassVar[str]
    probe: ClassVar[str]
    """A quick shell test for this scheduler's commands."""
    options: ClassVar[type[NativeOptions]] = NativeOptions
    dialect: ClassVar[Dialect]
    replies: ClassVar[Replies]
    launcher: ClassVar[Launcher | None] = None
    list_hosts: ClassVar[str | None] = None
    """These two are used where the site names none."""
    first_slot: ClassVar[int] = 0
    whole_plans: ClassVar[bool] = False
    """A plan is one submission, with its dependencies in its files. It is kept back while it has a live parent."""
    cancel_leaves_children_held: ClassVar[bool] = False
    """A job that is removed before it has run never releases those that wait for it."""

    refuses: ClassVar[Mapping[str, str]] = {}
    """Job keys that are an error here, with the reason."""
    ignores: ClassVar[Mapping[str, str]] = {}
    """Job keys that get a warning here, with the reason."""
    cannot: ClassVar[Mapping[str, str]] = {}
    """Of `hold`, `release`, `alter` and `nodes`: those that it lacks, with the reason."""
    unsafe_in_paths: ClassVar[str] = ""
    """Characters that it misreads in the path of the workdir."""
    stderr_causes: ClassVar[Mapping[str, Cause]] = {}
    """Text in a failed job's stderr that tells a cause which the scheduler's own record lacks."""

    # Writing jobs

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        """What is wrong here besides the keys of `refuses` and `ignores`."""
        yield from ()

    def accepts_indices(self, tasks: IndexSet) -> bool:
        """Whether an array can have these indices. If not, it is renumbered from `first_slot` without gaps."""
        return tasks.first >= self.first_slot

    @abstractmethod
    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        """The request, without the dialect's prefix. Take it from `spec`, which may hold less than the plan's."""

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        """Whether native directives say where the output goes, so that we must not."""
        return False

    def read(self, text: str) -> Imported | None:
        """None if the text holds none of this scheduler's directives."""
        return None

    def files(self, run: PlannedRun) -> dict[str, str]:
        """Everything that the run's last plan submits, by path."""
        plan = run.plans[-1]
        return support_files(plan) | {plan.script(each.token): self.script(run, each) for each in plan.attempts}

    def own_script(self, plan: Plan, spec: JobSpec) -> Imported | None:
        """The job's `script`, if it has one with directives for this scheduler."""
        return self.read(plan.workflow.scripts[spec.script]) if spec.script else None

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        """The lines below `#!`. By default a script's own directives, then ours, as the later of two wins."""
        spec = plan.spec(attempt)
        own = self.own_script(plan, spec)
        ours = self.directives(plan, attempt, spec.without(own.spec) if own else spec)
        return [*(own.header if own else ()), *(f"{self.dialect.prefix} {line}" for line in ours)]

    def needs_after_check(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether the job may be started although a parent failed, so that its gate must check `after` too."""
        return self.dialect.weak_after

    def script(self, run: PlannedRun, attempt: Attempt) -> str:
        plan = run.plan(attempt)
        own_logs, check_after = self.keeps_own_logs(plan.spec(attempt)), self.needs_after_check(plan, attempt)
        return job_script(
            run, attempt, self.dialect, self.header(plan, attempt), own_logs=own_logs, check_after=check_after
        )

    @abstractmethod
    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        """One simple command, run in the workdir, that submits the attempt's claim. It may redirect stdin."""

    def array_limit(self) -> Exchange[int | None]:
        """How many slots an array has, counted from `first_slot`."""
        yield from ()
        return None

    def dry_run(self, script: str) -> Exchange[Forecast]:
        yield from ()
        return Forecast()

    def choices(self) -> Exchange[dict[str, list[str]]]:
        """The values that the user may give for job keys such as `queue`, `account` and `qos`."""
        yield from ()
        return {}

    # Watching jobs

    @abstractmethod
    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        """The user's live jobs, and any ended ones that come with them. Never an empty list for a failure."""

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """The ended tasks of these jobs, as far as they are remembered."""
        yield from ()
        return []

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """The user's jobs that ended in the last days."""
        yield from ()
        return []

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        """The job with what is too costly to ask for every job, such as the resources it used."""
        yield from ()
        return job

    def kept_script(self, job: JobStatus) -> Exchange[str]:
        yield from ()
        raise Refused(f"{self.title} does not give a job's script back")

    def nodes(self) -> Exchange[list[ComputeNode]]:
        yield from ()
        return []

    def address(self, job: JobStatus) -> str:
        """The id that users know: that of the task if there is just one, or else that of the array."""
        return f"{job.id}[{job.tasks}]" if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        """The `id` and the slot in an address, or None if the text is not one."""
        number, _, slot = text.removesuffix("]").partition("[")
        valid = number.isdecimal() and (not slot or slot.isdecimal())
        return (number, int(slot) if slot else None) if valid else None

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        """The absolute path of one task's log, with the scheduler's patterns filled in; empty if not known."""
        return job.stdout if stream == "out" else job.stderr

    def peek(self, job: JobStatus, stream: Stream) -> Command | None:
        """Prints the output of a running job whose log file only appears at its end."""
        return None

    # Acting on jobs

    @abstractmethod
    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        """Acts on exactly these tasks, in this order. Returns the scheduler's objection to each job, or ''."""

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        """Gives a pending job the `time`, `memory` and `queue` that are set."""
        yield from ()
        raise Refused(self.cannot["alter"])
