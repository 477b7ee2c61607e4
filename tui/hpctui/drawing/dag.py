"""A pipeline's graph without its states, and the folding of wide fans into single nodes."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from os.path import commonprefix

from msgspec import Struct, structs

from hpctui.model.spec import DependencyKind
from hpctui.model.workflow import Workflow

MIN_FAN_SIZE = 8
"""The fewest parallel branches that are folded into one node."""

Edge = tuple[DependencyKind, str]


class DagNode(Struct, frozen=True):
    """One node of a drawn graph: a job, an array, or a folded fan."""

    name: str
    parents: tuple[Edge, ...] = ()
    tasks: int | None = None
    """The size of an array, 0 if only its jobs' rows can tell the size, or None for a single job."""
    members: tuple[str, ...] = ()
    """The keys of the nodes that are folded into it."""


Dag = Mapping[str, DagNode]
"""Nodes by key. Every parent is among them, and there is no cycle."""


def dag_of(workflow: Workflow) -> Dag:
    """Return the graph of a workflow's jobs, keyed by name."""
    return drawable_dag(
        {name: DagNode(name, tuple(job.parents), len(job.indices or ()) or None) for name, job in workflow.jobs.items()}
    )


def drawable_dag(nodes: Mapping[str, DagNode]) -> Dag:
    """Return the nodes without the edges that cannot be drawn.

    A draft may name a missing job, and remembered edges may form a cycle.
    """
    parents = {key: [link for link in dict.fromkeys(node.parents) if link[1] in nodes] for key, node in nodes.items()}
    while True:
        try:
            TopologicalSorter({key: [parent for _, parent in links] for key, links in parents.items()}).prepare()
        except CycleError as error:
            parent, child = error.args[1][-2:]
            parents[child] = [link for link in parents[child] if link[1] != parent]
        else:
            return {key: structs.replace(node, parents=tuple(parents[key])) for key, node in nodes.items()}


def children_of(dag: Dag) -> dict[str, list[Edge]]:
    """Return each node's edges to its children."""
    children: dict[str, list[Edge]] = {key: [] for key in dag}
    for key, node in dag.items():
        for kind, parent in node.parents:
            children[parent].append((kind, key))
    return children


def fans(dag: Dag) -> dict[str, DagNode]:
    """Return one folded node for each wide fan, under the key of the fan's first job.

    A fan is a set of branches, each a job or a plain chain of jobs. They all have the same parents and the same
    children, so an edge of the fan holds for each of them.
    """
    children = children_of(dag)
    following = {
        key: links[0][1] for key, links in children.items() if len(links) == 1 and len(dag[links[0][1]].parents) == 1
    }
    inner = set(following.values())
    alike = defaultdict(list)
    for key, node in dag.items():
        if key not in inner:
            branch = [key]
            while branch[-1] in following:
                branch.append(following[branch[-1]])
            alike[frozenset(node.parents), frozenset(children[branch[-1]])].append(branch)
    return {branches[0][0]: _fan(dag, branches) for branches in alike.values() if len(branches) >= MIN_FAN_SIZE}


def _fan(dag: Dag, branches: list[list[str]]) -> DagNode:
    members = tuple(key for branch in branches for key in branch)
    first, last = (_pattern([dag[branch[end]].name for branch in branches]) for end in (0, -1))
    name = first if len(members) == len(branches) else f"{first} › {last}"
    return DagNode(f"{name} ×{len(branches):,}", dag[members[0]].parents, 0, members)


def _pattern(names: list[str]) -> str:
    """Return one name that stands for all of these, like `fit*`."""
    prefix = commonprefix(names)  # noqa: RUF071 - these are names, not paths
    return prefix if len(set(names)) == 1 else f"{prefix.rstrip('0123456789')}*" if prefix else f"{names[0]}, …"


def folded(dag: Dag, folds: Mapping[str, DagNode], opened: Collection[str] = ()) -> Dag:
    """Return the graph with each fan in `folds` in place of its members, unless the fan is in `opened`."""
    into = {member: key for key, fan in folds.items() if key not in opened for member in fan.members}
    kept = {key: folds[key] if key in into else node for key, node in dag.items() if into.get(key, key) == key}
    return {
        key: structs.replace(node, parents=tuple({(kind, into.get(up, up)): None for kind, up in node.parents}))
        for key, node in kept.items()
    }
