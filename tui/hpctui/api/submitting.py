"""Submitting a workflow: first its checks, to show or to ask about, and then the submission."""

from collections.abc import Callable, Sequence
from itertools import islice

from msgspec import Struct

from hpctui.api.client import Client
from hpctui.api.waiting import progress_notes
from hpctui.files.workflow import WorkflowFile
from hpctui.model.batches import grouped_by
from hpctui.model.conflicts import OnConflict
from hpctui.model.errors import BadInput, Problem
from hpctui.model.indices import IndexSet
from hpctui.model.job import LIVE, Cause, State, tally, task_count
from hpctui.model.run import PlannedRun
from hpctui.model.selection import Selection
from hpctui.model.text import first_few
from hpctui.operations.proposal import Proposal, propose
from hpctui.operations.reuse import ReusePolicy, reuse_policy
from hpctui.operations.submit import preview_reuse, scheduler_remarks, submit
from hpctui.operations.transfer.describing import size_warning, upload_facts
from hpctui.planning.opening import workflow_for_cluster
from hpctui.planning.reuse import UP_TO_DATE
from hpctui.state.diagnosis import reason_for


class PlannedTasks(Struct, frozen=True):
    """Some tasks of one job that a submission would run, or not, for one reason."""

    job: str
    tasks: str
    """The first few of their labels or indices; empty for a job that is no array."""
    count: int
    runs: bool
    reason: str


class Submission(Struct, frozen=True):
    """A workflow that has been checked against its cluster, but not sent yet."""

    client: Client
    cluster: str
    source: WorkflowFile
    proposal: Proposal
    policy: ReusePolicy = "usual"

    @property
    def run_id(self) -> str:
        """The id that the run will have."""
        return self.proposal.plan.run

    def checked(self) -> list[str]:
        """Return the warnings, or raise if the workflow cannot be submitted."""
        name = self.source.workflow.name
        namesakes = (f"warning: {run}, an earlier run of {name}, is still live" for run in self.proposal.live_namesakes)
        return [*checked_problems(self.source, self.proposal.problems), *namesakes]

    def upload_facts(self) -> list[tuple[str, str]]:
        """Return lines on what is uploaded and what is left out, each with its label."""
        return upload_facts(self.proposal.files)

    def size_warning(self) -> str:
        """Return why the run's own folder is too large to make without asking; "" if it is not."""
        return size_warning(self.proposal.files) if self.proposal.plan.own_folder else ""

    async def what_would_run(self) -> list[PlannedTasks]:
        """Return each job's tasks in groups that run, or are up to date, for the same reason. Nothing is written."""
        decision = await preview_reuse(self.client.session(self.cluster), self.proposal, self.policy)
        run = PlannedRun("", (self.proposal.plan,))
        return [
            PlannedTasks(name, _listed(run, name, tasks), len(tasks), reason != UP_TO_DATE, reason)
            for name, reasons in decision.reasons.items()
            for reason, tasks in reasons.items()
        ]

    async def send(self, progress: Callable[[str], object], on_conflict: OnConflict = None) -> list[str]:
        """Submit the workflow, and return the scheduler's remarks. After `Interrupted`, the run exists all the same."""
        session = self.client.session(self.cluster)
        return scheduler_remarks(session, await submit(session, self.proposal, progress, on_conflict, self.policy))

    def selection(self) -> Selection:
        """Return a selection of the whole run."""
        return Selection.of_run(self.client.session(self.cluster).snapshot, self.run_id)


class SubmitReport(Struct, frozen=True):
    """Notes on a run's jobs that did not reach the scheduler, and the exit code that follows."""

    notes: list[str]
    exit_code: int
    """The exit code of `hpctui submit`: 0, 1 if a job was refused, or 3 if some wait or got no answer."""


async def prepare_submission(
    client: Client,
    cluster: str,
    source: WorkflowFile,
    run_id: str | None = None,
    *,
    force: bool = False,
    reuse: bool = False,
) -> Submission:
    """Plan a workflow for a cluster, and let the cluster check it. The keywords are the flags of `submit`."""
    session = client.session(cluster)
    with source.explaining():
        proposal = await propose(session, workflow_for_cluster(source, session.settings), run_id)
    return Submission(client, cluster, source, proposal, reuse_policy(force=force, reuse=reuse))


def _listed(run: PlannedRun, name: str, tasks: IndexSet) -> str:
    if not (labels := run.labels[name].by_index):
        return str(tasks) if run.workflow.jobs[name].indices else ""
    return first_few([labels[index] for index in islice(tasks, 3)], total=len(tasks))


def checked_problems(source: WorkflowFile, problems: Sequence[Problem]) -> list[str]:
    """Return a line for each kind of warning among the problems, or raise if any is an error."""
    if errors := [problem for problem in problems if not problem.warning]:
        raise BadInput(source.explain(errors))
    alike = grouped_by(problems, lambda problem: problem.message)
    return [
        source.explain([first]) + (f" (and {len(others):,} more like it)" if others else "")
        for first, *others in alike.values()
    ]


def report_on_submission(client: Client, run: Selection) -> SubmitReport:
    """Return a report on the jobs of a newly submitted or rerun run that have not reached the scheduler."""
    [run] = client.latest([run])
    counts, notes = tally(run.jobs), []
    if waiting := counts.get(State.WAITING):
        notes.append(f"{run.run}: {task_count(job for job in run.jobs if job.id)} submitted, {waiting} not yet")
    notes += sorted(progress_notes(client, [run]))
    refused = [job for job in run.jobs if job.cause is Cause.REFUSED]
    notes += (f"{client.session(run.cluster).label(job)}: {reason_for(job)}" for job in refused)
    if refused and counts.keys() & LIVE:
        notes.append(f"the other jobs go on; `hpctui cancel {run.run}` takes them back")
    open_ended = counts.keys() & {State.WAITING, State.UNCONFIRMED, State.UNKNOWN}
    return SubmitReport(notes, 1 if refused else 3 if open_ended else 0)
