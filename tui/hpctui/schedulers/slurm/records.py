"""Parsing the records of squeue, sacct and sinfo."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec import structs

from hpctui.model.capacity import ComputeNode
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.spec import DependencyKind
from hpctui.model.units import Memory
from hpctui.schedulers.slurm.states import is_eligible, node_state, translate_state
from hpctui.schedulers.slurm.submit_line import SubmitLine
from hpctui.schedulers.slurm.times import parse_seconds

HISTORY_FIELDS = (
    "JobID JobIDRaw State ExitCode Submit Start End Timelimit ReqTRES User Partition Account NodeList WorkDir JobName"
).split()
LATER_HISTORY_FIELDS = (("SubmitLine",), ("StdOut", "StdErr"))
"""The fields that sacct gained in 21.08, and in 24.05."""
NODE_FIELDS = "NodeList Partition StateLong CPUsState Memory AllocMem Gres GresUsed".split()

_ABSENT = frozenset({"(null)", "N/A", "None", "None assigned", "Unknown"})
_KINDS = {
    "afterok": DependencyKind.OK,
    "afterany": DependencyKind.ANY,
    "afternotok": DependencyKind.FAILED,
    "aftercorr": DependencyKind.EACH,
}


def queued_job(fields: list[str]) -> JobStatus:
    """Parse the `QUEUE_FIELDS` of one squeue record."""
    (array, tasks, raw_id, native, why, code, submitted, start, end, limit, tres,
     user, queue, account, hosts, after, workdir, script, stdout, stderr, name) = fields  # fmt: skip
    job = _shared_part(tasks, native, why, code, start, end, limit, tres, user, queue, account, hosts)
    in_array = job.tasks is not None
    out = _interned(_log_pattern(stdout, workdir, raw_id, in_array=in_array))
    err = out if stderr == stdout else _interned(_log_pattern(stderr, workdir, raw_id, in_array=in_array))
    return structs.replace(
        job, id=str(int(array)), raw_id=raw_id if in_array else "", name=name, submitted=int(submitted),
        after=parents(after), workdir=_interned(workdir), script=_interned(script), stdout=out, stderr=err,
    )  # fmt: skip


@lru_cache(1024)
def _shared_part(*fields: str) -> JobStatus:
    """Parse a job's state and request, which many jobs of a long queue have in common."""
    tasks, native, why, code, start, end, limit, tres, user, queue, account, hosts = fields
    state, cause, reason = translate_state(native, why, queue)
    if native == "REVOKED" and not _time(start):
        state = State.PENDING
    indices, throttle = _tasks(tasks)
    eligible = is_eligible(state, cause, reason)
    begun = state not in (State.PENDING, State.HELD) and hosts
    nodes, cpus, gpus, memory = resources(tres)
    return JobStatus(
        "", "", state, indices, native_state=sys.intern(native), reason=reason, cause=cause, eligible=eligible,
        exit_code=_exit_code(code, state) if begun else None,
        started=_time(start) if begun else None, ended=_time(end) if state in ENDED else None,
        expected=_time(start) if eligible else None,  # of a job that waits for others, it is only that of --begin
        user=_interned(user), queue=_interned(queue), account=_interned(account), hosts=_interned(hosts),
        nodes=nodes, cpus=cpus, gpus=gpus, memory=memory, time_limit=_limit(limit), throttle=throttle,
    )  # fmt: skip


def split_by_reason(job: JobStatus, rows: Iterable[list[str]]) -> Iterator[JobStatus]:
    """Split a pending array by its tasks' reasons, given as rows of id, index and reason.

    Tasks that have no row stay as they are.
    """
    groups = defaultdict(list)
    for row in rows:
        if len(row) == 3 and row[0] == job.id and row[1].isdecimal():
            groups[translate_state(job.native_state, row[2], job.queue)].append(int(row[1]))
    left = job.indices
    for (state, cause, reason), indices in groups.items():
        if tasks := left & IndexSet.of(indices):
            left -= tasks
            eligible = is_eligible(state, cause, reason)
            yield structs.replace(job.only(tasks), state=state, cause=cause, reason=reason, eligible=eligible)
    if left:
        yield job.only(left)


def past_jobs(records: Iterable[list[str]]) -> list[JobStatus]:
    """Parse sacct's records into the jobs that have ended.

    A requeued job has a record for each start, of which only the last counts. Jobs that merely got the same id are
    all kept. A federation leaves revoked records on the clusters where a job did not run.
    """
    latest: dict[tuple[str, ...], JobStatus] = {}
    for fields in records:
        with suppress(ValueError, OverflowError):  # its job then has no record, which is reported as such
            job = _past_job(fields)
            key = (fields[0], job.user, job.workdir, *fields[len(HISTORY_FIELDS) :][:1])
            if job.native_state != "REVOKED" and (job.submitted or 0) >= (latest.get(key, job).submitted or 0):
                latest[key] = job
    return [job for job in latest.values() if job.state in ENDED]


def _past_job(fields: list[str]) -> JobStatus:
    """Parse the `HISTORY_FIELDS` of one sacct record, and those of `LATER_HISTORY_FIELDS` that follow."""
    address, raw_id, native, code, submitted, start, end, limit, tres, user, queue, account, hosts, *rest = fields
    workdir, name, line, *logs = [*rest, "", "", ""][:5]
    state, cause, reason = translate_state(native, "")
    array, _, tasks = address.partition("_")
    begun = bool(_interned(hosts))
    nodes, cpus, gpus, memory = resources(tres)
    stdout, stderr = (_log_pattern(path, workdir, raw_id, in_array=bool(tasks)) for path in logs)
    return JobStatus(
        array if tasks else raw_id, name, state, _tasks(tasks.strip("[]"))[0], raw_id if tasks else "", native, reason,
        cause, _exit_code(code, state) if begun else None, int(submitted), _time(start) if begun else None, _time(end),
        user=user, queue=queue, account=account, hosts=_interned(hosts), nodes=nodes, cpus=cpus, gpus=gpus,
        memory=memory, time_limit=_limit(limit), workdir=workdir, script=_script(line, workdir), stdout=stdout,
        stderr=stderr,
    )  # fmt: skip


@lru_cache(1024)
def _script(line: str, workdir: str) -> str:
    """The path of the script in an sbatch command line; empty if there is none."""
    command = SubmitLine.parse(line)
    if command.program in ("srun", "salloc") or not command.script:
        return ""
    return posixpath.join(workdir, command.script)


def with_usage(job: JobStatus, lines: Iterable[str]) -> JobStatus:
    """Return the job with the CPU time and peak memory that it used.

    `lines` are TotalCPU|MaxRSS of the job and its steps; the job's own line sums the CPU time.
    """
    rows = [line.split("|") for line in lines if line.count("|") == 1]
    cpu = max((parse_seconds(time) for time, _ in rows if time), default=None)
    peaks = [Memory.parse(rss if rss[-1].isalpha() else f"{int(rss) // 1024}K") for _, rss in rows if rss]
    return structs.replace(job, cpu_used=cpu, memory_used=int(max([*peaks, job.memory_used or 0])) or None)


def nodes(records: Iterable[list[str]]) -> list[ComputeNode]:
    """Parse sinfo's records into nodes. sinfo has a line per node and partition; each node is counted once."""
    found: dict[str, ComputeNode] = {}
    for name, partition, state, cpu_states, memory, used_memory, gres, used_gres in records:
        _, idle, other, cpus = map(int, cpu_states.split("/"))
        usable = not other and not state.startswith(("down", "drain", "fail", "maint", "inval"))
        found[name] = ComputeNode(
            name=name,
            queues=(*(found[name].queues if name in found else ()), partition.removesuffix("*")),
            state=node_state(state),
            cpus=cpus,
            free_cpus=idle * usable,
            memory=int(memory),
            free_memory=(int(memory) - int(used_memory)) * usable,
            gpus=_gpus(gres),
            free_gpus=(_gpus(gres) - _gpus(used_gres)) * usable,
        )
    return list(found.values())


def _log_pattern(path: str, workdir: str, raw_id: str, *, in_array: bool) -> str:
    """The log's path, with the pattern restored if it is Slurm's default log.

    squeue may give an array the pattern of a plain job, and 22.05 fills in the id.
    """
    folder, _, name = path.rpartition("/slurm-")
    if folder == workdir and name in ("%j.out", "%A_%a.out", f"{raw_id}.out"):
        return "slurm-%A_%a.out" if in_array else "slurm-%j.out"
    return path


@lru_cache(1024)
def _interned(text: str) -> str:
    return "" if text in _ABSENT else sys.intern(text)


def _time(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


@lru_cache(1024)
def _tasks(text: str) -> tuple[IndexSet | None, int | None]:
    if not text or text == "N/A":
        return None, None
    indices, _, throttle = text.partition("%")
    return IndexSet.parse(indices), int(throttle) if throttle else None


def _exit_code(text: str, state: State) -> int | None:
    if state not in ENDED:
        return None
    code, _, signal = (int(part) if part.isdecimal() else 0 for part in text.partition(":"))
    if ":" not in text:  # before 23.02, squeue prints the status as wait() gives it
        code, signal = code >> 8 & 255, code & 127
    if 0 < signal < 65:  # 125 is no signal, but Slurm's mark for running out of memory
        return 128 + signal
    return code if code or state is State.DONE else None


@lru_cache(1024)
def _limit(text: str) -> int | None:
    return parse_seconds(text) if text[:1].isdigit() else None


@lru_cache(1024)
def resources(tres: str) -> tuple[int | None, int | None, int | None, int | None]:
    """Parse a list of TRES into nodes, CPUs, GPUs, and memory per node."""
    amounts = dict(part.split("=", 1) for part in tres.split(",") if "=" in part)
    typed = sum(int(number) for name, number in amounts.items() if name.startswith("gres/gpu:"))
    nodes, cpus, gpus = (int(amounts.get(name, 0)) for name in ("node", "cpu", "gres/gpu"))
    memory = Memory.parse(amounts["mem"]) // (nodes or 1) if "mem" in amounts else None
    return nodes or None, cpus or None, gpus or typed or None, memory


@lru_cache(1024)
def parents(text: str) -> tuple[tuple[DependencyKind, str], ...]:
    """Parse a dependency list, like `afterok:7:8,afterany:9`, into kinds and ids."""
    found = re.findall(r"(after\w*)((?::[0-9]+[^:,?]*)+)", text)
    return tuple(
        (_KINDS.get(kind, DependencyKind.ANY), id) for kind, ids in found for id in re.findall(r":([0-9]+)", ids)
    )


def _gpus(gres: str) -> int:
    return sum(int(number) for number in re.findall(r"(?:^|,)gpu(?::[^:,(]+|:\(null\))?:([0-9]+)(?![^,(])", gres))
