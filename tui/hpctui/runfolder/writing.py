"""Putting a plan on the cluster, and running the batch that submits it."""

import secrets
from collections.abc import Mapping, Sequence

from hpctui.model.errors import Refused
from hpctui.model.run import RUNS, Attempt, PlannedRun
from hpctui.model.scalar import to_json
from hpctui.model.shell import Command, Exchange, Reply, quote, script_via_stdin, words
from hpctui.runfolder.layout import change_hint, empty_folders, layout_lines, make_folders, task_folder_lines
from hpctui.runfolder.notes import cancel_lines
from hpctui.runfolder.reading import print_small_file
from hpctui.runfolder.records import Receipt
from hpctui.runfolder.workdirs import REMEMBER_WORKDIR

RETRY_LATER_EXIT_CODE = 75
"""The batch's exit code when the remaining jobs can be submitted later, as at a submit limit."""
_WHOLE = "# the end of the batch"
"""A batch's last line, without which none of it runs. Braces would make bash hold, and copy in each fork, all of it."""


class PlanConflict(Refused):
    """Raised when another process added a plan with the same number first."""


class RunFolderUnwritable(Refused):
    """Raised when the run's folder cannot be written. No plan was added."""


def commit_plan(run: PlannedRun, files: Mapping[str, str]) -> Exchange[None]:
    """Write the folder of the run's last plan, with `files` in it.

    The folder appears in one rename, which fails if another process has added a plan of that number. An earlier plan
    that was purged is written again, without tickets.
    """
    *earlier, plan = run.plans
    home = f"{RUNS}/{run.id}"
    stage = f"{home}/.stage-{secrets.token_hex(4)}"
    staged = f"{stage}/try{plan.number}"
    files = {**files, f"{plan.folder}/plan.json": to_json(plan).decode()}
    reply = yield script_via_stdin(
        [
            f"cd {quote(run.workdir)} || exit",
            f"(cd {quote(run.shared_workdir)} || exit; {REMEMBER_WORKDIR}) 2>/dev/null",
            f"trap 'wait; rm -rf {stage}' EXIT",
            *("{ :", *task_folder_lines(plan, staged), "} &"),  # they take as long as all the rest
            *layout_lines(plan, staged),
            *make_folders([old.folder for old in earlier]),
            "usual=$(umask); umask 077",  # a plan and its scripts hold `env`
            *(
                f"printf %s {quote(text)} >{staged}{path.removeprefix(plan.folder)} || exit"
                for path, text in files.items()
            ),
            *(
                f"[[ -e {old.folder}/plan.json ]] || {{ printf %s {quote(to_json(old).decode())} >{stage}/plan.json &&"
                f" mv {stage}/plan.json {old.folder}; }} || exit"
                for old in earlier
            ),
            "umask $usual",
            *[f"chmod u+x {staged}/scripts/*.sh || exit"] * plan.has_scripts,
            "wait $! || exit",
            f"mv {staged} {home}/ ||",
            f"    {{ [[ -e {plan.folder} ]] && exit 17; exit 1; }}",
            # The scheduler may yet bring an old attempt back, as after a node failure.
            *cancel_lines(run, ((old, tasks) for old, tasks, by in run.replaced if by == plan.number)),
            change_hint(run),
            "exit 0",
        ],
        f"write {plan.folder}",
    )
    if reply.code == 17:
        raise PlanConflict(f"nothing was submitted, because another hpctui has written {plan.folder}; look at it first")
    if reply.code:
        raise RunFolderUnwritable(
            f"nothing was submitted, because {run.folder} cannot be written: {reply.error_message}"
        )


def send_batch(
    run: PlannedRun, attempts: Sequence[Attempt], batch: str, retrying: str
) -> Exchange[tuple[Reply, dict[str, Receipt]]]:
    """Run a script that submits these attempts, and return its reply with the receipts of those that were accepted.

    It gets its own process group, so that it outlives the connection. It is left to go on alone once the reply of its
    running submit command matches `retrying`.
    """
    receipts = {attempt.claim: f"try{attempt.number}/claims/{attempt.claim}" for attempt in attempts}
    plans = {attempt.number: run.plan(attempt) for attempt in attempts}.values()
    folders = make_folders([folder for plan in plans for folder in empty_folders(plan)])
    script = f"""cd {quote(run.workdir)} || exit
batch=$(cat) said=
[[ ${{batch: -{len(_WHOLE)}}} == {quote(_WHOLE)} ]] || exit
exec 3< <(set -m; exec 2>/dev/null; (eval "$batch") </dev/null 2>&1 >/dev/null & wait $!; echo " $?")
while IFS= read -r -d '' {"-t 3" * bool(retrying)} -u 3 more; code=$?; said+=$more; ((code > 128)); do
    for receipt in $(grep -lsE {quote(retrying)} {RUNS}/{run.id}/try*/claims/*); do
        grep -q '^hpctui: ' "$receipt" || exit {RETRY_LATER_EXIT_CODE}
    done
done
echo "${{said% *}}" >&2
for each in {words(receipts.values())}; do {print_small_file(f"{RUNS}/{run.id}/$each")}; done 2>/dev/null
exit ${{said##* }}"""
    text = "\n".join([*folders, batch, _WHOLE])
    reply = yield Command(script, 90 + len(attempts), text.encode(), f"submit {run.id}")
    read = zip(receipts, (Receipt.parse(each, 0) for each in reply.text.split("\0")), strict=False)
    return reply, {claim: receipt for claim, receipt in read if receipt.verdict == "accepted" and receipt.sent}
