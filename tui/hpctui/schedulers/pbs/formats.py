"""qstat's listings as flat attributes: `{"Job_Id": ..., "Resource_List.mem": ...}`.

Neither JSON nor XML can be given to a real parser: one job's name, folder or environment makes the whole reply invalid.
"""

import html
import re

Attributes = dict[str, str]

_FIELD = re.compile(r"([\w.-]+)=((?:[^|\\]+|\\.)*)")
_MANGLED = re.compile(rb"\^[\x02-\x34](?:\^[\xc0-\xff]){1,3}")
_TAG = re.compile(r"<(/?)([\w.-]+)>([^<]*)")


def dsv(data: bytes) -> list[Attributes]:
    """Parse PBS's `-F dsv`, which has a line for each job. A line that is no record gives one without attributes."""
    # PBS takes the bytes of a UTF-8 character for control characters, and prints each as ^ and the byte plus 64.
    text = _MANGLED.sub(lambda found: bytes((byte - 64) % 256 for byte in found[0][1::2]), data).decode(
        errors="replace"
    )
    records = []
    for line in filter(str.strip, text.split("\n")):
        head, _, rest = line.partition("|")
        fields = [(name, _unescaped(value) if "\\" in value else value) for name, value in _FIELD.findall(rest)]
        job_id = head.removeprefix("Job Id: ")
        records.append(_record([*fields, ("Job_Id", job_id)]) if job_id != head else {})
    return records


def _record(fields: list[tuple[str, str]]) -> Attributes:
    """The fields as a record, which is empty if two jobs ran together.

    The first would otherwise get the state of the second.
    """
    record = dict(fields)
    return {} if len(record) < len(fields) and sum(name == "job_state" for name, _ in fields) > 1 else record


def _unescaped(value: str) -> str:
    return re.sub(r"\\([\\|n])", lambda found: "\n" if found[1] == "n" else found[1], value)


def xml(text: str, element: str) -> list[Attributes]:
    """Parse each `element` of Torque's XML. A value has byte 14 for `<`, and may have a bare `&`."""
    records = []
    for part in text.split(f"<{element}>")[1:]:
        body, closed, _ = part.partition(f"</{element}>")
        fields: list[tuple[str, str]] = []
        path: list[str] = []
        for closing, name, value in _TAG.findall(body) if closed else ():
            if closing:
                del path[-1:]
            else:
                path.append(name)
                fields.append((".".join(path), _entities(value).replace("\x0e", "<")))
        records.append(_record(fields))
    return records + [{}] * (text.count(f"</{element}>") - len(records))  # those that lost their start


def _entities(value: str) -> str:
    return re.sub(r"&(lt|gt|amp|quot|apos);", lambda found: html.unescape(found[0]), value) if "&" in value else value
