"""Reading and writing a run's folder on the cluster. docs/reliability.md describes its layout."""

import posixpath
import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from hpctui.model.errors import Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import Job
from hpctui.model.run import FORMAT, RUNS, Attempt, Plan, Run
from hpctui.model.scalar import from_json, to_json
from hpctui.model.shell import Command, Op, Reply, quote, quote_path, words
from hpctui.operations.records import Receipt, Records

_LISTING = "try*/plan.json try*/claims/* try*/revoked/* try*/cancelled/* try*/tasks/* try*/tasks/*/*"
_WORKDIRS = '"${XDG_STATE_HOME:-$HOME/.local/state}/hpctui/workdirs"'
"""On the cluster: each workdir that has had a run, so that another machine can find a run by its id."""
_LIST_WORKDIR = f"""list={_WORKDIRS}
while IFS= read -r folder; do [[ $folder == "$PWD" ]] && exit; done <"$list"
mkdir -p "${{list%/*}}" && pwd >>"$list"
"""


class Overtaken(Refused):
    """Another process added a plan first."""


class Unwritable(Refused):
    """No plan was added."""


def long_command(lines: Iterable[str], label: str, timeout: float = 120) -> Command:
    """Sends its text as data, which is faster, and in braces, so that half of it never runs."""
    return Command('eval "$(cat)"', timeout, "\n".join(["{ :", *lines, "}"]).encode(), label)


def find_workdir(workdir: str, *, create: bool) -> Op[str]:
    """Its absolute path. An unset variable in it is an error, rather than a surprising folder."""
    make = 'mkdir -p -- "$folder" && ' if create else ""
    script = f'set -u; folder={quote_path(workdir)}; {make}CDPATH= cd -- "$folder" && pwd -P'
    reply = yield Command(script, label=f"find {workdir}")
    if reply.code:
        raise Refused(f"the workdir {workdir} cannot be used: {re.sub('.*line [0-9]+: ', '', reply.complaint)}")
    return reply.text.removesuffix("\n")


def find_run(run: str, workdir: str) -> Op[str | None]:
    """The workdir that holds a run: this one, the current folder, or any that was used before."""
    script = f"""set -u
look() {{ [[ -e $1/{RUNS}/{run}/try1/plan.json ]] && CDPATH= cd -- "$1" && pwd -P && exit; }}
(look {quote_path(workdir)}) && exit
look .
while IFS= read -r folder; do look "$folder"; done <{_WORKDIRS}"""
    return (yield Command(script, label=f"look for {run}")).text.removesuffix("\n") or None


def folders_of(plan: Plan) -> list[str]:
    """Those that must exist before the plan is submitted, relative to the workdir."""
    own = [f"{plan.folder}/{name}" for name in ("scripts", "claims", "cancelled", "revoked")]
    tasks = [f"{plan.folder}/tasks/{attempt.token}" for attempt in plan.attempts]
    logs = {posixpath.dirname(plan.log(each, 0, "out")) for each in plan.attempts if plan.spec(each).keeps_logs}
    return [*own, *tasks, *sorted(logs)]


def make_folders(folders: Sequence[str]) -> list[str]:
    return [f"mkdir -p -- {words(folders[at : at + 200])}" for at in range(0, len(folders), 200)]


def commit_plan(run: Run, files: Mapping[str, str]) -> Op[None]:
    """Adds the last plan's folder in one rename, which fails if another process has added a plan of that number."""
    plan = run.plans[-1]
    home = f"{RUNS}/{run.id}"
    stage = f"{home}/.stage-{secrets.token_hex(4)}"

    def staged(path: str) -> str:
        return stage + path.removeprefix(home) if path.startswith(f"{plan.folder}/") else path

    files = {**files, f"{plan.folder}/plan.json": to_json(plan).decode()}
    reply = yield long_command(
        [
            f"cd {quote(run.workdir)} || exit",
            f"({_LIST_WORKDIR}) 2>/dev/null",
            f"trap 'rm -rf {stage}' EXIT",
            *(f"{line} || exit" for line in make_folders([staged(folder) for folder in folders_of(plan)])),
            *(f"printf %s {quote(text)} >{staged(path)} || exit" for path, text in files.items()),
            f"chmod +x {stage}/*/scripts/*.sh && mv {stage}/try{plan.number} {home}/ ||",
            f"    {{ [[ -e {plan.folder} ]] && exit 17; exit 1; }}",
            # The scheduler may yet bring an old attempt back, as after a node failure.
            *(note for attempt, tasks in _replaced(run) for note in _cancel_notes(run, attempt, tasks)),
            "exit 0",
        ],
        f"write {plan.folder}",
    )
    if reply.code == 17:
        raise Overtaken(f"nothing was submitted, because another hpctui has written {plan.folder}; look at it first")
    if reply.code:
        raise Unwritable(f"nothing was submitted, because {run.folder} cannot be written: {reply.complaint}")


def _replaced(run: Run) -> Iterator[tuple[Attempt, IndexSet]]:
    """The tasks that the last plan takes over, by the attempt that had them."""
    earlier = Run(run.workdir, run.plans[:-1]).latest if len(run.plans) > 1 else {}
    for attempt in run.plans[-1].attempts:
        yield from ((old, tasks & attempt.indices) for old, tasks in earlier.get(attempt.job, ()))


def send(run: Run, batch: str, size: int) -> Op[Reply]:
    """Runs the batch in a process group of its own, so that it outlives the connection."""
    script = f"""cd {quote(run.workdir)} || exit
batch=$(cat)
said=$(set -m; (eval "$batch") </dev/null 2>&1 >/dev/null & wait $!)
code=$?
echo "$said" >&2
exit $code"""
    return (yield Command(script, 90 + size, f"{{\n{batch}}}".encode(), f"submit {run.id}"))


def read_runs(
    wanted: Mapping[str, tuple[str, Run | None]], known: Mapping[str, Records], now: float
) -> Op[tuple[dict[str, tuple[Run, Records]], list[str]]]:
    """From each id's workdir and what we have of the run: the whole run and its records. Also the faults met."""
    paths = {run: posixpath.join(workdir, RUNS, run) for run, (workdir, _) in wanted.items()}
    lines = [f"cd {quote(path)} 2>/dev/null && printf '%s\\n' {_LISTING}; printf '\\0'" for path in paths.values()]
    reply = yield Command("\n".join(["shopt -s nullglob", *lines]), label="list the records of runs")
    found, faults = {}, []
    for (name, (workdir, run)), listing in zip(wanted.items(), reply.checked().text.split("\0"), strict=False):
        records = Records.parse(listing.split("\n"))
        plans = run.plans if run else ()
        texts = yield from _read_files(
            [f"{paths[name]}/try{n + 1}/plan.json" for n in range(len(plans), records.plans)]
        )
        try:
            home = plans[0].workflow.folder if plans else ""
            run = Run(workdir, (*plans, *(_plan(text, name, home) for text in texts))) if texts else run
        except ValueError as error:
            faults.append(f"{paths[name]} cannot be read: {error}")
            continue
        if run:
            yield from _read_receipts(run, records, known[name].receipts if name in known else {}, now)
            found[name] = (run, records)
    return found, faults


def _read_receipts(run: Run, records: Records, known: Mapping[str, Receipt], now: float) -> Op[None]:
    records.receipts = {claim: receipt for claim, receipt in known.items() if receipt.verdict}
    plans = {attempt.claim: run.plan(attempt) for attempt in run.attempts.values()}
    unread = sorted(records.claims & plans.keys() - records.receipts.keys())
    texts = yield from _read_files([run.path(f"{plans[claim].folder}/claims/{claim}") for claim in unread])
    for claim, text in zip(unread, texts, strict=True):
        records.receipts[claim] = Receipt.parse(text, known[claim].sent if claim in known else now)


def _read_files(paths: Sequence[str]) -> Op[list[str]]:
    if not paths:
        return []
    # A receipt is small, and read by the shell itself to spare a process for each.
    lines = (
        f"cat {quote(path)}; printf '\\0'"
        if path.endswith("/plan.json")
        else f"text=; IFS= read -r -d '' text <{quote(path)}; printf '%s\\0' \"$text\""
        for path in paths
    )
    return (yield long_command(lines, "read plans and receipts")).text.split("\0")[: len(paths)]


def _plan(text: str, run: str, home: str) -> Plan:
    """`home` is the workflow file's folder on this machine. Fetched files go there, so the cluster has no say in it."""
    if msgspec.json.decode(text, type=_Format).format > FORMAT:
        raise ValueError("it was written by a newer hpctui; upgrade this one")
    if (plan := from_json(text, Plan)).run != run:
        raise ValueError(f"it is a copy of {plan.run}")
    return replace(plan, workflow=replace(plan.workflow, folder=home))


class _Format(msgspec.Struct):
    format: int


def read_hints(runs: Iterable[Run]) -> Op[bytes]:
    """Differs after any task of these runs has started or ended. Opening a file, unlike stat, is fresh over NFS."""
    paths = words(f"{run.folder}/changed" for run in runs)
    return (yield Command(f'for file in {paths}; do read -r line <"$file"; echo "$line"; done 2>/dev/null')).stdout


def note_cancelled(run: Run, jobs: Iterable[Job]) -> Op[Reply]:
    """Tells a cancelled task from a blocked one, and stops it from doing any work should it start after all."""
    lines = [f"{note} || exit" for job in jobs for note in _cancel_notes(run, run.attempts[job.token], job.indices)]
    changed = f"echo $$ $RANDOM cancelled >{RUNS}/{run.id}/changed"
    return (yield long_command([f"cd {quote(run.workdir)} || exit", *lines, changed], f"note cancelled in {run.id}"))


def _cancel_notes(run: Run, attempt: Attempt, tasks: IndexSet) -> list[str]:
    return [f": >{run.plan(attempt).folder}/cancelled/{attempt.token}.{low}-{high}" for low, high in tasks.ranges]


def revoke(run: Run, tokens: Collection[str]) -> Op[None]:
    """Races each attempt's start: removing its task folder works only while no task has put a record there.

    Children go first, so that none can start because its parent was revoked. What was accepted meanwhile stays.
    """
    lines = [
        f": >{folder}/revoked/{token} && ! accepted {folder}/claims/{token} && rmdir {folder}/tasks/{token}"
        for token, attempt in reversed(run.attempts.items())
        if token in tokens and (folder := run.plan(attempt).folder)
    ]
    accepted = """accepted() { [[ -e $1 && $(<"$1") == *$'\\nhpctui: accepted '* ]]; }"""
    yield long_command([f"cd {quote(run.workdir)} || exit", accepted, *lines], f"revoke in {run.id}")
