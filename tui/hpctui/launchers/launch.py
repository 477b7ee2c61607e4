"""The bash lines that start a job's `command` or `steps`."""

import math
import re
from collections.abc import Iterator

from msgspec.structs import replace

from hpctui.launchers import starters
from hpctui.launchers.layout import MPI_LAUNCHERS, launcher_of, step_nodes, tasks_per_node, with_task_layout
from hpctui.launchers.starters import per_node_flag
from hpctui.model.errors import Problem
from hpctui.model.launcher import Launcher
from hpctui.model.shell import quote_except
from hpctui.model.site import Site
from hpctui.model.spec import Args, JobSpec

# As the first word of a line, bash would take these for an assignment or for its own grammar.
_NOT_A_PROGRAM = re.compile(
    r"[A-Za-z_]\w*\+?=|(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)( |\Z)"
)
# A bare `wait` would succeed even if a step failed.
_WAIT_FOR_STEPS = [
    'for hpctui_step in "${!hpctui_pids[@]}"; do',
    '  wait "${hpctui_pids[hpctui_step]}" || {',
    "    hpctui_failed=$?",
    '    echo "hpctui: step $hpctui_step failed with exit code $hpctui_failed" >&2',
    "  }",
    "done",
]
# Prints a line for each task, from the step's first task, its number of tasks and the tasks per node.
_PLACE_FUNCTION = (
    'hpctui_place() { local n; for ((n = $1; n < $1 + $2; n++)); do echo "${hpctui_hosts[n / $3]:?}"; done; }'
)


def launch(spec: JobSpec, site: Site, inside: str = "") -> list[str]:
    """Return the lines that start the job's `command` or `steps`.

    They are the body of a bash function, which fails if any program does. `inside` is shell text that goes between
    the launcher and each program.
    """
    spec = with_task_layout(spec, site)
    launcher = launcher_of(spec, site)
    launcher = replace(
        launcher, env={key: each for key, each in launcher.env.items() if key not in spec.parameter_names}
    )
    if spec.steps:
        return _steps(launcher, spec, site, inside)
    if not spec.command:
        return []
    line = _started(starters.for_job(launcher, spec), inside, program_words(spec.command, spec.args), spec)
    # The job would otherwise end, and take the program with it.
    return [line, "jswait all"] if launcher.immediate else [line]


def program_words(command: tuple[str, ...], *layers: Args | tuple[str, ...]) -> list[str]:
    """Return the command's words and its arguments: first lists as they are, then mappings as flags in sorted order."""
    words = [*command, *(word for args in layers if isinstance(args, tuple) for word in args)]
    options = {key: value for args in layers if isinstance(args, dict) for key, value in args.items()}
    for key, value in sorted(options.items()):
        if value is not False:
            words.append(key if key.startswith("-") else f"--{key}")
            words += [] if value is True else [value] if isinstance(value, str) else value
    return words


def _steps(launcher: Launcher, spec: JobSpec, site: Site, inside: str) -> list[str]:
    lines = ["local hpctui_pids=() hpctui_step hpctui_failed=0"]
    placed = launcher.name in MPI_LAUNCHERS and (spec.nodes or 1) > 1 and site.list_hosts
    if placed:
        lines += _host_files(spec, site)
    whole = step_nodes(spec, site)
    offset = 0
    for at, step in enumerate(spec.steps):
        start = starters.for_step(launcher, spec, step.tasks, offset, whole[at] if whole else None)
        words = program_words(step.command, spec.args, step.args)
        if placed:
            lines.append(f'{_line(start, spec)} --hostfile "$hpctui_places/{at + 1}" {inside}{_line(words, spec)} &')
        else:
            lines.append(f"{_started(start, inside, words, spec)} &")
        lines.append(f"hpctui_pids[{at + 1}]=$!")
        offset += step.tasks
    tidy = ['rm -r -- "$hpctui_places"'] if placed else []
    return [*lines, *_WAIT_FOR_STEPS, *tidy, '[ "$hpctui_failed" = 0 ] || return "$hpctui_failed"']


def _host_files(spec: JobSpec, site: Site) -> list[str]:
    """The lines that write a host file for each step.

    Each mpirun knows nothing of the others, so without one all would begin on the first node.
    """
    lines = [
        "local hpctui_hosts hpctui_places",
        f"mapfile -t hpctui_hosts < <({site.list_hosts} | uniq)",
        "hpctui_places=$(mktemp -d)",
        _PLACE_FUNCTION,
    ]
    whole = step_nodes(spec, site)
    for at, step in enumerate(spec.steps):
        per_node = math.ceil(step.tasks / whole[at]) if whole else tasks_per_node(spec) or 1
        first = sum(whole[:at]) * per_node if whole else sum(earlier.tasks for earlier in spec.steps[:at])
        lines.append(f'hpctui_place {first} {step.tasks} {per_node} > "$hpctui_places/{at + 1}"')
    return lines


def _started(start: list[str], inside: str, program: list[str], spec: JobSpec) -> str:
    return f"{_line(start, spec)} {inside}{_line(program, spec)}".lstrip() if inside else _line(start + program, spec)


def _line(words: list[str], spec: JobSpec) -> str:
    line = " ".join(quote_except(word, spec.variable_names) for word in words)
    return f"\\{line}" if _NOT_A_PROGRAM.match(line) else line


def crowding_warnings(spec: JobSpec, site: Site) -> Iterator[Problem]:
    """Yield a warning if the MPI launcher would put too many tasks on the first nodes.

    That happens where the scheduler gives MPI a slot for each CPU, rather than for each task.
    """
    launcher = launcher_of(spec, site)
    spread = spec.command and (spec.nodes or spec.tasks or 1) > 1 and (spec.cpus or 1) > 1
    if spread and launcher.name in MPI_LAUNCHERS and not (spec.nodes and per_node_flag(launcher)):
        remedy = "tasks_per_node_flag" if spec.nodes else "nodes"
        message = f"{launcher.name} puts a task on every slot, and so crowds the first nodes; set {remedy}"
        yield Problem(("launcher",), message, warning=True)
