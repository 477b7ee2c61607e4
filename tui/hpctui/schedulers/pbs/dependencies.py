"""What the shape of a workflow means for the dependencies that PBS and Torque are given."""

from hpctui.model.workflow import Workflow


class Shape:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.undroppable = _undroppable(workflow)
        """A dropped job takes all that waits for it along. After these comes a job that must run all the same."""
        self.array_parents = _array_parents(workflow)
        """Torque refuses a job that waits for both arrays and plain jobs. Where one would, all parents are arrays."""


def _undroppable(workflow: Workflow) -> set[str]:
    found: set[str] = set()
    for name in reversed(workflow.order()):
        job = workflow.jobs[name]
        found.update(job.after_any, job.after_failed, job.after if name in found else ())
    return found


def _array_parents(workflow: Workflow) -> set[str]:
    arrays = {name for name, job in workflow.jobs.items() if job.indices}
    parents = {name: {parent for _, parent in job.parents} for name, job in workflow.jobs.items()}
    # The parts of a split array with a throttle wait for each other.
    mixed = any(each - arrays and (each & arrays or workflow.jobs[name].throttle) for name, each in parents.items())
    return set().union(*parents.values()) if mixed else set()
