"""Cancelling, holding, releasing and altering Slurm's jobs."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ControlAction, JobStatus
from hpctui.model.shell import Exchange, words
from hpctui.model.spec import JobSpec
from hpctui.schedulers.slurm.commands import got_no_answer, slurm_command
from hpctui.schedulers.slurm.times import format_time

_ACTIONS = {"cancel": "scancel", "hold": "scontrol uhold", "release": "scontrol release"}
_WIDEST_RANGE = 65_536  # scancel calls a wider one an invalid job id
_LONGEST_ARGUMENTS = 100_000  # Linux takes 128 KiB in one


def control(action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
    """Cancel, hold or release these tasks, and return Slurm's objection to each job, or ""."""
    message = failure = ""
    for selections in _batches(selection for job in jobs for selection in _selections(job)):
        reply = yield slurm_command(f"{_ACTIONS[action]} {words(selections)}")
        if got_no_answer(reply):
            raise Inconclusive(reply.error_message)
        message += reply.error_message + "\n" if reply.code or reply.stderr else ""
        failure = reply.error_message if reply.code else failure
    objections = {id: line.strip() for line in message.splitlines() for id in re.findall(r"\b([0-9]+)", line)}
    general = "" if any(job.id in objections for job in jobs) else failure
    return [objections.get(job.id, general) for job in jobs]


def alter(job: JobStatus, changes: JobSpec) -> Exchange[None]:
    """Change a pending job's queue, time and memory."""
    values = {
        "Partition": changes.queue,
        "TimeLimit": changes.time and format_time(changes.time),
        "MinMemoryNode": changes.memory and int(changes.memory),
    }
    settings = [f"{key}={value}" for key, value in values.items() if value]
    for selection in _selections(job):
        reply = yield slurm_command(f"scontrol update {words([f'JobId={selection}', *settings])}")
        if reply.code:
            denied = "permission denied" in reply.error_message
            raise Refused(reply.error_message + "; only administrators may raise a job's time" * denied)


def _selections(job: JobStatus) -> Iterator[str]:
    """Yield the arguments that name exactly the job's tasks.

    There are as few as can be, since Slurm keeps no record of pending tasks that are cancelled while others stay.
    """
    if job.tasks is None or job.size == 1:
        yield job.id if job.tasks is None else f"{job.id}_{job.tasks}"
        return
    for part in job.tasks.split_text(_LONGEST_ARGUMENTS):
        spans = (
            (at, min(high, at + _WIDEST_RANGE - 1))
            for low, high in part.ranges
            for at in range(low, high + 1, _WIDEST_RANGE)
        )
        yield f"{job.id}_[{','.join(str(IndexSet([span])) for span in spans)}]"


def _batches(arguments: Iterable[str]) -> Iterator[list[str]]:
    """Group arguments into as many as fit one command."""
    batch, length = list[str](), 0
    for argument in arguments:
        if batch and (len(batch) == 500 or length + len(argument) > _LONGEST_ARGUMENTS):
            yield batch
            batch, length = [], 0
        batch.append(argument)
        length += len(argument)
    if batch:
        yield batch
