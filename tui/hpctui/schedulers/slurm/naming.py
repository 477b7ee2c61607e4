"""Words for what Slurm gives as a number or a UUID: who cancelled a job, and which rule a Snakemake job runs."""

import re

from msgspec.structs import replace

from hpctui.model.job import JobStatus
from hpctui.model.shell import Command, Exchange, words

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BY_NUMBER = re.compile(r"by user ([0-9]+)")


def is_named_by_uuid(job: JobStatus) -> bool:
    """Whether the job's name is a UUID, as Snakemake gives one to all jobs of its run."""
    return len(job.name) == 36 and bool(_UUID.fullmatch(job.name))


def title_from(comment: str) -> str:
    """Return the title for a job with this comment. Snakemake writes `rule_NAME_wildcards_VALUES`."""
    if rule := re.fullmatch(r"rule_(.+?)(?:_wildcards_(.*))?", comment, re.DOTALL):
        return " ".join(filter(None, rule.groups()))[:200]
    return "" if comment == "(null)" else comment[:200]


def with_user_names(jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
    """Return the jobs with the names of those who cancelled them, where the cluster knows the numbers."""
    if not (numbers := {match[1] for job in jobs if (match := _BY_NUMBER.fullmatch(job.reason))}):
        return jobs
    reply = yield Command(f"getent passwd {words(sorted(numbers))}", label="look up users' names")
    names = {f"by user {number}": name for name, number in re.findall(r"(?m)^([^:\n]+):[^:]*:([0-9]+):", reply.text)}
    return [
        replace(job, reason=f"by {'you' if name == job.user else name}") if (name := names.get(job.reason)) else job
        for job in jobs
    ]
