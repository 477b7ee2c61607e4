"""The commands that PBS and Torque share for listing and controlling jobs."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.batches import batches
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, Cause, ControlAction, JobStatus, State
from hpctui.model.run import Stream
from hpctui.model.shell import Command, Exchange, Reply, words
from hpctui.model.spec import JobSpec
from hpctui.schedulers.base import Listing, Scheduler
from hpctui.schedulers.pbs import records
from hpctui.schedulers.pbs.formats import Attributes
from hpctui.schedulers.pbs.states import DEPENDENCY_REASON

NO_ANSWER = "([Cc]annot|Couldn't) connect|[Tt]imed out|End of [Ff]ile|Premature end|Communication|Invalid credential"
_ACTIONS = {"cancel": "qdel", "hold": "qhold", "release": "qrls"}
_UNKNOWN_JOB, _FINISHED_JOB = 153, 35
_IDS_AT_ONCE = 500
_ACTED_ON_AT_ONCE = 100
# qdel, qhold and qrls connect for each id, from one of the host's 512 reserved ports, which then rests for a minute.
# With none left, PBS answers nobody there.
_AWAIT_PORTS = """for ((n = 0; n < 70; ++n)); do
    (($(cat /proc/net/tcp 2>/dev/null | grep -cE '^ *[0-9]+: [0-9A-F]+:0[23]') < 250)) && break
    sleep 1
done
"""


def command(script: str) -> Command:
    """Return a command that runs the script in UTC and the C locale."""
    return Command(f"export TZ=UTC0 LC_ALL=C\n{script}", label=script[:200])


def checked_qstat(reply: Reply) -> Reply:
    """Return qstat's reply, or raise Inconclusive if it failed for another reason than unknown or ended jobs.

    qstat lists the jobs that it knows, and its exit code is that of its last error about the others.
    """
    if reply.code not in (0, _UNKNOWN_JOB, _FINISHED_JOB) or re.search(NO_ANSWER.encode(), reply.stderr):
        raise Inconclusive(reply.error_message)
    return reply


class PbsCommands(Scheduler):
    """The half of the PBS and Torque adapters that lists and controls jobs."""

    cancel_leaves_children_held = True
    routes_jobs = True
    environment_in_replies = (
        r"(?<=\|)(?:Variable_List|Submit_arguments(?==[^|]* -v|=-v))=(?:[^|\\\n]|\\.)*\|?"
        r"|(?s:<(Variable_List|submit_args(?=>[^<]*-v))>.*?</\1>)"
    )
    stderr_causes = {"PBS: job killed: walltime": Cause.TIME, "PBS: job killed: mem": Cause.MEMORY}

    @abstractmethod
    def look_up(self, ids: Sequence[str], *, past: bool = False) -> Exchange[list[Attributes]]:
        """Ask qstat for the attributes of these jobs, including ended ones if `past` is set."""

    @abstractmethod
    def task_arguments(self, action: ControlAction, array: JobStatus, tasks: IndexSet) -> list[str]:
        """Return the arguments that name some of an array's tasks."""

    @abstractmethod
    def memory_setting(self, job: JobStatus, memory: int) -> Exchange[str]:
        """Return the value of `-l` that gives the job this much memory on each node."""

    def release_stuck(self, job: JobStatus) -> Exchange[None]:
        """Release a job whose parents left the queue without releasing it. qrls cannot do that."""
        yield from ()
        raise Refused(f"{self.title} cannot release it; cancel it, then rerun it")

    def array_limit(self) -> Exchange[int | None]:
        server = (yield command("qstat -B -f")).checked().text
        return min(map(int, re.findall(r"max_(?:job_)?array_size = ([0-9]+)", server)), default=0) or None

    def controller_name(self) -> Exchange[str]:
        return "".join(re.findall(r"(?m)^Server: (\S+)", (yield command("qstat -B -f")).text)[:1])

    def choices(self) -> Exchange[dict[str, list[str]]]:
        _, *queues = re.split(r"(?m)^Queue: ", (yield command("qstat -Q -f")).checked().text)
        usable = (queue for queue in queues if "enabled = True" in queue and "from_route_only = True" not in queue)
        return {"queue": sorted(queue.split()[0] for queue in usable)}

    # Watching jobs

    def fetch(self, ids: Sequence[str], *, past: bool = False) -> Exchange[Listing]:
        """List these jobs, asking for a limited number at a time."""
        found = []
        for batch in batches(ids, _IDS_AT_ONCE):
            found += yield from self.look_up(batch, past=past)
        return records.listing(found)

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        return [job for job in (yield from self.fetch([id])).jobs if job.id == id]

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        return [job for job in (yield from self.fetch(ids, past=True)).jobs if job.state in ENDED]

    def mark_stuck_children(self, listing: Listing) -> Exchange[Listing]:
        """Mark the jobs that wait for parents which have left the queue.

        A second query rules out parents that belong to other users, and races.
        """
        stuck = _stuck_children(listing.checked("qstat").jobs)
        if not stuck:
            return listing
        ids = dict.fromkeys(each for job in stuck for each in (*(parent for _, parent in job.after), job.id))
        with suppress(Inconclusive):
            sure = {job.id for job in _stuck_children((yield from self.fetch(list(ids))).jobs)}
            marked = [
                _marked_stuck(job) if job.id in sure and job.reason == DEPENDENCY_REASON else job
                for job in listing.jobs
            ]
            return Listing(marked, listing.unreadable)
        return listing

    def memory_reached(self, stderr: str) -> int | None:
        reached = re.findall(r"PBS: job killed: mem (?:job total )?([0-9]{1,18}) ?kb exceeded", stderr)
        return int(reached[-1]) >> 10 if reached else None

    def address(self, job: JobStatus) -> str:
        return job.id.replace("[]", f"[{job.tasks}]") if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        with suppress(ValueError):
            return records.parse_id(text)[:2]
        return None

    def other_ids(self, id: str) -> list[str]:
        return [] if id.endswith("[]") else [f"{id}[]"]

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        return records.log_path(job, stream)

    # Acting on jobs

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        partial = yield from self._partial_arrays(action, jobs)
        objections: dict[str, str] = {}
        calls: list[tuple[list[str], list[str]]] = []
        for job in {job.id: job for job in jobs}.values():
            try:
                if job.id in partial:
                    calls += [([job.id], self.task_arguments(action, job, partial[job.id])), ([], [])]
                elif action == "release" and job.cause is Cause.NEVER:
                    yield from self.release_stuck(job)
                else:
                    if not calls or len(calls[-1][0]) == _ACTED_ON_AT_ONCE:
                        calls.append(([], []))
                    calls[-1][0].append(job.id)
                    calls[-1][1].append(records.full_id(job))
            except Refused as error:
                objections[job.id] = str(error)
        for ids, arguments in calls:
            if ids:
                call = command(f"{_ACTIONS[action]} {words(arguments)}")
                call = replace(call, script=_AWAIT_PORTS + call.script, timeout=180) if len(jobs) > 10 else call
                objections |= _objections(ids, (yield call))
        return [objections.get(job.id, "") for job in jobs]

    def _partial_arrays(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[dict[str, IndexSet]]:
        """The chosen tasks of each array that also has other tasks which the action would reach.

        An array that qstat leaves out, as a site's cache may a new one, is taken to have others.
        """
        meant: dict[str, IndexSet] = {}
        for job in jobs:
            if job.id.endswith("[]") and job.tasks:
                meant[job.id] = meant.get(job.id, IndexSet()) | job.tasks
        listed = yield from self.fetch(list(meant))
        reached = QUEUED if action == "cancel" else {State.PENDING, State.HELD}
        others = {
            job.id for job in listed.jobs if job.state in reached and job.indices - meant.get(job.id, job.indices)
        }
        whole = set() if listed.unreadable else {job.id for job in listed.jobs} - others
        return {job_id: tasks for job_id, tasks in meant.items() if job_id not in whole}

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        if (yield from self._partial_arrays("hold", [job])):
            raise Refused("only all the waiting tasks of an array can be changed together")
        values = [f"walltime={changes.time.clock}"] if changes.time else []
        if changes.memory:
            values.append((yield from self.memory_setting(job, changes.memory)))
        calls = [["qalter", "-l", ",".join(values)]] if values else []
        for call in calls + ([["qmove", changes.queue]] if changes.queue else []):
            yield from run_on_job(call, job)


def run_on_job(call: Sequence[str], job: JobStatus) -> Exchange[None]:
    """Run a command with the job's id as its last argument, and raise Refused if it fails."""
    if objection := _objections([job.id], (yield command(words([*call, records.full_id(job)])))):
        raise Refused(objection[job.id])


def _stuck_children(jobs: Sequence[JobStatus]) -> list[JobStatus]:
    present = {job.id for job in jobs if job.state not in ENDED}
    waiting = (job for job in jobs if job.reason == DEPENDENCY_REASON and job.after)
    return [job for job in waiting if not any(parent in present or "." in parent for _, parent in job.after)]


def _marked_stuck(job: JobStatus) -> JobStatus:
    parents = ", ".join(parent for _, parent in job.after)
    reason = f"still held for {parents}, which left the queue without releasing it; release it, or cancel and rerun it"
    return replace(job, state=State.HELD, cause=Cause.NEVER, reason=reason)


def _objections(ids: Sequence[str], reply: Reply) -> dict[str, str]:
    """The reply's error messages, by job id. Most end in the id. If none does, they may be about any of the jobs."""
    if not reply.code:
        return {}
    if re.search(NO_ANSWER, reply.error_message):
        raise Inconclusive(reply.error_message)
    found = {}
    for line in reply.stderr.decode(errors="replace").splitlines():
        named = re.search(r" ([0-9]+)(\[\S*\])?(\.\S+)? *$", line)
        if named and (job_id := named[1] + "[]" * bool(named[2])) in ids:
            found[job_id] = " ".join(line.split())
    return found or dict.fromkeys(ids, reply.error_message)
