"""Ended jobs, from qacct. sge_status(5) lists the codes of its `failed` field."""

import calendar
import re
import time
from contextlib import suppress

from hpctui.schedulers.gridengine.amounts import mebibytes, seconds
from hpctui.schedulers.gridengine.listing import requested_memory
from hpctui.schedulers.kit import Cause, Inconclusive, IndexSet, JobStatus, Reply, State

_RESCHEDULED = (24, 25, 26, 27, 28)
"""After the last three, a lack of its log, shell or folder, the job is back in the queue in an error state."""
_NODE_FAILURES = (18, 19, 21)
_LIMIT, _SIGNALLED = 37, 100
_TIME_FORMATS = ("%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S.%f")


def jobs(reply: Reply) -> list[JobStatus]:
    """Return the last record of each task in the output of `qacct -j`, which was run in UTC.

    A start that was rescheduled is no end, and the parts of a parallel job have records of their own.
    """
    if reply.code and not re.search(r"error: job .* not found", reply.error_message):
        raise Inconclusive(reply.error_message)
    last = {}
    for block in re.split(r"(?m)^=+$", reply.text)[1:]:
        record = dict(re.findall(r"(?m)^(\w+) +(.*?) *$", block))
        with suppress(KeyError, ValueError):
            if record.get("pe_taskid", "NONE") == "NONE":
                last[record["jobnumber"], record["taskid"], record["jobname"]] = _job(record)
    return [job for job in last.values() if job]


def _job(record: dict[str, str]) -> JobStatus | None:
    failed, code = (int(record[name].split(" ")[0]) for name in ("failed", "exit_status"))
    if failed in _RESCHEDULED:
        return None
    requests, slots = dict(re.findall(r"(\w+)=([^,\s]+)", record.get("category", ""))), int(record["slots"])
    limit, memory = seconds(requests.get("h_rt", "")), requested_memory(requests, slots)
    peak = mebibytes(record.get("maxvmem", ""))
    state, cause, reason = State.FAILED if failed or code else State.DONE, None, ""
    if failed in (_LIMIT, _SIGNALLED) and limit and (seconds(record["ru_wallclock"]) or 0) >= limit:
        cause = Cause.TIME
    elif failed in (_LIMIT, _SIGNALLED) and memory and (peak or 0) >= memory:
        cause = Cause.MEMORY
    elif failed == _SIGNALLED and code == 137:
        state, reason = State.CANCELLED, "killed, by qdel or by SIGKILL"
    elif failed in _NODE_FAILURES:
        cause = Cause.NODE
    elif failed not in (0, _SIGNALLED):
        reason = record["failed"].partition(": ")[2]
    return JobStatus(
        record["jobnumber"], record["jobname"], state,
        IndexSet.parse(record["taskid"]) if record["taskid"].isdecimal() else None,
        native_state=f"failed {failed}" if failed else "ended", reason=reason, cause=cause,
        exit_code=code if code or not failed else None, submitted=_time(record["qsub_time"]),
        started=_time(record["start_time"]), ended=_time(record["end_time"]), user=record["owner"],
        queue=record["qname"], account=record["project"].removesuffix("NONE"), hosts=record["hostname"], cpus=slots,
        memory=memory, time_limit=limit, cpu_used=seconds(record.get("cpu", "")) or 0, memory_used=peak,
    )  # fmt: skip


def _time(written: str) -> int | None:
    """Parse a time as one of the descendants of Grid Engine writes it. A job that never started has `-/-`."""
    for form in _TIME_FORMATS:
        with suppress(ValueError):
            return calendar.timegm(time.strptime(written, form))
    return None
