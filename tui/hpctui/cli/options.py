"""The options, arguments and decorators that the commands share."""

import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from hpctui.api.client import Client
from hpctui.cli.signals import run_until_signal
from hpctui.cli.terminal import terminal_prompter
from hpctui.cli.transfer_bar import show_transfer
from hpctui.model.scalar import Scalar


class CommonOptions(Struct):
    """The values of -c and --config."""

    cluster: str | None = None
    config: Path | None = None


def cluster_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add -c and --config to a command, which gets them as its first argument.

    They may stand before or after the command's name.
    """

    @click.option("-c", "--cluster", metavar="NAME", help="A cluster of the settings, an SSH host, or `local`.")
    @click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="The settings file.")
    @functools.wraps(function)
    def wrapper(cluster: str | None, config: Path | None, **arguments: Any) -> Any:
        options = click.get_current_context().ensure_object(CommonOptions)
        options.cluster, options.config = cluster or options.cluster, config or options.config
        return function(options, **arguments)

    return wrapper


def with_client(function: Callable[..., Awaitable[int | None]]) -> Callable[..., Any]:
    """Make an async function a command that gets a client, which is closed afterwards. It returns its exit code."""

    @cluster_options
    @functools.wraps(function)
    def wrapper(options: CommonOptions, **arguments: Any) -> int | None:
        async def run() -> int | None:
            async with Client(options.config, options.cluster, terminal_prompter()) as client:
                client.on_transfer = show_transfer
                return await function(client, **arguments)

        return run_until_signal(run())

    return wrapper


def parsed(kind: type[Scalar]) -> Callable[[click.Context, click.Parameter, str | None], Scalar | None]:
    """Return a click callback that parses values such as `4G`."""

    def callback(context: click.Context, parameter: click.Parameter, text: str | None) -> Scalar | None:
        try:
            return None if text is None else kind.parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


targets_argument = click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
