"""The box below the jobs: the log, details, script or use of the one under the cursor."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widget import Widget
from textual.widgets import Input, Static

from hpctui.api.monitor import ClusterMonitor
from hpctui.drawing.spans import ACCENT, FAINT, STRONG
from hpctui.drawing.usage import usage_page
from hpctui.model.errors import Error
from hpctui.model.job import LATE_LOG_GRACE, LIVE, JobStatus, State
from hpctui.model.run import Stream
from hpctui.model.selection import Selection
from hpctui.model.text import printable, printable_lines
from hpctui.model.usage import Sample
from hpctui.state.diagnosis import lacks_cause
from hpctui.ui.bars import StatusLine
from hpctui.ui.fields import TextField
from hpctui.ui.host import Host
from hpctui.ui.keymap import key_of
from hpctui.ui.lines import Scroll
from hpctui.ui.logs.details import JobDetails, details_table, headline, remedy
from hpctui.ui.logs.following import first_stream, follow_details, follow_samples
from hpctui.ui.logs.pager import Pager
from hpctui.ui.style import stylesheet

VIEWS = ("Log", "Details", "Script", "Use")
_TAB_GAP = "  "
CURSOR_REST = 0.08
"""Seconds for which the cursor must rest on a job before anything is fetched."""


def task_to_show(jobs: Sequence[JobStatus]) -> JobStatus:
    """Return the task whose log to show: one that failed, or else one that runs, or else the last that ran."""
    job = min(
        jobs,
        key=lambda j: (
            j.state is not State.FAILED,
            j.state is not State.RUNNING,
            -(j.ended or 0) * (j.state is State.DONE),
        ),
    )
    return next(job.each_task())


class Inspector(Vertical):
    """The box that shows the log, details, script or use of the job under the cursor."""

    DEFAULT_CSS = stylesheet(__file__)
    HINTS = (
        "log.back",
        "log.search",
        "stream",
        "log.follow",
        "log.start",
        "log.wrap",
        "view",
        "log.earlier",
        "log.later",
    )
    HELP = (
        "The log follows its end until you scroll up; earlier parts load as you go. Searching goes back from the end."
    )
    BINDINGS = [Binding("escape", "back", "back", id="log.back"), Binding("slash", "search", "search", id="log.search")]

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.client = host, host.client
        self.view = VIEWS[0]
        self.stream: Stream = "out"
        self.chosen_stream: Stream | None = None
        self.shown: tuple[ClusterMonitor, JobStatus] | None = None
        self._tries_back = 0
        """How many tries before the task's latest the shown one is."""
        self.enlarged = False
        self.headline, self.pager, self.page = StatusLine(id="headline"), Pager(host.client.settings), Static()
        self.sheet, self.field = Scroll(self.page, can_focus=False), TextField(placeholder="search the log")
        self._focus_before: Widget | None = None
        self._frame = (Text(), Text())
        self._rerunnable: object = None
        """The last outside task that turned out to be one that can be rerun."""
        self._redraw: Callable[[], object] = self._draw_frame
        """Draws what has the headline in it again."""

    def compose(self) -> ComposeResult:
        yield from (self.headline, self.pager, self.sheet, self.field)

    def on_mount(self) -> None:
        self.reload()

    def follow(self, selection: Selection | None) -> None:
        """Show the selected job, unless it is shown already and has not changed."""
        before = self.shown
        self.shown = (
            (self.client.monitor(selection.cluster), task_to_show(selection.jobs))
            if selection and selection.jobs
            else None
        )
        if self.shown == before:
            return
        if before and self.shown and _task(*before) == _task(*self.shown):
            self.reload(keep_log=self.shown[1].state is not State.FAILED or self.enlarged)
        else:
            self._tries_back = 0
            self.reload()

    @property
    def _tries(self) -> list[JobStatus]:
        """The tries of the task under the cursor, oldest first."""
        return self.shown[0].tries_of(self.shown[1]) if self.shown else []

    @property
    def _shown_try(self) -> JobStatus:
        """The try that was stepped back to, or else the task with its whole log."""
        back = self._tries_back % len(self._tries)
        return self._tries[-1 - back] if back or not self.shown else self.shown[1]

    def show_earlier_try(self) -> bool:
        """Go back one try, or from the first to the latest. Returns whether there is another."""
        if several := len(self._tries) > 1:
            self._tries_back = (self._tries_back + 1) % len(self._tries)
            self.reload()
        return several

    def reload(self, *, keep_log: bool = False) -> None:
        """Fetch the current view again. With `keep_log`, what has been read of the log stays."""
        self.run_worker(partial(self._load, keep_log), exclusive=True)  # type: ignore[arg-type]

    async def _load(self, keep_log: bool) -> None:
        await asyncio.sleep(CURSOR_REST)
        self.pager.display, self.sheet.display = self.view == "Log", self.view != "Log"
        if not self.shown:
            self.headline.display = False
            self.pager.open(None)
            self.page.update("")
            return self._draw_frame()
        monitor, job = self.shown[0], self._shown_try
        self._say(monitor, job)
        if remedy(job) == "rerun" and not job.run and self._rerunnable != _task(monitor, job):
            self.run_worker(partial(self._offer_rerun, monitor, job), group="rerun", exclusive=True)  # type: ignore[arg-type]
        try:
            if self.view == "Log":
                await self._follow_log(monitor, job, keep_log)
            elif self.view == "Details":
                own = (monitor.name, monitor.label(job))
                forwards = [each.url for each in self.client.open_forwards if (each.cluster, each.job) == own]
                async for known in follow_details(monitor, JobDetails(job, more={"Forwards": ", ".join(forwards)})):
                    self._show_details(monitor, known)
            elif self.view == "Use":
                self.page.update("")
                async for samples in follow_samples(monitor, job):
                    self._show_usage(job, samples)
            else:
                self.page.update("")
                self.page.update(_script(await monitor.script(job)))
        except Error as error:
            self.page.update(Text(printable_lines(str(error)), FAINT))
        return None

    async def _offer_rerun(self, monitor: ClusterMonitor, job: JobStatus) -> None:
        """Add the hint to an outside job's headline, once the scheduler has said that it can be rerun."""
        if await monitor.can_rerun_outside(job) and self.shown == (monitor, job):
            self._rerunnable = _task(monitor, job)
            self._redraw()

    def _say(self, monitor: ClusterMonitor, job: JobStatus) -> None:
        self._redraw = partial(self._say, monitor, job)
        self.headline.display = self.view == "Log" and (job.reused or job.state not in (State.RUNNING, State.DONE))
        self.headline.say(self._headline(monitor, job))
        self._draw_frame()

    def _headline(self, monitor: ClusterMonitor, job: JobStatus) -> Text:
        """Return the job's headline, with the key that mends the job if that can be used."""
        text, action = headline(job, monitor.now()), remedy(job)
        works = not self._tries_back and (action != "rerun" or job.run or self._rerunnable == _task(monitor, job))
        if action and works and monitor.snapshot.owns(job) and not self.host.why_disabled(action):
            text.append(f"   {key_of(action, self.client.settings)} {action}s it", FAINT)
        return text

    async def _follow_log(self, monitor: ClusterMonitor, job: JobStatus, keep: bool) -> None:
        if job.started is None and job.state is not State.UNKNOWN and not job.reused and not job.earlier_tries:
            return self.pager.open(None, "No log yet: it has not started." if job.state in LIVE else "It never ran.")
        keep, pause = keep and self.pager.text is not None, 0.5
        if not keep:
            self.pager.open(None)
        while True:
            try:
                if not self.pager.read:
                    job = await self._open_log(monitor, job)
                pause = 0.5 if await self.pager.catch_up() else min(pause * 1.5, 3)
                if job.state not in LIVE and monitor.now() - (job.ended or 0) > LATE_LOG_GRACE:
                    return None
            except Error as error:
                self.pager.note, pause = str(error), 10
                self.pager.draw()
            await asyncio.sleep(pause)

    async def _open_log(self, monitor: ClusterMonitor, job: JobStatus) -> JobStatus:
        """Open the log, and return the job with its cause."""
        self.stream = self.chosen_stream or await first_stream(monitor, job)
        if lacks_cause(job) and not job.run:
            job = await monitor.with_cause(job)
            self._say(monitor, job)
        path = monitor.log_path(job, self.stream)
        missing = f"Waiting for {path}" if job.state in LIVE else f"There is no {path}"
        nowhere = "It keeps no log, or the scheduler does not say where."
        self.pager.open(partial(monitor.read_log, job, self.stream), missing if path else nowhere)
        return job

    def _show_details(self, monitor: ClusterMonitor, known: JobDetails) -> None:
        self._redraw = partial(self._show_details, monitor, known)
        self.page.update(details_table(monitor, known, self._headline(monitor, known.job)))

    def _show_usage(self, job: JobStatus, samples: Sequence[Sample]) -> None:
        self._redraw = partial(self._show_usage, job, samples)
        self.page.update(usage_page(job, samples, self.size.width - 1, self.size.height))

    def on_resize(self) -> None:
        if self.view == "Use":
            self._redraw()

    def _draw_frame(self) -> None:
        tabs = Text(_TAB_GAP).join(Text(view, STRONG + ACCENT if view == self.view else FAINT) for view in VIEWS)
        job = self.shown[1] if self.shown else None
        notes = [self.shown[0].task_name(self.shown[1])] if self.shown else []
        if (tries := len(self._tries)) > 1:
            counted = job and job.try_note  # its row says how many it may have, which is another number
            notes.append(f"try {tries - self._tries_back}" + f" of {tries}" * (not counted))
        if job and self.view == "Log" and self.pager.read:
            notes.append(f"std{self.stream}")
            notes += ["scrolled"] if self.pager.top else ["following"] if job.state in LIVE else []
        if (frame := (tabs, Text(printable(" · ".join(notes))))) != self._frame:
            self._frame = frame
            self.border_title, self.border_subtitle = frame

    def on_pager_changed(self) -> None:
        self._draw_frame()

    def on_click(self, event: events.Click) -> None:
        title, at = _TAB_GAP.join(VIEWS), event.screen_x - self.region.x - len("╭─ ")
        if event.screen_y == self.region.y and 0 <= at < len(title):
            self.view = VIEWS[title[:at].count(_TAB_GAP)]
            self._show_view()

    def next_view(self) -> None:
        """Go to the next of the log, the details, the script and the use."""
        self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        self._show_view()

    def switch_stream(self) -> None:
        """Switch between stdout and stderr, also for the jobs that are shown later."""
        self.stream = self.chosen_stream = "err" if self.stream == "out" else "out"
        self.view = "Log"
        self._show_view()

    def _show_view(self) -> None:
        self.pager.display, self.sheet.display = self.view == "Log", self.view != "Log"
        self.sheet.scroll_home(animate=False)
        self.reload()
        if self.enlarged:
            (self.pager if self.view == "Log" else self.sheet).focus()

    def enlarge(self, enlarged: bool) -> None:
        """Take the whole screen and the focus, or give them back."""
        if enlarged == self.enlarged:
            return
        self.enlarged = self.pager.can_focus = self.sheet.can_focus = enlarged
        if enlarged:
            self._focus_before = self.screen.focused
        self.screen.set_class(enlarged, "enlarged")
        self.field.display = False
        if widget := (self.pager if self.view == "Log" else self.sheet) if enlarged else self._focus_before:
            widget.focus()

    def copyable(self, what: str) -> str:
        """Return the shown job's id if `what` is "id", and else its log's path."""
        if not self.shown:
            return ""
        monitor, job = self.shown[0], self._shown_try
        return monitor.address(job) if what == "id" else monitor.log_path(job, self.stream)

    def action_search(self) -> None:
        """Open the field that searches the log."""
        if self.view == "Log":
            self.field.display = True
            self.field.focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.field.display = False
        self.pager.focus()
        self.pager.search(event.value)

    def action_back(self) -> None:
        """Close the search field, or else leave the enlarged view."""
        if self.field.display:
            self.field.display = False
            self.pager.focus()
        else:
            self.pager.needle, self.pager.top = "", None
            self.enlarge(False)


def _task(monitor: ClusterMonitor, job: JobStatus) -> tuple[object, ...]:
    return monitor.name, job.attempt_key, job.tasks


def _script(text: str) -> Text:
    script = Text(printable_lines(text[:200_000]))
    script.highlight_regex(r"(?m)^\s*#.*", FAINT)
    script.highlight_regex(r"(?m)^#[A-Z$]+ .*", "not dim blue")
    return script
