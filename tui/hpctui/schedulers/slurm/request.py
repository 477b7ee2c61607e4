"""A job as #SBATCH directives, and back."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Set
from functools import lru_cache
from typing import Any

from hpctui.model.run import Attempt, Plan
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec, NativeOptions
from hpctui.schedulers.native import (
    Flag,
    filter_directives,
    flags,
    read_script,
)
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.slurm.scripts import LONG_FLAGS
from hpctui.schedulers.slurm.times import format_time
from hpctui.schedulers.writer import ImportedScript

SBATCH_PREFIX = "#SBATCH"
NEXT_COMPONENT = re.compile(r"#SBATCH\s+(hetjob|packjob)\b", re.IGNORECASE)
"""Matches the line that ends a component of a heterogeneous job."""
_MEMORY = ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU")
_VARIABLES = {
    "--array": (),
    "--time": ("TIMELIMIT",),
    "--mem": _MEMORY,
    "--mem-per-cpu": _MEMORY,
    "--mem-per-gpu": _MEMORY,
}
CONFLICTING_FLAGS = {
    "memory": ("--mem", "--mem-per-cpu", "--mem-per-gpu"),
    "gpus": ("--gres", "--gpus", "--gpus-per-node", "--gpus-per-task"),
    "time": ("--time",), "nodes": ("--nodes",), "cpus": ("--cpus-per-task",), "queue": ("--partition",),
    "account": ("--account",), "qos": ("--qos",), "tasks_per_node": ("--ntasks-per-node",), "hold": ("--hold",),
}  # fmt: skip
"""For each job key, the flag that it becomes, followed by the flags that conflict with that one."""
_IRREVERSIBLE_FLAGS = {"--hold": "hold", "--gres": "gpus", "--mail-type": "email_on"}
"""Flags that no later directive can undo, with their job keys."""


def native_directives(spec: JobSpec) -> tuple[str, ...]:
    """Return the job's `slurm.directives`."""
    return spec.options("slurm", NativeOptions).directives


def flag_names(directives: list[str] | tuple[str, ...]) -> set[str]:
    """Return the long names of the flags in these directives."""
    return {_long_flag(flag.name) for flag in flags(directives)}


def flag_values(directives: Iterable[str]) -> dict[str, str]:
    """Return the value that counts, which is the last, of each flag in these directives, by its long name."""
    return {_long_flag(flag.name): flag.value for flag in flags(directives)}


def rival_flag(directives: Iterable[str], key: str) -> str | None:
    """Return the first flag among the directives that takes the place of the job key, if any."""
    given = flag_values(directives)
    if _other_resources(given.get("--gres", "")) == given.get("--gres"):
        del given["--gres"]
    return next((name for name in CONFLICTING_FLAGS[key] if name in given), None)


def _other_resources(gres: str) -> str:
    """The value of --gres without its GPUs."""
    return ",".join(part for part in gres.split(",") if not re.match(r"(gres[/:])?gpu(:|$)|none$", part, re.IGNORECASE))


def without_rivals(spec: JobSpec, keys: Collection[str]) -> JobSpec:
    """Return the job without the directives that would take the place of these keys. --gres loses only its GPUs."""
    rivals = {name for key in keys for name in CONFLICTING_FLAGS.get(key, ())}
    if not rivals & flag_names(native_directives(spec)):
        return spec

    def kept(flag: Flag) -> str:
        if (name := _long_flag(flag.name)) not in rivals:
            return flag.text
        return option(name, rest) if name == "--gres" and (rest := _other_resources(flag.value)) else ""

    return spec.with_directives("slurm", filter(None, map(kept, flags(native_directives(spec)))))


@lru_cache(256)
def _long_flag(name: str) -> str:
    """The full name of a short or abbreviated flag.

    sbatch takes any start of a long flag, such as `--arr`, and refuses one that is ambiguous.
    """
    starting = (long for long in LONG_FLAGS.values() if name.startswith("--") and long.startswith(name))
    return next(starting, LONG_FLAGS.get(name, name))


def directives(plan: Plan, attempt: Attempt, spec: JobSpec, dialect: ScriptDialect) -> list[str]:
    """Return the job's #SBATCH directives, without the prefix."""
    whole = plan.spec(attempt)
    native = flag_names(native_directives(whole))
    # Users cannot raise a job's priority, only lower that of the others.
    top = plan.workflow.top_priority
    logs = [dialect.native_log(plan, attempt, "\0", s).replace("%", "%%").replace("\0", "%a") for s in ("out", "err")]
    account = account_flag(plan.site)
    values: dict[str, Any] = {
        "--job-name": attempt.job if not (whole.script and "--job-name" in _script_flags(plan, whole.script)) else None,
        "--output": None if "--output" in native else logs[0],
        "--error": None if native & {"--output", "--error"} else logs[1],
        "--open-mode": "append" if appends(whole) else None,
        "--partition": spec.queue,
        account: None if account == "none" else spec.account,
        "--qos": spec.qos,
        "--time": spec.time and format_time(spec.time),
        "--mem": spec.memory if spec.memory != 0 else "0",
        "--nodes": spec.nodes,
        "--ntasks": spec.tasks,
        "--ntasks-per-node": spec.tasks_per_node,
        "--cpus-per-task": spec.cpus,
        "--gres": f"gpu:{spec.gpus}" if spec.gpus and spec.gpus.number else None,
        "--nice": top - (whole.priority or 0) or None,
        "--mail-user": spec.email,
        "--mail-type": ",".join((spec.email_on or ()) if "--mail-type" in native else whole.mail_events).upper()
        or None,
        "--array": attempt.tasks and f"{attempt.slots().with_step()}{f'%{whole.throttle}' if whole.throttle else ''}",
    }
    # Native directives win, also where they are a script's own and stand above ours.
    overridden = native - {"--mail-type"}
    rivalled = {key for key in CONFLICTING_FLAGS if native and rival_flag(native_directives(whole), key)}
    overridden |= {CONFLICTING_FLAGS[key][0] for key in rivalled}
    if "--nodes" in native and whole.tasks_per_node and whole.tasks == whole.tasks_per_node * (whole.nodes or 1):
        overridden.add("--ntasks")  # the task count was computed for another number of nodes
    folder = whole.script and "--output" not in native and _script_flags(plan, whole.script).get("--chdir")
    if folder:
        values["--chdir"] = "."  # our logs' paths are relative to it; `cwd` takes the job to the script's folder
    lines = [option(flag, str(value)) for flag, value in values.items() if value is not None and flag not in overridden]
    lines += ["--requeue" if whole.starts_again else "--no-requeue"] * whole.counts_tries
    lines += [*["--hold"] * bool(spec.hold), *native_directives(spec)]
    if folder and "--input" in native:
        lines.append(option("--input", posixpath.join(folder, flag_values(native_directives(whole))["--input"])))
    if "--gres" in native and "gpus" not in rivalled and whole.gpus and whole.gpus.number:
        # Only the last --gres counts.
        lines.append(option("--gres", f"gpu:{whole.gpus},{flag_values(native_directives(whole))['--gres']}"))
    return lines


def account_flag(site: Site) -> str:
    """Return the flag that takes the account at a site, or "none"."""
    return (site.account_flag or "--account").removesuffix("=")


def appends(spec: JobSpec) -> bool:
    """Whether we have a requeue keep the job's earlier output. With a log of its own, only `retry` asks for that."""
    native = flag_names(native_directives(spec))
    return "--open-mode" not in native and ("--output" not in native or spec.starts_again)


def as_by_hand(spec: JobSpec) -> JobSpec:
    """Return a script's job with Slurm's default log, unless it names another, in the folder in which it starts."""
    lines = list(native_directives(spec))
    if not spec.logs and "--output" not in flag_names(lines):
        lines.append(f"--output=slurm-{'%A_%a' if spec.indices else '%j'}.out")
    if spec.cwd and not spec.script:  # an imported script has lost its own line for that
        lines.append(option("--chdir", spec.cwd))
    return spec.with_directives("slurm", lines) if lines else spec


def own_header(own: ImportedScript, spec: JobSpec) -> Iterator[str]:
    """Yield the directives of a user's script, without those that the job's keys override and could not undo."""
    undone = {
        flag
        for flag, key in _IRREVERSIBLE_FLAGS.items()
        if getattr(own.spec, key) not in (None, (), getattr(spec, key))
    }
    kept = {flag.text for flag in flags(native_directives(spec))}
    undone |= {_long_flag(flag.name) for flag in flags(native_directives(own.spec)) if flag.text not in kept}
    return without_flags(own.header, undone)


def without_flags(lines: Iterable[str], names: Set[str]) -> Iterator[str]:
    """Yield a script's lines without the directives for the flags of these long names."""

    def split(line: str) -> list[str]:
        own = flags([line.removeprefix(SBATCH_PREFIX)]) if line.startswith(SBATCH_PREFIX) else []
        return [f"{SBATCH_PREFIX} {flag.text.strip()}" for flag in own]

    def keep(line: str) -> bool:
        return names.isdisjoint(flag_names([line.removeprefix(SBATCH_PREFIX)]))

    return filter_directives(lines, split, keep)


def script_directives(script: str) -> list[str]:
    """Return a script's directives, without their prefix."""
    imported = read_script(script, "slurm", SBATCH_PREFIX, {})
    return [line.removeprefix(SBATCH_PREFIX).strip() for line in (imported.header if imported else ())]


def _script_flags(plan: Plan, script: str) -> dict[str, str]:
    return flag_values(script_directives(plan.workflow.scripts[script]))


def option(flag: str, value: str) -> str:
    """Write a flag with its value, quoted as a directive needs it."""
    if not re.fullmatch(r"[\w@%+=:,./-]+", value, re.ASCII):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"{flag}={value}" if flag.startswith("--") else f"{flag} {value}"


def overriding_variables(names: set[str]) -> list[str]:
    """Return the SBATCH_ variables that would override these flags.

    They must be unset, because the environment wins over a script's directives.
    """
    suffixes = {
        suffix
        for name in names
        if re.fullmatch(r"--[a-z-]+", name)
        for suffix in _VARIABLES.get(name, (name[2:].upper().replace("-", "_"),))
    }
    return [f"SBATCH_{suffix}" for suffix in sorted(suffixes | {"ARRAY_INX", "WAIT"})]
