"""The dashboard's app, which only wires the panes to the API."""

import importlib
from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Container
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import WorkerFailed

from hpctui.api.client import Client
from hpctui.model.errors import Error
from hpctui.model.job import ControlAction
from hpctui.model.selection import Selection
from hpctui.model.snapshot import Snapshot
from hpctui.model.text import printable_lines
from hpctui.ui import job_actions, keymap
from hpctui.ui.bars import KeyBar, NoticeBar, TopBar, TransferBar
from hpctui.ui.clusters import ClusterWatchers
from hpctui.ui.dialogs.login import DialogPrompter
from hpctui.ui.dialogs.pages import commands_page, help_page
from hpctui.ui.driver import DriverAfterFirstScreen, TerminalDriver
from hpctui.ui.host import Host
from hpctui.ui.logs.inspector import Inspector
from hpctui.ui.pane import Highlighted, Pane, Submitted
from hpctui.ui.preferences import apply_preferences
from hpctui.ui.quitting import quit_or_ask
from hpctui.ui.style import stylesheet
from hpctui.ui.typeahead import Typeahead

PANES = ("queue", "graph", "compose", "nodes", "account")


def pane_class(name: str) -> type[Pane]:
    """Return the class of the named pane. It is imported when first shown, so that the queue appears sooner."""
    return cast(type[Pane], getattr(importlib.import_module(f"hpctui.ui.{name}.pane"), f"{name.title()}Pane"))


class Dashboard(App[None]):
    """The Textual app: the bars, one pane at a time, and the log of the job under the cursor."""

    TITLE = "hpctui"
    CSS = stylesheet(__file__)
    BINDINGS = [*keymap.BINDINGS]
    AUTO_FOCUS = None

    def __init__(
        self,
        client: Client,
        *,
        pane: str = "queue",
        file: Path | None = None,
        read_only: bool = False,
        after_first_screen: bool = False,
    ) -> None:
        super().__init__(DriverAfterFirstScreen if after_first_screen else TerminalDriver)
        self.client, self.read_only = client, read_only
        client.prompter = DialogPrompter(self)
        self.watchers = ClusterWatchers(self, self.show_snapshots)
        self.panes: dict[str, Pane] = {}
        self.pane: Pane | None = None
        self.selection: Selection | None = None
        self.crash: Exception | None = None
        self._first_pane, self._file = pane, file
        self.top, self.notices, self.keys = TopBar(PANES, read_only), NoticeBar(), KeyBar()
        self.transfers = TransferBar()
        client.on_transfer = self.transfers.show
        self.holder, self.inspector = Container(id="panes"), Inspector(self)
        self.typeahead = Typeahead(self, super().on_event)
        self.animation_level = "none"
        apply_preferences(self, client.settings, lambda: map(pane_class, PANES))

    def compose(self) -> ComposeResult:
        yield from (self.top, self.notices, self.holder, self.inspector, self.transfers, self.keys)

    async def on_mount(self) -> None:
        self.watchers.start(advancing=not self.read_only)
        await self.action_show(self._first_pane)
        self.run_worker(self.typeahead.run())
        self.set_interval(1, self.tick)
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.show_keys())

    async def on_event(self, event: events.Event) -> None:
        if not self.typeahead.enqueue(event):
            await super().on_event(event)

    def show_snapshots(self, snapshots: dict[str, Snapshot]) -> None:
        """Hand the clusters' snapshots to the bars and the visible pane."""
        self.top.show(snapshots)
        self.notices.show(snapshots)
        if self.pane:
            self.pane.show(snapshots)

    def tick(self) -> None:
        """Update the ages and elapsed times on the screen."""
        self.top.show(self.watchers.snapshots)
        if self.pane:
            self.pane.tick()

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_keys)

    def show_keys(self) -> None:
        """Fill the bottom line with the keys of the visible pane or the enlarged log."""
        if self.pane and len(self.screen_stack) == 1:
            bindings = self.bindings_by_id()
            hints = self.inspector.HINTS if self.inspector.enlarged else self.pane.HINTS
            offered = (
                bindings[name]
                for name in dict.fromkeys([*(h for h in hints if h != "help"), "help"])
                if name in bindings
            )
            keys = [(each, not self.why_disabled(each.id or "")) for each in offered]
            self.keys.show(keys or [(Binding("escape", "", "back"), True)])

    def bindings_by_id(self) -> dict[str, Binding]:
        """Return the main screen's active bindings that have an id and a description."""
        active = (each.binding for each in self.screen_stack[0].active_bindings.values())
        found: dict[str, Binding] = {}
        for binding in active:
            if binding.id and binding.description:
                found.setdefault(binding.id, binding)
        return found

    def get_key_display(self, binding: Binding) -> str:
        if binding.key.startswith(keymap.NO_KEY):
            return ""
        return binding.key if "+" in binding.key and not binding.key_display else super().get_key_display(binding)

    def why_disabled(self, name: str, selections: Sequence[Selection] = ()) -> str:
        """Say why a named action cannot be used on these jobs, or else on the one under the cursor; empty if it can."""
        if self.read_only and name in keymap.ACTIONS and keymap.ACTIONS[name].writes:
            return "hpctui was started with --read-only"
        chosen = selections or ([self.selection] if self.selection else [])
        clusters = (each.cluster for each in chosen if name != "nodes")
        return next(filter(None, (self.client.monitor(each).why_unsupported(name) for each in clusters)), "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        on_jobs = any(each.on_jobs and each.call.partition("(")[0] == action for each in keymap.ACTIONS.values())
        if action == "next_view" and len(self.screen_stack) > 1:  # its key has priority, also over a dialog's
            return False
        return not on_jobs or bool(self.pane and self.pane.SHOWS_JOBS)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield SystemCommand("Theme; `theme:` in the settings keeps it", "", self.action_change_theme)
        by_first_key = {each.binding.id: each for each in reversed(screen.active_bindings.values())}
        for node, binding, *_ in by_first_key.values():
            if binding.id and binding.description and binding.id != "palette":
                title = binding.description[0].upper() + binding.description[1:]
                line = f"{title:<58}{self.get_key_display(binding):>10}"
                yield SystemCommand(line, "", partial(self.run_action, binding.action, node))

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        """Show a toast."""
        self.notify(
            printable_lines(text), severity=severity, timeout=5 if severity == "information" else 10, markup=False
        )

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Run work in a worker, and show its failure as a toast."""

        async def guarded() -> None:
            try:
                await work
            except Error as error:
                self.tell(str(error), "error")

        self.run_worker(guarded())

    def watch_cluster(self, name: str) -> None:
        """Show a cluster's jobs from now on."""
        self.watchers.follow(name)

    def reload_log(self) -> None:
        """Read the shown log again."""
        self.inspector.reload()

    def _handle_exception(self, error: Exception) -> None:
        """Keep a crash for our caller to log. Textual would print local variables, which may hold a password."""
        self.crash = self.crash or cast(Exception, error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)
        self._exit_renderables.clear()

    def on_highlighted(self, message: Highlighted) -> None:
        self.selection = message.selection
        self.inspector.follow(message.selection)
        self.call_after_refresh(self.show_keys)

    async def on_submitted(self, message: Submitted) -> None:
        self.watchers.follow(message.cluster)
        await self.action_show("queue")
        self.panes["queue"].go_to_run(message.cluster, message.run)

    async def action_show(self, name: str) -> None:
        """Switch to the named pane, and create it if this is the first time."""
        self.inspector.enlarge(False)
        if name not in self.panes:
            self.panes[name] = pane_class(name)(self)
            await self.holder.mount(self.panes[name])
        if self.pane and self.pane is not self.panes[name]:
            self.pane.display = False
            self.pane.leave()
        self.pane = pane = self.panes[name]
        pane.display, self.inspector.display = True, pane.SHOWS_JOBS
        self.top.activate(name)
        pane.show(self.watchers.snapshots)
        pane.enter(self.selection)
        if name == "compose" and (file := self._file):
            self._file = None
            pane.open(file)
        self.inspector.follow(self.selection if pane.SHOWS_JOBS else None)
        self.call_after_refresh(self.show_keys)

    async def action_new_job(self) -> None:
        """Switch to Compose and add a job."""
        await self.action_show("compose")
        self.panes["compose"].new_job()

    def action_control(self, action: ControlAction) -> None:
        """Cancel, hold or release the selected jobs."""
        self._act(action, partial(job_actions.control_jobs, action))

    def action_on_jobs(self, name: str) -> None:
        """Run one of `JOB_ACTIONS` on the selected jobs."""
        self._act(name, job_actions.JOB_ACTIONS[name])

    def _act(self, name: str, job_action: Callable[[Host, list[Selection]], Coroutine[Any, Any, None]]) -> None:
        selections = [each for each in self.pane.selections() if each.jobs] if self.pane else []
        if reason := self.why_disabled(name, selections) or ("" if selections else "there is no job under the cursor"):
            self.tell(reason, "warning")
        else:
            self.run_in_background(job_action(self, selections))

    def action_enlarge(self) -> None:
        """Give the whole screen to the log, or take it back."""
        self.inspector.enlarge(not self.inspector.enlarged)

    def action_stream(self) -> None:
        """Switch the log between stdout and stderr."""
        self.inspector.switch_stream()

    def action_earlier_try(self) -> None:
        """Show the try before the one that is shown; after the first, the latest again."""
        if not self.inspector.show_earlier_try():
            self.tell("this job has had no other try", "warning")

    def action_next_view(self) -> None:
        """Go to the next of the log, the details, the script and the use."""
        self.inspector.next_view()

    def action_copy(self, what: str) -> None:
        """Copy the job's id or its log's path to the clipboard."""
        if text := self.inspector.copyable(what):
            self.copy_to_clipboard(text)
            self.tell(f"Sent to the terminal's clipboard: {text}")
        else:
            self.tell(f"there is no {what} to copy", "warning")

    async def action_quit(self) -> None:
        self.run_in_background(quit_or_ask(self))

    def action_refresh(self) -> None:
        """Poll all clusters now."""
        self.watchers.refresh()

    def action_commands(self) -> None:
        """List the commands that hpctui ran."""
        self.push_screen(commands_page(map(self.client.monitor, self.client.sessions)))

    def action_help(self) -> None:
        """Show the help and the keys of the visible pane."""
        keys = [(self.get_key_display(each), each.description, name) for name, each in self.bindings_by_id().items()]
        about = self.inspector.HELP if self.inspector.enlarged else self.pane.HELP if self.pane else ""
        self.push_screen(help_page(about, keys))
