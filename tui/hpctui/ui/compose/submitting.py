"""From ctrl+s to a run: the check on the cluster, one summary, and the submission."""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace
from rich.text import Text
from textual.binding import Binding

from hpctui.api.monitor import ClusterMonitor
from hpctui.api.submitting import PlannedTasks, Submission, prepare_submission
from hpctui.compose.summary import totals
from hpctui.drawing.spans import ERROR, FAINT, WARNING
from hpctui.files.workflow import BadFile
from hpctui.model.errors import Error, Interrupted, Problem
from hpctui.model.text import few_digits, first_few, plural, printable, printable_lines
from hpctui.model.units import Duration
from hpctui.ui.compose.choosing import choose_target
from hpctui.ui.compose.composer import Composer
from hpctui.ui.compose.form import problem_text
from hpctui.ui.dialogs.conflicts import ask_in
from hpctui.ui.dialogs.dialog import WaitingDialog
from hpctui.ui.job_actions import trouble_with
from hpctui.ui.pane import Submitted
from hpctui.ui.quitting import mark_under_way


class SubmitDialog(WaitingDialog):
    """The dialog of a submission, from the check to the outcome. `y` counts only once it has asked its question."""

    BINDINGS = [Binding("y", "confirm"), Binding("F", "confirm(True)"), Binding("n", "dismiss")]

    def __init__(self, cluster: str) -> None:
        super().__init__(f"Checking with {cluster}", "Nothing has been submitted yet.")
        self.confirmed, self.forced = asyncio.Event(), False
        self._keys: Collection[str] = ()

    def say(self, title: str, lines: Sequence[Text], **keys: str) -> None:
        """Replace the title, the lines and the offered keys."""
        self._keys = keys
        if not self.closed.is_set():
            self.set_title(title, keys)
            self.lines.show(lines)

    def action_confirm(self, forced: bool = False) -> None:
        """Agree to submit, also what is up to date if `forced`, provided that this is being asked."""
        if ("F" if forced else "y") in self._keys and self.is_active:
            self.forced = forced
            self.confirmed.set()


async def submit(pane: Composer) -> None:
    """Check the draft on its cluster, show a summary, and submit it if the user agrees."""
    if pane.host.read_only:
        return pane.tell("Nothing can be submitted: hpctui was started with --read-only", "warning")
    if not pane.session.draft.text.strip():
        return pane.tell(f"There is nothing to submit yet; {pane.key('new')} adds a job", "warning")
    if (pane.session.decided and pane.session.target.is_cluster) or await choose_target(pane, to_submit=True):
        dialog = SubmitDialog(pane.session.target.name)
        await pane.app.push_screen(dialog)
        await _submit(pane, dialog, pane.session.target.name)
    return None


async def _submit(pane: Composer, dialog: SubmitDialog, cluster: str) -> None:
    try:
        if not (submission := await dialog.unless_closed(_prepare(pane, cluster))):
            return None
        proposal, lines = submission.proposal, list(summary_lines(submission, pane.client.monitor(cluster)))
        if proposal.errors:
            return dialog.say("This can't be submitted", lines, esc="back")
        again = f"{proposal.live_namesakes[0]} is still live. Submit it again" if proposal.live_namesakes else "Submit"
        planned = await submission.what_would_run() if proposal.plan.workflow.tracks_results else []
        lines += [*[Text()] * bool(planned), *map(_planned_line, planned)]
        force = {"F": "run all"} if not all(each.runs for each in planned) else {}
        dialog.say(f"{again} to {cluster}?", lines, y="submit", **force, esc="back")
        if await dialog.unless_closed(dialog.confirmed.wait()):
            await _send(pane, dialog, replace(submission, policy="never") if dialog.forced else submission)
    except BadFile as error:
        dialog.say("This can't be submitted", list(_problem_lines(error.problems)), esc="back")
    except Error as error:
        if dialog.closed.is_set():
            raise
        dialog.say("Nothing was submitted", [Text(printable_lines(str(error)), ERROR)], esc="back")


async def _prepare(pane: Composer, cluster: str) -> Submission:
    source = await asyncio.to_thread(pane.session.draft.read)
    return await prepare_submission(pane.client, cluster, source, pane.session.run_ids[source.workflow.name])


async def _send(pane: Composer, dialog: SubmitDialog, submission: Submission) -> None:
    run, cluster = submission.run_id, submission.cluster

    def progress(text: str) -> None:
        dialog.say(f"Submitting {run}", [Text(printable(text))], esc="hide; it goes on")

    mark_under_way(f"Submit {run}")
    progress(f"Sending it to {cluster}")
    try:
        for remark in await submission.send(progress, ask_in(pane.app)):
            pane.tell(remark, "warning")
        outcome = f"{run} was submitted to {cluster}"
        if trouble := trouble_with(pane.client, submission.selection()):
            pane.tell(outcome := trouble, "warning")
    except Interrupted as error:
        pane.tell(outcome := str(error), "warning")
    finally:
        pane.session.run_ids.clear()
        pane.session.changed()
    if dialog.closed.is_set() or not dialog.is_active:  # the user is elsewhere, and may be typing
        pane.host.watch_cluster(cluster)
        dialog.say(run, [Text(printable_lines(outcome))], esc="back")
        pane.tell(outcome)
    else:
        dialog.dismiss()
        pane.post_message(Submitted(cluster, run))


def summary_lines(submission: Submission, monitor: ClusterMonitor) -> Iterator[Text]:
    """Yield what a submission would do and cost, and then its problems."""
    proposal = submission.proposal
    total = totals(proposal.plan)
    hours = {"core": total.core_hours, "GPU": total.gpu_hours, "node": total.node_hours}
    use = ", ".join(f"{few_digits(amount)} {unit}-hours" for unit, amount in hours.items() if amount)
    if total.unlimited:
        use = f"{use + ', and more' if use else 'not known'}, with no time limit for {first_few(total.unlimited)}"
    starts = [forecast.start for forecast in proposal.forecasts.values() if forecast.start]
    verdict = "passed in part" if any(forecast.remark for forecast in proposal.forecasts.values()) else "passed"
    folder = proposal.plan.workdir_in(proposal.workdir)
    if folder == ".":
        folder = "your home folder" if submission.client.cluster_settings(monitor.name).host else "the current folder"
    facts = {
        "Run": proposal.plan.run,
        "Where": f"{monitor.name} ({monitor.scheduler_title}), in {folder}",
        "Size": f"{plural(total.jobs, 'job')}, {plural(total.tasks, 'task')}",
        "Cost": "up to " * any(hours.values())
        + use
        + f"; {' and '.join(total.not_counted)} may add to it" * bool(total.not_counted),
        "Shared": ", ".join(proposal.plan.workflow.share) * proposal.plan.own_folder,
        "Dry run": f"{verdict}; could start {_when(min(starts) - monitor.now())}" if starts else "",
    }
    for label, fact in [*facts.items(), *submission.upload_facts()]:
        yield from [Text.assemble((f"{label:<9}", FAINT), printable(fact))] * bool(fact)
    too_large = submission.size_warning()
    if proposal.live_namesakes or proposal.problems or too_large:
        yield Text()
    if too_large:
        yield problem_text(too_large, True, 70)
    for twin in proposal.live_namesakes:
        yield Text(printable(f"! {twin}, an earlier run of this workflow, is still live"), WARNING)
    yield from _problem_lines(proposal.problems)


def _problem_lines(problems: list[Problem]) -> Iterator[Text]:
    for problem in sorted(dict.fromkeys(problems), key=lambda problem: problem.warning):
        yield problem_text(str(problem).removeprefix("jobs."), problem.warning, 70)


def _planned_line(tasks: PlannedTasks) -> Text:
    what = f"{tasks.job}[{tasks.tasks}]" if tasks.tasks else tasks.job
    return Text.assemble(
        (f"{'Runs' if tasks.runs else 'Reuses':<9}", FAINT), printable(what), (f"  {tasks.reason}", FAINT)
    )


def _when(seconds: float) -> str:
    return "now" if seconds < 60 else f"in about {Duration(round(seconds / 60) * 60).brief}"
