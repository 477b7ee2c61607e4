"""The two lists that Compose offers: what to start a draft from, and where it runs."""

import asyncio
import os
from functools import partial
from pathlib import Path

from rich.text import Text

from hpctui.compose import starting
from hpctui.compose.draft import Draft, kept_drafts
from hpctui.compose.editing import jobs_of
from hpctui.compose.preview import PreviewTarget, preview_targets
from hpctui.drawing.spans import FAINT, PLAIN, fitted
from hpctui.files.disk import resolved
from hpctui.model.errors import BadInput
from hpctui.schedulers.registry import SCHEDULERS
from hpctui.ui.compose.composer import Composer
from hpctui.ui.compose.path_dialog import AskPath
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.dialogs.dialog import WaitingDialog

MAX_DRAFTS = 20


def _label(kind: str, name: str, about: str = "") -> Text:
    return Text.assemble(*fitted([(f"{kind:<10}", FAINT), (f"{name:<10}", PLAIN), (f"  {about}", FAINT)], 70))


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
