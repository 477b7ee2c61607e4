"""Writing HTCondor's submit files and DAGs, and the commands that submit them."""

import re
from collections.abc import Collection, Iterator, Sequence

from hpctui.model.capacity import Forecast
from hpctui.model.errors import Problem
from hpctui.model.run import Attempt, Plan, PlannedRun
from hpctui.model.shell import Command, Exchange, quote, words
from hpctui.model.site import Site
from hpctui.model.spec import JobSpec, Verbatim
from hpctui.model.text import printable
from hpctui.model.workflow import Workflow
from hpctui.runfolder.shell import tracking_functions
from hpctui.schedulers.htcondor import (
    ads,
    checks,
    conversion,
    dag,
    dag_file,
    request,
    submit_file,
    verbatim,
)
from hpctui.schedulers.htcondor.environment import dagman_variables, environment_file, saves_environment
from hpctui.schedulers.htcondor.executable import CONDOR_DIALECT, executable
from hpctui.schedulers.htcondor.options import NAME, CondorOptions, options_of
from hpctui.schedulers.script import support_files
from hpctui.schedulers.writer import FEEDER_NAME, ImportedScript, JobWriter, Parent

_EXECUTABLE = "\n# ---- The executable ----\n"


class CondorJobWriter(JobWriter):
    """The half of the HTCondor adapter that writes files and submit commands."""

    name = NAME
    title = "HTCondor"
    options = CondorOptions
    dialect = CONDOR_DIALECT
    unsafe_in_paths = "$"
    retries_need_client = ""
    # One of our DAGs takes up all the room that there is.
    list_jobs = (
        'condor_q "$(id -un)" -af ClusterId'
        f" 'JobUniverse != {ads.SCHEDULER_UNIVERSE} ? 1 : isString(HpctuiScript) ? 1000000 : 0' JobBatchName"
    )
    ignored_keys = {
        "queue": "HTCondor has no queues; choose machines with htcondor.requirements",
        "qos": "HTCondor has no QOS",
    }

    def problems(self, spec: JobSpec, site: Site) -> Iterator[Problem]:
        yield from checks.problems(spec, site)
        if spec.pack and spec.indices and options_of(spec).transfers:
            yield Problem(("pack",), "packed tasks keep their records in the workdir; remove `pack`, or file transfer")

    def directives(self, plan: Plan, attempt: Attempt, spec: JobSpec) -> list[str]:
        return request.commands(plan, attempt, spec)

    def input_paths(self, spec: JobSpec) -> list[tuple[tuple[str, ...], str]]:
        options = options_of(spec)
        listed = [*options.commands.get("transfer_input_files", "").split(","), options.commands.get("input", "")]
        in_keys = [((self.name, "transfer_input"), path) for path in options.transfer_input or ()]
        return [*in_keys, *(((self.name, "directives"), path.strip()) for path in listed)]

    def keeps_own_logs(self, spec: JobSpec) -> bool:
        return bool(spec.verbatim or options_of(spec).canonical_names.keys() & {"output", "error"})

    def without_rivals(self, spec: JobSpec, keys: Collection[str]) -> JobSpec:
        return checks.without_rivals(spec, keys)

    def read(self, text: str) -> ImportedScript | None:
        return submit_file.read(text)

    def unconvertible_lines(self, text: str) -> list[tuple[int, str]]:
        return conversion.faults(text)

    def verbatim_jobs(self, text: str, file: str) -> dict[str, JobSpec] | None:
        if dag_file.is_dag(text):
            graph = dag_file.parse(text)
            # Until the cluster is asked, each included file stands as a node.
            graph.parents = graph.parents or {path: [] for path in sorted(graph.unread)}
            return verbatim.dag_jobs(graph, file)
        if conversion.faults(text) or conversion.becomes_a_dag(text):
            name = (found.name if (found := self.read(text)) else None) or file
            return {
                printable(name if "$" not in name else file).replace("/", "_"): JobSpec(
                    script=file, verbatim=Verbatim(NAME)
                )
            }
        return None

    def verbatim_jobs_on_cluster(self, workflow: Workflow, workdir: str) -> Exchange[dict[str, JobSpec]]:
        return verbatim.jobs_on_cluster(workflow, workdir)

    def files(self, run: PlannedRun) -> dict[str, str]:
        if (plan := run.plans[-1]).workflow.verbatim_for:
            return verbatim.files(plan) | {f"{plan.folder}/track.sh": tracking_functions(plan)}  # for a feeder
        plan = submit_file.inlined(run.plans[-1])
        inlined = PlannedRun(run.workdir, (*run.plans[:-1], plan))
        if text := dag.direct_submit_file(plan):
            files = {plan.script(plan.attempts[0].claim, "sub"): text}
        else:
            files = dag.dag_files(inlined)
        return (
            files
            | {plan.script(each.token): executable(inlined, each) for each in plan.attempts}
            | support_files(run, self.dialect)
        )

    def script(self, run: PlannedRun, attempt: Attempt) -> str:
        """Return the job's submit commands followed by its executable, for display only."""
        if (workflow := run.plan(attempt).workflow).verbatim_for:
            return workflow.scripts[workflow.verbatim_file]
        plan = submit_file.inlined(run.plan(attempt))
        inlined = PlannedRun(run.workdir, (*run.plans[: attempt.number - 1], plan))
        return "\n".join([*request.with_queue_statement(plan, attempt), _EXECUTABLE + executable(inlined, attempt)])

    def submit(self, plan: Plan, attempt: Attempt, parents: Sequence[Parent]) -> str:
        if plan.workflow.verbatim_for:
            return words(verbatim.submit_command(plan, attempt))
        options = options_of(plan.spec(attempt))
        plan = submit_file.inlined(plan)
        saving = ["saving_environment", environment_file(plan), ""] * saves_environment(plan)
        if dag.direct_submit_file(plan):
            return words([*saving, *options.submit_command.split(), plan.script(attempt.claim, "sub")])
        path = plan.script(attempt.claim, "dag")
        # A full queue leaves DAGMan's submit file behind.
        flags = ["-update_submit", "-batch-name", plan.run, "-append", f'+HpctuiScript = "{path}"']
        flags += ["-append", f"getenv = {dagman_variables(plan)}"]
        return words([*saving, *options.dag_command.split(), *flags, path])

    def feeder_start(self, plan: Plan) -> str:
        return "own_id=$1\nwait_for_any() { sleep 15; }"

    def submit_feeder(self, plan: Plan, like: Attempt) -> str:
        """Submit it to the scheduler universe, where DAGMan runs too. It takes no machine there."""
        spec, script = plan.spec(like), plan.script(plan.feeder)
        account = f"{request.account_command(plan.site)} "
        commands = [f"executable = {script}", "arguments = $(Cluster)", "universe = scheduler"]
        commands += [f"batch_name = {FEEDER_NAME}", f'+HpctuiScript = "{script}"', f"error = {plan.folder}/feeder.log"]
        commands += (line for line in request.commands(plan, like, spec) if line.startswith(account))
        text = "\n".join([*commands, "queue"])
        return f"{words(options_of(spec).submit_command.split())} - <<<{quote(text)}"

    def dry_run(self, script: str) -> Exchange[Forecast]:
        """Ask condor_submit whether it would accept the job.

        One task is tried, and files are not checked, since none of them exists yet.
        """
        commands = script.partition(_EXECUTABLE)[0].rpartition("\nqueue")[0]
        text = f"{commands}\nhpctui_index = 0\nexecutable = /bin/sh\nqueue\n"
        reply = yield Command("condor_submit -disable -dry-run /dev/null -", stdin=text.encode())
        message = " ".join(
            re.sub(r"(?m)^WARNING: the line 'hpctui_.*|^ERROR: ", "", reply.stderr.decode(errors="replace")).split()
        )
        return Forecast(remark=message, refused=bool(reply.code and re.search("Parse error|[Ii]nvalid|must ", message)))
