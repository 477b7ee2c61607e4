"""What hpctui adds to a plan's folder later: cancel notes, revocations and restored records."""

from collections.abc import Collection, Iterable, Iterator

from hpctui.model.indices import IndexSet
from hpctui.model.job import JobStatus
from hpctui.model.run import Attempt, PlannedRun
from hpctui.model.shell import Exchange, Reply, quote, script_via_stdin
from hpctui.runfolder.layout import change_hint, make_folders

# The note is made from proof that no task has started, and a task that starts removes it. A plan of format 1 holds no
# such proof, so there the caller vouches for it.
_REVOKE = """# revoke PLAN_FOLDER TOKEN CLAIM FORMAT
revoke() {
    local note=$1/revoked/$2 tasks=$1/tasks/$2 line
    mkdir -p "$1/revoked"
    mv "$tasks/unstarted" "$note" || [[ -e $note ]] ||
        { { (($4 == 1)) || read -r line <"$1/unsent/$3"; } && echo unstarted >"$note"; } || return
    [[ ! $even_accepted ]] && grep -q '^hpctui: accepted ' "$1/claims/$2" || rmdir "$tasks"
} 2>/dev/null"""


def note_cancelled(run: PlannedRun, jobs: Iterable[JobStatus]) -> Exchange[Reply]:
    """Write a cancel note for each job's tasks.

    The note distinguishes a cancelled task from a blocked one, and stops the task from doing any work if it starts
    anyway.
    """
    notes = cancel_lines(run, ((run.attempts[job.token], job.indices) for job in jobs))
    lines = [f"cd {quote(run.workdir)} || exit", *(f"{note} || exit" for note in notes), change_hint(run)]
    return (yield script_via_stdin(lines, f"note cancelled in {run.id}"))


def cancel_lines(run: PlannedRun, cancelled: Iterable[tuple[Attempt, IndexSet]]) -> Iterator[str]:
    """Yield the shell lines that write cancel notes for these tasks."""
    folders = set()
    for attempt, tasks in cancelled:
        if (folder := f"{run.plan(attempt).folder}/cancelled") not in folders:
            folders.add(folder)
            yield f"mkdir -p {folder}"
        yield from (f"echo cancelled >{folder}/{attempt.token}.{low}-{high}" for low, high in tasks.ranges)


def revoke(run: PlannedRun, tokens: Collection[str], *, even_accepted: bool = False) -> Exchange[None]:
    """Withdraw attempts that have not started, by leaving a note and removing their empty task folders.

    The removal fails once a task has put a record there, so an attempt either starts or is revoked, never both.
    Children go first, so that none can start because its parent was revoked. An attempt that the scheduler has accepted
    stays, unless `even_accepted` is set.
    """
    lines = [
        f"revoke {plan.folder} {token} {attempt.claim} {plan.format}"
        for token, attempt in reversed(run.attempts.items())
        if token in tokens and (plan := run.plan(attempt))
    ]
    start = [f"cd {quote(run.workdir)} || exit", f"even_accepted={'yes' * even_accepted}"]
    yield script_via_stdin([*start, _REVOKE, *lines], f"revoke in {run.id}")


def restore_successes(run: PlannedRun, tasks: Iterable[JobStatus]) -> Exchange[None]:
    """Write the lost exit records of tasks that are known to have succeeded, for their children's gates to read."""
    lines, folders = [], {}
    for task in tasks:
        folder = folders[task.token] = f"{run.plan(run.attempts[task.token]).folder}/tasks/{task.token}"
        name = f"{task.indices.first}.exit.0.{task.started}.{task.ended}.{task.id}"
        lines.append(f"echo restored >{quote(f'{folder}/{name}')}")
    making = make_folders(list(folders.values()))
    yield script_via_stdin([f"cd {quote(run.workdir)} || exit", *making, *lines], f"restore records in {run.id}")
