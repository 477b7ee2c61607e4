"""Cancelling, holding and releasing. To these commands, id 0 means all of the user's jobs."""

import re
from collections import defaultdict
from collections.abc import Sequence

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ControlAction, JobStatus, State
from hpctui.model.shell import Exchange, words
from hpctui.schedulers.lsf.queries import Queries, command

_COMMANDS = {"cancel": "bkill", "hold": "bstop", "release": "bresume"}
_NEEDS = {"hold": State.PENDING, "release": State.HELD}
_NO_OBJECTION = ("Operation is in progress", "Job has already finished")


def valid(id: str) -> bool:
    return bool(re.fullmatch("[1-9][0-9]{0,9}", id)) and int(id) < 2**31


def selections(job: JobStatus) -> list[str]:
    """Words for exactly the job's tasks. LSF has a small buffer for each."""
    if objection := _unaddressable(job):
        raise Refused(objection)
    if job.tasks is None:
        return [job.id]
    return [f"{job.id}[{IndexSet(job.tasks.ranges[at : at + 20])}]" for at in range(0, len(job.tasks.ranges), 20)]


def first_task(job: JobStatus) -> str:
    return selections(next(job.each_task()))[0]


def _unaddressable(job: JobStatus) -> str:
    if valid(job.id) and (job.tasks is None or (job.tasks and job.tasks.first > 0)):
        return ""
    return f'"{job.id}{"" if job.tasks is None else f"[{job.tasks}]"}" is not the id of an LSF job'


def control(action: ControlAction, jobs: Sequence[JobStatus], queries: Queries) -> Exchange[list[str]]:
    objections = [_unaddressable(job) or _unfit(action, job) for job in jobs]
    acting = [job for job, objection in zip(jobs, objections, strict=True) if not objection]
    said = yield from _signal(_COMMANDS[action], acting)
    if action == "hold" and acting:
        yield from _resume_started(acting, queries)
    return [
        objection or next((text for index, text in said[job.id] if not index or index in job.indices), "")
        for job, objection in zip(jobs, objections, strict=True)
    ]


def _unfit(action: ControlAction, job: JobStatus) -> str:
    """bstop suspends a job that has been given a host, and bresume wakes one."""
    if action in _NEEDS and (job.state is not _NEEDS[action] or job.native_state in ("PROV", "WAIT")):
        return "has been sent to a host already" if job.state is State.PENDING else f"is {job.state}"
    return ""


def _signal(program: str, jobs: Sequence[JobStatus]) -> Exchange[dict[str, list[tuple[int, str]]]]:
    """By id, the objections with the index that each is about. One of them makes the exit code 255."""
    chosen = [word for job in jobs for word in selections(job)]
    said = defaultdict(list)
    for at in range(0, len(chosen), 200):
        reply = yield command(f"{program} {words(chosen[at : at + 200])}", timeout=300)
        text = f"{reply.text}\n{reply.stderr.decode(errors='replace')}"
        if reply.code and not re.search(r"(?m)^Job <", text):
            raise Inconclusive(reply.complaint)
        for id, index, why in re.findall(r"(?m)^Job <([0-9]+)(?:\[([0-9]+)\]|\[[^\]]*\])?>: (.*)", text):
            if not why.startswith(_NO_OBJECTION):
                said[id].append((int(index or 0), why))
    return said


def _resume_started(held: Sequence[JobStatus], queries: Queries) -> Exchange[None]:
    """A task that started just before bstop came has been suspended instead."""
    tasks: dict[str, IndexSet] = defaultdict(IndexSet)
    for job in held:
        tasks[job.id] |= job.indices
    try:
        now = yield from queries.bjobs("-a")
    except Inconclusive as error:
        raise Inconclusive(
            f"{error}; if a job had just started it is now suspended, and bresume continues it"
        ) from error
    started = (job for job in now.jobs if job.native_state in ("RUN", "USUSP", "SSUSP"))
    yield from _signal("bresume", [job for job in started if job.indices & tasks[job.id]])
