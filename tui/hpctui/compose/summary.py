"""Adds up the most that a plan can use, from what its jobs ask for."""

from msgspec import Struct

from hpctui.model.run import Plan


class Totals(Struct):
    """A plan's numbers of jobs and tasks, and the hours that they use if each runs to its time limit."""

    jobs: int = 0
    tasks: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    node_hours: float = 0
    """The node hours of the jobs that ask for nodes, since many sites charge for those whole."""
    unlimited: list[str] = []
    """Jobs with no time limit that we know of, which the hours leave out."""
    not_counted: list[str] = []
    """What may use more than these hours: native directives, retries or restarts."""


def totals(plan: Plan) -> Totals:
    """Add up what the jobs of a plan ask for."""
    total = Totals(jobs=len(plan.workflow.jobs))
    for attempt in plan.attempts:
        name, job = attempt.job, plan.task_spec(attempt)
        size, nodes = len(attempt.indices), job.nodes or 1
        total.tasks += size
        extras = {
            "native directives": job.native.get(plan.scheduler, {}).get("directives"),
            "retries": job.retry and job.retry.times,
            "restarts": job.checkpoint,
        }
        total.not_counted += (words for words, has in extras.items() if has and words not in total.not_counted)
        if not (time := job.time or plan.site.limits(job).max_time):
            total.unlimited += [name] * (name not in total.unlimited)
            continue
        hours, processes = size * time / 3600, job.tasks or nodes * (job.tasks_per_node or 1)
        total.core_hours += hours * processes * (job.cpus or 1)
        # GPUs are per node, and tasks that are given no node count may each land on another.
        total.gpu_hours += hours * (job.nodes or processes) * (job.gpus.number if job.gpus else 0)
        total.node_hours += hours * (job.nodes or 0)
    return total
