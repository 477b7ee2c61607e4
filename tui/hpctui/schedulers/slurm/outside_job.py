"""Rebuilding a job that was submitted with plain sbatch, from its script and the command line in accounting.

That line has lost its quotes, and the job's environment is not kept. Where either could matter, there is a doubt.
"""

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.job import JobStatus
from hpctui.model.shell import Exchange, quote, words
from hpctui.model.spec import JobSpec
from hpctui.model.text import printable
from hpctui.schedulers.native import read_script
from hpctui.schedulers.resubmission import Resubmission, recorded_request
from hpctui.schedulers.slurm import records
from hpctui.schedulers.slurm.commands import SACCT, slurm_command
from hpctui.schedulers.slurm.request import (
    NEXT_COMPONENT,
    SBATCH_PREFIX,
    flag_names,
    flag_values,
    option,
    script_directives,
    without_flags,
)
from hpctui.schedulers.slurm.scripts import READERS
from hpctui.schedulers.slurm.submit_line import SubmitLine

_ONCE_ONLY = {
    "--chdir", "--clusters", "--dependency", "--hold", "--ignore-pbs", "--job-name", "--parsable", "--quiet", "-Q",
    "--verbose", "-v", "--wait", "--wrap",
}  # fmt: skip
"""The options that have done their work, or whose effect is taken from the job's record."""
_SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".sl", ".job")
_WRAPPED = re.compile(r"#!/bin/sh\n# This script was created by sbatch --wrap\.\n\n(.*?)\n*", re.DOTALL)
_SET_IN_JOBS = re.compile(r"SLURM.*|(CUDA|ROCR)_VISIBLE_DEVICES|TMPDIR|ENVIRONMENT|BASH_.*|OPT(ARG|IND)|REPLY|_")


def submit_record(job: JobStatus) -> Exchange[tuple[str, str]]:
    """Ask for the job's QOS and command line, which are empty if accounting lacks them. It may be seconds behind."""
    task = job.raw_id if job.raw_id and job.size == 1 else job.id
    query = f"{SACCT} --duplicates -nXp --delimiter=$'\\x1e' -o Submit,QOS,SubmitLine -j {quote(task)}"
    reply = yield slurm_command(
        f"for pause in 0 1 2 3; do sleep $pause; found=$({query}) || exit\n"
        f'[[ $found == *{job.submitted}* ]] && break; done; printf %s "$found"'
    )
    found = re.search(rf"(?m)^{job.submitted}\x1e(.*?)\x1e((?s:.*?))\x1e$", reply.text)
    return (found[1], found[2]) if found else ("", "")


def rebuild(job: JobStatus, script: str, qos: str, line: str) -> Exchange[Resubmission]:
    """Return what repeats the job that this command line submitted."""
    path = ""
    if wrapped := _WRAPPED.fullmatch(script):
        command = SubmitLine.parse(re.sub(rf" --wrap?[ =]{re.escape(wrapped[1])}\n*", "", line), lambda _: False)
    else:
        paths = yield from _scripts_among(job, line.split(" ")[1:])
        command = SubmitLine.parse(line, paths.__contains__)
        path = printable(paths.get(command.script, ""))
    if command.script == ":" or any(re.search(r" :( |$)", value or "") for _, value in command.options):
        raise Refused(f"the components of a heterogeneous job cannot be taken from its command line: {line}")
    given = [_directive(name, value) for name, value in command.options]
    options = flag_values([*script_directives(script), *given])
    dependency = options.get("--dependency", "")

    dropped = _ONCE_ONLY | ({"--begin", "-b"} if job.started else set())
    added = [each for each in given if dropped.isdisjoint(flag_names([each]))]
    added += [_directive("--job-name", printable(job.name))] + ["--dependency=singleton"] * ("singleton" in dependency)
    text = _with_directives(script, added, dropped | flag_names(added))

    imported = read_script(text, "slurm", SBATCH_PREFIX, READERS)
    in_script = imported.spec if imported else JobSpec()
    request = replace(
        recorded_request(job, in_script), script=path or None, qos=qos or None, args=tuple(command.arguments) or {}
    )
    if not in_script.memory:
        request = replace(request, memory=None)  # it goes by CPUs or GPUs, which may be spread over the nodes anew
    doubts = [*_quoting_doubts(command, script, wrapped=bool(wrapped)), *_option_doubts(job, options, script)]
    if unknown := (yield from _unknown_variables(script, options.get("--export", "ALL"))):
        doubts.append(
            f"it uses {', '.join(f'${name}' for name in unknown)}, and Slurm does not keep a job's environment"
        )
    return Resubmission(text, request, line, () if "?" in dependency else records.parents(dependency), tuple(doubts))


def _scripts_among(job: JobStatus, candidates: list[str]) -> Exchange[dict[str, str]]:
    """Ask which of these words may name the job's script, with their full paths. The controller knows for a while."""
    paths = [word for word in candidates if word and not word.startswith("-")][:200]
    reply = yield slurm_command(
        f"squeue --all -h -t all -j {quote(job.raw_id or job.id)} -o %o | head -n 1; echo; cd {quote(job.workdir)} &&\n"
        f'for word in {words(paths)}; do [[ -f $word && $(head -c 2 -- "$word") == \'#!\' ]] && echo "$word"; done'
    )
    known, *files = reply.text.split("\n")
    if known.startswith("/"):
        return {word: known for word in paths if posixpath.basename(word) == posixpath.basename(known)}
    found = [word for word in paths if word in files or posixpath.basename(word) == job.name]
    found = found or [word for word in paths if word.endswith(_SCRIPT_SUFFIXES)]  # its file is gone
    return {word: posixpath.join(job.workdir, word) for word in found}


def _directive(name: str, value: str | None) -> str:
    if value is None:
        return name
    if "\n" in value:
        raise Refused(f"its option {name} has a line break, so it cannot be repeated")
    return name + value if name == "-k" else option(name, value)


def _with_directives(script: str, added: list[str], removed: set[str]) -> str:
    """Return the script with directives added to its first component, and without those of the `removed` flags."""
    lines = script.split("\n")
    ends = (at for at, line in enumerate(lines) if re.match(r"\s*[^#\s]", line) or NEXT_COMPONENT.match(line))
    end = next(ends, len(lines))
    kept = without_flags(lines[:end], removed)
    return "\n".join([*kept, *(f"{SBATCH_PREFIX} {each}" for each in added), *lines[end:]])


def _quoting_doubts(command: SubmitLine, script: str, *, wrapped: bool) -> Iterator[str]:
    """Yield the signs that the line's words are not the ones that were typed."""
    spaced = [name for name, value in command.options if " " in (value or "")]
    if spaced and not command.script and not wrapped:
        yield f"it is not known where the value of {spaced[-1]} ends, and whether arguments follow it"
    if len(command.arguments) > 1:
        used = [int(number) for number in re.findall(r"\$\{?([1-9][0-9]?)", script)]
        too_many = used and max(used) < len(command.arguments) and not re.search(r"\$\{?[@*#]|shift|getopts", script)
        if too_many or any(not word or re.search(r"""[\s;&|<>()'"`$\\]""", word) for word in command.arguments):
            yield "some of its arguments seem to have been one, in quotes, which Slurm does not keep"


def _option_doubts(job: JobStatus, options: dict[str, str], script: str) -> Iterator[str]:
    """Yield the doubts about options whose effect cannot be repeated."""
    if "--export-file" in options:
        yield "the variables of --export-file may have changed"
    if bare := [
        name for name in options.get("--export", "").split(",") if re.fullmatch(r"(?!(ALL|NONE|NIL)$)\w+", name)
    ]:
        yield f"{', '.join(bare)} had the value of the shell that ran sbatch, and would get that of your login"
    if "--chdir" in options and "SLURM_SUBMIT_DIR" in script:
        yield f"$SLURM_SUBMIT_DIR would be {job.workdir}, as the folder in which sbatch ran is not known"
    if "?" in options.get("--dependency", "") and not job.started:
        yield f"it would not wait for {options['--dependency']}"
    if "--ignore-pbs" not in options and re.search(r"(?m)^#(PBS|BSUB)\s", script):
        yield "its #PBS or #BSUB lines would not count"


def _unknown_variables(script: str, export: str) -> Exchange[list[str]]:
    """Ask which of the variables that the script reads are not set in a login either.

    They may have come from the shell that ran sbatch, as in `SEED=3 sbatch job.sh`.
    """
    if "ALL" not in export.upper().split(",") or not (names := variables_read(script, export)):
        return []
    reply = yield slurm_command(f"for _name in {words(names)}; do [[ ${{!_name+set}} ]] || echo $_name; done")
    return reply.text.split()


def variables_read(script: str, export: str) -> list[str]:
    """Return the variables that a shell script seems to read, and that neither it, `--export` nor Slurm sets."""
    code = re.sub(r"(?m)^\s*#.*", "", script)
    code = re.sub(r"""("(?:\\.|[^"\\])*")|'[^']*'""", lambda match: match[1] or "''", code, flags=re.DOTALL)
    read = set(re.findall(r"(?<!\\)\$\{?([A-Za-z_]\w*)", code, re.ASCII))
    # `X=${X:-1}` and `echo x=$x` set nothing that they do not read first.
    assignments = re.findall(r"""(?m)(?:^|[\s;(])(\w+)(?:\[[^]]*])?\+?=(?!"?\$\{?\1\b)""", code)
    setters = re.findall(r"\b(?:for|select|read|readarray|mapfile|getopts|local|declare|printf -v)\b([^\n;<$]*)", code)
    known = {*assignments, *re.findall(r"\w+", " ".join(setters)), *re.findall(r"(?:^|,)(\w+)", export)}
    return sorted(name for name in read - known if not _SET_IN_JOBS.fullmatch(name))
