"""What the keys that act on jobs do: ask, call the operation, and report."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rich.cells import cell_len
from rich.text import Text

from hpctui.api.targets import label
from hpctui.drawing.spans import FAINT, fitted, state_span
from hpctui.model.errors import Error, Refused
from hpctui.model.job import ControlAction, JobStatus, State
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration, Memory
from hpctui.operations import clean as cleaning
from hpctui.operations.control import Outcome, alter, control, current, merged, why_not_applicable
from hpctui.operations.rerun import Rerun, most, plan_rerun, rerun
from hpctui.operations.transfer import download
from hpctui.state.diagnosis import reason_for
from hpctui.tracking.session import ClusterSession
from hpctui.ui.dialogs.clean import CleanDialog
from hpctui.ui.dialogs.confirm import Confirm, under_way
from hpctui.ui.dialogs.dialog import Waiting
from hpctui.ui.dialogs.pages import Page
from hpctui.ui.dialogs.request import RequestDialog
from hpctui.ui.pane import Selection

if TYPE_CHECKING:
    from hpctui.ui.app import Dashboard

MAX_TOAST_LINES = 5
LINE_WIDTH = 70
"""Of a list in a dialog. A job's name is never cut, but its reason may be."""


def _by_cluster(app: "Dashboard", selections: Sequence[Selection]) -> dict[ClusterSession, list[JobStatus]]:
    """Each task once, although both a run and one of its jobs may be marked."""
    groups: dict[ClusterSession, list[JobStatus]] = {}
    for selection in selections:
        groups.setdefault(app.workspace.connection(selection.cluster), []).extend(selection.jobs)
    return {connection: merged(jobs) for connection, jobs in groups.items()}


def _lines(
    groups: Iterable[tuple[ClusterSession, Sequence[JobStatus]]], following: Collection[JobStatus] = ()
) -> list[Text]:
    jobs = [(printable(label(connection, job)), job) for connection, jobs in groups for job in jobs]
    width = min(40, max(cell_len(name) for name, _ in jobs))
    return [
        Text.assemble(
            name + " " * max(2, width + 2 - cell_len(name)),
            *fitted([state_span(job.state)], 14),
            *fitted([("comes after" if job in following else reason_for(job), FAINT)], LINE_WIDTH - width - 16),
        )
        for name, job in jobs
    ]


def _size(groups: dict[ClusterSession, list[JobStatus]]) -> str:
    return plural(sum(job.size for jobs in groups.values() for job in jobs), "job")


def _report(app: "Dashboard", outcomes: Sequence[tuple[ClusterSession, Outcome]]) -> None:
    lines = [f"{printable(label(connection, each.job))}: {each.text}" for connection, each in outcomes]
    ok = all(each.ok for _, each in outcomes)
    if len(lines) <= MAX_TOAST_LINES:
        app.tell("\n".join(lines) or "these jobs have changed meanwhile", "information" if ok else "warning")
    elif ok and len(said := {each.text for _, each in outcomes}) == 1:
        app.tell(f"{plural(sum(each.job.size for _, each in outcomes), 'job')}: {said.pop()}")
    else:
        app.push_screen(Page("What happened", [Text(printable(line)) for line in lines]))


async def control_jobs(action: ControlAction, app: "Dashboard", selections: list[Selection]) -> None:
    groups = _by_cluster(app, selections)
    objections = [
        (c, found)
        for c, jobs in groups.items()
        for job in jobs
        if (found := why_not_applicable(c.snapshot, action, job))
    ]
    acting = {c: [job for job in jobs if not why_not_applicable(c.snapshot, action, job)] for c, jobs in groups.items()}
    if not any(acting.values()):
        return _report(app, objections)
    if action == "cancel" and not await app.push_screen_wait(
        Confirm(f"Cancel {_size(acting)}?", _lines(acting.items()))
    ):
        return None
    under_way(f"{action.title()} {_size(acting)}")
    others = [(c, each) for c, each in objections if not c.snapshot.owns(each.job)]
    return _report(app, others + await _on_each(acting, lambda connection, jobs: control(connection, action, jobs)))


async def _on_each(
    groups: dict[ClusterSession, list[JobStatus]],
    act: Callable[[ClusterSession, list[JobStatus]], Awaitable[list[Outcome]]],
) -> list[tuple[ClusterSession, Outcome]]:
    """One cluster's trouble must not hide what was done on another."""
    outcomes: list[tuple[ClusterSession, Outcome]] = []
    for connection, jobs in groups.items():
        try:
            outcomes += ((connection, each) for each in (await act(connection, jobs) if jobs else []))
        except Error as error:
            outcomes += ((connection, Outcome(job, False, str(error))) for job in jobs)
    return outcomes


async def clean_jobs(app: "Dashboard", selections: list[Selection]) -> None:
    async def find() -> list[cleaning.Cleanable]:
        return [await cleaning.cleanable(connection, jobs) for connection, jobs in _by_cluster(app, selections).items()]

    title = selections[0].title if len(selections) == 1 else f"{len(selections)} marked rows"
    if (found := await Waiting(f"Clean {title}", "Looking for its files…").during(app, find())) is None:
        return
    if not any(each.files for each in found):
        raise Refused("there is nothing to clean: the scripts and logs are gone")
    if parts := await app.push_screen_wait(CleanDialog(title, found)):
        under_way(f"Clean {title}")
        app.tell(f"Removed {plural(sum([await cleaning.clean(each, parts) for each in found]), 'file')}")
        app.inspector.reload()


async def rerun_jobs(app: "Dashboard", selections: list[Selection]) -> None:
    groups: dict[tuple[ClusterSession, str], list[JobStatus]] = {}
    for selection in selections:
        key = (app.workspace.connection(selection.cluster), selection.run or selection.jobs[0].id)
        groups.setdefault(key, []).extend(selection.jobs)
    failing = {key: jobs for key, jobs in groups.items() if any(job.faulty for job in jobs)} or groups

    async def find() -> list[Rerun]:
        # Each task once, although both a run and one of its jobs may be marked.
        return [await plan_rerun(c, current(c.snapshot, jobs)) for (c, _), jobs in failing.items()]

    if (plans := await Waiting("Rerun", "Finding out what has to run again…").during(app, find())) is None:
        return
    following = [job for plan in plans for job in merged(plan.following)]
    lines = _lines(((plan.session, merged(plan.failed) + merged(plan.following)) for plan in plans), following)
    size = sum(job.size for plan in plans for job in (*plan.failed, *plan.following))
    suggested = most([plan.suggestion for plan in plans])
    dialog = RequestDialog(f"Rerun {plural(size, 'job')}?", lines, suggested, ("memory", "time"))
    if (changes := await app.push_screen_wait(dialog)) is None:
        return
    under_way(f"Rerun {plural(size, 'job')}")
    for plan in plans:
        # What was proposed for one job's lack is not given to other marked jobs.
        unasked = {
            key: None for key in ("memory", "time") if getattr(suggested, key) and not getattr(plan.suggestion, key)
        }
        view = await rerun(plan, replace(changes, **unasked), partial(app.tell, severity="warning"), lacking_only=True)
        app.tell(f"Submitted again in {view.run.id}")


async def alter_jobs(app: "Dashboard", selections: list[Selection]) -> None:
    groups = {
        connection: [job for job in jobs if job.state in (State.PENDING, State.HELD) and connection.snapshot.owns(job)]
        for connection, jobs in _by_cluster(app, selections).items()
    }
    if not (requests := [(job.time_limit, job.memory, job.queue) for jobs in groups.values() for job in jobs]):
        raise Refused("only your own pending or held jobs can be changed")
    time, memory, queue = (values[0] if len(set(values)) == 1 else None for values in zip(*requests, strict=True))
    shared = JobSpec(
        time=Duration(time) if time else None, memory=Memory(memory) if memory else None, queue=queue or None
    )
    dialog = RequestDialog(
        f"Alter {_size(groups)}?", _lines(groups.items()), JobSpec(), ("time", "memory", "queue"), shared
    )
    changes = await app.push_screen_wait(dialog)
    if changes and changes != JobSpec():
        under_way(f"Alter {_size(groups)}")
        _report(app, await _on_each(groups, lambda connection, jobs: alter(connection, jobs, changes)))


async def fetch_runs(app: "Dashboard", selections: list[Selection]) -> None:
    runs = {(each.cluster, each.run): None for each in selections if each.run}
    if not runs:
        raise Refused("only a run of hpctui has `download` files to fetch")

    def progress(text: str) -> None:
        app.clear_notifications()
        app.tell(text)

    for cluster, run in runs:
        under_way(f"Fetch the results of {run}")
        connection = app.workspace.connection(cluster)
        await download(connection, connection.snapshot.runs[run].run, progress)


BY_NAME = {"clean": clean_jobs, "rerun": rerun_jobs, "alter": alter_jobs, "fetch": fetch_runs}
