"""The job script that all schedulers share: directives, tracking, and the user's work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import braces, quote, quote_except
from hpctui.model.spec import JobSpec
from hpctui.runfolder.shell import tracking_functions
from hpctui.schedulers.dependencies import gate, gate_files
from hpctui.schedulers.task_logs import open_task_logs, task_log_files
from hpctui.schedulers.work import work_lines

RECORD_DELAY = 60
"""Seconds for which a gate waits for a record, but at most a third of the job's time. NFS caches names for so long."""


class ScriptDialect(Struct, frozen=True, kw_only=True):
    """What a job script must know of its scheduler: the directive prefix, and where to find its folder and ids.

    `workdir`, `slot` and `id` are shell text that the job can expand.
    """

    prefix: str
    workdir: str
    slot: str
    id: str
    array_variables: Mapping[str, str] = {}
    """The variables that describe an array to its tasks, each with its `index`, `count`, `first`, `last` or `step`."""
    stop_signals: str = "TERM"
    """A pattern for the names of the signals, as they arrive within seconds, with which the scheduler ends a job."""
    spools: bool = False
    """The scheduler delivers output only at the end."""
    weak_after: bool = False
    """The scheduler may start a job although a parent failed, so the gate checks `after` too."""

    def redirects(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether the script writes its logs itself, to have them live and under the task's own path."""
        return self.spools or attempt.renumbered or plan.logs_vary(attempt)

    def native_log(self, plan: Plan, attempt: Attempt, slot: str, suffix: str) -> str:
        """Return the path that the scheduler is to write to: the log itself, or a `report` beside it."""
        return plan.log(attempt, slot, "report" if self.redirects(plan, attempt) else suffix)


def support_files(run: PlannedRun) -> dict[str, str]:
    """Return the files that the last plan's scripts read: the tracking functions, tasks' data, and users' scripts."""
    plan = run.plans[-1]
    files = {f"{plan.folder}/track.sh": tracking_functions()} | gate_files(run)
    for attempt in plan.attempts:
        files |= task_log_files(plan, attempt)
        if script := plan.spec(attempt).script:
            files[plan.script(attempt.token, "own")] = plan.workflow.scripts[script]
    return files


def job_script(
    run: PlannedRun,
    attempt: Attempt,
    dialect: ScriptDialect,
    header: Sequence[str],
    prologue: Iterable[str],
    *,
    own_logs: bool,
    check_after: bool,
) -> str:
    """Return an attempt's whole job script: the header, the gate, the tracking calls and the user's work."""
    plan = run.plan(attempt)
    lines = [plan.site.shell, *header, "", f'cd "{dialect.workdir}" || exit', *_index_lines(attempt, dialect.slot)]
    if dialect.redirects(plan, attempt) and not own_logs and not plan.logs_vary(attempt):
        out, err = (quote_except(plan.log(attempt, "${HPCTUI_INDEX}", s), ["HPCTUI_INDEX"]) for s in ("out", "err"))
        lines.append(f"exec >>{out} 2>>{err}")
    lines.append(f"source {plan.folder}/track.sh || exit")
    if plan.logs_vary(attempt) and not own_logs:
        lines.append(f"{open_task_logs(attempt)} || exit")
    if conditions := gate(run, attempt, check_after=check_after):
        lines.append(f"hpctui_patience={min(RECORD_DELAY, (plan.spec(attempt).time or 3 * RECORD_DELAY) // 3)}")
        lines += (f"{condition} || hpctui_unmet=yes" for condition in conditions)
    lines.append(f'hpctui_begin {attempt.token} "{dialect.id}"')
    lines += _whole_array_lines(plan.spec(attempt), attempt, dialect)
    lines += [*prologue, "", *work_function(work_lines(plan, attempt))]
    return "\n".join([*lines, f"hpctui_run {quote(dialect.stop_signals)} hpctui_work", ""])


def _index_lines(attempt: Attempt, slot: str) -> list[str]:
    """The lines that set $HPCTUI_INDEX from the scheduler's own index."""
    if attempt.tasks is None:
        return ["unset HPCTUI_INDEX"]  # it is inherited when one job submits another
    if len(attempt.tasks) == 1:
        return [f"export HPCTUI_INDEX={attempt.tasks}"]
    number = f"{slot} {'-' if attempt.shift > 0 else '+'} {abs(attempt.shift)}" if attempt.shift else slot
    if attempt.packed:
        return [f"hpctui_indices=({braces(attempt.tasks)})", f"export HPCTUI_INDEX=${{hpctui_indices[{number}]}}"]
    return [f"export HPCTUI_INDEX=$(({number}))" if attempt.shift else f"export HPCTUI_INDEX={slot}"]


def _whole_array_lines(spec: JobSpec, attempt: Attempt, dialect: ScriptDialect) -> Iterator[str]:
    """The line that shows a task its job's whole array, if the scheduler was given another: a part, or renumbered."""
    array = spec.whole_array or spec.array
    if not (whole := array.indices if array else spec.indices) or not dialect.array_variables:
        return
    step = array.step if array else 1
    if attempt.renumbered or attempt.tasks != whole or len(whole) == 1 or step > 1:
        values = {"index": "$HPCTUI_INDEX", "count": len(whole), "first": whole.first, "last": whole.last, "step": step}
        yield "export " + " ".join(f"{name}={values[what]}" for name, what in dialect.array_variables.items())


def work_function(work: Iterable[str]) -> list[str]:
    """Wrap the user's lines in the shell function `hpctui_work`.

    The `if` makes a stray } a syntax error; it would otherwise end the function, and skip the work before it.
    """
    body = ["hpctui_work() { if true; then", *work, "fi; }"]
    # Bash reads a function whole, before any `shopt` in it has run.
    return ["shopt -s extglob", *body] if any("extglob" in line for line in body) else body
