"""The lines that keep hpctui's way of submitting a Slurm job from reaching its work."""

import posixpath
import re
from collections.abc import Iterator
from importlib import resources

from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote
from hpctui.schedulers.slurm import request

_STAND_IN = "show-command.sh"


def lines(plan: Plan, attempt: Attempt) -> Iterator[str]:
    """Yield the lines that come just before the attempt's work."""
    spec = plan.spec(attempt)
    if request.appends(spec):
        yield "unset SLURM_OPEN_MODE"  # ours would make `srun -o` append too
    if spec.command or spec.steps or spec.each or spec.env or spec.modules or spec.parameter_names or spec.conda:
        yield "unset SLURM_EXPORT_ENV SRUN_EXPORT_ENV"  # after --export=NONE, srun would pass none of the job's own on
    if spec.script and _asks_for_its_command(plan, attempt):
        yield from _stand_in_lines(attempt, _script_path(spec.script_on_cluster, spec.script))


def files(plan: Plan) -> dict[str, str]:
    """Return the stand-in for Slurm's commands by its path, if some job of the plan needs it."""
    if not any(_asks_for_its_command(plan, attempt) for attempt in plan.attempts):
        return {}
    return {f"{plan.folder}/{_STAND_IN}": resources.files(__package__).joinpath(_STAND_IN).read_text("utf-8")}


def _asks_for_its_command(plan: Plan, attempt: Attempt) -> bool:
    text = plan.workflow.scripts.get(plan.spec(attempt).script or "", "")
    return bool(re.search("scontrol|squeue", text) and re.search("(?i)command|%o", text))


def _script_path(known: str | None, script: str) -> str:
    """The script's path as a shell word. One from another machine is taken to lie in the workdir."""
    path = posixpath.normpath(script)
    inside = posixpath.basename(path) if path.startswith(("/", "../")) else path
    return quote(known) if known else f'"$PWD"/{quote(inside)}'


def _stand_in_lines(attempt: Attempt, script: str) -> list[str]:
    """The lines that put the stand-in on the PATH, with a link that tells it the script's path."""
    return [
        f"hpctui_bin=$hpctui_plan/bin/{attempt.token}",
        f'mkdir -p "$hpctui_bin" && chmod +x "$hpctui_plan/{_STAND_IN}" || exit',
        f'ln -s {script} "$hpctui_bin/.script" 2>/dev/null',
        f'for hpctui_name in scontrol squeue; do ln -s ../../{_STAND_IN} "$hpctui_bin/$hpctui_name"; done 2>/dev/null',
        "PATH=$hpctui_bin:$PATH",
    ]
