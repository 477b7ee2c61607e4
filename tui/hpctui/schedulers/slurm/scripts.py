"""Reading the directives of a user's Slurm script as job keys."""

import posixpath
import re

from hpctui.model.units import Duration, Gpus, Memory
from hpctui.schedulers.native import (
    FlagReader,
    count_reader,
    read_array,
    read_hold,
    text_reader,
)
from hpctui.schedulers.slurm.times import parse_seconds

LONG_FLAGS = {
    "-A": "--account", "-a": "--array", "-C": "--constraint", "-c": "--cpus-per-task", "-D": "--chdir",
    "-d": "--dependency", "-e": "--error", "-G": "--gpus", "-H": "--hold", "-i": "--input", "-J": "--job-name",
    "-M": "--clusters", "-m": "--distribution", "-N": "--nodes", "-n": "--ntasks", "-o": "--output",
    "-p": "--partition", "-q": "--qos", "-S": "--core-spec", "-t": "--time", "-W": "--wait",
}  # fmt: skip


def _time(value: str) -> dict[str, Duration]:
    return {"time": Duration.parse(f"{parse_seconds(value)}s")}


def _gres(value: str) -> dict[str, Gpus]:
    if not value.startswith("gpu:"):
        raise ValueError(value)
    return {"gpus": Gpus.parse(value.removeprefix("gpu:"))}


def _mail(value: str) -> dict[str, tuple[str, ...]]:
    events = tuple(value.lower().split(","))
    if not set(events) <= {"begin", "end", "fail"}:
        raise ValueError(value)
    return {"email_on": events}


def _folder(value: str) -> dict[str, str]:
    if re.search(r"[$%~]", value):  # `cwd` would not take these as Slurm does
        raise ValueError(value)
    return {} if posixpath.normpath(value) == "." else {"cwd": value}


READERS: dict[str, FlagReader] = {
    "--job-name": text_reader("name"),
    "--partition": text_reader("queue"),
    "--account": text_reader("account"),
    "--qos": text_reader("qos"),
    "--mail-user": lambda value: {"email": value, "email_on": ()},  # an address alone gets no mail
    "--mail-type": _mail,
    "--time": _time,
    "--mem": lambda value: {"memory": Memory.parse(value)},
    "--nodes": count_reader("nodes"),
    "--ntasks": count_reader("tasks"),
    "--ntasks-per-node": count_reader("tasks_per_node"),
    "--cpus-per-task": count_reader("cpus"),
    "--gres": _gres,
    "--array": lambda value: read_array(re.sub(r"^\[(.*)\]", r"\1", value)),
    "--chdir": _folder,
    "--hold": read_hold,
}
READERS |= {name[:end]: READERS[name] for name, least in (("--array", 4), ("--chdir", 4)) for end in range(least, 7)}
READERS |= {short: READERS[long] for short, long in LONG_FLAGS.items() if long in READERS}
