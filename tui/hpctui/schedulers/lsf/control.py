"""Cancelling, holding and releasing jobs.

Ids are checked first, because to these commands id 0 means all of the user's jobs.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from hpctui.model.batches import batches
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ControlAction, JobStatus, State
from hpctui.model.shell import Exchange, words
from hpctui.schedulers.lsf.queries import LsfQueries, command

_COMMANDS = {"cancel": "bkill", "hold": "bstop", "release": "bresume"}
_REQUIRED_STATE = {"hold": State.PENDING, "release": State.HELD}
_HARMLESS_REPLIES = ("Operation is in progress", "Job has already finished")


def is_valid_id(id: str) -> bool:
    """Whether the text is an LSF job id: a positive number below 2**31."""
    return bool(re.fullmatch("[1-9][0-9]{0,9}", id)) and int(id) < 2**31


def selections(job: JobStatus) -> list[str]:
    """Return the arguments that name exactly the job's tasks.

    Long lists are split, as LSF has a small buffer for each argument.
    """
    if objection := _why_unaddressable(job):
        raise Refused(objection)
    if job.tasks is None:
        return [job.id]
    return [f"{job.id}[{IndexSet(batch)}]" for batch in batches(job.tasks.ranges, 20)]


def first_task(job: JobStatus) -> str:
    """Return the argument that names the job's first task."""
    return selections(next(job.each_task()))[0]


def _why_unaddressable(job: JobStatus) -> str:
    if is_valid_id(job.id) and (job.tasks is None or (job.tasks and job.tasks.first > 0)):
        return ""
    return f'"{job.id}{"" if job.tasks is None else f"[{job.tasks}]"}" is not the id of an LSF job'


def control(action: ControlAction, jobs: Sequence[JobStatus], queries: LsfQueries) -> Exchange[list[str]]:
    """Cancel, hold or release the jobs, and return the error message for each, or ''."""
    objections = [_why_unaddressable(job) or _why_wrong_state(action, job) for job in jobs]
    acting = [job for job, objection in zip(jobs, objections, strict=True) if not objection]
    said = yield from _signal(_COMMANDS[action], acting)
    if action == "hold" and acting:
        yield from _resume_started(acting, queries)
    return [
        objection or next((text for index, text in said[job.id] if not index or index in job.indices), "")
        for job, objection in zip(jobs, objections, strict=True)
    ]


def _why_wrong_state(action: ControlAction, job: JobStatus) -> str:
    """Why the job's state rules out a hold or release, or ''.

    bstop would suspend a job that has been given a host, and bresume would wake one.
    """
    if action in _REQUIRED_STATE and (job.state is not _REQUIRED_STATE[action] or job.native_state in ("PROV", "WAIT")):
        return "has been sent to a host already" if job.state is State.PENDING else f"is {job.state}"
    return ""


def _signal(program: str, jobs: Sequence[JobStatus]) -> Exchange[dict[str, list[tuple[int, str]]]]:
    """Run the program on the jobs, and return its errors by job id, each with its task's index.

    A single error makes the exit code 255.
    """
    chosen = [word for job in jobs for word in selections(job)]
    said = defaultdict(list)
    for batch in batches(chosen, 200):
        reply = yield command(f"{program} {words(batch)}", timeout=300)
        text = f"{reply.text}\n{reply.stderr.decode(errors='replace')}"
        if reply.code and not re.search(r"(?m)^Job <", text):
            raise Inconclusive(reply.error_message)
        for id, index, why in re.findall(r"(?m)^Job <([0-9]+)(?:\[([0-9]+)\]|\[[^\]]*\])?>: (.*)", text):
            if not why.startswith(_HARMLESS_REPLIES):
                said[id].append((int(index or 0), why))
    return said


def _resume_started(held: Sequence[JobStatus], queries: LsfQueries) -> Exchange[None]:
    """Resume the tasks that started just before bstop came, and so were suspended instead of held."""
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
