"""The spellings of hpctui's keys, and the rules for them that the YAML editor needs."""

from collections.abc import Container

from hpctui.files.shapes import SHORT_FORMS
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

_RELATED = {
    "command": "cmd executable",
    "gpus": "gres",
    "logs": "output error stdout stderr",
    "cwd": "chdir initialdir",
    "reads": "input inputs",
    "creates": "outputs",
    "container": "image apptainer singularity",
    "table": "samples sheet",
    "retry": "retries max_retries requeue",
}
RELATED_WORDS = {word: key for key, words in _RELATED.items() for word in words.split()}
"""Words for which one of our keys is suggested. They are not aliases, as they take another kind of value."""
NATIVE_WORDS = "directives constraint exclusive exclude nodelist reservation licenses signal mem_per_cpu"
"""Options that people look for, and that have no portable key."""

ANCHOR_PREFIX = "x-"
"""The prefix of top-level keys that are not read, and serve as a place for anchors."""


def identity(spelling: str) -> str:
    """Return a key's main spelling, such as `memory` for `Mem`."""
    folded = _folded(spelling)
    return ALIASES.get(folded, folded)


def _folded(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


def canonical(spelling: str, keys: Container[str]) -> str | None:
    """Return the one of `keys` that a spelling means, or None."""
    if spelling in keys:
        return spelling
    return next((key for key in (_folded(spelling), identity(spelling)) if key in keys), None)


DIALECT = Dialect(
    identity=identity,
    name_sections=("jobs", "clusters", "queues", "keys", "env", "args", "sweep", "metrics", "table"),
    shorthands=tuple((struct.__name__.lower(), key) for struct, key in SHORT_FORMS.items()),
    folder_keys=("workdir", "cwd"),
    main_section="jobs",
    anchor_prefixes=(ANCHOR_PREFIX,),
)
"""The rules for the keys of workflows, settings and site profiles."""
