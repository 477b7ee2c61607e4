"""The launcher's command and flags, which come before a program."""

import math

from hpctui.launchers import jsrun
from hpctui.launchers.layout import tasks_per_node
from hpctui.model.launcher import Launcher
from hpctui.model.spec import JobSpec

_PER_NODE_FLAGS = {"aprun": "-N", "mpiexec.hydra": "-ppn"}
_CPUS_FLAGS = {"aprun": "-d"}


def for_job(launcher: Launcher, spec: JobSpec) -> list[str]:
    """Return the launcher's words for a job's single `command`."""
    match launcher.name:
        case "none":
            return []
        case "ibrun":
            flags = []
        case "srun":
            # Some releases of srun do not inherit --cpus-per-task from the job.
            flags = _srun(ntasks=spec.tasks, cpus_per_task=spec.cpus)
        case "jsrun":
            flags = jsrun.flags(jsrun.completed(launcher, spec))
        case _ if spec.tasks:
            flags = _counts(launcher, spec.tasks, tasks_per_node(spec), spec.cpus)
        case _:
            # One task on each node, as with srun. Left to itself, mpirun would start one for each core.
            flags = _counts(launcher, spec.nodes or 1, 1, spec.cpus)
    return [launcher.name, *flags, *launcher.options]


def for_step(launcher: Launcher, spec: JobSpec, tasks: int, offset: int, nodes: int | None) -> list[str]:
    """Return the launcher's words for one step.

    The step has `nodes` to itself, or else comes after `offset` tasks of other steps.
    """
    match launcher.name:
        case "none":
            return []
        case "ibrun":
            return ["ibrun", "-n", str(tasks), "-o", str(offset), *launcher.options, "task_affinity"]
        case "srun" if nodes:
            flags = _srun(ntasks=tasks, nodes=nodes, cpus_per_task=spec.cpus)
        case "srun":
            # srun would read the whole job's GPUs from this variable, and claim them for the step.
            forget = ["env", "-u", "SLURM_GPUS_PER_NODE"] if spec.gpus else []
            return [*forget, "srun", *_srun_share(spec, tasks), *launcher.options]
        case "jsrun":
            flags = jsrun.flags(jsrun.for_step(launcher, spec, tasks))
        case "aprun":
            flags = _counts(launcher, tasks, math.ceil(tasks / (nodes or 1)), spec.cpus)
        case _:
            flags = _counts(launcher, tasks, None, spec.cpus)  # a host file spreads them
    return [launcher.name, *flags, *launcher.options]


def per_node_flag(launcher: Launcher) -> str | None:
    """Return the launcher's flag for tasks per node, if one is known."""
    return launcher.tasks_per_node_flag or _PER_NODE_FLAGS.get(launcher.name)


def _srun_share(spec: JobSpec, tasks: int) -> list[str]:
    """The srun flags that claim only a step's share of the job.

    By default a step claims all of a node's cores, memory and GPUs, which makes the others wait.
    """
    # With --mem=0 it may use all of the job's memory, and claims none.
    flags = [*_srun(ntasks=tasks, cpus_per_task=spec.cpus or 1), "--exact", "--mem=0"]
    anywhere = _srun(nodes=f"1-{tasks}")
    if not (spec.gpus and spec.gpus.number):
        return flags + anywhere
    model = spec.gpus.model and f"{spec.gpus.model}:"
    on_node = tasks_per_node(spec) or spec.tasks or tasks
    if spec.gpus.number % on_node == 0:
        return flags + anywhere + _srun(gpus_per_task=f"{model}{spec.gpus.number // on_node}")
    nodes = math.ceil(tasks / on_node)
    share = max(1, spec.gpus.number * math.ceil(tasks / nodes) // on_node)
    return flags + _srun(nodes=nodes, gpus_per_node=f"{model}{share}")


def _srun(**options: int | str | None) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]


def _counts(launcher: Launcher, tasks: int, per_node: int | None, cpus: int | None) -> list[str]:
    pairs = (
        ("-np" if launcher.name == "mpirun" else "-n", tasks),
        (per_node_flag(launcher), per_node and min(per_node, tasks)),
        (launcher.cpus_flag or _CPUS_FLAGS.get(launcher.name), cpus),
    )
    return [word for flag, count in pairs if flag and count for word in (flag, str(count))]
