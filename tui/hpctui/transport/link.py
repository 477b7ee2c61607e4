"""The one login to a cluster, made when it is first needed and shared by everything that runs there."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from hpctui.model.errors import LoginFailed, Refused, Unreachable
from hpctui.model.prompts import Prompter
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport import choice, local
from hpctui.transport.login import Login, NoShell
from hpctui.transport.pipe import Pipe
from hpctui.transport.prompts import Interview
from hpctui.transport.requests import restore_folder_and_path
from hpctui.transport.shell import Shell, Taken
from hpctui.transport.terminal import Terminal
from hpctui.transport.together import run_in

MAX_BROKEN_LOGINS = 3
"""Logins in a row that may reach a server and give no shell. Each may have sent a push that nothing tells of."""


class Link:
    """Runs commands on one cluster, and logs in when that is needed.

    It keeps one login with up to two shells: the main one, and one for slow commands. After a login that was refused
    or needed a person, the next one waits for `allow_login`. Any other is repeated, but with keys alone.
    """

    def __init__(self, cluster: ClusterSettings, prompter: Prompter | None) -> None:
        self._cluster = cluster
        self._place = cluster.host or "this machine"
        self._prompter = prompter
        self._login: Login | None = None
        self._main_shell: asyncio.Task[Shell] | None = None
        self._slow_shell: asyncio.Task[Shell] | None = None
        self._first_shell: asyncio.Future[Shell] | None = None
        """During the first login: the main shell as soon as it can be sent a command, before it has answered."""
        self._shells: list[Shell] = []
        self._main_is_free = asyncio.Event()
        """Clear while a pipe has the only shell that the server allows."""
        self._main_is_free.set()
        self._login_blocked: str | None = None
        """Why the next login has to wait for the user."""
        self._login_allowed = True
        self._broken_logins = 0
        self._closed = False

    @property
    def connected(self) -> bool:
        """Whether the main shell is open."""
        return _is_open(self._main_shell)

    async def run(self, command: Command, *, slow: bool = False) -> Reply:
        """Run a command, and return its reply.

        Its timeout starts when its turn comes. `slow` sends it to a second shell, so that it does not hold up quick
        ones.
        """
        if not (self._cluster.host or self._cluster.setup) and (reply := await local.early_reply(command)):
            return reply
        while True:
            with suppress(Taken):
                reply = None if slow else await self._run_at_login(command)
                return reply or await run_in(await self._shell(slow), command)

    @asynccontextmanager
    async def pipe(self, command: Command, *, alongside: bool = False) -> AsyncIterator[Pipe]:
        """Start a command whose input and output flow as raw bytes, and yield its pipe. Leaving ends its input.

        It uses up the shell for slow commands, which get another, or share the main one. Where the server allows only
        one session, all other commands wait for it; or, with `alongside`, it is refused.
        """
        pipe = None
        while not pipe:
            self._retry_slow_shell()
            with suppress(Taken):
                shell = await self._shell(slow=True)
                if alongside and _holds(self._main_shell, shell):
                    raise Refused(f"{self._place} allows no further session on this login")
                pipe = await shell.pipe(command)
        if _holds(self._slow_shell, shell):
            self._slow_shell = None
        if is_main := _holds(self._main_shell, shell):
            self._main_is_free.clear()
        try:
            yield pipe
        finally:
            try:
                await self._close_shells([shell])
            finally:
                self._retry_slow_shell()
                if is_main:
                    self._main_is_free.set()

    async def terminal(self, script: str, size: os.terminal_size) -> Terminal:
        """Start a script in a terminal, after the login profile and the setup lines, on the login that is open.

        It goes by a private file, as other users can read a command's words, and setup lines may hold secrets.
        """
        text = "\n".join(['rm -f -- "$0"', "{ true", *self._setup, "} >/dev/null 2>&1 </dev/null", script])
        saving = Command('file=$(mktemp) && cat >"$file" && echo "$file"', stdin=text.encode(errors="surrogateescape"))
        path = (await self.run(saving)).checked().text.strip()
        assert self._login
        return await self._login.open_terminal(["bash", "-l", path], size)

    @property
    def _setup(self) -> tuple[str, ...]:
        return self._cluster.setup if self._cluster.host else (restore_folder_and_path(), *self._cluster.setup)

    def expect_slow_command(self) -> None:
        """Begin to open the shell for slow commands, which takes some round trips. This never logs in."""
        if self._main_shell and self.connected and self._main_is_free.is_set() and not self._closed:
            self._begin_slow_shell(self._main_shell.result())

    def allow_login(self) -> None:
        """Let the next `run` try one more login. This has no effect while the link is connected or connecting."""
        self._login_allowed = not self.connected and not _is_opening(self._main_shell)

    async def close(self) -> None:
        """Stop whatever is running, and log out. A closed link stays closed."""
        self._closed = True
        openings = [task for task in (self._main_shell, self._slow_shell) if task]
        for task in openings:
            task.cancel()
        await asyncio.gather(*openings, return_exceptions=True)
        await self._disconnect()

    async def _run_at_login(self, command: Command) -> Reply | None:
        """Send a command while the first shell starts, which spares a round trip. Return None if it has to wait.

        It may then run although the login fails. The first commands only look around; those at a later login may not.
        """
        if not self._main_shell and not self._closed:
            self._first_shell = asyncio.get_running_loop().create_future()
            self._main_shell = asyncio.create_task(self._open_main_shell())
            self._main_shell.add_done_callback(_has_failed)
        first, opening = self._first_shell, self._main_shell
        if not first or not opening or opening.done():
            return None
        await asyncio.wait([first, opening], return_when=asyncio.FIRST_COMPLETED)
        try:
            reply = await run_in(first.result(), command) if first.done() else None
        except Unreachable:
            await self._wait_for_shell(opening)  # which raises the cause, if the shell did not start
            raise
        await self._wait_for_shell(opening)
        return reply

    async def _shell(self, slow: bool) -> Shell:
        """Return the main shell or the one for slow commands, which is opened if need be."""
        await self._main_is_free.wait()
        if self._closed:
            raise Unreachable(f"the link to {self._place} is closed")
        if not _is_open(self._main_shell) and not _is_opening(self._main_shell):
            self._first_shell, self._main_shell = None, asyncio.create_task(self._open_main_shell())
        shell = await self._wait_for_shell(self._main_shell)
        if slow and not self._closed:
            self._begin_slow_shell(shell)
            shell = await self._wait_for_shell(self._slow_shell)
        return shell

    def _begin_slow_shell(self, main_shell: Shell) -> None:
        if not _is_open(self._slow_shell) and not _is_opening(self._slow_shell):
            self._slow_shell = asyncio.create_task(self._open_slow_shell(main_shell))
            self._slow_shell.add_done_callback(_has_failed)

    def _retry_slow_shell(self) -> None:
        """Have the next slow command ask for a shell of its own again, if the last was refused one."""
        if self._slow_shell and _is_open(self._slow_shell) and _holds(self._main_shell, self._slow_shell.result()):
            self._slow_shell = None

    async def _wait_for_shell(self, opening: asyncio.Task[Shell] | None) -> Shell:
        """Wait for a shell that is being opened. If this caller is cancelled, the login goes on for the others."""
        assert opening
        opening.add_done_callback(_has_failed)  # So that a failure is not logged when all callers have left.
        if not opening.done():
            await asyncio.wait([opening])
        if opening.cancelled():
            raise Unreachable(f"the link to {self._place} is closed")
        return opening.result()

    async def _open_main_shell(self) -> Shell:
        attended, self._login_allowed = self._login_allowed, False
        if attended:
            self._broken_logins = 0
        if self._broken_logins >= MAX_BROKEN_LOGINS:
            raise LoginFailed(f"{MAX_BROKEN_LOGINS} logins in a row to {self._place} broke off, so no more are tried")
        try:
            shell = await self._log_in_and_open(attended)
        except NoShell:
            self._broken_logins += bool(self._cluster.host)
            raise
        self._broken_logins = 0
        return shell

    async def _log_in_and_open(self, attended: bool) -> Shell:
        if self._login and await self._login.alive():
            await self._close_shells([shell for shell in self._shells if not shell.alive])
            return await self._open(self._login, reopening=True)
        login = await self._log_in(attended, borrow=True)
        try:
            return await self._open(login)
        except NoShell:
            if not login.borrowed:
                raise
        # The user's master may have no session to spare, and then ssh too logs in anew.
        return await self._open(await self._log_in(attended, borrow=False))

    async def _open_slow_shell(self, main_shell: Shell) -> Shell:
        """Open the shell for slow commands, or return the main one if no second one can be had."""
        await self._close_shells([shell for shell in self._shells if not shell.alive])
        for again in (False, True):  # the server may still be counting the shell that a pipe has just used up
            with suppress(Unreachable):
                if self._login:
                    return await self._open(self._login, reopening=again)
        return main_shell

    async def _open(self, login: Login, *, reopening: bool = False) -> Shell:
        if reopening and self._cluster.host:
            # A server that allows one session takes a moment to notice that the last one has ended.
            await asyncio.sleep(0.2)
        shell = Shell(await login.open(), self._place)
        self._shells.append(shell)
        if self._first_shell and not (self._first_shell.done() or self._setup or login.borrowed):
            self._first_shell.set_result(shell)
        try:
            await shell.start(self._setup)
        except Unreachable:
            await self._close_shells([shell])
            raise
        return shell

    async def _log_in(self, attended: bool, *, borrow: bool) -> Login:
        await self._disconnect()
        if self._login_blocked and not attended:
            raise LoginFailed(self._login_blocked)
        self._login_blocked = None
        needs_user = f"the connection to {self._place} is down, and logging in again needs your answer"
        with closing(Interview(self._prompter, attended=attended)) as interview:
            try:
                self._login = await choice.log_in(self._cluster, interview, borrow=borrow)
            except LoginFailed as error:
                self._login_blocked = str(error) if attended else f"{needs_user} ({error})"
                raise LoginFailed(self._login_blocked) from error
            except Unreachable as error:
                self._broken_logins += interview.authenticating
                if interview.needed_person:
                    self._login_blocked = f"{error}; logging in again needs your answer"
                raise
        if interview.needed_person:
            self._login_blocked = needs_user
        return self._login

    async def _close_shells(self, shells: list[Shell]) -> None:
        await asyncio.gather(*(shell.close() for shell in shells))
        self._shells = [shell for shell in self._shells if shell not in shells]

    async def _disconnect(self) -> None:
        """End the shells and the login. The login's end does not wait for theirs, which would cost a round trip."""
        await asyncio.gather(self._close_shells(list(self._shells)), *([self._login.close()] if self._login else ()))
        self._login = None


def _has_failed(opening: asyncio.Task[Shell]) -> bool:
    return opening.cancelled() or opening.exception() is not None


def _is_opening(opening: asyncio.Task[Shell] | None) -> bool:
    return opening is not None and not opening.done()


def _is_open(opening: asyncio.Task[Shell] | None) -> bool:
    return opening is not None and opening.done() and not _has_failed(opening) and opening.result().alive


def _holds(opening: asyncio.Task[Shell] | None, shell: Shell) -> bool:
    return opening is not None and opening.done() and not _has_failed(opening) and opening.result() is shell
