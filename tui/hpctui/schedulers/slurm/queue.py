"""Listing Slurm's queue, with squeue."""

import re
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.errors import Inconclusive
from hpctui.model.job import JobStatus
from hpctui.model.shell import Exchange, quote
from hpctui.schedulers.base import Listing
from hpctui.schedulers.slurm import records, separator, titles
from hpctui.schedulers.slurm.commands import got_no_answer, slurm_command
from hpctui.schedulers.slurm.log_paths import LogPaths
from hpctui.schedulers.slurm.queue_command import QUEUE_FIELDS, listing_command
from hpctui.schedulers.slurm.states import MIXED_REASON


class Queue:
    """Asks squeue, and remembers its last listing."""

    def __init__(self, log_paths: LogPaths) -> None:
        self._log_paths = log_paths
        self._seen: dict[int, JobStatus] = {}
        self._last_reply: int | None = None
        self._unreadable = 0
        self._titles: dict[str, str] = {}

    def all_jobs(self, everyone: bool) -> Exchange[Listing]:
        """List the user's jobs, or everyone's."""
        reply = yield listing_command(everyone=everyone)
        if self._last_reply != (digest := hash(reply.checked().stdout)):
            self._read(reply.stdout)
            self._last_reply = digest
        if not self._seen:
            garbled = re.sub(rb"(?m)^CLUSTER: .*", b"", reply.stdout).strip()
            if garbled or got_no_answer(reply):
                raise Inconclusive(f"squeue's reply cannot be read: {reply.error_message}")
        yield from self._add_titles()
        jobs = yield from self._split_mixed_arrays(list(self._seen.values()))
        return Listing((yield from self._log_paths.learn((yield from self._with_siblings(jobs)))), self._unreadable)

    def _read(self, text: bytes) -> None:
        """Parse a listing. An unchanged line gives the same object again, which spares memory and repainting."""
        seen, self._seen, self._unreadable = self._seen, {}, 0
        for record in separator.records(text, len(QUEUE_FIELDS)):
            key = hash(record)
            try:
                self._seen[key] = seen.get(key) or records.queued_job(separator.fields(record))
            except (ValueError, OverflowError):
                self._unreadable += 1

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        """List the jobs that an id names."""
        jobs = yield from self._split_mixed_arrays((yield from self._listed("", [id])))
        return (yield from self._log_paths.learn(jobs))

    def _add_titles(self) -> Exchange[None]:
        """Give each listed job whose name is a UUID the title from its comment, which is asked for once."""
        unnamed = {key: job for key, job in self._seen.items() if titles.is_named_by_uuid(job)}
        self._titles = {job.id: self._titles[job.id] for job in unnamed.values() if job.id in self._titles}
        if new := sorted({job.id for job in unnamed.values()} - self._titles.keys())[:1000]:
            fields = separator.output_format(["ArrayJobID", "Comment"])
            reply = yield slurm_command(f"squeue --all -h -t all -j {','.join(new)} -O {fields}")
            comments = {row[0]: row[-1] for row in separator.rows(reply.stdout, 2)}
            self._titles |= {id: titles.title_from(comments.get(id, "")) for id in new}
        for key, job in unnamed.items():
            if job.title != (title := self._titles.get(job.id, "")):
                self._seen[key] = replace(job, title=title)

    def _listed(self, options: str, ids: Collection[str]) -> Exchange[list[JobStatus]]:
        """Ask squeue for exactly these jobs. It would add the other components of a heterogeneous one."""
        fields = ["JobArrayID", *QUEUE_FIELDS]
        reply = yield slurm_command(
            f"squeue {options}--all -h -t all -j {quote(','.join(ids))} -O {separator.output_format(fields)}"
        )
        if got_no_answer(reply):
            raise Inconclusive(reply.error_message)
        jobs = []
        for address, *values in separator.rows(reply.stdout, len(fields)):
            with suppress(ValueError, OverflowError):
                job = records.queued_job(values)
                jobs += [job] * any(each in ids for each in (address, job.id, job.raw_id))
        return jobs

    def _with_siblings(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Replace each job that another cluster of the federation has taken by that cluster's record of it.

        Here it is only REVOKED, also after its end.
        """
        if ids := {job.id for job in jobs if job.native_state == "REVOKED"}:
            with suppress(Inconclusive):  # it stays live while that cluster does not answer
                listed = sorted((yield from self._listed("--sibling ", ids)), key=lambda job: job.started or 0)
                found = {job.id: job for job in listed if job.native_state != "REVOKED"}
                return [found.get(job.id, job) for job in jobs]
        return jobs

    def _split_mixed_arrays(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Split each record that stands for tasks in several states, by asking about its tasks one by one."""
        if not (ids := {job.id for job in jobs if job.reason == MIXED_REASON}):
            return jobs
        fields = separator.output_format(["ArrayJobID", "ArrayTaskID", "Reason"])
        reply = yield slurm_command(f"squeue --all -h -r -t pending -j {','.join(sorted(ids))} -O {fields}")
        rows = list(separator.rows(reply.stdout, 3))
        return [
            part
            for job in jobs
            for part in (records.split_by_reason(job, rows) if job.reason == MIXED_REASON else [job])
        ]
