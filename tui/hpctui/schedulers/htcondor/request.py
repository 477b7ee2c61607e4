"""A job as submit commands."""

import re
from collections.abc import Iterator

from hpctui.model.run import STREAMS, Attempt, Plan, Stream
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.runfolder.task_data import task_data_path
from hpctui.schedulers.htcondor.environment import environment_file
from hpctui.schedulers.htcondor.executable import OUTBOX
from hpctui.schedulers.htcondor.options import CondorOptions, command, options_of
from hpctui.schedulers.task_lines import listed_parameters

_PROCESS = re.compile(r"(\$[A-Za-z]*\()(?:Process|ProcId)(?=[),:])", re.IGNORECASE)
"""In a DAG every task is process 0, so users' commands get the task's index in its place."""
_INDEX = "$(hpctui_index)"
_OVERDUE = "JobStatus == 2 && time() - max({EnteredCurrentStatus, JobCurrentStartExecutingDate ?: 0}) > HpctuiTimeLimit"
_FIRST_START = "(NumJobStarts ?: 0) == 0"
_EVICTED = "JobStatus == 1 && NumJobStarts > 0"
_HELD_FOR_MEMORY = 'JobStatus == 5 && member(HoldReasonCode, {3, 21, 26, 34}) && regexp("memory", HoldReason, "i")'


def priority(spec: JobSpec) -> int | None:
    """Return the job's HTCondor priority: its bid less 1000 if it has one, or else its `priority`."""
    bid = options_of(spec).bid
    return spec.priority if bid is None else bid - 1000


def account_command(site: Site) -> str:
    """Return the submit command that names the account at this site."""
    return re.sub(r"(?i)^my\.", "+", site.account_flag or "accounting_group")


def commands(plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
    """Return the job's submit commands, without `queue`.

    They use the macros hpctui_slot and hpctui_index, and those of `task_macros`. Whoever queues the task defines them.
    """
    options = options_of(spec)
    given, account = options.canonical_names, account_command(plan.site)
    gpus = spec.gpus if spec.gpus and spec.gpus.number else None
    model = gpus and re.sub(r"[.+]", r"[\g<0>]", gpus.model)
    events, tasks = spec.mail_events, spec.tasks or spec.tasks_per_node
    defaults = {
        "batch_name": f"{plan.run}/{attempt.token}",
        "getenv": False,
        "output": _output(plan, attempt, "out"),
        "error": _output(plan, attempt, "err"),
        # A job that is removed sends no files back, and one that starts again would empty its logs.
        "stream_output": (options.transfers and spec.keeps_logs and "output" not in given) or None,
        "stream_error": (options.transfers and spec.keeps_logs and "error" not in given) or None,
        "erase_output_and_error_on_restart": None if given.keys() & {"output", "error"} else False,
        "log": None if attempt.pack_size else _log(plan, attempt, "$(hpctui_slot)", "report"),
        "request_cpus": (tasks or 1) * (spec.cpus or 1) if tasks or spec.cpus else None,
        "request_memory": int(spec.memory) if spec.memory else None,
        "request_gpus": gpus and gpus.number,
        "require_gpus": f'regexp("{model}", DeviceName, "i")' if model else None,
        account: _literal(spec.account) if spec.account and account != "none" else None,
        "priority": priority(spec),
        "notify_user": spec.email and _literal(spec.email),
        "notification": "Complete" if "end" in events else "Error" if "fail" in events else None,
        "hold": spec.hold or None,
        "should_transfer_files": "YES" if options.transfers else "NO",
        f"+{options.time_attribute}": int(spec.time) if spec.time and options.time_attribute else None,
    }
    if account.startswith("+") and spec.account:
        defaults[account] = '"' + _literal(spec.account).replace('"', '\\"') + '"'
    lines = [_PROCESS.sub(r"\1hpctui_index", line) for line in options.directives]
    if options.gets_environment:
        given.pop("getenv", None)
        lines = [line for line in lines if (command(line) or ("",))[0] != "getenv"]
    lines += (f"{key} = {value}" for key, value in defaults.items() if value is not None and key.lower() not in given)
    return [*lines, *_merged_commands(plan, spec, options), *_tracking_commands(plan, attempt, spec)]


def task_macros(plan: Plan, attempt: Attempt) -> Iterator[dict[str, str]]:
    """Yield for each of the attempt's tasks the macros with those of its paths that differ from task to task."""
    spec = plan.spec(attempt)
    inputs = [(at, path) for at, path in enumerate(options_of(spec).transfer_input or (), 1) if spec.varies(path)]
    streams = STREAMS if plan.logs_vary(attempt) and not attempt.pack_size else ()
    for index in attempt.leaders():
        macros = {f"hpctui_input{at}": _literal(spec.filled(path, index)) for at, path in inputs}
        if options_of(spec).transfers and listed_parameters(spec):
            macros["hpctui_data"] = task_data_path(plan, f"{attempt.token}.parameters", index)
        yield macros | {f"hpctui_{stream}": _literal_path(plan.log(attempt, index, stream)) for stream in streams}


def _merged_commands(plan: Plan, spec: JobSpec, options: CondorOptions) -> Iterator[str]:
    """The commands whose value joins ours to the user's."""
    given = options.commands
    notes = [f"{plan.folder}/cancelled"] if options.transfers else []
    notes += [environment_file(plan)] * (options.transfers and options.gets_environment)
    notes += ["$(hpctui_data)"] * bool(options.transfers and listed_parameters(spec))
    inputs = [
        f"$(hpctui_input{at})" if spec.varies(path) else _literal(path)
        for at, path in enumerate(options.transfer_input or (), 1)
    ]
    for key, joint, form, values in (
        ("requirements", " && ", "({})", [*options.requirements, *[_FIRST_START] * spec.counts_tries]),
        ("periodic_remove", " || ", "({})", _removal_conditions(spec)),
        ("transfer_input_files", ", ", "{}", [*inputs, *notes]),
        ("transfer_output_files", ", ", "{}", [f"{OUTBOX}/"] if options.transfer_output is not None else []),
    ):
        if values:
            yield f"{key} = {joint.join(map(form.format, [*[f'$({key})'] * bool(given.get(key)), *values]))}"


def _removal_conditions(spec: JobSpec) -> list[str]:
    """When the job is to leave the queue. Where tries are counted, only DAGMan may start it again."""
    conditions = [_OVERDUE] * bool(spec.time) + [_EVICTED] * spec.counts_tries
    return conditions + [_HELD_FOR_MEMORY] * bool(spec.retry and spec.retry.covers("memory"))


def _tracking_commands(plan: Plan, attempt: Attempt, spec: JobSpec) -> Iterator[str]:
    yield f"executable = {plan.script(attempt.token)}"
    yield f'+HpctuiScript = "{plan.script(attempt.token)}"'
    if attempt.tasks:
        yield "+HpctuiSlot = $(hpctui_slot)"
        yield f"+HpctuiIndex = {_INDEX}"
    if spec.time:
        yield f"+HpctuiTimeLimit = {spec.time:d}"


def _literal(text: str) -> str:
    return text.replace("$", "$(DOLLAR)")


def _output(plan: Plan, attempt: Attempt, stream: Stream) -> str:
    """Where HTCondor is to write a stream. Packed tasks open their own logs, and the pack's goes to its report."""
    if attempt.pack_size:
        return _log(plan, attempt, "$(hpctui_slot)", "report") if stream == "err" else "/dev/null"
    return f"$(hpctui_{stream})" if plan.logs_vary(attempt) else _log(plan, attempt, _INDEX, stream)


def _log(plan: Plan, attempt: Attempt, macro: str, suffix: str) -> str:
    return _literal_path(plan.log(attempt, "\0", suffix)).replace("\0", macro)


def _literal_path(path: str) -> str:
    return _literal(f"./{path}" if path[0].isspace() else path)


def with_queue_statement(plan: Plan, attempt: Attempt) -> list[str]:
    """Return the submit commands that queue all the attempt's tasks as one cluster.

    A task's slot is its process number.
    """
    lines, tasks = commands(plan, attempt, plan.spec(attempt)), attempt.tasks and attempt.leaders()
    # A plan with such macros goes in as a DAG. For showing and checking the commands, the first task stands for all.
    lines += (f"{name} = {value}" for name, value in next(task_macros(plan, attempt)).items())
    if tasks is None:  # condor_submit warns of a macro that is not used
        return [*lines, *["hpctui_index = 0"] * any("(hpctui_index" in line for line in lines), "queue"]
    lines.append("hpctui_slot = $(Process)")
    if attempt.gapless:
        return [*lines, f"queue hpctui_index in ({' '.join(map(str, tasks))})"]
    index = [f"hpctui_sum = $(Process) + {tasks.first}", "hpctui_index = $INT(hpctui_sum)"]
    return [*lines, *(index if tasks.first else ["hpctui_index = $(Process)"]), f"queue {len(tasks)}"]
