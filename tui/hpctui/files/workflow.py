"""Workflow files."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from hpctui.files.disk import read_text, resolved
from hpctui.files.keys import SPARE, canonical
from hpctui.files.problems import BadFile, KeyPath, Source
from hpctui.files.reader import Reader
from hpctui.files.rules import check_workflow
from hpctui.files.shapes import Natives, shape_of
from hpctui.files.tree import Node, parse
from hpctui.files.writer import document, plain
from hpctui.model.errors import BadInput, Problem
from hpctui.model.spec import JobSpec, Kind
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow

__all__ = ["BadFile", "WorkflowFile", "dump_workflow", "load_workflow", "read_workflow"]

MAX_JOBS = 10_000
_ALL_KEYS = {*Workflow.__struct_fields__, *JobSpec.__struct_fields__}


class WorkflowFile(Struct, frozen=True):
    workflow: Workflow
    source: Source

    def explain(self, problems: Iterable[Problem]) -> str:
        """A line for each problem, that says where in the file it is."""
        return self.source.explain(problems)


def load_workflow(path: Path, natives: Natives) -> WorkflowFile:
    return read_workflow(read_text(path), path, natives)


def read_workflow(text: str, path: Path, natives: Natives) -> WorkflowFile:
    """`path` need not exist: it gives the default name, and the folder that other paths are relative to."""
    root = parse(text, str(path))
    if root.kind != "mapping":
        raise BadFile.at(str(path), root.line, 'this is no workflow; the shortest one is "run: echo hello"')
    reader = Reader(str(path), natives)
    reader.source.lines[()] = root.line
    keys = reader.keys(Workflow)
    top, jobs = _split(root, keys)
    values: dict[str, Any] = {"name": printable(path.stem)} | reader.fields(top, keys, ())
    specs = {name: _read_job(reader, node, name) for name, node in _job_nodes(reader, jobs, values["name"])}
    workflow = Workflow(**values, jobs=specs, folder=str(path.absolute().parent))
    check_workflow(reader, workflow)
    scripts = _read_scripts(reader, workflow)
    reader.finish()
    return WorkflowFile(structs.replace(workflow, scripts=scripts), reader.source)


def dump_workflow(workflow: Workflow) -> str:
    return document(plain(workflow))


def _take(mapping: Node, keys: Container[str]) -> tuple[Node, Node]:
    """Splits a mapping into one with these keys and one with the others."""
    taken, left = structs.replace(mapping, children=[]), structs.replace(mapping, children=[])
    for key, value in mapping.entries(lambda spelling: canonical(spelling, _ALL_KEYS) or spelling):
        (taken if canonical(key.text, keys) else left).children += key, value
    return taken, left


def _split(root: Node, keys: Container[str]) -> tuple[Node, Node]:
    """The workflow's own keys, and the rest: `jobs`, or else the keys of a single job."""
    jobs, top = _take(root, ["jobs"])
    if jobs.children:
        return top, jobs
    top, job = _take(root, keys)
    job.children = [node for pair in job.pairs if not pair[0].text.startswith(SPARE) for node in pair]
    return top, job


def _job_nodes(reader: Reader, rest: Node, workflow: str) -> Iterator[tuple[str, Node]]:
    if not _take(rest, ["jobs"])[0].children:
        yield workflow, rest
        return
    jobs = dict(reader.named(rest, (), lambda _: "jobs"))["jobs"]
    if len(jobs.children if jobs.kind == "list" else jobs.entries()) > MAX_JOBS:
        reader.report(("jobs",), f"a workflow can have at most {MAX_JOBS:,} jobs; make similar ones an array")
    elif not (jobs.children and any(not child.empty for child in jobs.children)):
        reader.report(("jobs",), 'has no job; add one, like "hello: {run: echo hello}"')
    else:
        yield from reader.named(_by_name(jobs) if jobs.kind == "list" else jobs, ("jobs",))


def _by_name(jobs: Node) -> Node:
    """A list of jobs as a mapping. One with no name is called after its place: job1, job2 and so on."""
    listed = [(job, *_name_and_keys(job)) for job in jobs.children if not job.empty]
    taken = {name for _, name, _ in listed}
    mapping = structs.replace(jobs, kind="mapping", children=[])
    for place, (job, name, keys) in enumerate(listed, 1):
        if not name:
            name = f"job{place}"
            while name in taken:
                name += "_"
        mapping.children += Node("text", job.line, job.start, job.start, name, style="'"), keys
    return mapping


def _name_and_keys(job: Node) -> tuple[str, Node]:
    if job.kind != "mapping":
        return "", job
    names, keys = _take(job, ["name"])
    if len(names.pairs) != 1 or names.children[1].kind != "text":
        return "", job
    return "" if names.children[1].unset("name") else names.children[1].text, keys


def _read_job(reader: Reader, node: Node, name: str) -> JobSpec:
    job: JobSpec = reader.value(node, shape_of(JobSpec), ("jobs", name))
    return structs.replace(job, **{kind.value: tuple(dict.fromkeys(getattr(job, kind))) for kind in Kind})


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
