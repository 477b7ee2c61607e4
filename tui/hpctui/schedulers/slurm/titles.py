"""Titles for jobs whose name is a UUID, such as the rule that a Snakemake job runs."""

import re

from hpctui.model.job import JobStatus

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_named_by_uuid(job: JobStatus) -> bool:
    """Whether the job's name is a UUID, as Snakemake gives one to all jobs of its run."""
    return len(job.name) == 36 and bool(_UUID.fullmatch(job.name))


def title_from(comment: str) -> str:
    """Return the title for a job with this comment. Snakemake writes `rule_NAME_wildcards_VALUES`."""
    if rule := re.fullmatch(r"rule_(.+?)(?:_wildcards_(.*))?", comment, re.DOTALL):
        return " ".join(filter(None, rule.groups()))[:200]
    return "" if comment == "(null)" else comment[:200]
