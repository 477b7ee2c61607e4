"""Slurm's states and reasons in plain words."""

import re
from functools import lru_cache

from hpctui.model.job import Cause, State

_STATES = {
    State.PENDING: "PENDING REQUEUED REQUEUE_FED EXPEDITING",
    State.HELD: "REQUEUE_HOLD SPECIAL_EXIT RESV_DEL_HOLD",
    State.RUNNING: "RUNNING COMPLETING CONFIGURING STAGE_OUT RESIZING SIGNALING",
    State.SUSPENDED: "SUSPENDED STOPPED",
    State.DONE: "COMPLETED",
    State.CANCELLED: "CANCELLED",
    State.FAILED: "FAILED TIMEOUT DEADLINE OUT_OF_MEMORY NODE_FAIL BOOT_FAIL PREEMPTED",
}
_BY_NAME = {name: state for state, names in _STATES.items() for name in names.split()}
_CAUSES = {
    "TIMEOUT": Cause.TIME,
    "DEADLINE": Cause.TIME,
    "OUT_OF_MEMORY": Cause.MEMORY,
    "NODE_FAIL": Cause.NODE,
    "BOOT_FAIL": Cause.NODE,
    "PREEMPTED": Cause.PREEMPTED,
    "SPECIAL_EXIT": Cause.FAULT,
    "RESV_DEL_HOLD": Cause.FAULT,
}
_HOLD_REASONS = {
    "REQUEUE_HOLD": "requeued and held",
    "SPECIAL_EXIT": "requeued and held after a special exit",
    "RESV_DEL_HOLD": "its reservation was deleted",
}
MIXED_REASON = "some of these tasks are held, or can never start"
DEPENDENCY_REASON = "waits for other jobs"
_P, _H = State.PENDING, State.HELD
_REASONS: list[tuple[str, State, Cause | None, str]] = [
    ("None", _P, None, ""),
    ("JobHeldUser", _H, None, "held by you"),
    ("JobHeldAdmin", _H, None, "held by an administrator"),
    ("job.requeued.in.held.state", _H, None, "requeued and held"),
    ("JobHoldMaxRequeue", _H, Cause.FAULT, "held after too many requeues"),
    (".*requeued.held", _H, Cause.FAULT, "held because it could not be launched"),
    ("Priority", _P, None, "other jobs are ahead of it"),
    ("Resources", _P, None, "next in line; waits for resources to come free"),
    ("Dependency", _P, None, DEPENDENCY_REASON),
    ("BeginTime", _P, None, "its start time has not come"),
    ("JobArrayTaskLimit", _P, None, "the array runs as many tasks as it may"),
    ("Reservation", _P, None, "waits for its reservation"),
    ("Licenses", _P, None, "waits for a licence"),
    ("Partition(Down|Inactive)", _P, None, "its queue is stopped"),
    ("ReqNodeNotAvail.*maintenance.*", _P, None, "would not end before a maintenance; ask for less time"),
    ("ReqNodeNotAvail.*|Nodes required.*|NodeDown", _P, None, "nodes that it needs are down or reserved"),
    ("DependencyNeverSatisfied", _P, Cause.NEVER, "a job that it needs did not succeed; cancel it, or rerun that"),
    ("PartitionTimeLimit", _P, Cause.NEVER, "asks for more time than its queue allows; lower time or change queue"),
    ("PartitionNodeLimit", _P, Cause.NEVER, "its node count is outside its queue's limits; change nodes or queue"),
    ("PartitionConfig|BadConstraints", _P, Cause.NEVER, "no node in its queue fits; ask for less, or change queue"),
    ("InvalidAccount|AccountNotAllowed", _P, Cause.NEVER, "its account is not allowed; change account or queue"),
    ("InvalidQOS|QOSNotAllowed", _P, Cause.NEVER, "its QOS is not allowed; change qos or queue"),
    (".*MaxWallDurationPerJobLimit", _P, Cause.NEVER, "asks for more time than a job may have; lower time"),
    ("(QOS|Assoc)Max.*Per(Job|Node).*|MaxMemPerLimit", _P, Cause.NEVER, "asks for more than one job may have ({})"),
    ("QOSMin.*", _P, Cause.NEVER, "asks for less than its QOS requires ({})"),
    (".*Grp(?!.*Run).*(Minutes|Wall).*", _P, None, "the allocation has too little time left ({})"),
    ("(QOS|Assoc|Max).*", _P, None, "you or your group are at a limit; waits for other jobs to end ({})"),
]
_FINAL_IN_EVERY_QUEUE = ("DependencyNeverSatisfied", "InvalidAccount", "InvalidQOS")
"""Any other reason, for a job that may run in several queues, is that of the last one that Slurm tried."""

_NODE_SIGNS = {
    "*": "not responding",
    "~": "powered off",
    "#": "powering up",
    "!": "to power down",
    "%": "powering down",
    "$": "in maintenance",
    "@": "to reboot",
    "^": "rebooting",
    "-": "planned for a job",
    "+": "with jobs ending",
}


@lru_cache(1024)
def translate_state(native: str, reason: str, queue: str = "") -> tuple[State, Cause | None, str]:
    """Translate Slurm's state and pending reason into a state, a cause and a reason in plain words.

    sacct may add `by UID` to a state, or cut it short with a `+`.
    """
    word, _, who = native.partition(" by ")
    if word.endswith("+") and len(fitting := [name for name in _BY_NAME if name.startswith(word[:-1])]) == 1:
        word = fitting[0]
    if word == "REVOKED":
        return State.RUNNING, None, "on another cluster of the federation"
    state = _BY_NAME.get(word, State.UNKNOWN)
    if state is State.UNKNOWN:
        return state, None, f"Slurm reports {native}"
    if state is not State.PENDING:
        return state, _CAUSES.get(word), f"by user {who}" if who else _HOLD_REASONS.get(word, "")
    # squeue joins an array's pending tasks into one record, and their reasons with commas.
    # Dependency goes last, so that the reason shown is that of the tasks which can start sooner.
    reasons = sorted(re.split(r",(?=[A-Za-z])", reason), key=lambda each: each == "Dependency")
    first, *others = (_translate_reason(each, queue) for each in reasons)
    return first if all(other[:2] == first[:2] for other in others) else (State.PENDING, None, MIXED_REASON)


def is_eligible(state: State, cause: Cause | None, reason: str) -> bool:
    """Whether the result of `translate_state` says that some task waits for no other job."""
    return state is State.PENDING and not cause and reason != DEPENDENCY_REASON


def _translate_reason(reason: str, queue: str) -> tuple[State, Cause | None, str]:
    for pattern, state, cause, words in _REASONS:
        if re.fullmatch(pattern, reason):
            if cause is Cause.NEVER and "," in queue and reason not in _FINAL_IN_EVERY_QUEUE:
                return state, None, f"does not fit one of its queues ({reason}); waits for the others"
            return state, cause, words.format(reason)
    return State.PENDING, None, reason


def node_state(native: str) -> str:
    """Return sinfo's state of a node in words. A sign at its end says more about it."""
    word = native.rstrip("".join(_NODE_SIGNS))
    return ", ".join([word, *(_NODE_SIGNS[sign] for sign in native[len(word) :])])
