"""Invented snapshots of a cluster, for what does not depend on a scheduler."""

from hpctui.model.job import JobStatus, State
from hpctui.model.run import Plan, PlannedRun
from hpctui.model.site import Site
from hpctui.model.snapshot import RunStatus, Snapshot
from hpctui.model.spec import DependencyKind, JobSpec
from hpctui.model.workflow import Workflow


def run_view(run, dag, created=0, rest=State.PENDING, **states):
    specs = {
        name: JobSpec(**{kind.value: tuple(up for how, up in node.parents if how is kind) for kind in DependencyKind})
        for name, node in dag.items()
    }
    workflow = Workflow(name=run, jobs=specs)
    plan = Plan(run=run, number=1, created=created, scheduler="local", site=Site(), workflow=workflow, attempts=())
    jobs = {name: (JobStatus(f"{run}.{name}", name, states.get(name, rest), run=run),) for name in dag}
    return RunStatus(PlannedRun("/w", (plan,)), jobs)


def snapshot(*views, **fields):
    return Snapshot(cluster="test", user="alice", runs={view.run.id: view for view in views}, **fields)
