"""Reading runs' folders on the cluster. docs/reliability.md describes their layout."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from hpctui.model.run import PLAN_FORMAT, RUNS, Plan, PlannedRun
from hpctui.model.scalar import from_json
from hpctui.model.shell import Exchange, quote, script_via_stdin
from hpctui.runfolder.records import Receipt, Records

RETRY_TIMEOUT = 300
"""Seconds after which a submit command that said it would try again counts as lost. sbatch gives up after 120."""
# A claim is always listed as a ticket or as a receipt, since each of the two is made before the other goes.
_LIST_RECORDS = """shopt -s nullglob
list() {
    local file line
    IFS= read -r line <changed && echo "changed/$line"
    printf '%s\\n' try*/plan.json try*/claims/*
    for file in try*/unsent/*; do IFS= read -r line <"$file" && echo "$file/$line"; done
    printf '%s\\n' try*/claims/* try*/revoked/* try*/cancelled/* try*/tasks/* try*/tasks/*/*
} 2>/dev/null"""


def read_runs(
    wanted: Mapping[str, tuple[str, PlannedRun | None]], known: Mapping[str, Records], now: float, retrying: str = ""
) -> Exchange[tuple[dict[str, tuple[PlannedRun, Records]], list[str]]]:
    """Read the plans and records of runs, and return them by run id, with a message for each unreadable run.

    `wanted` gives each run's workdir and the plans that were read before; `known` gives its earlier records.
    `retrying` is the scheduler's pattern for a submit command that tries again by itself.
    """
    folders = {name: posixpath.join(workdir, RUNS, name) for name, (workdir, _) in wanted.items()}
    lines = (f"cd {quote(folder)} 2>/dev/null && list; printf '\\0'" for folder in folders.values())
    listings = (yield script_via_stdin([_LIST_RECORDS, *lines], "list the records of runs")).checked().text.split("\0")
    listed = {name: Records.parse(text.split("\n")) for name, text in zip(wanted, listings, strict=False)}

    def new_plans(name: str) -> list[str]:
        first = len(run.plans) + 1 if (run := wanted[name][1]) else 1
        return [f"{folders[name]}/try{n}/plan.json" for n in range(first, max(listed[name].plans, default=0) + 1)]

    texts = yield from _read_files([path for name in listed for path in new_plans(name)])
    found, faults = {}, []
    for name, records in listed.items():
        workdir, run = wanted[name]
        plans = run.plans if run else ()
        try:
            if added := [_parse_plan(texts[path], name, plans[0] if plans else None) for path in new_plans(name)]:
                run = PlannedRun(workdir, (*plans, *added))
        except ValueError as error:
            faults.append(f"{folders[name]} cannot be read: {error}")
            continue
        if run:
            found[name] = (run, records)
    yield from _read_receipts(found.values(), known, now, retrying)
    return found, faults


def _read_receipts(
    runs: Iterable[tuple[PlannedRun, Records]], known: Mapping[str, Records], now: float, retrying: str
) -> Exchange[None]:
    """Fill in each run's `receipts`. A receipt that has a verdict is final, so it is not read again."""
    unread: dict[str, tuple[Records, str, float]] = {}
    for run, records in runs:
        before = known[run.id].receipts if run.id in known else {}
        records.receipts = {claim: receipt for claim, receipt in before.items() if receipt.verdict}
        plans = {attempt.claim: run.plan(attempt) for attempt in run.attempts.values()}
        plans |= {plan.feeder: plan for plan in run.plans}
        for claim in records.claims & plans.keys() - records.receipts.keys():
            first_seen = before[claim].sent if claim in before else now
            unread[run.path(f"{plans[claim].folder}/claims/{claim}")] = (records, claim, first_seen)
    for path, text in (yield from _read_files(list(unread))).items():
        records, claim, first_seen = unread[path]
        receipt = Receipt.parse(text, first_seen)
        if retrying and not receipt.verdict and now - receipt.sent < RETRY_TIMEOUT:
            receipt = replace(receipt, retrying=bool(re.search(retrying, receipt.reply)))
        records.receipts[claim] = receipt


def _read_files(paths: Sequence[str], label: str = "read plans and receipts") -> Exchange[dict[str, str]]:
    """Return the text of each file by its path. That of a missing file is empty."""
    if not paths:
        return {}
    lines = (
        f"cat {quote(path)}; printf '\\0'" if path.endswith("/plan.json") else print_small_file(quote(path))
        for path in paths
    )
    return dict(zip(paths, (yield script_via_stdin(lines, label)).checked().text.split("\0"), strict=False))


def print_small_file(word: str) -> str:
    """Return a shell line that prints the file which this word names, and then a NUL. It starts no process."""
    return f"text=; IFS= read -r -d '' text <{word}; printf '%s\\0' \"$text\""


def _parse_plan(text: str, run: str, first: Plan | None) -> Plan:
    """Parse a plan.json, and give its workflow the local folder and file of the `first` plan, if that is known.

    Downloads go to that folder and updates come from it, so a value from the cluster is never trusted.
    """
    if not text:
        raise ValueError("one of its plans is gone, as after a purge of old files")
    if msgspec.json.decode(text, type=_PlanHeader).format > PLAN_FORMAT:
        raise ValueError("it was written by a newer hpctui; upgrade this one")
    if (plan := from_json(text, Plan)).run != run:
        raise ValueError(f"it is a copy of {plan.run}")
    folder, file = (first.workflow.folder, first.workflow.file) if first else ("", "")
    return replace(plan, workflow=replace(plan.workflow, folder=folder, file=file))


class _PlanHeader(msgspec.Struct):
    """The one field of plan.json that every format has."""

    format: int


def read_hints(runs: Iterable[PlannedRun]) -> Exchange[dict[str, str]]:
    """Return each run's `Records.hint`, by its id.

    The files are opened, because over NFS `stat` may answer from a stale cache.
    """
    names = {f"{run.folder}/changed": run.id for run in runs}
    texts = yield from _read_files(list(names), "look for changes in runs")
    return {names[path]: text.partition("\n")[0] for path, text in texts.items()}
