"""A command that is started on this machine while hpctui still loads, as it is likely to be asked for soon.

It runs just as it would over a link, but in a login shell of its own. This module loads before all the others, so
that the login profile runs while they do.
"""

import atexit
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile

from hpctui.transport import LOGIN_SHELL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hpctui.model.shell import Command

FRESH_SECONDS = 10
"""Seconds from a command's start in which it may stand for a new one."""

_begun: dict["Command", "HeadStart"] = {}


class HeadStart:
    """A login shell for one command. It writes to files, as nothing would empty a pipe meanwhile."""

    def __init__(self) -> None:
        self.token, self.began = "", time.monotonic()
        self._outputs = stdout, stderr = TemporaryFile(), TemporaryFile()  # noqa: SIM115 - `output` closes them
        self._shell = subprocess.Popen(
            LOGIN_SHELL, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True
        )
        atexit.register(self.stop)

    def begin(self, command: "Command") -> None:
        """Have the shell run a command that changes nothing, and then end."""
        from hpctui.transport import requests

        assert self._shell.stdin
        self.token = requests.new_token()
        with self._shell.stdin as stdin:
            stdin.write(requests.opening() + requests.source(requests.new_token(), requests.restore_folder_and_path()))
            stdin.write(requests.run(self.token, command) + b'builtin wait "$_hpctui_group"\n')
        _begun[command] = self

    def wait(self) -> None:
        """Wait for the shell to end."""
        self._shell.wait()

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Yield the shell's stdout (stream 0) and stderr (stream 1) in pieces, once."""
        for stream, file in enumerate(self._outputs):
            with file:
                file.seek(0)
                while piece := file.read(1 << 20):
                    yield stream, piece

    def stop(self) -> None:
        """End the shell and its command, if they still run."""
        if self._shell.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._shell.pid, signal.SIGTERM)


def take(command: "Command") -> HeadStart | None:
    """Return the head start of this very command, if it has a fresh one. Each is given out once."""
    found = _begun.pop(command, None)
    return found if found and time.monotonic() - found.began < FRESH_SECONDS else None
