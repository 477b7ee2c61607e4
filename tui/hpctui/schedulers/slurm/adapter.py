"""The Slurm adapter."""

import re
from collections.abc import Sequence
from contextlib import suppress

from hpctui.model.account import Charge, Standing
from hpctui.model.capacity import CeilingRule, ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus
from hpctui.model.run import Stream
from hpctui.model.selection import newest_of_each_id
from hpctui.model.shell import Exchange, quote
from hpctui.model.spec import JobSpec
from hpctui.model.usage import Sample
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.resubmission import Resubmission, without_command_line
from hpctui.schedulers.slurm import ceilings, control, inside, outside_job, records, separator, standing
from hpctui.schedulers.slurm.accounting import Accounting
from hpctui.schedulers.slurm.commands import NO_ANSWER, SACCT, got_no_answer, slurm_command
from hpctui.schedulers.slurm.log_paths import LogPaths
from hpctui.schedulers.slurm.queue import Queue
from hpctui.schedulers.slurm.submission import SlurmJobWriter
from hpctui.schedulers.slurm.submit_line import SubmitLine
from hpctui.schedulers.slurm.times import parse_seconds


class Slurm(SlurmJobWriter, Scheduler):
    """The adapter for Slurm."""

    probe = "command -v sbatch && command -v squeue"
    replies = Replies(
        accepted="^(Submitted batch job )?([0-9]+)(;.*| on cluster .*)?$",
        full="MaxSubmitJob",
        busy="GrpSubmitJob|MaxSubmitJobsPerAccount|Resource temporarily unavailable",
        retrying="sleeping and retrying",
        forgotten="Job dependency problem",
        doubtful=NO_ANSWER,
    )
    submissions_at_once = 8
    longest_index_list = 4080  # the controller takes 4,096 characters, with the throttle
    stderr_causes = {
        "Exceeded job memory limit": Cause.MEMORY,
        "DUE TO TIME LIMIT": Cause.TIME,
        "Out Of Memory": Cause.MEMORY,
        "oom_kill event": Cause.MEMORY,
        "oom-kill event": Cause.MEMORY,
    }

    def __init__(self) -> None:
        self._log_paths = LogPaths()
        self._queue = Queue(self._log_paths)
        self._accounting = Accounting(self._log_paths)
        self._known_config = ""

    def array_limit(self) -> Exchange[int | None]:
        config = yield from self._config()
        limits = re.findall(r"(?:^MaxArraySize *= *|max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return min(map(int, limits), default=0) or None

    def ceilings(self) -> Exchange[list[CeilingRule]]:
        reply = yield slurm_command(ceilings.QUERY, label="scontrol show partition, sinfo and sacctmgr: the limits")
        if got_no_answer(reply) and "PartitionName" not in reply.text:
            raise Inconclusive(reply.error_message)
        return list(ceilings.rules(reply.text, (yield from self._config())))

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
            if reply.code and got_no_answer(reply):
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
        return self._queue.all_jobs(everyone)

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        """List what any id names: also the id of an array's task, or `220+1` for a heterogeneous job's component."""
        if jobs := (yield from self._queue.find(id)):
            return jobs
        with suppress(Inconclusive):
            past = newest_of_each_id((yield from self.history([id])))
            return [job for job in past if id in (job.id, job.raw_id) or "+" in id]
        return []

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        return self._accounting.history(ids)

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        return self._accounting.recent(days)

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        if job.state not in ENDED or job.started is None or job.size > 1:
            return job
        reply = yield slurm_command(f"{SACCT} -nP -o TotalCPU,MaxRSS -j {quote(self.address(job))}")
        return records.with_usage(job, reply.checked().text.splitlines())

    def longest_times(self) -> Exchange[dict[str, int]]:
        reply = yield slurm_command("sinfo --all -h -o '%P|%l'")
        limits = dict(line.split("|", 1) for line in reply.checked().text.splitlines() if "|" in line)
        return {
            queue: parse_seconds(limit)
            for name, limit in limits.items()
            for queue in (name.removesuffix("*"), *[""] * name.endswith("*"))
            if limit[:1].isdecimal()
        }

    def live_usage(self, job: JobStatus, sample: Sample) -> Exchange[Sample | None]:
        fields = "JobID,TRESUsageInTot,MaxRSS"
        reply = yield slurm_command(f"sstat -anP --noconvert -j {quote(job.raw_id or job.id)} -o {fields}")
        return inside.with_sstat(sample, job, reply.text)

    def inside(self, job: JobStatus, script: str, *, terminal: bool) -> str:
        return inside.step_command(job, script, terminal=terminal)

    def why_pending(self, job: JobStatus) -> Exchange[dict[str, str]]:
        id, parts = quote(job.raw_id or job.id), "|".join(standing.PRIORITY_PARTS)
        reply = yield slurm_command(f"squeue -h -j {id} -o '%r|%q'; echo =; sprio -h -j {id} -o '%Y|{parts}'")
        queued, _, priority = reply.text.partition("=\n")
        reason, _, qos = queued.partition("\n")[0].partition("|")
        found = {}
        if re.match("QOS|Assoc|Max", reason):
            limits = standing.limits_behind(reason, qos, job.account, (yield from self.standing()).limits)
            found["Limit"] = "; ".join(map(str, limits)) or f"{reason}, whose value this site hides"
        if described := standing.priority(priority):
            found["Priority"] = described
        return found

    def standing(self) -> Exchange[Standing]:
        reply = yield slurm_command(standing.QUERY, label="sshare, sacctmgr and scontrol: your limits and fair share")
        if got_no_answer(reply) and reply.code:
            raise Inconclusive(reply.error_message)
        return standing.standing(reply.text)

    def charges(self, days: int) -> Exchange[list[Charge] | None]:
        return (yield from self._accounting.charges(days))

    def peak_memory(self, ids: Sequence[str]) -> Exchange[dict[str, int]]:
        return self._accounting.peak_memory(ids)

    def memory_reached(self, stderr: str) -> int | None:
        reached = re.findall(r"exceeded memory limit \(([0-9]{1,18}) >", stderr)
        return int(reached[-1]) >> 20 if reached else None

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        reply = yield slurm_command(f"scontrol write batch_script {quote(job.raw_id or job.id)} -")
        batchless = b"script not specified" in reply.stderr
        if not reply.text.startswith("#!"):
            reply = yield slurm_command(f"{SACCT} --batch-script -j {quote(job.id)}")
        if not (script := re.search(r"^#!.*?(?=^Batch Script for |\Z)", reply.text, re.MULTILINE | re.DOTALL)):
            _, line = yield from outside_job.submit_record(job)
            if batchless or SubmitLine.parse(line).program in ("srun", "salloc"):
                raise Refused("it was started with srun or salloc, so it has no script" + f": {line}" * bool(line))
            raise Refused("Slurm no longer has this job's script: this site does not keep scripts in accounting")
        return script[0]

    def resubmission(self, job: JobStatus) -> Exchange[Resubmission]:
        script = yield from self.stored_script(job)
        qos, line = yield from outside_job.submit_record(job)
        if line:
            return (yield from outside_job.rebuild(job, script, qos, line))
        imported = self.read(script)
        return without_command_line(job, script, imported.spec if imported else JobSpec(), self.title)

    def nodes(self) -> Exchange[list[ComputeNode]]:
        reply = yield slurm_command(f"sinfo -h -N -O {separator.output_format(records.NODE_FIELDS)}")
        return records.nodes(separator.rows(reply.checked().stdout, len(records.NODE_FIELDS)))

    def address(self, job: JobStatus) -> str:
        return f"{job.id}_{job.tasks}" if job.tasks and job.size == 1 else job.id

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        if re.fullmatch(r"[0-9]+\+[0-9]+", text):
            return text, None
        return super().parse_address(text.replace("_[", "[").replace("_", "["))

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        return self._log_paths.path(job, stream)

    def certain_log_parts(self, job: JobStatus, stream: Stream) -> list[str]:
        return self._log_paths.certain_parts(job, stream)

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        return control.control(action, jobs)

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        return control.alter(job, changes)
