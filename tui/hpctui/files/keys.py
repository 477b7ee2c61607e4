"""The ways in which people spell keys."""

from collections.abc import Container

from hpctui.files.yaml.dialect import Dialect

_SPELLINGS = {
    "name": "job_name",
    "time": "walltime wall_time time_limit",
    "memory": "mem request_memory",
    "tasks": "ntasks",
    "tasks_per_node": "ntasks_per_node",
    "cpus": "cpus_per_task request_cpus",
    "gpus": "gpus_per_node request_gpus",
    "queue": "partition",
    "account": "project",
    "email": "mail_user",
    "email_on": "mail_type",
    "after": "depends_on afterok",
    "after_any": "afterany",
    "after_failed": "afternotok",
    "after_each": "aftercorr",
    "args": "arguments",
    "env": "environment",
    "modules": "module",
}
ALIASES = {alias: key for key, aliases in _SPELLINGS.items() for alias in aliases.split()}

_KINDRED = {
    "command": "cmd executable",
    "gpus": "gres",
    "logs": "output error stdout stderr",
    "cwd": "chdir initialdir",
}
KINDRED = {word: key for key, words in _KINDRED.items() for word in words.split()}
"""Words that take another kind of value than our key does, which is therefore only suggested."""
NATIVE_WORDS = "directives constraint exclusive exclude nodelist reservation licenses signal requeue mem_per_cpu"
"""Options that people look for, and that have no portable key."""

SPARE = "x-"
"""A key at the top of a file that starts with this is not read: it is a place for anchors."""


def identity(spelling: str) -> str:
    """The same for all spellings of a key."""
    folded = _folded(spelling)
    return ALIASES.get(folded, folded)


def _folded(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


def canonical(spelling: str, keys: Container[str]) -> str | None:
    """Which of `keys` is meant, if any."""
    if spelling in keys:
        return spelling
    return next((key for key in (_folded(spelling), identity(spelling)) if key in keys), None)


DIALECT = Dialect(
    identity=identity,
    name_sections=("jobs", "clusters", "queues", "keys", "env", "args", "sweep"),
    shorthands=(("launcher", "name"),),
    folder_keys=("workdir", "cwd"),
    main_section="jobs",
    anchor_prefixes=(SPARE,),
)
"""The rules for the keys of workflows, settings and site profiles."""
