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

from hpctui.api.client import Workspace
from hpctui.cli.options import CommonOptions, cluster_options
from hpctui.cli.output import say
from hpctui.cli.terminal import interactive
from hpctui.model.errors import BadInput, Error
from hpctui.model.settings import ClusterSettings
from hpctui.operations.control import control
from hpctui.operations.submit import propose, submit
from hpctui.planning.opening import open_workflow
from hpctui.schedulers.registry import EMBEDDED
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession


def open_dashboard(options: CommonOptions, **arguments: Any) -> int:
    async def run() -> None:
        workspace = Workspace(options.config, options.cluster)
        try:
            await _show(workspace, **arguments)
        finally:
            await workspace.close()

    _need_terminal()
    asyncio.run(run())
    return 0


def _need_terminal() -> None:
    if not (interactive() and sys.stderr.isatty()):
        raise BadInput("the dashboard needs a terminal (over SSH: ssh -t); `hpctui status` prints the jobs")


def _tune_python() -> None:
    sys.setswitchinterval(0.0002)  # a key takes many turns of the event loop, and each waits this long for a thread
    with suppress(ImportError, AttributeError):  # only glibc has it
        import ctypes

        # M_MMAP_THRESHOLD. Left to itself it rises, and the room of every large reply then stays with the process.
        ctypes.CDLL(None).mallopt(-3, 1 << 20)


async def _show(workspace: Workspace, **arguments: Any) -> None:
    """The scheduler on this machine is asked while Textual loads. Other clusters wait, as a login may need a dialog."""

    async def look(connection: ClusterSession) -> None:
        with suppress(Error):
            await poll(connection)

    _tune_python()
    nearby = [workspace.connection(name) for name in workspace.names() if not workspace.cluster(name).host]
    looks = [asyncio.create_task(look(connection)) for connection in nearby]
    gc.disable()  # what is imported stays, so the collector need never look at it
    module = await asyncio.to_thread(importlib.import_module, "hpctui.ui.app")
    gc.freeze()
    gc.enable()
    app = module.Dashboard(workspace, **arguments)
    await app.run_async()
    for task in looks:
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
    _need_terminal()
    scratch = Path(tempfile.mkdtemp(prefix="hpctui-demo-"))
    file = scratch / "diamond.yaml"
    file.write_bytes(resources.files("hpctui").joinpath("presets/examples/diamond.yaml").read_bytes())
    os.environ["XDG_STATE_HOME"] = str(scratch / ".state")
    os.environ.setdefault("HPCTUI_LOCAL_CPUS", "5")  # its jobs mostly sleep

    async def run() -> None:
        workspace = Workspace(options.config, EMBEDDED)
        os.chdir(scratch)
        workspace.settings = replace(
            workspace.settings, clusters={EMBEDDED: ClusterSettings(scheduler=EMBEDDED)}, notify=()
        )
        connection = workspace.connection(EMBEDDED)
        try:
            await submit(connection, await propose(connection, open_workflow(file).workflow))
            await _show(workspace, file=file)
        finally:
            await control(connection, "cancel", list(connection.snapshot.all_jobs()))
            await workspace.close()

    asyncio.run(run())
    say(f"The demo's jobs are stopped, and its files are in {scratch}")


COMMANDS = (compose, demo)
