"""What PBS and Torque do alike."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import resources
from typing import ClassVar

from msgspec.structs import replace

from hpctui.model.errors import Problem, Refused, Unsettled
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, QUEUED, Cause, Job, State
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, Run, Stream
from hpctui.model.shell import Command, Op, Reply, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec, Kind
from hpctui.model.text import slug
from hpctui.schedulers.base import Action, Imported, Listing, Parent, Replies, Scheduler
from hpctui.schedulers.dependencies import awaited
from hpctui.schedulers.pbs import checks, records, request, scripts
from hpctui.schedulers.pbs.formats import Attributes
from hpctui.schedulers.pbs.resources import Options
from hpctui.schedulers.pbs.states import WAITS
from hpctui.schedulers.script import Dialect

_NO_ANSWER = "([Cc]annot|Couldn't) connect|[Tt]imed out|End of [Ff]ile|Premature end|Communication|Invalid credential"
_ACTIONS = {"cancel": "qdel", "hold": "qhold", "release": "qrls"}
_UNKNOWN_JOB, _FINISHED_JOB = 153, 35
_AT_ONCE = 500


def dialect(slot: str) -> Dialect:
    number_and_brackets = r"${PBS_JOBID%%[^0-9]*}${PBS_JOBID//[^\[\]]/}"
    return Dialect(
        prefix=request.PREFIX, workdir="$PBS_O_WORKDIR", slot=slot, id=number_and_brackets, spools=True, weak_after=True
    )


def command(script: str) -> Command:
    return Command(f"export TZ=UTC0 LC_ALL=C\n{script}", label=script[:200])


def answered(reply: Reply) -> Reply:
    """qstat lists the jobs that it knows, and exits with the last complaint about the others."""
    if reply.code not in (0, _UNKNOWN_JOB, _FINISHED_JOB) or re.search(_NO_ANSWER.encode(), reply.stderr):
        raise Unsettled(reply.complaint)
    return reply


class Family(Scheduler):
    array_flag: ClassVar[str]
    arrays_need: ClassVar[dict[str, str]] = {}
    replies = Replies(
        accepted=r"^( *)([0-9]+(\[\])?)(\.[^ ]+)?$",
        full="would exceed .*limit|Maximum number of jobs",
        doubtful=_NO_ANSWER,
    )
    launcher = Launcher("mpiexec")
    list_hosts = 'cat "$PBS_NODEFILE"'
    strands = True
    last_words = {"PBS: job killed: walltime": Cause.TIME, "PBS: job killed: mem": Cause.MEMORY}

    # What the dialects do each in its own way

    @abstractmethod
    def native(self, spec: JobSpec) -> Options: ...

    @abstractmethod
    def array(self, plan: Plan, attempt: Attempt) -> str | None:
        """The indices, or None if it is submitted as a plain job."""

    @abstractmethod
    def report(self, plan: Plan, attempt: Attempt) -> str:
        """Where the scheduler is to put what it has to say, as the script writes the logs."""

    @abstractmethod
    def dependency(self, plan: Plan, parent: Attempt, *, on_success: bool) -> str: ...

    @abstractmethod
    def look_up(self, ids: Sequence[str], *, past: bool = False) -> Op[list[Attributes]]: ...

    @abstractmethod
    def select(self, action: Action, array: Job, tasks: IndexSet) -> list[str]:
        """The arguments that name some of an array's tasks."""

    @abstractmethod
    def with_memory(self, job: Job, memory: int) -> Op[str]:
        """The value of `-l` that gives the job this much memory on each node."""

    # Writing jobs

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return checks.problems(spec, site, self.native(spec), self.name)

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return list(self._settings(plan, attempt, spec).values())

    def _settings(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> dict[str, str]:
        values = {"-N": slug(attempt.job), "-S": "/bin/bash"}
        if not self.keeps_own_logs(spec):
            values |= {"-j": "oe", "-o": self.report(plan, attempt)}
        if indices := self.array(plan, attempt):
            throttle = plan.spec(attempt).throttle
            values |= {**self.arrays_need, self.array_flag: f"{indices}%{throttle}" if throttle else indices}
        ours = {key: request.directive(key, value) for key, value in values.items()}
        return ours | request.asked(spec, plan.site, self.native(spec))

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.settings(self.native(spec).directives).keys() & {"-o", "-e"})

    def read(self, text: str) -> Imported | None:
        return scripts.read(text, self.name)

    def files(self, run: Run) -> dict[str, str]:
        keeper = resources.files(__package__).joinpath("keep-env.sh").read_text("utf-8")
        return super().files(run) | {f"{run.plans[-1].folder}/keep-env.sh": keeper}

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec = plan.spec(attempt)
        ours, kept = self._settings(plan, attempt, spec), list[str]()
        if own := self.own_script(plan, spec):
            # Which of two directives wins depends on the flag, so one that the job overrides is taken out.
            theirs = scripts.written(own.header) | request.asked(own.spec, plan.site, self.native(own.spec))
            ours |= {"-N": theirs["-N"]} if own.name else {}
            changed = {key for key in {*ours, self.array_flag} if ours.get(key) != theirs.get(key)}
            changed |= request.SIZE if changed & request.SIZE else set()
            kept = scripts.without(own.header, changed)
            ours = {key: line for key, line in ours.items() if key in changed}
        environment = f'source "{self.dialect.workdir}/{plan.script(attempt.token, "env")}" || exit'
        return [*kept, *(f"{request.PREFIX} {line}" for line in ours.values()), "", environment]

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        # afternotok misjudges arrays, and a job that afterok drops takes along all that waits for it.
        # Such jobs wait for the end instead, and their gates judge.
        droppable = attempt.job not in awaited(plan.workflow)
        kinds: dict[str, list[str]] = {}
        for parent in parents:
            kind = self.dependency(plan, parent.attempt, on_success=droppable and parent.kind is Kind.OK)
            kinds.setdefault(kind, []).append(parent.id)
        depend = ",".join(":".join([kind, *dict.fromkeys(ids)]) for kind, ids in kinds.items())
        qsub = f"qsub -W {quote_except(f'depend={depend}')}" if depend else "qsub"
        return f"bash {plan.folder}/keep-env.sh {plan.script(attempt.token, 'env')} {qsub} {plan.script(attempt.token)}"

    def array_limit(self) -> Op[int | None]:
        server = (yield command("qstat -B -f")).checked().text
        return min(map(int, re.findall(r"max_(?:job_)?array_size = ([0-9]+)", server)), default=0) or None

    def choices(self) -> Op[dict[str, list[str]]]:
        _, *queues = re.split(r"(?m)^Queue: ", (yield command("qstat -Q -f")).checked().text)
        usable = (queue for queue in queues if "enabled = True" in queue and "from_route_only = True" not in queue)
        return {"queue": sorted(queue.split()[0] for queue in usable)}

    # Watching jobs

    def fetch(self, ids: Sequence[str], *, past: bool = False) -> Op[Listing]:
        found = []
        for at in range(0, len(ids), _AT_ONCE):
            found += yield from self.look_up(ids[at : at + _AT_ONCE], past=past)
        return records.listing(found)

    def history(self, ids: Sequence[str]) -> Op[list[Job]]:
        return [job for job in (yield from self.fetch(ids, past=True)).jobs if job.state in ENDED]

    def with_stranded(self, listing: Listing) -> Op[Listing]:
        """Marks the jobs that wait for parents which are gone. A second look rules out others' jobs, and races."""
        stranded = _stranded(listing.checked("qstat").jobs)
        if not stranded:
            return listing
        ids = dict.fromkeys(each for job in stranded for each in (*(parent for _, parent in job.after), job.id))
        with suppress(Unsettled):
            sure = {job.id for job in _stranded((yield from self.fetch(list(ids))).jobs)}
            marked = [_never(job) if job.id in sure and job.reason == WAITS else job for job in listing.jobs]
            return Listing(marked, listing.unreadable)
        return listing

    def address(self, job: Job) -> str:
        return job.id.replace("[]", f"[{job.tasks}]") if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        with suppress(ValueError):
            return records.parse_id(text)[:2]
        return None

    def log_path(self, job: Job, stream: Stream) -> str:
        return records.log_path(job, stream)

    # Acting on jobs

    def control(self, action: Action, jobs: Sequence[Job]) -> Op[list[str]]:
        partial = yield from self._partial(action, jobs)
        objections: dict[str, str] = {}
        calls: list[tuple[list[str], list[str]]] = []
        for job in {job.id: job for job in jobs}.values():
            if job.id in partial:
                try:
                    calls += [([job.id], self.select(action, job, partial[job.id])), ([], [])]
                except Refused as error:
                    objections[job.id] = str(error)
                continue
            if not calls or len(calls[-1][0]) == _AT_ONCE:
                calls.append(([], []))
            calls[-1][0].append(job.id)
            calls[-1][1].append(records.full_id(job))
        for ids, arguments in calls:
            if ids:
                objections |= _objections(ids, (yield command(f"{_ACTIONS[action]} {words(arguments)}")))
        return [objections.get(job.id, "") for job in jobs]

    def _partial(self, action: Action, jobs: Sequence[Job]) -> Op[dict[str, IndexSet]]:
        """The tasks that are meant, of those arrays that also have others which the action would reach.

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

    def alter(self, job: Job, changes: JobSpec) -> Op[None]:
        if (yield from self._partial("hold", [job])):
            raise Refused("only all the waiting tasks of an array can be changed together")
        values = [f"walltime={changes.time.clock}"] if changes.time else []
        if changes.memory:
            values.append((yield from self.with_memory(job, changes.memory)))
        calls = [["qalter", "-l", ",".join(values)]] if values else []
        for call in calls + ([["qmove", changes.queue]] if changes.queue else []):
            if objection := _objections([job.id], (yield command(words([*call, records.full_id(job)])))):
                raise Refused(objection[job.id])


def _stranded(jobs: Sequence[Job]) -> list[Job]:
    present = {job.id for job in jobs if job.state not in ENDED}
    waiting = (job for job in jobs if job.reason == WAITS and job.after)
    return [job for job in waiting if not any(parent in present or "." in parent for _, parent in job.after)]


def _never(job: Job) -> Job:
    parents = ", ".join(parent for _, parent in job.after)
    reason = f"still held for {parents}, which left the queue without releasing it; cancel this job, then rerun it"
    return replace(job, state=State.HELD, cause=Cause.NEVER, reason=reason)


def _objections(ids: Sequence[str], reply: Reply) -> dict[str, str]:
    """Most complaints end in the id. If none does, they may be about any of the jobs."""
    if not reply.code:
        return {}
    if re.search(_NO_ANSWER, reply.complaint):
        raise Unsettled(reply.complaint)
    found = {}
    for line in reply.stderr.decode(errors="replace").splitlines():
        named = re.search(r" ([0-9]+)(\[\S*\])?(\.\S+)? *$", line)
        if named and (job_id := named[1] + "[]" * bool(named[2])) in ids:
            found[job_id] = " ".join(line.split())
    return found or dict.fromkeys(ids, reply.complaint)
