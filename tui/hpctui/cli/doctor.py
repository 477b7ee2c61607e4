"""The `doctor` command."""

import click

from hpctui.api.client import Client
from hpctui.api.doctor import check_cluster, check_this_machine
from hpctui.cli.options import with_client
from hpctui.model.results import Check
from hpctui.model.text import printable


def _print_check(check: Check) -> int:
    """Print a check, and return the exit code that it calls for."""
    mark = "ok" if not check.error else "note" if check.optional else "FAIL"
    click.echo(printable(f"  {mark:<5}{check.step:<10} {' '.join(check.finding.split())}"))
    if check.remedy:
        click.echo(printable(f"{'':<18}{check.remedy}"))
    return check.error.exit_code if check.error and not check.ok else 0


@click.command()
@with_client
async def doctor(client: Client) -> int:
    """Check the settings, the login, the scheduler and the workdir, and say how to mend each.

    Example: hpctui doctor -c my-cluster
    """
    click.echo("hpctui")
    code = max(map(_print_check, check_this_machine(client)))
    for name in client.cluster_names():
        click.echo(printable(name))
        async for check in check_cluster(client, name):
            code = max(code, _print_check(check))
    return code


COMMANDS = (doctor,)
