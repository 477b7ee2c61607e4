"""The interface of an adapter: the half that asks about jobs and acts on them. writer.py has the other."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from hpctui.model.account import Charge, Standing
from hpctui.model.capacity import CeilingRule, ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import Cause, ControlAction, JobStatus
from hpctui.model.run import Attempt, Plan, PlannedRun, Stream
from hpctui.model.shell import Command, Exchange
from hpctui.model.spec import JobSpec
from hpctui.model.usage import Sample
from hpctui.schedulers.resubmission import Resubmission, without_command_line
from hpctui.schedulers.writer import JobWriter


class Replies(Struct, frozen=True):
    """POSIX extended patterns that tell the submit command's replies apart, on the cluster.

    A reply that none of them matches is a refusal if the command failed, and doubtful if it did not.
    """

    accepted: str
    """The job was accepted. It matches one line, and its second group is the job's id."""
    full: str = ""
    """A limit on the user's own queued jobs: the same submission will pass once some of them have ended."""
    busy: str = ""
    """A limit that others' jobs count towards: the same submission will pass later."""
    retrying: str = ""
    """The command is still running: it has met a limit, and tries again by itself."""
    forgotten: str = ""
    """A parent has ended and left the scheduler's memory: the submission will pass without that dependency."""
    doubtful: str = ""
    """The outcome is unknown: the job may have been queued despite the error."""
    refused: str = ""
    """The job was refused, whatever the exit code."""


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


class Scheduler(JobWriter):
    """The base class of adapters, which build one scheduler's scripts and commands and parse its replies.

    An operation raises Inconclusive if the scheduler gave no answer, and Refused if it cannot be done.
    """

    probe: ClassVar[str]
    """A quick shell test for this scheduler's commands."""
    replies: ClassVar[Replies]
    first_slot: ClassVar[int] = 0
    """The lowest array index that the scheduler accepts. A slot is a task's index in the scheduler."""
    longest_index_list: ClassVar[int | None] = None
    """The most characters that an array's indices may take. An array with more is split."""
    submits_whole_plans: ClassVar[bool] = False
    """Whether a plan is one submission, with its dependencies in its files.

    Such a plan is not submitted while it has a live parent.
    """
    submissions_at_once: ClassVar[int] = 1
    """How many submit commands of a large batch may run at once."""
    cancel_leaves_children_held: ClassVar[bool] = False
    """Whether it drops a job, or holds it for ever, if a parent is deleted unstarted or ends as the job goes in.

    hpctui then sends that job anew. The adapter shows a dropped one as `blocked`, and a held one with `Cause.NEVER`.
    """
    routes_jobs: ClassVar[bool] = False
    """Whether it moves jobs from the queue that they name to others, which may take no submissions."""

    unsupported_operations: ClassVar[Mapping[str, str]] = {}
    """The operations that the scheduler lacks (`hold`, `release`, `alter`, `history` or `nodes`), with the reason."""
    environment_in_replies: ClassVar[str] = ""
    """A pattern for the parts of its replies that hold a job's variables. A recording leaves them out."""
    stderr_causes: ClassVar[Mapping[str, Cause]] = {}
    """Text in a failed job's stderr that tells a cause which the scheduler's own record lacks."""

    # What the cluster allows

    def accepts_indices(self, tasks: IndexSet) -> bool:
        """Whether an array can have these indices. If not, it is renumbered from `first_slot` without gaps."""
        return tasks.first >= self.first_slot

    def array_limit(self) -> Exchange[int | None]:
        """Ask how many slots an array may have, counted from `first_slot`. None means that no limit is known."""
        yield from ()
        return None

    def longest_times(self) -> Exchange[dict[str, int]]:
        """Ask for the most seconds that a job may have in each queue that has a limit. "" is the default queue."""
        yield from ()
        return {}

    def ceilings(self) -> Exchange[list[CeilingRule]]:
        """Ask for the limits on the user's jobs, as far as the scheduler tells them."""
        yield from ()
        return []

    def controller_name(self) -> Exchange[str]:
        """Ask for the name that tells this queue from others that share its file system; empty if it is not known."""
        yield from ()
        return ""

    def trusts_forgotten_parents(self) -> Exchange[bool]:
        """Ask whether this version takes a parent that it has forgotten for one that succeeded."""
        yield from ()
        return False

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

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        """List the tasks in the queue that have this id, whoever's they are.

        If the id is a second name of a job or task, the rows have the one that `queue` gives.
        """
        return [job for job in (yield from self.queue(everyone=True)).jobs if job.id == id]

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs, as far as the scheduler remembers them.

        Where ids have started again, that may be several jobs for one id. A requeued task comes once.
        """
        yield from ()
        return []

    def known_tasks(self, id: str) -> Exchange[list[JobStatus]]:
        """List this job's tasks, in any state, where `queue` and `history` together may lack some that have ended."""
        yield from ()
        return []

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """List the user's jobs that ended in the last `days` days."""
        yield from ()
        return []

    def carried_jobs(
        self, run: PlannedRun, ids: Mapping[str, str], live: Sequence[JobStatus]
    ) -> Exchange[list[JobStatus]]:
        """List a run's jobs whose state only the job that submits them knows.

        `ids` has the id of each submission, by its claim, and `live` the run's rows in the queue.
        """
        yield from ()
        return []

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        """Return the job with details that are too costly to ask for every job, such as the resources it used."""
        yield from ()
        return job

    def live_usage(self, job: JobStatus, sample: Sample) -> Exchange[Sample | None]:
        """Ask what one running task uses, and return the sample with those figures; None if there are none."""
        yield from ()
        return None

    def why_pending(self, job: JobStatus) -> Exchange[dict[str, str]]:
        """Ask for the limit that holds a pending job and for its priority's parts, each under a short title."""
        yield from ()
        return {}

    def standing(self) -> Exchange[Standing]:
        """Ask for the user's limits and fair share."""
        yield from ()
        return Standing(hidden=[f"{self.title} does not tell hpctui of limits or fair share"])

    def charges(self, days: int) -> Exchange[list[Charge] | None]:
        """Ask what the user's jobs held in the last days. Return None to have it worked out from the jobs' rows."""
        yield from ()
        return None

    def inside(self, job: JobStatus, script: str, *, terminal: bool) -> str:
        """Return shell text that runs a bash script in a running task's allocation, from its workdir.

        The script gets the text's stdin and stdout, which are a terminal if `terminal` is set, and ends with the job.
        """
        raise Refused(f"hpctui cannot reach into a job on {self.title}")

    def peak_memory(self, ids: Sequence[str]) -> Exchange[dict[str, int]]:
        """Ask for the most MiB that each ended task of these jobs used, by address, if its row does not have that."""
        yield from ()
        return {}

    def report_file(self, plan: Plan, attempt: Attempt, slot: int) -> str:
        """Return the file in which the scheduler says why it stopped a task, if that is not the task's stderr."""
        return ""

    def memory_reached(self, stderr: str) -> int | None:
        """Return the MiB at which a job was stopped, if the end of its stderr says so."""
        return None

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        """Fetch the scheduler's stored copy of the job's script."""
        yield from ()
        raise Refused(f"{self.title} does not give a job's script back; submit its file again with `hpctui submit`")

    def resubmission(self, job: JobStatus) -> Exchange[Resubmission]:
        """Ask for all that is needed to submit an outside job again."""
        script = yield from self.stored_script(job)
        imported = self.read(script)
        return without_command_line(job, script, imported.spec if imported else JobSpec(), self.title)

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

    def other_ids(self, id: str) -> list[str]:
        """Return the further ids that a user may mean by this one."""
        return []

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        """The absolute path of one task's log, with the scheduler's patterns filled in; empty if not known."""
        return job.stdout if stream == "out" else job.stderr

    def certain_log_parts(self, job: JobStatus, stream: Stream) -> list[str]:
        """Return the pieces of `log_path` around the values that were guessed, such as a host's name."""
        return [self.log_path(job, stream)]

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
        """Change a pending job's `time`, `memory` and `queue` to those that are set in `changes`.

        Its `nodes` is no change: it is what a run's job asked for, as `memory` is that of each node.
        """
        yield from ()
        raise Refused(f"hpctui cannot change a job on {self.title}")
