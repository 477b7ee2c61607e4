"""What HTCondor cannot honour in a job."""

import re
from collections.abc import Iterator

from hpctui.model.errors import Problem
from hpctui.model.spec import JobSpec
from hpctui.schedulers.htcondor.options import NAME, CondorOptions, command, options_of
from hpctui.schedulers.native import USE_WORKDIR, untrackable

_UNTRACKABLE = {
    "executable": "it must be one fixed path in a submit file; in a workflow, use `command` or `run`",
    "initialdir": USE_WORKDIR,
    "initial_dir": USE_WORKDIR,
    "iwd": USE_WORKDIR,
    "max_materialize": "write the limit in `array`, like 1-100%10",
    "max_idle": "write a limit in `array`, like 1-100%10",
    "noop_job": "it would run nothing",
}
_UNIVERSES = ("vanilla", "container", "docker", "local")


def problems(spec: JobSpec) -> Iterator[Problem]:
    options = options_of(spec)
    yield from untrackable(NAME, spec, options.commands, _UNTRACKABLE)
    yield from (Problem((NAME, "directives"), message) for message in _unfit_lines(options))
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
    yield from _transfer_problems(spec, options)


def _transfer_problems(spec: JobSpec, options: CondorOptions) -> Iterator[Problem]:
    for key, unfit, rule in (
        ("transfer_input", r",|\$\$|\\\Z|\A\s|\s\Z|\A\Z", "list one path in each item, with no comma"),
        ("transfer_output", r"\A/|\A[./]*\Z|(\A|/)\.\.(/|\Z)", "name a file or folder inside the job's own folder"),
    ):
        paths = getattr(options, key) or ()
        if paths and not options.transfers:
            yield Problem((NAME, key), "should_transfer_files turns file transfer off; leave one of them out")
        yield from (Problem((NAME, key), f'"{p}" cannot be transferred: {rule}') for p in paths if re.search(unfit, p))
    if options.transfer_output and "preserve_relative_paths" in options.commands:
        message = "it does not go with preserve_relative_paths; list the files in a transfer_output_files directive"
        yield Problem((NAME, "transfer_output"), message)
    listed = options.transfer_output is not None or "transfer_output_files" in options.commands
    if options.transfers and (spec.cwd or spec.replicates) and not listed:
        message = "HTCondor brings no folder back by itself; name it in htcondor.transfer_output"
        yield Problem(("cwd" if spec.cwd else "replicates",), message, warning=True)


def _unfit_lines(options: CondorOptions) -> Iterator[str]:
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
        elif name == "universe" and value.lower() not in _UNIVERSES:
            yield f"the {value} universe cannot be tracked; hpctui runs jobs in these: {', '.join(_UNIVERSES)}"
