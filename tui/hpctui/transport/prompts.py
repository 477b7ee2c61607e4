"""What one login asks of the user, and tells them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

from hpctui.model.errors import LoginFailed
from hpctui.model.prompts import Notice, Prompter, Question, log_notice
from hpctui.model.text import printable, printable_lines
from hpctui.transport.login import LOGIN_TIMEOUT


class Interview:
    """Puts the questions and notices of one login to the user, and notes whether it needed them.

    A question that gets no answer ends the login. So does any question of a login that is not `attended`, which means
    that the user did not ask for it.
    """

    def __init__(self, prompter: Prompter | None, *, attended: bool = True) -> None:
        self.attended = attended
        self.needed_person = False
        """Whether anything was asked, or may have been asked by other means, such as a push to a phone."""
        self.authenticating = False
        """Whether a server has begun to check who we are, and has not let us in."""
        self._prompter = prompter if attended else None
        self._show = prompter.show if prompter else log_notice
        self._deadline: asyncio.Timeout | None = None
        self._notices = ExitStack()
        self._told: list[str] = []
        self._over = False

    @property
    def possible(self) -> bool:
        """Whether there is a user to ask."""
        return self._prompter is not None

    def note_person(self) -> None:
        """Note that the login takes a step which may need a person."""
        self.needed_person = True

    def authentication_began(self) -> None:
        """Note that a server has been reached, and give it time to check who we are."""
        self.authenticating = True
        self.extend(LOGIN_TIMEOUT)

    def authentication_ended(self) -> None:
        """Note that a server has let us in."""
        self.authenticating = False

    def tell(self, host: str, text: str) -> None:
        """Show text that takes no answer, unless it has just been shown, and give the user time to act on it."""
        if (text := _tidy(text)) and text not in self._told and self.attended and not self._over:
            self._told.append(text)
            self._notices.enter_context(self._show(Notice(host, text)))
            if self._deadline and self._deadline.when():
                self.extend(LOGIN_TIMEOUT)

    def close(self) -> None:
        """Take back the notices, as the login has ended."""
        self._over = True
        self._notices.close()

    async def ask(self, host: str, text: str, *, secret: bool = True) -> str:
        """Return the user's answer, or raise LoginFailed if there is none."""
        self.note_person()
        if not self._prompter:
            raise LoginFailed(f'{host} asks "{printable(_tidy(text))}", and there is no terminal to answer on')
        with self._clock_stopped():
            answer = await self._prompter.ask(self._question(host, text, secret))
        if answer is None:
            raise LoginFailed(f"the login to {host} was cancelled")
        return answer

    async def confirm(self, host: str, text: str) -> bool:
        """Whether the user answers yes. With no user to ask, the answer is no."""
        with self._clock_stopped():
            return self._prompter is not None and await self._prompter.confirm(self._question(host, text, False))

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

    def _question(self, host: str, text: str, secret: bool) -> Question:
        self._notices.close()
        told, self._told = self._told, []
        return Question(host, _tidy(text), secret, "\n".join(told))

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self.extend(None)
        try:
            yield
        finally:
            self.extend(LOGIN_TIMEOUT)


def _tidy(text: str) -> str:
    return printable_lines(text.replace("\r", "").rstrip().lstrip("\n"))
