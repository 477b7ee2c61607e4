"""Asking for this machine's queue before the settings are read, so that the answer comes while hpctui loads."""

import shutil
from contextlib import suppress

from hpctui.transport.head_start import HeadStart


def ask_for_the_queue() -> None:
    """Start the listing that the first poll will want if this machine has Slurm. If that fails, the poll says why."""
    with suppress(Exception):
        if shutil.which("squeue"):
            shell = HeadStart()
            from hpctui.schedulers.slurm import queue_command  # while the login profile runs

            shell.begin(queue_command.listing_command())
