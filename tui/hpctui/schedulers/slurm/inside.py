"""Reaching into a running Slurm job, and reading what it uses."""

import re

from msgspec.structs import replace

from hpctui.model.job import JobStatus
from hpctui.model.shell import quote
from hpctui.model.usage import Sample
from hpctui.schedulers.slurm.times import parse_seconds

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def step_command(job: JobStatus, script: str, *, terminal: bool) -> str:
    """Return the shell text that runs a script as a step on the job's first node, beside the job's own steps."""
    return f"""cd {quote(job.workdir)} 2>/dev/null
unset $(compgen -e | grep -E '^(SLURM|SRUN)_' | grep -Ev '^SLURM_(CONF|CLUSTERS)')
exec srun --overlap --whole --jobid={quote(job.raw_id or job.id)} -N1 -n1 --mpi=none --quiet --job-name=hpctui \\
    --nodelist="$(scontrol show hostnames {quote(job.hosts)} | head -n 1)" \\
    {"--pty " * terminal}bash -c {quote(script)}"""


def with_sstat(sample: Sample, job: JobStatus, reply: str) -> Sample | None:
    """Return the sample with the sums of sstat's JobID, TRESUsageInTot and MaxRSS; None if it has no row of the job.

    Asked for the id of an array's last task, sstat lists every task.
    """
    rows = re.findall(rf"(?m)^{re.escape(job.raw_id or job.id)}\.[^|]*\|([^|]*)\|([^|\n]*)", reply)
    steps = [dict(re.findall(r"([^=,]+)=([^,]+)", tres)) for tres, _ in rows]
    memory = sum(_bytes(step.get("mem", "")) for step in steps)
    if not memory:
        return None
    gpus = [int(busy) for step in steps if (busy := step.get("gres/gpuutil", "")).isdecimal() and job.gpus]
    return replace(
        sample,
        cpu_seconds=sum(parse_seconds(step.get("cpu", "0")) for step in steps),
        memory=memory,
        peak_memory=max(memory, *(_bytes(peak) for _, peak in rows)),
        # A site that does not gather this reports 0.
        gpu_percent=sum(gpus) // (job.gpus or 1) or None,
    )


def _bytes(text: str) -> int:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)", text)
    return int(float(found[1]) * _UNITS[found[2]]) if found else 0
