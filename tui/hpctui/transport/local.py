"""The login shell of this machine."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from hpctui.model.shell import Command, Reply
from hpctui.transport import LOGIN_SHELL, head_start
from hpctui.transport.frames import Frame
from hpctui.transport.process import Subprocess
from hpctui.transport.terminal import ProcessTerminal


class LocalLogin:
    """The `Login` for this machine, which needs no connection."""

    borrowed = False

    async def open(self) -> Subprocess:
        return await Subprocess.start(*LOGIN_SHELL)

    async def open_terminal(self, command: Sequence[str], size: os.terminal_size) -> ProcessTerminal:
        return await ProcessTerminal.start(size, *command)

    async def alive(self) -> bool:
        return True

    async def close(self) -> None:
        pass


async def early_reply(command: Command) -> Reply | None:
    """Return the reply of a command that had a head start, or None if it had none or did not come to its end."""
    if not (early := head_start.take(command)):
        return None
    frame = Frame(early.token)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(early.wait), command.timeout)
            for stream, piece in early.output():
                await frame.feed(stream, piece)
    finally:
        early.stop()
    return frame.reply()
