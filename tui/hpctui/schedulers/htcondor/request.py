"""A job as submit commands."""

import re
from collections.abc import Iterable, Iterator

from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan
from hpctui.model.spec import JobSpec
from hpctui.schedulers.htcondor.options import NAME, CondorOptions, command, options_of

PROCESS = re.compile(r"(\$[A-Za-z]*\()(?:Process|ProcId)(?=[),:])", re.IGNORECASE)
"""In a DAG every task is process 0, so users' commands get the task's index in its place."""
_INDEX = "$(hpctui_index)"
_OVERDUE = "JobStatus == 2 && time() - max({EnteredCurrentStatus, JobCurrentStartExecutingDate ?: 0}) > HpctuiTimeLimit"
_UNTRACKABLE = {
    "executable": "it must be one fixed path in a submit file; in a workflow, use `command` or `run`",
    "initialdir": "use the `workdir` or `cwd` key",
    "initial_dir": "use the `workdir` or `cwd` key",
    "iwd": "use the `workdir` or `cwd` key",
    "max_materialize": "write the limit in `array`, like 1-100%10",
    "max_idle": "write a limit in `array`, like 1-100%10",
    "noop_job": "it would run nothing",
}
_UNIVERSES = ("vanilla", "container", "docker", "local")


def priority(spec: JobSpec) -> int | None:
    bid = options_of(spec).bid
    return spec.priority if bid is None else bid - 1000


def commands(plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
    """All but `queue`. They use the macros hpctui_slot and hpctui_index, which whoever queues the task defines."""
    options = options_of(spec)
    given = options.commands
    account = plan.site.account_flag or "accounting_group"
    gpus = spec.gpus if spec.gpus and spec.gpus.number else None
    events = spec.mail_events
    defaults = {
        "batch_name": f"{plan.run}/{attempt.token}",
        "getenv": options.getenv,
        "output": _log(plan, attempt, _INDEX, "out"),
        "error": _log(plan, attempt, _INDEX, "err"),
        "log": _log(plan, attempt, "$(hpctui_slot)", "report"),
        "request_cpus": (spec.tasks or 1) * (spec.cpus or 1) if spec.tasks or spec.cpus else None,
        "request_memory": int(spec.memory) if spec.memory else None,
        "request_gpus": gpus and gpus.number,
        "require_gpus": f'regexp("{gpus.model}", DeviceName, "i")' if gpus and gpus.model else None,
        account: _literal(spec.account) if spec.account and account != "none" else None,
        "priority": priority(spec),
        "notify_user": spec.email and _literal(spec.email),
        "notification": "Complete" if "end" in events else "Error" if "fail" in events else None,
        "hold": spec.hold or None,
        "should_transfer_files": "YES" if options.transfers else "NO",
        f"+{options.time_attribute}": int(spec.time) if spec.time and options.time_attribute else None,
    }
    if options.transfer_output and "when_to_transfer_output" not in given:
        # A failed job has seldom written all its files, and would be held for that rather than end.
        defaults |= {"when_to_transfer_output": "ON_SUCCESS", "success_exit_code": 0, "max_retries": 0}
    if account.startswith(("+", "MY.")) and spec.account:
        defaults[account] = '"' + _literal(spec.account).replace('"', '\\"') + '"'
    lines = [PROCESS.sub(r"\1hpctui_index", line) for line in options.directives]
    lines += (f"{key} = {value}" for key, value in defaults.items() if value is not None and key.lower() not in given)
    return [*lines, *_additions(plan, spec, options), *_tracking(plan, attempt, spec)]


def _additions(plan: Plan, spec: JobSpec, options: CondorOptions) -> Iterator[str]:
    """Commands in which ours and the user's add up."""
    given = options.commands
    notes = [f"{plan.folder}/cancelled"] if options.transfers else []
    for key, joint, form, values in (
        ("requirements", " && ", "({})", options.requirements),
        ("periodic_remove", " || ", "({})", [_OVERDUE] if spec.time else []),
        ("transfer_input_files", ", ", "{}", [*_paths(options.transfer_input or ()), *notes]),
        ("transfer_output_files", ", ", "{}", _paths(options.transfer_output or ())),
    ):
        if values:
            yield f"{key} = {joint.join(map(form.format, [*[f'$({key})'] * bool(given.get(key)), *values]))}"
    if options.transfer_output == () and "transfer_output_files" not in given:
        yield 'transfer_output_files = ""'


def _tracking(plan: Plan, attempt: Attempt, spec: JobSpec) -> Iterator[str]:
    yield f"executable = {plan.script(attempt.token)}"
    yield f'+HpctuiScript = "{plan.script(attempt.token)}"'
    if attempt.tasks:
        yield "+HpctuiSlot = $(hpctui_slot)"
        yield f"+HpctuiIndex = {_INDEX}"
    if spec.time:
        yield f"+HpctuiTimeLimit = {spec.time:d}"


def _literal(text: str) -> str:
    return text.replace("$", "$(DOLLAR)")


def _log(plan: Plan, attempt: Attempt, macro: str, suffix: str) -> str:
    path = _literal(plan.log(attempt, "\0", suffix)).replace("\0", macro)
    return f"./{path}" if path[0].isspace() else path


def _paths(paths: Iterable[str]) -> list[str]:
    return [_INDEX.join(map(_literal, re.split(r"\$HPCTUI_INDEX\b|\$\{HPCTUI_INDEX\}", path))) for path in paths]


def queued(plan: Plan, attempt: Attempt) -> list[str]:
    """The description of all the attempt's tasks as one cluster, in which a task's slot is its process number."""
    lines = [*commands(plan, attempt, plan.spec(attempt)), "hpctui_slot = $(Process)"]
    tasks = attempt.indices
    if attempt.packed:
        return [*lines, f"queue hpctui_index in ({' '.join(map(str, tasks))})"]
    index = [f"hpctui_sum = $(Process) + {tasks.first}", "hpctui_index = $INT(hpctui_sum)"]
    return [*lines, *(index if tasks.first else ["hpctui_index = $(Process)"]), f"queue {len(tasks)}"]


def submit_file(plan: Plan) -> str:
    """A cluster for each attempt. A command holds until it is set again, so each job's are cleared after it."""
    sections, earlier = [], dict[str, str]()
    for left, attempt in zip(reversed(range(len(plan.attempts))), plan.attempts, strict=True):
        *lines, queue = queued(plan, attempt)
        if len(plan.attempts) > 1:  # the receipt has only the last cluster's number, by which this finds the others
            lines.append(f"+HpctuiSubmission = ClusterId + {left}")
        own = dict(filter(None, map(command, lines)))
        sections.append([*(f"{key} =" for key in earlier if key not in own), *lines, queue])
        earlier = own
    return "\n".join("\n".join([*section, ""]) for section in sections)


def problems(spec: JobSpec) -> Iterator[Problem]:
    options = options_of(spec)
    yield from (Problem((NAME, "directives"), message) for message in _untrackable(options))
    if (spec.nodes or 1) > 1:
        yield Problem(("nodes",), "an HTCondor job runs on one machine; leave nodes out, and all tasks run there")
    if spec.memory == 0:
        yield Problem(("memory",), "HTCondor has no request for all of a machine's memory; give an amount")
    if "begin" in spec.mail_events:
        yield Problem(("email_on",), "HTCondor sends no mail when a job begins", warning=True)
    if options.bid is not None and spec.priority is not None:
        yield Problem(("priority",), "htcondor.bid sets the priority here, so this has no effect", warning=True)
    if "$$" in (spec.logs or ""):
        yield Problem(("logs",), "HTCondor takes $$ in a path for a macro; choose another folder")
    for key in ("transfer_input", "transfer_output"):
        paths = getattr(options, key) or ()
        if paths and not options.transfers:
            yield Problem((NAME, key), "should_transfer_files turns file transfer off; leave one of them out")
        if bad := next((path for path in paths if re.search(r",|\$\$|\\\Z|\A\s|\s\Z|\A\Z", path)), None):
            yield Problem((NAME, key), f'HTCondor would misread "{bad}"; list one path in each item, with no comma')
    listed = options.transfer_output is not None or "transfer_output_files" in options.commands
    if options.transfers and (spec.cwd or spec.replicates) and not listed:
        message = "HTCondor brings no folder back by itself; name it in htcondor.transfer_output"
        yield Problem(("cwd" if spec.cwd else "replicates",), message, warning=True)


def _untrackable(options: CondorOptions) -> Iterator[str]:
    for line in options.directives:
        name, value = command(line) or ("", "")
        if re.match(r"\s*queue\b", line, re.IGNORECASE) and not name:
            yield (
                f'"{line}" cannot be tracked: a submit file must end in its only `queue`, `queue N` or'
                " `queue NAME in (...)`; for other tasks use `array`, `sweep` or `each` in a workflow"
            )
        elif not name and not line.lstrip().startswith("#"):
            yield f'"{line}" cannot be tracked: only `name = value` commands can; write out what it stands for'
        elif line.endswith("\\"):
            yield f'"{line}" would run on into the next command; write it on one line'
        elif name in _UNTRACKABLE:
            yield f"{name} cannot be used here: {_UNTRACKABLE[name]}"
        elif name == "universe" and value.lower() not in _UNIVERSES:
            yield f"the {value} universe cannot be tracked; hpctui runs jobs in these: {', '.join(_UNIVERSES)}"
