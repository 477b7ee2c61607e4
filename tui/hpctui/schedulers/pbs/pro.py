"""PBS Professional and OpenPBS."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ControlAction, JobStatus
from hpctui.model.run import Attempt, Plan
from hpctui.model.shell import Exchange, Reply, words
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.schedulers.base import Listing
from hpctui.schedulers.pbs import formats, records
from hpctui.schedulers.pbs.amounts import size
from hpctui.schedulers.pbs.commands import PbsCommands, checked_qstat, command, run_on_job
from hpctui.schedulers.pbs.formats import Attributes
from hpctui.schedulers.pbs.nodes import pro_node
from hpctui.schedulers.pbs.resources import ProOptions
from hpctui.schedulers.pbs.submission import PbsSubmission, dialect


class Pbs(PbsSubmission, PbsCommands):
    """The adapter for PBS Professional and OpenPBS."""

    name = "pbs"
    title = "PBS"
    probe = "qstat --version </dev/null | grep '^pbs_version'"
    options = ProOptions
    dialect = dialect("$PBS_ARRAY_INDEX")
    job_variables = ("OMP_NUM_THREADS",)
    array_flag = "-J"
    array_settings = {"-r": "y"}  # it refuses an array that may not be rerun, which is some sites' default
    ignored_keys = {
        "qos": "PBS has no QOS; if this site has a resource for it, use `pbs: {directives: [-l NAME=VALUE]}`"
    }

    def native_options(self, spec: JobSpec) -> ProOptions:
        return spec.options(self.name, ProOptions)

    def accepts_indices(self, tasks: IndexSet) -> bool:
        return tasks.as_range() is not None

    def array_indices(self, plan: Plan, attempt: Attempt) -> str | None:
        return attempt.slots().as_range() if len(attempt.slots()) > 1 else None  # it refuses an array of one

    def report_path(self, plan: Plan, attempt: Attempt) -> str:
        slot = records.INDEX_PLACEHOLDER if self.array_indices(plan, attempt) else str(attempt.slots())
        return self.dialect.native_log(plan, attempt, slot, "out")

    def report_file(self, plan: Plan, attempt: Attempt, slot: int) -> str:
        return self.report_path(plan, attempt).replace(records.INDEX_PLACEHOLDER, str(slot))

    def dependency_type(self, plan: Plan, parent: Attempt, *, on_success: bool) -> str:
        return "afterok" if on_success else "afterany"

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        if everyone:
            listing = records.listing(formats.dsv((yield command("qstat -f -t -F dsv")).checked().stdout))
        else:  # with -u, qstat prints a table whatever else it is told
            listing = yield from self.fetch(_ids((yield command('qselect -u "$(id -un)"'))))
        return (yield from self.mark_stuck_children(listing))

    def look_up(self, ids: Sequence[str], *, past: bool = False) -> Exchange[list[Attributes]]:
        # Without -E, qstat connects for each id, and some hundreds use up the host's reserved ports, for every user.
        reply = yield command(f"qstat -E {'-x ' if past else ''}-f -t -F dsv {words(ids)}")
        if not (past or reply.code or reply.stdout.strip()):
            raise Inconclusive("qstat neither listed the jobs nor said that they are gone")
        return formats.dsv(_with_history(checked_qstat(reply)).stdout)

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        reply = yield command(f'qselect -x -u "$(id -un)" -tm.gt."$(date -d "{days} days ago" +%Y%m%d%H%M.%S)"')
        return (yield from self.history(_ids(_with_history(reply))))

    def nodes(self) -> Exchange[list[ComputeNode]]:
        reply = (yield command("pbsnodes -a -F json")).checked()
        text = re.sub(r'(?m)^( *"comment":)".*"', r'\1""', reply.text)  # a quote in one may come unescaped
        try:
            return [pro_node(*each) for each in json.loads(text, strict=False).get("nodes", {}).items()]
        except ValueError as error:
            raise Inconclusive(f"pbsnodes' reply cannot be read: {error}") from error

    def task_arguments(self, action: ControlAction, array: JobStatus, tasks: IndexSet) -> list[str]:
        if action != "cancel":
            raise Refused(f"PBS can only {action} all the waiting tasks of an array together")
        return [records.full_id(array, part) for part in str(tasks).split(",")]

    def release_stuck(self, job: JobStatus) -> Exchange[None]:
        """Release a stuck job by setting its dependency again.

        PBS then checks it anew: a parent in the history meets it, and any other is fatal.
        """
        parents = {parent for _, parent in job.after}
        ended = set()
        if all(kind is DependencyKind.ANY for kind, _ in job.after):  # afterok would take a deleted job for a success
            with suppress(Inconclusive):
                ended = {records.full_id(each) for each in (yield from self.history(sorted(parents)))}
        if len(ended) < len(parents):
            return (yield from super().release_stuck(job))
        yield from run_on_job(["qalter", "-W", ":".join(["depend=afterany", *sorted(ended)])], job)

    def memory_setting(self, job: JobStatus, memory: int) -> Exchange[str]:
        record = next(iter((yield from self.look_up([records.full_id(job)]))), {})
        if "Resource_List.nodes" in record or "Resource_List.select" not in record:
            raise Refused("only a job that was submitted with `select` can have its memory changed")
        chunks = (re.sub(r":mem=[^:]*", "", f":{chunk}") for chunk in record["Resource_List.select"].split("+"))
        return "select=" + "+".join(f"{chunk}:mem={size(memory)}"[1:] for chunk in chunks)


def _ids(reply: Reply) -> list[str]:
    ids = [line for line in map(str.strip, reply.checked().text.splitlines()) if re.fullmatch(r"[0-9]\S*", line)]
    if reply.stdout.strip() and not ids:
        raise Inconclusive(f"qselect's reply cannot be read: {reply.error_message}")
    return ids


def _with_history(reply: Reply) -> Reply:
    """The reply, or Inconclusive if the server keeps no history. The commands then list nothing and still succeed."""
    if b"not configured to maintain job history" in reply.stderr:
        raise Inconclusive("this PBS server does not keep ended jobs")
    return reply
