"""LSF's states and reasons in plain words."""

import re
from functools import lru_cache

from hpctui.model.job import Cause, State

LsfState = tuple[State, Cause | None, str]
"""A job's state, its cause, and the reason in plain words."""

_STATES: dict[str, LsfState] = {
    "PROV": (State.PENDING, None, "its host is being woken"),
    "WAIT": (State.PENDING, None, "waits for its turn in a chunk of jobs"),
    "RUN": (State.RUNNING, None, ""),
    # These two are not final, and the work may well be going on.
    "UNKWN": (State.RUNNING, None, "host unreachable; LSF cannot tell whether it still runs"),
    "ZOMBI": (State.RUNNING, None, "killed while its host is unreachable; it may still run there"),
    "USUSP": (State.SUSPENDED, None, "stopped by you or an administrator"),
    "SSUSP": (State.SUSPENDED, None, "stopped by LSF, for a while"),
    "DONE": (State.DONE, None, ""),
    "PDONE": (State.DONE, None, ""),
}
_ENDINGS: dict[str, LsfState] = {
    name: ending
    for names, ending in {
        "OWNER FORCE_OWNER BUCKET_KILL": (State.CANCELLED, None, ""),
        "ADMIN FORCE_ADMIN": (State.CANCELLED, None, "by an administrator"),
        "ORPHAN_SYSTEM": (State.BLOCKED, None, "a job that it needs did not succeed"),
        "RUNLIMIT DEADLINE WINDOW": (State.FAILED, Cause.TIME, ""),
        "CPULIMIT": (State.FAILED, Cause.TIME, "reached its limit of CPU time"),
        "MEMLIMIT SWAP SWAPLIMIT": (State.FAILED, Cause.MEMORY, ""),
        "PREEMPT": (State.FAILED, Cause.PREEMPTED, ""),
        # These are back in the queue a moment later, so we wait for that as after a preemption.
        "REQUEUE_OWNER REQUEUE_ADMIN REQUEUE_RC": (State.FAILED, Cause.PREEMPTED, "stopped in order to be requeued"),
        "ZOMBIE REMOVE_HUNG_JOB RC": (State.FAILED, Cause.NODE, ""),
    }.items()
    for name in names.split()
}
_REASONS: list[tuple[str, Cause | None, str]] = [
    ("invalid or never satisfied", Cause.NEVER, "a job that it needs did not succeed; cancel it, or rerun that"),
    ("no longer satisfies .*(PROC|TASK)LIMIT", Cause.NEVER, "its size is outside its queue's limits; change either"),
    ("dependency condition not satisfied", None, "waits for other jobs"),
    ("New job is waiting|Waiting for (re-)?scheduling", None, "not yet looked at by the scheduler"),
    ("specified start time", None, "its start time has not come"),
    ("running element limit", None, "the array runs as many tasks as it may"),
    ("queue is inactivated", None, "its queue is stopped"),
    (
        "user.*(limit|not enough)|per-user|job group has",
        None,
        "you or your group are at a limit; waits for jobs to end",
    ),
    (r"reserving resource \(mem\)", None, "waits for memory to come free"),
    ("job slot|spanning requirement|exclusive execution", None, "waits for resources to come free"),
]


@lru_cache(1024)
def translate_state(native: str, pending: str, ending: str) -> LsfState:
    """Translate LSF's state into ours, with a cause and a reason.

    `pending` is LSF's list of pending reasons, and `ending` its `TERM_NAME: text`.
    """
    if native == "PSUSP":
        return State.HELD, None, "held by an administrator" if "admin" in pending else "held by you"
    if native == "PEND":
        known = ((cause, words) for pattern, cause, words in _REASONS if re.search(pattern, pending, re.IGNORECASE))
        return State.PENDING, *next(known, (None, re.sub(r": [0-9]+ hosts?", "", pending).strip("; ")))
    if native == "EXIT":
        name, _, text = ending.removeprefix("TERM_").partition(":")
        return _ENDINGS.get(name, (State.FAILED, None, text.strip() or name))
    return _STATES.get(native, (State.UNKNOWN, None, f"LSF reports {native}"))
