"""The HTCondor adapter: the commands that list and control jobs."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from hpctui.model.account import Limit, Standing
from hpctui.model.batches import batches, grouped_by
from hpctui.model.capacity import Ceiling, CeilingRule, ComputeNode
from hpctui.model.errors import Inconclusive, Refused
from hpctui.model.indices import IndexSet
from hpctui.model.job import ENDED, Cause, ControlAction, JobStatus, State, task_count
from hpctui.model.run import PlannedRun, Stream
from hpctui.model.shell import Command, Exchange, Reply, quote, words
from hpctui.model.spec import JobSpec
from hpctui.model.usage import Sample
from hpctui.schedulers.base import Listing, Replies, Scheduler
from hpctui.schedulers.htcondor import (
    ads,
    constraints,
)
from hpctui.schedulers.htcondor.ads import JobAd, SlotAd
from hpctui.schedulers.htcondor.known_dags import KnownDags
from hpctui.schedulers.htcondor.submission import CondorJobWriter

_ACTIONS = {
    "cancel": ("condor_rm", "true"),
    # A hold kills a job that has started meanwhile. DAGMan is always running, and takes up where it stopped.
    "hold": ("condor_hold", f"JobStatus == 1 || JobUniverse == {ads.SCHEDULER_UNIVERSE}"),
    "release": ("condor_release", "JobStatus == 5"),
}
_OWN_JOBS = '''-constraint "Owner == \\"$(id -un)\\""'''
_HISTORY_SCAN_LIMIT = 100_000
"""How far back in a history, which all users share, a job is looked for."""


class HTCondor(CondorJobWriter, Scheduler):
    """The adapter for HTCondor, which uses DAGMan for plans that one submit file cannot express."""

    probe = "command -v condor_submit && command -v condor_q"
    replies = Replies(
        accepted=r"(job\(s\) submitted to cluster) ([0-9]+)",
        full="MAX_JOBS_PER_OWNER|MAX_JOBS_SUBMITTED",
        doubtful="[Tt]imed out|[Tt]imeout|Failed to connect|CEDAR",
    )
    submits_whole_plans = True

    def __init__(self) -> None:
        self._dags = KnownDags()
        self._of_several_clusters: dict[int, str] = {}
        """The script of each cluster that is one of several from one submit file."""
        self._unmaterialized: dict[str, JobStatus] = {}

    def accepts_indices(self, tasks: IndexSet) -> bool:
        return tasks.last == len(tasks) - 1

    def ceilings(self) -> Exchange[list[CeilingRule]]:
        reply = yield Command("condor_config_val -schedd MAX_JOBS_PER_OWNER")
        return [CeilingRule(Ceiling(jobs=int(limit))) for limit in re.findall(r"(?m)^[0-9]{1,9}$", reply.text)]

    def controller_name(self) -> Exchange[str]:
        reply = yield Command("condor_q -totals -constraint false")
        return "".join(re.findall(r"(?m)^-- (?:Schedd|Submitter): (\S+)", reply.checked().text)[:1])

    def queue(self, everyone: bool = False) -> Exchange[Listing]:
        whose = "-allusers" if everyone else '"$(id -un)"'
        reply = yield Command(f"condor_q {whose} {JobAd.format()}", label=f"condor_q {whose}")
        found, unreadable = JobAd.parse(reply.checked().stdout)
        if not found and (unreadable or re.search(rb"Failed to|Error", reply.stderr)):
            raise Inconclusive(f"condor_q's reply cannot be read: {reply.error_message}")
        jobs = yield from self._rows(found)
        self._unmaterialized = {job.id: job for job in ads.unmaterialized(found)}
        return Listing([*jobs, *self._unmaterialized.values()], unreadable)

    def find(self, id: str) -> Exchange[list[JobStatus]]:
        query = f"condor_q -allusers {quote(id)}"
        found, _ = JobAd.parse((yield Command(f"{query} {JobAd.format()}", label=query)).checked().stdout)
        return [*ads.jobs(found), *ads.unmaterialized(found)]

    def _rows(self, found: Sequence[JobAd]) -> Exchange[list[JobStatus]]:
        self._of_several_clusters |= {ad.ClusterId: ad.HpctuiScript for ad in found if ad.HpctuiSeveralClusters}
        return self._dags.rows(found)

    def carried_jobs(
        self, run: PlannedRun, ids: Mapping[str, str], live: Sequence[JobStatus]
    ) -> Exchange[list[JobStatus]]:
        return self._dags.nodes_of_run(run, ids, live, self._history_ads)

    def history(self, ids: Sequence[str]) -> Exchange[list[JobStatus]]:
        """List the ended tasks of these jobs. The id of a DAGMan job also selects the nodes of its DAG."""
        clusters = sorted({int(address[0]) for id in ids if (address := self.parse_address(id))})
        found: list[JobAd] = []
        for batch in batches(clusters, 2000):
            wanted = constraints.any_attribute_in(["ClusterId", "DAGManJobId"], set(batch))
            found += yield from self._history_ads(f"-constraint {quote(wanted)}")
        yield from self._rows(found)
        for script in {self._of_several_clusters[id] for id in self._of_several_clusters.keys() & clusters}:
            wanted = f'HpctuiScript == "{script}" && !({constraints.any_attribute_in(["ClusterId"], set(clusters))})'
            found += yield from self._history_ads(f"-constraint {quote(wanted)}")
        return [job for job in (yield from self._rows(found)) if job.state in ENDED]

    def recent(self, days: int) -> Exchange[list[JobStatus]]:
        found = yield from self._history_ads(f"{_OWN_JOBS} -since 'EnteredCurrentStatus < time() - {days * 86400}'")
        jobs = yield from self._rows(found)
        return [job for job in jobs if job.state in ENDED and not job.script.endswith(".dag")]

    def _history_ads(self, selection: str) -> Exchange[list[JobAd]]:
        command = f"condor_history -scanlimit {_HISTORY_SCAN_LIMIT} {selection}"
        reply = yield Command(f"{command} {JobAd.format()}", 120, label=command)
        return JobAd.parse(reply.checked().stdout)[0]

    def inspect(self, job: JobStatus) -> Exchange[JobStatus]:
        """Mark a pending job that is too large for every machine. The queue itself does not report that."""
        if job.state is not State.PENDING or not job.native_state or not (nodes := (yield from self.nodes())):
            return job
        if any(
            n.cpus >= (job.cpus or 0) and n.memory >= (job.memory or 0) and n.gpus >= (job.gpus or 0) for n in nodes
        ):
            return job
        reason = "no machine that is in the pool now has the CPUs, memory and GPUs that it asks for; ask for less"
        return replace(job, cause=Cause.NEVER, reason=reason)

    def live_usage(self, job: JobStatus, sample: Sample) -> Exchange[Sample | None]:
        """Ask for what the job's machine last reported. Its slot has that minutes sooner than the job's ad."""
        figures = words(["int(ResidentSetSize)", "int(CpusUsage * 100)", "int(GPUsAverageUsage * 100 / RequestGPUs)"])
        reply = yield Command(
            f"read -r slot id figures < <(condor_q {quote(self.address(job))} -af RemoteHost GlobalJobId {figures}) &&"
            f""" condor_status "$slot" -constraint "GlobalJobId == \\"$id\\"" -af {figures}; echo $figures"""
        )
        rows = [row for line in reply.text.splitlines() if len(row := line.split()) == 3] or [[""] * 3]
        peak, cpu, gpu = (
            next((int(each) for each in own if each.isdecimal()), None) for own in zip(*rows, strict=True)
        )
        return replace(sample, cpu_percent=cpu, peak_memory=peak << 10, gpu_percent=gpu) if peak else None

    def inside(self, job: JobStatus, script: str, *, terminal: bool) -> str:
        command = words(["bash", "-c", script])  # ssh joins its words for a shell there
        ssh = f"ssh -oLogLevel=ERROR {'-t' if terminal else '-T'}"
        return f"exec condor_ssh_to_job -auto-retry {words(['-ssh', ssh, self.address(job), command])}"

    def standing(self) -> Exchange[Standing]:
        reply = yield Command('condor_userprio -allusers -af Name Priority | grep -E "(^|[.])$(id -un)@"')
        shares = {name: float(value) for name, value in re.findall(r"(?m)^(\S+) ([0-9.]+)$", reply.text)}
        rules, listing = (yield from self.ceilings()), (yield from self.queue())
        queued = task_count(listing.jobs)
        limits = [Limit("you", "queued jobs", rule.ceiling.jobs, queued, "MAX_JOBS_PER_OWNER") for rule in rules]
        hidden = ["This pool hides your priority, or you have none yet"] * (not shares)
        return Standing(limits, shares, "your priority; lower starts sooner", hidden)

    def nodes(self) -> Exchange[list[ComputeNode]]:
        reply = yield Command(f"condor_status {SlotAd.format()}", label="condor_status")
        return ads.nodes(SlotAd.parse(reply.checked().stdout)[0])

    def address(self, job: JobStatus) -> str:
        if job.size > 1 or not job.native_state:
            return job.id
        return job.raw_id or f"{job.id}.{job.indices.first}"

    def parse_address(self, text: str) -> tuple[str, int | None] | None:
        match = re.fullmatch(r"([0-9]+)(?:\.([0-9]+))?", text)
        return (match[1], int(match[2]) if match[2] else None) if match else None

    def log_path(self, job: JobStatus, stream: Stream) -> str:
        path = super().log_path(job, stream)
        return path and posixpath.join(job.workdir, path)

    def peek(self, job: JobStatus, stream: Stream) -> Command | None:
        flags = "" if stream == "out" else "-no-stdout -stderr "
        return Command(f"condor_tail -maxbytes 1000000 {flags}{quote(self.address(job))}")

    def control(self, action: ControlAction, jobs: Sequence[JobStatus]) -> Exchange[list[str]]:
        program, applies = _ACTIONS[action]
        groups = grouped_by(jobs, constraints.identity)
        # The cluster's own ad stands for all processes that are yet to be made, and never for fewer.
        factories = {constraints.identity(job) for job in jobs if self._is_all_unmaterialized(job)}
        selections = [(identity, constraints.selection(group)) for identity, group in groups.items()]
        objections: dict[str, str] = {}
        for batch in batches(selections, 100):
            some = dict(batch)
            constraint = f"({applies}) && ({' || '.join(some.values())})"
            constraint += "".join(f" || ({each} && ProcId =?= undefined)" for each in some if each in factories)
            reply = yield Command('eval "$(cat)"', stdin=words([program, "-constraint", constraint]).encode(),
                                  label=f"{program} -constraint {constraint}")  # fmt: skip
            # The reply repeats the constraint, which holds the names of users' runs and jobs.
            message = re.sub(rb" matching constraint.*", b"", reply.stderr or reply.stdout)
            complaint = Reply(reply.code, stderr=message).error_message
            if re.search(self.replies.doubtful, complaint):
                raise Inconclusive(complaint)
            if reply.code:
                objections |= dict.fromkeys(some, complaint)
        return [objections.get(constraints.identity(job), "") for job in jobs]

    def _is_all_unmaterialized(self, job: JobStatus) -> bool:
        whole = self._unmaterialized.get(job.id)
        return bool(
            whole and (job.native_state, job.tasks, job.submitted) == (whole.native_state, whole.tasks, whole.submitted)
        )

    def alter(self, job: JobStatus, changes: JobSpec) -> Exchange[None]:
        if changes.queue:
            raise Refused("HTCondor has no queues")
        selection = f"-constraint {quote(constraints.selection([job]))}"
        values = {"RequestMemory": int(changes.memory)} if changes.memory else {}
        if changes.time:
            found, _ = JobAd.parse((yield Command(f"condor_q {selection} -limit 1 {JobAd.format()}")).checked().stdout)
            limits = [name for ad in found for name in ads.TIME_LIMITS if getattr(ad, name)]
            values |= dict.fromkeys(limits or ["AllowedExecuteDuration"], int(changes.time))
        settings = " ".join(f"{name} {value}" for name, value in values.items())
        if values and (reply := (yield Command(f"condor_qedit {selection} {settings}"))).code:
            raise Refused(reply.error_message)
