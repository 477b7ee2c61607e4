"""Recorded OpenPBS replies in the form that the adapter asks for, and invented Torque ones."""

import base64
import json
import re

from hpctui.model.shell import Reply
from tests.support.replay import TESTS, reply

RECORDED = TESTS / "recorded" / "openpbs"


def case(name):
    return json.loads((RECORDED / f"{name}.json").read_text())


def exact(name):
    """The recorded bytes."""
    data = case(name)
    stdout = base64.b64decode(data["stdout_base64"]) if "stdout_base64" in data else data["stdout"].encode()
    return Reply(data["exit"], stdout, data["stderr"].encode())


def jobs_of(name):
    return json.loads(case(name)["stdout"]).get("Jobs", {})


def dsv(jobs):
    """Jobs of `-F json` as `-F dsv` prints them; a test compares this with a queue that was recorded both ways."""
    lines = []
    for job_id, attributes in jobs.items():
        fields = {}
        for name, value in attributes.items():
            if name == "Variable_List" and isinstance(value, dict):
                fields[name] = ",".join(f"{variable}={text}" for variable, text in value.items())
            else:
                fields |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        escaped = (
            re.sub(r"([\\|])", r"\\\1", f"{name}={value}").replace("\n", "\\n") for name, value in fields.items()
        )
        lines.append("|".join([f"Job Id: {job_id}", *escaped]) + "\n")
    return "".join(lines)


def as_dsv(*names):
    """These cases' jobs, with the last one's exit code and stderr."""
    last = case(names[-1])
    return reply("".join(dsv(jobs_of(name)) for name in names), last["stderr"], last["exit"])


def jobs_in_text(text):
    """The jobs of a plain `qstat -f`, whose attributes are those of the other formats."""
    _, *records = re.split(r"(?m)^Job Id: ", re.sub(r"\n(\t| {8})", "", text))
    return {record.split()[0]: dict(re.findall(r"(?m)^    (\S+) = (.*)", record)) for record in records}


def xml(jobs):
    """Invented: Torque's `qstat -x`, after its documented format. Values go in raw, as Torque leaves them."""

    def element(name, value):
        inner = "".join(element(*each) for each in value.items()) if isinstance(value, dict) else value
        return f"<{name}>{inner}</{name}>"

    def nested(attributes):
        tree = {}
        for name, value in attributes.items():
            group, dot, part = name.partition(".")
            tree[group] = tree.get(group, {}) | {part: value} if dot else value
        return tree

    records = (element("Job", {"Job_Id": job_id} | nested(attributes)) for job_id, attributes in jobs.items())
    return reply(f'<?xml version="1.0"?>\n<Data>{"".join(records)}</Data>\n')


def torque_job(state, **attributes):
    """Invented."""
    usual = {"Job_Name": "fit", "Job_Owner": "alice@login", "queue": "batch", "server": "head", "ctime": 1700000000}
    begun = {"exec_host": "n1/0-3", "start_time": 1700000010} if state in "RE" or "exit_status" in attributes else {}
    return usual | {"job_state": state} | begun | attributes
