"""The `hpctui` command."""

import os
import sys

import click

from hpctui import __version__
from hpctui.cli import actions, dashboard, doctor, inside, reports, workflows
from hpctui.cli.crash import log_crash
from hpctui.cli.options import CommonOptions, cluster_options
from hpctui.cli.output import say
from hpctui.model.errors import Error


class _Commands(click.Group):
    """The group of all commands, which handles their errors."""

    def invoke(self, ctx: click.Context) -> None:
        """Run a command, and turn its result or error into an exit code, never into a traceback."""
        try:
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
        return dashboard.open_dashboard(options, read_only=read_only)
    if read_only:
        raise click.UsageError("--read-only goes with the dashboard, not with a command")
    return 0


for module in (dashboard, workflows, reports, actions, inside, doctor):
    for command in module.COMMANDS:
        main.add_command(command)
