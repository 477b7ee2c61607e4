"""The ways in which people spell keys."""

from collections.abc import Container, Iterable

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


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a faulty file needs it

    folded = {each.lower(): each for each in known}
    return next((folded[match] for match in get_close_matches(word.lower()[:100], folded, n=1)), None)


def choose_from(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is none of the choices."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f'did you mean "{match}"?'
    return f"use one of {', '.join(choices)}"
