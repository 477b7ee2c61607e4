"""Reading a user's own submit file."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from hpctui.model.indices import Array
from hpctui.model.run import Plan
from hpctui.model.shell import quote, quote_except
from hpctui.model.spec import JobSpec
from hpctui.model.units import Gpus, Memory
from hpctui.schedulers.htcondor.options import NAME, CondorOptions, command, options_of
from hpctui.schedulers.native import FlagReader, count_reader, text_reader
from hpctui.schedulers.writer import ImportedScript

QUEUE = re.compile(r"queue\b(?!\s*=)\s*(.*)", re.IGNORECASE)
_ITEMS = re.compile(r"(?:1\s+)?(?:([A-Za-z_]\w*)\s+)?in\s*(?:\(([^()$]*)\)|([^()$\[]+))", re.IGNORECASE)
_STATEMENT = re.compile(r"(include|use|error|warning)\b.*:|(if|elif|else|endif)\b(?!.*\bthen\b)", re.IGNORECASE)
_MACRO = re.compile(r"\$\(([\w.]+)\)")
_INDEX = "\0"


def _memory(value: str) -> dict[str, Memory]:
    if not (memory := Memory.parse(value)):
        raise ValueError(value)
    return {"memory": memory}


_READERS: dict[str, FlagReader] = {
    "request_cpus": count_reader("cpus"),
    "request_memory": _memory,
    "request_gpus": lambda value: {"gpus": Gpus.parse(str(int(value)))},
    "accounting_group": text_reader("account"),
    "priority": lambda value: {"priority": int(value)},
    "hold": lambda value: {"hold": {"true": True, "false": False}[value.lower()]},
}


def read(source: str, *, transfers: bool = False) -> ImportedScript | None:
    """Parse a submit file into a job, or return None if the text is not one.

    What hpctui cannot track stays among the directives, where it is refused with the reason. `transfers` says that
    files are transferred although the submit file does not ask for it.
    """
    lines = list(statements(source).values())
    at = next((at for at, line in enumerate(lines) if QUEUE.fullmatch(line)), 0)
    if not at or not all(command(line) or _STATEMENT.match(line) for line in lines[:at]):
        return None
    size, rest = _tasks(lines[at:])
    lines = [*lines[:at], *rest]
    given = CondorOptions(tuple(lines)).commands
    # A command that another one uses as a macro must stay a command.
    used = {name.lower() for line in lines for name in re.findall(r"\$\w*\(([\w.]+)", line)}
    keys: dict[str, Any] = {"array": Array(f"0-{size - 1}")} if size > 1 else {}
    options: dict[str, Any] = {}
    taken = set()
    for name in (given.keys() & _READERS.keys()) - used:
        with suppress(KeyError, ValueError):
            keys |= _READERS[name](_expanded(given[name], given))
            taken.add(name)
    if (getenv := given.get("getenv", "false").lower()) in ("true", "false"):
        options["getenv"] = getenv == "true"
        taken.add("getenv")

    arguments = '"$@"'  # HTCondor then expands and splits them
    with suppress(ValueError):
        if "arguments" not in used and "args" not in given:
            arguments = _arguments(given.get("arguments", ""), given, "${HPCTUI_INDEX}" if size > 1 else "0")
            taken.add("arguments")
    try:
        program = _expanded(given.get("executable", "$"), given)
        lines = [re.sub(r"(?i)\$\(executable\)", lambda _: given["executable"], line) for line in lines]
        taken |= {"executable", "transfer_executable"}
    except ValueError:
        program = "false"
        lines += [] if "executable" in given else ["executable ="]
    sent = given.get("transfer_executable", "true").lower() != "false"
    if sent := sent and (transfers or CondorOptions(tuple(lines)).transfers):
        options["transfer_input"] = [program]
    if kept := [line for line in lines if (command(line) or ("",))[0] not in taken]:
        options["directives"] = kept
    spec = JobSpec(run=_body(program, arguments, sent=sent), native={NAME: options}, **keys)
    return ImportedScript(given.get("batch_name", "").strip('"') or None, spec, tuple(lines))


def inlined(plan: Plan) -> Plan:
    """Return the plan with each job whose `script` is a submit file changed to run that file's program."""
    jobs = dict(plan.workflow.jobs)
    for name, spec in jobs.items():
        options = options_of(spec)
        if spec.script and (native := read(plan.workflow.scripts[spec.script], transfers=options.transfers)):
            inputs = dict.fromkeys([*(options.transfer_input or ()), *(options_of(native.spec).transfer_input or ())])
            own = spec.native.get(NAME, {}) | ({"transfer_input": list(inputs)} if inputs else {})
            jobs[name] = replace(spec, script=None, run=native.spec.run, native=spec.native | {NAME: own})
    return replace(plan, workflow=replace(plan.workflow, jobs=jobs))


def statements(source: str) -> dict[int, str]:
    """Return the file's lines by their numbers, without comments and with continued lines joined."""
    found: dict[int, str] = {}
    first, so_far = 0, ""
    for number, line in enumerate(map(str.strip, f"{source.expandtabs(1)}\n".split("\n")), 1):
        if not line.startswith("#"):
            first, so_far = first or number, so_far + line.removesuffix("\\")
            if not line.endswith("\\"):
                found |= {first: so_far.strip()} if so_far.strip() else {}
                first, so_far = 0, ""
    return found


def _tasks(last: list[str]) -> tuple[int, list[str]]:
    """The number of tasks that the lines from the first `queue` on ask for, and the commands that replace them."""
    what = " ".join(last)[len("queue") :].strip()
    if re.fullmatch(r"([1-9][0-9]{0,5})?", what):
        return int(what or 1), []
    if (listed := _ITEMS.fullmatch(what)) and (listed[2] or len(last) == 1):
        items = (listed[2] or listed[3]).replace(",", " ").split()
        if items:
            name = listed[1] or "Item"
            return len(items), [f"{name}_list = {', '.join(items)}", f"{name} = $CHOICE(Process, {name}_list)"]
    return 1, [line for line in last if QUEUE.fullmatch(line)]


def _expanded(value: str, macros: Mapping[str, str]) -> str:
    """The value with its macros expanded. Raises ValueError if it holds a macro that only HTCondor can expand."""
    for _ in range(100):  # a macro may name itself
        value = _MACRO.sub(lambda match: macros.get(match[1].lower(), match[0]), value, count=1)
    if "$" in value:
        raise ValueError(value)
    return value


def _arguments(value: str, macros: Mapping[str, str], index: str) -> str:
    """The `arguments` value as shell words.

    Inside double quotes, single quotes group words, and a doubled quote of either kind is a literal one.
    """
    value = _expanded(value, {**macros, "process": _INDEX, "procid": _INDEX})
    if value.startswith('"'):
        word = r"(?:[^\s'\"]|\"\"|'(?:[^'\"]|''|\"\")*+')++"
        if not value.endswith('"') or re.sub(word, "", value[1:-1]).strip():
            raise ValueError(value)
        found = (each.replace('""', '"') for each in re.findall(word, value[1:-1]))
        parts = [re.sub(r"'((?:[^']|'')*)'", lambda match: match[1].replace("''", "'"), each) for each in found]
    elif '"' in value:
        raise ValueError(value)
    else:
        parts = value.split()
    return " ".join(quote_except(part.replace(_INDEX, index)) for part in parts)


def _body(program: str, arguments: str, *, sent: bool) -> str:
    path = quote(program if "/" in program else f"./{program}")
    if not sent:
        return f"exec {path} {arguments}".rstrip() + "\n"
    copy = quote(f"./{posixpath.basename(program)}")
    return (
        f"hpctui_program={path}\n"
        f'if [[ . -ef $_CONDOR_SCRATCH_DIR ]]; then hpctui_program={copy}; chmod +x "$hpctui_program"; fi\n'
        + f'exec "$hpctui_program" {arguments}'.rstrip()
        + "\n"
    )
