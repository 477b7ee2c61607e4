"""The bash lines that start a job's `command` or `steps`."""

import math
import re

from hpctui.launchers import jsrun
from hpctui.launchers.layout import fit, launcher_of, step_nodes, tasks_per_node
from hpctui.model.launcher import Launcher
from hpctui.model.shell import quote_except
from hpctui.model.site import Site
from hpctui.model.spec import Args, JobSpec

# As the first word of a line, bash would take these for an assignment or for its own grammar.
_NOT_A_PROGRAM = re.compile(
    r"[A-Za-z_]\w*\+?=|(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)( |\Z)"
)
# A bare `wait` would succeed whatever became of the steps.
_WAIT = [
    'for hpctui_step in "${!hpctui_pids[@]}"; do',
    '  wait "${hpctui_pids[hpctui_step]}" || {',
    "    hpctui_failed=$?",
    '    echo "hpctui: step $hpctui_step failed with exit code $hpctui_failed" >&2',
    "  }",
    "done",
    '[ "$hpctui_failed" = 0 ] || return "$hpctui_failed"',
]


def launch(spec: JobSpec, site: Site) -> list[str]:
    """Lines for the body of a bash function, which fails if any program does."""
    spec = fit(spec, site)
    launcher = launcher_of(spec, site)
    if spec.steps:
        lines = ["local hpctui_pids=() hpctui_step hpctui_failed=0"]
        for at, step in enumerate(spec.steps):
            words = [*_start_step(launcher, spec, site, at), *program(step.command, spec.args | step.args)]
            lines += [f"{_line(words, spec)} &", f"hpctui_pids[{at + 1}]=$!"]
        return lines + _WAIT
    if not spec.command:
        return []
    line = _line([*_start(launcher, spec), *program(spec.command, spec.args)], spec)
    # The job would otherwise end, and take the program with it.
    return [line, "jswait all"] if launcher.immediate else [line]


def program(command: tuple[str, ...], args: Args) -> list[str]:
    words = list(command)
    for key, value in sorted(args.items()):
        if value is not False:
            words.append(key if key.startswith("-") else f"--{key}")
            words += [] if value is True else [value] if isinstance(value, str) else value
    return words


def _line(words: list[str], spec: JobSpec) -> str:
    line = " ".join(quote_except(word, ["HPCTUI_INDEX", *spec.sweep]) for word in words)
    return f"\\{line}" if _NOT_A_PROGRAM.match(line) else line


def _start(launcher: Launcher, spec: JobSpec) -> list[str]:
    flags = []
    match launcher.name:
        case "srun":
            # Some releases of srun do not inherit --cpus-per-task from the job.
            flags = _joined({"--ntasks": spec.tasks, "--cpus-per-task": spec.cpus})
        case "jsrun":
            flags = jsrun.flags(jsrun.completed(launcher, spec))
        case "aprun" if not spec.tasks:
            flags = _counts(launcher, spec.nodes or 1, 1, spec.cpus)
        case "aprun" | "mpirun" | "mpiexec" | "mpiexec.hydra":
            flags = _counts(launcher, spec.tasks, tasks_per_node(spec), spec.cpus)
    return [] if launcher.name == "none" else [launcher.name, *flags, *launcher.options]


def _start_step(launcher: Launcher, spec: JobSpec, site: Site, at: int) -> list[str]:
    tasks = spec.steps[at].tasks
    whole = step_nodes(spec, site)
    match launcher.name:
        case "none":
            return []
        case "ibrun":
            # The offset counts entries of the job's host list, which has one for each task.
            before = sum(whole[:at]) * (tasks_per_node(spec) or 1) if whole else sum(s.tasks for s in spec.steps[:at])
            return ["ibrun", "-n", str(tasks), "-o", str(before), *launcher.options, "task_affinity"]
        case "srun" if whole:
            flags = _joined({"--ntasks": tasks, "--nodes": whole[at], "--cpus-per-task": spec.cpus})
        case "srun":
            flags = [*_joined({"--ntasks": tasks, "--cpus-per-task": spec.cpus or 1}), "--exact", "--mem=0"]
        case "jsrun":
            flags = jsrun.flags(jsrun.for_step(launcher, spec, tasks))
        case _:
            flags = _counts(launcher, tasks, math.ceil(tasks / whole[at]) if whole else None, spec.cpus)
    return [launcher.name, *flags, *launcher.options]


def _counts(launcher: Launcher, tasks: int | None, per_node: int | None, cpus: int | None) -> list[str]:
    """For the launchers that take each count as a flag and a word."""
    usual = {"aprun": ("-N", "-d"), "mpiexec.hydra": ("-ppn", None)}.get(launcher.name, (None, None))
    pairs = (
        ("-np" if launcher.name == "mpirun" else "-n", tasks),
        (launcher.tasks_per_node_flag or usual[0], per_node and min(per_node, tasks or per_node)),
        (launcher.cpus_flag or usual[1], cpus),
    )
    return [word for flag, count in pairs if flag and count for word in (flag, str(count))]


def _joined(counts: dict[str, int | str | None]) -> list[str]:
    return [f"{flag}={count}" for flag, count in counts.items() if count]
