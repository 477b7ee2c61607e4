"""Quitting, with a question first if an action is still under way."""

from textual.app import App
from textual.worker import get_current_worker

from hpctui.ui.dialogs.confirm import Confirm

_UNDER_WAY = "under way"
_QUIT = "Quit before this is done?"


def mark_under_way(what: str) -> None:
    """Mark the calling worker as doing what the user asked for, so that quitting asks before it cuts that short."""
    worker = get_current_worker()
    worker.group, worker.description = _UNDER_WAY, what


async def quit_or_ask(app: App[None]) -> None:
    """Quit, but ask first if work that the user asked for is unfinished."""
    unfinished = [worker.description for worker in app.workers if worker.group == _UNDER_WAY]
    asking = isinstance(app.screen, Confirm) and app.screen.heading == _QUIT
    agreed = await app.push_screen_wait(Confirm(_QUIT, unfinished)) if unfinished and not asking else True
    if agreed:
        app.exit()
