"""Live jobs and nodes, from the XML of qstat and qhost.

It is read with patterns: Grid Engine writes control characters as they are, and one job's would spoil the whole listing
for an XML parser.
"""

import html
import posixpath
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from hpctui.schedulers.gridengine.amounts import mebibytes, seconds
from hpctui.schedulers.kit import (
    Cause,
    ComputeNode,
    DependencyKind,
    Inconclusive,
    IndexSet,
    JobStatus,
    Listing,
    Reply,
    State,
    Stream,
)

MEMORY_RESOURCES = ("h_vmem", "m_mem_free", "h_rss", "mem_free", "virtual_free", "h_data", "mem")
OTHER_HOLD = "held by an operator or the system"
_ARRAY_TYPE = 0x80
"""The bit of `JB_type` that an array has."""
_STATES: list[tuple[str, State, str]] = [
    ("E", State.HELD, "is in an error state; mend the cause, and release it"),
    ("d", State.RUNNING, "is being cancelled"),
    ("[sST]", State.SUSPENDED, ""),
    ("[rt]", State.RUNNING, ""),
    ("h", State.HELD, OTHER_HOLD),
    ("[qw]", State.PENDING, ""),
]


class Details(Struct, frozen=True):
    """What only `qstat -j` says of a job. It stays the same while the job is queued."""

    submitted: int | None
    workdir: str
    script: str
    stdout: str
    stderr: str
    account: str
    throttle: int | None


def blocks(xml: str, tag: str) -> list[str]:
    """Return what is inside each element with this tag."""
    return re.findall(rf"(?s)<{tag}(?: [^>]*)?>(.*?)</{tag}>", xml)


def text(xml: str, tag: str) -> str:
    """Return the text of the first element with this tag, or "". Version 8.1.9 writes < as %lt;."""
    found = re.search(rf"<{tag}(?: [^>]*)?>([^<]*)</", xml)
    return html.unescape(found[1].replace("%lt;", "&lt;")) if found else ""


def named(xml: str, tag: str) -> dict[str, str]:
    """Return the text of each element with this tag, by its `name` attribute."""
    return dict(re.findall(rf"""<{tag}(?: [^>]*)? name=["']([^"']*)["'][^>]*>([^<]*)</""", xml))


def complete(reply: Reply, *roots: str) -> str:
    """Return the reply's text, or raise Inconclusive unless it ends one of these elements."""
    if not re.search(rf"(?m)^</({'|'.join(roots)})>", reply.checked().text):
        raise Inconclusive(f"Grid Engine's reply is not the XML that was asked for: {reply.error_message[:200]}")
    return reply.text


def jobs(reply: Reply) -> Listing:
    """Return the rows of `qstat -xml -r`, which was run in UTC."""
    rows, found = [], blocks(complete(reply, "job_info"), "job_list")
    for xml in found:
        try:
            rows.append(_job(xml))
        except ValueError:
            continue
    return Listing(rows, len(found) - len(rows)).checked("qstat")


def _job(xml: str) -> JobStatus:
    letters, requests, slots = text(xml, "state"), named(xml, "hard_request"), int(text(xml, "slots") or 1)
    unknown = State.UNKNOWN, f"the scheduler reports state {letters}"
    state, reason = next(((state, why) for pattern, state, why in _STATES if re.search(pattern, letters)), unknown)
    queue, _, host = text(xml, "queue_name").partition("@")
    parents = [*blocks(xml, "predecessor_jobs"), *blocks(xml, "ad_predecessor_jobs")]
    return JobStatus(
        str(int(text(xml, "JB_job_number"))), text(xml, "JB_name"), state, IndexSet.parse(text(xml, "tasks")) or None,
        native_state=letters, reason=reason, cause=Cause.FAULT if "E" in letters else None,
        submitted=_time(text(xml, "JB_submission_time")), started=_time(text(xml, "JAT_start_time")),
        user=text(xml, "JB_owner"), queue=queue or ",".join(blocks(xml, "hard_req_queue")), hosts=host, cpus=slots,
        memory=requested_memory(requests, slots), time_limit=seconds(requests.get("h_rt", "")),
        gpus=int(requests["gpu"]) if requests.get("gpu", "").isdecimal() else None,
        after=tuple((DependencyKind.ANY, parent) for parent in parents), eligible=state is State.PENDING,
    )  # fmt: skip


def requested_memory(requests: dict[str, str], slots: int) -> int | None:
    """Return the MiB of all of a job's slots together."""
    each = next((mebibytes(requests[name]) for name in MEMORY_RESOURCES if name in requests), None)
    return each and each * slots


def _time(written: str) -> int | None:
    return int(datetime.fromisoformat(written).replace(tzinfo=UTC).timestamp()) if written else None


def with_holds(job: JobStatus, by_user: IndexSet) -> Iterator[JobStatus]:
    """Yield a held row's tasks by what holds them: their owner, or their parents. qstat shows both as `hqw`."""
    if tasks := job.indices & by_user:
        yield replace(job.only(tasks), reason="held by its owner")
    if tasks := job.indices - by_user:
        yield (
            replace(job.only(tasks), state=State.PENDING, reason="waits for other jobs")
            if job.after
            else job.only(tasks)
        )


def details(reply: Reply) -> dict[str, Details]:
    """Return what `qstat -xml -j` says of each job that it still knows, by id."""
    _, *found = re.split("(?=<JB_job_number>)", complete(reply, "detailed_job_info", "unknown_jobs"))
    return {text(xml, "JB_job_number"): _details(xml) for xml in found}


def _details(xml: str) -> Details:
    home = "".join(re.findall(r"O_HOME</VA_variable>\s*<VA_value>([^<]*)", xml)[:1])
    workdir = text(xml, "JB_cwd") or html.unescape(home)
    out, err = (text("".join(blocks(xml, f"JB_std{stream}_path_list")), "PN_path") for stream in ("out", "err"))
    out, err = (posixpath.join(workdir, re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: home, path)) for path in (out, err))
    submitted, throttle = text(xml, "JB_submission_time")[:10], text(xml, "JB_ja_task_concurrency")  # some give ms
    return Details(
        int(submitted) if submitted.isdecimal() else None, workdir, text(xml, "JB_script_file"), out,
        "" if text(xml, "JB_merge_stderr") == "true" else err, text(xml, "JB_project"),
        int(throttle) or None if throttle.isdecimal() else None,
    )  # fmt: skip


def whole_array(reply: Reply) -> list[JobStatus]:
    """Return one row with all the tasks of the job in `qstat -xml -j`; none unless that is a live array."""
    xml = complete(reply, "detailed_job_info", "unknown_jobs")
    if not int(text(xml, "JB_type") or 0) & _ARRAY_TYPE:
        return []
    first, last, step = (text(blocks(xml, "JB_ja_structure")[0], f"RN_{part}") for part in ("min", "max", "step"))
    id, name, user = (text(xml, f"JB_{part}") for part in ("job_number", "job_name", "owner"))
    row = JobStatus(id, name, State.UNKNOWN, IndexSet.parse(f"{first}-{last}:{step}"), user=user)
    return [with_details(row, _details(xml))]


def with_details(job: JobStatus, found: Details) -> JobStatus:
    """Return the row with its job's details."""
    return replace(job, **{name: getattr(found, name) for name in found.__struct_fields__})


def log_path(job: JobStatus, stream: Stream) -> str:
    """Return the path of a task's log. In a folder, whose path ends in a slash here, Grid Engine names the file."""
    path, letter = (job.stderr, "e") if stream == "err" and job.stderr else (job.stdout, "o")
    index = str(job.tasks.first) if job.tasks else ""
    if path.endswith("/"):
        return f"{path}{job.name}.{letter}{job.id}{f'.{index}' * bool(index)}"
    values = {"JOB_ID": job.id, "JOB_NAME": job.name, "TASK_ID": index or "undefined", "USER": job.user}
    values["HOSTNAME"] = job.hosts
    return re.sub(rf"\$({'|'.join(values)})", lambda found: values[found[1]], path)


def nodes(reply: Reply) -> list[ComputeNode]:
    """Return the hosts of `qhost -xml -q` that have a queue."""
    found = []
    for name, xml in re.findall(r"(?s)<host name='([^']*)'>(.*?)</host>", complete(reply, "qhost")):
        queues = {queue: named(inside, "queuevalue") for queue, inside in _queues(xml)}
        usable = [each for each in queues.values() if not re.search("[dDuEcoCsS]", each.get("state_string", ""))]
        used = sum(int(each.get("slots_used", 0)) for each in queues.values())
        cpus = max((int(each.get("slots", 0)) for each in queues.values()), default=0)  # queues share a host's cores
        values = named(xml, "hostvalue")
        memory, taken = (mebibytes(values.get(key, "")) or 0 for key in ("mem_total", "mem_used"))
        state = "down" if not usable else "idle" if not used else "mixed" if used < cpus else "busy"
        free_cpus, free_memory = (max(0, cpus - used), memory - taken) if usable else (0, 0)
        found += [
            ComputeNode(
                name=name, queues=tuple(queues), state=state, cpus=cpus, free_cpus=free_cpus, memory=memory,
                free_memory=free_memory,
            )
        ] * bool(queues)  # fmt: skip
    return found


def _queues(host: str) -> list[tuple[str, str]]:
    return re.findall(r"(?s)<queue name='([^']*)'>(.*?)</queue>", host)
