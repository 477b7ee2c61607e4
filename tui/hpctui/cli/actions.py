"""Commands that act on jobs."""

from pathlib import Path

import click

from hpctui.api.cleaning import plan_clean
from hpctui.api.client import Client
from hpctui.api.controlling import control_selections
from hpctui.api.fetching import fetch_results
from hpctui.api.rerunning import RerunPlan, plan_reruns
from hpctui.api.targets import resolve
from hpctui.cli.conflicts import on_conflict
from hpctui.cli.options import parsed, targets_argument, with_client
from hpctui.cli.output import say
from hpctui.cli.progress import follow, report_submission
from hpctui.cli.terminal import confirm, interactive, require_agreement
from hpctui.model.errors import Refused
from hpctui.model.job import ControlAction
from hpctui.model.results import FILE_KINDS
from hpctui.model.spec import JobSpec
from hpctui.model.text import plural, printable
from hpctui.model.units import Duration, Memory


def _control_command(action: ControlAction, summary: str) -> click.Command:
    @click.command(action, help=f"{summary}\n\nExample: hpctui {action} align-7f3k/simulate 81190")
    @targets_argument
    @with_client
    async def command(client: Client, targets: tuple[str, ...]) -> int:
        report = await control_selections(client, action, await resolve(client, targets))
        for outcome in report.outcomes:
            if not outcome.error:
                click.echo(printable(str(outcome)))
        if report.error:
            raise report.error
        return 0 if report.ok else 1

    return command


@click.command()
@click.argument("target")
@click.option("--memory", metavar="M", callback=parsed(Memory), help="Memory for the jobs that failed, such as 8G.")
@click.option("--time", metavar="T", callback=parsed(Duration), help="Time for the jobs that failed, such as 2h.")
@click.option("--update/--no-update", default=None, help="Take the workflow file and its uploads as they are now.")
@click.option("--force", is_flag=True, help="Also repeat what has succeeded.")
@click.option("--replace", is_flag=True, help="Move the cluster's conflicting files into the run's folder.")
@click.option("--keep", is_flag=True, help="Leave the cluster's conflicting files in place.")
@click.option("--wait", is_flag=True, help="Follow the run to its end.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Changes are still taken only with --update.")
@with_client
async def rerun(
    client: Client,
    target: str,
    memory: Memory | None,
    time: Duration | None,
    update: bool | None,
    force: bool,
    wait: bool,
    yes: bool,
    **answers: bool,
) -> int:
    """Submit again what failed or was cancelled, and all that comes after it. Prints the run's id.

    Example: hpctui rerun align-7f3k --update --memory 8G
    """
    conflicts = on_conflict(**answers)
    plan = await plan_reruns(client, await resolve(client, [target]), force=force)
    require_agreement(plan.doubts, "Run that?", yes=yes)
    update = _decide_on_update(plan, update, yes=yes)
    repeated, request = plan.jobs, JobSpec(memory=memory, time=time)
    [run] = [run async for run in plan.submit(request, say, update=update, on_conflict=conflicts)]
    for label, *_ in repeated:
        say(f"again: {label}")
    for line in plan.command_lines:
        say(f"as: {line}")
    click.echo(run.run)
    code = report_submission(client, run)
    return await follow(client, [run], just_submitted=True) if wait else code


def _decide_on_update(plan: RerunPlan, update: bool | None, *, yes: bool) -> bool:
    """Say what has changed, and return whether to take it: as the flag says, or else as the user answers."""
    asking = update is None and plan.can_update and interactive() and not yes
    if update:
        plan.require_update()
    for line in [*plan.changes, *plan.not_taken] if update or asking else plan.left_behind:
        say(line)
    if asking:
        update = confirm("Take these changes?", default=True)
    if update:
        require_agreement(plan.onlookers, "Change the files all the same?", yes=yes)
    return bool(update)


@click.command()
@targets_argument
@click.option("--scripts", is_flag=True, help="Remove the job scripts.")
@click.option("--stdout", is_flag=True, help="Remove the stdout logs.")
@click.option("--stderr", is_flag=True, help="Remove the stderr logs.")
@click.option("--uploads", is_flag=True, help="Remove the uploaded files in a snapshot that are unchanged.")
@click.option("--dry-run", is_flag=True, help="Only list the files.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--forget", is_flag=True, help="Remove every kind, and the run's folder and entry.")
@click.option("--force", is_flag=True, help="Also clean jobs whose state is unknown.")
@with_client
async def clean(
    client: Client, targets: tuple[str, ...], dry_run: bool, yes: bool, forget: bool, force: bool, **chosen: bool
) -> None:
    """Remove the scripts and logs of ended jobs, or the kinds of file that are chosen. Results are never removed.

    Example: hpctui clean align-7f3k --stdout --stderr
    """
    kinds = [kind for kind in FILE_KINDS if chosen[kind]]
    plan = await plan_clean(client, await resolve(client, targets), kinds, forget=forget, force=force)
    paths, folders = plan.paths(), list(plan.folders.values())
    if not paths and not folders:
        return say("nothing to clean")
    if dry_run or not yes:
        click.echo("\n".join(map(printable, [*paths, *folders])), err=not dry_run)
    if dry_run:
        return None
    if not yes and not interactive():
        raise Refused("nothing was removed: there is no terminal to ask on; add --yes")
    question = f"Remove {plural(len(paths), 'file')}" + f" and forget {plural(len(folders), 'run')}" * forget + "?"
    if not yes and not confirm(question):
        raise Refused("nothing was removed")
    say(f"removed {plural(len(await plan.remove_files()), 'file')}")
    for line in await plan.forget_runs():
        say(line)
    return None


@click.command()
@click.argument("run")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--to", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Put the files here.")
@click.option("--replace", is_flag=True, help="Replace files that differ, and keep them beside the new ones.")
@with_client
async def fetch(client: Client, run: str, paths: tuple[str, ...], to: Path | None, replace: bool) -> int:
    """Bring a run's results here, beside its workflow file, and print their paths.

    They are the PATHs in its workdir, or else its `download` files.

    Example: hpctui fetch align-7f3k 'results/*.csv' --to first
    """
    [selection] = await resolve(client, [run])
    report = await fetch_results(client, selection, paths, to, on_conflict(replace=replace))
    click.echo("".join(printable(f"{report.folder}/{name}") + "\n" for name in report.fetched), nl=False)
    say("\n".join([*report.notes, report.summary, *report.missing]))
    return 1 if report.missing else 0


COMMANDS = (
    _control_command("cancel", "Cancel live jobs, and say what happened to each. No file is removed."),
    _control_command("hold", "Keep pending jobs from starting."),
    _control_command("release", "Let held jobs start."),
    rerun,
    clean,
    fetch,
)
