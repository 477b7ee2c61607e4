"""Writing and submitting Grid Engine's job scripts."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import resources

from msgspec.structs import replace

from hpctui.schedulers.gridengine import request, scripts
from hpctui.schedulers.gridengine.request import NAME, PREFIX, GridEngineOptions, options_of, settings
from hpctui.schedulers.kit import (
    FEEDER_NAME,
    Attempt,
    Command,
    DependencyKind,
    Exchange,
    Forecast,
    ImportedScript,
    IndexSet,
    JobSpec,
    JobStatus,
    Launcher,
    Parent,
    Plan,
    PlannedRun,
    Problem,
    Replies,
    Scheduler,
    ScriptDialect,
    Site,
    quote_except,
    slug,
    words,
)

NO_ANSWER = "commlib error|unable to (send|contact)|failed receiving gdi|[Tt]imeout"
_SET_FOR_A_JOB = (
    "${!SGE_O_*} ${!SGE_TASK_*} ${!SGE_STD*} ${!SGE_JOB_*} SGE_ACCOUNT SGE_BINDING SGE_CWD_PATH JOB_ID JOB_NAME"
    " JOB_SCRIPT NHOSTS NQUEUES NSLOTS PE PE_HOSTFILE QUEUE REQNAME REQUEST RESTARTED TMP"
)
_FEEDER = """cd "$SGE_O_WORKDIR" || exit
own_id=$JOB_ID
# It holds no slot while it waits. -hold_jid would wait for all the jobs, and not for any.
wait_for_any() { qalter -a "$(date -d '20 seconds' +%Y%m%d%H%M.%S)" "$own_id" >/dev/null && exit 99; exit 1; }"""


class GridEngineSubmission(Scheduler):
    """The half of the Grid Engine adapter that writes and submits job scripts."""

    name = NAME
    title = "Grid Engine"
    options = GridEngineOptions
    dialect = ScriptDialect(
        prefix=PREFIX,
        workdir="$SGE_O_WORKDIR",
        slot="$SGE_TASK_ID",
        id="$JOB_ID",
        array_variables={
            "SGE_TASK_ID": "index", "SGE_TASK_FIRST": "first", "SGE_TASK_LAST": "last", "SGE_TASK_STEPSIZE": "step",
        },
        stop_signals="TERM|USR2|XCPU",  # -notify sends USR2 before the KILL
        spools=True,  # it does not, but it misreads : , and $ in the path of a log
        weak_after=True,  # -hold_jid waits for the end, whatever that is
        again=resources.files(__package__).joinpath("again.sh").read_text("utf-8"),
    )  # fmt: skip
    replies = Replies(
        accepted=r'^(Your job[-a-z]* )([0-9]+)[-.:0-9]* \(".*"\) has been submitted',
        full="jobs are allowed per user",
        busy="jobs are allowed per cluster",
        doubtful=NO_ANSWER,
    )
    first_slot = 1
    launcher = Launcher("mpirun")
    list_hosts = 'cut -d " " -f 1 "$PE_HOSTFILE"'
    unsafe_in_paths = "$"
    file_by_index = r"(?:^|\s)-(?:i|[oe](?!.*\$JOB_ID))\s.*\$TASK_ID"
    retries_need_client = "on Grid Engine, a task of an array gets more memory or time"
    # The table cuts a name to ten characters.
    list_jobs = (
        '(set -o pipefail; qstat -g d -u "$(id -un)" |'
        f""" awk 'NR > 2 {{ print $1, 1, ($3 == "{FEEDER_NAME[:10]}" ? "{FEEDER_NAME}" : "job") }}')"""
    )
    ignored_keys = {"qos": "Grid Engine has no QOS; choose a queue, or an account, which is a project here"}

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return request.problems(spec, site)

    def accepts_indices(self, tasks: IndexSet) -> bool:
        return super().accepts_indices(tasks) and tasks.as_range() is not None

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        script = self.own_script(plan, spec)
        name = (script and script.name) or re.sub(r"(?i)^(?=[0-9]|(none|all|template)$)", "_", slug(attempt.job))
        lines = [request.line("-N", name), "-S /bin/bash", "-cwd"]
        if not self.keeps_own_logs(spec):
            lines += [f"-o {plan.script(attempt.token, 'report')}", "-j y"]
        lines += [f"-t {attempt.slots().as_range()}"] * bool(attempt.tasks)
        lines += ["-r n"] * (spec.counts_tries and not spec.starts_again)
        lines += request.by_key(spec, plan.site, plan.workflow.top_priority).values()
        return list(settings([*lines, *options_of(spec).directives]).values())

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        """Return the lines below `#!`. A script's own directives are among the job's keys by now."""
        spec = plan.spec(attempt)
        lines = [f"{PREFIX} {line}" for line in self.directives(plan, attempt, spec)]
        lines += ["", f'source "{self.dialect.workdir}/{plan.script(attempt.token, "env")}" || exit']
        if not options_of(spec).special_exit_codes:
            lines.append("hpctui_reserved_codes='99 100'  # they would have it run again, or stay for ever")
        if spec.starts_again:
            resource, slots = options_of(spec).memory_resource, request.slots_on_a_node(spec)
            lines.append(f"hpctui_memory_resource={words([resource])} hpctui_node_slots={slots}")
        return lines

    def prologue(self, plan: Plan, attempt: Attempt) -> Iterable[str]:
        """Link to the job's own logs. Only the node knows whether `-o` names a file or a folder."""
        spec = plan.spec(attempt)
        links = [f'ln -sf "$SGE_STD{stream.upper()}_PATH" "$hpctui_task.{stream}"' for stream in ("out", "err")]
        if re.match("-j y", settings(options_of(spec).directives).get("-j", "")):
            links[1] = links[1].replace("STDERR", "STDOUT")
        return links if self.keeps_own_logs(spec) and not attempt.pack_size else ()

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(settings(options_of(spec).directives).keys() & {"-o", "-e", "-j"})

    def with_own_logs(self, job: JobStatus, run: PlannedRun, attempt: Attempt) -> JobStatus:
        task = run.path(f"{run.plan(attempt).folder}/tasks/{attempt.token}/{job.indices.first}")
        return replace(job, stdout=f"{task}.out", stderr=f"{task}.err")

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        own = options_of(spec)
        rivals = {"time": "-l h_rt", "memory": f"-l {own.memory_resource}", "cpus": "-pe", "tasks": "-pe"}
        rivals |= {"account": "-P", "priority": "-p", "gpus": f"-l {own.gpu_resource}"}
        unwanted, given = {rivals[key] for key in rivals.keys() & keys}, settings(own.directives)
        kept = (text for name, text in given.items() if name not in unwanted)
        return spec.with_directives(NAME, kept) if unwanted & given.keys() else spec

    def read(self, text: str) -> ImportedScript | None:
        return scripts.read(text)

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        """Return the qsub command. The environment goes in a private file, as all users can see what `-V` passes."""
        ids: dict[str, dict[str, None]] = {}
        for parent in parents:
            ids.setdefault("-hold_jid_ad" if parent.kind is DependencyKind.EACH else "-hold_jid", {})[parent.id] = None
        holds = "".join(f" {flag} {quote_except(','.join(own))}" for flag, own in ids.items())
        given = (text for text in settings(options_of(plan.spec(attempt)).directives) if text.startswith("-v"))
        names = " ".join([_SET_FOR_A_JOB, *re.findall(r"""[\s,"']([A-Za-z_]\w*)=""", " ".join(given), re.ASCII)])
        return (
            f'saving_environment {plan.script(attempt.token, "env")} "{names}" qsub{holds} {plan.script(attempt.token)}'
        )

    def feeder_start(self, plan: Plan) -> str:
        return _FEEDER

    def submit_feeder(self, plan: Plan, like: Attempt) -> str:
        account = request.by_key(JobSpec(account=plan.spec(like).account), plan.site)
        own = f"-N {FEEDER_NAME} -S /bin/bash -cwd -j y -o {plan.folder}/feeder.log -m n -l h_rt=600"
        flags = [*own.split(), *(word for text in account.values() for word in text.replace('"', "").split(" ", 1))]
        return words(["qsub", "-C", "", *flags, plan.script(plan.feeder)])

    def dry_run(self, script: str) -> Exchange[Forecast]:
        """Have qsub verify the request. It overlooks the nodes' load, so "no suitable queues" is only a remark."""
        header = [line for line in script.split("\n") if line.startswith(PREFIX)]
        reply = yield Command("qsub -w v", stdin="\n".join([*header, "true\n"]).encode(), label="qsub -w v")
        if not reply.code or re.search(f"{NO_ANSWER}|jobs are allowed", reply.error_message):
            return Forecast()
        remark = " ".join(re.sub(r"Unable to run job:|Exiting\.|Job [0-9]+ ", "", reply.error_message).split())
        return Forecast(remark=remark, refused=bool(re.search("unknown|rejected|invalid|denied", remark)))
