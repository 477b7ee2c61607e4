"""Commands that look and reach inside jobs: usage, shell and forward."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from typing import Any

import click

from hpctui.api.client import Client
from hpctui.api.inside import Inside, usage_rows
from hpctui.api.targets import resolve
from hpctui.cli.options import targets_argument, with_client
from hpctui.cli.output import print_json, say
from hpctui.cli.terminal import interactive
from hpctui.model.text import aligned
from hpctui.model.units import brief_bytes

_PORT = click.IntRange(1, 65535)


@click.command()
@targets_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with one entry per array task.")
@with_client
async def usage(client: Client, targets: tuple[str, ...], as_json: bool) -> None:
    """Print what each task uses of the CPUs, memory and GPUs that it asked for.

    Example: hpctui usage tune-7f3k
    """
    rows = await usage_rows(client, await resolve(client, targets))
    if as_json:
        print_json(rows)
    else:
        click.echo(
            "\n".join(aligned([("JOB", "STATE", "CPUS", "MEMORY", "PEAK", "GPU", "ON", ""), *map(_cells, rows)]))
        )


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    now, peak, asked = (
        brief_bytes(amount) if (amount := row[f"{key}memory_bytes"]) else "-" for key in ("", "peak_", "requested_")
    )
    return (
        row["target"],
        row["state"],
        "-" if row["cpu_percent"] is None else f"{row['cpu_percent'] / 100:.1f} of {row['cpus']}",
        now + f" of {asked}" * (asked != "-"),
        peak,
        "-" if row["gpu_percent"] is None else f"{row['gpu_percent']}%",
        row["covers"] or "-",
        "; ".join(row["warnings"]),
    )


@click.command()
@click.argument("target")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@with_client
async def shell(client: Client, target: str, command: tuple[str, ...]) -> int:
    """Open a shell inside a running job, or run a command there. The exit code is theirs.

    Example: hpctui shell 'tune-7f3k/train[3]' -- nvidia-smi
    """
    [selection] = await resolve(client, [target])
    inside = Inside(client, selection)
    if interactive() and sys.stdout.isatty():
        return await inside.terminal(command)
    reply = await inside.run(command, _own_input(), _print)
    sys.stderr.buffer.write(reply.stderr)
    return reply.code


def _print(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


async def _own_input() -> AsyncIterator[bytes]:
    """Yield this process's stdin. A daemon thread reads it, as it may be a file, and may never end."""
    loop, pieces = asyncio.get_running_loop(), asyncio.Queue[bytes](1)
    try:
        descriptor = sys.stdin.fileno()
    except (AttributeError, OSError):
        return

    def read() -> None:
        data = b"begin"
        while data and not loop.is_closed():
            data = os.read(descriptor, 1 << 18)
            asyncio.run_coroutine_threadsafe(pieces.put(data), loop).exception()

    threading.Thread(target=read, daemon=True).start()
    while data := await pieces.get():
        yield data


@click.command()
@click.argument("target")
@click.argument("port", type=_PORT)
@click.option(
    "--local", type=_PORT, metavar="PORT", help="The port on this machine; by default the same, or a free one."
)
@with_client
async def forward(client: Client, target: str, port: int, local: int | None) -> int:
    """Bring a port of a running job's node to this machine, for you alone, and print its URL. ctrl+c ends it.

    Example: hpctui forward notebook-7f3k 8888
    """
    [selection] = await resolve(client, [target])
    opened = await Inside(client, selection).forward(port, local)
    click.echo(opened.url)
    say(f"port {port} of {opened.job} is here until the job ends, or you press ctrl+c")
    await opened.wait()
    await client.monitor(selection.cluster).poll()  # which raises if it was the link that ended
    say(f"the forward to {opened.job} has ended")
    return 0


COMMANDS = (usage, shell, forward)
