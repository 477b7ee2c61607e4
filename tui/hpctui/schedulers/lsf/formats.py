"""Parsing the output formats of bjobs and bhist into records with the field names of `bjobs -o`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

LsfRecord = dict[str, str]
"""The fields of one job or table row, as text."""

FIELDS = (
    "jobid jobindex job_name stat user queue proj_name min_req_proc slots exec_host submit_time start_time "
    "estimated_start_time finish_time run_time runtimelimit memlimit exit_code exit_reason pend_reason dependency "
    "sub_cwd exec_cwd output_file error_file max_mem cpu_used command"
)

NO_JOBS_FOUND = re.compile(r"(?m)^(No (unfinished |matching )?job found|Job <[0-9\[\]]+> is not found)")
_HEAD = re.compile(
    r"Job(?: Id)? <(?P<JOBID>[0-9]+)(?:\[(?P<JOBINDEX>[0-9]+)\])?>, ?(?:Job ?Name ?<(?P<JOB_NAME>.*?)>, ?)?"
    r"User ?<(?P<USER>[^>]*)>, ?Project ?<(?P<PROJ_NAME>[^>]*)>(?P<rest>.*?)Command ?<(?P<COMMAND>.*)>"
)
_EVENT = re.compile(r"^\w{3} (\w{3} +[0-9]+ [0-9:]{8}(?: [0-9]{4})?): (.*)", re.MULTILINE)
_LABELS = {
    "STAT": "Status",
    "QUEUE": "Queue",
    "SUB_CWD": ", CWD",
    "EXEC_CWD": "Execution CWD",
    "OUTPUT_FILE": r"Output File(?: \(overwrite\))?",
    "ERROR_FILE": r"Error File(?: \(overwrite\))?",
    "DEPENDENCY": "Dependency Condition",
    "RESREQ": "Requested Resources",
}
# A space at a fold is lost, so none is relied on.
_VALUES = {key: re.compile(label.replace(" ", " ?") + r" ?<(.*?)>(?=[,;]|$)") for key, label in _LABELS.items()}
_OUTCOME = ("STAT", "FINISH_TIME", "EXIT_CODE", "EXIT_REASON")


class _JsonReply(msgspec.Struct):
    RECORDS: list[LsfRecord]


def from_json(text: str) -> list[LsfRecord] | None:
    """Parse the output of `bjobs -json`, or return None if it is incomplete. Notices may come before it."""
    whole = re.search(r'^\{\s*"COMMAND".*^\}', text, re.MULTILINE | re.DOTALL)
    if not whole:
        return None
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(whole[0], type=_JsonReply).RECORDS
    # One badly escaped value must not hide the other jobs. Each field has a line of its own.
    records = re.findall(r"^ +\{$(.*?)^ +\},?$", whole[0], re.MULTILINE | re.DOTALL)
    return [dict(_json_fields(record)) for record in records] or None


def _json_fields(record: str) -> Iterator[tuple[str, str]]:
    for key, value in re.findall(r'^ +"([A-Z_]+)": ?"(.*)",?$', record, re.MULTILINE):
        with suppress(ValueError):
            value = json.loads(f'"{value}"', strict=False)
        yield key, value


def from_long(text: str) -> list[LsfRecord]:
    """Parse the output of `-l`, which folds its lines in mid-word, or of `-UF`.

    An unreadable record comes back empty.
    """
    indent = 21 if re.search(r"\n {21,25}\S", text) else 26  # versions differ
    unfolded = text.replace("\n" + " " * indent, "")
    return [_long_record(each) for each in re.split(r"(?m)^(?=Job(?: Id)? <[0-9\[\]]+>,)", unfolded)[1:]]


def _long_record(text: str) -> LsfRecord:
    if not (head := _HEAD.match(text)):
        return {}
    record = head.groupdict("")
    record |= _labelled(record.pop("rest"))
    status, body = record.get("STAT"), text[head.end() :]
    record["COMMAND"] = re.split(r">, ?(?:Share group|Job Description|Esub)", record["COMMAND"])[0]
    events = _EVENT.findall(body)
    if sum(event.startswith("Submitted") for _, event in events) > 1:  # it ran together with the next job's
        return {}
    for time, event in events:
        _apply_event(record, time, event)
    if status:
        record["STAT"] = status
    if reasons := re.search(r"PENDING REASONS:\s*(.*?)(?:\n\s*\n|\Z)", body, re.DOTALL):
        record["PEND_REASON"] = " ".join(reasons[1].split())
    if peak := re.search(r"MAX MEM: ([0-9.]+ \w+)", body):
        record["MAX_MEM"] = peak[1]
    for names, values in re.findall(r"(?m)^ ((?:[A-Z]+LIMIT *)+)\n(.*)", body):
        limits = dict(zip(names.split(), re.findall(r"(?<!\S)[0-9.]+ (?:min|[KMGT])\b", values), strict=False))
        record |= {name.replace("RUN", "RUNTIME"): value for name, value in limits.items()}
    return record


def _labelled(text: str) -> LsfRecord:
    return {key: found[1] for key, pattern in _VALUES.items() if (found := pattern.search(text))}


def _apply_event(record: LsfRecord, time: str, event: str) -> None:
    """Update the record with one event.

    bhist gives no state, only events, and a requeued job has more of them after an end.
    """
    event = re.sub(r"^\[[0-9]+\] ", "", event)
    if event.startswith("Submitted"):
        record |= _labelled(event) | {"SUBMIT_TIME": time, "STAT": "PEND"}
        slots = re.search(r", ?([0-9]+) ?(?:Processors|Task)", event)
        record["MIN_REQ_PROC"] = slots[1] if slots else "1"
    elif re.match(r"(?i)(started|dispatched)\b|Running with", event):
        if not event.startswith("Running"):
            hosts = re.search(r"(?:<[^>]*> ?)+", event)
            _forget(record, *_OUTCOME)
            record |= {"START_TIME": time, "EXEC_HOST": ":".join(re.findall("<(.*?)>", hosts[0] if hosts else ""))}
        record |= _labelled(event) | {"STAT": "RUN"}
    elif event.startswith("Pending"):
        _forget(record, *_OUTCOME, "START_TIME", "EXEC_HOST")
        record["STAT"] = "PEND"
    elif killer := re.match(r"Signal <KILL> requested by .*<(.*)>", event):
        record["EXIT_REASON"] = "TERM_OWNER" if killer[1] == record["USER"] else "TERM_ADMIN"
    elif event.startswith(("Done successfully", "Exited", "Completed <")):
        good = event.startswith(("Done", "Completed <done>"))
        record |= {"STAT": "DONE" if good else "EXIT", "FINISH_TIME": time}
        if code := re.match(r"Exited (?:with exit code|by (?:LSF )?(signal)) ([0-9]+)", event):
            record["EXIT_CODE"] = str(int(code[2]) + 128 * bool(code[1]))
        if cpu := re.search(r"CPU time used is ([0-9.]+)", event):
            record["CPU_USED"] = cpu[1]
        if ending := re.search(r"TERM_[A-Z_]+(: [^.;]*)?", event):
            record["EXIT_REASON"] = ending[0]


def _forget(record: LsfRecord, *keys: str) -> None:
    for key in keys:
        record.pop(key, None)


def table(text: str, first: str) -> list[LsfRecord]:
    """Parse the rows under the heading that starts with `first`, by column name."""
    heading, *rows = (line.split() for line in [*text[max(0, text.find(first)) :].splitlines(), ""])
    return [dict(zip(heading, row, strict=False)) for row in rows if row] if first in heading else []
