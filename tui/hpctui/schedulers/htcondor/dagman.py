"""The state of each node of a user's DAG. DAGMan decides it, since a node's scripts can overrule its job."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.run import Plan
from hpctui.model.shell import Command, Exchange, quote
from hpctui.schedulers.htcondor.verbatim import status_path, submitted_path

_DONE, _ERROR, _FUTILE = 5, 6, 7
_BUSY = {2: "its PRE script is running", 3: "", 4: "its POST script is running"}


class NodeReport(Struct, frozen=True):
    """What DAGMan's files say."""

    nodes: dict[str, tuple[int, str]] = {}
    """Each node's NodeStatus and StatusDetails."""
    is_last: bool = False
    succeeded: bool = False
    error: str = ""

    @property
    def settled(self) -> set[str]:
        """The nodes that have had their turn."""
        return {name for name, (status, _) in self.nodes.items() if status in (_DONE, _ERROR)}


def read_report(plan: Plan, workdir: str) -> Exchange[NodeReport]:
    """Read the status file of the plan's DAGMan. A DAG's own may be left from an earlier run, so it must name ours."""
    dag = submitted_path(plan)
    script = f"cd {quote(workdir)} || exit\ncat -- {quote(status_path(plan))}\nprintf '\\0'\n"
    reply = yield Command(f"{script}grep -am 3 'ERROR' {dag}.dagman.out", label=f"read the nodes of {plan.run}")
    text, _, errors = reply.text.partition("\0")
    error = " ".join(re.sub(r"(?m)^[0-9/]+ [0-9:]+ ", "", errors).replace(dag, plan.workflow.verbatim_file).split())
    if f'"{dag}"' not in text or "StatusEnd" not in text:
        return NodeReport(error=error)
    found = re.findall(r'Node = "(.*)";\s*NodeStatus = ([0-9]+);.*\s*StatusDetails = "(.*)";', text)
    nodes = {name: (int(status), details) for name, status, details in found}
    return NodeReport(nodes, "NextUpdate = 0;" in text, f"DagStatus = {_DONE};" in text, error)


def node_rows(
    plan: Plan, report: NodeReport, dagman: JobStatus | None, jobs: Iterable[JobStatus]
) -> Iterator[JobStatus]:
    """Yield a row for each of the plan's nodes of which something is known. `jobs` are those that DAGMan submitted."""
    by_node: dict[str, list[JobStatus]] = defaultdict(list)
    for job in jobs:
        by_node[job.name].append(job)
    for attempt in plan.attempts:
        own = plan.workflow.jobs[attempt.job].verbatim
        assert own
        ours = {"name": attempt.job, "tasks": None, "script": plan.script(attempt.token, "sub")}
        tries = [replace(job, run=plan.run, token=attempt.token, **ours) for job in _tries(by_node[own.node])]
        row = tries[-1] if tries else replace(JobStatus("", "", State.UNKNOWN), **ours)
        if judged := _judged(row, report.nodes.get(own.node, (0, "")), report, dagman):
            reason = f"by the word of {own.done_in}" if own.done_in and not tries else judged.reason
            yield replace(
                judged, earlier_tries=tuple(tries[:-1]), reason=reason, native_state=row.native_state or "Node"
            )


def _tries(jobs: Sequence[JobStatus]) -> list[JobStatus]:
    """A row for each cluster that was submitted for a node, oldest first. Its most telling process stands for it."""
    order, clusters = list(State), dict[int, JobStatus]()
    for job in sorted(jobs, key=lambda job: (order.index(job.state), job.indices.first), reverse=True):
        clusters[int(job.id)] = job
    return [clusters[id] for id in sorted(clusters)]


def _judged(row: JobStatus, node: tuple[int, str], report: NodeReport, dagman: JobStatus | None) -> JobStatus | None:
    """The row of the node's last job with the node's own state, or None while DAGMan has yet to come to it."""
    status, details = node
    is_over = report.is_last or (dagman is not None and dagman.state in ENDED)
    if row.id and row.state not in ENDED and row.state is not State.UNKNOWN:
        return row
    if status == _DONE:
        why = "DAGMan passed it without a job" if not row.id else "its POST script accepts that" * bool(row.exit_code)
        return replace(row, state=State.DONE, cause=None, reason=why)
    if status == _ERROR and row.state is not State.CANCELLED:
        by_script = not row.exit_code or "cript" in details
        return replace(row, state=State.FAILED, reason=details if by_script and not row.cause else row.reason)
    if row.native_state == "Removed" and (status == _ERROR or is_over):
        return row
    if not is_over:
        busy = replace(row, state=State.RUNNING, cause=None, ended=None, exit_code=None)
        return (
            replace(busy, reason=_BUSY.get(status) or "DAGMan is at work on it") if status in _BUSY or row.id else None
        )
    if dagman and dagman.state is State.CANCELLED:
        return replace(row, state=State.CANCELLED, reason="removed with its DAG")
    if not dagman or dagman.state not in ENDED or (row.id and not report.is_last):
        return None
    if report.succeeded and status != _FUTILE and not any(each == _ERROR for each, _ in report.nodes.values()):
        return replace(row, state=State.SKIPPED, reason="the DAG ended well without it")
    why = "DAGMan ended without it" + f": {report.error}" * bool(report.error and not report.settled)
    return replace(row, state=State.BLOCKED if report.settled else State.FAILED, reason=why)
