"""The user's part of a job script: parameters, folder, setup and environment."""

from collections.abc import Iterator

from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote, quote_except, words
from hpctui.model.spec import JobSpec
from hpctui.runfolder.task_data import task_data_command
from hpctui.schedulers.environments import conda_lines, container_lines
from hpctui.schedulers.program import program_lines
from hpctui.schedulers.task_lines import listed_parameters


def work_lines(plan: Plan, attempt: Attempt) -> Iterator[str]:
    """Yield the user's part of the script: parameters, folder, setup, environment and program.

    It is not indented, because that would change here-documents and quoted text.
    """
    spec = plan.task_spec(attempt)
    yield "set -e -o pipefail"
    yield from parameter_lines(spec, attempt)
    yield from ["hpctui_workdir=$PWD"] * bool(spec.image or spec.conda_environment)
    folders = [quote_except(spec.cwd, spec.variable_names)] if spec.cwd else []
    for folder in folders + ['"rep$HPCTUI_INDEX"'] * bool(spec.replicates):
        yield f"mkdir -p -- {folder}"
        yield f"CDPATH= cd -- {folder}"
    setup = [*plan.site.preamble, *spec.setup]
    if spec.modules:
        modules = (quote_except(name, spec.variable_names) for line in spec.modules for name in line.split())
        setup.append(f"module load {' '.join(modules)}")
    yield from _keeping(spec.parameter_names, [*setup, *conda_lines(spec)])
    yield from (f"export {name}={quote(value)}" for name, value in spec.env.items() if name not in spec.parameter_names)
    yield from container_lines(plan, spec)
    yield from program_lines(plan, attempt, spec)


def parameter_lines(spec: JobSpec, attempt: Attempt) -> Iterator[str]:
    """Yield the lines that export the task's parameters. A sweep lists each value once, however many tasks have it."""
    if listed := listed_parameters(spec):
        yield f"{task_data_command(f'{attempt.token}.parameters')}  # sets {', '.join(listed)}"
    for name, stride in spec.strides().items():
        if name not in listed:
            yield f"hpctui_values=({words(spec.sweep[name])})"
            yield f"export {name}=${{hpctui_values[(HPCTUI_INDEX - 1) / {stride} % {len(spec.sweep[name])}]}}"


def _keeping(names: list[str], lines: list[str]) -> list[str]:
    """The lines, after which these variables get their values back. A module or a sourced file may set any name."""
    if not (names and lines):
        return lines
    saved = " ".join(f'"{name}=${name}"' for name in names)
    return [f"hpctui_parameters=({saved})", *lines, 'export "${hpctui_parameters[@]}"']
