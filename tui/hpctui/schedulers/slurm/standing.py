"""Reading a user's limits, fair share, priorities and charges from Slurm."""

import re
from collections.abc import Iterator, Sequence

from hpctui.model.account import Charge, Limit, Standing
from hpctui.model.run import RUNS
from hpctui.model.units import Memory
from hpctui.schedulers.slurm.records import resources

QUERY = """me=$(id -un)
shares=$(sshare -nPU -o Account,FairShare); echo "$shares"; echo =
timeout 5 sacctmgr -nP show associations user="$me" format=qos; echo =
timeout 5 sacctmgr -nP show qos format=name,maxjobspu,maxsubmitpu,maxtrespu; echo =
scontrol show assoc_mgr users="$me" flags=assoc,qos"""
PRIORITY_PARTS = {"%A": "age", "%F": "fair share", "%J": "size", "%P": "queue", "%Q": "QOS", "%N": "nice"}
_KINDS = {
    "Jobs": "running jobs", "SubmitJobs": "queued jobs", "Wall": "hours", "TRES": "{} at once", "TRESMins": "{} hours",
    "TRESRunMins": "{} hours that running jobs have left",
}  # fmt: skip
_RESOURCES = {"cpu": "CPU", "mem": "GiB", "node": "node", "gres/gpu": "GPU"}
_SETTING = re.compile(r"\b(Grp|Max)(Jobs|SubmitJobs|Wall|TRES|TRESMins|TRESRunMins)(PJ|PN|PU|PA|)=(\S+)")
_AMOUNT = re.compile(r"(?:([^=,]+)=)?([0-9]+)(?:\(([0-9.]+)\))?")


def standing(reply: str) -> Standing:
    """Parse the reply to `QUERY`."""
    shares, allowed, per_user, state = (*re.split(r"(?m)^=\n", reply), "", "", "")[:4]
    fair_share = {name: float(share) for name, share in re.findall(r"(?m)^ *([^|\n]+)\|([0-9.]+)$", shares)}
    hidden = ["This site hides fair share, or has none"] * (not fair_share)
    hidden += ["This site hides your limits, or has none"] * ("UserName=" not in state)
    allowed_qos = set(re.findall(r"[^,\s]+", allowed))
    limits = list(_limits(state, allowed_qos))
    listed = {limit.scope for limit in limits}
    limits += (each for each in _unused_limits(per_user, allowed_qos) if state and each.scope not in listed)
    return Standing(limits, fair_share, "from 0 to 1; higher starts sooner", hidden)


def _limits(state: str, allowed_qos: set[str]) -> Iterator[Limit]:
    """Yield the limits of the user's associations, of the accounts above those, and of the QOS that they may use."""
    own = re.findall(
        r"Account=(\S+) UserName=([^\s(]+)\(.*\n(?:.*\n){0,3}?.*ParentAccount=\S*(?: Lineage=(\S+))?", state
    )
    users = {user for _, user, _ in own}
    accounts = {name for account, _, lineage in own for name in (account, "root", *lineage.split("/"))}
    scope = qos = ""
    for line in state.splitlines():
        if found := re.match(r"ClusterName=\S* Account=(\S+) UserName=(\S*) Partition=(\S*)", line):
            whose = "you in " * bool(found[2]) + f"account {found[1]}" + f", queue {found[3]}" * bool(found[3])
            scope = whose if found[1] in accounts else ""
        elif found := re.match(r"QOS=([^(]+)", line):
            scope = qos = f"QOS {found[1]}" if not allowed_qos or found[1] in allowed_qos else ""
        elif found := re.fullmatch(r" {6}([^\s=(]+)(\([0-9]+\))?", line):
            is_ours = qos and found[1] in (users if found[2] else accounts)
            scope = f"{'you' if found[2] else found[1]} in {qos}" if is_ours else ""
        for setting in _SETTING.finditer(line) if scope else ():
            yield from _amounts(scope, *setting.groups())


def _unused_limits(per_user: str, allowed_qos: set[str]) -> Iterator[Limit]:
    """Yield each QOS's limits on a user as unused. The controller lists those only once the user has a job there."""
    for name, *values in (line.split("|") for line in per_user.splitlines()):
        for kind, value in zip(("Jobs", "SubmitJobs", "TRES"), values, strict=False) if name in allowed_qos else ():
            in_mebibytes = re.sub(r"(?<=mem=)[0-9.]+[KMGT]", lambda found: f"{Memory.parse(found[0]):d}", value)
            unused = ",".join(f"{each}(0)" for each in in_mebibytes.split(","))
            yield from _amounts(f"you in QOS {name}", "Max", kind, "PU", unused)


def _amounts(scope: str, prefix: str, kind: str, suffix: str, values: str) -> Iterator[Limit]:
    for found in filter(None, map(_AMOUNT.fullmatch, values.split(","))):
        resource = found[1] or ""
        unit = (60 if "Mins" in kind or kind == "Wall" else 1) * (1024 if resource == "mem" else 1)
        word = _RESOURCES.get(resource, resource) + "s" * (kind == "TRES" and resource in ("cpu", "node", "gres/gpu"))
        name = _KINDS[kind].format(word).removesuffix(" at once" * (suffix in ("PJ", "PN")))
        name += {"PJ": " a job", "PN": " a node"}.get(suffix, "")
        used = None if found[3] is None else round(float(found[3]) / unit, 2)
        yield Limit(scope, name, round(int(found[2]) / unit, 2), used, f"{prefix}{kind}{suffix} {resource}".strip())


def limits_behind(reason: str, qos: str, account: str, limits: Sequence[Limit]) -> list[Limit]:
    """Return the limits that a pending job's reason, such as QOSMaxCpuPerUserLimit, may name."""
    words = reason.lower()
    resource = next((each for each in ("cpu", "mem", "node", "gres", "billing") if each in words), "")
    kind = "TRES" + "Run" * ("runm" in words) + "Mins" * ("minutes" in words) if resource else ""
    kind = kind or (
        "Wall" if "wall" in words else "SubmitJobs" if "submit" in words else "Jobs" if "job" in words else "?"
    )
    suffixes = {"perjob": "PJ", "pernode": "PN", "peruser": "PU", "peraccount": "PA"}
    suffix = next((short for long, short in suffixes.items() if long in words), "")
    native = f"{'Grp' if 'grp' in words else 'Max'}{kind}{suffix}"

    def fits(limit: Limit) -> bool:
        setting, _, of = limit.native.partition(" ")
        in_scope = limit.scope.endswith(f"QOS {qos}") or "QOS" not in limit.scope
        is_other_account = limit.scope.startswith("you in account") and f"account {account}" not in limit.scope
        is_kind = ("QOS" in limit.scope) != words.startswith("assoc") and setting == native and of.startswith(resource)
        return in_scope and is_kind and not is_other_account

    return list(filter(fits, limits))


def priority(reply: str) -> str:
    """Return sprio's total and `PRIORITY_PARTS` in words, without the parts that are 0; empty if it gave none."""
    if len(numbers := re.findall(r"-?[0-9]+", reply.partition("\n")[0])) <= len(PRIORITY_PARTS):
        return ""
    parts = zip(PRIORITY_PARTS.values(), numbers[1:], strict=False)
    named = ", ".join(f"{name} {number}" for name, number in parts if int(number))
    return ": ".join(filter(None, [numbers[0], named]))


def charges(fields: Sequence[str], now: int) -> Iterator[Charge]:
    """Parse sacct's Account, Start, End, AllocTRES and SubmitLine, of one record after the other."""
    for account, start, end, tres, line in zip(*[iter(fields)] * 5, strict=False):
        if start.isdecimal() and tres:
            _, cpus, gpus, _ = resources(tres)
            run = "".join(re.findall(rf"{RUNS}/([^/\s]+)/try[0-9]+/scripts/", line)[-1:])
            yield Charge(account.strip(), run, int(start), int(end) if end.isdecimal() else now, cpus or 0, gpus or 0)
