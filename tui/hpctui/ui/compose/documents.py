"""Opening and saving drafts, editing them outside, and choosing where they run."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from hpctui.compose import starting
from hpctui.compose.draft import Draft, WouldOverwrite, kept_drafts
from hpctui.compose.editing import jobs_of
from hpctui.compose.preview import PreviewTarget, preview_targets
from hpctui.drawing.spans import FAINT, PLAIN, fitted
from hpctui.files.disk import read_text, resolved, write_text
from hpctui.model.errors import BadInput
from hpctui.model.text import plural, printable, slug
from hpctui.planning.opening import WORKFLOW_SUFFIXES
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.ui.compose.composer import Composer
from hpctui.ui.compose.editor import Editor
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.dialogs.confirm import Confirm
from hpctui.ui.dialogs.dialog import Dialog, WaitingDialog

MAX_DRAFTS = 20


class AskPath(Dialog[str]):
    """A dialog that asks for a path, and completes it as it is typed."""

    DEFAULT_CSS = """
    AskPath Editor { height: auto; margin-top: 1; padding: 0; background: $panel; }
    AskPath Static { height: 6; margin: 1 0; }
    """
    KEYS = {"tab": "complete", "enter": "done"}

    def __init__(self, title: str, proposed: str = "", complete: Callable[[str], list[str]] = starting.files_like):
        super().__init__(title)
        self._proposed, self._complete = proposed, complete
        self._editor, self._found = Editor(self._edited, self._pressed), Static()

    def body(self) -> ComposeResult:
        yield from (self._editor, self._found)

    def on_mount(self) -> None:
        self._editor.start(self._proposed, selected=True)
        self._edited()

    def _edited(self) -> None:
        self.run_worker(self._list(self._editor.text))

    async def _list(self, typed: str) -> None:
        found = await asyncio.to_thread(self._complete, typed)
        if typed != self._editor.text:
            return
        self._editor.choices = found
        self._editor.update_suggestion()
        self._found.update(Text("  ".join(printable(path[typed.rfind("/") + 1 :]) for path in found[:60]), FAINT))

    def _pressed(self, key: str) -> bool:
        if key == "tab":
            self._editor.complete()
        elif key == "enter" and self._editor.text.strip() and self.is_active:
            self.dismiss(self._editor.text.strip())
        return key in ("tab", "enter")


def _label(kind: str, name: str, about: str = "") -> Text:
    return Text.assemble(*fitted([(f"{kind:<10}", FAINT), (name, PLAIN), (f"  {about}", FAINT)], 70))


async def choose_target(pane: Composer, *, to_submit: bool = False) -> bool:
    """Ask for a cluster, or a scheduler to preview, and return whether one was chosen.

    With `to_submit`, offer only clusters.
    """
    options: dict[PreviewTarget, Text] = {}
    for target in preview_targets(pane.client):
        now = "now" * (target == pane.session.decided)
        if target.is_cluster:
            options[target] = _label("cluster", target.name, now)
        elif not to_submit:
            options[target] = _label("look at", SCHEDULERS[target.name].title, now)
    if chosen := await pane.app.push_screen_wait(Choose("Submit to" if to_submit else "Where it runs", options)):
        pane.session.choose(chosen)
    return bool(chosen)


async def choose_start(pane: Composer) -> None:
    """Ask what to start a draft from, and open it: a file, a job, a template, an example or an unsaved draft."""
    options: dict[object, Text] = {"file": _label("open", "a workflow or a job script…"), Draft: _label("new", "empty")}
    if (selection := pane.under_cursor) and selection.jobs:
        options["job"] = _label("like", selection.title, "under the cursor in the queue")
    options |= await asyncio.to_thread(_starts, pane.client.config, pane.session.draft.text)
    chosen = await pane.app.push_screen_wait(Choose("Start from", options))
    if chosen == "file" and (typed := await pane.app.push_screen_wait(AskPath("Open"))):
        if not os.path.lexists(resolved(typed)):
            raise BadInput(f"there is no {typed}")
        pane.begin(await asyncio.to_thread(starting.from_file, resolved(typed)))
    elif chosen == "job" and selection:
        fetching = starting.from_selection(pane.client, selection)
        if draft := await WaitingDialog(f"Like {selection.title}", "Fetching its script…").during(pane.app, fetching):
            pane.begin(draft)
    elif callable(chosen):
        pane.begin(await asyncio.to_thread(chosen))


def _starts(config: Path | None, current: str) -> dict[object, Text]:
    starts: dict[object, Text] = {}
    for kind, paths in (("template", starting.templates(config)), ("example", starting.examples())):
        starts |= {
            partial(starting.from_template, path): _label(kind, path.stem, starting.description_of(path))
            for path in paths
        }
    for copy, kept in [each for each in kept_drafts().items() if each[1].text != current][:MAX_DRAFTS]:
        name = Path(kept.file).name if kept.file else "draft"
        starts[partial(Draft.resume, copy, kept)] = _label("unsaved", name, ", ".join(jobs_of(kept.text, name)))
    return starts


async def save(pane: Composer) -> None:
    """Save the draft to its file, or ask for a name if it has none."""
    await (_save_to(pane, file) if (file := pane.session.draft.file) else save_as(pane))


async def save_as(pane: Composer) -> None:
    """Ask for a file name, and save the draft under it."""
    if typed := await pane.app.push_screen_wait(AskPath("Save as", os.path.relpath(pane.session.draft.path))):
        await _save_to(pane, resolved(typed if typed.lower().endswith(WORKFLOW_SUFFIXES) else f"{typed}.yaml"))


async def _save_to(pane: Composer, file: Path) -> None:
    draft, ask = pane.session.draft, pane.app.push_screen_wait
    lost = draft.lost_comments() if file.absolute() == draft.file else []
    if lost and not await ask(Confirm(f"Save without {plural(len(lost), 'comment')} that {file.name} has?", lost)):
        return
    try:
        await asyncio.to_thread(draft.save, file)
    except WouldOverwrite as error:
        ways = {"other": "Save under another name", "load": "Open that file, and keep mine as a draft"}
        way = await ask(Choose(str(error), ways | {"overwrite": "Overwrite it"}))
        if way == "other":
            await save_as(pane)
        elif way == "load":
            pane.open(file)
        if way != "overwrite":
            return
        await asyncio.to_thread(draft.save, file, overwrite=True)
    pane.reload()
    pane.tell(f"Saved {os.path.relpath(file)}")


async def save_template(pane: Composer) -> None:
    """Ask for a name, and save the draft among the user's templates."""
    draft, folder = pane.session.draft, starting.template_folder(pane.client.config)
    if typed := await pane.app.push_screen_wait(AskPath("Save as the template", draft.path.stem, lambda _: [])):
        file = folder / f"{slug(typed.removesuffix('.yaml'))}.yaml"
        agreed = (
            await pane.app.push_screen_wait(Confirm(f"Replace {file.stem}?", [str(file)])) if file.exists() else True
        )
        if agreed:
            await asyncio.to_thread(write_text, file, draft.text)
            pane.tell(f"Saved the template {file.stem}; {pane.key('compose.open')} offers it")


async def edit_outside(pane: Composer) -> None:
    """Edit the draft in the user's own editor.

    The editor gets a copy, so that the file changes only when the draft is saved. The event loop goes on meanwhile,
    which keeps the connections to the clusters alive.
    """
    editor, app = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", pane.app
    with tempfile.TemporaryDirectory(prefix="hpctui-") as folder:
        copy = Path(folder) / pane.session.draft.path.name
        write_text(copy, pane.session.draft.text)
        with app.batch_update(), nullcontext() if app.is_headless else app.suspend():
            # bash becomes the editor, where some other shells would stay between it and our signal
            process = await asyncio.create_subprocess_exec("bash", "-c", f'{editor} "$1"', "bash", copy)
            try:
                code = await process.wait()
            except asyncio.CancelledError:  # hpctui is ending, and the editor must give the terminal back first
                process.terminate()
                await process.wait()
                raise
        text = read_text(copy)
    if code and text == pane.session.draft.text:
        raise BadInput(f"`{editor}` ended with exit code {code}; $EDITOR names the editor to use")
    pane.change(lambda *_: text, pane.job or next(iter(jobs_of(text, pane.session.stem)), None))
