"""The feeder: a small job that submits the attempts that a limit kept back. runfolder/feed.sh has its logic."""

from collections.abc import Iterator, Sequence

from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import braces, quote, words
from hpctui.runfolder.shell import feeding_functions
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.batch import by_claim, opening_lines, receipt_path, task_folders, turn_file
from hpctui.schedulers.dependencies import awaited_jobs, native_dependencies
from hpctui.schedulers.gate import gate, is_per_task
from hpctui.schedulers.script import RECORD_DELAY


def feeder_batch(scheduler: Scheduler, run: PlannedRun, first: Attempt, max_jobs: int | None) -> str:
    """Return a shell script that submits the feeder of this attempt's plan, unless that has been done.

    The feeder may ask for what the attempt does, such as its account.
    """
    plan = run.plan(first)
    receipt, folder = receipt_path(plan, plan.feeder), f"{plan.folder}/tasks/{plan.feeder}"
    script = feeder_script(scheduler, PlannedRun(run.workdir, run.plans[: plan.number]), max_jobs)
    saving = f"saving_environment {plan.script(plan.feeder, 'env')} ''"
    return "\n".join(
        [
            *opening_lines(scheduler, patient=True),
            f"[[ -e {receipt} ]] && exit",
            f"(umask 077; printf %s {quote(script)} >{plan.script(plan.feeder)}.$$) || exit",
            f"chmod u+x {plan.script(plan.feeder)}.$$ && mv {plan.script(plan.feeder)}{{.$$,}} || exit",
            f"mkdir -p {folder} && echo unsent >{plan.folder}/unsent/{plan.feeder} || exit",
            f"submit_feeder() {{ {scheduler.submit_feeder(plan, first)}\n}}",
            f"submit id {receipt} {folder} {saving} submit_feeder",
            "",
        ]
    )


def feeder_script(scheduler: Scheduler, run: PlannedRun, max_jobs: int | None) -> str:
    """Return the script of the feeder for the run's last plan."""
    plan = run.plans[-1]
    attempts = [attempt for attempt in plan.attempts if can_be_fed(scheduler, run, attempt)]
    parents = {parent for attempt in attempts for parent in _parent_receipts(run, [attempt])}
    return "\n".join(
        [
            "#!/bin/bash",
            scheduler.feeder_start(plan),
            f"source {plan.folder}/track.sh || exit",
            f"source {plan.script(plan.feeder, 'env')} || exit",
            *opening_lines(scheduler, patient=True),
            feeding_functions(),
            f"list_jobs() {{ {scheduler.list_jobs}; }}",
            f"max_jobs={max_jobs or 0} hpctui_patience={RECORD_DELAY}",
            "offer_all() { :",
            *(line for own in by_claim(attempts).values() for line in _offer(scheduler, run, own, max_jobs)),
            "}",
            f"feed {turn_file(run)} {words(sorted(parents))}",
            "",
        ]
    )


def _offer(scheduler: Scheduler, run: PlannedRun, attempts: Sequence[Attempt], max_jobs: int | None) -> Iterator[str]:
    """The lines that send one claim, if its time has come. With its parents gone, it needs no dependency."""
    first, whole = attempts[0], scheduler.submits_whole_plans
    plan = run.plan(first)
    receipt, size = receipt_path(plan, first.claim), sum(len(attempt.slots()) for attempt in attempts)
    conditions = [] if whole else [each for each in gate(run, first, check_after=True) if not is_per_task(each)]
    tasks = " ".join(f"{each.token}.{word}" for each in attempts for word in braces(each.indices).split())
    send = f"send {first.ceiling.jobs} {min(size, max_jobs or size)} {receipt} {task_folders(scheduler, plan, first)}"
    yield f'    if is_due {receipt} "$(echo {tasks})" {words(_parent_receipts(run, attempts))}; then'
    yield f"        if ! {{ {' && '.join(conditions) or 'true'}; }}; then drop {receipt}; else"
    yield f"            {send} {scheduler.submit(plan, first, [])}"
    yield from ("        fi", "    fi")


def _parent_receipts(run: PlannedRun, attempts: Sequence[Attempt]) -> list[str]:
    parents = (parent for attempt in attempts for _, parent in native_dependencies(run, attempt))
    paths = (receipt_path(run.plan(parent), parent.claim) for parent in parents if parent.claim != attempts[0].claim)
    return list(dict.fromkeys(paths))


def can_be_fed(scheduler: Scheduler, run: PlannedRun, attempt: Attempt) -> bool:
    """Whether a feeder can tell that the attempt's parents have had their last try."""
    parents = native_dependencies(run, attempt) if scheduler.retries_need_client else ()
    return not any(ends_before_its_last_try(scheduler, run, parent.job) for _, parent in parents)


def ends_before_its_last_try(scheduler: Scheduler, run: PlannedRun, name: str) -> bool:
    """Whether the scheduler may kill the job with a try left, and then start a job that waits for its end."""
    retry = run.workflow.jobs[name].retry
    may_be_killed = retry and scheduler.retries_need_client and any(map(retry.covers, ("memory", "node")))
    return bool(may_be_killed) and name in awaited_jobs(run.workflow)
