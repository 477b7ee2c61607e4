"""The states, holds and exit statuses of both dialects in plain words."""

import re
from typing import NamedTuple

from hpctui.model.job import Cause, State
from hpctui.schedulers.pbs.amounts import seconds
from hpctui.schedulers.pbs.formats import Attributes


class PbsState(NamedTuple):
    """A job's state, with its reason in plain words, its cause and its exit code."""

    state: State
    reason: str = ""
    cause: Cause | None = None
    exit_code: int | None = None


DEPENDENCY_REASON = "waits for other jobs"
DELETED, DROPPED = "91", "92"
"""PBS's substates of an ended job. The second is also that of a success, which has an exit status."""

_LIVE_STATES = {
    "R": PbsState(State.RUNNING),
    "E": PbsState(State.RUNNING, "finishing: its output is being copied"),
    "S": PbsState(State.SUSPENDED),
    "U": PbsState(State.SUSPENDED, "its workstation is in use"),
    "W": PbsState(State.PENDING, "its start time has not come"),
    "T": PbsState(State.PENDING, "on its way to another queue"),
    "M": PbsState(State.UNKNOWN, "moved to another server"),
}
_COMMENTS: list[tuple[str, Cause | None, str]] = [
    (r"Can Never Run: Insufficient amount of \w*\s?resource: (.*)", Cause.NEVER, "no nodes fit: {}; ask for less"),
    (r"Can Never Run: (.*)", Cause.NEVER, "{}; change its request or its queue"),
    (r"Not Running: Insufficient amount of \w*\s?resource:? (\w+).*", None, "waits for {} to come free"),
    (r"Not Running: Queue not started.*", None, "its queue is stopped"),
    (r"Not Running: .*(?:top job|[Ss]tarving|[Ss]trict).*", None, "other jobs are ahead of it"),
    (r"Not Running: .*[Dd]edicated time.*", None, "would not end before a maintenance; ask for less time"),
    (r"Not Running: (.*limit.*)", None, "waits for other jobs to end ({})"),
    (r"Job Array Began.*", None, ""),
    (r"(?:Not Running: )?(.*)", None, "{}"),
]
_CPU_TIME, _NODE = ("used more CPU time than it asked for", None), ("", Cause.NODE)
_PRO_STATUSES = {
    -4: _NODE, -14: _NODE, -20: _NODE, -26: ("", Cause.MEMORY), -27: ("", Cause.MEMORY), -28: _CPU_TIME,
    -29: ("", Cause.TIME), -17: ("the site's checks rejected it", None), -19: ("the site's checks removed it", None),
    -24: ("used more cores than it asked for", None), -25: ("used more cores than it asked for", None),
}  # fmt: skip
_TORQUE_STATUSES = {
    -4: _NODE, -9: ("its output files could not be opened", None), -10: ("", Cause.MEMORY), -11: ("", Cause.TIME),
    -12: _CPU_TIME,
}  # fmt: skip


def translate_state(job: Attributes, *, waits: bool) -> PbsState:
    """Translate a job's attributes into its state.

    `waits` says that it has dependencies. A live job may have an exit status too, from an earlier start.
    """
    letter = job["job_state"]
    if letter in ("F", "X"):
        return _pro_outcome(job)
    if letter == "C":
        return _torque_outcome(job)
    if letter == "H":
        return _hold(job, waits)
    if letter in ("Q", "B"):
        for pattern, cause, words in _COMMENTS:
            if found := re.fullmatch(pattern, job.get("comment", ""), re.DOTALL):
                return PbsState(State.PENDING, words.format(*found.groups()), cause)
    return _LIVE_STATES.get(letter) or PbsState(State.UNKNOWN, f"the scheduler reports state {letter}")


def _hold(job: Attributes, waits: bool) -> PbsState:
    holds = job.get("Hold_Types", "")
    if "s" in holds and "failed attempts" in job.get("comment", ""):
        return PbsState(State.HELD, "held because it could not be launched; check its output folder", Cause.FAULT)
    if "u" in holds:
        return PbsState(State.HELD, "held by its owner")
    if "o" in holds:
        return PbsState(State.HELD, "held by an operator")
    if waits and "s" in holds:  # Torque may go on listing a dependency on an array after it is met
        return PbsState(State.PENDING, DEPENDENCY_REASON)
    if "s" not in holds and "job_array_id" in job:  # how Torque keeps to an array's slot limit
        return PbsState(State.PENDING, "the array runs as many tasks as it may")
    return PbsState(State.HELD, job.get("comment") or "held by the system")


def _pro_outcome(job: Attributes) -> PbsState:
    substate = job.get("substate")
    if substate == DELETED:
        who = re.search(r"terminated (by [^@ ]+)", job.get("comment", ""))
        return PbsState(State.CANCELLED, who[1] if who else "", exit_code=_code(int(job.get("Exit_status", -1))))
    if "Exit_status" in job:
        return _exit(int(job["Exit_status"]), _PRO_STATUSES)
    if substate == DROPPED and "after" in job.get("depend", ""):
        return PbsState(State.BLOCKED, "dropped without running: a job that it needs did not end as required")
    return PbsState(State.UNKNOWN, "ended without an exit status")


def _torque_outcome(job: Attributes) -> PbsState:
    if "exit_status" not in job:
        if "start_time" in job:
            return PbsState(State.UNKNOWN, "ended without an exit status")
        return PbsState(State.CANCELLED, "removed before it ran")
    status = int(job["exit_status"])
    used, limit = (seconds(job.get(f"{kind}.walltime", "0")) for kind in ("resources_used", "Resource_List"))
    if status > 256 and 0 < limit <= used:  # Moab and Maui enforce the limit by deleting the job
        return PbsState(State.FAILED, cause=Cause.TIME, exit_code=_code(status))
    if status == 256 + 15:
        return PbsState(State.CANCELLED, exit_code=_code(status))
    return _exit(status, _TORQUE_STATUSES)


def _exit(status: int, statuses: dict[int, tuple[str, Cause | None]]) -> PbsState:
    if status < 0:
        return PbsState(State.FAILED, *statuses.get(status, (f"could not be run (status {status})", None)))
    return PbsState(State.FAILED if status else State.DONE, exit_code=_code(status))


def _code(status: int) -> int | None:
    """An exit status as a shell's exit code. A negative status is the scheduler's own, and a signal is added to 256."""
    return None if status < 0 else status - 128 if status > 256 else status
