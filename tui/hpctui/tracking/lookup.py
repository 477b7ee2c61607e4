"""Finding what a target names on one cluster: RUN, RUN/JOB, RUN/JOB[3], or a scheduler's id."""

import re

from hpctui.model.errors import BadInput, Refused
from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import JobStatus, only_tasks
from hpctui.model.script_path import parse_script_path
from hpctui.model.selection import Selection
from hpctui.model.spelling import spelling_advice
from hpctui.model.text import printable
from hpctui.runfolder.workdirs import find_run
from hpctui.tracking.history import load_outside
from hpctui.tracking.known_runs import add_from_folders, add_from_store
from hpctui.tracking.poll import poll
from hpctui.tracking.session import ClusterSession

RUN_ID = re.compile(r"[A-Za-z0-9_-]+-[a-z0-9]{4}")


async def load_run(session: ClusterSession, run: str) -> None:
    """Add a run to the snapshot, from the store or, if it was submitted from another machine, from its folder."""
    if run in session.snapshot.runs:
        return
    await add_from_store(session, [run])
    if run not in session.snapshot.runs and (
        workdir := await session.drive(find_run(run, session.settings.workdir or "."))
    ):
        for fault in await add_from_folders(session, {run: workdir}):
            raise Refused(fault)


async def find_target(session: ClusterSession, text: str) -> Selection | None:
    """Select what the text names on a freshly polled cluster; None if it names nothing there."""
    run, _, name = text.partition("/")
    if run in session.snapshot.runs:
        return select_in_run(session, run, name)
    if not (address := _parse_address(session, text)):
        return None
    for job_id in (address[0], *session.scheduler.other_ids(address[0])):
        if found := await _find_by_id(session, text, job_id, address[1]):
            return found
    return None


async def _find_by_id(session: ClusterSession, text: str, job_id: str, slots: IndexSet | None) -> Selection | None:
    if not any(job.id in (job_id, text) for job in session.snapshot.all_jobs()) and (
        job := await _find(session, job_id)
    ):
        if in_run := _jobs_with_script(session, job) if job.id != job_id else []:
            return Selection(session.name, text, in_run)
        if job_id == job.raw_id != job.id:
            slots = job.tasks
        job_id = job.id
    if not _outside_jobs(session, job_id, slots) and (in_run := _run_jobs(session, text, job_id, slots)):
        return Selection(session.name, text, in_run)
    await load_outside(session, job_id)
    if not (outside := _outside_jobs(session, job_id, slots)):
        return None
    return Selection(session.name, job_id if slots is None else text, outside, whole=slots is None)


async def _find(session: ClusterSession, job_id: str) -> JobStatus | None:
    """Return a row of the job that has this id, or this second id. Another user's job is polled from now on."""
    found = await session.drive(session.scheduler.find(job_id))
    if found and not session.snapshot.owns(found[0]) and found[0].id not in session.followed:
        session.followed.add(found[0].id)
        await poll(session)
    return found[0] if found else None


def _jobs_with_script(session: ClusterSession, job: JobStatus) -> list[JobStatus]:
    """Return the tasks of a run that a row of the scheduler stands for."""
    _, run, token = parse_script_path(job.script) or ("", "", "")
    status = session.snapshot.runs.get(run)
    if not status or token not in status.run.attempts:
        return []
    tasks = job.tasks and status.run.attempts[token].tasks_in_slots(job.tasks)
    return _narrowed([row for row in status.rows if row.token == token], tasks)


def select_in_run(session: ClusterSession, run: str, text: str) -> Selection:
    """Select `JOB` or `JOB[INDICES]` in a run of the snapshot; with no text, the whole run."""
    if not text:
        return Selection.of_run(session.snapshot, run)
    status, name, inside = session.snapshot.runs[run], text, None
    if name not in status.jobs and name.endswith("]"):
        splits = [(text[:at], text[at + 1 : -1]) for at, character in enumerate(text) if character == "[" and at]
        name, inside = next((each for each in reversed(splits) if each[0] in status.jobs), (splits or [(text, "")])[0])
    if name not in status.jobs:
        raise BadInput(f'{run} has no job "{name}"; {spelling_advice(name, status.jobs)}')
    tasks, indices = None, status.run.workflow.jobs[name].indices
    if inside is not None:
        try:
            tasks = status.run.labels[name].select(inside)
        except ValueError as error:
            raise BadInput(printable(f"{run}/{name}{' ' if str(error).startswith('has') else ': '}{error}")) from None
        if not tasks or tasks - (indices or IndexSet()):
            raise BadInput(f"{run}/{name} " + (f"has the tasks {indices}" if indices else "is not an array"))
    return Selection(session.name, f"{run}/{text}", _narrowed(list(status.jobs[name]), tasks))


def _narrowed(jobs: list[JobStatus], tasks: IndexSet | None) -> list[JobStatus]:
    return jobs if tasks is None else only_tasks(jobs, tasks)


def _outside_jobs(session: ClusterSession, job_id: str, slots: IndexSet | None) -> list[JobStatus]:
    return _narrowed([job for job in session.snapshot.outside if job.id == job_id], slots)


def _run_jobs(session: ClusterSession, text: str, job_id: str, slots: IndexSet | None) -> list[JobStatus]:
    """Return the tasks of a run that have this id. Ids are reused, so the last job that got the id is meant."""
    found = [
        job.only(tasks)
        for status in session.snapshot.runs.values()
        for job in status.rows
        if job.id in (job_id, text)
        and (
            tasks := job.indices
            if slots is None or text in (job.id, job.raw_id)  # a task that is a job of its own has no slot in its id
            else job.indices & status.run.attempts[job.token].tasks_in_slots(slots)
        )
    ]
    newest = max(found, key=lambda job: job.submitted or 0, default=None)
    return [job for job in found if newest and job.run == newest.run]


def _parse_address(session: ClusterSession, text: str) -> tuple[str, IndexSet | None] | None:
    """Return the id, and the slots of one task or of several, as in `200_[5-40%4]`."""
    if address := session.scheduler.parse_address(text):
        return address[0], None if address[1] is None else IndexSet.of([address[1]])
    several = re.fullmatch(r"([^\[]+?)_?\[(.+)\]", text)
    if several and (address := session.scheduler.parse_address(several[1])) and address[1] is None:
        return address[0], _parse_indices(several[2])
    return None


def _parse_indices(text: str) -> IndexSet:
    try:
        return Array.parse(text).indices
    except ValueError as error:
        raise BadInput(str(error)) from error
