"""Jobs and nodes from LSF's records. Times in them are UTC, because that is how they are asked for."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct, structs

from hpctui.model.capacity import ComputeNode
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, Cause, JobStatus, State
from hpctui.model.run import RUNS, Stream
from hpctui.model.spec import DependencyKind
from hpctui.model.units import Memory
from hpctui.schedulers.base import Listing
from hpctui.schedulers.lsf.formats import NO_JOBS_FOUND, LsfRecord
from hpctui.schedulers.lsf.states import translate_state

_DAY = 86400
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_TIME = re.compile(r"(\w{3}) +([0-9]+) ([0-9]+):([0-9]+)(?::([0-9]+))?(?: ([0-9]{4}))?")
_OUR_SCRIPT_PATH = re.compile(rf"(?:#![^;\n]*[;\n] ?# ?)?({RUNS}/[\w-]+/try[0-9]+/scripts/[\w.-]+\.sh)(?:[;\n]|\Z)")
"""A job's command is its script's path, or its text with `;` for line breaks; ours have the path in line 2."""
_KINDS = {
    "done": DependencyKind.OK,
    "numdone": DependencyKind.OK,
    "post_done": DependencyKind.OK,
    "exit": DependencyKind.FAILED,
    "numexit": DependencyKind.FAILED,
}


class QueryContext(Struct, frozen=True):
    """The user, home folder and time of a query.

    Records need them, as LSF leaves out the year, and writes `$HOME` for the owner's home.
    """

    user: str
    home: str
    now: float


def listing(records: Iterable[LsfRecord], context: QueryContext) -> Listing:
    """Turn records into a listing.

    LSF lists every task by itself; those that have not started and are alike become one row.
    """
    jobs, unreadable = [], 0
    alike: dict[tuple[str, ...], tuple[LsfRecord, list[int]]] = {}
    for record in records:
        if NO_JOBS_FOUND.match(record.get("ERROR", "")):
            continue
        name, index = _name_and_index(record)
        record = record | {"JOB_NAME": name, "JOBINDEX": ""}
        key = tuple(record.values()) if index and not record.get("EXEC_HOST") else (str(len(alike)),)
        alike.setdefault(key, (record, []))[1].append(index)
    for record, indices in alike.values():
        try:
            jobs.append(_job(defaultdict(str, record), IndexSet.of(indices) if indices[0] else None, context))
        except ValueError:
            unreadable += len(indices)
    return Listing(jobs, unreadable)


def _name_and_index(record: LsfRecord) -> tuple[str, int]:
    name, index = record.get("JOB_NAME", ""), record.get("JOBINDEX", "")
    if index != "0" and (task := re.fullmatch(r"(.*)\[([0-9]+)\]", name)):
        name, index = task[1], index or task[2]
    return name, int(index) if index.isdecimal() else 0


def _job(record: LsfRecord, tasks: IndexSet | None, context: QueryContext) -> JobStatus:
    if int(record["JOBID"]) < 1 or not record["STAT"]:
        raise ValueError(record)
    state, cause, reason = translate_state(record["STAT"], record["PEND_REASON"], record["EXIT_REASON"])
    today, over = int(context.now) // _DAY * _DAY, state in ENDED
    waiting = state in (State.PENDING, State.HELD)  # they may show the times of a forecast, or of an earlier try
    started = None if waiting else _time(record["START_TIME"], today + 3 * _DAY)
    ended = _time(record["FINISH_TIME"], today + 3 * _DAY) if over else None
    ran, limit = _seconds(record["RUN_TIME"], 1), _seconds(record["RUNTIMELIMIT"], 60)
    if started and ended and ran and abs(ended - started - ran) < 60:  # the times lack their seconds
        ended = started + ran
    code = 0 if state is State.DONE else _number(record["EXIT_CODE"]) if over else None
    outlasted = started and ended and limit and ended - started >= limit
    if state is State.FAILED and not record["EXIT_REASON"] and (code or 0) > 128 and outlasted:
        cause = Cause.TIME  # OpenLava gives no reasons
    hosts = _hosts(record["EXEC_HOST"])
    memory = _memory(record["MEMLIMIT"])
    home = context.home if record["USER"] == context.user else f"~{record['USER']}"
    workdir, running_in = (re.sub(r"^\$HOME(?=/|$)", lambda _: home, record[key]) for key in ("SUB_CWD", "EXEC_CWD"))
    out, err = (record[key] and posixpath.join(running_in, record[key]) for key in ("OUTPUT_FILE", "ERROR_FILE"))
    ours = _OUR_SCRIPT_PATH.match(record["COMMAND"])
    return JobStatus(
        record["JOBID"], (record["JOB_NAME"] or record["COMMAND"])[:200], state, tasks,
        native_state=record["STAT"], reason=reason, cause=cause, exit_code=code,
        submitted=_time(record["SUBMIT_TIME"], today + 3 * _DAY), started=started, ended=ended,
        expected=_time(record["ESTIMATED_START_TIME"], today + 300 * _DAY) if state is State.PENDING else None,
        user=record["USER"], queue=record["QUEUE"],
        account="" if record["PROJ_NAME"] == "default" else record["PROJ_NAME"],
        hosts=",".join(hosts), nodes=len(hosts) or None, gpus=_number(record["GPU_NUM"]),
        cpus=_number(record["SLOTS"]) or hosts.total() or _number(record["MIN_REQ_PROC"]),
        memory=memory and memory // (len(hosts) or 1), time_limit=limit,
        cpu_used=_seconds(record["CPU_USED"], 1) if over else None,
        memory_used=peak // (len(hosts) or 1) if over and (peak := _memory(record["MAX_MEM"])) else None,
        after=_parents(record["DEPENDENCY"]), workdir=workdir, script=ours[1] if ours else "", stdout=out, stderr=err,
    )  # fmt: skip


def with_cancellation(job: JobStatus, past: JobStatus) -> JobStatus:
    """Return the job as cancelled if its record in the history says so, or else unchanged."""
    return structs.replace(job, state=past.state, reason=past.reason) if past.state is State.CANCELLED else job


def log_path(job: JobStatus, stream: Stream) -> str:
    """Return the absolute path of a task's log, with %J and %I filled in; empty if not known."""
    path, suffix = (job.stderr, "err") if stream == "err" and job.stderr else (job.stdout, "out")
    if path.endswith("/"):
        path += f"%J.%I.{suffix}" if job.tasks else f"%J.{suffix}"
    filled = path.replace("%J", job.id).replace("%I", str(job.indices.first))
    return path and posixpath.join(job.workdir, filled)


def nodes(slots: Sequence[LsfRecord], sizes: Sequence[LsfRecord], loads: Sequence[LsfRecord]) -> list[ComputeNode]:
    """Return the nodes in the tables of bhosts, lshosts and lsload."""
    memory = {row["HOST_NAME"]: _memory(row.get("maxmem", "")) or 0 for row in sizes}
    free = {row["HOST_NAME"]: _memory(row.get("mem", "").lstrip("*")) or 0 for row in loads}
    found = []
    for row in slots:
        name, state = row["HOST_NAME"], row.get("STATUS", "")
        cpus, used, usable = _number(row.get("MAX", "")) or 0, _number(row.get("NJOBS", "")) or 0, state == "ok"
        found.append(
            ComputeNode(name=name, state=state, cpus=cpus, free_cpus=max(0, cpus - used) * usable,
                 memory=memory.get(name, 0), free_memory=free.get(name, 0) * usable)
        )  # fmt: skip
    return found


def _number(text: str) -> int | None:
    return int(text) or None if text.isdecimal() else None


@lru_cache(4096)
def _time(text: str, latest: int) -> int | None:
    """Parse a date into epoch seconds. Without a year, it is the last such date before `latest`."""
    if not (found := _TIME.match(text)):
        return None
    month, day, hour, minute, second, year = found.groups("0")
    last = datetime.fromtimestamp(latest, UTC).year
    for each in [int(year)] if int(year) else range(last, last - 9, -1):
        with suppress(ValueError):  # 29 February
            time = datetime(each, _MONTHS.index(month) + 1, int(day), int(hour), int(minute), int(second), tzinfo=UTC)
            if int(year) or time.timestamp() <= latest:
                return int(time.timestamp())
    return None


def _seconds(text: str, unit: int) -> int | None:
    """Parse a duration: `79 second(s)`, `10.0/host`, or `hh:mm:ss` where the site prefers that."""
    if clock := re.match(r"([0-9]+):([0-9]+):([0-9]+)", text):
        return (int(clock[1]) * 60 + int(clock[2])) * 60 + int(clock[3])
    number = re.match(r"[0-9]+(\.[0-9]+)?", text)
    return round(float(number[0]) * unit) if number else None


def _memory(text: str) -> int | None:
    amount = re.match(r"[0-9]+(\.[0-9]+)? ?[KMGT]", text)
    return int(Memory.parse(amount[0])) if amount else None


def _hosts(text: str) -> Counter[str]:
    """The slots on each host, from `a:a:b` or `2*a:b`."""
    hosts = Counter[str]()
    for slots, _, host in (part.rpartition("*") for part in text.split(":") if part):
        hosts[host] += int(slots or 1)
    return hosts


def _parents(condition: str) -> tuple[tuple[DependencyKind, str], ...]:
    """The parents that a dependency condition names by id. A bare id means `done`."""
    found = re.findall(r"(?:(\w+)\(\s*|^|[&|(]\s*)([0-9]+)(\[\*\])?(?![\w.-])", condition)
    kinds = ((_KINDS.get(test or "done", DependencyKind.ANY), id, each) for test, id, each in found)
    return tuple((DependencyKind.EACH if each and kind is DependencyKind.OK else kind, id) for kind, id, each in kinds)
