"""Commands that open the dashboard."""

import asyncio
import gc
import importlib
import os
import sys
import tempfile
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from hpctui.api.client import Client
from hpctui.api.monitor import ClusterMonitor
from hpctui.cli.options import CommonOptions, cluster_options
from hpctui.cli.output import say
from hpctui.cli.signals import run_until_signal
from hpctui.cli.terminal import interactive
from hpctui.model.errors import BadInput, Error
from hpctui.model.selection import Selection
from hpctui.model.settings import ClusterSettings
from hpctui.schedulers.registry import BUILT_IN_SCHEDULER

FIRST_POLL_TIMEOUT = 1.0
"""Seconds for which Textual is kept from loading, which would slow the first poll down."""


def open_dashboard(options: CommonOptions, **arguments: Any) -> int:
    """Run the dashboard until the user quits, and return the exit code."""

    async def run() -> None:
        async with Client(options.config, options.cluster) as client:
            await _run_dashboard(client, **arguments)

    _require_terminal()
    run_until_signal(run())
    return 0


def _require_terminal() -> None:
    if not (interactive() and sys.stderr.isatty()):
        raise BadInput("the dashboard needs a terminal (over SSH: ssh -t); `hpctui status` prints the jobs")


def _tune_python() -> None:
    """Set the interpreter up for quick keys and low memory use."""
    gc.set_threshold(5_000, 5, 100)  # short collections, and seldom a full one
    with suppress(ImportError, AttributeError):  # only glibc has it
        import ctypes

        # M_MMAP_THRESHOLD. Unless it is fixed it rises, and the process then keeps the memory of every large reply.
        ctypes.CDLL(None).mallopt(-3, 1 << 20)


async def _run_dashboard(client: Client, **arguments: Any) -> None:
    """Load and run the dashboard. The jobs of this machine's scheduler are shown before Textual has loaded.

    Other clusters are polled later, as a login may need a dialog.
    """

    async def first_poll(monitor: ClusterMonitor) -> None:
        with suppress(Error):
            await monitor.poll()

    gc.disable()  # imported objects live for ever, so the collector need not scan them
    _tune_python()
    local_monitors = [client.monitor(name) for name in client.cluster_names() if not client.cluster_settings(name).host]
    first_polls = [asyncio.create_task(first_poll(monitor)) for monitor in local_monitors]
    first_screen = await asyncio.to_thread(importlib.import_module, "hpctui.ui.first_screen")
    shown = False
    try:
        with first_screen.keys_kept():
            if first_polls and arguments.get("pane", "queue") == "queue":
                await asyncio.wait(first_polls, timeout=FIRST_POLL_TIMEOUT)
                shown = first_screen.show_first_screen(client, local_monitors)
            module = await asyncio.to_thread(importlib.import_module, "hpctui.ui.app")
            gc.freeze()
            gc.enable()
            app = module.Dashboard(client, after_first_screen=shown, **arguments)
    except BaseException:
        print(first_screen.USUAL_SCREEN * shown, end="", file=sys.stderr, flush=True)
        raise
    running = asyncio.create_task(app.run_async())
    try:
        await asyncio.shield(running)
    finally:
        if not running.done():  # a signal: only the app's own way out restores the terminal
            app.exit()
            await running
        for task in first_polls:
            task.cancel()
    if app.crash:
        raise app.crash


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@cluster_options
def compose(options: CommonOptions, file: Path | None) -> int:
    """Open the dashboard on Compose, with a workflow or a native job script.

    Example: hpctui compose align.yaml
    """
    return open_dashboard(options, pane="compose", file=file)


@click.command()
@cluster_options
def demo(options: CommonOptions) -> None:
    """Open the dashboard with an example DAG running on this machine, in a scratch folder.

    Example: hpctui demo
    """
    from hpctui.api.cluster import AsyncCluster  # the dashboard itself should not wait for these
    from hpctui.api.controlling import control_selections

    _require_terminal()
    scratch = Path(tempfile.mkdtemp(prefix="hpctui-demo-"))
    file = scratch / "diamond.yaml"
    file.write_bytes(resources.files("hpctui").joinpath("presets/examples/diamond.yaml").read_bytes())
    os.environ["XDG_STATE_HOME"] = str(scratch / ".state")
    os.environ.setdefault("HPCTUI_LOCAL_CPUS", "5")  # its jobs mostly sleep

    async def run() -> None:
        async with Client(options.config, BUILT_IN_SCHEDULER) as client:
            os.chdir(scratch)
            only_local = {BUILT_IN_SCHEDULER: ClusterSettings(scheduler=BUILT_IN_SCHEDULER)}
            client.settings = replace(client.settings, clusters=only_local, notify=())
            try:
                await AsyncCluster(client).submit(file)
                await _run_dashboard(client, file=file)
            finally:
                snapshot = client.monitor(BUILT_IN_SCHEDULER).snapshot
                await control_selections(client, "cancel", [Selection.of_run(snapshot, run) for run in snapshot.runs])

    run_until_signal(run())
    say(f"The demo's jobs are stopped, and its files are in {scratch}")


COMMANDS = (compose, demo)
