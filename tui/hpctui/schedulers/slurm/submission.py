"""Writing Slurm's job scripts and sbatch commands."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import resources

from msgspec.structs import replace

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem
from hpctui.model.job import JobStatus
from hpctui.model.launcher import Launcher
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import Exchange, quote, quote_except, words
from hpctui.model.site import Site
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.schedulers.native import read_script
from hpctui.schedulers.script import ScriptDialect
from hpctui.schedulers.slurm import checks, prologue, request
from hpctui.schedulers.slurm.commands import slurm_command
from hpctui.schedulers.slurm.scripts import READERS
from hpctui.schedulers.writer import FEEDER_NAME, ImportedScript, JobWriter, Parent

_SBATCH = "sbatch --ignore-pbs"  # or it obeys #PBS and #BSUB lines anywhere in a script, even in a here-document
_DEPENDENCIES = {
    DependencyKind.OK: "afterok",
    DependencyKind.ANY: "afterany",
    DependencyKind.FAILED: "afternotok",
    DependencyKind.EACH: "aftercorr",
}
_CERTAIN_REFUSAL = re.compile(
    r"Invalid (partition name|account|qos|generic resource|job array|feature)|unrecognized option|invalid option"
)


def _shell_text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _arguments(flags: Mapping[str, str], site: Site) -> str:
    """Return those of these flags that the site takes, as words for sbatch. After a short one, = would be text."""
    taken = (flag for flag in flags if flag not in ("none", *site.rejects))
    return words(f"{flag}{'=' * flag.startswith('--')}{flags[flag]}" for flag in taken)


class SlurmJobWriter(JobWriter):
    """The half of the Slurm adapter that writes scripts and sbatch commands."""

    name = "slurm"
    title = "Slurm"
    dialect = ScriptDialect(
        prefix=request.SBATCH_PREFIX,
        workdir="$SLURM_SUBMIT_DIR",
        slot="$SLURM_ARRAY_TASK_ID",
        id="${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
        array_variables={
            "SLURM_ARRAY_TASK_ID": "index",
            "SLURM_ARRAY_TASK_COUNT": "count",
            "SLURM_ARRAY_TASK_MIN": "first",
            "SLURM_ARRAY_TASK_MAX": "last",
            "SLURM_ARRAY_TASK_STEP": "step",
        },
        # Slurm wakes a job before it ends it. A TERM alone is one that the user asked for, as with --signal.
        stop_signals="CONT.*TERM|TERM.*CONT",
        again=_shell_text("again.sh") + _shell_text("shield.sh"),
    )
    retries_need_client = ""
    list_jobs = "(unset ${!SQUEUE_*}; squeue ${SBATCH_CLUSTERS:+-M \"$SBATCH_CLUSTERS\"} --me --all -hr -o '%F 1 %j')"
    launcher = Launcher("srun")
    list_hosts = "scontrol show hostnames"
    unsafe_in_paths = "%\\"
    file_by_index = r"(?:^|\s)(?:(?:-i|--inp)\S*\s*|(?:-[oe]|--out|--err)(?!.*%[0-9]*[AjJ])\S*\s*)\S*%[0-9]*[ab]"

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        return checks.problems(spec)

    def placement_problems(self, plan: Plan, attempt: Attempt) -> Iterator[Problem]:
        return checks.other_cluster_problems(plan, plan.spec(attempt))

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return request.directives(plan, attempt, spec, self.dialect)

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(request.flag_names(request.native_directives(spec)) & {"--output", "--error"})

    def with_own_logs(self, job: JobStatus, run: PlannedRun, attempt: Attempt) -> JobStatus:
        header = self.header(run.plan(attempt), attempt)
        given = request.flag_values(line.removeprefix(request.SBATCH_PREFIX) for line in header)
        if not job.stdout:  # accounting may not have the paths
            job = replace(job, stdout=given.get("--output", ""), stderr=given.get("--error", ""))
        workdir = job.workdir or posixpath.normpath(run.path(given.get("--chdir", "")))
        return replace(job, name=given.get("--job-name", job.name), workdir=workdir)

    def as_by_hand(self, spec: JobSpec) -> JobSpec:
        return request.as_by_hand(spec)

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        return request.without_rivals(spec, keys)

    def files(self, run: PlannedRun) -> dict[str, str]:
        return super().files(run) | prologue.files(run.plans[-1])

    def prologue(self, plan: Plan, attempt: Attempt) -> Iterator[str]:
        return prologue.lines(plan, attempt)

    def read(self, text: str) -> ImportedScript | None:
        return read_script(text, self.name, self.dialect.prefix, READERS)

    def header(self, plan: Plan, attempt: Attempt) -> list[str]:
        spec, lines = plan.spec(attempt), super().header(plan, attempt)
        own = self.own_script(plan, spec)
        if not own:
            return lines
        # Ours belong to a heterogeneous job's first component, in which the script runs.
        theirs = list(request.own_header(own, spec))
        end = next((at for at, line in enumerate(theirs) if request.NEXT_COMPONENT.match(line)), len(theirs))
        return [*theirs[:end], *lines[len(own.header) :], *theirs[end:]]

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        names = request.flag_names(self.directives(plan, attempt, plan.spec(attempt)))
        command = ["without", quote(" ".join(request.overriding_variables(names))), _SBATCH]
        if parents:
            dependency = ",".join(f"{_DEPENDENCIES[parent.kind]}:{parent.id}" for parent in parents)
            command.append(quote_except(f"--dependency={dependency}"))
            if "--kill-on-invalid-dep" not in names:
                command.append("--kill-on-invalid-dep=yes")
        return " ".join([*command, plan.script(attempt.token)])

    def feeder_start(self, plan: Plan) -> str:
        return _shell_text("feeder.sh")

    def submit_feeder(self, plan: Plan, like: Attempt) -> str:
        """Try both the job's own queue and the default one. A queue for GPUs may take no job without, so it is last."""
        spec, site = plan.spec(like), plan.site
        flags = {"--job-name": FEEDER_NAME, "--output": f"{plan.folder}/feeder.log", "--open-mode": "append"}
        flags |= {"--time": "10", "--ntasks": "1", "--mem": "100M", "--begin": "now+5"}
        flags |= {request.account_flag(site): spec.account} if spec.account else {}
        own = {flag: value for flag, value in (("--partition", spec.queue), ("--qos", spec.qos)) if value}
        choices = [flags, flags | own] if spec.gpus and spec.gpus.number else [flags | own, flags]
        commands = (f"{_SBATCH} --requeue {_arguments(each, site)} {plan.script(plan.feeder)}" for each in choices)
        kept = "ACCOUNT|CLUSTERS|PARTITION|QOS|RESERVATION"
        unset = f'export -n $(compgen -e SBATCH_ | grep -Ev "^SBATCH_({kept})$") SBATCH_WAIT'
        otherwise = ' || grep -Eq "$doubtful" "$receipt" || '  # after no answer, the first may have gone in
        return f"({unset}; {otherwise.join(dict.fromkeys(commands))})"

    def dry_run(self, script: str) -> Exchange[Forecast]:
        names = request.flag_names(request.script_directives(script))
        unset = f"export -n {words(request.overriding_variables(names))}"
        reply = yield slurm_command(f"{unset}; {_SBATCH} --test-only >&2; env | grep ^SBATCH_", script)
        inherited = tuple(sorted(reply.text.splitlines()))
        message = re.sub(r"(?m)^(sbatch: error|sbatch|allocation failure): |^Try .*", "", reply.error_message).strip()
        if start := re.search(r"to start at ([0-9]+) ", message):
            return Forecast(int(start[1]), inherited=inherited)
        return Forecast(None, "; ".join(message.splitlines()), bool(_CERTAIN_REFUSAL.search(message)), inherited)
