"""The `doctor` command."""

import shutil

import click

from hpctui.api.client import Workspace
from hpctui.cli.options import with_workspace
from hpctui.files.settings import config_path
from hpctui.model.errors import BadInput, Error
from hpctui.model.text import plural, printable
from hpctui.operations.doctor import Check, examine


def _print(check: Check) -> int:
    mark = "ok" if not check.error else "note" if check.optional else "FAIL"
    click.echo(printable(f"  {mark:<5}{check.step:<10} {' '.join(check.finding.split())}"))
    if check.remedy:
        click.echo(printable(f"{'':<18}{check.remedy}"))
    return check.error.exit_code if check.error and not check.optional else 0


@click.command()
@with_workspace
async def doctor(workspace: Workspace) -> int:
    """Check the settings, the login, the scheduler and the workdir, and say how to mend each.

    Example: hpctui doctor -c my-cluster
    """
    path, clusters = config_path(workspace.config), workspace.settings.clusters
    click.echo("hpctui")
    _print(Check("settings", f"{path}: {plural(len(clusters), 'cluster') if path.exists() else 'none, which is fine'}"))
    try:
        workspace.store.clusters_of("")
        code = _print(Check("store", str(workspace.store.path)))
    except Error as error:
        code = _print(Check("store", str(error), error))
    for program in workspace.settings.notify[:1]:
        fault = None if shutil.which(program) else BadInput(f"{program} is not there, or cannot be run")
        remedy = "name an executable file, relative to the settings file or on your PATH" if fault else ""
        code = max(code, _print(Check("notify", str(fault or program), fault, remedy)))
    for name in workspace.names():
        click.echo(printable(name))
        async for check in examine(workspace.connection(name)):
            code = max(code, _print(check))
    return code


COMMANDS = (doctor,)
