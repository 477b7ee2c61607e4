"""Submit files and DAGs that go to HTCondor as they are, with no script of hpctui's around their jobs.

HTCondor says which jobs a submit file has, in a dry run. A rerun submits the whole file again, and has HTCondor pass
over the rest: by `noop_job`, or by a rescue file.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpctui.model.errors import BadInput
from hpctui.model.indices import MAX_TASKS, Array
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import Command, Exchange, quote, quote_path, words
from hpctui.model.spec import JobSpec, Verbatim
from hpctui.model.text import printable
from hpctui.model.workflow import MAX_JOBS, Workflow
from hpctui.schedulers.htcondor import dag_file
from hpctui.schedulers.htcondor.dag_file import Graph
from hpctui.schedulers.htcondor.options import NAME, options_of

_ITEM_NAMES = re.compile(r"(?im)^[ \t]*queue\b(.*?)\b(?:in|from|matching)\b")
_DRY_RUN = """file=$(mktemp) || exit
trap 'rm -f "$file"' EXIT
cat >"$file"
set -o pipefail
export _CONDOR_SUBMIT_FACTORY_JOBS_BY_DEFAULT=false
condor_submit -dry-run - {arguments} "$file" | grep -aE '^(ClusterId|ProcId|Cmd|JobDescription)=|^[.]*$|^ERROR' |
    head -n {lines}"""


class _Process(NamedTuple):
    """A job of a submit file. HTCondor begins a new cluster, and counts from 0 again, where the program changes."""

    number: int
    program: str
    row: int
    item: str


def is_users_dag(plan: Plan) -> bool:
    """Whether the plan is a user's own DAG."""
    return any(job.verbatim and job.verbatim.node for job in plan.workflow.jobs.values())


def dag_jobs(graph: Graph, file: str, done: Sequence[str] = (), rescue: str = "") -> dict[str, JobSpec]:
    """Return a job for each node of a DAG. Those that are `done` are so by the word of a rescue file."""
    if len(graph.parents) > MAX_JOBS:
        raise BadInput(printable(f"{file} has more than {MAX_JOBS:,} nodes; give it to condor_submit_dag"))
    passed = set(done)

    def name(node: str) -> str:
        return printable(node).replace("/", "∕")

    def job(node: str, after: Sequence[str] = (), after_any: Sequence[str] = ()) -> JobSpec:
        own = Verbatim(NAME, node, done_in=rescue * (node in passed))
        return JobSpec(script=file, verbatim=own, after=tuple(map(name, after)), after_any=tuple(map(name, after_any)))

    jobs = {name(node): job(node, parents) for node, parents in graph.parents.items()}
    return jobs | ({name(graph.final): job(graph.final, (), graph.ends(last=True))} if graph.final else {})


def jobs_on_cluster(workflow: Workflow, workdir: str) -> Exchange[dict[str, JobSpec]]:
    """Return the workflow's jobs as the files on the cluster make them."""
    name, job = next(iter(workflow.jobs.items()))
    text, enter = workflow.scripts[workflow.verbatim_file], f"cd -- {quote_path(workdir)} || exit"
    if dag_file.is_dag(text):
        done, rescue = yield from _earlier_dagman(job.script_on_cluster or workflow.verbatim_file, enter)
        if not (jobs := dag_jobs((yield from dag_file.read(text, enter)), workflow.verbatim_file, done, rescue)):
            raise BadInput(
                printable(f"{workflow.verbatim_file} has no nodes, or the files with them are not in {workdir}")
            )
        return jobs
    processes = yield from _dry_run(text, workflow.verbatim_file, enter)
    own = Verbatim(
        NAME, tasks=tuple(each.item for each in processes), numbering=_numbering(processes, workflow.verbatim_file)
    )
    array = Array(f"0-{len(processes) - 1}") if len(processes) > 1 else None
    return {name: JobSpec(script=workflow.verbatim_file, array=array, verbatim=own)}


def _earlier_dagman(path: str, enter: str) -> Exchange[tuple[list[str], str]]:
    """The nodes that the DAG's newest rescue file calls done, and its name. Raises if the DAG is running."""
    script = f"""{enter}
[[ -e {quote(path)}.lock ]] && echo LOCKED
for file in {quote(path)}.rescue[0-9][0-9][0-9]; do newest=$file; done
echo "${{newest##*.}}"; cat -- "$newest" """
    said, name = (yield Command(script, label="look for a rescue file")).text, posixpath.basename(path)
    if said.startswith("LOCKED"):
        raise BadInput(printable(f"{name} is running already, as {name}.lock says; if it is not, remove that file"))
    return re.findall(r"(?im)^DONE[ \t]+(\S+)", said), f"{name}.{said.partition(chr(10))[0]}"


def _dry_run(text: str, file: str, enter: str) -> Exchange[list[_Process]]:
    """The jobs that condor_submit would queue. A process's ad has only what differs from its cluster's first."""
    names = [name for found in _ITEM_NAMES.findall(text) for name in re.findall(r"\b[A-Za-z_][\w.]*", found)]
    items = " ".join(f"$({name})" for name in dict.fromkeys([*names, "Item"]))
    # Of a cluster whose jobs are made later, it would show none.
    added = [f"description = $(Row) {items}", "max_materialize =", "max_idle =", "materialize_max_idle ="]
    arguments = words([_own_name(file), *(word for line in added for word in ("-append", line))])
    script = _DRY_RUN.format(arguments=arguments, lines=5 * MAX_TASKS + 10)
    reply = yield Command(f"{enter}\n{script}", 300, text.encode(errors="surrogateescape"), f"try {file}")
    processes, first = [], dict[str, str]()
    for block in re.split(r"(?m)^\.*$", reply.text):
        ad = dict(re.findall(r"(?m)^(\w+)=(.*)", block))
        first = ad if "ClusterId" in ad else first
        if int(ad.get("ProcId", -1)) >= 0:
            row, _, item = (first | ad).get("JobDescription", "0").strip('"').partition(" ")
            processes.append(_Process(int(ad["ProcId"]), (first | ad).get("Cmd", '""'), int(row), item.strip()))
    if len(processes) > MAX_TASKS:
        raise BadInput(printable(f"{file} queues more than {MAX_TASKS:,} jobs"))
    if reply.code or not processes:
        said = " ".join(re.sub(r'"/\S*/tmp\.\w+"', "it", reply.stderr.decode(errors="replace") or reply.text).split())
        raise BadInput(printable(f"{file}: condor_submit would queue nothing: {said or 'its list is empty'}"))
    return processes


def _own_name(file: str) -> str:
    return f"SUBMIT_FILE={file}"


def _numbering(processes: Sequence[_Process], file: str) -> str:
    """A submit file's expression for a job's place among all of them; empty if that is its process number."""
    starts = [at for at, each in enumerate(processes) if each.number == 0]
    clusters = {start: processes[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)}
    tests = {
        start: (own[0].program, min(rows := [each.row for each in own]), max(rows)) for start, own in clusters.items()
    }
    for start, own in clusters.items():
        if any(
            other != start and each.program == program and low <= each.row <= high
            for other, (program, low, high) in tests.items()
            for each in own
        ):
            raise BadInput(
                printable(f"{file} comes back to an executable after another; put its `queue` lines together")
            )
    choices = (
        f"Cmd == {name} && $(Row) >= {low} && $(Row) <= {high} ? {at} : " for at, (name, low, high) in tests.items()
    )
    return f"ProcId + ({''.join(choices)}0)" if len(clusters) > 1 else ""


def submitted_path(plan: Plan) -> str:
    """Return the path of the plan's copy of the user's file."""
    return plan.script(plan.attempts[0].claim, "dag" if is_users_dag(plan) else "sub")


def status_path(plan: Plan) -> str:
    """Return the path of the file in which DAGMan says how each node stands. That is the DAG's own, if it has one."""
    own = dag_file.parse(plan.workflow.scripts[plan.workflow.verbatim_file]).status_file
    return own or plan.script(plan.attempts[0].claim, "nodes")


def files(plan: Plan) -> dict[str, str]:
    """Return the plan's copy of the user's file, and for a DAG its rescue file, by path."""
    text, path = plan.workflow.scripts[plan.workflow.verbatim_file], submitted_path(plan)
    if not is_users_dag(plan):
        return {path: text}
    own = plan.script(plan.attempts[0].claim, "nodes")
    # The first such line counts, also over one in an included file.
    lines = [f"NODE_STATUS_FILE {own} 1"] * (status_path(plan) == own) + [text]
    again, done = {attempt.job for attempt in plan.attempts}, []
    for name, job in plan.workflow.jobs.items():
        assert job.verbatim
        if name not in again or (job.verbatim.done_in and plan.number == 1):
            done.append(f"DONE {job.verbatim.node}\n")
        elif changes := " ".join(f'{key}="{value}"' for key, value in _changes(job)):
            lines.append(f"VARS {job.verbatim.node} APPEND {changes}")
    return {path: "\n".join([*lines, ""])} | ({f"{path}.rescue001": "".join(done)} if done else {})


def _changes(job: JobSpec) -> Iterator[tuple[str, int]]:
    """The submit commands for what a rerun asks for."""
    values = {"request_memory": job.memory, "allowed_execute_duration": job.time}
    return ((key, int(value)) for key, value in values.items() if value)


def submit_command(plan: Plan, attempt: Attempt) -> list[str]:
    """Return the words of the command that submits the plan."""
    spec, path = plan.spec(attempt), submitted_path(plan)
    options = options_of(spec)
    if is_users_dag(plan):
        flags = ["-update_submit", "-append", f'+HpctuiScript = "{path}"']
        return [*options.dag_command.split(), *flags, "-batch-name", f"{plan.workflow.verbatim_file}+{plan.run}", path]
    assert spec.verbatim
    added = [
        f'+HpctuiScript = "{plan.script(attempt.token, "sub")}"',
        *(f"{key} = {value}" for key, value in _changes(spec)),
    ]
    if attempt.tasks:
        added.append(f"+HpctuiSlot = {spec.verbatim.numbering or 'ProcId'}")
        added += ["+HpctuiSeveralClusters = 1"] * bool(spec.verbatim.numbering)
    if attempt.tasks != spec.indices:
        wanted = " || ".join(f"HpctuiSlot >= {low} && HpctuiSlot <= {high}" for low, high in attempt.indices.ranges)
        added.append(f"noop_job = ($(noop_job:false)) || !({wanted})")
    appended = (word for line in added for word in ("-append", line))
    return [*options.submit_command.split(), _own_name(plan.workflow.verbatim_file), *appended, path]
