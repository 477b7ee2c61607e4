"""Commands that act on jobs."""

from collections.abc import Sequence

import click

from hpctui.api.client import Workspace
from hpctui.api.targets import Target, by_cluster, label, resolve
from hpctui.cli.options import parsed, targets_argument, with_workspace
from hpctui.cli.output import say
from hpctui.cli.progress import follow, settled_in
from hpctui.cli.terminal import interactive
from hpctui.model.errors import BadInput, Refused
from hpctui.model.job import ENDED, ControlAction, State
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration, Memory
from hpctui.operations import clean as cleaning
from hpctui.operations import rerun as repair
from hpctui.operations.control import Outcome, control, merged
from hpctui.operations.transfer import download


def _achieved(outcomes: Sequence[Outcome], action: ControlAction) -> bool:
    """Of a run or an array, `hold` and `release` mean the part that has not started."""
    failures = [outcome.job.state for outcome in outcomes if not outcome.ok]
    if action == "cancel" or len(failures) == len(outcomes):
        return not failures
    return set(failures) <= {State.RUNNING, *ENDED}


def _control_command(action: ControlAction, summary: str) -> click.Command:
    @click.command(action, help=f"{summary}\n\nExample: hpctui {action} align-7f3k/simulate 81190")
    @targets_argument
    @with_workspace
    async def command(workspace: Workspace, targets: tuple[str, ...]) -> int:
        code, resolved = 0, await resolve(workspace, targets)
        for connection, jobs in by_cluster(resolved):
            outcomes = await control(connection, action, jobs)
            for outcome in outcomes:
                click.echo(printable(f"{label(connection, outcome.job)}: {outcome.text}"))
            for target in resolved:
                code |= not _achieved([each for each in outcomes if target.has(connection, each.job)], action)
        return code

    return command


@click.command()
@click.argument("target")
@click.option("--memory", metavar="M", callback=parsed(Memory), help="Memory for the jobs that failed, such as 8G.")
@click.option("--time", metavar="T", callback=parsed(Duration), help="Time for the jobs that failed, such as 2h.")
@click.option("--wait", is_flag=True, help="Follow the run to its end.")
@with_workspace
async def rerun(workspace: Workspace, target: str, memory: Memory | None, time: Duration | None, wait: bool) -> int:
    """Submit again what failed or was cancelled, and all that comes after it. Prints the run's id.

    Example: hpctui rerun align-7f3k --memory 8G
    """
    [(connection, jobs)] = by_cluster(await resolve(workspace, [target]))
    planned = await repair.plan_rerun(connection, jobs)
    view = await repair.rerun(planned, JobSpec(memory=memory, time=time), say)
    for job in merged([*planned.failed, *planned.following]):
        say(f"again: {label(connection, job)}")
    click.echo(view.run.id)
    code = settled_in(run := Target(connection, view.run.id))
    return await follow(workspace, [run], new=True) if wait else code


@click.command()
@targets_argument
@click.option("--scripts", is_flag=True, help="Remove the job scripts.")
@click.option("--stdout", is_flag=True, help="Remove the stdout logs.")
@click.option("--stderr", is_flag=True, help="Remove the stderr logs.")
@click.option("--dry-run", is_flag=True, help="Only list the files.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--forget", is_flag=True, help="Remove the run's folder and its entry too.")
@click.option("--force", is_flag=True, help="Also clean jobs whose state is unknown.")
@with_workspace
async def clean(
    workspace: Workspace, targets: tuple[str, ...], dry_run: bool, yes: bool, forget: bool, force: bool, **chosen: bool
) -> None:
    """Remove the scripts and logs of ended jobs: all three kinds, unless some are chosen. Results are never removed.

    Example: hpctui clean align-7f3k --stdout --stderr
    """
    resolved = await resolve(workspace, targets)
    if forget and any(chosen.values()):
        raise BadInput("--forget removes all three kinds of file; leave out --scripts, --stdout and --stderr")
    if forget and not all(target.whole_run for target in resolved):
        raise BadInput("--forget takes whole runs only; name them by their ids, or leave it out")
    parts = [part for part in cleaning.FILE_KINDS if chosen[part]] or cleaning.FILE_KINDS
    found = [await cleaning.cleanable(connection, jobs, force=force) for connection, jobs in by_cluster(resolved)]
    forgotten = list(dict.fromkeys(resolved)) if forget else []
    paths = [path for each in found for path in each.paths(parts)]
    folders = [target.connection.snapshot.runs[target.run].run.folder for target in forgotten]
    if not paths and not folders:
        return say("nothing to clean")
    if dry_run or not yes:
        click.echo("\n".join(map(printable, [*paths, *folders])), err=not dry_run)
    if dry_run:
        return None
    if not yes and not interactive():
        raise Refused("nothing was removed: there is no terminal to ask on; add --yes")
    question = f"Remove {plural(len(paths), 'file')}" + (
        f" and forget {plural(len(folders), 'run')}?" if forget else "?"
    )
    if not yes and not click.confirm(question, err=True):
        raise Refused("nothing was removed")
    say(f"removed {plural(sum([await cleaning.clean(each, parts) for each in found]), 'file')}")
    for target, folder in zip(forgotten, folders, strict=True):
        gone = await cleaning.forget(target.connection, target.run, force=force)
        say(f"forgot {target.run}" + ("" if gone else f"; {folder} stays, as it holds files that are not hpctui's"))
    return None


@click.command()
@click.argument("run")
@with_workspace
async def fetch(workspace: Workspace, run: str) -> None:
    """Bring a run's `download` files here, beside its workflow file, and print their paths.

    Example: hpctui fetch align-7f3k
    """
    target = (await resolve(workspace, [run]))[0]
    if not target.run:
        raise BadInput(f"{run} is not a run of hpctui, so it has no `download` files")
    for path in await download(target.connection, target.connection.snapshot.runs[target.run].run, say):
        click.echo(printable(str(path)))


COMMANDS = (
    _control_command("cancel", "Cancel live jobs, and say what happened to each. No file is removed."),
    _control_command("hold", "Keep pending jobs from starting."),
    _control_command("release", "Let held jobs start."),
    rerun,
    clean,
    fetch,
)
