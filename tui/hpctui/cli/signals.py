"""Ends a command in good order on a signal: with the terminal restored, and logged out."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGUSR2", "SIGALRM")
"""The signals that people, shells and a login node's limits end a program with."""
CLEANUP_TIMEOUT = 10
"""Seconds from a signal to the end of the process, however far it has come with cleaning up."""

_prompt_open = threading.Event()


def run_until_signal(work: Coroutine[Any, Any, T]) -> T:
    """Run the work, and cancel it on a signal. That signal then takes its usual course.

    A signal that is ignored, as under nohup, stays so.
    """
    received: list[int] = []
    terminals = [descriptor for descriptor in range(3) if os.isatty(descriptor)]
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)

        def cancel(number: int, _: object) -> None:
            _let_go_of_lost(terminals)
            if number != signal.SIGINT and number not in received:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(CLEANUP_TIMEOUT)
            again = bool(received)
            received.append(number)
            if not again:
                loop.call_soon_threadsafe(task.cancel)
            if _prompt_open.is_set() or (again and number == signal.SIGINT):
                raise KeyboardInterrupt

        before = {number: signal.signal(number, cancel) for number in _unclaimed_signals()}
        try:
            return loop.run_until_complete(task)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            if received:
                with suppress(OSError, AttributeError):
                    sys.stdout.flush()
                signal.raise_signal(received[0])


@contextmanager
def open_prompt() -> Iterator[None]:
    """Let a signal raise KeyboardInterrupt in a prompt, which blocks the event loop and so cannot be cancelled."""
    _prompt_open.set()
    try:
        yield
    finally:
        _prompt_open.clear()


def _unclaimed_signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []
    usual = (signal.SIG_DFL, signal.default_int_handler)
    return [each for each in signal.Signals if each.name in ENDING and signal.getsignal(each) in usual]


def _let_go_of_lost(terminals: list[int]) -> None:
    """Put /dev/null in the place of a terminal that has hung up, or writing to it would fail the cleanup."""
    for descriptor in terminals:
        if not os.isatty(descriptor):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
