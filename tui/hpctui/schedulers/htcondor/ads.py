"""Parsing the records (ClassAds) of condor_q, condor_history and condor_status.

`-json` leaves expressions such as RequestMemory unevaluated, and `-af` prints text raw. So each field is asked for as
`int(...)` or `unparse(...)`, neither of which can hold a tab or a line break.
"""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Self

from msgspec import Struct, structs

from hpctui.model.capacity import ComputeNode
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.shell import words
from hpctui.schedulers.htcondor import states

TIME_LIMITS = ("HpctuiTimeLimit", "MaxRuntime", "AllowedExecuteDuration", "AllowedJobDuration")
SCHEDULER_UNIVERSE = 7
UNMATERIALIZED = "Unmaterialized"
_NOT_YET_QUEUED = State.PENDING, "is queued once there is room in its cluster"
_FACTORY_STATES = {None: _NOT_YET_QUEUED, 0: _NOT_YET_QUEUED, 1: (State.HELD, "its cluster is held")}
"""The state of processes that are not yet queued, by JobMaterializePaused. With any other value, none come."""


class Ad(Struct, gc=False):
    """Some attributes of a ClassAd, which is HTCondor's record. Each field is named after its attribute."""

    @classmethod
    def format(cls) -> str:
        """Return the arguments that make a command print these fields."""
        return "-af:t " + words(map(cls.expression, structs.fields(cls)))

    @classmethod
    def expression(cls, field: structs.FieldInfo) -> str:
        """Return the expression that gives a field its value."""
        return f"{'unparse' if field.type is str else 'int'}({field.name})"

    @classmethod
    def parse(cls, output: bytes) -> tuple[list[Self], int]:
        """Parse a command's output into ads, and count the lines that could not be read."""
        readers: list[Callable[[bytes], object]] = [
            _text if field.type is str else int if field.type is int else _number for field in structs.fields(cls)
        ]
        ads, unreadable = [], 0
        for line in filter(None, output.split(b"\n")):
            try:
                values = line.split(b"\t")
                ads.append(cls(*[read(value) for read, value in zip(readers[: len(values)], values, strict=True)]))
            except (ValueError, TypeError):
                unreadable += 1
        return ads, unreadable


@lru_cache(4096)
def _number(value: bytes) -> int | None:
    return None if value in (b"undefined", b"error") else int(value)


@lru_cache(4096)
def _text(value: bytes) -> str:
    """Decode a ClassAd string; any other value gives ''.

    Its escapes are those of C, with each byte outside ASCII in octal.
    """
    if not value.startswith(b'"'):
        return ""
    return sys.intern(value[1:-1].decode("unicode_escape").encode("latin-1").decode(errors="replace"))


class JobAd(Ad):
    """The attributes that we read of one process of a job."""

    ClusterId: int
    ProcId: int
    TotalSubmitProcs: int | None
    JobStatus: int
    JobUniverse: int | None
    QDate: int | None
    JobCurrentStartDate: int | None
    EnteredCurrentStatus: int | None
    CompletionDate: int | None
    ExitBySignal: int | None
    ExitSignal: int | None
    ExitCode: int | None
    HoldReasonCode: int | None
    RequestCpus: int | None
    RequestGPUs: int | None
    RequestMemory: int | None
    MemoryUsage: int | None
    RemoteUserCpu: int | None
    RemoteSysCpu: int | None
    HpctuiTimeLimit: int | None
    MaxRuntime: int | None
    AllowedExecuteDuration: int | None
    AllowedJobDuration: int | None
    HpctuiSlot: int | None
    DAGManJobId: int | None
    Owner: str
    AcctGroup: str
    JobBatchName: str
    DAGNodeName: str
    DAGParentNodeNames: str
    HoldReason: str
    RemoveReason: str
    LastRejMatchReason: str
    RemoteHost: str
    LastRemoteHost: str
    Iwd: str
    Cmd: str
    JobSubmitFile: str
    HpctuiScript: str
    Out: str
    Err: str
    JobMaterializeNextProcId: int | None = None
    JobMaterializePaused: int | None = None
    HpctuiSeveralClusters: int | None = None
    IsNoopJob: int | None = None
    DAG_NodesTotal: int | None = None
    DAG_NodesDone: int | None = None
    DAG_NodesFailed: int | None = None
    DagArguments: str = ""

    @classmethod
    def expression(cls, field: structs.FieldInfo) -> str:
        if field.name == "DagArguments":  # other jobs' arguments may be long, and may hold secrets
            return r"""ifThenElse(regexp("condor_dagman$", Cmd), strcat("\"", Arguments, "\""), undefined)"""
        if field.name == "RequestMemory":  # by default it follows the job's own size, and so is no request
            return 'ifThenElse(regexp("ImageSize", unparse(RequestMemory)), undefined, int(RequestMemory))'
        return super().expression(field)

    @property
    def dag_files(self) -> list[str]:
        """The DAG files of a DAGMan job. In its arguments, single quotes protect blanks."""
        quoted = re.findall(r"(?i)(?:^| )-Dag ((?:[^ ']|'[^']*')+)", self.DagArguments)
        return [path.replace("'", "") for path in quoted]


class SlotAd(Ad):
    """The attributes that we read of one slot of a machine."""

    Machine: str
    State: str
    Cpus: int | None
    Memory: int | None
    GPUs: int | None


def job(ad: JobAd) -> JobStatus:
    """Return the status of one process."""
    state, cause, reason = _translate_state(ad)
    ran = state not in (State.PENDING, State.HELD) and ad.JobCurrentStartDate is not None
    slot, raw_id = ad.HpctuiSlot, f"{ad.ClusterId}.{ad.ProcId}"
    if not ad.HpctuiScript and (ad.ProcId or (ad.TotalSubmitProcs or 1) > 1):
        slot = ad.ProcId
    return JobStatus(
        # Where our jobs share a cluster, its number stands for the first. Each later task has an id of its own.
        raw_id if ad.ProcId > (slot or 0) else str(ad.ClusterId),
        ad.DAGNodeName
        or posixpath.basename("".join(ad.dag_files[:1] * (not ad.HpctuiScript)))
        or ad.JobBatchName
        or posixpath.basename(ad.Cmd),
        state,
        tasks=None if slot is None else IndexSet.of([slot]),
        raw_id=raw_id,
        native_state=states.STATUS_NAMES.get(ad.JobStatus, str(ad.JobStatus)),
        reason=reason,
        cause=cause,
        eligible=state is State.PENDING,  # DAGMan submits a node only when its parents allow it
        exit_code=_exit_code(ad),
        submitted=ad.QDate,
        started=ad.JobCurrentStartDate if ran else None,
        ended=(ad.CompletionDate or ad.EnteredCurrentStatus) if state in ENDED else None,
        user=ad.Owner,
        account=ad.AcctGroup,
        hosts=(ad.RemoteHost or ad.LastRemoteHost).rpartition("@")[2] if ran else "",
        nodes=1,
        cpus=ad.RequestCpus,
        gpus=ad.RequestGPUs or None,
        memory=ad.RequestMemory,
        time_limit=next(filter(None, (getattr(ad, name) for name in TIME_LIMITS)), None),
        cpu_used=(ad.RemoteUserCpu or 0) + (ad.RemoteSysCpu or 0) if ran and state in ENDED else None,
        memory_used=ad.MemoryUsage or None,
        dag=str(ad.DAGManJobId or "") if not ad.HpctuiScript else "",
        workdir=ad.Iwd,
        script=ad.HpctuiScript or ad.JobSubmitFile,
        stdout=ad.Out,
        stderr=ad.Err,
    )


def _translate_state(ad: JobAd) -> states.CondorState:
    match ad.JobStatus:
        case 1:
            return states.idle(ad.LastRejMatchReason, started_before=ad.JobCurrentStartDate is not None)
        case 2 if ad.DAG_NodesTotal and not ad.HpctuiScript:
            failed = f", {ad.DAG_NodesFailed} failed" * bool(ad.DAG_NodesFailed)
            return State.RUNNING, None, f"{ad.DAG_NodesDone} of {ad.DAG_NodesTotal} nodes done{failed}"
        case 2:
            return State.RUNNING, None, ""
        case 3:
            took = (ad.EnteredCurrentStatus or 0) - (ad.JobCurrentStartDate or sys.maxsize)
            return states.removed(ad.RemoveReason, overdue=took >= (ad.HpctuiTimeLimit or sys.maxsize))
        case 4 if (code := _exit_code(ad)) is not None:
            return State.FAILED if code else State.DONE, None, ""
        case 4 if ad.IsNoopJob and ad.JobCurrentStartDate is None:
            return State.SKIPPED, None, "its noop_job says that it is not needed"
        case 4:
            return State.UNKNOWN, None, "HTCondor reports its end, but no exit code"
        case 5:
            return states.held(ad.HoldReasonCode, ad.HoldReason, ad.Owner, ad.RequestMemory)
        case 6:
            return State.RUNNING, None, "its output is being transferred"
        case 7:
            return State.SUSPENDED, None, ""
    return State.UNKNOWN, None, f"HTCondor reports status {ad.JobStatus}"


def _exit_code(ad: JobAd) -> int | None:
    if ad.JobStatus != 4:
        return None
    return ad.ExitSignal and 128 + ad.ExitSignal if ad.ExitBySignal else ad.ExitCode


def jobs(ads: Iterable[JobAd]) -> list[JobStatus]:
    """Return a row for each process. Those of one cluster that have never started and wait alike share a row."""
    rows, alike = [], defaultdict(list)
    for ad in ads:
        row = job(ad)
        if row.tasks and ad.JobCurrentStartDate is None and row.state not in ENDED and not ad.HpctuiSeveralClusters:
            request = (row.cpus, row.gpus, row.memory, row.time_limit)
            alike[row.id, row.submitted, row.state, ad.HoldReason, row.name, request].append(row)
        else:
            rows.append(row)
    for group in alike.values():
        first = max(group, key=lambda row: row.reason)  # only the one that was tried says why it found no machine
        tasks = IndexSet.union(row.indices for row in group)
        rows.append(structs.replace(first, tasks=tasks, raw_id="", stdout="", stderr="") if group[1:] else first)
    return rows


def unmaterialized(ads: Iterable[JobAd]) -> list[JobStatus]:
    """Return rows for the processes that a cluster with `max_materialize` or `max_idle` has yet to queue."""
    rows = []
    for ad in {ad.ClusterId: ad for ad in ads if ad.JobMaterializeNextProcId}.values():
        first, total = ad.JobMaterializeNextProcId or 0, ad.TotalSubmitProcs or 0
        if first < total and ad.JobMaterializePaused in _FACTORY_STATES:
            state, reason = _FACTORY_STATES[ad.JobMaterializePaused]
            idle = job(structs.replace(ad, JobStatus=1, MemoryUsage=None, Out="", Err=""))
            tasks = IndexSet([(first, total - 1)])
            rows.append(
                structs.replace(idle, state=state, tasks=tasks, raw_id="", native_state=UNMATERIALIZED, reason=reason)
            )
    return rows


def nodes(slots: Iterable[SlotAd]) -> list[ComputeNode]:
    """Return the machines, each as the sum of its slots. A partitionable slot reports only its unclaimed part."""
    machines = defaultdict(list)
    for slot in slots:
        machines[slot.Machine].append(slot)
    found = []
    for name, own in machines.items():
        free = [slot for slot in own if slot.State == "Unclaimed"]
        busy = any(slot.State in ("Claimed", "Matched", "Preempting") for slot in own)
        room = sum(slot.Cpus or 0 for slot in free)
        found.append(
            ComputeNode(
                name=name,
                state=("mixed" if room else "busy") if busy else "idle" if free else own[0].State.lower(),
                cpus=sum(slot.Cpus or 0 for slot in own),
                free_cpus=room,
                memory=sum(slot.Memory or 0 for slot in own),
                free_memory=sum(slot.Memory or 0 for slot in free),
                gpus=sum(slot.GPUs or 0 for slot in own),
                free_gpus=sum(slot.GPUs or 0 for slot in free),
            )
        )
    return found
