"""Writing a plan as a DAG.

Each task is a node, because DAGMan removes all of a node's jobs when one fails. DAGMan's edges only give the order. A
task's PRE script then checks in its parents' records whether it may run.
"""

from collections.abc import Iterator
from importlib import resources

from hpctui.model.indices import IndexSet
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import quote_except
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.runfolder.results import results_folder
from hpctui.schedulers.dependencies import native_dependencies
from hpctui.schedulers.gate import gate, partner_groups
from hpctui.schedulers.htcondor import queue_table, request
from hpctui.schedulers.htcondor.options import options_of
from hpctui.schedulers.script import open_logs, pack_index_lines
from hpctui.schedulers.task_lines import names_files, open_task_logs, prepare_results
from hpctui.schedulers.try_rules import try_rules

MAX_DIRECT = 20_000
"""The default of MAX_JOBS_PER_SUBMISSION."""
_SKIP = 99
_MAX_EVICTIONS = 1000
_VARS_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})


def direct_submit_file(plan: Plan) -> str | None:
    """Return one submit file for the whole plan, or None if the plan needs a DAG.

    It needs one if something must happen on the access point later, or if no single file can hold it.
    """
    if sum(len(attempt.slots()) for attempt in plan.attempts) > min(plan.max_jobs or MAX_DIRECT, MAX_DIRECT):
        return None
    specs = [plan.spec(attempt) for attempt in plan.attempts]
    later = any(any(spec.parents) or spec.throttle or spec.counts_tries or options_of(spec).transfers for spec in specs)
    return None if later or any(map(plan.logs_vary, plan.attempts)) else queue_table.submit_file(plan)


def dag_files(run: PlannedRun) -> dict[str, str]:
    """Return the last plan's DAG, its configuration, its PRE and POST script and its submit files, by path."""
    plan = run.plans[-1]
    claim = plan.attempts[0].claim
    settings = ["DAGMAN_USER_LOG_SCAN_INTERVAL = 1", "DAGMAN_SUPPRESS_NOTIFICATION = False"]
    settings += [f"DAGMAN_MAX_JOBS_SUBMITTED = {plan.max_jobs}"] if plan.max_jobs else []
    dag = [f"CONFIG {plan.script(claim, 'config')}"]
    for attempt in plan.attempts:
        dag += ["", *_nodes(plan, attempt), *_edges(run, attempt)]
    files = {
        plan.script(attempt.token, "sub"): [
            *request.commands(plan, attempt, plan.spec(attempt)),
            # The POST script leaves there what the next try asks for.
            *[f"include : {plan.folder}/tasks/{attempt.token}/$(hpctui_index).request"]
            * plan.spec(attempt).starts_again,
            "queue",
        ]
        for attempt in plan.attempts
    }
    files[plan.script(claim, "dag")] = dag
    files[plan.script(claim, "config")] = settings
    files[plan.script(claim)] = list(_node_script(run))
    return {path: "\n".join([*lines, ""]) for path, lines in files.items()}


def node_name(attempt: Attempt, index: int) -> str:
    """Return the name of a task's DAG node.

    A name may hold no dot, nor be a keyword such as `child`. No token holds `~` or `:`, so names stay distinct.
    """
    return f"{attempt.token.replace('.', '~')}:{index}"


def _nodes(plan: Plan, attempt: Attempt) -> Iterator[str]:
    spec, script = plan.spec(attempt), plan.script(attempt.claim)
    priority = request.priority(spec)
    category = attempt.token.partition(".")[0]  # the parts of a split array share their throttle
    for slot, (index, macros) in enumerate(zip(attempt.leaders(), request.task_macros(plan, attempt), strict=True)):
        node = node_name(attempt, index)
        yield f"JOB {node} {plan.script(attempt.token, 'sub')}"
        yield f'VARS {node} hpctui_slot="{slot}" hpctui_index="{index}"'
        yield from (f'VARS {node} {name}="{value.translate(_VARS_ESCAPES)}"' for name, value in macros.items())
        if attempt.pack_size:  # its tasks check their parents and keep their records themselves
            yield from [f"SCRIPT PRE {node} {script} pre_pack {attempt.token} {index}"] * spec.starts_again
            yield f"SCRIPT POST {node} {script} post_pack {attempt.token} {index} $JOBID $RETURN {slot}"
        else:
            yield f"SCRIPT PRE {node} {script} pre {attempt.token} {index}{' $RETRY' * spec.counts_tries}"
            yield f"SCRIPT POST {node} {script} post {attempt.token} {index} $JOBID $RETURN"
        yield f"PRE_SKIP {node} {_SKIP}"
        if spec.counts_tries:
            yield f"RETRY {node} {_most_starts(spec, attempt)}"
        if priority is not None:
            yield f"PRIORITY {node} {priority}"
        if spec.throttle:
            yield f"CATEGORY {node} {category}"
    if spec.throttle:
        yield f"MAXJOBS {category} {spec.throttle}"


def _most_starts(spec: JobSpec, attempt: Attempt) -> int:
    """A bound on a node's starts. The POST script counts its tasks' tries, and ends them sooner."""
    each = (spec.retry.times if spec.retry else _MAX_EVICTIONS) + (spec.checkpoints.times if spec.checkpoints else 0)
    return (each + 1) * (attempt.pack_size or 1)


def _edges(run: PlannedRun, attempt: Attempt) -> Iterator[str]:
    """The attempt's PARENT lines.

    Parents in earlier plans have ended, and need none. DAGMan itself puts a joining node between many parents and many
    children.
    """
    spec = run.plan(attempt).spec(attempt)
    whole = {name for kind, name in spec.parents if kind is not DependencyKind.EACH}
    parents = [parent for _, parent in native_dependencies(run, attempt) if parent.number == attempt.number]
    for parent in dict.fromkeys(parent for parent in parents if parent.job in whole):
        yield f"PARENT {_node_names(parent, parent.indices)} CHILD {_node_names(attempt, attempt.indices)}"
    edges: dict[str, None] = {}
    for name in (name for name in spec.after_each if name not in whole):
        for children, partners in partner_groups(run, attempt, name):
            sent = ((each, tasks) for each, tasks in partners if each.number == attempt.number and not each.origin)
            if nodes := [_node_names(parent, tasks) for parent, tasks in sent]:
                edges[f"PARENT {' '.join(nodes)} CHILD {_node_names(attempt, IndexSet.of(children))}"] = None
    yield from edges


def _node_names(attempt: Attempt, tasks: IndexSet) -> str:
    return " ".join(node_name(attempt, index) for index in attempt.leaders(tasks))


def _node_script(run: PlannedRun) -> Iterator[str]:
    plan = run.plans[-1]
    yield from ("#!/bin/bash", "# DAGMan runs this on the access point, before and after each task.")
    yield from (f"source {plan.folder}/track.sh || exit", f"SKIP={_SKIP}", "")
    yield from ("# gate TOKEN: its dependencies hold.", "gate() {", "    case $1 in")
    for attempt in plan.attempts:
        if conditions := gate(run, attempt, check_after=True):
            yield f"    ({attempt.token}) {' && '.join(conditions)} ;;"
    yield from ("    esac", "}", "", "# refused TOKEN MESSAGE: says so in the task's stderr.", "refused() {")
    yield "    case $1 in"
    for attempt in plan.attempts:
        log = quote_except(plan.log(attempt, "${HPCTUI_INDEX}", "err"), ["HPCTUI_INDEX"])
        say = f'({open_task_logs(attempt)} && echo "$2" >&2)' if plan.logs_vary(attempt) else f'echo "$2" >>{log}'
        yield f"    ({attempt.token}) {say} ;;"
    yield from ("    esac", "}", "", "# files TOKEN: prepares the files of a task that cannot see them.", "files() {")
    yield "    case $1 in"
    for attempt in plan.attempts:
        if names_files(spec := plan.spec(attempt)) and options_of(spec).transfers:
            yield f"    ({attempt.token}) {prepare_results(plan, attempt)} ;;"
    yield from ("    esac", "}", "", "# rules TOKEN SLOT: sets the rules for its tries, if it has any.", "rules() {")
    yield "    case $1 in"
    for attempt in (attempt for attempt in plan.attempts if plan.spec(attempt).counts_tries):
        own = pack_index_lines(attempt, "$2") if attempt.pack_size else []
        attribute = options_of(plan.spec(attempt)).time_attribute or ""
        yield f"    ({attempt.token}) {'; '.join([*try_rules(plan, attempt), *own, f'time_attribute={attribute}'])} ;;"
    yield from ("    esac", "}", "", "# logs TOKEN: sets hpctui_sizes to the sizes of the task's logs.", "logs() {")
    yield "    case $1 in"
    for attempt in (attempt for attempt in plan.attempts if plan.spec(attempt).counts_tries):
        measure = f'{open_logs(plan, attempt)}; hpctui_log_sizes; echo "$hpctui_sizes" >&3'
        yield f"    ({attempt.token}) hpctui_sizes=$(exec 3>&1; {measure}) ;;"
    yield from ("    esac", "}", "", f"results={results_folder(plan)}")
    yield resources.files(__package__).joinpath("node.sh").read_text("utf-8").rstrip()
