"""Cancelling, holding, releasing and altering selections, which may be on several clusters."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.model.errors import Error, Refused
from hpctui.model.job import ENDED, ControlAction, JobStatus, State
from hpctui.model.results import Outcome
from hpctui.model.selection import Selection, by_cluster
from hpctui.model.spec import JobSpec
from hpctui.operations.alter import alter, can_alter
from hpctui.operations.control import control, why_not_applicable
from hpctui.state.grouping import merge_alike
from hpctui.tracking.session import ClusterSession


class LabelledOutcome(Struct, frozen=True):
    """An outcome, with its cluster and with what a message calls its job."""

    cluster: str
    label: str
    outcome: Outcome
    error: Error | None = None
    """What kept the action from being done on the whole cluster."""

    def __str__(self) -> str:
        return f"{self.label}: {self.outcome.text}"


class ControlReport(Struct, frozen=True):
    """What an action did to each job, and whether it did what every selection asked for."""

    outcomes: list[LabelledOutcome]
    ok: bool

    @property
    def error(self) -> Error | None:
        """The first error that kept the action from being done on a whole cluster."""
        return next((each.error for each in self.outcomes if each.error), None)

    def checked(self) -> list[str]:
        """Return a line for each job, or raise if the action was not achieved."""
        if self.error:
            raise self.error
        if not self.ok:
            raise Refused("\n".join(map(str, self.outcomes)))
        return list(map(str, self.outcomes))


def split_applicable(
    client: Client, action: ControlAction, selections: Sequence[Selection]
) -> tuple[list[Selection], list[LabelledOutcome]]:
    """Return the part of the selections that the action has work to do for, and why it has none for the rest."""
    passed_over = [
        LabelledOutcome(name, client.session(name).label(job), outcome)
        for name, jobs in by_cluster(selections).items()
        for job in merge_alike(jobs)
        if (outcome := why_not_applicable(client.session(name).snapshot, action, job))
    ]
    applicable = _filter_selections(
        client, selections, lambda session, job: not why_not_applicable(session.snapshot, action, job)
    )
    return applicable, passed_over


def alterable(client: Client, selections: Sequence[Selection]) -> list[Selection]:
    """Return the part of the selections whose request can still be changed."""
    if not (found := _filter_selections(client, selections, lambda session, job: can_alter(session.snapshot, job))):
        raise Refused("only your own pending or held jobs can be changed")
    return found


async def control_selections(client: Client, action: ControlAction, selections: Sequence[Selection]) -> ControlReport:
    """Cancel, hold or release the tasks as they were selected."""
    outcomes = await _on_each_cluster(client, selections, lambda session, jobs: control(session, action, jobs))
    return ControlReport(outcomes, all(_achieved(action, selection, outcomes) for selection in selections))


async def alter_selections(client: Client, changes: JobSpec, selections: Sequence[Selection]) -> ControlReport:
    """Give pending tasks the `time`, `memory` and `queue` that are set in `changes`."""
    outcomes = await _on_each_cluster(client, selections, lambda session, jobs: alter(session, jobs, changes))
    return ControlReport(outcomes, all(each.outcome.ok for each in outcomes))


def _filter_selections(
    client: Client, selections: Sequence[Selection], holds: Callable[[ClusterSession, JobStatus], bool]
) -> list[Selection]:
    """Return the selections with only the jobs for which `holds` is true. Empty selections are dropped."""
    parts = ((each, [job for job in each.jobs if holds(client.session(each.cluster), job)]) for each in selections)
    return [replace(selection, jobs=jobs, whole=False) for selection, jobs in parts if jobs]


async def _on_each_cluster(
    client: Client,
    selections: Sequence[Selection],
    act: Callable[[ClusterSession, list[JobStatus]], Awaitable[list[Outcome]]],
) -> list[LabelledOutcome]:
    """Act on one cluster after the other. One cluster's trouble must not hide what was done on another."""
    outcomes: list[LabelledOutcome] = []
    for name, jobs in by_cluster(selections).items():
        session, failure = client.session(name), None
        try:
            done = await act(session, jobs)
        except Error as error:
            done, failure = [Outcome(job, False, str(error)) for job in merge_alike(jobs)], error
        outcomes += (LabelledOutcome(name, session.label(each.job), each, failure) for each in done)
    return outcomes


def _achieved(action: ControlAction, selection: Selection, outcomes: Sequence[LabelledOutcome]) -> bool:
    """Whether the action did what the selection asked for. `hold` and `release` apply only to its unstarted jobs."""
    here = [each.outcome for each in outcomes if each.cluster == selection.cluster]
    failures = {job.state for job in selection.among(each.job for each in here if not each.ok)}
    if action == "cancel" or not selection.among(each.job for each in here if each.ok):
        return not failures
    return failures <= {State.RUNNING, *ENDED}
