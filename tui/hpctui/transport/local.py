"""The login shell of this machine."""

import os
from pathlib import Path

from hpctui.model.errors import Unreachable
from hpctui.model.shell import quote
from hpctui.transport.login import LOGIN_SHELL
from hpctui.transport.process import Subprocess


class ThisMachine:
    async def open(self) -> Subprocess:
        return await Subprocess.start(*LOGIN_SHELL)

    async def alive(self) -> bool:
        return True

    async def close(self) -> None:
        pass


def surroundings() -> str:
    """Bash text that brings back what a profile may change: our folder, and the PATH of an activated environment."""
    try:
        folder = Path.cwd()
    except OSError as error:
        raise Unreachable(f"can't use the current folder: {error.strerror}") from error
    return f'export PATH={quote(os.environ.get("PATH") or os.defpath)}:"$PATH"; builtin cd -- {quote(str(folder))}'
