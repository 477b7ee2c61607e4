"""Textual's link to the terminal, changed so that it rests while no key comes, answers soon, and takes any bytes."""

import os
import time
from codecs import getincrementaldecoder
from select import select
from threading import Event
from typing import Any

import textual.screen
from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

from hpctui.ui.first_screen import OTHER_SCREEN

_LAST_REPORTS_SECONDS = 0.1
"""How long reports of the mouse may still come once the terminal is told to stop. Textual then discards them."""

# A key that comes just after a repaint waits for the next frame, and Textual has 60 a second. Its variable for that,
# TEXTUAL_FPS, would be passed on to jobs.
textual.screen.UPDATE_PERIOD = 1 / 250  # type: ignore[misc]


class _WakingEvent(Event):
    """An event whose `set` also makes `bell` readable, and so ends a `select`."""

    def __init__(self) -> None:
        super().__init__()
        self.bell, self._ringing = os.pipe()

    def set(self) -> None:
        super().set()
        os.write(self._ringing, b"!")


class TerminalDriver(LinuxDriver):
    """The dashboard's driver.

    Textual's own wakes ten times a second, which is a fifth of an idle dashboard's work. It also crashes at a byte
    that is not UTF-8, as from a Latin-1 keyboard or an old terminal's mouse.
    """

    exit_event: _WakingEvent

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.exit_event = _WakingEvent()

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), getincrementaldecoder("utf-8")("replace")
        ready: list[int] = []
        while not self.exit_event.is_set():
            # Only a pause tells the escape key from the start of a sequence.
            ready, _, _ = select([self.fileno, self.exit_event.bell], [], [], ESCAPE_DELAY if ready else None)
            if self.exit_event.bell in ready:
                os.read(self.exit_event.bell, 1)
                continue
            data = os.read(self.fileno, 4096) if ready else b""
            if ready and not data:  # the terminal is gone
                return
            text = decoder.decode(data)
            for message in parser.feed(text) if text else parser.tick():
                self.process_message(message)
        time.sleep(_LAST_REPORTS_SECONDS)


class DriverAfterFirstScreen(TerminalDriver):
    """The driver for a terminal that is on its other screen already. Entering that again would blank it briefly."""

    _entered = False

    def write(self, data: str) -> None:
        if data == OTHER_SCREEN and not self._entered:
            self._entered = True
        else:
            super().write(data)
