"""Filling in the % patterns in the paths of Slurm's logs."""

import posixpath
import re
from collections.abc import Mapping

from hpctui.model.job import JobStatus
from hpctui.model.run import Stream
from hpctui.model.shell import Exchange
from hpctui.schedulers.slurm.commands import SACCT, slurm_command

_NEWER_PATTERNS = re.compile(r"%[0-9]*[rS]")
"""Before 25.11 these stay in the file's name."""


class LogPaths:
    """Makes the paths of logs, and remembers the values of the patterns that a job's record lacks."""

    def __init__(self) -> None:
        self._hosts: dict[str, str] | None = None
        """The nodes' host names, which %N stands for."""
        self._starts: dict[tuple[str, int | None], dict[str, int | str]] = {}
        """The values of %r and %S, by a task's id and start."""

    def learn(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Ask for the values that these jobs' logs need and that are not known yet, and return the jobs."""
        patterns = {job.stdout for job in jobs} | {job.stderr for job in jobs}
        if self._hosts is None and any("%N" in pattern for pattern in patterns):
            reply = yield slurm_command("sinfo --all -h -N -o '%N %n'")
            self._hosts = dict(re.findall(r"(?m)^(\S+) ([^.\s]+)", reply.text))
        newer = set(filter(_NEWER_PATTERNS.search, patterns))
        starts = {_start(job) for job in jobs if job.started and newer & {job.stdout, job.stderr}} if newer else set()
        if unknown := sorted(starts - self._starts.keys())[:1000]:
            ids = ",".join(id for id, _ in unknown)
            reply = yield slurm_command(f"scontrol --version; {SACCT} -nXP -o JobIDRaw,Start,Restarts,SLUID -j {ids}")
            version = tuple(map(int, re.findall("[0-9]+", reply.text.partition("\n")[0])[:2]))
            if reply.code or version < (25, 11):
                self._starts |= {start: {} for start in unknown}
            else:
                rows = re.findall(r"(?m)^([0-9]+)\|([0-9]+)\|([0-9]+)\|(\w+)$", reply.text)
                self._starts |= {(id, int(at)): {"r": int(restarts), "S": sluid} for id, at, restarts, sluid in rows}
        return jobs

    def path(self, job: JobStatus, stream: Stream) -> str:
        """Return the absolute path of a task's log; empty if it is not known."""
        node = re.sub(r"\[([0-9]+)[^\]]*\]", r"\1", job.hosts).partition(",")[0]
        return _filled(job, stream, {"N": (self._hosts or {}).get(node, node), **self._starts.get(_start(job), {})})

    def certain_parts(self, job: JobStatus, stream: Stream) -> list[str]:
        """Return the pieces of a log's path around the patterns whose values may differ from what Slurm says."""
        return _filled(job, stream, dict.fromkeys("NrS", "\0") | self._starts.get(_start(job), {})).split("\0")


def _start(job: JobStatus) -> tuple[str, int | None]:
    return job.raw_id or job.id, job.started


def _filled(job: JobStatus, stream: Stream, learnt: Mapping[str, int | str]) -> str:
    pattern = job.stderr if stream == "err" and job.stderr else job.stdout
    if not pattern:
        return ""
    if "\\" in pattern:
        return posixpath.join(job.workdir, pattern.replace("\\", ""))
    index, own_id = job.tasks.first if job.tasks else 4294967294, int(job.raw_id or job.id or 0)
    numbers = {"A": int(job.id or 0), "a": index, "b": index % 10, "j": own_id, "J": own_id, "n": 0, "t": 0}
    values: dict[str, int | str] = {**numbers, "%": "%", "s": "batch", "u": job.user, "x": job.name, **learnt}

    def fill(match: re.Match[str]) -> str:
        value = values.get(match[2], match[0])
        return str(value).zfill(min(int(match[1] or 0), 10)) if isinstance(value, int) else value

    return posixpath.join(job.workdir, re.sub(r"%([0-9]*)(.)", fill, pattern))
