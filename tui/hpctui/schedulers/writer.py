"""The half of an adapter's interface that writes jobs. Its defaults suit a scheduler with directives in a script."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem
from hpctui.model.job import JobStatus
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import Exchange
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec, NativeOptions
from hpctui.model.workflow import Workflow
from hpctui.schedulers.script import ScriptDialect, job_script, support_files

FEEDER_NAME = "hpctui-feeder"


class Parent(Struct, frozen=True):
    """A live job that a submission must wait for."""

    kind: DependencyKind
    attempt: Attempt
    id: str
    """A shell variable that holds its id, such as `${id3}`: quote with `quote_except`."""


class ImportedScript(Struct, frozen=True):
    """A user's native job script, read as a job.

    `spec.run` is its body. Directives that have no portable key are kept as native directives.
    """

    name: str | None
    spec: JobSpec
    header: tuple[str, ...] = ()
    """Its directive lines, as they were written."""


class JobWriter(ABC):
    """The half of an adapter that writes jobs' scripts and submit commands, and reads users' own scripts."""

    name: ClassVar[str]
    title: ClassVar[str]
    options: ClassVar[type[NativeOptions]] = NativeOptions
    dialect: ClassVar[ScriptDialect]
    launcher: ClassVar[Launcher | None] = None
    """The launcher to use if the site names none."""
    list_hosts: ClassVar[str | None] = None
    """The shell command that prints a job's hosts, if the site names none."""
    refused_keys: ClassVar[Mapping[str, str]] = {}
    """Job keys that are an error here, with the reason."""
    ignored_keys: ClassVar[Mapping[str, str]] = {}
    """Job keys that get a warning here, with the reason."""
    unsafe_in_paths: ClassVar[str] = ""
    """Characters that the scheduler misreads in the path of the workdir."""
    file_by_index: ClassVar[str] = ""
    """A pattern for a directive that names a task's file by the scheduler's index."""
    takes_requests: ClassVar[bool] = True
    """Whether it allots what a job asks for, so that a request must not be lost."""

    retries_need_client: ClassVar[str] = "on this scheduler, a task gets another try"
    """The start of a sentence on the tries that its jobs cannot start by themselves; empty if there are none."""
    list_jobs: ClassVar[str] = ""
    """The shell command of `list_jobs` in runfolder/feed.sh; empty if the scheduler has no feeder."""

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        """Yield the job's errors and warnings, other than those of `refused_keys` and `ignored_keys`."""
        yield from ()

    def placement_problems(self, plan: Plan, attempt: Attempt) -> Iterator[Problem]:
        """Yield the errors that come from the job's place: among the plan's other jobs, or on its cluster."""
        yield from ()

    @abstractmethod
    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        """Return the job's directives, without the dialect's prefix.

        Build them from `spec`, which may hold fewer keys than the plan's own spec.
        """

    def input_paths(self, spec: JobSpec) -> Iterable[tuple[tuple[str, ...], str]]:
        """Return the paths of the files that the scheduler itself reads for a job, each with its key."""
        return ()

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        """Whether native directives say where the output goes, so that we must not."""
        return False

    def with_own_logs(self, job: JobStatus, run: PlannedRun, attempt: Attempt) -> JobStatus:
        """Return the row of a job that keeps its own logs, with what its directives say about their paths."""
        return job

    def as_by_hand(self, spec: JobSpec) -> JobSpec:
        """Return a script's job with directives for the scheduler's own defaults, where its work could miss them."""
        return spec

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        """Return the job without the native directives that would take the place of these job keys, where it can."""
        return spec

    def read(self, text: str) -> ImportedScript | None:
        """Parse a user's job script, or return None if it has none of this scheduler's directives."""
        return None

    def unconvertible_lines(self, text: str) -> list[tuple[int, str]]:
        """Return the number of each line of a user's file that no workflow can express, with the reason."""
        return []

    def verbatim_jobs(self, text: str, file: str) -> dict[str, JobSpec] | None:
        """Return the jobs of a user's file that the scheduler must get as it is, or None if it is no such file."""
        return None

    def verbatim_jobs_on_cluster(self, workflow: Workflow, workdir: str) -> Exchange[dict[str, JobSpec]]:
        """Ask for those jobs as they are with the lists and other files that the user's file names."""
        raise NotImplementedError

    def files(self, run: PlannedRun) -> dict[str, str]:
        """Return the text of every file that the run's last plan needs, by path."""
        plan = run.plans[-1]
        return support_files(run, self.dialect) | {
            plan.script(each.token): self.script(run, each) for each in plan.attempts
        }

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

    def prologue(self, plan: Plan, attempt: Attempt) -> Iterable[str]:
        """Return the shell lines that come just before the job's work."""
        return ()

    def needs_after_check(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether the job may be started although a parent failed, so that its gate must check `after` too."""
        return self.dialect.weak_after or plan.checks_after

    def script(self, run: PlannedRun, attempt: Attempt) -> str:
        """Return the text of the attempt's job script."""
        plan = run.plan(attempt)
        own_logs, check_after = self.keeps_own_logs(plan.spec(attempt)), self.needs_after_check(plan, attempt)
        header, prologue = self.header(plan, attempt), self.prologue(plan, attempt)
        return job_script(run, attempt, self.dialect, header, prologue, own_logs=own_logs, check_after=check_after)

    @abstractmethod
    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        """Return the shell command that submits the attempt's claim.

        It is one simple command, is run in the workdir, and may redirect stdin.
        """

    def feeder_start(self, plan: Plan) -> str:
        """Return the lines of a feeder's script below `#!`. They go to the workdir, and define what feed.sh needs."""
        raise NotImplementedError

    def submit_feeder(self, plan: Plan, like: Attempt) -> str:
        """Return the shell commands that submit the plan's feeder as `FEEDER_NAME`, with no GPU and no whole node."""
        raise NotImplementedError

    def dry_run(self, script: str) -> Exchange[Forecast]:
        """Ask whether the script would be accepted and when it would start, without submitting it."""
        yield from ()
        return Forecast()
