"""Editing a draft in the user's own editor."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

from hpctui.compose.editing import jobs_of
from hpctui.files.disk import read_text, write_text
from hpctui.model.errors import BadInput
from hpctui.ui.compose.composer import Composer


async def edit_outside(pane: Composer) -> None:
    """Edit the draft in the user's own editor.

    The editor gets a copy, so that the file changes only when the draft is saved. The event loop goes on meanwhile,
    which keeps the connections to the clusters alive.
    """
    editor, app, draft = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", pane.app, pane.session.draft
    copy = Path(tempfile.mkdtemp(prefix="hpctui-")) / draft.path.name
    write_text(copy, draft.text)
    with app.batch_update(), nullcontext() if app.is_headless else app.suspend():
        # bash becomes the editor, where some other shells would stay between it and our signal
        process = subprocess.Popen(["bash", "-c", f'{editor} "$1"', "bash", copy])
        try:
            code = await asyncio.to_thread(process.wait)
        except asyncio.CancelledError:  # hpctui is ending, and the editor must give the terminal back first
            process.terminate()
            process.wait()  # it blocks, so that a second cancellation cannot cut it short
            with suppress(BadInput):
                draft.change(lambda _: _taken_text(copy))
                draft.keep()
            raise
    text = _taken_text(copy)
    if code and text == draft.text:
        raise BadInput(f"`{editor}` ended with exit code {code}; $EDITOR names the editor to use")
    pane.change(lambda *_: text, pane.job or next(iter(jobs_of(text, pane.session.stem)), None))


def _taken_text(copy: Path) -> str:
    """Return the text of the editor's copy, and remove that. One that cannot be read stays, and the error names it."""
    text = read_text(copy)
    shutil.rmtree(copy.parent)
    return text
