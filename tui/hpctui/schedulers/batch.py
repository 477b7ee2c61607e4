"""The shell text that submits many jobs in one go, passing the parents' ids along."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import structs

from hpctui.model.batches import grouped_by
from hpctui.model.run import RUNS, Attempt, Plan, PlannedRun
from hpctui.model.shell import quote
from hpctui.model.spec import DependencyKind
from hpctui.runfolder.shell import feeding_functions, submit_functions
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.schedulers.writer import Parent

MAX_IN_ORDER = 50
"""The most submissions that a batch makes strictly one after the other, so that the jobs' ids are in their order."""


def submit_script(
    scheduler: Scheduler,
    run: PlannedRun,
    attempts: Sequence[Attempt],
    live: Mapping[str, str],
    *,
    patient: bool = True,
    max_jobs: int | None = None,
) -> str:
    """Return a shell script that submits `attempts` from the workdir, and stops at the first that is not accepted.

    `live` has the ids of earlier attempts that are still queued; any other parent has ended, and is not waited for.
    Unless `patient` is set, a limit on the user's jobs that stops the very first attempt counts as a refusal.
    With `max_jobs` it first counts the queue again, in turn with any feeder.
    """
    lines = opening_lines(scheduler, patient=patient)
    if max_jobs:
        size = min(max_jobs, sum(len(attempt.slots()) for attempt in attempts))
        lines += [feeding_functions(), f"list_jobs() {{ {scheduler.list_jobs}; }}"]
        lines.append(
            f'take_turn {turn_file(run)} && count_jobs && ((queued + {size} <= {max_jobs})) || stop "no room" 75'
        )
    variables: dict[str, str] = {}
    for token, job_id in live.items():
        variables[token] = f"id{len(variables) + 1}"
        lines.append(f"{variables[token]}={quote(job_id)}")

    claims = by_claim(attempts)
    lanes = scheduler.submissions_at_once if len(claims) > MAX_IN_ORDER else 1
    under_way: list[str] = []  # the tokens of the submissions that have not been collected, oldest first
    for number, (claim, (first, *_)) in enumerate(claims.items()):
        plan, dependencies = run.plan(first), list(native_dependencies(run, first))
        # Half are collected together, as after each fork bash pays again for all the memory that judging writes to.
        left = lanes // 2 if len(under_way) == lanes else lanes
        while len(under_way) > left or any(parent.token in under_way for _, parent in dependencies):
            lines.append("collect")
            del under_way[0]
        parents = [
            # The scheduler may have forgotten the ended tasks of an earlier array, so only the gate can pair tasks.
            Parent(
                DependencyKind.ANY if kind is DependencyKind.EACH and parent.token in live else kind,
                parent,
                f"${{{variable}}}",
            )
            for kind, parent in dependencies
            if (variable := variables.get(parent.token))
        ]
        own = variables[first.token] = f"id{len(variables) + 1}"
        folders, command = task_folders(scheduler, plan, first), scheduler.submit(plan, first, parents)
        alone = lanes == 1 or not number  # the first shows whether any can go in
        lines.append(f"{'submit' if alone else 'begin'} {own} {receipt_path(plan, claim)} {folders} \\\n    {command}")
        under_way += [] if alone else [first.token]
    return "\n".join([*lines, *["collect"] * len(under_way), ""])


def opening_lines(scheduler: Scheduler, *, patient: bool) -> list[str]:
    """Return the lines that define the shell function `submit`, and the patterns for the scheduler's replies."""
    patterns = (f"{name}={quote(pattern)}" for name, pattern in structs.asdict(scheduler.replies).items())
    return [submit_functions().rstrip(), *patterns, f"patient={'yes' if patient else ''}", ""]


def by_claim(attempts: Iterable[Attempt]) -> dict[str, list[Attempt]]:
    """Group attempts by the submission that holds them."""
    return grouped_by(attempts, lambda attempt: attempt.claim)


def receipt_path(plan: Plan, claim: str) -> str:
    """Return the path of a submission's receipt, relative to the workdir."""
    return f"{plan.folder}/claims/{claim}"


def task_folders(scheduler: Scheduler, plan: Plan, attempt: Attempt) -> str:
    """Return the shell word for the task folders that a refusal of the attempt's claim removes."""
    return quote(f"{plan.folder}/tasks/{'*' if scheduler.submits_whole_plans else attempt.token}")


def turn_file(run: PlannedRun) -> str:
    """Return the shell word for the file that is held while room under `max_jobs` is counted and filled."""
    return f'{"../" * run.plans[0].own_folder}{RUNS}/".turn-$UID"'
