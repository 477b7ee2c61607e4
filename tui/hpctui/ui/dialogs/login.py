"""A login's questions, asked in dialogs, and its notices, shown in toasts."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from textual.app import App, ComposeResult
from textual.notifications import Notification, Notify
from textual.widgets import Input, Static

from hpctui.model.prompts import Notice, Question
from hpctui.ui.dialogs.confirm import Confirm
from hpctui.ui.dialogs.dialog import Dialog, Lines
from hpctui.ui.fields import TextField

T = TypeVar("T")
NOTICE_LINGER = 5
"""Seconds for which a notice stays after its login has ended, so that the banner of a quick one can be read."""


class LoginDialog(Dialog[str]):
    """A dialog that asks one question of a login, such as a password."""

    AUTO_FOCUS = "Input"
    KEYS = {"enter": "send"}

    def __init__(self, question: Question) -> None:
        super().__init__(f"Log in to {question.host}")
        self.question = question

    def body(self) -> ComposeResult:
        yield Lines([*filter(None, [self.question.context]), self.question.text])
        yield TextField(password=self.question.secret)
        yield Static()

    def on_mount(self) -> None:
        self.query_one(Lines).anchor()  # the question comes last, and a banner may be long

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.is_active:
            self.dismiss(event.value)


class DialogPrompter:
    """The prompter that asks a login's questions in dialogs.

    It asks one at a time, so that a secret is never typed into another host's dialog.
    """

    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._turn = asyncio.Lock()
        self._lingering: list[Notification] = []

    @contextmanager
    def show(self, notice: Notice) -> Iterator[None]:
        """Keep a toast up for as long as the login waits. Unlike a dialog, it takes no keys from another login's."""
        toast = Notification(notice.text, f"Logging in to {notice.host}", timeout=24 * 3600, markup=False)
        self._app.post_message(Notify(toast))
        try:
            yield
        finally:
            self._lingering.append(toast)
            asyncio.get_running_loop().call_later(NOTICE_LINGER, self._remove_lingering)

    def _remove_lingering(self) -> None:
        while self._lingering:
            self._app.call_later(self._app._unnotify, self._lingering.pop())

    async def ask(self, question: Question) -> str | None:
        """Return the typed answer, or None if the user backed out."""
        return await self._show(LoginDialog(question))

    async def confirm(self, question: Question) -> bool:
        """Return whether the user trusts the host."""
        return bool(await self._show(Confirm(f"Trust {question.host}?", [question.text])))

    async def _show(self, dialog: Dialog[T]) -> T | None:
        async with self._turn:
            self._remove_lingering()  # they would cover the dialog
            answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

            def answered(value: T | None) -> None:
                if not answer.done():
                    answer.set_result(value)

            self._app.call_later(self._app.push_screen, dialog, answered)
            try:
                return await answer
            except asyncio.CancelledError:
                if self._app.is_running and dialog in self._app.screen_stack[-1:]:
                    dialog.dismiss()
                raise
