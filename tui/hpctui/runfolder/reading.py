"""Reading runs' folders on the cluster. docs/reliability.md describes their layout."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from hpctui.model.run import PLAN_FORMAT, RUNS, Plan, PlannedRun
from hpctui.model.scalar import from_json
from hpctui.model.shell import Command, Exchange, quote, script_via_stdin, words
from hpctui.runfolder.records import Receipt, Records

_LISTING = "try*/plan.json try*/claims/* try*/revoked/* try*/cancelled/* try*/tasks/* try*/tasks/*/*"


def read_runs(
    wanted: Mapping[str, tuple[str, PlannedRun | None]], known: Mapping[str, Records], now: float
) -> Exchange[tuple[dict[str, tuple[PlannedRun, Records]], list[str]]]:
    """Read the plans and records of runs, and return them by run id, with a message for each unreadable run.

    `wanted` gives each run's workdir and the plans that were read before; `known` gives its earlier records.
    """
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
            run = PlannedRun(workdir, (*plans, *(_parse_plan(text, name, home) for text in texts))) if texts else run
        except ValueError as error:
            faults.append(f"{paths[name]} cannot be read: {error}")
            continue
        if run:
            yield from _read_receipts(run, records, known[name].receipts if name in known else {}, now)
            found[name] = (run, records)
    return found, faults


def _read_receipts(run: PlannedRun, records: Records, known: Mapping[str, Receipt], now: float) -> Exchange[None]:
    """Fill in `records.receipts`. A receipt that has a verdict is final, so it is not read again."""
    records.receipts = {claim: receipt for claim, receipt in known.items() if receipt.verdict}
    plans = {attempt.claim: run.plan(attempt) for attempt in run.attempts.values()}
    unread = sorted(records.claims & plans.keys() - records.receipts.keys())
    texts = yield from _read_files([run.path(f"{plans[claim].folder}/claims/{claim}") for claim in unread])
    for claim, text in zip(unread, texts, strict=True):
        records.receipts[claim] = Receipt.parse(text, known[claim].sent if claim in known else now)


def _read_files(paths: Sequence[str]) -> Exchange[list[str]]:
    if not paths:
        return []
    # Receipts are small, so the shell reads them itself, which saves a process for each.
    lines = (
        f"cat {quote(path)}; printf '\\0'"
        if path.endswith("/plan.json")
        else f"text=; IFS= read -r -d '' text <{quote(path)}; printf '%s\\0' \"$text\""
        for path in paths
    )
    return (yield script_via_stdin(lines, "read plans and receipts")).text.split("\0")[: len(paths)]


def _parse_plan(text: str, run: str, home: str) -> Plan:
    """Parse a plan.json, and set its workflow's local folder to `home`.

    Downloads go to that folder, so a value from the cluster is never trusted.
    """
    if msgspec.json.decode(text, type=_PlanHeader).format > PLAN_FORMAT:
        raise ValueError("it was written by a newer hpctui; upgrade this one")
    if (plan := from_json(text, Plan)).run != run:
        raise ValueError(f"it is a copy of {plan.run}")
    return replace(plan, workflow=replace(plan.workflow, folder=home))


class _PlanHeader(msgspec.Struct):
    """The one field of plan.json that every format has."""

    format: int


def read_hints(runs: Iterable[PlannedRun]) -> Exchange[bytes]:
    """Return bytes that change whenever a task of these runs starts or ends.

    The files are opened, because over NFS `stat` may answer from a stale cache.
    """
    paths = words(f"{run.folder}/changed" for run in runs)
    return (yield Command(f'for file in {paths}; do read -r line <"$file"; echo "$line"; done 2>/dev/null')).stdout
