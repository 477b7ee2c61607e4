"""The `hpctui` command."""

import importlib
import os
import sys
from pathlib import Path

import click

from hpctui import __version__
from hpctui.cli.crash import log_crash
from hpctui.cli.options import CommonOptions, cluster_options
from hpctui.cli.output import say
from hpctui.model.errors import Error

_MODULES = {
    "dashboard": "compose demo",
    "workflows": "render submit import schema",
    "reports": "status wait logs graph report account",
    "actions": "cancel hold release rerun clean fetch",
    "inside": "usage shell forward",
    "doctor": "doctor",
}
"""The commands of each module."""


class _Commands(click.Group):
    """The group of all commands, which imports only the one that is asked for, and handles its errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(" ".join(_MODULES.values()).split())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is none of them, all are added, so that click can suggest one.
        for module in [module for module, names in _MODULES.items() if cmd_name in names.split()] or _MODULES:
            for command in importlib.import_module(f"hpctui.cli.{module}").COMMANDS:
                self.add_command(command)
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> None:
        """Run a command, and turn its result or error into an exit code, never into a traceback."""
        try:
            sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 - it was closed, as by `>&-`
            code = super().invoke(ctx)
            sys.stdout.flush()
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (click.Abort, KeyboardInterrupt):
            code = 130
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again at exit
            code = 141
        except Error as error:
            say(str(error))
            code = error.exit_code
        except OSError as error:
            say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
            code = 1
        except Exception as error:
            say(log_crash(error))
            code = 1
        ctx.exit(code or 0)


@click.group(
    "hpctui", cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="hpctui")
@click.option("--read-only", is_flag=True, help="Open the dashboard for looking only.")
@cluster_options
def main(options: CommonOptions, read_only: bool) -> int:
    """Compose, submit, watch and repair batch jobs. With no command, opens the dashboard.

    A TARGET is RUN, RUN/JOB, RUN/JOB[3], or a scheduler's job id (CLUSTER:ID where that is ambiguous).

    Example: hpctui -c my-cluster
    """
    if click.get_current_context().invoked_subcommand is None:
        from hpctui.cli.dashboard import open_dashboard

        return open_dashboard(options, read_only=read_only)
    if read_only:
        raise click.UsageError("--read-only goes with the dashboard, not with a command")
    return 0
