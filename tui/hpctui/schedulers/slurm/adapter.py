"""The Slurm adapter: the commands that list and control jobs."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpctui.model.account import Charge, Standing
from hpctui.model.capacity import CeilingRule, ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus, State
from hpctui.model.run import Stream
from hpctui.model.selection import newest_of_each_id
from hpctui.model.shell import Exchange, quote, words
from hpctui.model.spec import JobSpec
from hpctui.model.usage import Sample
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.resubmission import Resubmission, without_command_line
from hpctui.schedulers.slurm import ceilings, inside, naming, outside_job, records, request, standing
from hpctui.schedulers.slurm.environment import SACCT, slurm_command
from hpctui.schedulers.slurm.log_paths import LogPaths
from hpctui.schedulers.slurm.states import MIXED_REASON
from hpctui.schedulers.slurm.submission import SlurmJobWriter
from hpctui.schedulers.slurm.submit_line import SubmitLine

_ACTIONS = {"cancel": "scancel", "hold": "scontrol uhold", "release": "scontrol release"}
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"
_WIDEST_RANGE = 65_536  # scancel calls a wider one an invalid job id
_LONGEST_ARGUMENTS = 100_000  # Linux takes 128 KiB in one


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
    longest_index_list = 4080  # the controller takes 4,096 characters, with the throttle
    stderr_causes = {
        "Exceeded job memory limit": Cause.MEMORY,
        "DUE TO TIME LIMIT": Cause.TIME,
        "oom_kill event": Cause.MEMORY,
        "oom-kill event": Cause.MEMORY,
    }

    def __init__(self) -> None:
        self._separator = "\x1f" + "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz") for _ in range(5))
        self._seen: dict[int, JobStatus] = {}
        self._titles: dict[str, str] = {}
        self._later_fields = list(records.LATER_HISTORY_FIELDS)
        self._known_config = ""
        self._log_paths = LogPaths()

    def array_limit(self) -> Exchange[int | None]:
        config = yield from self._config()
        limits = re.findall(r"(?:^MaxArraySize *= *|max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return min(map(int, limits), default=0) or None

    def ceilings(self) -> Exchange[list[CeilingRule]]:
        reply = yield slurm_command(ceilings.QUERY)
        if re.search(self.replies.doubtful, reply.error_message) and "PartitionName" not in reply.text:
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
        yield from self._add_titles()
        jobs = yield from self._split_mixed_arrays(list(self._seen.values()))
        return Listing((yield from self._log_paths.learn((yield from self._with_siblings(jobs)))), unreadable)

    def _add_titles(self) -> Exchange[None]:
        """Give each listed job whose name is a UUID the title from its comment, which is asked for once."""
        unnamed = {key: job for key, job in self._seen.items() if naming.is_named_by_uuid(job)}
        self._titles = {job.id: self._titles[job.id] for job in unnamed.values() if job.id in self._titles}
        if new := sorted({job.id for job in unnamed.values()} - self._titles.keys())[:1000]:
            fields = self._format(["ArrayJobID", "Comment"])
            reply = yield slurm_command(f"squeue --all -h -t all -j {','.join(new)} -O {fields}")
            comments = {row[0]: row[-1] for row in map(self._fields, self._records(reply.stdout, 2))}
            self._titles |= {id: naming.title_from(comments.get(id, "")) for id in new}
        for key, job in unnamed.items():
            if job.title != (title := self._titles.get(job.id, "")):
                self._seen[key] = replace(job, title=title)

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        """List what any id names: also the id of an array's task, or `220+1` for a heterogeneous job's component."""
        if jobs := (yield from self._listed("", [id])):
            return (yield from self._log_paths.learn((yield from self._split_mixed_arrays(jobs))))
        with suppress(Inconclusive):
            past = newest_of_each_id((yield from self.history([id])))
            return [job for job in past if id in (job.id, job.raw_id) or "+" in id]
        return []

    def _listed(self, options: str, ids: Collection[str]) -> Exchange[list[JobStatus]]:
        """Ask squeue for exactly these jobs. It would add the other components of a heterogeneous one."""
        fields = ["JobArrayID", *records.QUEUE_FIELDS]
        reply = yield slurm_command(
            f"squeue {options}--all -h -t all -j {quote(','.join(ids))} -O {self._format(fields)}"
        )
        if re.search(self.replies.doubtful, reply.stderr.decode(errors="replace")):
            raise Inconclusive(reply.error_message)
        jobs = []
        for address, *values in map(self._fields, self._records(reply.stdout, len(fields))):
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
            f"{SACCT} -nXp --delimiter={quote(self._separator)} -o {','.join(fields)} {selection}"
        )
        if self._later_fields and b"Invalid field" in reply.stderr:
            self._later_fields.pop()
            return (yield from self._accounting(selection))
        values = reply.checked().text.split(self._separator)
        starts = range(0, len(values) - len(fields), len(fields))
        jobs = records.past_jobs([values[at].lstrip("\n"), *values[at + 1 : at + len(fields)]] for at in starts)
        return (yield from self._log_paths.learn((yield from naming.with_user_names(jobs))))

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        if job.state not in ENDED or job.started is None or job.size > 1:
            return job
        reply = yield slurm_command(f"{SACCT} -nP -o TotalCPU,MaxRSS -j {quote(self.address(job))}")
        return records.with_usage(job, reply.checked().text.splitlines())

    def longest_times(self) -> Exchange[dict[str, int]]:
        reply = yield slurm_command("sinfo --all -h -o '%P|%l'")
        limits = dict(line.split("|", 1) for line in reply.checked().text.splitlines() if "|" in line)
        return {
            queue: request.parse_seconds(limit)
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
        reply = yield slurm_command(standing.QUERY)
        if re.search(self.replies.doubtful, reply.error_message) and reply.code:
            raise Inconclusive(reply.error_message)
        return standing.standing(reply.text)

    def charges(self, days: int) -> Exchange[list[Charge] | None]:
        """Ask for six days at a time, as in `recent`. With --truncate, no hour is in two of those windows."""
        line = "SubmitLine" if self._later_fields else "JobName"
        query = f"{SACCT} -nXp --duplicates --truncate --delimiter={quote(self._separator)}"
        query += f" -o Account,Start,End,AllocTRES,{line}"
        windows = (f"$((now - {min(days, ago + 6) * 86400})) $((now - {ago * 86400}))" for ago in range(0, days, 6))
        script = f'at() {{ date -d "@$1" +%FT%T; }}; window() {{ {query} -S "$(at $1)" -E "$(at $2)" || exit; }}'
        reply = yield slurm_command(
            "\n".join(["now=$(date +%s); echo $now", script, *(f"window {each}" for each in windows)])
        )
        now, _, text = reply.checked().text.partition("\n")
        return list(standing.charges(text.split(self._separator), int(now)))

    def peak_memory(self, ids: Sequence[str]) -> Exchange[dict[str, int]]:
        steps = defaultdict(list)
        for at in range(0, len(ids), 1000):
            reply = yield slurm_command(
                f"{SACCT} -nP -o JobID,TotalCPU,MaxRSS -j {quote(','.join(ids[at : at + 1000]))}"
            )
            for step, _, usage in (line.partition("|") for line in reply.checked().text.splitlines()):
                steps[step.partition(".")[0]].append(usage)
        used = {task: records.with_usage(JobStatus(task, "", State.DONE), lines) for task, lines in steps.items()}
        return {task: job.memory_used for task, job in used.items() if job.memory_used}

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
        reply = yield slurm_command(f"sinfo -h -N -O {self._format(records.NODE_FIELDS)}")
        return records.nodes(map(self._fields, self._records(reply.checked().stdout, len(records.NODE_FIELDS))))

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
        message = ""
        for selections in _batches(selection for job in jobs for selection in _selections(job)):
            reply = yield slurm_command(f"{_ACTIONS[action]} {words(selections)}")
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
        settings = [f"{key}={value}" for key, value in values.items() if value]
        for selection in _selections(job):
            reply = yield slurm_command(f"scontrol update {words([f'JobId={selection}', *settings])}")
            if reply.code:
                denied = "permission denied" in reply.error_message
                raise Refused(reply.error_message + "; only administrators may raise a job's time" * denied)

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


def _selections(job: JobStatus) -> Iterator[str]:
    """Yield the arguments that name exactly the job's tasks.

    There are as few as can be, since Slurm keeps no record of pending tasks that are cancelled while others stay.
    """
    if job.tasks is None or job.size == 1:
        yield job.id if job.tasks is None else f"{job.id}_{job.tasks}"
        return
    for part in job.tasks.split_text(_LONGEST_ARGUMENTS):
        spans = (
            (at, min(high, at + _WIDEST_RANGE - 1))
            for low, high in part.ranges
            for at in range(low, high + 1, _WIDEST_RANGE)
        )
        yield f"{job.id}_[{','.join(str(IndexSet([span])) for span in spans)}]"


def _batches(arguments: Iterable[str]) -> Iterator[list[str]]:
    """Group arguments into as many as fit one command."""
    batch, length = list[str](), 0
    for argument in arguments:
        if batch and (len(batch) == 500 or length + len(argument) > _LONGEST_ARGUMENTS):
            yield batch
            batch, length = [], 0
        batch.append(argument)
        length += len(argument)
    if batch:
        yield batch
