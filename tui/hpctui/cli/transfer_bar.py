"""The progress bar of an upload or a fetch, on the terminal."""

import os
import sys

import click

from hpctui.model.transfer import TransferProgress


def show_transfer(progress: TransferProgress) -> None:
    """Draw the bar over the last one, or erase it at the end. Nothing is written unless stderr is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        return
    line = ""
    if not progress.over:
        from hpctui.drawing.progress import progress_line  # It needs Rich, which most commands should not wait for.

        line = progress_line(progress, (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1).plain
    click.echo(f"\r{line}\x1b[K", nl=False, err=True)
