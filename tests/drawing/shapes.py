"""Graphs to draw."""

import random

from hpctui.drawing.dag import DagNode
from hpctui.model.spec import DependencyKind


def graph(**parents):
    """A parent is a name, or (kind, name)."""
    links = {
        name: [(DependencyKind.OK, up) if isinstance(up, str) else up for up in ups] for name, ups in parents.items()
    }
    return {name: DagNode(name, tuple(ups)) for name, ups in links.items()}


def edges_of(dag):
    return sorted((parent, kind, child) for child, node in dag.items() for kind, parent in node.parents)


def random_graph(seed):
    """From sparse to dense, shallow to deep, with one kind of edge or all, and not listed in order."""
    chance = random.Random(seed)
    size, reach, most = chance.randint(1, 40), chance.choice([2, 5, 40]), chance.choice([1, 2, 3, 6])
    kinds, spine = chance.choice([[DependencyKind.OK], list(DependencyKind)]), chance.random() < 0.3
    nodes = []
    for at in range(size):
        near = range(max(0, at - reach), at)
        ups = [chance.choice(near) for _ in range(chance.randint(0, most)) if near] + [at - 1] * (spine and at > 0)
        nodes.append((f"n{at}", list(dict.fromkeys((chance.choice(kinds), f"n{up}") for up in ups))))
    chance.shuffle(nodes)
    return graph(**dict(nodes))


def chain(size):
    return graph(**{f"n{at}": [f"n{at - 1}"] * (at > 0) for at in range(size)})


def fan(size):
    middle = [f"n{at}" for at in range(size - 2)]
    return graph(first=[], **{name: ["first"] for name in middle}, last=middle)


def layers(size, width=20):
    chance = random.Random(size)
    above = [range(at - at % width - width, at - at % width) for at in range(size)]
    return graph(**{f"n{at}": [f"n{up}" for up in chance.sample(above[at], 2) if up >= 0] for at in range(size)})


def ladder(size):
    """A chain in which every step also needs the first, and feeds the last."""
    steps = {f"n{at}": [f"n{at - 1}", "n0"][: min(at, 2)] for at in range(size - 1)}
    return graph(**steps, last=list(steps))


def far(size):
    """A chain with an edge from anywhere before into every step."""
    chance = random.Random(size)
    ups = [dict.fromkeys([at - 1, chance.randrange(at)]) if at else [] for at in range(size)]
    return graph(**{f"n{at}": [f"n{up}" for up in ups[at]] for at in range(size)})
