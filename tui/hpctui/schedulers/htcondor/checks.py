"""What HTCondor cannot honour in a job."""

import re
from collections.abc import Collection, Iterator

from hpctui.model.errors import Problem
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.schedulers.htcondor.options import NAME, CondorOptions, command, options_of
from hpctui.schedulers.htcondor.request import account_command
from hpctui.schedulers.native import USE_WORKDIR, replaced_warning, untrackable_problems

UNTRACKABLE = {
    "executable": "it must be one fixed path in a submit file; in a workflow, use `command` or `run`",
    "max_materialize": "write the limit in `array`, like 1-100%10",
    "noop_job": "it would run nothing",
}
UNTRACKABLE |= dict.fromkeys(("max_idle", "materialize_max_idle"), "write a limit in `array`, like 1-100%10")
UNTRACKABLE |= dict.fromkeys(("initialdir", "initial_dir", "iwd", "job_iwd"), USE_WORKDIR)
_CONFLICTING_COMMANDS = {
    "cpus": "request_cpus", "tasks": "request_cpus", "memory": "request_memory", "gpus": "request_gpus",
    "priority": "priority", "email": "notify_user", "email_on": "notification", "hold": "hold", "logs": "output",
}  # fmt: skip
_OWN_RETRIES = {"max_retries", "retry_until", "on_exit_remove", "checkpoint_exit_code"}
UNIVERSES = ("vanilla", "container", "docker", "local")


def problems(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Yield the job's errors and warnings on HTCondor."""
    options = options_of(spec)
    yield from untrackable_problems(NAME, spec, options.commands, UNTRACKABLE)
    yield from (Problem((NAME, "directives"), message) for message in _directive_errors(options))
    if (spec.nodes or 1) > 1:
        yield Problem(("nodes",), "an HTCondor job runs on one machine; leave nodes out, and all tasks run there")
    if spec.memory == 0:
        yield Problem(("memory",), "HTCondor has no request for all of a machine's memory; give an amount")
    if "begin" in spec.mail_events:
        yield Problem(("email_on",), "HTCondor sends no mail when a job begins", warning=True)
    if options.bid is not None and spec.priority is not None:
        yield Problem(("priority",), "htcondor.bid sets the priority here, so this has no effect", warning=True)
    if any("$$" in folder for folder in spec.fillings(spec.logs or "")):
        yield Problem(("logs",), "HTCondor takes $$ in a path for a macro; choose another folder")
    for key in ("account", "email"):
        if re.search(r"\$\$|\\\s*\Z", getattr(spec, key) or ""):
            yield Problem((key,), "HTCondor takes $$ for a macro, and joins a line that ends in \\ to the next")
    for name in options.commands.keys() & _OWN_RETRIES if spec.counts_tries else ():
        yield Problem(("retry" if spec.retry else "checkpoint",), f"can't go with {name}; keep one of the two")
    yield from _override_warnings(spec, site, options)
    yield from _transfer_problems(spec, options)


def _override_warnings(spec: JobSpec, site: Site, options: CondorOptions) -> Iterator[Problem]:
    canonical_names = options.canonical_names
    conflicting = _CONFLICTING_COMMANDS | {"account": account_command(site), "time": f"+{options.time_attribute}"}
    for key, conflict in conflicting.items():
        if getattr(spec, key) is not None and (name := canonical_names.get(conflict.lower())):
            yield replaced_warning(key, name)
    if options.bid is not None and (name := canonical_names.get("priority")):
        yield replaced_warning("bid", name).under(NAME)


def without_rivals(spec: JobSpec, keys: Collection[str]) -> JobSpec:
    """Return the job without the submit commands that would take the place of these keys."""
    options = options_of(spec)
    conflicting = _CONFLICTING_COMMANDS | {"time": f"+{options.time_attribute}".lower()}
    rivals = {options.canonical_names.get(conflicting[key]) for key in conflicting.keys() & keys} - {None}
    kept = (line for line in options.directives if (command(line) or ("",))[0] not in rivals)
    return spec.with_directives(NAME, kept) if rivals else spec


def _transfer_problems(spec: JobSpec, options: CondorOptions) -> Iterator[Problem]:
    for key, unfit, rule in (
        ("transfer_input", r",|\$\$|\\\Z|\A\s|\s\Z|\A\Z", "list one path in each item, with no comma"),
        ("transfer_output", r"\A/|\A[./]*\Z|(\A|/)\.\.(/|\Z)", "name a file or folder inside the job's own folder"),
    ):
        paths = getattr(options, key) or ()
        if paths and not options.transfers:
            yield Problem((NAME, key), "should_transfer_files turns file transfer off; leave one of them out")
        for path in paths:
            if (bad := next((each for each in spec.fillings(path) if re.search(unfit, each)), None)) is not None:
                yield Problem((NAME, key), f'"{bad}" cannot be transferred: {rule}')
    if options.transfer_output and "preserve_relative_paths" in options.commands:
        message = "it does not go with preserve_relative_paths; list the files in a transfer_output_files directive"
        yield Problem((NAME, "transfer_output"), message)
    listed = options.transfer_output is not None or "transfer_output_files" in options.commands
    if options.transfers and (spec.cwd or spec.replicates) and not listed:
        message = "HTCondor brings no folder back by itself; name it in htcondor.transfer_output"
        yield Problem(("cwd" if spec.cwd else "replicates",), message, warning=True)


def _directive_errors(options: CondorOptions) -> Iterator[str]:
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
        elif name == "universe" and value.lower() not in UNIVERSES:
            yield f"the {value} universe cannot be tracked; hpctui runs jobs in these: {', '.join(UNIVERSES)}"
