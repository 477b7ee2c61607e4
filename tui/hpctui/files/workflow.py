"""Reads and writes workflow files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from hpctui.files.disk import folder_of, name_of, read_text, resolved
from hpctui.files.jobs import is_job_key, with_default_names
from hpctui.files.keys import DIALECT, identity
from hpctui.files.plain import plain
from hpctui.files.reader import Reader
from hpctui.files.rules import check_workflow
from hpctui.files.shapes import Natives, shape_of
from hpctui.files.sheets import read_sheet
from hpctui.files.variables import variable_fault
from hpctui.files.yaml.problems import BadFile, KeyPath, Source
from hpctui.files.yaml.tree import YamlNode, parse
from hpctui.files.yaml.writer import format_document
from hpctui.model.errors import BadInput, BadTasks, Problem
from hpctui.model.sheet import Sheet
from hpctui.model.spec import NONE_WORDS, DependencyKind, JobSpec
from hpctui.model.text import printable
from hpctui.model.workflow import MAX_JOBS, Workflow

__all__ = ["BadFile", "WorkflowFile", "dump_workflow", "read_workflow"]


class WorkflowFile(Struct, frozen=True):
    """A workflow, with the lines of the file that it was read from."""

    workflow: Workflow
    source: Source
    is_script: bool = False

    def explain(self, problems: Iterable[Problem]) -> str:
        """Return a line of text for each problem, which says where in the file it is."""
        return self.source.explain(problems)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add the lines of this file to the problems of any BadTasks that is raised in the context."""
        try:
            yield
        except BadTasks as error:
            raise BadFile(self.source, error.problems) from None


def read_workflow(text: str, path: Path, natives: Natives) -> WorkflowFile:
    """Parse and check a workflow's text, or raise BadFile with all its problems.

    `path` need not exist: it gives the default name, and the folder that other paths are relative to.
    """
    root = parse(text, str(path))
    if root.kind != "mapping":
        raise BadFile.at(str(path), root.line, 'this is no workflow; the shortest one is "run: echo hello"')
    reader = Reader(str(path), natives)
    reader.source.lines[()] = root.line
    jobs, top = _split(root, lambda key: identity(key) == "jobs")
    single, top = _split(top, lambda key: not jobs.children and is_job_key(key))
    values: dict[str, Any] = {"name": printable(path.stem)} | reader.fields(top, reader.keys(Workflow), ())
    reader.single_job = None if jobs.children else ("jobs", values["name"])
    nodes = _job_nodes(reader, jobs) if jobs.children else [(values["name"], single)]
    folder = Path(folder_of(path))
    specs = {name: _with_sheet(reader, _read_job(reader, node, name), ("jobs", name), folder) for name, node in nodes}
    values["defaults"] = _with_sheet(reader, values.get("defaults", JobSpec()), ("defaults",), folder)
    workflow = Workflow(**values, jobs=specs, folder=folder_of(path), file=name_of(path))
    check_workflow(reader, workflow)
    scripts = _read_scripts(reader, workflow)
    reader.finish()
    return WorkflowFile(structs.replace(workflow, scripts=scripts), reader.source)


def dump_workflow(workflow: Workflow) -> str:
    """Return a workflow as the text of a file."""
    return format_document(plain(workflow))


def _split(mapping: YamlNode, takes: Callable[[str], bool]) -> tuple[YamlNode, YamlNode]:
    """Split a mapping in two: the keys for which `takes` is true, and the others."""
    taken, left = structs.replace(mapping, children=[]), structs.replace(mapping, children=[])
    for key, value in mapping.entries(identity):
        (taken if takes(key.text) else left).children += key, value
    return taken, left


def _job_nodes(reader: Reader, holder: YamlNode) -> Iterable[tuple[str, YamlNode]]:
    jobs = dict(reader.named(holder, (), identity))["jobs"]
    jobs = _by_name(jobs) if jobs.kind == "list" else jobs
    if not jobs.children:
        reader.report(("jobs",), 'has no job; add one below it, like "hello: {run: echo hello}"')
    elif len(jobs.entries()) > MAX_JOBS:
        reader.report(("jobs",), f"a workflow can have at most {MAX_JOBS:,} jobs; make similar ones an array")
        reader.finish()
    return reader.named(jobs, ("jobs",)) if jobs.children else ()


def _by_name(jobs: YamlNode) -> YamlNode:
    """Return a list of jobs as a mapping from their names."""
    listed = [_name_and_keys(job) for job in jobs.children if not job.empty]
    mapping = structs.replace(jobs, kind="mapping", children=[])
    for name, (_, job) in zip(with_default_names([name for name, _ in listed]), listed, strict=True):
        mapping.children += YamlNode("text", job.line, job.start, job.start, name, style="'"), job
    return mapping


def _name_and_keys(job: YamlNode) -> tuple[str, YamlNode]:
    if job.kind == "mapping":
        names, keys = _split(job, lambda key: identity(key) == "name")
        if len(names.pairs) == 1 and (name := names.children[1]).kind == "text":
            return "" if DIALECT.is_unset("name", name) else name.text, keys
    return "", job


def _read_job(reader: Reader, node: YamlNode, name: str) -> JobSpec:
    job: JobSpec = reader.value(node, shape_of(JobSpec), ("jobs", name))
    return structs.replace(job, **{kind.value: tuple(dict.fromkeys(getattr(job, kind))) for kind in DependencyKind})


def _with_sheet(reader: Reader, spec: JobSpec, path: KeyPath, folder: Path) -> JobSpec:
    """Return a job, or the defaults, with the cells of its `table`."""
    if spec.table is None:
        return spec
    sheet = Sheet()
    if isinstance(spec.table, tuple):
        sheet = _listed_sheet(reader, spec.table, (*path, "table"))
    elif spec.table.lower() not in NONE_WORDS:
        try:
            sheet = read_sheet(resolved(spec.table, folder), spec.table)
        except BadInput as error:
            reader.report((*path, "table"), str(error))
    return structs.replace(spec, sheet=sheet)


def _listed_sheet(reader: Reader, rows: tuple[dict[str, str], ...], path: KeyPath) -> Sheet:
    """Return the cells of a table that is written as a list of mappings."""
    if not (rows and rows[0]):
        reader.report(path, "has no rows; list them, like [{sample: S1}], or name a CSV file")
        return Sheet()
    for name in rows[0]:
        if fault := variable_fault(name):
            reader.report((*path, "0", name), fault)
    for at, row in enumerate(rows):
        if odd := row.keys() ^ rows[0].keys():
            reader.report((*path, str(at)), f'this row and the first differ in "{min(odd)}"; give all the same keys')
    return Sheet({name: tuple(row.get(name, "") for row in rows) for name in rows[0]})


def _read_scripts(reader: Reader, workflow: Workflow) -> dict[str, str]:
    layers: dict[KeyPath, JobSpec] = {("jobs", name): job for name, job in workflow.jobs.items()}
    scripts = {}
    for path, spec in {("defaults",): workflow.defaults, **layers}.items():
        if spec.script and spec.script not in scripts:
            try:
                scripts[spec.script] = read_text(resolved(spec.script, Path(workflow.folder)))
            except BadInput as error:
                reader.report((*path, "script"), str(error))
            if "\0" in scripts.get(spec.script, ""):
                reader.report((*path, "script"), f'"{spec.script}" holds a NUL character; run a program with command')
    return scripts
