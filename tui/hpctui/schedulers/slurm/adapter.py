"""The Slurm adapter: the commands that submit, list and control jobs."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress

from hpctui.model.capacity import ComputeNode, Forecast
from hpctui.model.errors import Inconclusive, Problem, Refused
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, Stream
from hpctui.model.shell import Command, Exchange, quote, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.schedulers.base import ImportedScript, Listing, Parent, Replies, Scheduler
from hpctui.schedulers.native import read_script
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.slurm import records, request
from hpctui.schedulers.slurm.states import MIXED_REASON

# A user's profile may set filters and formats for these commands, and SCANCEL_ ones would change what is cancelled.
# If it sends sbatch's jobs to another cluster, the other commands must follow them.
_ENVIRONMENT_SETUP = """unset ${!SQUEUE_*} ${!SACCT_*} ${!SINFO_*} ${!SCANCEL_*}
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 LC_ALL=C
[[ $SBATCH_CLUSTERS ]] && export SLURM_CLUSTERS=$SBATCH_CLUSTERS
"""
_SACCT = 'sacct ${SLURM_CLUSTERS:+-M "$SLURM_CLUSTERS"}'
_SBATCH = "sbatch --ignore-pbs"  # or it obeys #PBS and #BSUB lines anywhere in a script, even in a here-document
_DEPENDENCIES = {
    DependencyKind.OK: "afterok",
    DependencyKind.ANY: "afterany",
    DependencyKind.FAILED: "afternotok",
    DependencyKind.EACH: "aftercorr",
}
_ACTIONS = {"cancel": "scancel", "hold": "scontrol uhold", "release": "scontrol release"}
_CERTAIN_REFUSAL = re.compile(
    r"Invalid (partition name|account|qos|generic resource|job array|feature)|unrecognized option|invalid option"
)
_NEXT_COMPONENT = re.compile(r"#SBATCH\s+(hetjob|packjob)\b", re.IGNORECASE)
_RELEASE = re.compile(rb"\Aslurm\S* ([0-9]{1,4})\.([0-9]{1,2}).*")
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"


def _command(script: str, stdin: str = "", before: str = "") -> Command:
    return Command(_ENVIRONMENT_SETUP + before + script, stdin=stdin.encode(), label=script)


class Slurm(Scheduler):
    """The adapter for Slurm."""

    name = "slurm"
    title = "Slurm"
    probe = "command -v sbatch && command -v squeue"
    dialect = ScriptDialect(prefix=request.SBATCH_PREFIX, workdir="$SLURM_SUBMIT_DIR", slot="$SLURM_ARRAY_TASK_ID",
                      id="${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}")  # fmt: skip
    replies = Replies(
        accepted="^(Submitted batch job )?([0-9]+)(;.*| on cluster .*)?$",
        full="MaxSubmitJob|GrpSubmitJob|Resource temporarily unavailable",
        forgotten="Job dependency problem",
        doubtful="[Tt]imed out|Unable to contact|Zero Bytes|[Cc]onnect|Communication|Unexpected message|in standby",
    )
    launcher = Launcher("srun")
    list_hosts = "scontrol show hostnames"
    unsafe_in_paths = "%\\"
    stderr_causes = {
        "Exceeded job memory limit": Cause.MEMORY,
        "DUE TO TIME LIMIT": Cause.TIME,
        "oom_kill event": Cause.MEMORY,
        "oom-kill event": Cause.MEMORY,
    }

    def __init__(self) -> None:
        self._separator = "\x1f" + "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz") for _ in range(5))
        self._seen: dict[int, JobStatus] = {}
        self._log_fields = ["StdOut", "StdErr"]
        self._release: tuple[int, int] | None = None

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return request.problems(spec)

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return request.directives(plan, attempt, spec, self.dialect)

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.flag_names(request.native_directives(spec)) & {"--output", "--error"})

    def read(self, text: str) -> ImportedScript | None:
        return read_script(text, self.name, self.dialect.prefix, request.READERS)

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec, lines = plan.spec(attempt), super().header(plan, attempt)
        own = self.own_script(plan, spec)
        if not own:
            return lines
        # Ours belong to a heterogeneous job's first component, in which the script runs.
        theirs = list(request.own_header(own, spec))
        end = next((at for at, line in enumerate(theirs) if _NEXT_COMPONENT.match(line)), len(theirs))
        return [*theirs[:end], *lines[len(own.header) :], *theirs[end:]]

    def needs_after_check(self, plan: Plan, attempt: Attempt) -> bool:
        """Whether this Slurm is older than 24.11, and so may start a child of a failed parent.

        22.05 takes a parent that it has forgotten for one that succeeded; 24.11 refuses the child.
        """
        return self._release is not None and self._release < (24, 11)

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        names = request.flag_names(self.directives(plan, attempt, plan.spec(attempt)))
        command = ["without", quote(" ".join(request.overriding_variables(names))), _SBATCH]
        if parents:
            dependency = ",".join(f"{_DEPENDENCIES[parent.kind]}:{parent.id}" for parent in parents)
            command.append(quote_except(f"--dependency={dependency}"))
            if "--kill-on-invalid-dep" not in names:
                command.append("--kill-on-invalid-dep=yes")
        return " ".join([*command, plan.script(attempt.token)])

    def array_limit(self) -> Exchange[int | None]:
        config = (yield _command("scontrol show config")).checked().text
        limits = re.findall(r"(?:^MaxArraySize *= *|max_array_tasks=)([0-9]+)", config, re.MULTILINE)
        return min(map(int, limits), default=0) or None

    def dry_run(self, script: str) -> Exchange[Forecast]:
        native = self.read(script)
        names = request.flag_names(
            [line.removeprefix(request.SBATCH_PREFIX) for line in (native.header if native else ())]
        )
        unset = f"export -n {words(request.overriding_variables(names))}"
        reply = yield _command(f"{unset}; {_SBATCH} --test-only >&2; env | grep ^SBATCH_", script)
        inherited = tuple(sorted(reply.text.splitlines()))
        message = re.sub(r"(?m)^(sbatch: error|sbatch|allocation failure): |^Try .*", "", reply.error_message).strip()
        if start := re.search(r"to start at ([0-9]+) ", message):
            return Forecast(int(start[1]), inherited=inherited)
        return Forecast(None, "; ".join(message.splitlines()), bool(_CERTAIN_REFUSAL.search(message)), inherited)

    def choices(self) -> Exchange[dict[str, list[str]]]:
        queues = (yield _command("sinfo -h -o %R")).checked().text.split()
        reply = yield _command('sacctmgr -nP show associations user="$(id -un)" format=account,qos')
        rows = [line.split("|") for line in reply.text.splitlines() if line.count("|") == 1]
        qos = {name for _, names in rows for name in names.split(",") if name}
        return {"queue": sorted(set(queues)), "account": sorted({account for account, _ in rows}), "qos": sorted(qos)}

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        fields = self._format(records.QUEUE_FIELDS)
        squeue = f"squeue {'' if everyone else '--me '}--all -h -t all -O {fields}"
        # With no TZ, the C library looks at /etc/localtime for each time that is printed: a third of squeue's work.
        before = "export TZ=UTC0\n" + ("" if self._release else "sinfo -V 2>/dev/null\n")
        reply = yield _command(squeue, before=before)
        if not self._release and (release := _RELEASE.match(reply.stdout)):
            self._release = int(release[1]), int(release[2])
        # An unchanged line gives the same object again, which spares parsing, memory and repainting.
        seen, self._seen, unreadable = self._seen, {}, 0
        for record in self._records(reply.checked().stdout, len(records.QUEUE_FIELDS)):
            key = hash(record)
            try:
                self._seen[key] = seen.get(key) or records.queued_job(self._fields(record))
            except (ValueError, OverflowError):
                unreadable += 1
        if not self._seen:
            garbled = re.sub(rb"(?m)^CLUSTER: .*", b"", _RELEASE.sub(b"", reply.stdout)).strip()
            if garbled or re.search(self.replies.doubtful, reply.error_message):
                raise Inconclusive(f"squeue's reply cannot be read: {reply.error_message}")
        return Listing((yield from self._split_mixed_arrays(list(self._seen.values()))), unreadable)

    def _split_mixed_arrays(self, jobs: list[JobStatus]) -> Exchange[list[JobStatus]]:
        """Split each record that stands for tasks in several states, by asking about its tasks one by one."""
        if not (ids := {job.id for job in jobs if job.reason == MIXED_REASON}):
            return jobs
        fields = self._format(["ArrayJobID", "ArrayTaskID", "Reason"])
        reply = yield _command(f"squeue --all -h -r -t pending -j {','.join(sorted(ids))} -O {fields}")
        rows = [self._fields(record) for record in self._records(reply.stdout, 3)]
        return [
            part
            for job in jobs
            for part in (records.split_by_reason(job, rows) if job.reason == MIXED_REASON else [job])
        ]

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        jobs = []
        for at in range(0, len(ids), 1000):
            jobs += yield from self._accounting(f"-j {quote(','.join(ids[at : at + 1000]))}")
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
        fields = [*records.HISTORY_FIELDS, *self._log_fields]
        reply = yield _command(f"{_SACCT} -nXp --delimiter={quote(self._separator)} -o {','.join(fields)} {selection}")
        if self._log_fields and b"Invalid field" in reply.stderr:  # sacct has the log fields from 24.05
            self._log_fields = []
            return (yield from self._accounting(selection))
        values, jobs = reply.checked().text.split(self._separator), []
        for at in range(0, len(values) - len(fields), len(fields)):
            with suppress(ValueError, OverflowError):  # its job then has no record, which is reported as such
                jobs.append(records.past_job([values[at].lstrip("\n"), *values[at + 1 : at + len(fields)]]))
        return [job for job in jobs if job.state in ENDED]

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        if job.state not in ENDED or job.started is None or job.size > 1:
            return job
        reply = yield _command(f"{_SACCT} -nP -o TotalCPU,MaxRSS -j {quote(self.address(job))}")
        return records.with_usage(job, reply.checked().text.splitlines())

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        reply = yield _command(f"scontrol write batch_script {quote(job.raw_id or job.id)} -")
        if not reply.text.startswith("#!"):
            reply = yield _command(f"{_SACCT} --batch-script -j {quote(job.id)}")
        if not (script := re.search(r"^#!.*?(?=^Batch Script for |\Z)", reply.text, re.MULTILINE | re.DOTALL)):
            raise Refused("Slurm no longer has this job's script: this site does not keep scripts in accounting")
        return script[0]

    def nodes(self) -> Exchange[list[ComputeNode]]:
        reply = yield _command(f"sinfo -h -N -O {self._format(records.NODE_FIELDS)}")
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
            reply = yield _command(f"{_ACTIONS[action]} {words(selections[at : at + 500])}")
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
        reply = yield _command(f"scontrol update {words([f'JobId={_selection(job)}', *settings])}")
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
