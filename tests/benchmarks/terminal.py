"""A program in a pseudo-terminal, seen from outside: its screen, its bytes, its CPU time and its memory."""

import fcntl
import os
import pty
import re
import select
import struct
import termios
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyte

COLUMNS, LINES = 120, 36
DOWN, UP, ESCAPE, ENTER, CTRL_R = "\x1b[B", "\x1b[A", "\x1b", "\r", "\x12"
JOB = re.compile(r"bj\d{6}")
# pyte would print these: the kitty keyboard protocol, and queries for modes.
_UNKNOWN = re.compile(rb"\x1b\[[<>=][0-9;]*[a-zA-Z]|\x1b\[\?[0-9;]*(\$p|u)")
now = time.time
"""The wall clock, which the node's jobs share."""


def gated(command):
    """Shell text that waits for enter, so that getting onto the node is not part of the launch."""
    return f"export TERM=xterm-256color COLORTERM=truecolor; echo ready; read -r _; exec {command}"


class Terminal:
    def __init__(self, argv):
        """`argv` runs `gated` text."""
        self.screen = pyte.Screen(COLUMNS, LINES)
        self._stream = pyte.ByteStream(self.screen)
        self.bytes = 0
        self._pid, self._fd = pty.fork()
        if not self._pid:
            os.execvp(argv[0], argv)
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        self.sees("ready")
        self.process = [psutil.Process(self._pid), *psutil.Process(self._pid).children(recursive=True)][-1]
        self.launched = self.press(ENTER)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        os.close(self._fd)
        os.waitpid(self._pid, 0)

    def press(self, keys):
        sent = now()
        os.write(self._fd, keys.encode())
        return sent

    def watch(self, seconds, until=lambda: False):
        """Returns when the bytes that made `until` true arrived, or None."""
        end = now() + seconds
        while (left := end - now()) > 0 and select.select([self._fd], [], [], left)[0]:
            seen = None
            for arrived, data in self._burst():
                self.bytes += len(data)
                self._stream.feed(_UNKNOWN.sub(b"", data))
                seen = seen or (arrived if until() else None)
            if seen:
                return seen
        return None

    def _burst(self):
        """All is read before any is parsed, since the emulator is slower than the programs."""
        chunks, end = [], now() + 0.3
        while now() < end and select.select([self._fd], [], [], 0.03)[0]:
            try:
                data = os.read(self._fd, 1 << 16)
            except OSError:
                raise RuntimeError(f"the program ended:\n{self.text}\n{chunks}") from None
            chunks.append((now(), data))
        return chunks

    def wait(self, condition):
        if seen := now() if condition() else self.watch(120, condition):
            return seen
        raise TimeoutError(self.text)

    def sees(self, pattern):
        return self.wait(lambda: re.search(pattern, self.text))

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(LINES))
        return "\n".join("".join(row[x].data or " " for x in range(COLUMNS)) for row in rows)

    def jobs(self):
        """The name and the highlight of each job on the screen, by its place."""
        found = {}
        for y, line in enumerate(self.text.split("\n")):
            if match := JOB.search(line):
                cell = self.screen.buffer[y][match.start()]
                found[y, match.start()] = (match[0], cell.bg, cell.reverse)
        return found

    def time_key(self, key):
        """Seconds until a job's row changes. A clock, or a repaint of the same rows, does not count."""
        before = self.jobs()
        sent = self.press(key)
        return self.wait(lambda: any(before.get(at, job) != job for at, job in self.jobs().items())) - sent

    def cpu(self):
        """Seconds used by the program and all that it started, whether that has ended or not."""
        total = 0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory(self, which="VmRSS"):
        """In MB; VmHWM is the peak."""
        return (
            int(re.search(rf"{which}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024 / 1e6
        )
