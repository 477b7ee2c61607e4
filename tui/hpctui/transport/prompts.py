"""What a login asks of the user."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from hpctui.model.errors import LoginFailed
from hpctui.model.prompts import Prompter, Question
from hpctui.model.text import printable, printable_lines
from hpctui.transport.login import LOGIN_TIMEOUT


class Interview:
    """The questions of a login. One that gets no answer ends it."""

    def __init__(self, prompter: Prompter | None, on_answer: Callable[[], None]) -> None:
        self._prompter = prompter
        self._on_answer = on_answer
        self._deadline: asyncio.Timeout | None = None

    @property
    def possible(self) -> bool:
        return self._prompter is not None

    async def ask(self, host: str, text: str, *, secret: bool = True) -> str:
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
        question = Question(host, printable_lines(text.replace("\r", "").strip()))
        with self._clock_stopped():
            return self._prompter is not None and await self._prompter.confirm(question)

    async def trust(self, host: str, text: str) -> None:
        """Returns only if the user accepts the unknown host key that `text` describes."""
        if not self._prompter:
            raise LoginFailed(f"the host key of {host} is unknown; log in once from a terminal to check it")
        if not await self.confirm(host, text):
            raise LoginFailed(f"the host key of {host} was not accepted")

    @asynccontextmanager
    async def deadline(self, seconds: float) -> AsyncIterator[None]:
        """A time limit for the server, which does not run while the user is being asked."""
        async with asyncio.timeout(seconds) as self._deadline:
            try:
                yield
            finally:
                self._deadline = None

    def extend(self, seconds: float | None) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(seconds and asyncio.get_running_loop().time() + seconds)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self.extend(None)
        try:
            yield
        finally:
            self.extend(LOGIN_TIMEOUT)
