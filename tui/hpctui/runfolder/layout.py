"""The folders and tickets that a plan has on the cluster from its start. docs/reliability.md describes them."""

import secrets
from collections.abc import Sequence

from hpctui.model.batches import batches
from hpctui.model.run import RUNS, Plan, PlannedRun
from hpctui.model.shell import words
from hpctui.runfolder.records import Records


def empty_folders(plan: Plan) -> list[str]:
    """Return the plan's folders that may be empty, and so get purged, relative to the workdir."""
    own = [f"{plan.folder}/{name}" for name in ("scripts", "data", "unsent", "claims", "cancelled", "revoked")]
    logs = {folder for attempt in plan.attempts for folder in plan.log_folders(attempt)}
    return [*own, *sorted(logs)]


def make_folders(folders: Sequence[str]) -> list[str]:
    """Return shell lines that create the folders, a limited number in each line."""
    return [f"mkdir -p -- {words(batch)} || exit" for batch in batches(folders, 200)]


def layout_lines(plan: Plan, folder: str) -> list[str]:
    """Return shell lines that make a plan's folders and tickets, with `folder` standing in for the plan's own.

    Its task folders are not among them.
    """
    moved = [
        folder + each.removeprefix(plan.folder) if each.startswith(f"{plan.folder}/") else each
        for each in empty_folders(plan)
    ]
    claims = words(dict.fromkeys(attempt.claim for attempt in plan.attempts))
    return [
        *make_folders(moved),
        *[f'for each in {claims}; do echo unsent >"{folder}/unsent/$each" || exit; done'] * bool(plan.attempts),
        f"echo keep >{folder}/cancelled/.keep || exit",  # jobs with file transfer need this folder
    ]


def task_folder_lines(plan: Plan, folder: str) -> list[str]:
    """Return shell lines that make a plan's task folders, with `folder` standing in for the plan's own."""
    return [
        *make_folders([f"{folder}/tasks/{attempt.token}" for attempt in plan.attempts]),
        # A job without hpctui's script would not take this proof away, nor heed a revocation.
        *[f'for each in {folder}/tasks/*; do echo unstarted >"$each/unstarted" || exit; done'] * plan.has_scripts,
    ]


def first_records(plan: Plan) -> Records:
    """Return the records of a run whose only plan has just been laid out."""
    tokens = {attempt.token for attempt in plan.attempts}
    tickets = {attempt.claim: "" for attempt in plan.attempts}
    return Records(plans={1}, unsent=tickets, folders=tokens, unstarted=set(tokens if plan.has_scripts else ()))


def change_hint(run: PlannedRun) -> str:
    """Return the shell line that tells other processes to read the run's folder again."""
    return f"echo {secrets.token_hex(4)} >{RUNS}/{run.id}/changed"
