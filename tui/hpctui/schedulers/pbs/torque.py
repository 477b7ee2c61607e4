"""Torque."""

import math
import re
from collections.abc import Iterator, Sequence

from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import Inconclusive, Problem
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, ControlAction, JobStatus
from hpctui.model.memo import keeping_last_result
from hpctui.model.run import Attempt, Plan, Stream
from hpctui.model.shell import Exchange, Reply, quote, words
from hpctui.model.spec import JobSpec
from hpctui.model.workflow import Workflow
from hpctui.schedulers.base import Listing
from hpctui.schedulers.pbs import formats, records
from hpctui.schedulers.pbs.amounts import size
from hpctui.schedulers.pbs.commands import PbsCommands, checked_qstat, command
from hpctui.schedulers.pbs.formats import Attributes
from hpctui.schedulers.pbs.nodes import torque_node
from hpctui.schedulers.pbs.resources import TorqueOptions
from hpctui.schedulers.pbs.submission import PbsSubmission, dialect


class Torque(PbsSubmission, PbsCommands):
    """The adapter for Torque."""

    name = "torque"
    title = "Torque"
    probe = "qstat --version 2>&1 </dev/null | grep -i '^version: *[0-9]'"
    options = TorqueOptions
    dialect = dialect("$PBS_ARRAYID")
    array_flag = "-t"

    _user = ""

    def native_options(self, spec: JobSpec) -> TorqueOptions:
        return spec.options(self.name, TorqueOptions)

    def accepts_indices(self, tasks: IndexSet) -> bool:
        return len(str(tasks)) <= 200  # it has no steps, so a sparse array would be one very long directive

    def array_indices(self, plan: Plan, attempt: Attempt) -> str | None:
        if not attempt.tasks and attempt.job not in _array_parents(plan.workflow):
            return None
        slots = attempt.slots()
        return str(slots) if len(slots) > 1 else f"{slots}-{slots}"  # a lone number could be taken for a count

    def report_path(self, plan: Plan, attempt: Attempt) -> str:
        # Torque adds `-INDEX` to an array's. Beside the script, such files are cleaned along with it.
        if self.array_indices(plan, attempt):
            return plan.script(attempt.token, "report")
        return self.dialect.native_log(plan, attempt, "", "out")

    def dependency_type(self, plan: Plan, parent: Attempt, *, on_success: bool) -> str:
        """Return the `depend` type for a parent, which for an array is always `afteranyarray`.

        It is not documented that a job whose afterokarray fails ever leaves the queue.
        """
        return "afteranyarray" if self.array_indices(plan, parent) else "afterok" if on_success else "afterany"

    def placement_problems(self, plan: Plan, attempt: Attempt) -> Iterator[Problem]:
        """Refuse to wait for the ends of several arrays: old versions stop at the first, and no record shows an end."""
        spec = plan.spec(attempt)
        parents = {name for _, name in spec.parents}
        arrays = [each for each in plan.attempts if each.job in parents and self.array_indices(plan, each)]
        for key in ("after_any", "after_failed"):
            if len(arrays) > 1 and any(each.job in getattr(spec, key) for each in arrays):
                advice = "put a small job after each array, and wait for those"
                yield Problem((key,), f"Torque may start a job that waits for several arrays too early; {advice}")

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        return (yield from self.mark_stuck_children((yield from self._listing(everyone))))

    def _listing(self, everyone: bool) -> Exchange[Listing]:
        self._user = self._user or (yield command("id -un")).checked().text.strip()
        if not self._user:  # no job would be the user's
            raise Inconclusive("`id -un` did not say who you are")
        reply = yield command("qstat -f -x -t" + ("" if everyone else f" -u {quote(self._user)}"))
        listing = records.listing(_elements(reply.checked(), "Job"))
        return Listing([job for job in listing.jobs if everyone or job.user == self._user], listing.unreadable)

    def look_up(self, ids: Sequence[str], *, past: bool = False) -> Exchange[list[Attributes]]:
        return _elements((yield command(f"qstat -f -x -t {words(ids)}")), "Job")

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """List the ended jobs that are still in the queue, as Torque has no other history."""
        return [job for job in (yield from self._listing(everyone=False)).jobs if job.state in ENDED]

    def nodes(self) -> Exchange[list[ComputeNode]]:
        found = _elements((yield command("pbsnodes -x")).checked(), "Node")
        try:
            return [torque_node(node) for node in found if "name" in node]
        except ValueError as error:
            raise Inconclusive(f"pbsnodes' reply cannot be read: {error}") from error

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        full = records.full_id(job, str(job.indices.first))
        return super().log_path(job, stream).replace("${PBS_JOBID}", full).replace("$PBS_JOBID", full)

    def task_arguments(self, action: ControlAction, array: JobStatus, tasks: IndexSet) -> list[str]:
        return ["-t", str(tasks), records.full_id(array)]

    def memory_setting(self, job: JobStatus, memory: int) -> Exchange[str]:
        nodes = job.nodes or 1
        if any("Resource_List.pmem" in record for record in (yield from self.look_up([records.full_id(job)]))):
            return f"pmem={size(math.ceil(memory * nodes / (job.cpus or nodes)))}"
        return f"mem={size(memory * nodes)}"


@keeping_last_result
def _array_parents(workflow: Workflow) -> set[str]:
    """The jobs that must be submitted as arrays because they are parents.

    Torque refuses a job that waits for both arrays and plain jobs. Where one would, all parents are arrays.
    """
    arrays = {name for name, job in workflow.jobs.items() if job.indices}
    parents = {name: {parent for _, parent in job.parents} for name, job in workflow.jobs.items()}
    # The parts of a split array with a throttle wait for each other.
    mixed = any(each - arrays and (each & arrays or workflow.jobs[name].throttle) for name, each in parents.items())
    return set().union(*parents.values()) if mixed else set()


def _elements(reply: Reply, element: str) -> list[Attributes]:
    """The reply's XML elements, or Inconclusive if it is incomplete.

    Some versions print nothing at all for an empty queue.
    """
    found = formats.xml(checked_qstat(reply).text, element)
    whole = b"</Data>" in reply.stdout if found else re.search(rb"<Data>\s*</Data>|<Data/>|\A\s*\Z", reply.stdout)
    if not whole:
        raise Inconclusive(f"Torque's reply is not the XML that was asked for: {reply.error_message[:200]}")
    return found
