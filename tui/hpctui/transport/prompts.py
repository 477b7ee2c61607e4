"""What a login asks of the user."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from hpctui.model.errors import LoginFailed
from hpctui.model.prompts import Prompter, Question
from hpctui.model.text import printable, printable_lines
from hpctui.transport.login import LOGIN_TIMEOUT


class Interview:
    """Puts the questions of a login to the user. A question that gets no answer ends the login."""

    def __init__(self, prompter: Prompter | None, on_answer: Callable[[], None]) -> None:
        self._prompter = prompter
        self._on_answer = on_answer
        self._deadline: asyncio.Timeout | None = None

    @property
    def possible(self) -> bool:
        """Whether there is a user to ask."""
        return self._prompter is not None

    async def ask(self, host: str, text: str, *, secret: bool = True) -> str:
        """Return the user's answer, or raise LoginFailed if there is none."""
        text = printable_lines(text.replace("\r", "").strip())
        if not self._prompter:
            raise LoginFailed(f'{host} asks "{printable(text)}", and there is no terminal to answer on')
        with self._clock_stopped():
            answer = await self._prompter.ask(Question(host, text, secret))
        if answer is None:
            raise LoginFailed(f"the login to {host} was cancelled")
        self._on_answer()
        return answer

    async def confirm(self, host: str, text: str) -> bool:
        """Whether the user answers yes. With no user to ask, the answer is no."""
        question = Question(host, printable_lines(text.replace("\r", "").strip()))
        with self._clock_stopped():
            return self._prompter is not None and await self._prompter.confirm(question)

    async def trust(self, host: str, text: str) -> None:
        """Ask the user to accept the unknown host key that `text` describes, and raise LoginFailed unless they do."""
        if not self._prompter:
            raise LoginFailed(f"the host key of {host} is unknown; log in once from a terminal to check it")
        if not await self.confirm(host, text):
            raise LoginFailed(f"the host key of {host} was not accepted")

    @asynccontextmanager
    async def deadline(self, seconds: float) -> AsyncIterator[None]:
        """Limit the time that the server may take. The clock stops while the user is being asked."""
        async with asyncio.timeout(seconds) as self._deadline:
            try:
                yield
            finally:
                self._deadline = None

    def extend(self, seconds: float | None) -> None:
        """Move the current deadline to `seconds` from now, or suspend it if that is None."""
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(seconds and asyncio.get_running_loop().time() + seconds)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self.extend(None)
        try:
            yield
        finally:
            self.extend(LOGIN_TIMEOUT)
