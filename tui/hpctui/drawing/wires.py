"""Groups a graph's edges into wires, which are edges that share one line.

A wire joins every one of its sources to every one of its targets, and touches no other wire. So any path that a reader
follows along a line is an edge that exists.
"""

from collections import defaultdict
from dataclasses import dataclass

from hpctui.drawing.dag import Dag
from hpctui.model.batches import grouped_by
from hpctui.model.spec import DependencyKind


@dataclass(slots=True, eq=False)
class Wire:
    """Edges of one kind, from each of `sources` to each of `targets`, drawn as one branching line."""

    kind: DependencyKind
    sources: list[str]
    targets: list[str]
    tag: str = ""
    """The label on each piece, if the wire is drawn in pieces."""


def wires_of(dag: Dag) -> list[Wire]:
    """Return the graph's wires. Each edge is in exactly one of them."""
    return [wire for kind in DependencyKind for wire in _of_kind(dag, kind)]


def _of_kind(dag: Dag, kind: DependencyKind) -> list[Wire]:
    children, parents = defaultdict(list), defaultdict(list)
    for key, node in dag.items():
        for parent in (parent for how, parent in node.parents if how is kind):
            children[parent].append(key)
            parents[key].append(parent)
    # A candidate takes all that is left of the edges out of some nodes, or of those into some. The largest go first.
    candidates = [(True, sources, children[sources[0]]) for sources in _with_same_neighbours(children)]
    candidates += [(False, parents[targets[0]], targets) for targets in _with_same_neighbours(parents)]
    candidates.sort(key=lambda each: -len(each[1]) * len(each[2]))
    wires, sent, fed = [], set[str](), set[str]()
    for outward, sources, targets in candidates:
        wire = Wire(kind, [key for key in sources if key not in sent], [key for key in targets if key not in fed])
        if wire.sources and wire.targets:
            wires.append(wire)
        if outward:
            sent.update(sources)
        else:
            fed.update(targets)
    return wires


def _with_same_neighbours(neighbours: dict[str, list[str]]) -> list[list[str]]:
    return list(grouped_by(neighbours, lambda key: frozenset(neighbours[key])).values())
