"""The one login to a cluster, made when it is first needed and shared by everything that runs there."""

import asyncio
import importlib
from contextlib import suppress

from hpctui.model.errors import LoginFailed, Unreachable
from hpctui.model.prompts import Prompter
from hpctui.model.settings import ClusterSettings
from hpctui.model.shell import Command, Reply
from hpctui.transport import local
from hpctui.transport.login import Login
from hpctui.transport.prompts import Interview
from hpctui.transport.shell import Shell


class Link:
    def __init__(self, cluster: ClusterSettings, prompter: Prompter | None) -> None:
        self._cluster = cluster
        self._place = cluster.host or "this machine"
        self._interview = Interview(prompter, self._note_answer)
        self._connection: Login | None = None
        self._first: asyncio.Task[Shell] | None = None
        self._second: asyncio.Task[Shell] | None = None
        self._shells: list[Shell] = []
        self._barred: str | None = None
        """Why the next login has to wait for the user."""
        self._allowed = False
        self._closed = False

    @property
    def connected(self) -> bool:
        return _is_open(self._first)

    async def run(self, command: Command, *, slow: bool = False) -> Reply:
        """Runs a command, whose time starts when its turn comes. `slow` keeps it out of the way of quick ones."""
        if self._closed:
            raise Unreachable(f"the link to {self._place} is closed")
        if not _is_open(self._first) and not _is_opening(self._first):
            self._first = asyncio.create_task(self._open_first())
        shell = await self._share(self._first)
        if slow and not self._closed:
            if not _is_open(self._second) and not _is_opening(self._second):
                self._second = asyncio.create_task(self._open_second(shell))
            shell = await self._share(self._second)
        return await shell.run(command)

    def allow_login(self) -> None:
        """Lets the next `run` try one more login. It grants nothing while the link is up or on its way up."""
        self._allowed = not self.connected and not _is_opening(self._first)

    async def close(self) -> None:
        """Stops whatever is running. A closed link stays closed."""
        self._closed = True
        openings = [task for task in (self._first, self._second) if task]
        for task in openings:
            task.cancel()
        await asyncio.gather(*openings, return_exceptions=True)
        await self._disconnect()

    async def _share(self, opening: asyncio.Task[Shell] | None) -> Shell:
        """A caller that is cancelled leaves the login to the others."""
        assert opening
        opening.add_done_callback(_has_failed)  # So that a failure is not logged when all callers have left.
        if not opening.done():
            await asyncio.wait([opening])
        if opening.cancelled():
            raise Unreachable(f"the link to {self._place} is closed")
        return opening.result()

    async def _open_first(self) -> Shell:
        allowed, self._allowed = self._allowed, False
        if self._connection and await self._connection.alive():
            await self._close_shells([shell for shell in self._shells if not shell.alive])
            return await self._open(self._connection, patient=True)
        await self._disconnect()
        if self._barred and not allowed:
            raise LoginFailed(self._barred)
        self._barred = None
        try:
            self._connection = await self._log_in()
        except LoginFailed as error:
            self._barred = str(error)
            raise
        return await self._open(self._connection)

    async def _open_second(self, first: Shell) -> Shell:
        await self._close_shells([shell for shell in self._shells if not shell.alive])
        if self._connection:
            with suppress(Unreachable):
                return await self._open(self._connection)
        return first

    async def _open(self, connection: Login, *, patient: bool = False) -> Shell:
        if patient and self._cluster.host:
            # A server that allows one session takes a moment to notice that the last one has ended.
            await asyncio.sleep(0.2)
        setup = self._cluster.setup if self._cluster.host else (local.surroundings(), *self._cluster.setup)
        shell = Shell(await connection.open(), self._place)
        self._shells.append(shell)
        try:
            await shell.start(setup)
        except Unreachable:
            await self._close_shells([shell])
            raise
        return shell

    async def _log_in(self) -> Login:
        cluster = self._cluster
        if cluster.host is None:
            return local.ThisMachine()
        # Importing asyncssh takes long enough to stall the screen.
        name = "builtin.login" if cluster.transport == "asyncssh" else "openssh"
        module = await asyncio.to_thread(importlib.import_module, f"hpctui.transport.{name}")
        connection: Login = await module.log_in(cluster.host, cluster.ssh_config, self._interview)
        return connection

    def _note_answer(self) -> None:
        self._barred = f"the connection to {self._place} is down, and logging in again needs your answer"

    async def _close_shells(self, shells: list[Shell]) -> None:
        await asyncio.gather(*(shell.close() for shell in shells))
        self._shells = [shell for shell in self._shells if shell not in shells]

    async def _disconnect(self) -> None:
        await self._close_shells(list(self._shells))
        if self._connection:
            await self._connection.close()
            self._connection = None


def _has_failed(opening: asyncio.Task[Shell]) -> bool:
    return opening.cancelled() or opening.exception() is not None


def _is_opening(opening: asyncio.Task[Shell] | None) -> bool:
    return opening is not None and not opening.done()


def _is_open(opening: asyncio.Task[Shell] | None) -> bool:
    return opening is not None and opening.done() and not _has_failed(opening) and opening.result().alive
