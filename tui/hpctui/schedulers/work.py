"""The user's part of a job script: parameters, folder, setup and environment."""

from collections.abc import Iterator

from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import quote, quote_except, words
from hpctui.schedulers.program import program_lines


def work_lines(plan: Plan, attempt: Attempt) -> Iterator[str]:
    """Yield the user's part of the script: folder, setup, environment and program.

    It is not indented, because that would change here-documents and quoted text.
    """
    spec = plan.spec(attempt)
    yield "set -e -o pipefail"
    for name, stride in spec.sweep_strides().items():
        values = spec.sweep[name]
        yield f"hpctui_values=({words(values)})"
        yield f"export {name}=${{hpctui_values[(HPCTUI_INDEX - 1) / {stride} % {len(values)}]}}"
    folders = [quote_except(spec.cwd, ["HPCTUI_INDEX", *spec.sweep])] if spec.cwd else []
    for folder in folders + ['"rep$HPCTUI_INDEX"'] * bool(spec.replicates):
        yield f"mkdir -p -- {folder}"
        yield f"CDPATH= cd -- {folder}"
    yield from plan.site.preamble
    yield from spec.setup
    if spec.modules:
        yield f"module load {words(name for line in spec.modules for name in line.split())}"
    yield from (f"export {name}={quote(value)}" for name, value in spec.env.items())
    yield from program_lines(plan, attempt, spec)
