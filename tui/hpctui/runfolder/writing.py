"""Writing a run's folder on the cluster. docs/reliability.md describes its layout."""

import posixpath
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus
from hpctui.model.run import RUNS, Attempt, Plan, PlannedRun
from hpctui.model.scalar import to_json
from hpctui.model.shell import Command, Exchange, Reply, quote, script_via_stdin, words
from hpctui.runfolder.workdirs import REMEMBER_WORKDIR


class PlanConflict(Refused):
    """Raised when another process added a plan with the same number first."""


class RunFolderUnwritable(Refused):
    """Raised when the run's folder cannot be written. No plan was added."""


def folders_of(plan: Plan) -> list[str]:
    """Return the folders that must exist before the plan is submitted, relative to the workdir."""
    own = [f"{plan.folder}/{name}" for name in ("scripts", "data", "claims", "cancelled", "revoked")]
    tasks = [f"{plan.folder}/tasks/{attempt.token}" for attempt in plan.attempts]
    logs = {posixpath.dirname(plan.log(each, 0, "out")) for each in plan.attempts if plan.spec(each).keeps_logs}
    return [*own, *tasks, *sorted(logs)]


def make_folders(folders: Sequence[str]) -> list[str]:
    """Return shell lines that create the folders, a limited number in each line."""
    return [f"mkdir -p -- {words(folders[at : at + 200])}" for at in range(0, len(folders), 200)]


def commit_plan(run: PlannedRun, files: Mapping[str, str]) -> Exchange[None]:
    """Write the folder of the run's last plan, with `files` in it.

    The folder appears in one rename, which fails if another process has added a plan of that number.
    """
    plan = run.plans[-1]
    home = f"{RUNS}/{run.id}"
    stage = f"{home}/.stage-{secrets.token_hex(4)}"

    def staged(path: str) -> str:
        return stage + path.removeprefix(home) if path.startswith(f"{plan.folder}/") else path

    files = {**files, f"{plan.folder}/plan.json": to_json(plan).decode()}
    reply = yield script_via_stdin(
        [
            f"cd {quote(run.workdir)} || exit",
            f"({REMEMBER_WORKDIR}) 2>/dev/null",
            f"trap 'rm -rf {stage}' EXIT",
            *(f"{line} || exit" for line in make_folders([staged(folder) for folder in folders_of(plan)])),
            *(f"printf %s {quote(text)} >{staged(path)} || exit" for path, text in files.items()),
            f"chmod +x {stage}/*/scripts/*.sh && mv {stage}/try{plan.number} {home}/ ||",
            f"    {{ [[ -e {plan.folder} ]] && exit 17; exit 1; }}",
            # The scheduler may yet bring an old attempt back, as after a node failure.
            *(note for attempt, tasks in _replaced_tasks(run) for note in _cancel_notes(run, attempt, tasks)),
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


def _replaced_tasks(run: PlannedRun) -> Iterator[tuple[Attempt, IndexSet]]:
    """Yield each earlier attempt with those of its tasks that the last plan takes over."""
    earlier = PlannedRun(run.workdir, run.plans[:-1]).latest if len(run.plans) > 1 else {}
    for attempt in run.plans[-1].attempts:
        yield from ((old, tasks & attempt.indices) for old, tasks in earlier.get(attempt.job, ()))


def send_batch(run: PlannedRun, batch: str, size: int) -> Exchange[Reply]:
    """Run a script that submits `size` jobs. It gets its own process group, so that it outlives the connection."""
    script = f"""cd {quote(run.workdir)} || exit
batch=$(cat)
said=$(set -m; (eval "$batch") </dev/null 2>&1 >/dev/null & wait $!)
code=$?
echo "$said" >&2
exit $code"""
    return (yield Command(script, 90 + size, f"{{\n{batch}}}".encode(), f"submit {run.id}"))


def note_cancelled(run: PlannedRun, jobs: Iterable[JobStatus]) -> Exchange[Reply]:
    """Write a cancel note for each job's tasks.

    The note distinguishes a cancelled task from a blocked one, and stops the task from doing any work if it starts
    anyway.
    """
    lines = [f"{note} || exit" for job in jobs for note in _cancel_notes(run, run.attempts[job.token], job.indices)]
    changed = f"echo $$ $RANDOM cancelled >{RUNS}/{run.id}/changed"
    return (
        yield script_via_stdin([f"cd {quote(run.workdir)} || exit", *lines, changed], f"note cancelled in {run.id}")
    )


def _cancel_notes(run: PlannedRun, attempt: Attempt, tasks: IndexSet) -> list[str]:
    return [f": >{run.plan(attempt).folder}/cancelled/{attempt.token}.{low}-{high}" for low, high in tasks.ranges]


def revoke(run: PlannedRun, tokens: Collection[str]) -> Exchange[None]:
    """Withdraw attempts that have not started, by removing their empty task folders.

    The removal fails once a task has put a record there, so an attempt either starts or is revoked, never both.
    Children go first, so that none can start because its parent was revoked. An attempt that the scheduler has accepted
    meanwhile stays.
    """
    lines = [
        f": >{folder}/revoked/{token} && ! accepted {folder}/claims/{token} && rmdir {folder}/tasks/{token}"
        for token, attempt in reversed(run.attempts.items())
        if token in tokens and (folder := run.plan(attempt).folder)
    ]
    accepted = """accepted() { [[ -e $1 && $(<"$1") == *$'\\nhpctui: accepted '* ]]; }"""
    yield script_via_stdin([f"cd {quote(run.workdir)} || exit", accepted, *lines], f"revoke in {run.id}")
