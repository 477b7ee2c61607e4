"""Renders every file of a submission, for the user to read or to submit without hpctui."""

from hpctui.model.run import OWN_FOLDER_MARK, RUNS, Plan, PlannedRun
from hpctui.model.shell import quote_path
from hpctui.runfolder.layout import layout_lines, task_folder_lines
from hpctui.runfolder.links import link_lines
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.batch import submit_script


def render_files(plan: Plan, scheduler: Scheduler, workdir: str) -> dict[str, str]:
    """Return the plan's files by their paths in its folder. submit.sh puts the others in place and submits them."""
    run = PlannedRun(plan.workdir_in(workdir), (plan,))
    files = {path.removeprefix(f"{plan.folder}/"): text for path, text in scheduler.files(run).items()}
    scripts_first = dict(sorted(files.items(), key=lambda item: "/" not in item[0]))
    copied = " ".join(f'"$saved/{name}"' for name in sorted({"plan.json", *(path.split("/")[0] for path in files)}))
    preparation = [
        "#!/bin/bash",
        f"# Submits {plan.run}. Run it on the cluster, with the other files beside it.",
        "set -eu",
        'saved=$(cd "$(dirname "$0")" && pwd)',
        f"mkdir -p -- {quote_path(workdir)}",
        f"cd -- {quote_path(workdir)}",
        *(_own_folder_lines(plan) if plan.own_folder else ()),
        f"mkdir -p {RUNS}/{plan.run}",
        f"mkdir {plan.folder} || {{ echo '{plan.run} was submitted already; render it again' >&2; exit 1; }}",
        *layout_lines(plan, plan.folder),
        *task_folder_lines(plan, plan.folder),
        f"cp -R {copied} {plan.folder}",
        *[f"chmod +x {plan.folder}/scripts/*.sh"] * plan.has_scripts,
        "set +eu",
        "",
    ]
    return scripts_first | {"submit.sh": "\n".join([*preparation, submit_script(scheduler, run, plan.attempts, {})])}


def _own_folder_lines(plan: Plan) -> list[str]:
    """The lines that enter the run's own folder. The user fills it, since submit.sh uploads nothing."""
    unfilled = f'[[ -d {plan.run} ]] || {{ echo "first copy the files to upload into $PWD/{plan.run}" >&2; exit 1; }}'
    return [
        *[unfilled] * bool(plan.workflow.upload_paths),
        f"mkdir -p {plan.run}/{RUNS} && : >{plan.run}/{OWN_FOLDER_MARK}",
        f"cd {plan.run}",
        *link_lines(plan.workflow),
    ]
