"""Saving a draft, as a file or as a template."""

import asyncio
import os
from pathlib import Path

from hpctui.compose import starting
from hpctui.compose.draft import WouldOverwrite
from hpctui.files.disk import resolved, write_text
from hpctui.model.text import plural, slug
from hpctui.planning.opening import WORKFLOW_SUFFIXES
from hpctui.ui.compose.composer import Composer
from hpctui.ui.compose.path_dialog import AskPath
from hpctui.ui.dialogs.choose import Choose
from hpctui.ui.dialogs.confirm import Confirm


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
