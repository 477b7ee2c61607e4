"""The job script that all schedulers share: directives, tracking, and the user's work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from hpctui.model.run import STREAMS, Attempt, Plan, PlannedRun
from hpctui.model.shell import braces, quote, quote_except
from hpctui.model.spec import JobSpec
from hpctui.runfolder.shell import tracking_functions
from hpctui.schedulers.gate import gate, gate_files, is_per_task
from hpctui.schedulers.task_lines import data_files, names_files, open_task_logs, prepare_results
from hpctui.schedulers.try_rules import try_rules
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
    again: str = ""
    """The shell text that defines `hpctui_again`, which runfolder/tries.sh describes. It may also set
    `hpctui_granted_memory`, `hpctui_granted_time` and `hpctui_restarts`, and define `hpctui_shield` for
    `Ceiling.kills_shell`."""

    def redirects(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether the script writes its logs itself, to have them live and under the task's own path."""
        return self.spools or attempt.renumbered or plan.logs_vary(attempt)

    def native_log(self, plan: Plan, attempt: Attempt, slot: str, suffix: str) -> str:
        """Return the path that the scheduler is to write to: the log itself, or a `report` beside it."""
        return plan.log(attempt, slot, "report" if self.redirects(plan, attempt) else suffix)


def support_files(run: PlannedRun, dialect: ScriptDialect) -> dict[str, str]:
    """Return the files that the last plan's scripts read: the tracking functions, tasks' data, and users' scripts."""
    plan = run.plans[-1]
    files = {f"{plan.folder}/track.sh": tracking_functions(plan)} | gate_files(run) | data_files(run)
    for attempt in plan.attempts:
        if plan.spec(attempt).counts_tries:
            files[f"{plan.folder}/again.sh"] = dialect.again or "hpctui_again() { return 1; }"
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
    lines = [plan.site.shell, *header, "", f'cd "{dialect.workdir}" || exit']
    if attempt.pack_size:
        return "\n".join([*lines, *pack_lines(run, attempt, dialect, prologue), ""])
    lines += _index_lines(attempt, dialect.slot)
    if dialect.redirects(plan, attempt) and not own_logs and not plan.logs_vary(attempt):
        lines.append(open_logs(plan, attempt))
    lines.append(f"source {plan.folder}/track.sh || exit")
    if plan.logs_vary(attempt) and not own_logs:
        lines.append(f"{open_logs(plan, attempt)} || exit")
    lines += _counting_lines(plan, attempt, dialect, '"${HPCTUI_INDEX:-0}"')
    lines += _gate_lines(plan.spec(attempt), gate(run, attempt, check_after=check_after))
    lines += _start_lines(plan, attempt, dialect, dialect.id)
    lines += [*prologue, "", *work_function(work_lines(plan, attempt))]
    return "\n".join([*lines, f"hpctui_run {quote(dialect.stop_signals)} hpctui_work", ""])


def pack_lines(run: PlannedRun, attempt: Attempt, dialect: ScriptDialect, prologue: Iterable[str] = ()) -> list[str]:
    """Return the lines that run all the tasks of one allocation, from the workdir. Each checks its own partners."""
    plan = run.plan(attempt)
    spec = plan.task_spec(attempt)
    conditions = gate(run, attempt, check_after=True)
    own = [each for each in conditions if is_per_task(each)]
    task = [
        f"{open_logs(plan, attempt)} || exit",
        *_gate_lines(spec, own),
        *_start_lines(plan, attempt, dialect, "$hpctui_allocation"),
        f"hpctui_take_lane {spec.cpus or 1} {spec.gpus.number if spec.gpus else 0}",
        "hpctui_run_packed hpctui_work",
    ]
    return [
        f"source {plan.folder}/track.sh || exit",
        f'hpctui_allocation="{dialect.id}"',
        *pack_index_lines(attempt, dialect.slot),
        *_counting_lines(plan, attempt, dialect, "$hpctui_own"),
        *_gate_lines(spec, [each for each in conditions if each not in own]),
        *prologue,
        "",
        *work_function(work_lines(plan, attempt)),
        *("hpctui_one_task() {", *(f"    {line}" for line in task), "}"),
        f'hpctui_pack {attempt.token} {plan.lanes(attempt)} {spec.time or 0:d} hpctui_one_task "$hpctui_own"',
    ]


def pack_index_lines(attempt: Attempt, slot: str) -> list[str]:
    """Return the lines that set `hpctui_own` to the indices of the tasks in the allocation with this slot."""
    place, size = f"({slot} - {attempt.shift})" if len(attempt.slots()) > 1 else "0", attempt.pack_size
    return [
        f"hpctui_indices=({braces(attempt.indices)})",
        f"hpctui_own=${{hpctui_indices[*]:{place} * {size}:{size}}}; unset hpctui_indices",
    ]


def _counting_lines(plan: Plan, attempt: Attempt, dialect: ScriptDialect, indices: str) -> Iterator[str]:
    """The lines with which the allocation counts the tries of these tasks, if they have rules for that."""
    if plan.spec(attempt).counts_tries:
        yield from (*try_rules(plan, attempt), f"source {plan.folder}/again.sh || exit")
        if attempt.ceiling.kills_shell:
            yield f"hpctui_shield {quote(dialect.stop_signals)} {attempt.token} {indices}"


def open_logs(plan: Plan, attempt: Attempt) -> str:
    """Return the command that sends the rest of the running task's output to its logs."""
    if plan.logs_vary(attempt):
        return open_task_logs(attempt)
    out, err = (quote_except(plan.log(attempt, "${HPCTUI_INDEX}", each), ["HPCTUI_INDEX"]) for each in STREAMS)
    return f"exec >>{out} 2>>{err}"


def _gate_lines(spec: JobSpec, conditions: Sequence[str]) -> Iterator[str]:
    if conditions:
        yield f"hpctui_patience={min(RECORD_DELAY, (spec.time or 3 * RECORD_DELAY) // 3)}"
        yield from (f"{condition} || hpctui_unmet=yes" for condition in conditions)


def _start_lines(plan: Plan, attempt: Attempt, dialect: ScriptDialect, id: str) -> Iterator[str]:
    """The lines that record a task's start, and prepare its files."""
    spec = plan.task_spec(attempt)
    yield f'hpctui_begin {attempt.token} "{id}"'
    yield from [f"{prepare_results(plan, attempt)} || exit"] * names_files(spec)
    yield from _whole_array_lines(spec, attempt, dialect)


def _index_lines(attempt: Attempt, slot: str) -> list[str]:
    """The lines that set $HPCTUI_INDEX from the scheduler's own index."""
    if attempt.tasks is None:
        return ["unset HPCTUI_INDEX"]  # it is inherited when one job submits another
    if len(attempt.tasks) == 1:
        return [f"export HPCTUI_INDEX={attempt.tasks}"]
    number = f"{slot} {'-' if attempt.shift > 0 else '+'} {abs(attempt.shift)}" if attempt.shift else slot
    if attempt.gapless:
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
