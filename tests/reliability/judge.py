"""Compares what tasks really did with what hpctui reported of them."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from tests.reliability.submissions import Submission

LIVE = ("waiting", "unconfirmed", "pending", "running", "held")


@dataclass
class Facts:
    """What became of one submission, found out without hpctui, and hpctui's reports."""

    each: Submission
    starts: dict[str, list[list[float]]]
    """For each start of each task: its time and, if it came to its end, that time and its exit code."""
    evidence: list[str]
    """What is left in the run's folder: plans, tickets, receipts with an id, and exit records."""
    removed: list[str]
    """The jobs that Slurm's accounting has as cancelled, and not by their owner."""
    looks: dict[str, dict[str, dict]]
    """The tasks as reported "early", just after the fault, and in the end on the "first" and the "second" machine."""
    lost_launches: Collection[str] = ()
    """The ids of the jobs that Slurm requeued because its restart lost their launch. That counts as a try."""
    gave_up: Collection[str] = ()
    """The tasks that Slurm's accounting has as failed with exit code 1, which only hpctui's own script gives here."""

    def code(self, task):
        """The exit code, if the task's last start ran to its end."""
        return next((int(start[2]) for start in self.starts.get(task, [])[-1:] if len(start) == 3), None)

    def has(self, pattern):
        return any(re.fullmatch(pattern, path) for path in self.evidence)

    def is_knowable(self, task, look):
        """Whether the purge, if there was one, left something that tells the task's state."""
        token, plan = rf"{task[0]}(\.try\d+)?", self.has("try1/plan.json")
        claim = rf"({token}|all\.plan\d+)"
        if not self.each.purged:
            return True
        if look == "second" and not plan:
            return False
        needed_first = {f"try1/tasks/{task[0]}", "try1/track.sh", f"try1/scripts/{task[0]}.sub"}
        if self.each.scheduler == "htcondor" and task not in self.starts and needed_first & set(self.each.purged):
            return False  # DAGMan skipped it or could not submit it, so the pool never had it
        unproven = task not in self.starts and f"try1/tasks/{task[0]}/unstarted" in self.each.purged
        if self.each.scheduler == "htcondor" and unproven and not self.has(r"try1/(claims|unsent)/all\.plan1"):
            return False  # it can't be revoked, so a later plan's receipt is that of other jobs
        record = self.has(rf"try\d+/tasks/{token}/{task[1:] or 0}\.exit\..*")
        return record or self.has(rf"try\d+/claims/{claim}") or (plan and self.has(rf"try\d+/unsent/{claim}"))

    def disorder(self, task):
        """What is wrong with the task's starts themselves, or None."""
        starts, (parent, needed) = self.starts.get(task, []), self.each.parent(task)
        if len(starts) > 1 + (self.each.retry or 0):
            return "ran more often than its tries allow"
        if any(start[2:] == [0] for start in starts[:-1]):
            return "ran again after a success"
        if any(len(start) == 3 and start[1] > after[0] for start, after in itertools.pairwise(starts)):
            return "ran twice at once"
        if starts and parent and needed and self.code(parent) != 0:
            return "ran although its parent had not succeeded"
        if starts and any(max(before[:2]) > starts[0][0] for before in self.starts.get(parent, [])):
            return "ran before its parent had ended"
        return None

    def outcome(self, task, look):
        """In words, why this report of the task is true; None if it is false."""
        each, reports, code = self.each, self.looks.get(look, {}), self.code(task)
        ran, (parent, needed) = task in self.starts, each.parent(task)
        if not (job := reports.get(task)):
            if each.purged and not self.is_knowable(task, look) and look == "second":
                return "unknown, as a purge took the evidence"
            if ran or self.has("try1/plan.json") or each.code == 0 or (each.run and look != "second"):
                return None
            return "never ran, as submit failed before there was a run"
        if ran and self.starts[task][0][0] > job.get("looked", math.inf):  # the other machine sent it later
            ran, code = False, None
        state, reason, before = job["state"], job["reason"] or "", reports.get(parent, {}).get("state")
        if look == "early" and (state in LIVE or (state == "unknown" and each.purged)):
            return "not decided yet"
        if state == "done" and code == job["exit_code"] == 0:
            return "ran, done"
        if state == "failed" and code and code == job["exit_code"]:
            had_all = len(self.starts[task]) == each.tries(task) or each.purged
            if not had_all and job["id"] in self.lost_launches and len(self.starts[task]) == each.retry:
                return "ran, failed with its own exit code after Slurm had lost one try"
            return "ran, failed with its own exit code" if had_all else None
        if state == "cancelled" and each.fault == "reuse" and task[0] in self.removed:
            return "cancelled by the reset of ids"
        if state == "unknown" and not self.is_knowable(task, look):
            return "unknown, as a purge took the evidence"
        next_try_was_due = code and len(self.starts[task]) < each.tries(task)
        if next_try_was_due and state == "held" and "logs" in each.purged:
            return "ran, and its next try is held as a purge took the folder of its logs"
        if next_try_was_due and each.purged and (state, job["exit_code"]) == ("failed", 1) and task in self.gave_up:
            return "ran, and its next try failed as a purge took its files"
        if ran:
            return None
        if state == "unknown" and each.fault == "reuse" and (look == "second" or (parent and task[1:])):
            return "never ran, unknown as accounting has no record of it after the reset of ids"
        if state == "failed" and "not submitted" in reason:
            return "never ran, not submitted"
        if state == "blocked" and needed and before in ("failed", "cancelled", "blocked"):
            return "never ran, blocked by its parent"
        if state in ("failed", "held") and each.purged:
            return "never ran, failed or held as a purge took its files"
        if state in ("waiting", "pending") and before in ("unknown", "held"):
            return "never ran, waits for a parent that is unknown or held"
        return None


def judge(all_facts):
    """The figures, and a line for each task that ran when it should not, or of which a report is false."""
    figures, wrong = Counter(), []
    for facts in all_facts:
        each = facts.each
        figures.update({"submissions": 1, f"submissions: {each.fault}": 1, "submissions: struck": each.struck})
        figures["submissions: with a feeder"] += facts.has(r"try\d+/claims/feed\..*")
        wrong += [f"{each}"] * ("unexpected error" in each.said or each.code is None)
        for task in each.tasks:
            figures["tasks"] += 1
            figures["retries"] += max(0, len(facts.starts.get(task, [])) - 1)
            if disorder := facts.disorder(task):
                figures[f"WRONG: {disorder}"] += 1
                wrong.append(f"{each.name}/{task} {disorder}: {facts.starts} {each}")
            for look in ("early", "first", "second"):
                outcome, job = facts.outcome(task, look), facts.looks.get(look, {}).get(task, {})
                if look != "early" or not outcome:
                    figures[f"{look}: {outcome or 'WRONG'}"] += 1
                if not outcome:
                    told = [job.get(key) for key in ("state", "exit_code", "reason")]
                    wrong.append(f"{each.name}/{task} did {facts.starts.get(task)}, {look} says {told}: {each}")
                elif look == "first" and outcome.startswith("ran,") and ".try" in job["stdout"]:
                    figures["ran under a new token"] += 1
    return figures, wrong
