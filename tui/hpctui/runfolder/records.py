"""The records in a run's folder, parsed: receipts, task starts and exits, cancel notes and revocations."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hpctui.model.indices import IndexSet
from hpctui.model.run import Attempt

_TASK = re.compile(r"([0-9]+)\.(?:started\.([0-9]+)|exit\.([0-9]+)\.([0-9]+)\.([0-9]+))\.(.*)")
_DECLINED = re.compile(r"([0-9]+)\.declined\.([0-9]+)\.(.*)")
_TRY = re.compile(r"([0-9]+)\.try((?:\.[0-9]+){6})(?:\.([0-9]+)\.([0-9]+)\.([a-z]+)\.(again|last)\.(.*))?")
_VERDICT = re.compile(r"\nhpctui: (accepted|refused|doubtful) ?(.*)\n\Z")


class Receipt(Struct, frozen=True):
    """The record of one submission: when it was sent, the scheduler's reply, and whether it was accepted."""

    sent: int
    verdict: Literal["accepted", "refused", "doubtful", ""]
    """Empty while the submit command runs, and forever if that command was killed."""
    id: str = ""
    reply: str = ""
    retrying: bool = False
    """Whether the submit command has said that it met a limit, and tries again by itself."""

    @classmethod
    def parse(cls, text: str, now: float) -> "Receipt":
        """Parse a receipt file, which may be incomplete. `now` stands in for a missing time of sending."""
        first, _, reply = text.partition("\n")
        dated = re.fullmatch("sent ([0-9]+)", first)
        sent, reply = (int(dated[1]), reply) if dated else (int(now), text)  # a purge may come between its lines
        if not (verdict := _VERDICT.search(reply)):
            return cls(sent, "", reply=reply.strip())
        return cls(sent, verdict[1], verdict[2], reply[: verdict.start()].strip())  # type: ignore[arg-type]


class TaskRecord(Struct, frozen=True, gc=False):
    """One start of a task and, once it has exited, its end time and exit code."""

    id: str
    started: int
    ended: int | None = None
    code: int | None = None


class TryRecord(Struct, frozen=True, gc=False):
    """One try of a task whose tries are counted: what it had, where its logs begin, and how it ended."""

    number: int
    started: int
    memory: int
    time: int
    stdout_start: int
    stderr_start: int
    ended: int | None = None
    code: int | None = None
    cause: str = ""
    """Empty until the try has been judged. Then it is `none`, `checkpoint`, or one of the causes of `retry`."""
    again: bool = False
    """Whether another try is to follow."""
    id: str = ""


class Records(Struct, kw_only=True):
    """All the records of one run. Tickets and receipts are keyed by claim; the rest by token.

    Files get purged, so only a file that is there proves anything.
    """

    hint: str = ""
    """Text that changes whenever a task of the run starts or ends."""
    plans: set[int] = set()
    """The numbers of the plans that are there."""
    unsent: dict[str, str] = {}
    """The tickets, which prove that a claim was not submitted, each with the scheduler's last reply."""
    claims: set[str] = set()
    receipts: dict[str, Receipt] = {}
    tasks: dict[str, dict[int, TaskRecord]] = {}
    starts: dict[str, dict[int, dict[int, TaskRecord]]] = {}
    """All the records of each task that started more than once, by their times of starting."""
    tries: dict[str, dict[int, dict[int, TryRecord]]] = {}
    """The counted tries of each task, by their numbers."""
    declined: dict[str, dict[int, TaskRecord]] = {}
    """Tasks that did no work, because their gate did not hold."""
    cancelled: dict[str, IndexSet] = {}
    folders: set[str] = set()
    """Tokens that have a task folder, without which no task can start."""
    unstarted: set[str] = set()
    """Tokens with proof that none of their tasks has started: the file `unstarted`, or a revocation note."""
    revoked: set[str] = set()
    """Tokens that have a revocation note and no task folder. Either fact alone proves nothing."""

    def withdrawn(self, attempt: Attempt) -> bool:
        """Whether the attempt was revoked or refused. If so it can never do work, even if the scheduler has it."""
        receipt = self.receipts.get(attempt.claim)
        return attempt.token in self.revoked or (receipt is not None and receipt.verdict == "refused")

    @classmethod
    def parse(cls, paths: list[str]) -> "Records":
        """Parse the folder's listing, with paths like `try1/tasks/sim/7.exit.0.1700000000.1700000060.4711`.

        The line of a ticket, and that of the file `changed`, goes on with a slash and the file's text.
        """
        records = cls()
        cancelled: dict[str, list[IndexSet]] = {}
        for path in paths:
            folder, *rest = path.split("/", 3)
            match rest:
                case _ if folder == "changed":
                    records.hint = path.removeprefix("changed/")
                case ["plan.json"] if folder[3:].isdecimal():
                    records.plans.add(int(folder[3:]))
                case ["unsent", claim, text]:
                    records.unsent[claim] = text.removeprefix("unsent").strip()
                case ["claims", claim]:
                    records.claims.add(claim)
                case ["revoked", token]:
                    records.revoked.add(token)
                    records.unstarted.add(token)
                case ["tasks", token]:
                    records.folders.add(token)
                case ["tasks", token, "unstarted"]:
                    records.unstarted.add(token)
                case ["cancelled", note] if found := re.fullmatch(r"(.+)\.([0-9]+-[0-9]+)", note):
                    cancelled.setdefault(found[1], []).append(IndexSet.parse(found[2]))
                case ["tasks", token, name] if found := _TASK.fullmatch(name):
                    records._add_task_record(token, found)
                case ["tasks", token, name] if found := _TRY.fullmatch(name):
                    records._add_try_record(token, found)
                case ["tasks", token, name] if found := _DECLINED.fullmatch(name):
                    records.declined.setdefault(token, {})[int(found[1])] = TaskRecord(found[3], int(found[2]))
        records.cancelled = {token: IndexSet.union(sets) for token, sets in cancelled.items()}
        records.revoked -= records.folders
        return records

    def _add_task_record(self, token: str, found: re.Match[str]) -> None:
        index, started, code, began, ended, job_id = found.groups()
        record = TaskRecord(job_id, int(started)) if started else TaskRecord(job_id, int(began), int(ended), int(code))
        tasks = self.tasks.setdefault(token, {})
        earlier = tasks.get(int(index))
        # A requeued task leaves a record for each start, and one that ends while we list may show under both names.
        if not earlier or (earlier.started, earlier.ended or 0) <= (record.started, record.ended or 0):
            tasks[int(index)] = record
        if earlier and (earlier.started != record.started or int(index) in self.starts.get(token, ())):
            starts = self.starts.setdefault(token, {}).setdefault(int(index), {earlier.started: earlier})
            if record.ended or record.started not in starts:
                starts[record.started] = record

    def _add_try_record(self, token: str, found: re.Match[str]) -> None:
        index, numbers, ended, code, cause, phase, job_id = found.groups()
        record = TryRecord(*map(int, numbers[1:].split(".")))  # type: ignore[arg-type]
        tries = self.tries.setdefault(token, {}).setdefault(int(index), {})
        if ended:
            record = replace(record, ended=int(ended), code=int(code), cause=cause, again=phase == "again", id=job_id)
        if ended or record.number not in tries:
            tries[record.number] = record
