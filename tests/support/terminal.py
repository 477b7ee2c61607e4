"""hpctui as a real process in a pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager

from tests.support.waiting import eventually


class UserTerminal:
    def __init__(self, arguments):
        self.master, self.slave = os.openpty()
        self.resize(80, 24)
        self.before, self.shown = termios.tcgetattr(self.slave), b""
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hpctui", *arguments], stdin=self.slave, stdout=self.slave, stderr=self.slave,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env=os.environ | {"TERM": "xterm-256color"},
        )  # fmt: skip

    def resize(self, columns, lines):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def _has_shown(self, text, within=0):
        end = time.monotonic() + within
        while (
            text.encode() not in self.shown and select.select([self.master], [], [], max(0, end - time.monotonic()))[0]
        ):
            self.shown += os.read(self.master, 1 << 16)
        _, found, rest = self.shown.partition(text.encode())
        self.shown = rest if found else self.shown
        return found

    def sees(self, text):
        """Waits for the text, and forgets all that was shown up to it."""
        eventually(lambda: self._has_shown(text, 1), explain=lambda: self.shown[-2000:].decode(errors="replace"))

    def answers(self, keys, text):
        """Types the keys again and again until the text comes, as what is typed before a shell is up may be lost."""
        eventually(lambda: self.type(keys) or self._has_shown(text, 3), 40, lambda: self.shown[-2000:])

    def exit_code(self):
        eventually(lambda: self._has_shown("\0never") or self.process.poll() is not None, 40, lambda: self.shown)
        return self.process.returncode

    @property
    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.before


@contextmanager
def in_terminal(*arguments):
    terminal = UserTerminal(arguments)
    try:
        yield terminal
    finally:
        terminal.process.terminate()
        os.close(terminal.master)
        os.close(terminal.slave)
        terminal.process.wait()
