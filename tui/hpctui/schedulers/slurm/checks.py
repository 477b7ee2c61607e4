"""The errors and warnings of a job on Slurm."""

import re
from collections.abc import Iterator

from hpctui.model.errors import Problem
from hpctui.model.run import Plan
from hpctui.model.spec import JobSpec
from hpctui.schedulers.native import USE_ARRAY, USE_WAIT, USE_WORKDIR, replaced_warning, untrackable_problems
from hpctui.schedulers.slurm.request import CONFLICTING_FLAGS, flag_values, native_directives, rival_flag

_UNTRACKABLE = {
    "--array": USE_ARRAY,
    "--chdir": USE_WORKDIR,
    "--wait": USE_WAIT,
    "--test-only": "it would submit nothing",
}


def problems(spec: JobSpec) -> Iterator[Problem]:
    """Yield the job's errors and warnings on Slurm."""
    given = flag_values(native_directives(spec))
    if "--output" in given and given.get("--chdir") == spec.cwd:  # it only says what the logs' paths are relative to
        given.pop("--chdir", None)
    yield from untrackable_problems("slurm", spec, given, _UNTRACKABLE, "--dependency")
    for key in CONFLICTING_FLAGS if native_directives(spec) else ():
        if getattr(spec, key) is not None and (rival := rival_flag(native_directives(spec), key)):
            yield replaced_warning(key, rival)
    if spec.starts_again and "--no-requeue" in given:
        yield Problem(("retry" if spec.retry else "checkpoint",), "can't go with --no-requeue; keep one of the two")
    if "\\" in (spec.logs or ""):
        yield Problem(("logs",), "Slurm drops a backslash from a log's path; choose another folder")
    if (spec.priority or 0) > 0:
        message = "Slurm only lets you lower priorities, so this puts the workflow's other jobs behind (--nice)"
        yield Problem(("priority",), message, warning=True)


def other_cluster_problems(plan: Plan, spec: JobSpec) -> Iterator[Problem]:
    """Yield an error if --clusters may send the job to another cluster than the one that hpctui watches."""
    named = flag_values(native_directives(spec)).get("--clusters")
    if named and (named != (re.split("[ @]", plan.controller)[0] or named) or re.search(",|^all$", named)):
        remedy = f"add a cluster to the settings with `setup: [export SLURM_CLUSTERS={named.partition(',')[0]}]`"
        yield Problem(("slurm", "directives"), f"--clusters must name only the cluster that you submit to; {remedy}")
