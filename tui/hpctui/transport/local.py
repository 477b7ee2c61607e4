"""The login shell of this machine."""

import os
from collections.abc import Sequence
from pathlib import Path

from hpctui.model.errors import Unreachable
from hpctui.model.shell import quote
from hpctui.transport.login import LOGIN_SHELL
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


def restore_folder_and_path() -> str:
    """Return bash text that restores our folder and PATH, which a login profile may change.

    The PATH may be that of an activated environment.
    """
    try:
        folder = Path.cwd()
    except OSError as error:
        raise Unreachable(f"can't use the current folder: {error.strerror}") from error
    return f'export PATH={quote(os.environ.get("PATH") or os.defpath)}:"$PATH"; builtin cd -- {quote(str(folder))}'
