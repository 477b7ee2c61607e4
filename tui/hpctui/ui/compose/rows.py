"""The rows of the form: which fields come first, what each is for, and which problems are its own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hpctui.compose.editing import Parents, rename_job, set_field
from hpctui.compose.fields import FormField, job_fields, stray_fields, workflow_fields
from hpctui.compose.session import Edit
from hpctui.files.document import lookup
from hpctui.files.yaml.writer import Plain
from hpctui.model.errors import Problem
from hpctui.model.spec import WORK_KEYS, DependencyKind
from hpctui.model.workflow import TRANSFER_KEYS, Workflow
from hpctui.schedulers.registry import NATIVE_OPTIONS

DEPENDENCY_LABELS = {
    DependencyKind.OK: "succeeded",
    DependencyKind.ANY: "ended",
    DependencyKind.FAILED: "failed",
    DependencyKind.EACH: "task by task",
}

_COMMON = ("array", "time", "memory", "cpus", "gpus", "queue", "account")
_SECTIONS = {
    "files": TRANSFER_KEYS,
    "work": (*WORK_KEYS, "args"),
    "sweeps": ("sweep", "table", "label", "replicates", "max_parallel", "pack"),
    "results": ("reads", "creates", "metrics"),
    "size": ("nodes", "tasks", "tasks_per_node"),
    "shell": ("env", "modules", "setup", "cwd", "logs", "container", "conda"),
    "other": (),
    "launcher": ("launcher",),
    "native": tuple(NATIVE_OPTIONS),
}
_HELP = {
    "run": "Bash; enter starts a new line",
    "command": "Words, such as: ./sim --fast 'a b'",
    "args": "A line each, such as seed: 7, or a list: [a, b]",
    "steps": "A line each: - {command: [./a], tasks: 2}",
    "each": "A shell line for each task",
    "script": "The path of a native job script",
    "array": "Such as 1-100%10; see $HPCTUI_INDEX",
    "sweep": "A line each, such as: lr: [0.1, 0.01]",
    "table": "A CSV or TSV file, with a task for each row",
    "label": "A task's name, such as $sample",
    "max_parallel": "How many tasks run at once",
    "pack.tasks": "How many tasks share an allocation",
    "retry.time": "How it grows after a timeout, such as 2x",
    "retry.memory": "How it grows after running out, such as 2x",
    "at_once": "How many of a pack run side by side",
    "reads": "Files that a task needs",
    "creates": "Files that a task makes; it is skipped if they are current",
    "metrics": r"A line each, such as: loss: 'loss=(\S+)'",
    "container": "An image for Apptainer or Singularity",
    "conda": "An environment's name or path",
    "replicates": "Tasks that run in rep1/, rep2/, ...",
    "time": "Such as 90m, 2d or 12:00:00",
    "memory": "Per node, such as 4G",
    "cpus": "Per task",
    "gpus": "Per node, such as 2 or a100:2",
    "tasks": "Processes, such as MPI ranks, in all",
    "priority": "Higher goes first",
    "env": "A line each, such as: MODE: fast",
    "modules": "Such as: gcc python/3.12",
    "setup": "Shell lines that run before modules",
    "cwd": "Relative to the workdir",
    "logs": "A folder in the workdir, or none",
    "options": "Further words for the launcher",
    "directives": "One a line, without the prefix",
    "requirements": "One a line",
    "workdir": "Where jobs start, on the cluster",
    "snapshot": "Each run works in a folder of its own",
    "upload": "Files to copy there first",
    "ignore": "Not to be uploaded, as in .gitignore",
    "share": "Paths in the workdir to link into a snapshot",
    "download": "Files that `hpctui fetch` brings back",
}


class FormRow(Struct, frozen=True, kw_only=True):
    """One row of the form: a field, the job's name, its parents, or the heading of a section."""

    keys: tuple[str, ...]
    label: str
    kind: Literal["field", "name", "parents", "section"] = "field"
    field: FormField = FormField(())
    section: str = ""
    text: str = ""
    inherited: str = ""
    """The default that applies while the row is empty."""
    help: str = ""
    choices: Sequence[str] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def typed(self) -> bool:
        """Whether the row's value is typed as text."""
        return self.kind in ("field", "name")

    def edit(self, job: str | None, typed: str) -> Edit:
        """Return the edit that gives this row the typed value."""
        if self.kind == "name":
            return lambda text, stem: rename_job(text, stem, self.text, typed.strip())
        return lambda text, stem: set_field(text, stem, job, self.field, typed)


def job_rows(
    name: str, job: Plain, whole: Plain, parents: Parents, choices: Mapping[str, Sequence[str]]
) -> list[FormRow]:
    """Return the form's rows for a job.

    `job` is what the file says, and `whole` the same with all defaults applied.
    """
    rows = {field.keys: _row(field, job, whole, choices) for field in (*job_fields(), *stray_fields(job))}
    work = next((key for key in WORK_KEYS if rows[key,].text or rows[key,].inherited), "run")
    waits = ", ".join(
        parent if kind is DependencyKind.OK else f"{parent} ({DEPENDENCY_LABELS[kind]})"
        for parent in parents
        for kind in parents[parent]
    )
    first = [
        FormRow(keys=("name",), label="name", kind="name", text=name),
        replace(rows.pop((work,)), section=""),
        FormRow(
            keys=(DependencyKind.OK,),
            label="after",
            kind="parents",
            text=waits,
            help="enter picks the jobs that it waits for",
        ),
        *(rows.pop((key,)) for key in _COMMON),
    ]
    return first + _by_section(rows.values())


def workflow_rows(top: Plain, stem: str, choices: Mapping[str, Sequence[str]]) -> list[FormRow]:
    """Return the form's rows for the workflow's own keys and its defaults."""
    rows = {field.keys: _row(field, top, {"name": stem}, choices) for field in workflow_fields()}
    first = [rows.pop(keys) for keys in list(rows) if keys[0] != "defaults" and not rows[keys].section]
    first += [replace(rows.pop(("defaults", key)), help="For every job") for key in _COMMON[1:]]
    return first + _by_section(replace(row, section=row.section or "sweeps") for row in rows.values())


def _row(field: FormField, given: Plain, whole: Plain, choices: Mapping[str, Sequence[str]]) -> FormRow:
    value, inherited = lookup(given, field.keys), lookup(whole, field.keys)
    held = field if value is None else field.holding(value)
    keys = field.keys[1:] if field.keys[0] == "defaults" else field.keys
    section = next((name for name, members in _SECTIONS.items() if keys[0] in members), "other")
    common = keys[0] in _COMMON or (keys[0] in Workflow.__struct_fields__ and section != "files")
    return FormRow(
        keys=field.keys,
        label="launcher" if keys == ("launcher", "name") else ".".join(keys).removeprefix("launcher"),
        field=held,
        section="" if common else section,
        text=held.text(value),
        inherited="" if value is not None else field.text(inherited).partition("\n")[0],
        help=_HELP.get(".".join(keys)) or _HELP.get(keys[-1], ""),
        choices=field.choices or choices.get(keys[-1], ()),
    )


def _by_section(rows: Iterable[FormRow]) -> list[FormRow]:
    return sorted(rows, key=lambda row: list(_SECTIONS).index(row.section))


def with_problems(rows: list[FormRow], problems: Iterable[Problem]) -> list[FormRow]:
    """Return the rows with each problem attached to its field.

    A problem of the whole job goes to the row of its work.
    """
    own: dict[int, list[Problem]] = {}
    for problem in problems:
        path = (DependencyKind.OK,) if problem.path[:1] and problem.path[0] in DEPENDENCY_LABELS else problem.path
        shared = (at for at, row in enumerate(rows) if path and row.keys[: len(path)] == path[: len(row.keys)])
        near = (at for at, row in enumerate(rows) if path and row.keys[0] == path[0])
        own.setdefault(next(shared, next(near, 1)), []).append(problem)
    return [replace(row, problems=tuple(own[at])) if at in own else row for at, row in enumerate(rows)]
