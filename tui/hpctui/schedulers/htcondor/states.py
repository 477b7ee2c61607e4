"""HTCondor's states, holds and removals in plain words."""

import re

from hpctui.model.job import Cause, State
from hpctui.model.units import Memory

STATUS_NAMES = {1: "Idle", 2: "Running", 3: "Removed", 4: "Completed", 5: "Held", 6: "Transferring", 7: "Suspended"}
CondorState = tuple[State, Cause | None, str]
"""A job's state, its cause, and the reason in plain words."""

_NO_FAULT: dict[int, CondorState] = {
    1: (State.HELD, None, "held by you"),
    15: (State.HELD, None, "submitted on hold"),
    16: (State.PENDING, None, "its input is being sent to the access point"),
}
_FAULTS = {
    3: "its own hold policy applied",
    6: "its program could not be started",
    7: "its output file could not be opened",
    8: "its input file could not be opened",
    12: "its output could not be transferred",
    13: "its input could not be transferred",
    14: "its workdir cannot be reached",
    21: "the machine put it on hold",
    22: "its event log could not be written",
    26: "the pool's hold policy applied",
    32: "its input is over the size limit for transfers",
    33: "its output is over the size limit for transfers",
}
_POLICIES = (3, 21, 26)
_MEMORY = re.compile(r"memory|ResidentSetSize", re.IGNORECASE)
_TIME = re.compile(r"wall[ _-]?(clock|time)|run[ _-]?time|time limit|duration", re.IGNORECASE)


def held(code: int | None, reason: str, user: str, memory: int | None) -> CondorState:
    """Translate a held job's HoldReasonCode and HoldReason."""
    if code == 1 and (by := re.search(r"\(by user ([^\s@)]+)", reason)) and by[1] != user:
        return State.HELD, None, f"held by {by[1]}"
    if code in _NO_FAULT:
        return _NO_FAULT[code]
    cause = _exceeded_limit(reason) if code in _POLICIES else None
    if cause is Cause.MEMORY or (code == 34 and "disk" not in reason.lower()):  # 34 is for either
        limit = f"its {Memory(memory).brief}" if memory else "its memory"
        return State.HELD, Cause.MEMORY, f"used more than {limit}; raise its memory and release it"
    if cause is Cause.TIME or code in (46, 47):
        return State.HELD, Cause.TIME, "ran past its time limit; raise its time and release it"
    return State.HELD, Cause.FAULT, ": ".join(filter(None, [_FAULTS.get(code or 0), reason]))


def removed(reason: str, *, overdue: bool) -> CondorState:
    """Translate a removed job's RemoveReason.

    It is cancelled if a person removed it, and failed if a policy did, or a DAGMan that could not start again.
    """
    if by := re.search(r"condor_rm \(by user ([^\s@)]+)", reason):
        return State.CANCELLED, None, f"by {by[1]}"
    cause = Cause.TIME if overdue and "HpctuiTimeLimit" in reason else _exceeded_limit(reason)
    if cause or re.search(r"periodic_?remove|^Startup Error: DAGMan", reason, re.IGNORECASE):
        return State.FAILED, cause, "" if "HpctuiTimeLimit" in reason and overdue else reason
    return State.CANCELLED, None, "removed with its DAG" if "OtherJobRemove" in reason else reason


def idle(rejection: str, *, started_before: bool) -> CondorState:
    """Translate an idle job's LastRejMatchReason."""
    if "no match" in rejection:
        return State.PENDING, None, "no free machine fits its request"
    if "priority" in rejection.lower():
        return State.PENDING, None, "other users are ahead of it"
    return State.PENDING, None, rejection or ("was interrupted, and waits to start again" if started_before else "")


def _exceeded_limit(reason: str) -> Cause | None:
    """The limit, memory or time, that a reason names. None if it names both, as one that quotes a whole policy may."""
    memory, time = _MEMORY.search(reason), _TIME.search(reason)
    return None if bool(memory) == bool(time) else Cause.MEMORY if memory else Cause.TIME
