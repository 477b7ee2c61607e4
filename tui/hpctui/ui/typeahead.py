"""Keys that arrive together, as they do over a slow link, take effect one after the other."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from textual import events
from textual.app import App
from textual.dom import DOMNode

WIDGET_TIMEOUT = 1
"""Seconds to wait for a widget, which may have been removed meanwhile."""


class Typeahead:
    """A queue that delivers each key only once the one before it has taken effect.

    Textual hands each key to the focused widget without waiting for the key before it, which may move the focus. `/hu`
    would then hold and release a job, instead of filtering.
    """

    def __init__(self, app: App[None], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._keys: asyncio.Queue[events.Event] = asyncio.Queue()

    def enqueue(self, event: events.Event) -> bool:
        """Queue the event if it is a key or a paste from the terminal, and return whether it was."""
        if typed := isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._keys.put_nowait(event)
        return typed

    async def run(self) -> None:
        """Deliver the queued keys in order, until cancelled."""
        typing = False
        while True:
            key = await self._keys.get()
            path, focused = self._path(), self._app.focused
            if (
                isinstance(key, events.Key)
                and key.is_printable
                and focused
                and focused.check_consume_key(key.key, key.character)
            ):
                typing = True  # text goes to one widget, which keeps it in order
                await self._deliver(key)
                continue
            if typing:
                typing = False
                await _drain(path)
            await self._deliver(key)
            await _drain(path)  # the key has bubbled up to its binding
            await _drain(path)  # and so has any message that the binding posted
            await _drain(self._path())

    def _path(self) -> Sequence[DOMNode]:
        return (self._app.focused or self._app.screen).ancestors_with_self if self._app.screen_stack else ()


async def _drain(nodes: Sequence[DOMNode]) -> None:
    """Wait until each node has handled the messages that it has now."""
    for node in nodes:
        reached = asyncio.Event()
        if node.is_running and node.call_later(reached.set):
            with suppress(TimeoutError):
                async with asyncio.timeout(WIDGET_TIMEOUT):
                    await reached.wait()
