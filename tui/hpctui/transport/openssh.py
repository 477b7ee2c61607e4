"""Logs in with the system's ssh. Every shell goes through a master: the user's if one is up, or else our own."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack

from hpctui.model.errors import Unreachable
from hpctui.model.shell import words
from hpctui.transport import LOGIN_SHELL
from hpctui.transport.askpass import AskpassProgram, watching_options
from hpctui.transport.host_config import HostConfig, ssh_command
from hpctui.transport.login import LOGIN_TIMEOUT
from hpctui.transport.process import Subprocess, capture
from hpctui.transport.prompts import Interview
from hpctui.transport.terminal import ProcessTerminal

# Ends ssh when our end of its stdin closes. `ssh -N` reads no stdin, so it would not notice that we were killed.
_END_WITH_STDIN = ("sh", "-c", 'exec 3<&0; (read _; kill 0) <&3 >/dev/null 2>&1 & exec "$@" </dev/null 3<&-', "sh")


def _options(**values: object) -> list[str]:
    return [f"-o{key}={value}" for key, value in values.items()]


_PLAIN = ("-T", "-x", "-a", *_options(ClearAllForwardings="yes", RemoteCommand="none", PermitLocalCommand="no"))
# When the master is refused a session, ssh would log in anew. A proxy that fails prevents it.
_NO_NEW_LOGIN = _options(ControlMaster="no", ProxyCommand="false", BatchMode="yes")


class MasterLogin:
    """The `Login` that opens its shells through the socket of an ssh ControlMaster."""

    def __init__(self, host: str, ssh_config: str | None, socket: str, cleanup: AsyncExitStack | None) -> None:
        self.borrowed = cleanup is None
        self._host = host
        self._ssh_config = ssh_config
        self._socket = socket.replace("%", "%%")
        self._cleanup = cleanup or AsyncExitStack()

    async def open(self) -> Subprocess:
        return await Subprocess.start(*self.command(*_PLAIN, *_NO_NEW_LOGIN), *LOGIN_SHELL)

    async def open_terminal(self, command: Sequence[str], size: os.terminal_size) -> ProcessTerminal:
        options = [*_PLAIN, *_NO_NEW_LOGIN, "-tt", "-enone", *_options(LogLevel="QUIET")]
        return await ProcessTerminal.start(size, *self.command(*options), words(command))

    async def alive(self) -> bool:
        return not (await capture(*self.command("-O", "check"))).code

    async def close(self) -> None:
        await self._cleanup.aclose()

    def command(self, *options: str) -> list[str]:
        """Return the arguments that run ssh through this master's socket."""
        return ssh_command(self._host, self._ssh_config, "-S", self._socket, *options)


async def users_master(destination: HostConfig, ssh_config: str | None) -> MasterLogin | None:
    """Return the user's own master for a host, if one is up."""
    socket = destination.get("controlpath")
    master = MasterLogin(destination.alias, ssh_config, socket, None)
    return master if socket and await master.alive() else None


async def log_in(host: str, destination: HostConfig, ssh_config: str | None, interview: Interview) -> MasterLogin:
    """Log in, and return a master of our own."""
    cleanup = AsyncExitStack()
    try:
        program = AskpassProgram(destination, interview, cleanup)
        ready = program.folder / "master"
        master = MasterLogin(host, ssh_config, str(ready), cleanup)
        process = await program.start(*_END_WITH_STDIN, *master.command(*_login_options(destination, interview)))
        async with interview.deadline(LOGIN_TIMEOUT):
            while process.running and not ready.exists():
                await asyncio.sleep(0.02)
        if not process.running:
            raise await program.failure() or Unreachable(f"can't reach {host}: ssh ended without a word")
    except BaseException as error:
        await cleanup.aclose()
        if isinstance(error, OSError):
            raise Unreachable(f"can't reach {host}: {str(error) or 'it did not answer in time'}") from error
        raise
    return master


def _login_options(destination: HostConfig, interview: Interview) -> list[str]:
    options = _options(
        ControlMaster="yes",
        ControlPersist="no",
        NumberOfPasswordPrompts=1,
        ServerAliveInterval=destination.keepalive,
        StrictHostKeyChecking=destination.host_key_checking,
    )
    # Also given here, as a temporary folder may not allow the programs in it to run.
    return ["-N", *_PLAIN, *options, *watching_options(interview)]
