"""The `doctor` command."""

from pathlib import Path

import click

from hpctui.api.client import Client
from hpctui.api.doctor import check_cluster, check_this_machine
from hpctui.api.recording import record_commands
from hpctui.cli.options import with_client
from hpctui.cli.terminal import require_agreement
from hpctui.model.errors import BadInput
from hpctui.model.results import Check
from hpctui.model.text import printable


def _print_check(check: Check, width: int = 10) -> int:
    """Print a check, and return the exit code that it calls for."""
    mark = "ok" if not check.error else "note" if check.optional else "FAIL"
    click.echo(printable(f"  {mark:<5}{check.step:<{width}} {' '.join(check.finding.split())}"))
    if check.remedy:
        click.echo(printable(f"{'':<{width + 8}}{check.remedy}"))
    return check.error.exit_code if check.error and not check.ok else 0


@click.command()
@click.option(
    "--prove", "proving", is_flag=True, help="Also run the contract suite there, as tiny jobs. It asks first."
)
@click.option("--record", metavar="DIR", type=click.Path(path_type=Path), help="Keep the commands and their replies.")
@click.option("-y", "--yes", is_flag=True, help="With --prove, do not ask.")
@with_client
async def doctor(client: Client, proving: bool, record: Path | None, yes: bool) -> int:
    """Check the settings, the login, the scheduler and the workdir, and say how to mend each.

    Example: hpctui doctor -c my-cluster
    """
    if proving and len(names := client.cluster_names()) > 1:
        raise BadInput(f"choose the cluster to prove with -c: {', '.join(names)}")
    if record:
        record_commands(client, record)
    click.echo("hpctui")
    code = max(map(_print_check, check_this_machine(client)))
    for name in client.cluster_names():
        click.echo(printable(name))
        async for check in check_cluster(client, name):
            code = max(code, _print_check(check))
        if proving and not code:
            from hpctui.api.contract.proving import announcement, prove  # few runs need it

            require_agreement(announcement(client, name), "Submit them?", yes=yes)
            async for check in prove(client, name):
                code = max(code, _print_check(check, width=15))
    return code


COMMANDS = (doctor,)
