"""Checks that need all of a job's tasks: of their cells, labels, requests and partners."""

from collections.abc import Iterator

from hpctui.files.variables import variable_owner
from hpctui.model.errors import Problem
from hpctui.model.labels import TaskLabels
from hpctui.model.pairing import Pairing
from hpctui.model.request import request_values
from hpctui.model.shell import variables_in
from hpctui.model.spec import JobSpec
from hpctui.model.spelling import spelling_advice
from hpctui.model.units import Memory
from hpctui.model.workflow import Workflow
from hpctui.planning.slips import is_set_in

MAX_REQUESTS = 1000
"""The most distinct requests that one job's tasks may make. Each is an array of its own."""


def task_problems(workflow: Workflow) -> list[Problem]:
    """Return the errors in the tasks of a workflow with all its defaults. There is no plan for one that has any."""
    found: list[Problem] = []
    for name, spec in workflow.jobs.items():
        own = [*_sheet_problems(spec, workflow.scripts.get(spec.script or "", ""))] or [
            *_resource_cell_problems(spec),
            *_label_problems(spec),
            *_partner_problems(spec, workflow),
        ]
        found += (problem.under("jobs", name) for problem in own)
    return found


def doubtful_requests(workflow: Workflow) -> Iterator[Problem]:
    """Yield a warning for each job's first task whose memory, from a parameter, seems to lack its unit."""
    for name, spec in workflow.jobs.items():
        values = spec.each_filled(spec.varying["memory"]) if "memory" in spec.varying else []
        if value := next((each for each in dict.fromkeys(values) if Memory.parse(each).doubt), None):
            message = f"{spec.place(values.index(value))}: {Memory.parse(value).doubt}"
            yield Problem(("jobs", name, "memory"), message, warning=True)


def _sheet_problems(spec: JobSpec, script: str) -> Iterator[Problem]:
    """Report a header that is not the one that the job means, and the first empty cell of each column that it uses."""
    if not (sheet := spec.sheet):
        return
    used = {name for text in (*spec.texts, *spec.varying.values(), script) for name in variables_in(text)}
    shell = "\n".join([*spec.texts, script])
    unknown = {
        name
        for name in used - {*spec.variable_names, *spec.env}
        if not (variable_owner(name) or is_set_in(name, shell))
    }
    unused = {name.lower(): name for name in sheet.columns if name not in used}
    if typed := next((name for name in sorted(unknown) if name.lower() in unused), None):
        yield Problem(
            ("table",), f'the job uses ${typed}, but the heading is "{unused[typed.lower()]}"; write both alike'
        )
    if sheet.name and (meant := unknown & {*sheet.title.split(), *(cells[0] for cells in sheet.columns.values())}):
        headings = ", ".join(sheet.columns)
        message = (
            f'{sheet.name} has the headings {headings}, but not "{min(meant)}"; put the headings in its first line'
        )
        yield Problem(("table",), message)
    for name, cells in sheet.columns.items():
        if name in used and "" in cells:
            advice = f"fill it in, or write ${{{name}:-}} in `run`"
            yield Problem(
                ("table",), f'{sheet.place(cells.index(""))}: "{name}" is empty, and the job uses it; {advice}'
            )


def _resource_cell_problems(spec: JobSpec) -> Iterator[Problem]:
    """Report the first value of each resource that is not valid once the parameters are in it."""
    for key, text in spec.varying.items():
        if unknown := [name for name in variables_in(text) if name not in spec.variable_names or not spec.indices]:
            advice = spelling_advice(unknown[0], spec.parameter_names) if spec.parameter_names else "it has none"
            yield Problem((key,), f"${unknown[0]} is no parameter of this job; {advice}")
            continue
        values = spec.each_filled(text)
        for value in dict.fromkeys(values):
            try:
                request_values(((key, value),))
            except ValueError as error:
                yield Problem((key,), f"{spec.place(values.index(value))}: {error}")
                break
    if len(set(zip(*map(spec.each_filled, spec.varying.values()), strict=True))) > MAX_REQUESTS:
        message = f"its tasks make more than {MAX_REQUESTS:,} different requests; round the values"
        yield Problem((next(iter(spec.varying)),), message)


def _label_problems(spec: JobSpec) -> Iterator[Problem]:
    if not (spec.indices and (spec.label or spec.sheet)):
        return
    key, labels = "label" if spec.label else "table", TaskLabels(spec)
    if unknown := [name for name in variables_in(spec.label or "") if name not in spec.variable_names]:
        yield Problem((key,), f"${unknown[0]} is no parameter; {spelling_advice(unknown[0], spec.variable_names)}")
    elif pair := labels.repeated:
        first, second = (spec.place(list(spec.indices).index(index)) for index in pair)
        advice = "name more parameters in `label`" if spec.label else "remove one of the two"
        yield Problem((key,), f'{second} has the same label as {first}, "{labels.by_index[pair[0]]}"; {advice}')


def _partner_problems(spec: JobSpec, workflow: Workflow) -> Iterator[Problem]:
    """Report a task with no partner. The file's own check cannot know the values of a glob."""
    for parent in spec.after_each:
        if (spec.globs or workflow.jobs[parent].globs) and (
            fault := Pairing(spec, workflow.jobs[parent]).fault(parent)
        ):
            yield Problem(("after_each",), fault)
