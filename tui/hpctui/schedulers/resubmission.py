"""An outside job as it can be submitted again."""

from msgspec import Struct

from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.units import Duration, Gpus, Memory
from hpctui.model.workflow import layered


class Resubmission(Struct, frozen=True):
    """The script and the keys that repeat a job which hpctui did not submit."""

    script: str
    """The job's script, with the options of its command line as directives."""
    request: JobSpec
    """The path of its `script` if that is known, its arguments, and its request as the scheduler last had it."""
    command_line: str = ""
    """As the scheduler kept it, if it did."""
    after: tuple[tuple[DependencyKind, str], ...] = ()
    """The jobs that it was told to wait for, which the script no longer names."""
    doubts: tuple[str, ...] = ()
    """Why this may not be the same job. The user must agree if there are any."""


def recorded_request(job: JobStatus, in_script: JobSpec) -> JobSpec:
    """Return the job's queue, account, time and memory as they last were, which may not be as they were asked for."""
    return JobSpec(
        queue=None if job.queue in (in_script.queue or "").split(",") else job.queue or None,
        account=job.account or None,
        time=Duration(job.time_limit) if job.time_limit else None,
        memory=Memory(job.memory) if job.memory and in_script.memory != 0 else None,
    )


def without_command_line(job: JobStatus, script: str, in_script: JobSpec, scheduler: str) -> Resubmission:
    """Return the nearest thing to a job whose command line is lost: its script, with the size in its record."""
    sized = any((in_script.nodes, in_script.tasks, in_script.tasks_per_node, in_script.cpus))
    if not sized and (job.nodes or 1) > 1:
        raise Refused(f"its nodes and tasks were given on the command line, which {scheduler} did not keep")
    size = JobSpec(
        cpus=None if sized else job.cpus,
        gpus=Gpus(job.gpus // (job.nodes or 1)) if job.gpus and not in_script.gpus else None,
    )
    doubt = f"{scheduler} did not keep its command line, so any options, variables and arguments there are lost"
    return Resubmission(script, layered(recorded_request(job, in_script), size), doubts=(doubt,))
