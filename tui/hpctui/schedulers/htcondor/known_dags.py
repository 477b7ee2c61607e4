"""What has been learned of users' own DAGs, so that their files and their history are read only when there is news."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from hpctui.model.job import ENDED, JobStatus, State
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.shell import Command, Exchange, quote
from hpctui.schedulers.htcondor import ads, constraints, dag_file, dagman, verbatim
from hpctui.schedulers.htcondor.ads import JobAd

Nodes = tuple[tuple[str, tuple[str, ...]], ...]
AskHistory = Callable[[str], Exchange[list[JobAd]]]


class KnownDags:
    """The graphs of outside DAGs, and the nodes of those that hpctui submitted as they are."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[int, int | None], Nodes] = {}
        self._scripts: dict[str, str] = {}
        """The script of each DAGMan of a run, by its id."""
        self._ended: dict[str, tuple[set[str], list[JobStatus]]] = {}
        """By the path of a run's DAG: the nodes that were settled when the history was last asked, and its rows."""
        self._final: dict[str, list[JobStatus]] = {}

    def rows(self, found: Sequence[JobAd]) -> Exchange[list[JobStatus]]:
        """Return the ads' rows. An outside DAGMan's has its graph, and that of a run's node is marked so."""
        dagmen = [ad for ad in found if ad.DagArguments and ad.dag_files]
        self._scripts |= {str(ad.ClusterId): ad.HpctuiScript for ad in dagmen if ad.HpctuiScript}
        graphs = {}
        for ad in (ad for ad in dagmen if not ad.HpctuiScript):
            if (key := (ad.ClusterId, ad.QDate)) not in self._graphs:
                self._graphs[key] = yield from _read_graph(ad)
            graphs[str(ad.ClusterId)] = self._graphs[key]
        rows = ads.jobs(found)
        for at, job in enumerate(rows):
            if job.dag in self._scripts:  # a path in the run, but of none of its attempts
                rows[at] = replace(job, script=self._scripts[job.dag].removesuffix(".dag") + "-node.dag")
            elif job.id in graphs:
                rows[at] = replace(job, nodes_of_dag=graphs[job.id])
        return rows

    def nodes_of_run(
        self, run: PlannedRun, ids: Mapping[str, str], live: Sequence[JobStatus], history: AskHistory
    ) -> Exchange[list[JobStatus]]:
        """Return a row for each node of the run, if it is a user's own DAG."""
        rows: list[JobStatus] = []
        for plan in filter(verbatim.is_users_dag, run.plans) if run.workflow.verbatim_for else ():
            path = verbatim.submitted_path(plan)
            carrier = next((job for job in live if job.script == path), None)
            if path in self._final:
                rows += self._final[path]
            elif id := ids.get(plan.attempts[0].claim) or (carrier and carrier.id):
                rows += yield from self._nodes(plan, run.workdir, id, carrier, live, history)
        return rows

    def _nodes(
        self,
        plan: Plan,
        workdir: str,
        id: str,
        carrier: JobStatus | None,
        live: Sequence[JobStatus],
        history: AskHistory,
    ) -> Exchange[list[JobStatus]]:
        path, report = verbatim.submitted_path(plan), (yield from dagman.read_report(plan, workdir))
        asked, past = self._ended.get(path, (set(), []))
        jobs = [job for job in live if job.dag == id]
        if report.settled - asked or not carrier:
            # The queue comes first, so that a job on its way into the history is in one of the two.
            wanted = f"-constraint {quote(constraints.any_attribute_in(['ClusterId', 'DAGManJobId'], {int(id)}))}"
            reply = yield Command(f"condor_q {wanted} {JobAd.format()}", label=f"condor_q {wanted}")
            queued, past = ads.jobs(JobAd.parse(reply.checked().stdout)[0]), ads.jobs((yield from history(wanted)))
            carrier = next((job for job in (*past, *queued) if job.script == path), None)
            if carrier and carrier.state in ENDED and not report.is_last:
                report = yield from dagman.read_report(plan, workdir)
            since = (carrier and carrier.submitted) or plan.created  # before that, the id was another's
            past = [job for job in past if job.dag == id and (job.submitted or 0) >= since and carrier]
            jobs = [job for job in queued if job.dag == id]
            self._ended[path] = (report.settled - {job.name for job in jobs}, past)
        gone = {job.raw_id for job in past}
        rows = list(dagman.node_rows(plan, report, carrier, [*past, *(job for job in jobs if job.raw_id not in gone)]))
        if carrier and carrier.state in ENDED and all(job.state in ENDED | {State.UNKNOWN} for job in rows):
            self._final[path] = rows
        return rows


def _read_graph(ad: JobAd) -> Exchange[Nodes]:
    """The nodes of an outside DAG. With several files, DAGMan puts each one's number before its nodes' names."""
    nodes: list[tuple[str, tuple[str, ...]]] = []
    for number, path in enumerate(ad.dag_files):
        graph = yield from dag_file.read(f"INCLUDE {path}", f"cd -- {quote(ad.Iwd)} || exit")
        prefix = f"{number}." * (len(ad.dag_files) > 1)
        parents = graph.parents | ({graph.final: graph.ends(last=True)} if graph.final else {})
        nodes += ((prefix + name, tuple(prefix + each for each in own)) for name, own in parents.items())
    return tuple(nodes)
