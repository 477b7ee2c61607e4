"""What the keys that act on jobs do: ask, call the API, and report."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import partial
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from hpctui.api.cleaning import plan_clean
from hpctui.api.client import Client
from hpctui.api.controlling import LabelledOutcome, alter_selections, alterable, control_selections, split_applicable
from hpctui.api.fetching import fetch_defaults, fetch_results
from hpctui.api.reporting import report_rows, report_text
from hpctui.api.rerunning import plan_reruns
from hpctui.api.submitting import report_on_submission
from hpctui.drawing.spans import FAINT, fitted, state_span
from hpctui.model.errors import Refused
from hpctui.model.job import Cause, ControlAction, JobStatus, State, count_in_words
from hpctui.model.results import FILE_KINDS
from hpctui.model.selection import Selection, by_cluster
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration, Memory
from hpctui.state.diagnosis import reason_for
from hpctui.state.grouping import merge_alike
from hpctui.ui.dialogs.clean import CleanDialog
from hpctui.ui.dialogs.confirm import Confirm
from hpctui.ui.dialogs.conflicts import ask_in
from hpctui.ui.dialogs.dialog import WaitingDialog
from hpctui.ui.dialogs.fetch import FetchDialog
from hpctui.ui.dialogs.pages import Page
from hpctui.ui.dialogs.request import RequestDialog
from hpctui.ui.dialogs.rerun import RerunDialog
from hpctui.ui.host import Host
from hpctui.ui.inside_actions import forward_port, open_shell
from hpctui.ui.quitting import mark_under_way

MAX_TOAST_LINES = 5
LINE_WIDTH = 70
"""The width of a list in a dialog. A job's name is never cut, but its reason may be."""


async def control_jobs(action: ControlAction, host: Host, selections: list[Selection]) -> None:
    """Cancel, hold or release the jobs that it applies to. Only cancelling asks first."""
    applicable, passed_over = split_applicable(host.client, action, selections)
    if not applicable:
        return _report(host, passed_over)
    size, lines = _listed(host, applicable)
    if action == "cancel" and not await host.app.push_screen_wait(Confirm(f"Cancel {size}?", lines)):
        return None
    mark_under_way(f"{action.title()} {size}")
    others = [each for each in passed_over if not host.client.monitor(each.cluster).snapshot.owns(each.outcome.job)]
    return _report(host, others + (await control_selections(host.client, action, applicable)).outcomes)


async def clean_jobs(host: Host, selections: list[Selection]) -> None:
    """List the jobs' scripts and logs, and remove the kinds that the user chooses."""
    title = selections[0].title if len(selections) == 1 else f"{len(selections)} marked rows"
    waiting = WaitingDialog(f"Clean {title}", "Looking for its files…")
    if (plan := await waiting.during(host.app, plan_clean(host.client, selections, FILE_KINDS))) is None:
        return
    if not plan.kinds:
        raise Refused("there is nothing to clean: the scripts and logs are gone")
    if kinds := await host.app.push_screen_wait(CleanDialog(title, plan)):
        mark_under_way(f"Clean {title}")
        host.tell(f"Removed {plural(len(await plan.remove_files(kinds)), 'file')}")
        host.reload_log()


async def rerun_jobs(host: Host, selections: list[Selection], *, force: bool = False) -> None:
    """List what would run again and what has changed, propose more of what it lacked, and submit it on a yes."""
    waiting = WaitingDialog("Rerun", "Finding out what has to run again…")
    if (plan := await waiting.during(host.app, plan_reruns(host.client, selections, force=force))) is None:
        return
    lines = _lines((label, job, "waits for these" if after else reason_for(job)) for label, job, after in plan.jobs)
    size = count_in_words([job for _, job, _ in plan.jobs])
    dialog = RerunDialog(f"Rerun {size}?", lines, plan)
    if (request := await host.app.push_screen_wait(dialog)) is None:
        return
    mark_under_way(f"Rerun {size}")

    def tell(line: str) -> None:
        host.tell(line, "warning" if line.startswith("warning") else "information")

    async for run in plan.submit(request, tell, lacking_only=True, update=dialog.update, on_conflict=ask_in(host.app)):
        trouble = trouble_with(host.client, run)
        host.tell(trouble or f"Submitted again in {run.run}", "warning" if trouble else "information")


def trouble_with(client: Client, run: Selection) -> str:
    """Return what to say of a run just sent, if the scheduler refused a job or gave no answer; else ""."""
    [run] = client.latest([run])
    if not any(job.cause is Cause.REFUSED or job.state is State.UNCONFIRMED for job in run.jobs):
        return ""
    return "\n".join([f"Not all of {run.run} went in", *report_on_submission(client, run).notes[:5]])


async def alter_jobs(host: Host, selections: list[Selection]) -> None:
    """Ask for another time, memory or queue, and give it to the jobs that have not started."""
    pending = alterable(host.client, selections)
    requests = [(job.time_limit, job.memory, job.queue) for each in pending for job in each.jobs]
    time, memory, queue = (values[0] if len(set(values)) == 1 else None for values in zip(*requests, strict=True))
    shared = JobSpec(
        time=Duration(time) if time else None, memory=Memory(memory) if memory else None, queue=queue or None
    )
    size, lines = _listed(host, pending)
    dialog = RequestDialog(f"Alter {size}?", lines, JobSpec(), ("time", "memory", "queue"), shared)
    changes = await host.app.push_screen_wait(dialog)
    if changes and changes != JobSpec():
        mark_under_way(f"Alter {size}")
        _report(host, (await alter_selections(host.client, changes, pending)).outcomes)


async def fetch_runs(host: Host, selections: list[Selection]) -> None:
    """Ask which results of the jobs' runs to bring and where to, and bring them."""
    if not (runs := {(each.cluster, each.run): each for each in selections if each.run}):
        raise Refused("only a run of hpctui has results to fetch")
    for selection in runs.values():
        dialog = FetchDialog(selection.run, *fetch_defaults(host.client, selection))
        if (chosen := await host.app.push_screen_wait(dialog)) is None:
            return
        mark_under_way(f"Fetch the results of {selection.run}")
        report = await fetch_results(host.client, selection, *chosen, ask_in(host.app))
        lines = [report.summary, *report.notes, *report.missing]
        host.tell("\n".join(lines), "warning" if report.missing else "information")


async def show_report(host: Host, selections: list[Selection]) -> None:
    """Show the table of `hpctui report` for the first selection."""
    waiting = WaitingDialog(f"Report of {selections[0].title}", "Reading its logs…")
    if rows := await waiting.during(host.app, report_rows(host.client, selections[0])):
        page = Page(f"Report of {selections[0].title}", report_text(rows, "table").splitlines())
        host.app.push_screen(page.add_class("unwrapped"))


JOB_ACTIONS: dict[str, Callable[[Host, list[Selection]], Coroutine[Any, Any, None]]] = {
    "clean": clean_jobs,
    "rerun": rerun_jobs,
    "rerun_all": partial(rerun_jobs, force=True),
    "alter": alter_jobs,
    "fetch": fetch_runs,
    "report": show_report,
    "shell": open_shell,
    "forward": forward_port,
}


def _listed(host: Host, selections: Sequence[Selection]) -> tuple[str, list[Text]]:
    """Return the number of selected jobs in words, and a line for each."""
    jobs = [
        (host.client.monitor(cluster).label(job), job, reason_for(job))
        for cluster, rows in by_cluster(selections).items()
        for job in merge_alike(rows)
    ]
    return count_in_words([job for _, job, _ in jobs]), _lines(jobs)


def _lines(jobs: Iterable[tuple[str, JobStatus, str]]) -> list[Text]:
    """Return an aligned line for each label, job and remark."""
    rows = [(printable(label), job, remark) for label, job, remark in jobs]
    width = min(40, max(cell_len(label) for label, *_ in rows))
    return [
        Text.assemble(
            label + " " * max(2, width + 2 - cell_len(label)),
            *fitted([state_span(job.state)], 14),
            *fitted([(remark, FAINT)], LINE_WIDTH - width - 16),
        )
        for label, job, remark in rows
    ]


def _report(host: Host, outcomes: Sequence[LabelledOutcome]) -> None:
    lines = [printable(str(each)) for each in outcomes]
    ok = all(each.outcome.ok for each in outcomes)
    if len(lines) <= MAX_TOAST_LINES:
        host.tell("\n".join(lines) or "these jobs have changed meanwhile", "information" if ok else "warning")
    elif ok and len(said := {each.outcome.text for each in outcomes}) == 1:
        host.tell(f"{count_in_words([each.outcome.job for each in outcomes])}: {said.pop()}")
    else:
        host.app.push_screen(Page("What happened", [Text(line) for line in lines]))
