"""The Compose pane: a draft's jobs and graph, the selected job's form, and the script that it makes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.notifications import SeverityLevel

from hpctui.compose import editing, starting
from hpctui.compose.draft import Draft
from hpctui.compose.fields import FormField
from hpctui.compose.session import ComposeSession, Edit
from hpctui.files.document import lookup
from hpctui.files.plain import plain
from hpctui.model.errors import BadInput
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.model.spec import DependencyKind
from hpctui.ui.compose import choosing, keys, outside_editor, saving, submitting
from hpctui.ui.compose.form import Form
from hpctui.ui.compose.jobs import JobList, SmallGraph
from hpctui.ui.compose.line_view import set_title
from hpctui.ui.compose.parents import PickParents
from hpctui.ui.compose.past_usage import PastUsageLoader
from hpctui.ui.compose.rows import FormRow, job_rows, with_problems, workflow_rows
from hpctui.ui.compose.script import ScriptPreview
from hpctui.ui.compose.viewer import Viewer
from hpctui.ui.host import Host
from hpctui.ui.pane import Pane
from hpctui.ui.style import stylesheet

MAX_LIVE_EDIT_CHARACTERS = 8000
"""A longer draft is too slow to change with each key, so it changes when the typing pauses."""


_FLOWS: dict[str, Callable[["ComposePane"], Awaitable[object]]] = {
    each.__name__: each
    for each in (
        choosing.choose_start,
        choosing.choose_target,
        saving.save,
        saving.save_as,
        saving.save_template,
        outside_editor.edit_outside,
    )
}


class ComposePane(Pane):
    """The pane in which a workflow is written, previewed and submitted."""

    DEFAULT_CSS = stylesheet(__file__)
    HELP = (
        "Letters work in the list of jobs, and are text in the form: esc leaves it.\n"
        "In the form, ↑ and ↓ move, → or tab completes, and enter unfolds a section.\n"
        "A draft that is not saved comes back the next time."
    )
    BINDINGS = keys.BINDINGS
    HINTS = keys.HINTS

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.session = ComposeSession(host.client, self._draw, lambda text: self.tell(text, "error"))
        self.job: str | None = None
        self.under_cursor: Selection | None = None
        """What was selected in the previous pane."""
        self.form = Form(self._apply, self._precompute_edit, self.action_parents)
        self._list, self._graph, self._script = JobList(self._clicked), SmallGraph(), ScriptPreview(self.key)
        self._busy = self._just_entered = self._entered = self._started = False
        self._past = PastUsageLoader(self, host.client, self._draw_past_usage)

    def compose(self) -> ComposeResult:
        self._graph.border_title = "Graph"
        yield Horizontal(self._list, self._graph, id="outline")
        yield Horizontal(self.form, self._script, id="detail")

    def on_mount(self) -> None:
        self.run_worker(self.session.work(), group="preview")

    def on_unmount(self) -> None:
        self.form.apply_typed()
        self.session.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_descendant_focus(self) -> None:
        self._draw()

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        """Show a toast."""
        self.host.tell(text, severity)

    # What the app calls

    def enter(self, selection: Selection | None) -> None:
        self.under_cursor, self._just_entered, self._entered = selection, not self._entered, True
        self._past.expire()
        if not self._started:
            self.begin(starting.last_draft() or Draft())
        self._list.focus()
        asyncio.get_running_loop().call_soon(setattr, self, "_just_entered", False)

    def leave(self) -> None:
        self._entered = False

    def show(self, snapshots: Mapping[str, Snapshot]) -> None:
        self.session.notice_clusters()

    def open(self, path: Path) -> None:
        try:
            self.begin(starting.from_file(path))
        except BadInput as error:
            self.tell(str(error), "error")

    def new_job(self) -> None:
        """Add a job. If the user came from another pane to do so, start a new workflow first."""
        if self._just_entered and self.session.draft.text:
            self.begin(Draft())
        self._add({})

    def begin(self, draft: Draft) -> None:
        """Switch to another draft. The old one is kept if it has unsaved changes."""
        old = self.session.draft
        if old.unsaved and old.text != draft.text:
            self.tell(f"Your unsaved draft is kept; {self.key('compose.open')} opens it again")
        self.call_later(self._announce_restored, draft)
        self._started = True
        self.session.begin(draft)
        self._select(next(iter(self.session.jobs), None), ("name",))

    def _announce_restored(self, draft: Draft) -> None:
        """Say that a file's unsaved changes were restored.

        This runs late, since a restored draft may at once give way to a file or a new job.
        """
        if draft is self.session.draft and draft.unsaved and draft.file:
            self.tell(
                f"These are your unsaved changes to {draft.file.name}; {self.key('compose.undo')} takes them back"
            )

    def reload(self) -> None:
        """Show the draft again, after it changed outside the form."""
        self.session.changed()
        self._select(self.job)

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("jobs", "edit", "move"):
            return (action == "jobs") == (self.screen.focused is self.form.editor)
        return self.job is not None or action not in ("parents", "rename", "duplicate", "delete", "fit")

    def action_jobs(self) -> None:
        """Leave the form for the list of jobs."""
        self._leave_form()
        self._list.focus()

    def _leave_form(self) -> None:
        if not self.form.apply_typed():
            self.tell(f"Not changed: {self.form.refusal}", "warning")
            self._select(self.job)

    def action_edit(self) -> None:
        """Move the focus to the form."""
        self.form.editor.focus(scroll_visible=False)

    def action_move(self, by: int) -> None:
        """Move down the list of jobs by so many rows."""
        names = [None, *self.session.jobs]
        self._select(names[max(0, min(names.index(self.job) + by, len(names) - 1))])

    def action_add_after(self) -> None:
        """Add a job that waits for the selected one."""
        self._add({} if self.job is None else {DependencyKind.OK.value: [self.job]})

    def _add(self, given: dict[str, Any]) -> None:
        name = editing.free_name(self.session.draft.text, self.session.stem)
        if self.change(lambda text, stem: editing.add_job(text, stem, name, given), name):
            self.action_rename()

    def action_duplicate(self) -> None:
        """Copy the selected job, and edit the copy's name."""
        old = self.job or ""
        name = editing.free_name(self.session.draft.text, self.session.stem, old)
        if self.change(lambda text, stem: editing.duplicate_job(text, stem, old, name), name):
            self.action_rename()

    def action_rename(self) -> None:
        """Edit the selected job's name."""
        self.form.load(self._rows(), ("name",), selected=True)
        self.action_edit()

    def action_delete(self) -> None:
        """Delete the selected job."""
        names, name = [None, *self.session.jobs, None], self.job or ""
        at = names.index(name)
        if self.change(lambda text, stem: editing.delete_job(text, stem, name), names[at + 1] or names[at - 1]):
            self.tell(f"Deleted {name}; {self.key('compose.undo')} brings it back")

    def action_fit(self) -> None:
        """Give the selected job the time and memory that fit what it used in earlier runs."""
        name = self.job or ""
        if not (fitting := self._past.jobs[name].fitting if name in self._past.jobs else {}):
            return self.tell(f"No earlier run tells what {name} needs", "warning")

        def with_fitting_request(text: str, stem: str) -> str:
            for key, value in fitting.items():
                text = editing.set_field(text, stem, name, FormField((key,)), value)
            return text

        if self.change(with_fitting_request, name):
            taken = ", ".join(f"{key}: {value}" for key, value in fitting.items())
            self.tell(f"{name} now has {taken}; {self.key('compose.undo')} takes that back")
        return None

    def action_parents(self) -> None:
        """Ask which jobs the selected one waits for."""
        name = self.job or ""

        def picked(parents: editing.Parents | None) -> None:
            if parents is not None:
                self.change(lambda text, stem: editing.set_parents(text, stem, name, parents), name)

        self.app.push_screen(PickParents(name, self.session.parents), picked)

    def action_undo(self) -> None:
        """Take back the last change."""
        self._undo_or_redo(self.session.draft.undo)

    def action_redo(self) -> None:
        """Repeat the change that was last taken back."""
        self._undo_or_redo(self.session.draft.redo)

    def _undo_or_redo(self, step: Callable[[], bool]) -> None:
        before = set(self.session.jobs)
        if self.form.apply_typed() and not step():
            self.tell("There is no change to go to")
        self.session.changed()
        self._select(next((name for name in self.session.jobs if name not in before), self.job))

    def action_view(self) -> None:
        """Show all of the draft's files on the whole screen."""
        seen, draft = self.session.preview, self.session.draft
        self.app.push_screen(Viewer(seen.files_of(self.job or "") | seen.files | {draft.path.name: draft.text}))

    def action_submit(self) -> None:
        """Check the draft on the cluster, ask, and submit it."""
        self._run(submitting.submit)

    def action_flow(self, name: str) -> None:
        """Run the series of dialogs that has this name."""
        self._run(_FLOWS[name])

    def _run(self, flow: Callable[["ComposePane"], Awaitable[object]]) -> None:
        """Run a series of dialogs, unless one is running, so that a key pressed twice does its work once."""

        async def run() -> None:
            try:
                await flow(self)
            finally:
                self._busy = False

        if not self.form.apply_typed():
            self.tell(self.form.refusal, "error")
        elif not self._busy:
            self._busy = True
            self.host.run_in_background(run())

    # The draft and the screen

    def change(self, edit: Edit, select: str | None) -> bool:
        """Apply an edit and select a job. Return whether the edit was accepted."""
        if not self.form.apply_typed():
            return False
        try:
            self.session.change(edit)
        except BadInput as error:
            self.tell(str(error), "error")
            return False
        self._select(select)
        return True

    def _apply(self, row: FormRow, typed: str, visit: object) -> None:
        self.session.change(row.edit(self.job, typed), visit)
        if row.kind == "name":
            self.job = typed.strip()
        self._draw()

    async def _precompute_edit(self, row: FormRow, typed: str, visit: object) -> None:
        await self.session.precompute_edit(row.edit(self.job, typed), visit)

    def _clicked(self, job: str | None) -> None:
        self._leave_form()
        self._select(job)

    def _select(self, job: str | None, at: tuple[str, ...] | None = None) -> None:
        self.job = job if job is None or job in self.session.jobs else next(reversed(self.session.jobs), None)
        self.form.waits_for_pause = len(self.session.draft.text) > MAX_LIVE_EDIT_CHARACTERS
        self.form.load(self._rows(), at)
        self._draw()

    def _rows(self) -> list[FormRow]:
        session, job = self.session, self.job
        given = lookup(editing.values_of(session.draft.text), () if job is None else session.jobs[job])
        if job is None:
            own = [problem for problem in session.preview.problems if problem.path and problem.path[0] != "jobs"]
            return with_problems(workflow_rows(given, session.stem, session.facts.choices), own)
        whole = session.preview.plan.workflow.jobs.get(job) if session.preview.plan else None
        rows = job_rows(job, given, plain(whole), session.parents[job], session.facts.choices)
        own = [replace(each, path=each.path[2:]) for each in session.preview.faults if each.path[:2] == ("jobs", job)]
        return with_problems(rows, own)

    def _draw(self) -> None:
        session, draft = self.session, self.session.draft
        if not self._started or not self.app.is_running or (self.job is not None and self.job not in session.jobs):
            return
        file = draft.file.name if draft.file else "new workflow"
        set_title(self._list, f"Jobs · {file}{' · unsaved' * draft.unsaved}")
        self._list.list_jobs(list(session.jobs), self.job, session.preview.workflow, session.preview.faults)
        self.query_one("#outline").styles.height = max(5, min(len(session.jobs) + 3, self.size.height // 3))
        self._graph.draw(session.parents, self.job)
        set_title(self.form, self.job or "Workflow, and defaults for its jobs")
        self.form.update(self._rows())
        if session.current:
            self._script.follow(session, self.job)
        self._draw_past_usage()

    def _draw_past_usage(self) -> None:
        """Say below the form what the job used before."""
        workflow, target = self.session.preview.workflow, self.session.target
        if workflow and target.is_cluster:
            self._past.follow(target.name, workflow.name)
        past = self._past.jobs.get(self.job or "")
        words = f"used {past.used}" if past else ""
        if past and past.beside(workflow.jobs.get(past.job) if workflow else None).fitting:
            words += f" · {self.key('compose.fit')} to fit"
        if (self.form.border_subtitle or "") != words:
            self.form.border_subtitle = words
