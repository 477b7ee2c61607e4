"""The shell text that submits many jobs in one go, passing the parents' ids along."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import quote
from hpctui.model.spec import DependencyKind
from hpctui.runfolder.shell import submit_functions
from hpctui.schedulers.base import Scheduler
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.schedulers.writer import Parent


def submit_script(
    scheduler: Scheduler, run: PlannedRun, attempts: Sequence[Attempt], live: Mapping[str, str], *, patient: bool = True
) -> str:
    """Return a shell script that submits `attempts` from the workdir, and stops at the first that is not accepted.

    `live` has the ids of earlier attempts that are still queued; any other parent has ended, and is not waited for.
    Unless `patient` is set, a limit on the user's jobs that stops the very first attempt counts as a refusal.
    """
    lines = [submit_functions().rstrip()]
    lines += (f"{name}={quote(pattern)}" for name, pattern in structs.asdict(scheduler.replies).items())
    lines += [f"patient={'yes' if patient else ''}", ""]
    variables: dict[str, str] = {}
    for token, job_id in live.items():
        variables[token] = f"id{len(variables) + 1}"
        lines.append(f"{variables[token]}={quote(job_id)}")

    claims: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        claims.setdefault(attempt.claim, []).append(attempt)
    for claim, claimed_attempts in claims.items():
        first, plan = claimed_attempts[0], run.plan(claimed_attempts[0])
        parents = [
            # The scheduler may have forgotten the ended tasks of an earlier array, so only the gate can pair tasks.
            Parent(
                DependencyKind.ANY if kind is DependencyKind.EACH and parent.token in live else kind,
                parent,
                f"${{{variable}}}",
            )
            for kind, parent in native_dependencies(run, first)
            if (variable := variables.get(parent.token))
        ]
        variables[first.token] = f"id{len(variables) + 1}"
        folders = quote(f"{plan.folder}/tasks/{'*' if scheduler.submits_whole_plans else first.token}")
        command = scheduler.submit(plan, first, parents)
        lines.append(f"submit {variables[first.token]} {plan.folder}/claims/{claim} {folders} \\\n    {command}")
    return "\n".join([*lines, ""])
