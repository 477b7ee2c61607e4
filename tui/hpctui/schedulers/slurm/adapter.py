"""The Slurm adapter: the commands that list and control jobs."""

import re
import secrets
from collections.abc import Iterator, Sequence

from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus
from hpctui.model.run import Stream
from hpctui.model.shell import Exchange, quote, words
from hpctui.model.spec import JobSpec
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.slurm import records, request
from hpctui.schedulers.slurm.environment import slurm_command
from hpctui.schedulers.slurm.states import MIXED_REASON
from hpctui.schedulers.slurm.submission import SlurmJobWriter

_SACCT = 'sacct ${SLURM_CLUSTERS:+-M "$SLURM_CLUSTERS"}'
_ACTIONS = {"cancel": "scancel", "hold": "scontrol uhold", "release": "scontrol release"}
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"


class Slurm(SlurmJobWriter, Scheduler):
    """The adapter for Slurm."""

    probe = "command -v sbatch && command -v squeue"
    replies = Replies(
        accepted="^(Submitted batch job )?([0-9]+)(;.*| on cluster .*)?$",
        full="MaxSubmitJob",
        busy="GrpSubmitJob|MaxSubmitJobsPerAccount|Resource temporarily unavailable",
        retrying="sleeping and retrying",
        forgotten="Job dependency problem",
        doubtful="[Tt]imed out|Unable to contact|Zero Bytes|[Cc]onnect|Communication|Unexpected message|in standby",
    )
    stderr_causes = {
        "Exceeded job memory limit": Cause.MEMORY,
        "DUE TO TIME LIMIT": Cause.TIME,
        "oom_kill event": Cause.MEMORY,
        "oom-kill event": Cause.MEMORY,
    }

    def __init__(self) -> None:
        self._separator = "\x1f" + "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz") for _ in range(5))
        self._seen: dict[int, JobStatus] = {}
        self._later_fields = list(records.LATER_HISTORY_FIELDS)
        self._known_config = ""

    def array_limit(self) -> Exchange[int | None]:
        config = yield from self._config()
        limits = re.findall(r"(?:^MaxArraySize *= *|max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return min(map(int, limits), default=0) or None

    def controller_name(self) -> Exchange[str]:
        """Ask for the cluster's name. Many sites leave it as an example file has it, so then the host is added."""
        settings = dict(
            re.findall(r"(?m)^(ClusterName|SlurmctldHost)(?:\[0])? *= *([^\s(]+)", (yield from self._config()))
        )
        name = settings.get("ClusterName", "")
        return f"{name} on {settings.get('SlurmctldHost')}" if name in ("cluster", "linux") else name

    def trusts_forgotten_parents(self) -> Exchange[bool]:
        """Ask whether this Slurm may be older than 24.11, which refuses the child. 22.05 starts it."""
        release = re.search(r"(?m)^SLURM_VERSION *= *([0-9]{1,4})\.([0-9]{1,2})", (yield from self._config()))
        return not release or (int(release[1]), int(release[2])) < (24, 11)

    def _config(self) -> Exchange[str]:
        """Ask once for the controller's settings. A site may hide them, but silence is no answer."""
        if not self._known_config:
            reply = yield slurm_command("scontrol show config")
            if reply.code and re.search(self.replies.doubtful, reply.error_message):
                raise Inconclusive(reply.error_message)
            self._known_config = reply.text or "hidden"
        return self._known_config

    def choices(self) -> Exchange[dict[str, list[str]]]:
        queues = (yield slurm_command("sinfo -h -o %R")).checked().text.split()
        reply = yield slurm_command('sacctmgr -nP show associations user="$(id -un)" format=account,qos')
        rows = [line.split("|") for line in reply.text.splitlines() if line.count("|") == 1]
        qos = {name for _, names in rows for name in names.split(",") if name}
        return {"queue": sorted(set(queues)), "account": sorted({account for account, _ in rows}), "qos": sorted(qos)}

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        fields = self._format(records.QUEUE_FIELDS)
        squeue = f"squeue {'' if everyone else '--me '}--all -h -t all -O {fields}"
        # With no TZ, the C library looks at /etc/localtime for each time that is printed: a third of squeue's work.
        reply = yield slurm_command(squeue, before="export TZ=UTC0\n")
        # An unchanged line gives the same object again, which spares parsing, memory and repainting.
        seen, self._seen, unreadable = self._seen, {}, 0
        for record in self._records(reply.checked().stdout, len(records.QUEUE_FIELDS)):
            key = hash(record)
            try:
                self._seen[key] = seen.get(key) or records.queued_job(self._fields(record))
            except (ValueError, OverflowError):
                unreadable += 1
        if not self._seen:
            garbled = re.sub(rb"(?m)^CLUSTER: .*", b"", reply.stdout).strip()
            if garbled or re.search(self.replies.doubtful, reply.error_message):
                raise Inconclusive(f"squeue's reply cannot be read: {reply.error_message}")
        return Listing((yield from self._split_mixed_arrays(list(self._seen.values()))), unreadable)

    def _split_mixed_arrays(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Split each record that stands for tasks in several states, by asking about its tasks one by one."""
        if not (ids := {job.id for job in jobs if job.reason == MIXED_REASON}):
            return jobs
        fields = self._format(["ArrayJobID", "ArrayTaskID", "Reason"])
        reply = yield slurm_command(f"squeue --all -h -r -t pending -j {','.join(sorted(ids))} -O {fields}")
        rows = [self._fields(record) for record in self._records(reply.stdout, 3)]
        return [
            part
            for job in jobs
            for part in (records.split_by_reason(job, rows) if job.reason == MIXED_REASON else [job])
        ]

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        jobs = []
        for at in range(0, len(ids), 1000):
            jobs += yield from self._accounting(f"--duplicates -j {quote(','.join(ids[at : at + 1000]))}")
        return jobs

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        """List the user's jobs that ended in the last `days` days.

        It asks for six days at a time, as sites limit the window. Naming the states also finds jobs that never ran.
        """
        jobs = []
        for ago in range(0, days, 6):
            jobs += yield from self._accounting(f"-s {_ENDED_STATES} -S now-{min(days, ago + 6)}days -E now-{ago}days")
        return jobs

    def _accounting(self, selection: str) -> Exchange[list[JobStatus]]:
        fields = [*records.HISTORY_FIELDS, *(field for group in self._later_fields for field in group)]
        reply = yield slurm_command(
            f"{_SACCT} -nXp --delimiter={quote(self._separator)} -o {','.join(fields)} {selection}"
        )
        if self._later_fields and b"Invalid field" in reply.stderr:
            self._later_fields.pop()
            return (yield from self._accounting(selection))
        values = reply.checked().text.split(self._separator)
        starts = range(0, len(values) - len(fields), len(fields))
        return records.past_jobs([values[at].lstrip("\n"), *values[at + 1 : at + len(fields)]] for at in starts)

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        if job.state not in ENDED or job.started is None or job.size > 1:
            return job
        reply = yield slurm_command(f"{_SACCT} -nP -o TotalCPU,MaxRSS -j {quote(self.address(job))}")
        return records.with_usage(job, reply.checked().text.splitlines())

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        reply = yield slurm_command(f"scontrol write batch_script {quote(job.raw_id or job.id)} -")
        if not reply.text.startswith("#!"):
            reply = yield slurm_command(f"{_SACCT} --batch-script -j {quote(job.id)}")
        if not (script := re.search(r"^#!.*?(?=^Batch Script for |\Z)", reply.text, re.MULTILINE | re.DOTALL)):
            raise Refused("Slurm no longer has this job's script: this site does not keep scripts in accounting")
        return script[0]

    def nodes(self) -> Exchange[list[ComputeNode]]:
        reply = yield slurm_command(f"sinfo -h -N -O {self._format(records.NODE_FIELDS)}")
        return records.nodes(map(self._fields, self._records(reply.checked().stdout, len(records.NODE_FIELDS))))

    def address(self, job: JobStatus) -> str:
        return f"{job.id}_{job.tasks}" if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        return super().parse_address(text.replace("_[", "[").replace("_", "["))

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        return records.log_path(job, stream)

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        selections = [_selection(job) for job in jobs]
        message = ""
        for at in range(0, len(jobs), 500):
            reply = yield slurm_command(f"{_ACTIONS[action]} {words(selections[at : at + 500])}")
            if re.search(self.replies.doubtful, reply.error_message):
                raise Inconclusive(reply.error_message)
            message += reply.error_message + "\n" if reply.code or reply.stderr else ""
        objections = {id: line.strip() for line in message.splitlines() for id in re.findall(r"\b([0-9]+)", line)}
        return [objections.get(job.id, "") for job in jobs]

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        values = {
            "Partition": changes.queue,
            "TimeLimit": changes.time and request.format_time(changes.time),
            "MinMemoryNode": changes.memory and int(changes.memory),
        }
        settings = (f"{key}={value}" for key, value in values.items() if value)
        reply = yield slurm_command(f"scontrol update {words([f'JobId={_selection(job)}', *settings])}")
        if reply.code:
            hint = "; only administrators may raise a job's time" if "permission denied" in reply.error_message else ""
            raise Refused(reply.error_message + hint)

    def _format(self, names: list[str]) -> str:
        return quote(",".join(f"{name}:{self._separator}" for name in names) + "$")

    def _records(self, text: bytes, fields: int) -> Iterator[bytes]:
        """Split a reply into records of `fields` fields.

        A field may begin with the text that ends a record, so the separators are counted. A last record that was cut
        short is yielded empty.
        """
        separator, end = self._separator.encode(), f"{self._separator}$\n".encode()
        start = at = 0
        while (stop := text.find(end, at)) >= 0:  # split() would copy a reply that may be 30 MB
            at = stop + len(end)
            if text.count(separator, start, stop) >= fields - 1:
                yield text[start:stop]
                start = at
        if separator in text[start:]:
            yield b""

    def _fields(self, record: bytes) -> list[str]:
        fields = record.decode(errors="replace").split(self._separator)
        fields[0] = fields[0].rpartition("\n")[2]  # after the version, or a `CLUSTER: name` line
        return fields


def _selection(job: JobStatus) -> str:
    if job.tasks is None:
        return job.id
    return f"{job.id}_{job.tasks}" if job.size == 1 else f"{job.id}_[{job.tasks}]"
