"""Asking Slurm's accounting about past jobs, with sacct."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpctui.model.account import Charge
from hpctui.model.batches import batches
from hpctui.model.job import JobStatus, State
from hpctui.model.shell import Command, Exchange, quote, words
from hpctui.schedulers.slurm import records, separator, standing
from hpctui.schedulers.slurm.commands import SACCT, slurm_command
from hpctui.schedulers.slurm.log_paths import LogPaths

_BY_NUMBER = re.compile(r"by user ([0-9]+)")
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"


class Accounting:
    """Asks sacct, and remembers which fields this version has."""

    def __init__(self, log_paths: LogPaths) -> None:
        self._log_paths = log_paths
        self._later_fields = list(records.LATER_HISTORY_FIELDS)

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs."""
        jobs = []
        for batch in batches(ids, 1000):
            jobs += yield from self._past_jobs(f"--duplicates -j {quote(','.join(batch))}")
        return jobs

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """List the user's jobs that ended in the last `days` days.

        It asks for six days at a time, as sites limit the window. Naming the states also finds jobs that never ran.
        """
        jobs = []
        for ago in range(0, days, 6):
            jobs += yield from self._past_jobs(f"-s {_ENDED_STATES} -S now-{min(days, ago + 6)}days -E now-{ago}days")
        return jobs

    def _past_jobs(self, selection: str) -> Exchange[list[JobStatus]]:
        fields = [*records.HISTORY_FIELDS, *(field for group in self._later_fields for field in group)]
        reply = yield slurm_command(
            f"{SACCT} -nXp --delimiter={quote(separator.TEXT)} -o {','.join(fields)} {selection}"
        )
        if self._later_fields and b"Invalid field" in reply.stderr:
            self._later_fields.pop()
            return (yield from self._past_jobs(selection))
        values = reply.checked().text.split(separator.TEXT)
        starts = range(0, len(values) - len(fields), len(fields))
        jobs = records.past_jobs([values[at].lstrip("\n"), *values[at + 1 : at + len(fields)]] for at in starts)
        return (yield from self._log_paths.learn((yield from _with_user_names(jobs))))

    def charges(self, days: int) -> Exchange[list[Charge]]:
        """Ask what the user's jobs held in the last days.

        It asks for six days at a time, as `recent` does. With --truncate, no hour is in two of those windows.
        """
        line = "SubmitLine" if self._later_fields else "JobName"
        query = f"{SACCT} -nXp --duplicates --truncate --delimiter={quote(separator.TEXT)}"
        query += f" -o Account,Start,End,AllocTRES,{line}"
        windows = (f"$((now - {min(days, ago + 6) * 86400})) $((now - {ago * 86400}))" for ago in range(0, days, 6))
        script = f'at() {{ date -d "@$1" +%FT%T; }}; window() {{ {query} -S "$(at $1)" -E "$(at $2)" || exit; }}'
        reply = yield slurm_command(
            "\n".join(["now=$(date +%s); echo $now", script, *(f"window {each}" for each in windows)]),
            label=f"sacct: the hours of {days} days",
        )
        if self._later_fields and b"Invalid field" in reply.stderr:
            self._later_fields.clear()
            return (yield from self.charges(days))
        now, _, text = reply.checked().text.partition("\n")
        return list(standing.charges(text.split(separator.TEXT), int(now)))

    def peak_memory(self, ids: Sequence[str]) -> Exchange[dict[str, int]]:
        """Ask for the most MiB that each ended task of these jobs used, by address."""
        steps = defaultdict(list)
        for batch in batches(ids, 1000):
            reply = yield slurm_command(f"{SACCT} -nP -o JobID,TotalCPU,MaxRSS -j {quote(','.join(batch))}")
            for step, _, usage in (line.partition("|") for line in reply.checked().text.splitlines()):
                steps[step.partition(".")[0]].append(usage)
        used = {task: records.with_usage(JobStatus(task, "", State.DONE), lines) for task, lines in steps.items()}
        return {task: job.memory_used for task, job in used.items() if job.memory_used}


def _with_user_names(jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
    """Return the jobs with the names of those who cancelled them, where the cluster knows the numbers."""
    if not (numbers := {match[1] for job in jobs if (match := _BY_NUMBER.fullmatch(job.reason))}):
        return jobs
    reply = yield Command(f"getent passwd {words(sorted(numbers))}", label="look up users' names")
    names = {f"by user {number}": name for name, number in re.findall(r"(?m)^([^:\n]+):[^:]*:([0-9]+):", reply.text)}
    return [
        replace(job, reason=f"by {'you' if name == job.user else name}") if (name := names.get(job.reason)) else job
        for job in jobs
    ]
