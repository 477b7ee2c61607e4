"""Reading the limits of Slurm's partitions, QOS and associations."""

import re
from collections.abc import Iterator
from contextlib import suppress

from hpctui.model.capacity import Ceiling, CeilingRule
from hpctui.model.units import Memory
from hpctui.schedulers.slurm.times import parse_seconds

# The database is asked beside the controller. It may be down, or hidden; then its limits are not known.
QUERY = """cat <(scontrol --all --oneliner show partition; echo =; sinfo --all -h -e -o '%R|%m'; echo =) <(
timeout 5 sacctmgr -nP show qos format=name,maxwall,maxsubmitpu,maxtres,maxtrespernode && echo = &&
timeout 5 sacctmgr -nP show associations user="$(id -un)" format=account,partition,qos,defaultqos,maxwall,maxsubmit)"""


def rules(reply: str, config: str) -> Iterator[CeilingRule]:
    """Parse the reply to `QUERY`. `config` is that of `scontrol show config`."""
    partitions, sizes, listed_qos, associations = (*re.split(r"(?m)^=\n", reply), "", "", "")[:4]
    yield CeilingRule(Ceiling(kills_shell=bool(re.search("(?i)OverMemoryKill|OOMKillStep", config))))
    defaults = set[str]()
    for account, queue, allowed, default, time, jobs in _rows(associations, 6):
        defaults.add(default or ("normal" if "," in allowed else allowed))
        ceiling = Ceiling(_seconds(time), jobs=_number(jobs))
        yield CeilingRule(ceiling, (queue, "") if queue else None, accounts=(account, ""))
    by_qos = {
        name: Ceiling(_seconds(time), _memory(f"{per_job},{per_node}"), _number(jobs))
        for name, time, jobs, per_job, per_node in _rows(listed_qos, 5)
    }
    yield from (CeilingRule(ceiling, qos=(name, *[""] * (name in defaults))) for name, ceiling in by_qos.items())
    for line in partitions.splitlines():
        values = dict(re.findall(r"(\w+)=(\S*)", line))
        name = values.get("PartitionName", "")
        queues = (name, *[""] * (values.get("Default") == "YES"))
        largest = max((_number(size) for queue, size in _rows(sizes, 2) if queue == name), default=0)
        yield CeilingRule(Ceiling(_seconds(values.get("MaxTime", "")), largest), queues)
        yield CeilingRule(Ceiling(memory=_number(values.get("MaxMemPerNode", ""))), queues)
        yield CeilingRule(by_qos.get(values.get("QoS", ""), Ceiling()), queues)


def _rows(text: str, width: int) -> list[list[str]]:
    return [row for line in text.splitlines() if len(row := line.split("|")) == width]


def _number(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else 0


def _seconds(text: str) -> int:
    with suppress(ValueError, OverflowError):
        return parse_seconds(text)
    return 0


def _memory(tres: str) -> int:
    return min((int(Memory.parse(each)) for each in re.findall(r"\bmem=([0-9]{1,15}[KMGT]?)\b", tres)), default=0)
