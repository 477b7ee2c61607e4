"""Jobs from qstat's attributes. An id is the number without its server, and ends in `[]` for an array."""

import calendar
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from hpctui.model.indices import Array, IndexSet
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.run import Stream
from hpctui.model.script_path import parse_script_path
from hpctui.model.spec import DependencyKind
from hpctui.schedulers.base import Listing
from hpctui.schedulers.pbs.amounts import chunks, mebibytes, seconds
from hpctui.schedulers.pbs.formats import Attributes
from hpctui.schedulers.pbs.states import DELETED, PbsState, translate_state

INDEX_PLACEHOLDER = "^array_index^"

_ID = re.compile(r"([0-9]+)(?:(\[)([0-9]*)\])?([.@]\S+)?")
_KINDS = {"afterok": DependencyKind.OK, "afternotok": DependencyKind.FAILED}
_INHERITED = ("Submit_arguments", "submit_args", "max_run_subjobs", "job_array_request", "depend")


def parse_id(text: str) -> tuple[str, int | None, str]:
    """Split a full id into the job's id, the task's index and the server's suffix."""
    if not (found := _ID.fullmatch(text)):
        raise ValueError(text)
    return found[1] + ("[]" if found[2] else ""), int(found[3]) if found[3] else None, found[4] or ""


def listing(records: Iterable[Attributes]) -> Listing:
    """Turn qstat's records into a listing, and count those that cannot be read."""
    families: dict[str, dict[int | None, Attributes]] = defaultdict(dict)
    jobs, unreadable = [], 0
    for record in records:
        try:
            job_id, index, _ = parse_id(record["Job_Id"])
            families[job_id][index] = record
        except (KeyError, ValueError):
            unreadable += 1
    for job_id, members in families.items():
        whole = members.pop(None, {})
        for record, tasks in _tasks(whole, members) if job_id.endswith("[]") else [(whole, "")]:
            try:
                jobs.append(_job(record, IndexSet.parse(tasks) or None))
            except (KeyError, ValueError):
                unreadable += 1
    return Listing(jobs, unreadable)


def _tasks(array: Attributes, members: dict[int | None, Attributes]) -> Iterator[tuple[Attributes, str]]:
    """A record for each task that has started, and one for all that wait alike.

    An array's own state and exit status say nothing of its tasks, unless it never began.
    """
    letter = array.get("job_state")
    statusless = {name: value for name, value in array.items() if name != "Exit_status"}
    if letter == "F" and "stime" not in array and not any("exec_host" in record for record in members.values()):
        yield statusless, array.get("array_indices_submitted", "")
        return
    if not members and letter not in ("F", "C", "R", "E"):
        waiting = array.get("array_indices_remaining") or array.get("job_array_request", "")
        if waiting != "-":
            yield array, waiting.partition("%")[0]
    inherited = {name: array[name] for name in _INHERITED if name in array}
    alike: dict[object, tuple[Attributes, list[str]]] = {}
    for index, record in members.items():
        key: object = index
        if record.get("job_state") in ("Q", "H", "W"):
            # The waiting tasks of a held array still show as queued.
            record = array if letter in ("H", "W") else record
            key = tuple(record.get(name) for name in ("job_state", "Hold_Types", "comment"))
        elif record.get("comment", "").startswith("Subjob ") and "exec_host" not in record:
            # PBS has no record of this task, and shows the array's exit status in its place.
            if array.get("substate") != DELETED:
                continue
            record = statusless  # still a row for each, so that a task's own exit record can overrule it
        alike.setdefault(key, (inherited | record, []))[1].append(str(index))
    yield from ((record, ",".join(indices)) for record, indices in alike.values())


def _job(record: Attributes, tasks: IndexSet | None) -> JobStatus:
    job_id, index, server = parse_id(record["Job_Id"])
    after = tuple(_parents(record))
    status = translate_state(record, waits="after" in record.get("depend", ""))
    if tasks and index is None and status.state is State.CANCELLED and "stime" in record:
        status = PbsState(status.state, "its array was deleted, and PBS no longer says how far this task got")
    ended = status.state in ENDED
    begun = "exec_host" in record and status.state not in (State.PENDING, State.HELD)
    hosts = dict.fromkeys(part.partition("/")[0] for part in record["exec_host"].split("+")) if begun else {}
    nodes, cpus, gpus, memory = _size(record)
    peak = _amount(mebibytes, record.get("resources_used.mem")) if ended else None
    script = record.get("Submit_arguments", record.get("submit_args", "")).rpartition(" ")[2]
    stdout, stderr = (_path(record, name) for name in ("Output_Path", "Error_Path"))
    joined = record.get("Join_Path")
    return JobStatus(
        job_id, record.get("Job_Name", "").removesuffix(f"-{record.get('job_array_id')}"), status.state, tasks,
        raw_id=job_id + (server if "*" not in server else ""), native_state=record["job_state"],
        reason=status.reason, cause=status.cause, exit_code=status.exit_code,
        submitted=_time(record, "ctime", "qtime"),
        started=_time(record, "stime", "start_time") if begun else None,
        ended=_time(record, "obittime", "comp_time", "mtime") if ended else None,
        expected=_time(record, "estimated.start_time", "Execution_Time") if status.state is State.PENDING else None,
        user=sys.intern(record["Job_Owner"].partition("@")[0]), queue=sys.intern(record.get("queue", "")),
        account=record.get("Account_Name", ""), hosts=",".join(hosts), nodes=nodes, cpus=cpus, gpus=gpus, memory=memory,
        time_limit=_amount(seconds, record.get("Resource_List.walltime")), throttle=_throttle(record),
        cpu_used=_amount(seconds, record.get("resources_used.cput")) if ended else None,
        memory_used=peak // (nodes or 1) if peak else None, after=after, workdir=_workdir(record),
        script=script if parse_script_path(script) else "",  # of other jobs, it may be an option's value
        stdout=stderr if joined == "eo" else stdout, stderr=stdout if joined == "oe" else stderr,
    )  # fmt: skip


def _parents(record: Attributes) -> Iterator[tuple[DependencyKind, str]]:
    """The job's parents. One on another server keeps the server in its id, as its number means some other job here."""
    here = ("", record.get("server", "").partition(".")[0])
    for word, ids in re.findall(r"(?:^|,)(after\w*?)(?:array)?:([^,]*)", record.get("depend", "")):
        for job_id, server in re.findall(r"(?:^|(?<!\\):)([0-9]+(?:\[\])?)(?:\.([\w-]+))?", ids):
            yield _KINDS.get(word, DependencyKind.ANY), job_id if server in here else f"{job_id}.{server}"


def _size(record: Attributes) -> tuple[int | None, int | None, int | None, int | None]:
    """Nodes, CPUs, GPUs, and memory per node."""
    nodes, cpus, gpus, procs = (
        _amount(int, record.get(f"Resource_List.{name}")) for name in ("nodect", "ncpus", "ngpus", "procs")
    )
    if "Resource_List.nodes" in record and "Resource_List.select" not in record:
        parts = chunks(record["Resource_List.nodes"])
        cpus = sum(count * int(each.get("ppn", 1)) for count, each in parts)
        gpus = sum(count * int(each.get("gpus", 0)) for count, each in parts)
    memory = _amount(mebibytes, record.get("Resource_List.mem"))
    return nodes, cpus or procs, gpus or None, memory // (nodes or 1) if memory else None


def _throttle(record: Attributes) -> int | None:
    return _amount(int, record.get("max_run_subjobs")) or Array(record.get("job_array_request", "")).throttle


def _amount(parse: Callable[[str], int], text: str | None) -> int | None:
    """The parsed text, or None if it cannot be read, which is no reason to hide its job."""
    try:
        return parse(text) if text else None
    except ValueError:
        return None


def _time(record: Attributes, *names: str) -> int | None:
    return _amount(_epoch, next((record[name] for name in names if name in record), None))


@lru_cache(4096)
def _epoch(text: str) -> int:
    """Parse a time into epoch seconds. PBS's qstat prints times in its own zone, which we set to UTC."""
    return int(text) if text.isdecimal() else calendar.timegm(time.strptime(text, "%a %b %d %H:%M:%S %Y"))


def _workdir(record: Attributes) -> str:
    found = re.search(r"(?:^|,)PBS_O_WORKDIR=((?:[^,\\]+|\\.)*)", record.get("Variable_List", ""))
    return sys.intern(re.sub(r"\\(.)", r"\1", found[1])) if found else record.get("init_work_dir", "")


def _path(record: Attributes, name: str) -> str:
    path = re.sub(r"^[^/]*:", "", record.get(name, ""))
    if "job_array_id" in record and path.endswith(suffix := f"-{record['job_array_id']}"):
        return f"{path.removesuffix(suffix)}-{INDEX_PLACEHOLDER}"
    return path


def full_id(job: JobStatus, tasks: str = "") -> str:
    """Return the job's id, with the server's name if the listing gave it whole.

    `tasks` go between an array's brackets.
    """
    return (job.raw_id or job.id).replace("[]", f"[{tasks}]")


def log_path(job: JobStatus, stream: Stream) -> str:
    """Return the path of a task's log, with its index filled in; empty if not known."""
    index = str(job.indices.first)
    path = (job.stdout if stream == "out" else job.stderr).replace(INDEX_PLACEHOLDER, index)
    if path.endswith("/"):  # a folder, in which PBS names the file
        return f"{path}{full_id(job, index)}.{'OU' if stream == 'out' else 'ER'}"
    return path
