"""The LSF adapter: the commands that submit, list and control jobs."""

import re
import time
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from hpctui.model.capacity import ComputeNode
from hpctui.model.errors import Problem, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, ControlAction, JobStatus
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, Stream
from hpctui.model.shell import Command, Exchange, quote, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec
from hpctui.model.text import slug
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.dependencies import awaited_jobs
from hpctui.schedulers.lsf import checks, conditions, control, formats, records, request, scripts
from hpctui.schedulers.lsf.queries import LsfQueries, command
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.writer import ImportedScript, Parent

# LSF's job file holds a script that came on stdin as a here-document, and a command as it is.
_STORED_SCRIPT = re.compile(
    r"^# LSBATCH: User input\n(?:\( cat <<_USER_\\SCRIPT_\n(.+?)^_USER_SCRIPT_$|(.+?)^ExitStat=)",
    re.MULTILINE | re.DOTALL,
)
# Keeps one section of bpeek's output. The last line is left open, so that later output continues this exactly.
_SECTION = """BEGIN { at = "out" }
{ here = at }
match($0, /<< output from std(out|err) >>$/) {
    at = substr($0, RSTART + 18, 3); $0 = substr($0, 1, RSTART - 1); if (RSTART == 1) next
}
here == want { printf "%s%s", (lines++ ? "\\n" : ""), $0 }"""

# brequeue kills the job, and queues it again with its request as it is.
_AGAIN = """hpctui_job=$LSB_JOBID; ((LSB_JOBINDEX)) && hpctui_job+="[$LSB_JOBINDEX]"
hpctui_again() {
    local first=($hpctui_first)
    (($1 <= first[0] * hpctui_lanes)) && [[ $hpctui_causes != *time* ]] && brequeue "$hpctui_job" && sleep 60 && exit 1
}"""


class Lsf(Scheduler):
    """The adapter for LSF and OpenLava."""

    name = "lsf"
    title = "LSF"
    probe = "command -v bsub && command -v bjobs && command -v bqueues"  # Slurm ships look-alikes of the first two
    options = request.LsfOptions
    dialect = ScriptDialect(
        prefix="#BSUB",
        workdir="$LS_SUBCWD",
        slot="$LSB_JOBINDEX",
        id="$LSB_JOBID",
        array_variables={"LSB_JOBINDEX": "index", "LSB_JOBINDEX_END": "last", "LSB_JOBINDEX_STEP": "step"},
        stop_signals="INT|TERM|USR2|XCPU",  # bkill begins with INT, the run limit with USR2, the CPU limit with XCPU
        spools=True,
        again=_AGAIN,
    )
    retries_need_client = "on LSF, a task gets more memory or time"
    replies = Replies(
        accepted="(^|[^[:alnum:]])Job <([1-9][0-9]*)> is submitted",
        full="[Pp]ending (job|slot)[a-z ]* threshold",
        doubtful="[Tt]ime ?out|[Tt]imed out|library call|not responding|Cannot connect|is down",
        refused="[Jj]ob not submitted",
    )
    launcher = Launcher("mpirun")
    list_hosts = "printf '%s\\n' $LSB_MCPU_HOSTS | awk 'NR % 2'"
    first_slot = 1
    file_by_index = r"(?:^|\s)-(?:is?|[oe]o?(?!.*%J))\s.*%I"
    ignored_keys = {
        "qos": "LSF has no QOS; choose a queue, or put -sla or -app in lsf.directives",
        "priority": "LSF's range of priorities differs by site; put -sp in lsf.directives",
    }

    def __init__(self) -> None:
        self._queries = LsfQueries()

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return checks.problems(spec, site)

    def accepts_indices(self, tasks: IndexSet) -> bool:
        return super().accepts_indices(tasks) and len(str(tasks)) <= 150  # with its name, an array has 255 characters

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        given = request.native_flags(spec)
        script = self.own_script(plan, spec)
        name = next((flag.value for flag in given if flag.name == "-J"), script and script.name)
        if attempt.tasks:
            name = f"{slug(name or attempt.job)}[{attempt.slots()}]{f'%{spec.throttle}' if spec.throttle else ''}"
        lines = [request.line("-J", name or slug(attempt.job))]
        if "-o" not in request.stated_topics(given):  # without one the output is mailed, and some sites refuse the job
            lines.append(request.line("-o", plan.log(attempt, "%I", "out" if self.keeps_own_logs(spec) else "report")))
        lines += ["-rn"] * (spec.counts_tries and not spec.starts_again)
        return [*lines, *request.request(spec, plan.site), *(flag.text for flag in given if flag.name != "-J")]

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.stated_topics(request.native_flags(spec)) & {"-o", "-e", "-eo"})

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        return request.without_rivals(spec, keys)

    def read(self, text: str) -> ImportedScript | None:
        return scripts.read(text)

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec = plan.spec(attempt)
        lines = self.directives(plan, attempt, spec)
        if own := self.own_script(plan, spec):
            lines = scripts.header(own, lines)
        # bjobs gives back the start of the text, but not the path. The job inherits what bsub was run with.
        return [f"# {plan.script(attempt.token)}", *(f"#BSUB {line}" for line in lines), "unset LSB_NTRIES"]

    def needs_after_check(self, plan: Plan, attempt: Attempt) -> bool:
        return attempt.job in awaited_jobs(plan.workflow)

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        # BSUB_QUIET hides the id and BSUB_BLOCK waits for the job. At the pending limit, bsub would retry for ever.
        parts = ["env -u BSUB_QUIET -u BSUB_BLOCK LSB_NTRIES=1 bsub"]
        if parents:
            parts += ["-w", quote_except(conditions.condition(parents, must_end=self.needs_after_check(plan, attempt)))]
        if request.options_of(plan.spec(attempt)).script_by == "stdin":
            parts.append("<")
        return " ".join([*parts, plan.script(attempt.token)])

    def array_limit(self) -> Exchange[int | None]:
        reply = yield command("bparams -a || bparams -l")
        limit = re.search(r"MAX_JOB_ARRAY_SIZE *= *([1-9][0-9]*)", reply.text)
        return int(limit[1]) if limit else 1000

    def controller_name(self) -> Exchange[str]:
        return "".join(re.findall(r"My cluster name is (\S+)", (yield command("lsid")).text)[:1])

    def choices(self) -> Exchange[dict[str, list[str]]]:
        rows = formats.table((yield command("bqueues -w")).checked().text, "QUEUE_NAME")
        return {"queue": sorted(row["QUEUE_NAME"] for row in rows if row.get("STATUS", "").startswith("Open"))}

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        listing = yield from self._queries.bjobs("-u all" if everyone else "-a")
        return replace(listing, jobs=(yield from self._queries.with_cancellations(listing.jobs)))

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        return [job for job in (yield from self._queries.bjobs(quote(id))).jobs if job.id == id]

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        return self._queries.history([id for id in ids if control.is_valid_id(id)])

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        since = time.strftime("%Y/%m/%d/%H:%M", time.gmtime(time.time() - days * 86400))
        return [job for job in (yield from self._queries.bhist(f"-a -n 0 -C {since},")) if job.state in ENDED]

    def stored_script(self, job: JobStatus) -> Exchange[str]:
        reply = yield command(f"bjobs -script {quote(control.first_task(job))}")
        if not (script := _STORED_SCRIPT.search(reply.text)):
            raise Refused("LSF does not give this job's script back; submit its file again with `hpctui submit`")
        return script[1] or script[2]

    def nodes(self) -> Exchange[list[ComputeNode]]:
        slots = (yield command("bhosts -w")).checked()
        sizes, loads = (yield command("lshosts -w")), (yield command("lsload -w"))
        return records.nodes(*(formats.table(reply.text, "HOST_NAME") for reply in (slots, sizes, loads)))

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        address = super().parse_address(text)
        return address if address and control.is_valid_id(address[0]) else None

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        return records.log_path(job, stream)

    def peek(self, job: JobStatus, stream: Stream) -> Command | None:
        task = control.first_task(job)
        section = stream if job.stderr else "out"
        script = f"set -o pipefail; bpeek {quote(task)} | awk -v want={section} {quote(_SECTION)}"
        return command(script, label=f"bpeek {task}")

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        return control.control(action, jobs, self._queries)

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        selections = control.selections(job)
        values = {"-q": changes.queue, "-W": changes.time and request.format_time(changes.time)}
        if changes.memory:
            # -R replaces all of the job's requirements, so the others are sent again.
            old = yield from self._queries.requirements(control.first_task(job))
            amount = f"mem={changes.memory:d}MB{'/host' if (job.cpus or 1) > 1 else ''}"
            new, found = re.subn(r"(rusage\[[^\]]*?)\bmem *=[^,:\]]*", rf"\g<1>{amount}", old)
            new = re.sub(r"(?<=select\[mem>=)\w+(?=\])", f"{changes.memory:d}MB", new)
            if not found:
                new = old.replace("rusage[", f"rusage[{amount},") if "rusage[" in old else f"{old} rusage[{amount}]"
            tile = re.search(r"ptile=([1-9][0-9]*)", old)
            nodes = -(-(job.cpus or 1) // int(tile[1])) if tile else 1
            values |= {"-M": f"{changes.memory * nodes}MB", "-R": new.strip()}
        settings = [word for flag, value in values.items() if value for word in (flag, str(value))]
        for selection in selections:
            if (reply := (yield command(f"bmod {words([*settings, selection])}"))).code:
                raise Refused(reply.error_message)
